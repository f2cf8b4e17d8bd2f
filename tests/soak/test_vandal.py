"""The short soak with a vandal, and proof that it can fail. The long one is benchmarks/vandal.py."""

import os

import pytest

from soak.vandal import VandalSoak
from support.shared_tree import LOG


def test_every_loss_is_reported_and_recovered_and_none_is_made_up(project):
    soak = VandalSoak(project, seed=int(os.environ.get("SOAK_SEED", 1)))
    for _ in range(2):
        soak.run_epic(steps=50)
        assert {kind: found for kind, found in soak.breaches.items() if found} == {}, "\n".join(soak.story)
    assert soak.tally["losses"] >= 5 and soak.tally["files compared byte for byte"] >= 3


@pytest.mark.parametrize(
    ("broken", "stand_in", "breach"),
    [
        ("epicgate.epic.shared.files.SharedFiles.losses", lambda _: [], "unreported"),
        ("epicgate.epic.losses.recover.with_lost_hunks", lambda *_: {}, "not_recovered"),
        ("soak.vandal.VandalSoak.lost", lambda _: set(), "false_alarm"),
    ],
)
def test_a_fault_is_seen(project, monkeypatch, broken, stand_in, breach):
    monkeypatch.setattr(broken, stand_in)
    soak = VandalSoak(project, seed=1)
    soak.run_epic(steps=50)
    assert soak.breaches[breach] and (breach == "false_alarm" or LOG in soak.breaches[breach][0])

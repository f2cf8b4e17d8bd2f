"""The short soak with a vandal, and proof that it can fail. The long one is benchmarks/vandal.py."""

import os

import pytest

from soak.vandal import VandalSoak


@pytest.mark.parametrize("hooked", [True, False], ids=["hook", "no hook"])
def test_every_loss_is_reported_and_recovered_and_none_is_made_up(project, hooked):
    soak = VandalSoak(project, int(os.environ.get("SOAK_SEED", 1)), hooked)
    soak.run_epic(steps=70)
    assert {kind: found for kind, found in soak.breaches.items() if found} == {}, "\n".join(soak.story)
    assert soak.tally["losses"] >= 5 and soak.tally["files compared byte for byte"] >= 3
    assert soak.tally["strikes during a command"]


@pytest.mark.parametrize(
    ("broken", "stand_in", "breach"),
    [
        ("epicgate.history.work.History.removed_work", lambda *_: {}, "unreported"),
        ("epicgate.history.hunks.Hunks.recovered", lambda hunks, _: hunks.reversing(-1), "not_recovered"),
        ("soak.vandal.VandalSoak.lost", lambda _: set(), "false_alarm"),
    ],
)
def test_a_fault_is_seen(project, monkeypatch, broken, stand_in, breach):
    monkeypatch.setattr(broken, stand_in)
    soak = VandalSoak(project, seed=1)
    soak.run_epic(steps=50)
    assert soak.breaches[breach]

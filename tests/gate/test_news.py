"""What a card owes after blame, what its worker hears of other cards, and how a stall shows."""

import os
import sqlite3
from contextlib import closing

import pytest

import epicgate

CONFIG = """
[checks.quick]
run = "true"
[checks.whole]
run = "! grep -r subtle src"
[changes.source]
paths = ["src/"]
run = ["quick"]
[boundary]
steps = ["whole"]
"""
FILES = {
    "src/dates.py": "",
    "src/feed.py": "from . import dates\n",
    "src/other.py": "",
    "src/__init__.py": "",
}


@pytest.fixture
def gate(project):
    project.configure(CONFIG, FILES)
    gate = epicgate.open(project.root)
    for name in ("dates", "feed", "other"):
        gate.card_add(name, owns=[f"src/{name}.py"])
    return gate


@pytest.fixture
def blamed(project, gate):
    gate.card_claim("dates")
    project.write("src/dates.py", "subtle = 1\n")
    assert gate.card_done("dates") and gate.blame("whole").blame.cards == ("dates",)
    assert "Blame named card dates for whole" in gate.card_claim("dates").warnings[0]


@pytest.mark.usefixtures("blamed")
def test_a_blamed_card_closes_only_once_that_check_passes(project, gate):
    assert not gate.card_done("dates")
    project.write("src/dates.py", "subtle = 2\n")
    assert gate.narrow(card="dates") and not gate.card_done("dates")
    project.write("src/dates.py", "mended = 1\n")
    assert {each.name: each.status for each in gate.card_done("dates").checks}["whole"] == "passed"
    assert gate.card_claim("dates").warnings == []


@pytest.mark.usefixtures("blamed")
def test_an_owed_check_can_be_deferred_with_a_reason(gate):
    assert gate.card_done("dates", defer=["whole"], reason="it needs the feed").card.status == "done"
    assert [each.reason for each in gate.status().deferred] == ["card dates: it needs the feed"]


@pytest.mark.parametrize("verb", ["changed", "deleted"])
def test_a_worker_hears_of_a_closed_cards_change_to_what_it_imports(project, gate, verb, monkeypatch):
    for name in ("dates", "feed", "other"):
        gate.card_claim(name)
        project.write(f"src/{name}.py", FILES[f"src/{name}.py"] + "x = 1\n")
    if verb == "deleted":
        os.unlink(project / "src/dates.py")
    assert gate.narrow(card="feed").warnings == []  # dates is still at work
    gate.card_done("dates")
    told = f"Card dates has {verb} src/dates.py, and closed. "
    told += "Read that again, since it is imported by src/feed.py."
    assert told in gate.brief("feed").text and told in gate.commit(card="feed", message="Feed").warnings
    assert gate.narrow(card="other").warnings == []
    monkeypatch.setenv("EPICGATE_CARD", "feed")
    assert gate.status().warnings == [told]
    if verb == "deleted":
        assert told in gate.card_done("feed").warnings
    else:
        assert told in gate.narrow().warnings and told not in gate.narrow().warnings


def test_status_shows_which_card_has_stalled(project, gate):
    gate.card_claim("dates")
    gate.card_claim("feed")
    with closing(sqlite3.connect(project / ".git/epicgate/state.db")) as db, db:
        db.execute("UPDATE events SET at = at - 3 * 3600")
    project.write("src/dates.py", "x = 1\n")
    stalled, busy, unclaimed = (" ".join(row.split()) for row in project.run("status").out.splitlines()[1:4])
    assert stalled == "feed active - src/feed.py claimed 3 h ago last active 3 h ago"
    assert busy.startswith("dates active - src/dates.py claimed 3 h ago") and not busy.endswith("h ago")
    assert unclaimed == "other todo - src/other.py added 3 h ago"


@pytest.mark.slow
def test_a_card_does_not_owe_the_part_of_a_check_that_failed_before_the_epic(project):
    config = '[checks.text]\nrun = "! grep broken {files}"\nisolate = true\n'
    config += '[checks.all]\nrun = "! grep -r broken src"\n'
    project.configure(
        config + '[changes.all]\npaths = ["src/"]\nrun = ["text"]\n[boundary]\nsteps = ["all"]\n',
        {"src/old": ""},
    )
    gate = epicgate.open(project.root)
    project.claim("a", "src/a")
    project.write("src/a", "broken\n")
    assert gate.blame("all").blame.cards == ("a",)
    project.write("src/old", "broken\n")
    project.git("commit", "-m", "Break it from outside the epic", "src/old")
    assert not gate.card_done("a")
    project.write("src/a", "mended\n")
    done = gate.card_done("a")
    assert done.card.status == "done" and "all fails even with no card's work" in " ".join(done.warnings)
    assert not gate.boundary()


def test_an_edit_that_no_card_owns_is_named_with_the_line_that_adds_it(project, gate):
    project.write("draft.py", "from before the card\n")
    gate.card_claim("dates")
    project.write("src/dates.py", "x = 1\n")
    project.write("src/feed.py", "another card's\n")
    assert gate.narrow(card="dates").warnings == []
    project.write("src/prices.py", "TAX = 2\n")
    (warning,) = gate.narrow(card="dates").warnings
    assert warning.startswith("No card owns src/prices.py,")
    project.shell(warning.partition("If it is yours: ")[2])
    assert "src/prices.py" in [file.path for file in gate.narrow(card="dates").files]
    project.write("src/rates.py", "")
    assert "No card owns src/rates.py," in gate.card_done("dates").warnings[0]


def test_a_workers_own_edit_of_a_shared_file_is_no_news(project):
    project.configure(f'{CONFIG}[shared]\npaths = ["src/dates.py"]\n', FILES)
    gate = epicgate.open(project.root)
    added = gate.card_add("feed", owns=["src/feed.py", "src/dates.py"])
    assert added.warnings == ["src/dates.py is under [shared] in epic.toml, so any card may edit it."]
    assert gate.card_add("other", owns=["src/other.py"]).warnings == []
    gate.card_claim("feed")
    gate.card_claim("other")
    project.write("src/dates.py", "x = 1\n")
    assert gate.card_done("other")
    assert gate.card_done("feed").warnings == []

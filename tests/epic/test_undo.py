"""What counts as a card's work once it has been undone, amended or handed more files."""

import pytest

from support.cues import Probe, printed


@pytest.fixture
def undone(project):
    """The card `a` is active, and its failing edit was undone."""
    Probe(project)
    project.claim("a", "src/a.txt")
    project.write("src/a.txt", "BAD\n")
    project.run("card.undo", "a")
    return project


def test_redo_cannot_put_unproven_bytes_in_a_done_card(undone):
    undone.run("card.done", "a")
    undone.run("card.undo", "a", "--redo", code=2)
    assert undone.read("src/a.txt") == "a\n"


@pytest.mark.parametrize("closing", ["card.done", "card.drop"])
def test_work_made_after_an_undo_can_be_undone(undone, closing):
    undone.write("src/a.txt", "second try\n")
    undone.run(closing, "a")
    undone.run("card.undo", "a")
    assert undone.read("src/a.txt") == "a\n"
    undone.run("card.undo", "a", "--redo")
    assert undone.read("src/a.txt") == "second try\n"


def test_redo_leaves_the_files_that_the_card_gained_since(undone):
    assert undone.read("src/a.txt") != "BAD\n"
    undone.run("card.amend", "a", "--owns", "src/")
    undone.run("card.undo", "a", "--redo")
    assert (undone.read("src/a.txt"), undone.read("src/b.txt")) == ("BAD\n", "b\n")


def test_a_file_that_a_done_card_wins_is_not_taken_for_one_that_it_deleted(project):
    Probe(project)
    project.claim("late", "src/late.txt")
    project.claim("a", "src/a.txt")
    project.run("card.done", "a")
    project.claim("b", "src/b.txt")
    project.run("escalate", "--card", "b", "--against", "a", "--path", "src/b.txt")
    project.run("resolve", "E1", "--keep", "a", "--reason", "It came first.")
    project.run("card.drop", "b")
    project.run("card.amend", "late", "--owns", "src/")
    assert project.ask("card.undo", "late")["restores"] == []
    assert project.read("src/b.txt") == "b\n"


def test_a_claim_warns_of_edits_that_came_before_it_and_that_no_card_proved(project):
    Probe(project)
    project.claim("a", "src/a.txt")
    project.write("src/a.txt", "proven\n")
    project.run("card.done", "a")
    project.run("card.add", "b", "--owns", "src/")
    project.write("src/b.txt", "BAD\n")
    claimed = project.run("card.claim", "b")
    assert "src/a.txt" not in claimed.out
    project.shell(printed(claimed, "epicgate narrow --path"), code=1)


def test_undo_does_not_delete_a_file_that_was_there_all_along_but_ignored(project):
    Probe(project, files={".gitignore": "local.cfg\n"})
    project.write("src/local.cfg", "by hand\n")
    project.claim("a", "src/")
    project.write(".gitignore", "")
    project.write("src/new.txt")
    project.run("card.undo", "a")
    assert project.read("src/local.cfg") == "by hand\n"
    assert not (project / "src/new.txt").exists()


@pytest.mark.parametrize(
    "way", [("card.claim", "a"), ("card.amend", "a", "--owns", "src/")], ids=lambda w: w[0]
)
def test_undo_leaves_what_a_dropped_card_left_in_files_that_came_to_this_one(project, way):
    reopens = way[0] == "card.claim"
    Probe(project)
    project.claim("a", "src/" if reopens else "src/a.txt")
    project.write("src/a.txt", "a's\n")
    if reopens:
        project.run("card.done", "a")
    project.claim("b", "src/b*")
    project.write("src/b.txt", "b's\n")
    taken_back = project.write("src/b2.txt")
    project.run("card.drop", "b")
    taken_back.unlink()
    project.run(*way)
    project.run("card.undo", "a")
    assert (project.read("src/a.txt"), project.read("src/b.txt"), taken_back.exists()) == (
        "a\n",
        "b's\n",
        False,
    )


def test_undoing_a_winner_keeps_what_a_done_card_did_to_the_file_that_it_won(project):
    Probe(project)
    project.claim("earlier", "src/b.txt")
    project.claim("winner", "src/a.txt")
    project.write("src/b.txt", "earlier's\n")
    project.run("card.done", "earlier")
    project.claim("loser", "src/b.txt")
    project.run("escalate", "--card", "winner", "--against", "loser", "--path", "src/b.txt")
    project.run("resolve", "E1", "--keep", "winner", "--reason", "It needs it.")
    project.run("card.drop", "loser")
    project.write("src/b.txt", "winner's\n")
    project.run("card.undo", "winner")
    assert project.read("src/b.txt") == "earlier's\n"

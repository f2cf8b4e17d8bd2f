"""A card's hunks of a shared file are undone, missed and recovered apart from the others'."""

import pytest

from epicgate.errors import Refused
from support.shared_tree import CONFIG, LOG, START


def test_undo_takes_only_the_cards_hunks_and_redo_keeps_later_ones(shared):
    shared.write("a", "a\n", "src/a/own.ts")
    shared.write("a", "# Changes\n\n- a\n")
    shared.append("b", "- b\n")
    shared.gate.card_done("a")
    assert shared.gate.card_undo("a").ok
    assert (shared.text(), shared.text("src/a/own.ts")) == (START + "- b\n", "")
    shared.append("b", "- b2\n")
    assert shared.gate.card_undo("a", redo=True).card.status == "done"
    assert (shared.text(), shared.text("src/a/own.ts")) == ("# Changes\n\n- a\n- b\n- b2\n", "a\n")
    shared.append("b", "- b3\n")
    shared.gate.card_done("b")
    assert shared.gate.boundary().sealed
    shared.project.write(LOG, START + "- b\n- b2\n- b3\n")
    assert shared.losses() == {("a", LOG, "lost")}


def test_undo_removes_a_file_that_only_this_card_made(shared):
    shared.write("a", "a\n", "notes/a.md")
    assert shared.gate.card_undo("a").ok
    assert not (shared.project / "notes/a.md").exists()
    shared.gate.card_undo("a", redo=True)
    assert (shared.text("notes/a.md"), shared.losses()) == ("a\n", set())


def test_undo_leaves_what_is_of_unknown_author_or_built_on_and_says_so(shared):
    shared.project.write(LOG, START + "- someone\n")
    shared.write("a", "export { a };\n", "src/index.ts")
    shared.write("b", "export { a, b };\n", "src/index.ts")
    said = shared.project.run("card.undo", "a").text
    assert f"Left alone in {LOG}: lines of which nobody can tell" in said
    assert "that card b has built on" in said
    assert (shared.text(), shared.text("src/index.ts")) == (START + "- someone\n", "export { a, b };\n")


def test_a_write_from_a_stale_read_is_a_loss_that_stops_the_seal(shared):
    shared.append("a", "- a\n")
    shared.gate.card_done("a")
    shared.write("b", START + "- b\n")
    assert shared.losses() == {("a", LOG, "lost")}
    shared.commit("b")
    shared.gate.card_done("b")
    with pytest.raises(Refused, match="lost"):
        shared.gate.boundary()
    assert shared.gate.card_recover("a").ok
    assert (shared.text(), shared.losses()) == (START + "- a\n- b\n", set())
    assert shared.gate.boundary().sealed


def test_an_accepted_loss_is_over_and_the_next_one_is_not(shared):
    shared.append("a", "- a\n")
    shared.write("b", START + "- b\n")
    assert shared.gate.card_recover("a", forget=True, reason="b says it better").forgotten == [LOG]
    assert shared.losses() == set()
    shared.append("a", "- again\n")
    shared.project.git("checkout", ".")
    assert shared.losses() == {("a", LOG, "lost"), ("b", LOG, "lost")}


def test_without_the_hook_a_done_cards_wiped_lines_are_still_missed(shared):
    shared.gate.card_drop("b")
    shared.project.write(LOG, START + "- a\n")
    shared.gate.card_done("a")
    shared.project.git("stash")
    assert shared.losses() == {("a", LOG, "lost")}
    shared.gate.card_recover("a")
    assert shared.text() == START + "- a\n"


def test_our_own_restore_is_no_loss(shared):
    shared.append("a", "- a\n")
    shared.gate.restore(path=[LOG], source="HEAD")
    assert (shared.text(), shared.losses()) == (START, set())


def test_a_wipe_during_the_install_is_named(shared):
    shared.append("a", "- a\n")
    shared.gate.card_done("a")
    shared.project.write("epic.toml", f'{CONFIG}[epic]\ninstall = "git checkout {LOG}"\n')
    shared.gate.install(reason="A new package.")
    assert shared.losses() == {("a", LOG, "lost")}
    shared.gate.card_recover("a")
    assert (shared.text(), shared.losses()) == (START + "- a\n", set())

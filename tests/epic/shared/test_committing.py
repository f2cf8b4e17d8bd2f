"""A card's commit takes its own hunks of a shared file, or says why it takes all of it."""

import pytest

from epicgate.errors import Invalid
from support.shared_tree import LOG, START, SharedTree


def test_each_card_commits_its_own_lines_though_they_touch(shared):
    for card, line in (("a", "- a1\n"), ("b", "- b1\n"), ("a", "- a2\n")):
        shared.append(card, line)
    made = shared.commit("b")
    assert (shared.committed(), made.warnings, made.dirty) == (START + "- b1\n", [], [])
    with pytest.raises(Invalid, match="Nothing to commit"):
        shared.commit("b")
    shared.write("b", shared.text().replace("- b1\n", "").replace("- old", "- older"))
    shared.commit("a")
    assert shared.committed() == START + "- a1\n- b1\n- a2\n"
    shared.commit("b")
    assert shared.committed() == "# Changes\n\n- older\n- a1\n- a2\n"
    assert shared.project.git("status", "--porcelain") == ""
    audit = shared.project.run("audit", code=None).text
    assert "Ownership was disjoint" in audit and "holds files of card" not in audit


def test_a_new_file_and_a_shell_command_are_attributed(shared):
    shared.write("a", "a\n", "notes/new.md")
    with shared.calling("b", "Bash", command="echo b >> notes/new.md"):
        shared.project.shell("echo b >> notes/new.md")
    shared.commit("b")
    assert shared.committed("notes/new.md") == "b\n"


def test_line_endings_are_converted_as_git_would(project):
    tree = SharedTree(project, files={".gitattributes": "*.md text eol=crlf\n", LOG: "one\r\n"})
    tree.claim("a", "b")
    tree.append("a", "a\r\n")
    tree.append("b", "b\r\n")
    tree.commit("b")
    assert (tree.committed(), tree.text()) == ("one\nb\n", "one\r\na\r\nb\r\n")


def test_a_hook_that_stages_the_file_again_takes_in_no_other_hunk(shared):
    shared.project.write(".git/hooks/pre-commit", f"#!/bin/sh\ngit add {LOG}\n").chmod(0o755)
    shared.append("a", "- a\n")
    shared.append("b", "- b\n")
    shared.commit("a")
    assert (shared.committed(), shared.text()) == (START + "- a\n", START + "- a\n- b\n")


def test_a_plain_commit_in_between_is_built_on(shared):
    shared.append("a", "- a\n")
    shared.project.write(LOG, shared.text().replace("# Changes", "# History"))
    shared.project.commit()
    shared.append("a", "- a2\n")
    shared.append("b", "- b\n")
    assert shared.commit("b").warnings == []
    assert shared.committed() == "# History\n\n- old\n- a\n- b\n"


def test_a_line_that_another_card_may_have_written_stays_out_until_the_path_is_named(shared):
    shared.append("b", "- b\n")
    shared.project.write(LOG, shared.text() + "- someone\n")
    shared.append("a", "- a\n")
    (warning,) = shared.commit("a").warnings
    assert "another card may have written" in warning
    assert shared.committed() == START + "- a\n"
    shared.project.shell(f"epicgate commit --card a -m More {warning.rpartition('add: ')[2]}")
    assert shared.committed() == START + "- someone\n- a\n"


def test_a_change_to_anothers_uncommitted_line_takes_that_line_along(shared):
    shared.write("a", "export { a };\n", "src/index.ts")
    shared.write("b", "export { a, b };\n", "src/index.ts")
    assert "changed lines that are not yet committed" in shared.commit("b").warnings[0]
    assert shared.committed("src/index.ts") == "export { a, b };\n"


def test_two_calls_at_once_leave_the_author_unknown(shared, monkeypatch):
    monkeypatch.setattr("epicgate.state.turns._SECONDS", 0)
    with shared.calling("a", "Edit", file_path=LOG), shared.calling("b", "Edit", file_path=LOG):
        shared.project.write(LOG, START + "- a\n- b\n")
    assert (
        "another card may have written" in shared.project.run("commit", "--card", "b", "-m", "B", code=2).text
    )
    assert "nobody can tell" in shared.gate.commit(card="b", message="Work", path=[LOG]).warnings[0]
    assert "may be those of card a" in shared.project.run("audit", "--json", code=None).text


def test_a_declined_call_takes_nothing_from_the_next_author(shared, monkeypatch):
    monkeypatch.setattr("epicgate.state.turns._SECONDS", 0)
    shared.before("a", "Edit", file_path=LOG)
    shared.append("b", "- b\n")
    shared.append("a", "- a\n")
    assert (shared.commit("a").warnings, shared.committed()) == ([], START + "- a\n")

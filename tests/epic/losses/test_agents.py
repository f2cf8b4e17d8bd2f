"""An agent's work is saved however it writes, and what it does to its own lines is no loss."""

import pytest

from support.cues import printed
from support.shared_tree import CONFIG, LOG, START, SharedTree

OWN = "src/a/old.txt"
WIPE = "git checkout -q . && git clean -fdq"


@pytest.fixture
def tree(project):
    tree = SharedTree(project, CONFIG, {OWN: "first\n"})
    tree.claim("a", "b")
    return tree


def test_what_a_program_wrote_or_moved_is_saved_at_once(tree):
    tree.write("a", "moved\n", "src/a/from/file.txt")
    tree.shell("a", "mv src/a/from src/a/to")
    script = "import sys; [open(p, 'a').write('more') for p in sys.argv[1:]]"
    tree.shell("a", f'python -c "{script}" {OWN} src/a/new.txt')
    tree.project.shell(WIPE)
    lost = {("a", path, "lost") for path in (OWN, "src/a/to/file.txt")}
    assert tree.losses() == {*lost, ("a", "src/a/new.txt", "unsure")}
    tree.gate.card_recover("a", path=["src/a"])
    assert tree.text("src/a/new.txt") == "more"
    assert (tree.text(OWN), tree.text("src/a/to/file.txt")) == ("first\nmore", "moved\n")


@pytest.mark.parametrize("then", ["", "&& epicgate status"])
def test_a_line_that_a_program_added_to_a_shared_file_is_missed(tree, then):
    tree.write("a", "own\n", OWN)
    tree.shell("a", f"""python -c "open('{LOG}', 'a').write('- a\\\\n')" {then}""")
    tree.gate.card_done("a")
    tree.project.git("checkout", LOG)
    assert ("a", LOG, "lost") in tree.losses()
    tree.gate.card_recover("a")
    assert tree.text() == START + "- a\n"


@pytest.mark.parametrize("path", [OWN, LOG])
@pytest.mark.parametrize(
    "line",
    [
        """python -c "t = open('{0}').read(); open('{0}', 'w').write(t.replace('draft', 'x'))" """,
        "sed -i.bak s/draft/x/ $(echo {} | head -1)",
    ],
)
def test_an_agent_may_rewrite_its_own_line_without_naming_the_file(tree, line, path):
    tree.append("a", "draft\n", path)
    tree.shell("a", line.format(path))
    tree.gate.card_done("a")
    assert "draft" not in tree.text(path)
    assert tree.losses() == set()


def test_a_wipe_of_a_shared_file_during_a_program_is_still_lost(tree):
    tree.append("a", "- a\n")
    with tree.calling("a", "Bash", command="pytest tests/test_a.py"):
        tree.project.shell(WIPE)
    assert tree.losses() == {("a", LOG, "lost")}


def test_a_new_holder_does_not_make_a_loss_unsure(tree):
    tree.append("a", "own\n", OWN)
    tree.append("a", "- a\n")
    tree.project.git("checkout", LOG)
    tree.gate.card_claim("a", take_over=True, worker="next")
    tree.gate.narrow(card="a")
    assert tree.losses() == {("a", LOG, "lost")}


def test_a_recovery_leaves_out_what_was_forgotten(tree):
    tree.append("a", "- a\n")
    tree.append("b", "\n- b\n")
    tree.project.shell(WIPE)
    tree.gate.card_recover("b", forget=True, reason="Not wanted.")
    tree.gate.card_recover("a")
    assert (tree.text(), tree.losses()) == (START + "- a\n", set())


def test_the_printed_line_brings_back_all_that_a_recovery_replaced(tree):
    for path in (OWN, LOG):
        tree.append("a", "- a\n", path)
        tree.project.write(path, "someone's only copy\n")
    tree.project.shell(tree.gate.card_recover("a").undo)
    assert tree.text(OWN) == tree.text() == "someone's only copy\n"


def test_a_wipe_while_an_edits_tests_run_does_not_pass_for_the_edit(tree):
    for path in (OWN, LOG):
        tree.append("a", "- a\n", path)
    with tree.calling("a", "Bash", command=f"echo more | tee -a {OWN} {LOG} && pytest tests/test_a.py"):
        tree.project.shell(WIPE)
    assert tree.losses() == {("a", OWN, "lost"), ("a", LOG, "lost")}


def test_a_commit_hooks_fix_and_a_cleaned_log_are_no_loss(tree):
    tree.project.write(".git/info/exclude", "*.log\n")
    tree.project.write(".git/hooks/pre-commit", f"#!/bin/sh\necho fixed >{OWN}; git add {OWN}\n").chmod(0o755)
    tree.write("a", "draft\n", OWN)
    tree.shell("a", "echo passed >src/a/test.log")
    tree.commit("a")
    tree.gate.card_done("a")
    tree.project.git("clean", "-fXq")
    assert (tree.text(OWN), tree.losses()) == ("fixed\n", set())


def test_a_file_that_became_a_folder_is_recovered(tree):
    tree.shell("a", f"rm {OWN}; mkdir {OWN}; echo inside >{OWN}/file")
    tree.gate.card_done("a")
    tree.project.shell(WIPE)
    tree.gate.card_recover("a")
    assert (tree.text(f"{OWN}/file"), tree.losses()) == ("inside\n", set())


def test_a_recovery_does_not_revive_a_line_that_the_card_has_removed_since(tree):
    tree.write("a", "first\nunwanted\n", OWN)
    tree.commit("a")
    tree.write("a", "first\nabove\nunwanted\nbelow\n", OWN)
    tree.project.shell(WIPE)
    tree.write("a", "first\n", OWN)
    tree.gate.card_recover("a")
    assert (tree.text(OWN), tree.losses()) == ("first\nabove\nbelow\n", set())


def test_a_wipe_during_an_edit_is_lost_and_the_agents_own_step_back_is_not(tree):
    new = "src/a/new.txt"
    tree.append("a", "draft\n", OWN)
    tree.write("a", "first\n", OWN)
    assert tree.losses() == set()
    for path in (OWN, new):
        tree.append("a", "- a\n", path)
        with tree.calling("a", "Edit", file_path=path):
            tree.project.shell(WIPE)
    assert tree.losses() == {("a", OWN, "lost"), ("a", new, "lost")}


@pytest.mark.parametrize(("command", "code"), [(("narrow", "--card", "a"), 0), (("card.done", "a"), 4)])
def test_the_line_that_accepts_a_loss_runs_as_it_is_printed(tree, command, code):
    tree.write("a", "second\n", OWN)
    tree.project.shell(WIPE)
    tree.project.shell(printed(tree.project.run(*command, code=code), "epicgate card.recover a --forget"))
    assert tree.losses() == set()

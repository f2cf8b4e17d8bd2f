"""Agents also edit through `python -c` and the like."""

import pytest

from support.simulated_agent import SimulatedAgent

CONFIG = """
[checks.sound]
run = "! grep -Hn BROKEN *.txt"
[changes.text]
paths = ["*.txt"]
run = ["sound"]
[boundary]
steps = ["sound"]
"""
APPEND = """python -c "open('{}', 'a').write('{}')" """


@pytest.fixture
def agents(project):
    project.configure(CONFIG, {"a.txt": "a\n", "b.txt": "b\n"})
    return SimulatedAgent(project, "ann"), SimulatedAgent(project, "bob")


@pytest.mark.parametrize(
    "line",
    [
        APPEND.format("a.txt", "BROKEN"),
        APPEND.format("new.txt", "BROKEN"),
        "python - <<'E'\nfrom pathlib import Path\n# it's here\nPath(\"a.txt\").write_text('BROKEN')\nE",
        """perl -e 'open(F, ">>", "a.txt"); print F "BROKEN"'""",
    ],
)
def test_a_scripts_edit_is_checked_at_the_agents_stop(agents, line):
    ann, _ = agents
    assert ann.shell(line) == ""
    assert "BROKEN" in ann.stop()


def test_it_is_kept_from_anothers_checkout_and_missed_after_a_wipe(project, agents):
    ann, bob = agents
    ann.shell(APPEND.format("a.txt", "mine"))
    assert "claude-1" in bob.shell("git checkout -- a.txt")
    project.git("checkout", "a.txt")
    assert [loss["path"] for loss in project.ask("status")["losses"]] == ["a.txt"]


def test_a_file_that_it_only_reads_stays_its_writers(project, agents):
    ann, bob = agents
    bob.write("b.txt", "BROKEN\n")
    assert ann.shell("""python -c "open('a.txt', 'a').write(str(len(open('b.txt').read())))" """) == ""
    assert ann.stop() == "" and "BROKEN" in bob.stop()


def test_one_that_overwrites_lines_it_has_not_read_loses_them(project, agents):
    ann, bob = agents
    bob.write("b.txt", "b\nby bob\n")
    ann.shell("""python -c "open('b.txt', 'w').write('something else')" """)
    assert [loss["card"] for loss in project.ask("status")["losses"]] == ["claude-1"]


def test_a_planned_card_may_read_anothers_file_in_a_script(project, agents):
    ann, _ = agents
    project.claim("other", "b.txt")
    assert ann.shell("""python -c "print(open('b.txt').read().replace('b', 'c'))" """) == ""


def test_what_a_script_file_wrote_is_reverted_only_with_a_copy(project, agents):
    ann, bob = agents
    ann.write("fix.sh", "echo fixed >> a.txt")
    ann.shell("sh fix.sh")
    refusal = bob.shell("git checkout -- a.txt")
    assert project.read("a.txt") == "a\nfixed\n"
    assert bob.shell(refusal[refusal.index("epicgate restore") :]) == ""
    assert project.read("a.txt") == "a\n" and "saved" in bob.output
    bob.write("a.txt", "a\nby bob\n")
    assert (ann.stop(), bob.stop()) == ("", "") and project.ask("boundary")["sealed"]


def test_that_also_holds_for_an_agent_that_has_no_card_yet_until_its_session_ends(project, agents):
    ann, bob = agents
    project.write(".git/fix.sh", "echo fixed >> a.txt")
    ann.prompt("Fix a.")
    bob.write("b.txt", "by bob\n")
    ann.shell("sh .git/fix.sh")
    assert "may be another agent's" in bob.shell("git checkout -- a.txt")
    ann.send("SessionEnd")
    assert bob.shell("git checkout -- a.txt") == ""


@pytest.mark.parametrize(
    "line", ["sed -i '$a more' a.txt", APPEND.format("a.txt", "more"), "prettier --write ."]
)
def test_a_wipe_while_the_rest_of_the_line_runs_is_a_loss(project, agents, line):
    ann, _ = agents
    ann.write("a.txt", "a\nmine\n")
    ann.call("Bash", {"command": f"{line} && pytest"}, lambda: project.git("checkout", "a.txt"))
    assert [loss["kind"] for loss in project.ask("boundary", code=4)["losses"]] == ["lost"]


@pytest.mark.parametrize(
    "line",
    [
        "echo 2 >> new.txt; sh -c : ; cksum new.txt; rm new.txt",
        """python -c "import os; os.remove('new.txt')" && cksum b.txt""",
        "echo a > a.txt && cksum a.txt && git status",
        "echo more >> a.txt && cksum a.txt; git checkout a.txt",
    ],
)
def test_what_the_line_itself_takes_back_is_no_loss(project, agents, line):
    ann, _ = agents
    for name in ("a", "b", "new"):
        ann.write(f"{name}.txt", f"{name}\nmine\n")
    assert ann.shell(line) == "" and project.ask("status")["losses"] == []


def test_one_that_only_reads_takes_no_credit_and_a_long_word_is_no_file(project, agents):
    ann, _ = agents
    ann.write("a.txt", "a\nmine\n")
    line = """python -c "print(json.dumps(open('b.txt').read().replace('1', '2')))" """
    ann.call("Bash", {"command": line}, lambda: project.write("b.txt", "BROKEN\n"))
    assert ann.shell(APPEND.format("a.txt", 280 * "x" + ".txt")) == ""
    project.run("card.undo", "claude-1")
    assert (project.read("a.txt"), project.read("b.txt")) == ("a\n", "BROKEN\n")


@pytest.mark.parametrize("planned", [False, True])
def test_what_a_fixer_takes_back_is_no_loss(project, agents, planned):
    ann, _ = agents
    if planned:
        project.run("card.add", "a", "--owns", "a.txt")
        ann.shell("epicgate card.claim a")
    ann.write("a.txt", "a\nimport os\n")
    ann.call("Bash", {"command": "ruff check --fix . && pytest"}, lambda: project.write("a.txt", "a\n"))
    assert project.ask("status")["losses"] == []

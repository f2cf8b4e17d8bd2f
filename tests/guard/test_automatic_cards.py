"""Agents that write no card and run no epicgate command."""

import itertools
import json
import os
import subprocess
import sys
import time

import pytest

from epicgate.errors import Incomplete
from epicgate.gate.judge.records import Objection
from support.simulated_agent import SimulatedAgent

CHECK = "echo >> ../runs; ! grep -Hn BROKEN a.txt b.txt"
CONFIG = f"""
[checks.sound]
run = "{CHECK}"
[checks.suite]
run = "cmp a.txt a.txt && sh suite.sh"
[changes.text]
paths = ["*.txt"]
run = ["sound"]
[boundary]
steps = ["sound", "suite"]
[guard]
deny = ["publish"]
"""
LINES = "".join(f"line {number}\n" for number in range(1, 10))


@pytest.fixture
def agents(project):
    project.configure(CONFIG, {"a.txt": LINES, "b.txt": LINES, "suite.sh": "", ".gitignore": "*.log\n"})
    return SimulatedAgent(project, "ann"), SimulatedAgent(project, "bob")


def cards(project):
    return {card["id"]: card["status"] for card in project.ask("card.list")["cards"]}


def titles(project):
    return [card["title"] for card in project.ask("card.list")["cards"]]


def test_three_terminals_reach_a_seal_with_one_command(project, agents):
    ann, bob = agents
    assert ann.edit("a.txt", "line 1", "by ann") == bob.edit("a.txt", "line 9", "by bob") == ""
    assert cards(project) == {"claude-1": "active", "claude-2": "active"}
    assert project.ask("status")["next"].startswith("wait for claude-1 to stop")
    assert ann.stop() == bob.stop() == ann.told == bob.told == ""
    assert cards(project) == {"claude-1": "done", "claude-2": "done"}
    ann.write("new.txt", "more\n")
    assert cards(project) == {"claude-1": "active", "claude-2": "done"}
    assert project.ask("boundary")["sealed"]
    assert project.ask("finish")["broken"] == []


def test_a_title_is_one_short_line_of_the_task_with_no_secret(project, agents):
    ann, _ = agents
    project.write(".env", "DEPLOY_TOKEN=hunter2hunter2\n")
    ann.prompt("Use  hunter2hunter2 to " + "fix it " * 20 + "\nand more")
    ann.call("Agent", {"description": "Mend the parser", "prompt": "Long."})
    ann.call("Agent", {"description": "Mend the feed", "prompt": "Long."})
    first, second = SimulatedAgent(project, "ann/1"), SimulatedAgent(project, "ann/2")
    for each in (first, second):
        each.send("SubagentStart")
    for number, each in enumerate((ann, second, first)):
        each.write(f"{number}.txt", "x\n")
    own, *others = titles(project)
    assert own.startswith("Use *** to fix it") and own.endswith("...") and len(own) <= 72
    assert others == ["Mend the feed", "Mend the parser"]
    assert b"hunter2" not in (project / ".git/epicgate/state.db").read_bytes()


def test_only_the_agent_at_fault_is_held_and_three_times_at_most(project, agents):
    ann, bob = agents
    ann.edit("a.txt", "line 1", "BROKEN")
    bob.edit("a.txt", "line 9", "by bob")
    assert bob.stop() == bob.told == ""
    for _ in range(3):
        assert "a.txt:1:BROKEN" in ann.stop()
    assert ann.stop() == "" and "claude-1" in ann.told and "sound failed" in ann.told
    assert ann.stop() == ann.told == ""
    assert cards(project) == {"claude-1": "active", "claude-2": "done"}
    ann.edit("a.txt", "BROKEN", "mended")
    assert ann.stop() == ann.told == "" and cards(project)["claude-1"] == "done"


def test_an_agent_whose_failure_differs_at_each_stop_is_not_held_for_ever(project, agents, monkeypatch):
    ann, _ = agents
    ann.edit("a.txt", "line 1", "BROKEN")
    numbers = itertools.count()

    def fail_differently(workspace, card_id, *_):
        raise Incomplete(
            "Weakened.", "Mend it.", fields={"silenced": [Objection.of("", str(next(numbers)), "", "")]}
        )

    monkeypatch.setattr("epicgate.gate.narrow.card_done.finish_card", fail_differently)
    assert [bool(ann.stop()) for _ in range(9)] == [True] * 8 + [False]
    assert "still open" in ann.told


@pytest.mark.parametrize("name", ["Stop", "PreToolUse"])
def test_a_crash_in_the_guard_holds_no_agent(project, agents, tmp_path, name):
    agents[0].edit("a.txt", "line 1", "BROKEN")
    (tmp_path / "difflib.py").write_text("1 / 0\n")
    event = {"hook_event_name": name, "session_id": "bob" if name == "PreToolUse" else "ann"}
    event |= {"cwd": str(project.root), "tool_name": "Bash", "tool_input": {"command": "git stash"}}
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    done = subprocess.run(
        ["epicgate", "guard", "claude"], input=json.dumps(event), env=env, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (1, "") and "not checked" in done.stderr
    assert cards(project) == {"claude-1": "active"}


@pytest.mark.parametrize("when", ["committed", "before the epic", "during the epic"])
def test_a_failure_that_is_older_or_a_persons_holds_nobody(project, agents, when):
    ann, _ = agents
    if when == "during the epic":
        ann.edit("a.txt", "line 2", "first")
    project.write("b.txt", "BROKEN\n")
    if when == "committed":
        project.commit()
    ann.edit("a.txt", "line 1", "by ann")
    assert ann.stop() == ""
    assert when == "during the epic" or "still open" in ann.told


def test_an_agent_that_edited_nothing_runs_nothing(project, agents):
    ann, bob = agents
    assert bob.shell("cat a.txt > out.log") == bob.stop() == "" and project.ask("status")["epic"] is None
    ann.edit("a.txt", "line 1", "BROKEN")
    assert bob.stop() == bob.told == "" and not (project.outside / "runs").exists()


def test_a_check_that_outlasts_the_hook_is_not_finished(project, agents):
    ann, _ = agents
    hook = {"type": "command", "command": "epicgate guard claude", "timeout": 2}
    project.write(".claude/settings.json", json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}}))
    project.configure(CONFIG.replace(CHECK, "sleep 60"))
    ann.edit("a.txt", "line 1", "by ann")
    assert ann.stop() == "" and "not finished" in ann.told
    assert cards(project) == {"claude-1": "active"} and project.ask("status")["running"] == []


def test_unread_lines_of_another_agent_are_not_overwritten(project, agents):
    ann, bob = agents
    ann.prompt("Rename the first line")
    stale = bob.read("a.txt")
    ann.edit("a.txt", "line 1", "by ann")
    refusal = bob.write("a.txt", stale.replace("line 9", "by bob"))
    assert "claude-1 (Rename the first line)" in refusal and "Read a.txt again" in refusal
    for line in ("echo x > a.txt", "cp b.txt a.txt", "rm a.txt"):
        assert "have not read" in bob.shell(line)
    assert bob.shell("echo more >> a.txt") == bob.write("a.txt", project.read("a.txt") + "and more\n") == ""
    assert bob.shell("cat a.txt") == bob.write("a.txt", "all new\n") == ""
    assert project.ask("status")["losses"] == []


@pytest.mark.parametrize(
    "line",
    [
        "git stash",
        "git checkout .",
        "git checkout a.txt",
        "git add -A",
        "git commit -am x",
        "pnpm add x",
        "publish",
    ],
)
def test_what_would_harm_another_agents_work_is_refused(project, agents, line):
    ann, bob = agents
    ann.edit("a.txt", "line 1", "by ann")
    assert ann.send("PreToolUse", tool_name="Bash", tool_input={"command": line}).code == 0
    assert "claude-1" in bob.shell(line)


def test_among_others_an_agent_still_runs_the_suite_and_commits_its_own_file(project, agents):
    ann, bob = agents
    ann.edit("a.txt", "line 1", "by ann")
    bob.edit("b.txt", "line 1", "by bob")
    assert bob.shell("sh suite.sh && git add b.txt && git commit -qm Mine") == ""
    project.git("add", "a.txt")
    assert "uncommitted lines in a.txt" in bob.shell("git commit -qm Theirs")


@pytest.mark.parametrize("discard", ["git checkout .", "git reset --hard", "git stash", "git restore a.txt"])
def test_what_a_lone_agent_discards_is_no_loss(project, agents, discard):
    ann, _ = agents
    ann.edit("a.txt", "line 1", "by ann")
    ann.stop()
    assert ann.shell(discard) == ann.stop() == ann.told == ""
    status = project.ask("status")
    assert project.read("a.txt") == LINES and (status["epic"], status["losses"]) == (None, [])


def test_work_that_is_stashed_and_popped_is_still_checked_and_still_not_the_persons(project, agents):
    ann, _ = agents
    ann.edit("a.txt", "line 1", "BROKEN")
    project.write("a.txt", project.read("a.txt").replace("line 9", "by hand"))
    assert ann.shell("git stash") == ann.shell("git stash pop") == ""
    assert "BROKEN" in ann.stop()
    ann.shell("epicgate commit -m Mine")
    assert project.git("show", "HEAD:a.txt") + "\n" == LINES.replace("line 1", "BROKEN"), ann.output


@pytest.mark.parametrize("person_first", [False, True])
@pytest.mark.parametrize("back", ["git stash pop", "git stash apply && sed -i.log s/7/seven/ a.txt"])
def test_a_commit_between_stash_and_pop_leaves_each_line_its_authors(project, agents, person_first, back):
    ann, _ = agents
    steps = [
        lambda: ann.edit("a.txt", "line 1", "by ann"),
        lambda: project.write("a.txt", project.read("a.txt").replace("line 9", "by hand")),
    ]
    for step in reversed(steps) if person_first else steps:
        step()
    assert ann.shell("git stash") == ann.edit("a.txt", "line 5", "between") == ""
    assert ann.shell("git commit -qam Between") == ann.shell(back) == ""
    project.run("commit", "--card", "claude-1", "-m", "Mine")
    assert "by hand" in project.read("a.txt")
    assert project.git("show", "HEAD:a.txt") + "\n" == project.read("a.txt").replace("by hand", "line 9")


def test_a_stash_from_before_the_epic_is_not_the_work_of_the_agent_that_pops_it(project, agents):
    ann, _ = agents
    project.write("a.txt", LINES.replace("line 9", "by hand"))
    project.git("stash")
    ann.edit("a.txt", "line 1", "by ann")
    assert ann.shell("git commit -qam First") == ann.shell("git stash pop") == ""
    assert ann.edit("a.txt", "line 2", "again") == ann.stop() == ann.told == ""
    project.run("commit", "--card", "claude-1", "-m", "Mine")
    assert "by hand" in project.read("a.txt")
    assert project.git("show", "HEAD:a.txt") + "\n" == project.read("a.txt").replace("by hand", "line 9")


def test_a_persons_lines_that_an_agent_keeps_in_a_patch_stay_the_persons(project, agents):
    ann, _ = agents
    ann.edit("a.txt", "line 1", "by ann")
    project.write("a.txt", project.read("a.txt").replace("line 9", "by hand"))
    for line in ("git diff > kept.log", "git checkout .", "git apply kept.log"):
        assert ann.shell(line) == ""
    project.run("commit", "--card", "claude-1", "-m", "Mine")
    assert project.git("show", "HEAD:a.txt") + "\n" == LINES.replace("line 1", "by ann")


def test_work_that_a_person_wipes_is_a_loss_and_keeps_the_epic_open(project, agents):
    ann, _ = agents
    ann.edit("a.txt", "line 1", "by ann")
    ann.stop()
    project.git("checkout", ".")
    assert [loss["card"] for loss in project.ask("status")["losses"]] == ["claude-1"]
    project.run("card.recover", "claude-1")
    assert "by ann" in project.read("a.txt")


def test_bare_commands_mean_the_callers_own_card(project, agents):
    one, two = SimulatedAgent(project, "ann/1"), SimulatedAgent(project, "ann/2")
    one.edit("a.txt", "line 1", "BROKEN")
    two.edit("a.txt", "line 9", "by two")
    two.shell("epicgate narrow --json 2>/dev/null")
    assert json.loads(two.output)["card"] == "claude-2"
    assert two.stop() == two.shell("epicgate commit -m Two") == ""
    assert project.git("show", "HEAD:a.txt") + "\n" == LINES.replace("line 9", "by two"), two.output


def test_work_that_is_handed_over_may_be_committed_but_not_destroyed(project, agents):
    ann, bob = agents
    helper = SimulatedAgent(project, "ann/1")
    helper.edit("a.txt", "line 1", "by a helper")
    assert ann.shell("git add -A")
    helper.stop()
    assert ann.shell("git add -A") == "" and ann.shell("git reset --hard") and bob.shell("git commit -m x")
    ann.send("SessionEnd")
    assert bob.shell("git stash") and bob.shell("git commit -qm x") == ""


def test_the_epic_closes_itself_once_its_work_is_committed(project, agents):
    ann, bob = agents
    ann.edit("a.txt", "line 1", "by ann")
    bob.edit("b.txt", "line 1", "by bob")
    project.git("commit", "-qm", "Half", "a.txt")
    assert cards(project) == {"claude-1": "done", "claude-2": "active"}
    project.commit()
    ann.prompt("The next task")
    ann.edit("a.txt", "line 2", "again")
    assert titles(project) == ["The next task"]
    ann.shell("git commit -qam Rest")
    assert ann.stop() == "" and project.ask("status")["epic"] is None
    assert "closed itself" in project.run("report").out


def test_work_that_a_person_commits_on_a_branch_and_leaves_is_over(project, agents):
    ann, _ = agents
    ann.edit("a.txt", "line 1", "by ann")
    ann.stop()
    project.git("switch", "-qc", "feature")
    project.commit()
    project.git("switch", "-q", "-")
    status = project.ask("status")
    assert (status["epic"], status["losses"]) == (None, [])


def test_automatic_cards_mix_with_planned_ones(project, agents):
    ann, bob = agents
    ann.edit("a.txt", "line 1", "by ann")
    project.run("start", "planned")
    project.run("card.add", "b", "--owns", "b.txt", "--body", "Do b.")
    bob.shell("epicgate card.claim b")
    assert "Card b (active) owns b.txt" in ann.edit("b.txt", "line 1", "by ann")
    assert (
        bob.write("free.txt", "x\n")
        == bob.write("x.log", "x\n")
        == bob.edit("a.txt", "line 9", "by bob")
        == ""
    )
    assert [card["owns"] for card in project.ask("card.list")["cards"]] == [[], ["b.txt", "free.txt"]]


@pytest.mark.parametrize("config", [None, "[guard]\nautomatic = false\n"])
def test_nothing_is_made_without_epic_toml_or_when_it_is_turned_off(project, config):
    if config:
        project.configure(config)
    ann = SimulatedAgent(project, "ann")
    ann.prompt("A task")
    assert ann.write("a.txt", "x\n") == ann.shell("git stash") == ann.stop() == ""
    assert not (project / (".git/epicgate/state.db" if config else ".git/epicgate")).exists()


def test_an_agent_is_held_for_its_failure_in_a_file_that_a_finished_sibling_shares(project):
    suite = "import lib\ndef test_one(): assert lib.one() == 1\ndef test_two(): assert lib.two() == 2\n"
    config = CONFIG.replace(CHECK, f"{sys.executable} -B -m pytest -q -p no:cacheprovider")
    library = "def one():\n    return 1\n\n\ndef two():\n    return 2\n"
    project.configure(config.replace("*.txt", "*.py"), {"lib.py": library, "test_lib.py": suite})
    ann, bob = SimulatedAgent(project, "ann"), SimulatedAgent(project, "bob")
    ann.edit("lib.py", "return 1", "return 0 + 1")
    assert ann.stop() == ""
    bob.edit("lib.py", "return 2", "return 3")
    assert "Your change fails a check" in bob.stop()


def test_agents_that_stop_in_turn_share_the_search_for_the_one_at_fault(project, agents):
    project.configure(CONFIG.replace("../runs", str(project.outside / "runs")))
    team = [SimulatedAgent(project, f"agent-{number}") for number in range(1, 6)]
    for number, agent in enumerate(team, 1):
        agent.edit("a.txt", f"line {2 * number - 1}", "BROKEN" if agent is team[-1] else f"by {number}")
    assert team[0].stop() == ""
    runs = (project.outside / "runs").read_text()
    assert [agent.stop() for agent in team[1:-1]] == ["", "", ""]
    assert (project.outside / "runs").read_text() == runs
    assert "a.txt:9:BROKEN" in team[-1].stop()
    assert list(cards(project).values()) == ["done"] * 4 + ["active"]


def test_a_finished_agent_is_told_to_commit_its_own_card(project, agents):
    ann, bob = agents
    ann.edit("a.txt", "line 1", "by ann")
    bob.edit("a.txt", "line 9", "by bob")
    ann.stop()
    assert "epicgate commit --card claude-1 -m" in ann.shell("git commit -am mine")
    project.run("commit", "--card", "claude-1", "-m", "Mine")
    committed = project.git("show", "HEAD:a.txt")
    assert "by ann" in committed and "by bob" not in committed


def test_the_boundary_takes_work_left_on_a_branch_for_no_loss(project, agents):
    ann, _ = agents
    ann.edit("a.txt", "line 1", "by ann")
    ann.stop()
    project.git("switch", "-qc", "feature")
    project.commit()
    project.git("switch", "-q", "-")
    assert project.ask("boundary")["sealed"]


def test_work_that_is_wiped_back_to_the_agents_own_commit_is_lost(project, agents):
    ann, bob = agents
    bob.edit("b.txt", "line 1", "by bob")
    ann.edit("a.txt", "line 1", "first")
    ann.shell("git commit -qm First a.txt")
    ann.edit("a.txt", "line 5", "second")
    ann.call("Bash", {"command": "pytest"}, lambda: project.git("checkout", "a.txt"))
    assert [loss["path"] for loss in project.ask("boundary", code=4)["losses"]] == ["a.txt"]


def test_work_that_only_an_undone_commit_holds_is_lost_when_wiped(project, agents):
    ann, _ = agents
    ann.edit("a.txt", "line 1", "by ann")
    ann.shell("git commit -qam First && git reset -q --soft HEAD~1")
    project.git("checkout", "HEAD", "--", "a.txt")
    assert [loss["path"] for loss in project.ask("boundary", code=4)["losses"]] == ["a.txt"]


def test_a_stash_can_be_popped_after_another_agent_has_begun(project, agents):
    ann, bob = agents
    ann.edit("a.txt", "line 1", "by ann")
    assert ann.shell("git stash") == bob.edit("b.txt", "line 1", "by bob") == ann.shell("git stash pop") == ""
    assert "by ann" in project.read("a.txt") and "by bob" in project.read("b.txt")
    assert project.ask("status")["losses"] == []


def test_but_not_into_a_conflict_that_would_stop_the_others_commits(project, agents):
    ann, bob = agents
    ann.edit("a.txt", "line 1", "by ann")
    ann.shell("git stash")
    project.write("a.txt", LINES.replace("line 1", "by a person"))
    project.commit()
    bob.edit("b.txt", "line 1", "by bob")
    assert "stashed work" in ann.shell("git stash pop")


def test_wiped_work_is_still_lost_after_a_later_commit_to_its_file(project, agents, monkeypatch):
    ann, _ = agents
    ann.edit("a.txt", "line 1", "by ann")
    ann.stop()
    project.git("checkout", ".")
    project.write("a.txt", LINES.replace("line 9", "by hand"))
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) + 60} +0000")
    project.commit()
    assert [loss["card"] for loss in project.ask("status")["losses"]] == ["claude-1"]


def test_work_that_a_person_trims_and_commits_is_over(project, agents, monkeypatch):
    ann, _ = agents
    ann.edit("a.txt", "line 1\n", "line 1\nby ann\nneedless\n")
    ann.stop()
    project.write("a.txt", project.read("a.txt").replace("needless\n", ""))
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) + 60} +0000")
    project.commit()
    assert project.ask("status")["epic"] is None


def test_an_agents_own_file_is_not_called_unowned(project, agents):
    ann, _ = agents
    ann.edit("a.txt", "line 1", "by ann")
    assert project.ask("narrow", "--card", "claude-1")["warnings"] == []
    project.claim("planned", "b.txt")
    ann.edit("a.txt", "line 2", "by ann too")
    project.write("notes.md")
    (warning,) = project.ask("narrow", "--card", "planned")["warnings"]
    assert warning.startswith("No card owns notes.md,")

"""waves, brief and card.claim, which must agree."""

import json
import shutil
import subprocess

import pytest

CONFIG = """
[checks.site]
run = "echo build the site"
[boundary]
steps = ["site"]
[generated]
paths = ["Target/"]
[guard]
deny = ["spacetime publish"]
[resources.tool]
dump = "cat bin/app > tmp/strings.txt"
artifacts = ["tmp/strings.txt"]
seconds = 240
commands = ["analyzeHeadless"]
"""


def set_up(project, cards, config=CONFIG + 'inputs = ["bin/app"]\n'):
    project.configure(config, {".gitignore": "tmp/\n__pycache__/\n", "bin/app": "one\n"})
    listed = [{"id": name, "owns": [f"{name}/"], **fields} for name, fields in cards.items()]
    (project.outside / "cards.json").write_text(json.dumps(listed))
    project.run("card.import", project.outside / "cards.json")


def needing(need, names):
    return {name: {"needs": [need]} for name in names}


def test_a_slow_tool_is_dumped_once_and_then_read_by_all(project):
    set_up(project, needing("tool", "abc"))
    assert project.ask("waves")["waves"] == [["dump:tool"], ["a", "b", "c"]]
    assert "slow (240 s) and 3 cards only read" in project.inv("waves").out
    assert "NOT READY" in project.run("brief", "a").out
    refusal = project.ask("card.claim", "a", code=4)["error"]
    project.shell(refusal["next"].rpartition(": ")[2])
    assert project.ask("waves")["waves"] == [["a", "b", "c"]]
    for card in "abc":
        project.run("card.claim", card)
    text = project.run("brief", "a").out
    assert "Do not run tool again" in text and "read-only:\n\n- tmp/strings.txt" in text
    assert "- analyzeHeadless" in text and "NOT READY" not in text


def test_only_a_card_that_can_edit_an_input_brings_a_second_dump(project):
    later = {"needs": ["tool"], "after": ["between"]}
    set_up(project, needing("tool", "a") | {"between": {"owns": ["**/*.md"], "after": ["a"]}, "b": later})
    assert project.ask("waves")["waves"] == [["dump:tool"], ["a"], ["between"], ["b"]]
    project.run("card.amend", "between", "--owns", "bin/")
    assert project.ask("waves")["waves"] == [["dump:tool"], ["a"], ["between"], ["dump:tool"], ["b"]]


def test_a_measured_run_replaces_the_expected_cost(project):
    set_up(project, needing("tool", "ab"))
    project.run("dump", "tool")
    project.write("bin/app", "two\n")
    plan = project.ask("waves")
    assert (plan["waves"], plan["resources"][0]["strategy"]) == ([["a"], ["b"]], "serial")
    project.run("card.claim", "b")
    assert "card b (active)" in project.run("card.claim", "a", code=4).text
    assert project.ask("waves")["waves"] == [["b"], ["a"]]


def test_a_writer_has_the_tool_alone_and_its_work_makes_the_dump_stale(project):
    set_up(project, needing("tool", "ab") | needing("tool:write", "w"))
    project.run("dump", "tool")
    project.run("card.claim", "a")
    assert "card a (active)" in project.run("card.claim", "w", code=4).text
    project.run("card.drop", "a")
    project.run("card.claim", "w")
    assert "card w (active)" in project.run("card.claim", "b", code=4).text
    text = project.run("brief", "w").out
    assert "lock.run --resource tool" in text and "analyzeHeadless" not in text
    project.run("card.done", "w")
    assert project.ask("dump", "tool")["source"] == "ran"


def test_with_no_inputs_declared_a_readers_own_edit_does_not_shut_out_the_rest(project):
    set_up(project, needing("tool", "ab"), CONFIG)
    project.run("dump", "tool")
    project.run("card.claim", "a")
    project.write("a/notes.md")
    assert project.ask("card.claim", "b")["card"]["status"] == "active"


def test_of_claims_that_race_for_an_undeclared_resource_one_wins(project):
    set_up(project, needing("database", "abcd"))
    racing = [project.start("card.claim", card) for card in "abcd"]
    assert sorted(each.finish().code for each in racing) == [0, 4, 4, 4]


def test_a_cycle_and_a_hopeless_wait_are_named(project):
    set_up(project, {"a": {"after": ["b"]}, "b": {"after": ["a"]}, "c": {"after": ["ghost"]}})
    assert "a -> b -> a" in project.run("waves", code=2).text
    project.run("card.drop", "b")
    assert project.ask("waves")["warnings"] == [
        "a cannot be claimed: it comes after b (dropped).",
        "c cannot be claimed: it comes after ghost (no such card).",
    ]


def test_a_briefs_commands_run_as_printed(project):
    body = "Keep [bold]this[/bold]\n\n  word for word."
    set_up(project, {"a": {"title": "Don't $(touch x)", "body": body}})
    brief = project.ask("brief", "a")
    for expected in (body, "- a/", "- echo build the site", "- spacetime publish", "- Target/"):
        assert expected in brief["text"]
    project.shell(brief["commands"]["claim"])
    project.write("a/file.txt")
    for step in ("narrow", "commit", "done"):
        project.shell(brief["commands"][step])
    assert project.git("log", "-1", "--format=%s") == "Don't $(touch x)"
    assert project.ask("waves")["waves"] == []
    assert "no card 'b'" in project.run("brief", "b", code=2).text


@pytest.mark.skipif(not shutil.which("task"), reason="needs Taskwarrior")
def test_one_taskwarrior_export_feeds_several_readers(project, monkeypatch):
    (project.outside / "taskrc").write_text(f"data.location={project / 'tmp/tasks'}\nconfirmation=no\n")
    monkeypatch.setenv("TASKRC", str(project.outside / "taskrc"))
    monkeypatch.delenv("TASKDATA", raising=False)
    config = """
        [resources.tasks]
        dump = "echo ran >> ../runs; task rc.gc=off export > tmp/tasks.json"
        inputs = ["tmp/tasks/*.data"]
        artifacts = ["tmp/tasks.json"]
        seconds = 30
        """
    set_up(project, needing("tasks", "abc"), config)
    (project / "tmp/tasks").mkdir(parents=True)
    for words in (["add", "First"], ["add", "Second"], ["1", "done"]):
        subprocess.run(["task", *words], check=True, capture_output=True)
    assert project.ask("waves")["waves"] == [["dump:tasks"], ["a", "b", "c"]]
    for asking in [project.start("dump", "tasks") for _ in range(3)]:
        asking.finish(0)
    for card in "abc":
        project.run("card.claim", card)
        [export] = project.ask("brief", card)["resources"][0]["artifacts"]
        assert {task["description"] for task in json.loads(project.read(export))} == {"First", "Second"}
    assert (project.outside / "runs").read_text() == "ran\n"
    project.run("lock.run", "--resource", "tasks", "--", "task", "add", "Third")
    project.run("dump", "tasks")
    assert "Third" in project.read("tmp/tasks.json")


def test_a_need_cannot_slip_past_the_lock_by_its_spelling_or_by_an_amendment(project):
    set_up(
        project,
        {"a": {"needs": ["tool:write"]}, "b": {"body": "Needs: Tool (write)"}, "c": {"needs": ["tol"]}},
    )
    assert "Did you mean 'tool'?" in project.ask("waves")["warnings"][0]
    project.run("card.claim", "a")
    project.run("card.claim", "b", code=4)
    project.run("card.claim", "c")
    assert "card a (active)" in project.run("card.amend", "c", "--needs", "tool", code=4).err
    project.run("card.add", "dump:tool", code=2)

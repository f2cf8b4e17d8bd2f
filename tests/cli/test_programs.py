"""The two ways in: Invoke tasks, and the binary."""

import os
import sys

import pytest

from epicgate.commands import COMMANDS
from support.cues import Probe

OWN_TASK = """
import epicgate
from invoke import task

@task
def {}(c):
    print("mine")

ns = epicgate.namespace({})
"""


def test_a_tasks_file_keeps_its_own_tasks(project):
    project.write("tasks.py", OWN_TASK.format("hello", "globals()"))
    assert project.inv("hello", "card.list").out.startswith("mine\nNo cards")


def test_an_own_task_wins_and_no_suggested_line_starts_it(project):
    project.write("tasks.py", OWN_TASK.format("narrow", "globals()"))
    assert project.inv("narrow", "card.add", "a").out.startswith("mine\nNo epic was open")
    assert "then: epicgate narrow --card a" in project.inv("card.claim", "a").out


def test_a_prefix_keeps_both_tasks(project):
    project.write("tasks.py", OWN_TASK.format("status", "globals(), prefix='gate'"))
    assert project.inv("status").out == "mine\n"
    project.inv("gate.card.add", "a", "--owns", "src/")
    assert "inv gate.narrow --card a" in project.inv("gate.card.claim", "a").out


@pytest.mark.parametrize(
    ("namespace", "name"),
    [
        ("epicgate.namespace(prefix='our_gate')", "our-gate"),
        ("invoke.Collection(gate=epicgate.namespace())", "gate"),
    ],
)
def test_a_task_keeps_its_flags_under_any_name(project, namespace, name):
    project.write("tasks.py", f"import epicgate, invoke\nns = {namespace}\n")
    assert project.inv(f"{name}.card.add", "a", "--title", "T", "--json").json["card"]["title"] == "T"


def test_a_failure_stops_the_tasks_after_it(project):
    probe = Probe(project, more="[boundary]\nsteps = ['probe']")
    project.write("src/a.txt", "BAD\n")
    project.inv("narrow", "boundary", code=1)
    assert len(probe.runs) == 1


@pytest.mark.parametrize("program", ["inv", "epicgate"])
def test_a_dry_run_is_refused_where_there_is_no_plan(project, program):
    project.run("--dry", "start", "x", program=program, code=2)
    project.run("start", "x", program=program, env={"INVOKE_RUN_DRY": "1"}, code=2)
    assert project.ask("status")["epic"] is None


@pytest.mark.parametrize("program", ["inv", "epicgate"])
def test_values_stay_text(project, program):
    body = "- narrow --json $(x) 'q' \"é\"\n[red]x[/red]"
    project.run("card.add", "status", "--body", body, "--title", "boundary", program=program)
    card = project.ask("card.list")["cards"][0]
    assert (card["id"], card["title"], card["body"]) == ("status", "boundary", body)
    project.run("commit", "-m", "x", "--wait", "soon", "--path", "README.md", program=program, code=2)


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (["narow"], "Did you mean 'narrow'"),
        (["card", "claim", "a"], "Did you mean 'card.claim'"),
        (["card"], "is a group of commands"),
        (["--plan"], "No command"),
        (["narrow", "--plna"], "Did you mean '--plan'"),
        (["narrow", "--card"], "needs a value"),
        (["narrow", "--card", "a", "--card", "b"], "twice"),
        (["narrow", "--plan=no"], "takes no value"),
        (["narrow", "--pla"], "has no flag"),
        (["install", "--reason", "new", "library"], "does not take"),
        (["card.add", "a", "--owns", "b", "c"], "--owns once for each"),
        (["start"], "needs NAME"),
        (["verify", "extra"], "does not take"),
    ],
)
def test_a_usage_mistake_is_exit_2_and_one_json_object(project, words, hint):
    answer = project.run(*words, "--json", code=2).json
    assert (answer["status"], hint in answer["error"]["message"]) == ("invalid", True)


def test_outside_a_repository(project):
    assert "git init" in project.ask("status", cwd="..", code=2)["error"]["next"]


@pytest.mark.skipif(sys.platform == "darwin", reason="its file names are always UTF-8")
def test_a_locale_that_cannot_spell_a_path_is_no_bug(project):
    project.configure("[changes.docs]\npaths = ['docs/Café.md']")
    legacy = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "PYTHONUTF8=1" in project.run("doctor", env=legacy, code=3).err


def test_a_bug_is_exit_70_with_its_traceback_in_a_log(project):
    broken = (
        "import epicgate.gate.seals as seals; seals.standing = lambda _: 1 / 0;"
        "from epicgate.cli.binary import main; main()"
    )
    answer = project.run("-c", broken, "verify", "--json", program=sys.executable, code=70).json
    log = answer["error"]["message"].rpartition(" is in ")[2].rstrip(".")
    assert "ZeroDivisionError" in (project / log).read_text()


def test_a_closed_pipe_does_not_change_the_exit_code(project):
    Probe(project)
    running = project.start("verify")
    running.process.stdout.close()
    assert running.process.wait() == 5
    assert running.process.stderr.read() == ""


def test_nor_does_a_stream_that_is_shut_or_full(project):
    project.shell("epicgate verify >&- 2>&-", code=5)
    project.run("start", "pages")
    if os.path.exists("/dev/full"):
        project.shell("epicgate report --html page.html 2>/dev/full")  # which has a note to print
        project.shell("epicgate verify >/dev/full 2>&1", code=5)
        project.shell("inv card.claim nobody 2>/dev/full", code=2)


def modules_loaded_by(project, program, *words):
    start = {"epicgate": "from epicgate.cli.binary import main", "inv": "from invoke.main import program"}
    call = {"epicgate": "main()", "inv": "program.run()"}
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    script = f"{report}; {start[program]}; {call[program]}"
    return set(project.run("-c", script, *words, program=sys.executable).err.split())


@pytest.mark.parametrize("program", ["epicgate", "inv"])
def test_a_cached_narrow_loads_one_command_and_nothing_heavy(project, program):
    Probe(project)
    project.run("narrow", "src/a.txt")
    loaded = modules_loaded_by(project, program, "narrow", "--path", "src/a.txt")
    commands = {module for module, _ in COMMANDS.values() if f"epicgate.commands.{module}" in loaded}
    assert commands == {"narrow"}
    assert not loaded & {"rich", "pydantic", "tree_sitter", "psutil", "jinja2", "psycopg", "fastapi"}
    assert program == "inv" or not loaded & {"invoke", "yaml", "cryptography"}


@pytest.mark.parametrize(("program", "word"), [("epicgate", "--help"), ("inv", "--list")])
def test_listing_the_commands_loads_none(project, program, word):
    loaded = modules_loaded_by(project, program, word)
    assert "epicgate.commands" in loaded
    assert not loaded & {f"epicgate.commands.{module}" for module, _ in COMMANDS.values()}


@pytest.mark.parametrize("words", [["--body=--"], ["--body", "-x"], ["--body=--json"], ["--body", "-"]])
def test_a_value_may_look_like_a_flag(project, words):
    assert project.ask("card.add", *words, "a")["card"]["body"] == words[-1].removeprefix("--body=")

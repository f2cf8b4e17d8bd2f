"""dispatch, with real workers that are shell scripts."""

import os
import pty
import shlex
import signal
import subprocess

import psutil
import pytest

import epicgate
from support.project import PATIENCE, wait_for
from support.simulated_agent import SimulatedAgent

CONFIG = """
[checks.text]
run = "! grep broken {files}"
[checks.whole]
run = "! grep -r subtle src"
[changes.text]
paths = ["src/"]
run = ["text"]
[boundary]
steps = ["whole"]
"""
PORTABLE = pytest.mark.parametrize("env", [{}, {"EPICGATE_PORTABLE": "1"}], ids=["native", "portable"])


class Fleet:
    """Each card's worker is a script, which has its attempt in $n, its file in $f, and a folder in $out."""

    def __init__(self, project, config=CONFIG):
        project.configure(config, {"src/keep": ""})
        self.project, self.out, self.gate = project, project.outside, epicgate.open(project.root)
        self.flags = (
            "--command",
            f"out={shlex.quote(str(self.out))}; c=$EPICGATE_CARD; f=src/$c; echo $c >> $out/order; "
            "n=$(grep -cx $c $out/order); cat > $out/$c.$n; "
            "until_there() { until test -e $1; do sleep 0.02; done; }; "
            ". $out/$c.sh",
        )

    def card(self, name, script="echo fine > $f", **fields):
        (self.out / f"{name}.sh").write_text(script)
        self.gate.card_add(name, **{"owns": [f"src/{name}"], "body": f"Do {name}.", **fields})

    def dispatch(self, *flags, code=0, **options):
        return self.project.ask("dispatch", *self.flags, *flags, code=code, **options)

    def start(self, **options):
        return self.project.start("dispatch", *self.flags, **options)

    def stand_in(self, agent, script):
        """Returns an environment in which the script is run in the agent's place."""
        (self.out / agent).write_text(f"#!/bin/sh\n{script}\n")
        (self.out / agent).chmod(0o755)
        return {"PATH": f"{self.out}:{os.environ['PATH']}"}

    def prompt(self, name, attempt):
        return (self.out / f"{name}.{attempt}").read_text()

    def order(self):
        return (self.out / "order").read_text().split()

    def pid(self, name):
        file = self.out / name
        return psutil.Process(int(wait_for(lambda: file.exists() and file.read_text().strip())))


@pytest.fixture
def fleet(project):
    return Fleet(project)


def standing(answer):
    return {card["id"]: (card["status"], card["attempts"]) for card in answer["cards"]}


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_cards_start_as_they_become_ready_and_the_tree_is_sealed(fleet, project):
    fleet.card("slow", "until_there src/second; echo fine > $f")  # so waiting for a wave would hang
    fleet.card("first", "pwd > $f; echo said; epicgate commit -m First && epicgate card.done $c; exit 9")
    fleet.card("second", "cp src/first $f", after=["first"])
    fleet.card("same", "echo more >> src/slow", owns=["src/slow"], after=["second"])
    answer = fleet.dispatch("--jobs", 2, cwd="src")
    assert answer["sealed"] and fleet.gate.verify().sealed
    assert set(standing(answer).values()) == {("done", 1)}
    assert project.read("src/second") == f"{project.root}\n" and project.read("src/slow") == "fine\nmore\n"
    assert fleet.prompt("first", 1).startswith("# Card first\n\nDo first.")
    assert "said" in (project / answer["cards"][1]["log"]).read_text()


def test_each_setback_keeps_the_work_and_is_told_to_the_next_attempt(fleet, project):
    fleet.card("fails", "if test $n = 1; then echo broken > $f; else grep broken $f && echo mended > $f; fi")
    fleet.card("dies", "echo $n >> $f; test $n = 2 || { echo 'out of credit'; kill -9 $$; }")
    fleet.card("group", "echo $n >> $f; test $n = 2 || kill -9 0")  # the supervisor dies too
    fleet.card("sly", "echo fine > $f; test $n = 2 || { epicgate card.done $c; echo broken >> $f; }")
    assert set(standing(fleet.dispatch()).values()) == {("done", 2)}
    assert (project.read("src/fails"), project.read("src/dies")) == ("mended\n", "1\n2\n")
    assert "card.done did not pass" in fleet.prompt("fails", 2) and "\nbroken\n" in fleet.prompt("fails", 2)
    assert "exited 137" in fleet.prompt("dies", 2) and "out of credit" in fleet.prompt("dies", 2)
    assert "Attempt" not in fleet.prompt("dies", 1)


def test_a_card_out_of_attempts_stops_only_those_after_it(fleet, project):
    fleet.card("bad", "echo broken > $f")
    fleet.card("later", after=["bad"])
    fleet.card("free")
    answer = fleet.dispatch("--attempts", 2, "--jobs", 1, code=1)
    assert standing(answer) == {"bad": ("active", 2), "later": ("todo", 0), "free": ("done", 1)}
    assert not answer["sealed"] and answer["checks"] == [] and project.read("src/bad") == "broken\n"
    assert "no worker is at bad" in fleet.gate.status().next
    (fleet.out / "bad.sh").write_text("echo fine > $f")
    assert standing(fleet.dispatch("--attempts", 2))["bad"] == ("done", 1)
    assert "did not pass" in fleet.prompt("bad", 3)


def test_a_worker_that_runs_out_of_time_is_stopped(fleet):
    fleet.card("a", "sleep 600")
    answer = fleet.dispatch("--timeout", 0.3, "--attempts", 1, code=1)
    assert "ran out of time after 0.3 s" in answer["cards"][0]["reason"]


@PORTABLE
def test_blame_sends_a_card_back_with_the_failing_output(fleet, env):
    fleet.card("good")
    fleet.card("bad", "if test $n = 1; then echo subtle > $f; else echo fine > $f; fi")
    assert standing(fleet.dispatch(env=env)) == {"good": ("done", 1), "bad": ("done", 2)}
    assert "sent back" in fleet.prompt("bad", 2) and "src/bad:subtle" in fleet.prompt("bad", 2)


@pytest.mark.slow
def test_two_cards_that_break_one_step_are_each_sent_back_once(fleet):
    for name in "ab":
        fleet.card(name, "if test $n = 1; then echo subtle; else echo fine; fi > $f; epicgate commit -m $n")
    assert standing(fleet.dispatch("--jobs", 1)) == {"a": ("done", 2), "b": ("done", 2)}


def test_work_that_is_lost_before_its_worker_exits_is_not_closed_over(fleet, project):
    fleet.card("a", "echo fine > $f; epicgate card.done $c; git clean -qf src")
    assert "card.recover a" in fleet.dispatch(code=4)["error"]["message"]
    fleet.gate.card_recover("a")
    assert fleet.dispatch()["sealed"] and project.read("src/a") == "fine\n"


def test_being_sent_back_uses_an_attempt(fleet):
    fleet.card("bad", "echo subtle > $f")
    answer = fleet.dispatch("--attempts", 1, code=1)
    assert fleet.order() == ["bad"] and not answer["sealed"] and answer["blame"]["cards"] == ["bad"]


def test_nobody_is_sent_back_for_a_failure_older_than_the_epic(fleet, project):
    project.write("src/keep", "subtle")
    fleet.card("a")
    assert "No card was sent back" in project.run("dispatch", *fleet.flags, code=1).out
    assert fleet.order() == ["a"]


def test_after_an_escalation_the_rest_goes_on_and_a_ruling_is_passed_on(fleet, project):
    fleet.card("a", "echo fine > $f; test $n = 2 || epicgate escalate --against b --path $f")
    fleet.card("b", after=["a"])
    fleet.card("c")
    said = project.run("dispatch", *fleet.flags, "--jobs", 1, code=4).out
    assert all(fact in said for fact in ("1. Cards", "src/a", "Do b.", "4. Versions", "resolve E1"))
    assert fleet.order() == ["a", "c"]
    assert fleet.dispatch(code=4)["escalations"][0]["files"] == ["src/a"]
    fleet.gate.resolve("E1", keep="a", reason="It is older.")
    fleet.gate.card_drop("b")
    assert fleet.dispatch()["sealed"] and "It is older." in fleet.prompt("a", 2)


@PORTABLE
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_a_stopped_dispatch_leaves_no_worker_and_goes_on_from_there(fleet, project, number, env):
    fleet.card("early")
    stubborn = "trap '' TERM; (sleep 600 & echo $! > $out/orphan); echo $$ > $out/worker; sleep 600"
    fleet.card("a", f"echo $n >> $f; test $n = 2 || {{ {stubborn}; }}", after=["early"])
    running = fleet.start(env=env)
    processes = fleet.pid("worker"), fleet.pid("orphan")
    running.process.send_signal(number)
    running.finish(130 if number == signal.SIGINT else -number)
    assert number == signal.SIGKILL or all(map(is_gone, processes))
    assert fleet.dispatch("--attempts", 1, env=env)["sealed"]
    assert all(map(is_gone, processes))
    assert fleet.order() == ["early", "a", "a"] and project.read("src/a") == "1\n2\n"
    assert "stopped, because dispatch was" in fleet.prompt("a", 2)


def test_a_second_dispatch_is_refused_and_a_new_card_is_taken_up(fleet):
    fleet.card("a", "echo $$ > $out/worker; until_there src/late; echo fine > $f")
    running = fleet.start()
    fleet.pid("worker")
    assert "Another dispatch" in fleet.dispatch(code=4)["error"]["message"]
    assert "wait for the dispatch" in fleet.gate.status().next
    fleet.card("late")
    assert "a: attempt 1 of 3 began" in running.finish(0).err


def test_the_worker_of_a_dropped_card_is_stopped(fleet, project):
    fleet.card("a", "echo half > $f; echo $$ > $out/worker; sleep 600")
    running = fleet.start()
    worker = fleet.pid("worker")
    fleet.gate.card_drop("a")
    assert "a: the card was dropped" in running.finish(0).err
    assert is_gone(worker) and project.read("src/a") == "half\n"


def test_another_workers_card_is_left_alone_until_it_is_handed_over(fleet, project):
    fleet.card("theirs")
    fleet.card("idle", "epicgate card.done idle")
    fleet.gate.card_claim("theirs", worker="ann")
    answer = fleet.dispatch(code=5)
    assert fleet.order() == ["idle"] and "Card idle changed no file" in answer["warnings"][0]
    project.shell(answer["next"].partition("hand it over: ")[2].partition(". Then")[0])
    assert fleet.dispatch()["sealed"]


@pytest.mark.parametrize(("tool", "code"), [("cp src/keep dump/x", 0), ("false", 5)])
def test_readers_wait_for_one_dump(project, tool, code):
    project.write(".gitignore", "dump/\n")
    resource = (
        f'dump = "mkdir -p dump; echo >> ../dumps; {tool}"\ninputs = ["src/keep"]\nartifacts = ["dump/"]\n'
    )
    fleet = Fleet(project, f"{CONFIG}[resources.tool]\n{resource}")
    fleet.card("editor", "echo new > src/keep", owns=["src/keep"])
    for name in ("r1", "r2"):
        fleet.card(name, "cp dump/x $f", needs=["tool"], after=["editor"])
    assert fleet.dispatch(code=code)["sealed"] == (code == 0)
    assert (fleet.out / "dumps").read_text() == "\n"
    assert fleet.order() == ["editor"] if code else project.read("src/r2") == "new\n"


def test_a_plan_shows_the_order_and_the_lines_and_starts_nothing(fleet, project):
    fleet.card("b", after=["a"])
    fleet.card("a")
    plan = project.ask("dispatch", "--agent", "claude", "--plan", "--", "--model", "two words")
    assert plan["order"] == [["a"], ["b"]] and not plan["sealed"] and plan["grants"]
    assert plan["lines"]["a"].startswith("EPICGATE_CARD=a claude -p ")
    assert plan["lines"]["a"].endswith("--model 'two words'")
    assert "it comes after a" in project.inv("dispatch", *fleet.flags, "--plan").out
    assert {card.status for card in fleet.gate.card_list().cards} == {"todo"}
    assert not (fleet.out / "order").exists() and project.git("status", "--porcelain") == ""


def test_an_agent_that_exits_0_having_done_nothing_does_not_close_its_card(fleet, project):
    fleet.card("a")
    env = fleet.stand_in("claude", "echo 'Every call was denied.'")
    said = project.run("dispatch", "--agent", "claude", "--attempts", 1, env=env, code=1).text
    assert "changed none of the card's files" in said and "Every call was denied." in said


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ({}, "either --agent or --command"),
        ({"agent": "claude", "command": "true"}, "either --agent or --command"),
        ({"agent": "clade"}, "Did you mean 'claude'"),
        ({"command": " "}, "is empty"),
        ({"command": "work", "flags": ["fast"]}, "not part of the line"),
        ({"command": "true", "jobs": 0}, "--jobs 0"),
    ],
)
def test_bad_flags_claim_nothing(fleet, flags, said):
    fleet.card("a")
    with pytest.raises(epicgate.Invalid, match=said):
        fleet.gate.dispatch(**flags)
    assert fleet.gate.card_list().cards[0].status == "todo"


def test_a_terminal_shows_the_board(fleet, project):
    fleet.card("a", "echo thinking hard; until_there $out/seen; echo fine > $f")
    fleet.card("b", after=["a"])
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "COLUMNS": "100", "NO_COLOR": "1"}
    argv = ["epicgate", "dispatch", *fleet.flags, "--timeout", str(PATIENCE), "--attempts", "1"]
    with subprocess.Popen(argv, cwd=project.root, env=env, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        screen = b""
        while b"Sealed" not in screen:
            screen += os.read(ours, 4096)
            if b"thinking hard" in screen and b"it comes after a" in screen:
                (fleet.out / "seen").touch()
    os.close(ours)
    assert process.returncode == 0 and b"1 running, 1 waiting" in screen


@pytest.mark.parametrize(
    ("agent", "path"),
    [("codex", ".codex/rules/epicgate-dispatch.rules"), ("gemini", ".gemini/settings.json")],
)
def test_a_file_lent_to_an_agent_is_gone_before_the_seal_even_after_a_kill(fleet, project, agent, path):
    fleet.card("a")
    first = "echo $$ > ../worker; sleep 600"
    env = fleet.stand_in(
        agent, f"test -e ../worker || {{ {first}; }}; grep -q epicgate {path} && echo x > src/a"
    )
    running = project.start("dispatch", "--agent", agent, env=env)
    fleet.pid("worker")
    running.process.kill()
    running.finish()
    wait_for(lambda: not (project / f".{agent}").exists())
    project.run("dispatch", "--agent", agent, env=env)
    assert fleet.gate.verify().sealed and not (project / f".{agent}").exists()


def test_a_dropped_card_that_breaks_the_boundary_gets_no_worker(fleet, project):
    fleet.card("dropped")
    fleet.card("good")
    fleet.gate.card_claim("dropped")
    project.write("src/dropped", "subtle\n")
    fleet.gate.card_drop("dropped")
    assert "card.undo dropped" in fleet.dispatch(code=1)["next"] and fleet.order() == ["good"]
    project.run("card.undo", "dropped")
    assert fleet.dispatch()["sealed"]


def test_an_automatic_card_gets_no_worker_and_holds_nothing_up(fleet, project):
    fleet.card("good")
    agent = SimulatedAgent(project, "one")
    agent.write("src/own", "subtle\n")
    assert fleet.dispatch("--plan")["order"] == [["good"]]
    answer = fleet.dispatch(code=1)
    assert [card["id"] for card in answer["cards"]] == fleet.order() == ["good"]
    assert answer["blame"]["cards"] == ["claude-1"]
    agent.write("src/own", "fine\n")
    assert fleet.dispatch()["sealed"]


def test_a_card_halfway_through_epic_toml_costs_no_other_card_an_attempt(fleet):
    halfway = "cp epic.toml $out/good; echo '[' >> epic.toml; touch $out/broken; until_there $out/next"
    fleet.card("rules", f"{halfway}; echo '# ok' | cat $out/good - > epic.toml", owns=["epic.toml"])
    fleet.card("a", "until_there $out/broken; echo fine > $f")
    fleet.card("b", "echo fine > $f; touch $out/next", after=["a"])
    assert set(standing(fleet.dispatch("--attempts", 1, "--timeout", PATIENCE)).values()) == {("done", 1)}


def test_a_worker_that_was_told_an_overruled_or_amended_task_starts_again(fleet, project):
    for name in "abc":
        fleet.card(name, "echo $n >> $f; test $n != 1 || { echo $$ > $out/$c.pid; sleep 600; }")
    running = project.start("dispatch", *fleet.flags, "--attempts", 2)
    for name in "abc":
        fleet.pid(f"{name}.pid")
    project.run("escalate", "--card", "a", "--against", "b", "--path", "src/a", code=None)
    fleet.gate.resolve("E1", keep="a", reason="It is older.")
    for name in "bc":
        fleet.gate.card_amend(name, body="Do it otherwise.")
    running.finish(0)
    assert "It is older." in fleet.prompt("a", 2)
    assert all("Do it otherwise." in fleet.prompt(name, 2) for name in "bc")
    assert project.read("src/c") == "1\n2\n"


def test_a_hold_ends_the_dispatch(fleet):
    fleet.card("a", "echo fine > $f; epicgate hold --reason 'The disk is full.'; exit 1")
    assert "on hold" in fleet.dispatch("--attempts", 1, code=4)["cards"][0]["reason"]


def test_a_worker_that_amends_its_own_card_earns_no_further_attempt(fleet):
    fleet.card("a", 'test $n -gt 5 || epicgate card.amend a --body "Step $n is done."')
    assert standing(fleet.dispatch("--attempts", 2, code=1)) == {"a": ("active", 2)}
    assert fleet.order() == ["a", "a"]


def test_a_command_that_changes_nothing_has_not_done_its_card(fleet):
    fleet.card("a", "true")
    answer = fleet.dispatch("--attempts", 1, code=1)
    assert not answer["sealed"] and "changed none of the card's files" in answer["cards"][0]["reason"]


def test_a_seal_of_uncommitted_work_leads_to_ship(fleet, project):
    fleet.card("a")
    assert project.run("dispatch", *fleet.flags).out.endswith("Next: epicgate ship, then epicgate finish\n")

"""What every command's answer has in common."""

import gc
import json
import os
import shutil
import signal

import pytest

import epicgate
from epicgate.cli.argv import run
from epicgate.commands import COMMANDS
from epicgate.commands.spec import load
from epicgate.errors import Terminated
from epicgate.output.text import text_of
from support.cues import Probe


@pytest.mark.parametrize("name", COMMANDS)
def test_a_stopped_command_still_has_every_field(project, name):
    answer = project.ask(name, "--no-such-flag", code=2)
    envelope = {"schema", "command", "status", "exit_code", "problems", "error"}
    assert set(answer) == envelope | set(load(name).answer.field_names())
    assert not envelope & set(load(name).answer.field_names())


@pytest.mark.parametrize(("stop", "code"), [(KeyboardInterrupt, 130), (Terminated, 143), (LookupError, 70)])
def test_an_interrupt_or_a_bug_keeps_the_keys_and_types(project, monkeypatch, capsys, stop, code):
    def stopped(*_):
        raise stop

    def shape(answer):
        return {key: type(value) for key, value in answer.items() if key != "error"}

    whole = project.ask("verify", code=5)
    monkeypatch.setattr("epicgate.gate.seals.standing", stopped)
    monkeypatch.chdir(project.root)
    assert run(["verify", "--json"]) == code
    answer = json.loads(capsys.readouterr().out)
    assert (shape(answer), answer["sealed"]) == (shape(whole), False)


def test_a_card_has_one_shape(project):
    Probe(project)
    added = project.ask("card.add", "a", "--owns", "src/")["card"]
    others = [project.ask(command, "a")["card"] for command in ("brief", "card.claim", "card.done")]
    others += [project.ask(command)["cards"][0] for command in ("card.list", "report")]
    assert {tuple(card) for card in others} == {tuple(added)}
    (timed,) = project.ask("status")["cards"]
    assert set(timed) - set(added) == {"added_at", "claimed_at", "last_activity_at"}


def test_text_comes_from_the_answer_alone(project):
    class Plain:
        def line(self, *words):
            return " ".join(words)

        def typed(self, path):
            return path or "."

    Probe(project, more="[boundary]\nsteps = ['probe']")
    gate = epicgate.open(project.root)
    project.claim("a", "src/")
    project.write("src/a.txt", "BAD\n")
    answers = [gate.narrow(card="a"), gate.boundary(early=True), gate.status(), gate.log()]
    shutil.rmtree(project / ".git")
    narrow, boundary, status, log = ("\n".join(map(text_of, each.render(Plain()))) for each in answers)
    assert "found BAD" in narrow and "found BAD" in boundary
    assert "1 active" in status and "card.claim" in log


def test_running_a_line_leaves_the_process_as_it_was(project, monkeypatch):
    def process():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return os.getcwd(), dict(os.environ), handlers, gc.get_threshold(), gc.get_freeze_count()

    Probe(project)
    monkeypatch.chdir(project.root)
    before = process()
    assert [run(["narrow", "src/a.txt"]), run(["narow"]), run(["verify"])] == [0, 2, 5]
    assert process() == before

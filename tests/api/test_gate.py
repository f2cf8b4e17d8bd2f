"""The Python API, and its agreement with the command line."""

import gc
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import epicgate
from epicgate.commands import COMMANDS
from support.manual import blocks, section
from support.project import Project

CONFIG = """
[checks.text]
run = "! grep -r broken src"
inputs = ["src/"]
[changes.text]
paths = ["src/"]
run = ["text"]
[boundary]
steps = ["text"]
"""


@pytest.fixture
def gate(project):
    project.configure(CONFIG, {"src/parser.py": ""})
    return epicgate.open(project.root)


def test_methods_are_the_commands():
    methods = {name for name in vars(epicgate.Gate) if not name.startswith("_")}
    assert methods == {name.replace(".", "_") for name in COMMANDS}


@pytest.mark.slow
def test_the_manuals_examples(project, gate):
    script = "".join(blocks(section("api"), "python"))
    assert "no-such-card" in project.run("-c", script, program=sys.executable).out
    assert gate.verify().as_dict() | {"schema": 1, "command": "verify"} == project.ask("verify")


def test_arguments_are_checked(project, gate):
    inside = epicgate.open(project / "src")
    assert inside.card_add("a", owns="parser.py").card.owns == ("src/parser.py",)
    assert inside.card_amend("a", owns=[]).card.owns == ()
    for bad in ({"force": "no"}, {"path": [1]}, {"crad": "a"}, {"base": "a\0"}):
        with pytest.raises(epicgate.Invalid):
            gate.narrow(**bad)
    with pytest.raises(epicgate.Invalid):
        epicgate.open(project.outside)


def test_a_refusal_is_raised_and_logged(gate):
    gate.card_add("a")
    gate.hold(reason="rebasing")
    with pytest.raises(epicgate.Refused) as caught:
        gate.card_claim("a")
    last = gate.log().events[-1]
    assert caught.value.next
    assert (last.kind, last.message, last.data["command"]) == ("refused", caught.value.message, "card.claim")


def test_each_call_reads_the_config_again(project, gate):
    assert gate.narrow(path="src").ok
    project.write("epic.toml", CONFIG.replace("! grep", "grep"))
    assert not gate.narrow(path="src").ok


def test_threads_and_two_repositories_leave_the_process_as_it_was(tmp_path, gate, capfd):
    def process():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return os.getcwd(), dict(os.environ), handlers, gc.get_threshold(), len(os.listdir("/dev/fd"))

    def work(number):
        chosen = (gate, other)[number % 2]
        chosen.card_add(f"c{number}")
        return chosen.narrow(path="src", force=True).ok and chosen.lock_run(resource="r", command="true").ok

    second = Project.create(tmp_path / "second")
    second.configure(CONFIG, {"src/a": ""})
    other = epicgate.open(second.root)
    gc.collect()
    gc.disable()  # so that only closing can free a descriptor
    try:
        before = process()
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(work, range(6)))
        assert sorted(card.id for card in other.status().cards) == ["c1", "c3", "c5"]
        assert process() == before
    finally:
        gc.enable()
    assert capfd.readouterr() == ("", "")


def test_card_done_gives_the_whole_card_where_narrow_ran_too(project, gate):
    gate.card_add("a", owns="src/")
    gate.card_claim("a")
    project.write("src/parser.py", "broken")
    answer = gate.card_done("a")
    assert (answer.ok, answer.card.status, answer.as_dict()["card"]["id"]) == (False, "active", "a")

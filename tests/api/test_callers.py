"""The API behaves as a Python programmer expects of any library."""

import inspect
import pickle

import pytest

import epicgate

CONFIG = """
[checks.text]
run = "! grep -r broken src"
[checks.restless]
run = "echo more >> notes/a"
[changes.text]
paths = ["src/"]
run = ["text"]
[changes.notes]
paths = ["notes/"]
run = ["restless"]
[boundary]
steps = ["text"]
"""


@pytest.fixture
def gate(project):
    project.configure(CONFIG, {"src/a": "", "notes/a": ""})
    return epicgate.open(project.root)


def test_an_answer_is_true_only_if_it_is_ok(project, gate):
    assert not gate.verify()
    assert gate.boundary() and gate.verify()
    project.write("src/a", "broken")
    assert not gate.narrow()


def test_an_error_survives_pickling(gate):
    gate.lock_acquire(resource="db", owner="a")
    with pytest.raises(epicgate.Refused) as caught:
        gate.lock_acquire(resource="db", owner="b")
    error, copy = caught.value, pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
    assert copy.exit_code == 4


def test_help_shows_only_what_a_caller_gives(gate):
    assert list(inspect.signature(epicgate.Gate.blame).parameters) == ["self", "check"]
    assert list(inspect.signature(gate.blame).parameters) == ["check"]


def test_an_error_in_on_note_is_the_callers_own(project, gate):
    def listener(text):
        raise LookupError(text)

    with pytest.raises(LookupError, match="checking once more"):
        epicgate.open(project.root, on_note=listener).narrow(path="notes/a")
    with pytest.raises(epicgate.Invalid, match="on_note"):
        epicgate.open(project.root, on_note="print")

import json
import os
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

import pytest

import epicgate
from epicgate.cli.binary import main
from epicgate.state.workspace import Workspace
from support.project import PATIENCE, Result

# Loaded once, and not again in every fork.
for module in walk_packages(epicgate.__path__, "epicgate."):
    if not module.name.startswith(("epicgate.__main__", "epicgate.locks.")):
        import_module(module.name)

CONFIG = """
[checks.text]
run = "! grep -r BAD src"
inputs = ["src/"]

[changes.text]
paths = ["src/"]
run = ["text"]

[boundary]
steps = ["text"]
"""


@pytest.fixture
def run(project):
    """Runs the real program in a fork, which spares hundreds of start-ups. `fault` runs first, in there."""

    def forked(*args, code=0, fault=lambda: None):
        answer, answer_end = os.pipe()  # no file, which a full disk would cut short
        if (child := os.fork()) == 0:
            status = 99
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(int(PATIENCE))
                os.chdir(project.root)
                tempfile.tempdir = None
                sys.argv = ["epicgate", args[0], "--json", *map(str, args[1:])]
                sys.stdout, sys.stderr = os.fdopen(answer_end, "w"), open(os.devnull, "w")  # noqa: SIM115
                fault()
                sys.exit(main())
            except SystemExit as ended:
                status = ended.code
            except BaseException:
                traceback.print_exc(file=sys.stdout)
            finally:
                with suppress(OSError):
                    sys.stdout.flush()
                os._exit(status)
        os.close(answer_end)
        with open(answer) as said:
            result = Result(None, said.read(), "")
        result.code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return result if code is None else result.expect(code)

    return forked


@pytest.fixture
def epic(project, run):
    """Gives an open epic. Card a is active and has an edit that is not committed; card b is still to do."""
    project.configure(CONFIG, {"src/a.txt": "a\n", "src/b.txt": "b\n"})
    for card in "ab":
        run("card.add", card, "--body", f"Do {card}.", "--owns", f"src/{card}.txt")
    run("card.claim", "a")
    project.write("src/a.txt", "a, edited\n")
    return project


@pytest.fixture
def database(project):
    return project / ".git/epicgate/state.db"


@pytest.fixture
def workspace(project):
    return Workspace(str(project.root))


@pytest.fixture
def guard(project):
    """Returns the guard's answer to an agent that is about to write a file."""

    def ask(path, code):
        event = {"tool_name": "Write", "tool_input": {"file_path": path}, "cwd": str(project.root)}
        (file := project.outside / "event.json").write_text(json.dumps({**event, "session_id": "s"}))
        with file.open() as stdin:
            return project.run("guard", "claude", stdin=stdin, code=code)

    return ask


@pytest.fixture
def clock(project):
    """Call it to set the clock of every epicgate process, running or to come, so many days from the truth."""
    file = project.outside / "clock"

    def shift(days):
        file.with_suffix(".new").write_text(str(int(days * 86_400)))
        file.with_suffix(".new").replace(file)

    shift(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAULT_CLOCK", str(file))
        patch.setenv("PYTHONPATH", str(Path(__file__).parent.parent / "support/faults"))
        yield shift

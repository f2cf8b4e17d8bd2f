"""Runs one command for the binary or for Invoke, prints whatever happens, and gives the exit code."""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

from epicgate.cli.progress import PlainProgress
from epicgate.commands.answer import Answer
from epicgate.commands.failures import as_gate_errors
from epicgate.commands.spec import Declaration, Flag, Help, load
from epicgate.errors import Exit, GateError, Invalid, Terminated
from epicgate.output.json import SCHEMA, write_json
from epicgate.output.terminal import is_terminal, print_lines
from epicgate.output.text import Line, error_lines
from epicgate.state.workspace import Progress, Workspace
from epicgate.system.secrets import masker

# These change only what is printed, so no command's function takes them.
_JSON = Flag("json", bool, Help("Print one JSON object; progress goes to standard error."))
_WATCH = Flag("watch", bool, Help("Keep the board on screen and up to date, until Ctrl-C."))


class CommandLine(NamedTuple):
    """A parsed command line, whose values are still text."""

    given: dict[str, Any]  # by the flags' keys
    words: list[str]  # bare, or after `--`
    dry: bool


def flags_of(command: Declaration) -> list[Flag]:
    """Returns every flag that the command has on the command line."""
    return [*command.flags, _WATCH, _JSON] if command.name == "status" else [*command.flags, _JSON]


def execute(name: str, parse: Callable[[Declaration], CommandLine], program: str, as_json: bool) -> int:
    _open_closed_streams()
    workspace = Workspace(".", program, _progress())
    workspace.as_json = as_json
    try:
        with _unwinding_on_signals(), closing(workspace), as_gate_errors(workspace, name):
            command = load(name)
            call = parse(command)
            workspace.cwd = os.getcwd()
            answer = _run(workspace, command, call)
            for note in answer.remarks():
                workspace.progress.note(note)
            lines = [] if as_json else answer.render(workspace)
    except GateError as error:
        answer, lines = _stopped(name, error, error.exit), []
    except KeyboardInterrupt as interrupt:
        stopped = GateError(f"{name} was interrupted, and all that it started was stopped.", "Run it again.")
        code = Exit.TERMINATED if isinstance(interrupt, Terminated) else Exit.INTERRUPTED
        answer, lines = _stopped(name, stopped, code), []
    return _print(name, answer, lines, as_json)


def refuse(name: str, error: GateError, as_json: bool) -> int:
    """Prints an error in a line that names no command."""
    _open_closed_streams()
    return _print(name, Answer.stopped(error, error.exit), [], as_json)


def show(text: str) -> int:
    with _ignoring_output_errors():
        print(text, end="", flush=True)
    return int(Exit.OK)


def _stopped(name: str, error: GateError, code: int) -> Answer:
    with suppress(ImportError):  # if that is what stopped it, the command's fields are not known
        return load(name).answer.stopped(error, code)
    return Answer.stopped(error, code)


def _run(workspace: Workspace, command: Declaration, call: CommandLine) -> Answer:
    arguments = _arguments(command, call, usage=f"See: {workspace.line(command.name, '--help')}")
    if call.given.get("watch"):
        from epicgate.cli.watch import watch_status

        return watch_status(workspace)
    if command.name == "boundary" and os.environ.get("GITHUB_ACTIONS") == "true" and "plan" not in arguments:
        from epicgate.cli.github import run_and_publish

        return run_and_publish(workspace, arguments)
    return command.function(workspace, **arguments)


def _arguments(command: Declaration, call: CommandLine, usage: str) -> dict[str, Any]:
    flags = {flag.key: flag for flag in command.flags}
    given = {key: _from_text(flags[key], value) for key, value in call.given.items() if key in flags}
    if call.dry:
        if "plan" not in flags:
            raise Invalid(f"{command.name} has no dry run, so nothing was done.", "Run it without --dry.")
        given["plan"] = True
    if call.words:
        taker = next((flag for flag in command.flags if flag.help.words), None)
        if taker is None or (taker.help.words == "more" and taker.key not in given):
            lists = [flags[key].name for key in given if flags[key].repeats]
            hint = f" Give {lists[-1]} once for each value." if lists else ""
            raise Invalid(f"{command.name} does not take '{call.words[0]}'.{hint}", usage)
        given[taker.key] = [*given.get(taker.key, []), *call.words]
    return command.checked(given, usage, as_flags=True)


def _from_text(flag: Flag, value: Any) -> Any:
    if flag.kind is object:
        try:
            return json.loads(value)
        except (ValueError, RecursionError) as error:
            example = f"For example: {flag.name} '{flag.help.example}'"
            raise Invalid(f"{flag.name} is not JSON: {error}.", example) from None
    if flag.kind in (int, float):
        with suppress(ValueError):  # the check of the arguments says what is wanted
            return int(value) if flag.kind is int else float(value)
    return value


def _print(name: str, answer: Answer, lines: Iterable[Line], as_json: bool) -> int:
    with _ignoring_output_errors():
        if as_json:
            fields = {"schema": SCHEMA, "command": name, **answer.as_dict()}
            write_json(fields, sys.stdout, str if answer.reveals_secret else masker())
        else:
            print_lines(lines, sys.stdout, masked=not answer.reveals_secret)
            if error := answer.error:
                word = "refused" if answer.exit_code == Exit.REFUSED else "error"
                print_lines(error_lines(word, error.message, error.next), sys.stderr)
    return int(answer.exit_code)


def _progress() -> Progress:
    if not is_terminal(sys.stderr):
        return PlainProgress(sys.stderr)
    from epicgate.cli.live import LiveProgress

    return LiveProgress(sys.stderr)


def _open_closed_streams() -> None:
    for stream in ("stdout", "stderr"):
        if getattr(sys, stream) is None:  # closed by the caller, as with >&-
            setattr(sys, stream, open(os.devnull, "w"))  # noqa: SIM115


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    def interrupt(number: int, _: object) -> None:
        raise Terminated if number == signal.SIGTERM else KeyboardInterrupt

    # SIGINT too: a shell starts its background jobs with it ignored, and agents run commands that way.
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def _ignoring_output_errors() -> Iterator[None]:
    """Ignores a closed or full stream, so that the exit code stays true."""
    with suppress(OSError):
        yield
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it ends, and exit 120
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

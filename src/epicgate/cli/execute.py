"""Runs one parsed command, and turns whatever happens into a reply and an exit code."""

import contextlib
import math
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from epicgate.api.answer import Answer
from epicgate.api.failures import as_gate_errors
from epicgate.cli.spec import JSON, Command, Flag
from epicgate.errors import Exit, GateError, Invalid, Terminated
from epicgate.report import terminal
from epicgate.report.reply import Reply
from epicgate.state.workspace import Progress, Workspace


def execute(command: Command, given: Mapping[str, Any], rest: list[str], program: str, dry: bool) -> int:
    def handle(workspace: Workspace) -> Reply:
        return command.handler(workspace, **_arguments(workspace, command, dict(given), rest, dry))

    return answer(command.name, handle, bool(given.get("json")), program)


def answer(name: str, handle: Callable[[Workspace], Reply], as_json: bool, program: str) -> int:
    for stream in ("stdout", "stderr"):
        if getattr(sys, stream) is None:  # closed by the caller, as with >&-
            setattr(sys, stream, open(os.devnull, "w"))  # noqa: SIM115
    workspace = Workspace(".", program, _progress())
    workspace.as_json = as_json
    # SIGINT too: a shell starts its background jobs with it ignored, and agents run commands that way.
    earlier = {number: signal.signal(number, _interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with contextlib.closing(workspace), as_gate_errors(workspace, name):
            workspace.cwd = os.getcwd()
            reply = handle(workspace)
    except GateError as error:
        reply = Reply(Answer(exit_code=error.exit, error=error))
    except KeyboardInterrupt as interrupt:
        stopped = GateError(f"{name} was interrupted, and all that it started was stopped.", "Run it again.")
        code = Exit.TERMINATED if isinstance(interrupt, Terminated) else Exit.INTERRUPTED
        reply = Reply(Answer(exit_code=code, error=stopped))
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    with ignoring_output_errors():
        if as_json:
            terminal.print_json(name, reply)
        else:
            terminal.print_text(reply)
    return int(reply.answer.exit_code)


@contextlib.contextmanager
def ignoring_output_errors() -> Iterator[None]:
    """Ignores a closed or full stream, so that the exit code stays true."""
    with contextlib.suppress(OSError):
        yield
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it ends, and exit 120
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _progress() -> Progress:
    if not terminal.is_terminal(sys.stderr):
        return terminal.PlainProgress(sys.stderr)
    from epicgate.report.live import LiveProgress

    return LiveProgress(sys.stderr)


def _interrupt(number: int, _: object) -> None:
    raise Terminated if number == signal.SIGTERM else KeyboardInterrupt


def _arguments(
    workspace: Workspace, command: Command, given: dict[str, Any], rest: list[str], dry: bool
) -> dict[str, Any]:
    usage = f"See: {workspace.line(command.name, '--help')}"
    if dry and not command.has("--plan"):
        raise Invalid(f"{command.name} has no dry run, so nothing was done.", "Run it without --dry.")
    if dry:
        given["plan"] = True
    if trailing := next((flag for flag in command.flags if flag.name == "--"), None):
        given[trailing.key] = rest
    elif command.has("--path"):
        given["path"] = [*(given.get("path") or []), *rest]
    elif given.get("add"):  # packages are listed as a package manager takes them
        given["add"] = [*given["add"], *rest]
    elif rest:
        raise Invalid(f"{command.name} does not take '{rest[0]}'.", usage)
    for flag in command.flags:
        if (flag.required or flag.positional) and given.get(flag.key) in (None, "", []):
            raise Invalid(f"{command.name} needs {flag.usage}.", usage)
    used = [
        flag for flag in command.flags if flag is not JSON and given.get(flag.key) not in (None, False, [])
    ]
    return {flag.key: _convert(flag, given[flag.key]) for flag in used}


def _convert(flag: Flag, value: Any) -> object:
    if flag.value is None:
        return bool(value)
    if flag.repeats or flag.name == "--":
        return list(value or [])
    if value is None or flag.kind == "text":
        return value
    with contextlib.suppress(ValueError, OverflowError):
        number = int(value) if flag.kind == "integer" else float(value)
        if math.isfinite(number) and 0 <= number < 2**63:
            return number
    wanted = "a whole number" if flag.kind == "integer" else "a number of seconds"
    raise Invalid(
        f"{flag.name} takes {wanted}, 0 or more, not '{value}'.", f"For example: {flag.name} {flag.example}"
    )

"""Runs one parsed command, and turns whatever happens into a reply and an exit code."""

import contextlib
import math
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from epicgate.cli.spec import JSON, Command, Flag
from epicgate.errors import Exit, GateError, Invalid, Refused, Terminated, Unavailable
from epicgate.report import terminal
from epicgate.report.reply import Reply
from epicgate.state.workspace import Progress, Workspace


def dispatch(command: Command, given: Mapping[str, Any], rest: list[str], program: str, dry: bool) -> int:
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
        workspace.cwd = os.getcwd()
        reply = handle(workspace)
    except (Exception, KeyboardInterrupt) as error:
        reply = _reply_for(error, name, workspace)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    with reader_may_leave():
        if as_json:
            terminal.print_json(name, reply)
        else:
            terminal.print_text(reply)
    return int(reply.exit)


@contextlib.contextmanager
def reader_may_leave() -> Iterator[None]:
    """Or its disk may be full. The exit code still has to be true."""
    try:
        yield
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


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
    if command.has("--"):
        given["rest"] = rest
    elif command.has("--path"):
        given["path"] = [*(given.get("path") or []), *rest]
    elif rest:
        raise Invalid(f"{command.name} does not take '{rest[0]}'.", usage)
    for flag in command.flags:
        if (flag.required or flag.positional) and given.get(flag.key) in (None, "", []):
            raise Invalid(f"{command.name} needs {flag.usage}.", usage)
    return {flag.key: _convert(flag, given.get(flag.key)) for flag in command.flags if flag is not JSON}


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


def _reply_for(error: BaseException, name: str, workspace: Workspace) -> Reply:
    if isinstance(error, KeyboardInterrupt):
        stopped = GateError(f"{name} was interrupted, and all that it started was stopped.", "Run it again.")
        return Reply({}, [], Exit.TERMINATED if isinstance(error, Terminated) else Exit.INTERRUPTED, stopped)
    if isinstance(error, OSError) and error.errno:
        where = f" ({error.filename})" if error.filename else ""
        error = Unavailable(
            f"{error.strerror}{where}.", "Check free space, permissions and the working folder."
        )
    if not isinstance(error, GateError):
        error = _damage(workspace) or logged_bug(error, workspace)
    if isinstance(error, Refused) and not error.recorded:
        with contextlib.suppress(GateError):  # the refusal matters more than its record
            workspace.events.record("refused", error.message, card=error.card, tag=error.tag, command=name)
    return Reply(error.fields, [], error.exit, error)


def _damage(workspace: Workspace) -> GateError | None:
    from epicgate.epic.damage import damage_in

    with contextlib.suppress(Exception):  # the first error is the one to report
        return damage_in(workspace.db)
    return None


def logged_bug(error: BaseException, workspace: Workspace) -> GateError:
    import time
    import traceback

    from epicgate.system.secrets import masker

    text = masker()("".join(traceback.format_exception(error)))
    name = f"bug-{int(time.time())}-{os.getpid()}.log"
    try:
        path = os.path.join(workspace.scratch("bugs"), name)
        with open(path, "w", errors="backslashreplace") as log:
            log.write(text)
    except (GateError, OSError):
        path = "a log that could not be written"
    return GateError(
        f"epicgate has a bug ({type(error).__name__}). The traceback is in {path}.",
        "Please report it, with that log.",
    )

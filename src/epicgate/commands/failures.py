"""Turns whatever stops a command into a GateError, for the API and the command line alike."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from epicgate.errors import GateError, Refused, Unavailable
from epicgate.state.workspace import Workspace


@contextmanager
def as_gate_errors(workspace: Workspace, command: str) -> Iterator[None]:
    """Lets only a GateError or an interrupt out, and puts a refusal in the event log."""
    try:
        yield
    except GateError as error:
        if isinstance(error, Unavailable):
            error.next_step = _way_out_of_sandbox(error.message) or error.next_step
        if isinstance(error, Refused) and not error.recorded:
            with suppress(GateError):  # the refusal matters more than its record
                workspace.events.record(
                    "refused", error.message, card=error.card, tag=error.tag, command=command
                )
        raise
    except Exception as error:
        if isinstance(error, PermissionError) and (owner := _other_user(workspace, error)) is not None:
            raise workspace.state.not_shared(owner) from error
        if isinstance(error, OSError) and error.errno:
            where = f" ({error.filename})" if error.filename else ""
            message = f"{error.strerror}{where}."
            way_on = _way_out_of_sandbox(message) or "Check free space, permissions and the working folder."
            raise Unavailable(message, way_on) from error
        if isinstance(error, UnicodeEncodeError) and (encoding := sys.getfilesystemencoding()) != "utf-8":
            raise Unavailable(
                f"A name or a command has letters that this locale's encoding, {encoding}, lacks.",
                "Use a UTF-8 locale, or set PYTHONUTF8=1.",
            ) from error
        raise _damage(workspace) or logged_bug(error, workspace) from error


def _way_out_of_sandbox(message: str) -> str | None:
    """Returns the next step if an agent's sandbox may have stopped a write."""
    under_codex = any(name.startswith(("CODEX_SANDBOX", "CODEX_THREAD_ID")) for name in os.environ)
    denied = os.strerror(errno.EPERM) in message or "readonly database" in message  # macOS's, and SQLite's
    if not (under_codex and denied) and os.strerror(errno.EROFS) not in message:
        return None
    return (
        "If a sandbox keeps .git read-only, as Codex's does, ask for approval to run this command outside "
        "it. Where a rule allows it, run it with no pipe or cd. Otherwise make that file system writable."
    )


def _other_user(workspace: Workspace, error: PermissionError) -> int | None:
    """Returns the other user whose file or folder in the state could not be written, if that is the cause."""
    with suppress(GateError, OSError):
        if (path := str(error.filename)).startswith(workspace.state.path + os.sep):
            owner = os.stat(path if os.path.exists(path) else os.path.dirname(path)).st_uid
            return None if owner == os.geteuid() else owner
    return None


def _damage(workspace: Workspace) -> GateError | None:
    from epicgate.epic.damage import damage_in

    with suppress(Exception):  # the first error is the one to report
        return damage_in(workspace.db)
    return None


def logged_bug(error: BaseException, workspace: Workspace) -> GateError:
    """Writes the traceback to a log, and returns an error that names the log."""
    import time
    import traceback

    from epicgate.system.secrets import masker

    text = masker()("".join(traceback.format_exception(error)))
    name = f"bug-{int(time.time())}-{os.urandom(4).hex()}.log"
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

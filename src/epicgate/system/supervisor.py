"""The supervisor stands between epicgate and a command, so that no descendant outlives either.

It has a session of its own, so no signal meant for epicgate reaches it, and it watches a pipe that closes
when epicgate dies, however that happens. The command gets a process group of its own in that session. On
Linux the supervisor also adopts orphans, as a subreaper. Every run waits for it to start, so it
imports little.
"""

import marshal
import os
import select
import sys
import time

from epicgate.system.capture import Capture
from epicgate.system.secrets import remember

_PR_SET_CHILD_SUBREAPER = 36

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import Any

    from epicgate.system.family import Family
    from epicgate.system.reads.listener import Listener
else:
    import _signal as signal  # the same, less the enums that would be a third of our start


def main() -> None:
    lifeline = int(sys.argv[1])
    with open(lifeline, "rb", closefd=False) as pipe:
        order = marshal.loads(pipe.read(int.from_bytes(pipe.read(8))))
    for fd in (lifeline, order["answer"], *order["keep"]):
        os.set_inheritable(fd, False)
    answer = _supervise(order, lifeline)
    try:
        with open(order["answer"], "wb") as pipe:
            pipe.write(marshal.dumps(answer))
    finally:  # epicgate may be gone
        os._exit(0)


def _supervise(order: "dict[str, Any]", lifeline: int) -> "dict[str, Any]":
    adopts = _become_subreaper()
    wakeup = _wake_on_signals()
    remember(order["secrets"])
    capture = Capture(order["log"], order["fail_on"], order["env"]) if order["log"] else None
    began = time.monotonic()
    try:
        child, output, listener = _spawn(order, captured=capture is not None)
    except OSError as error:
        _tell_group(order, 0)
        if capture:
            capture.feed(f"{error.filename or order['argv'][0]}: {error.strerror}\n".encode(errors="replace"))
            capture.close()
        return {"exit_code": 127 if isinstance(error, FileNotFoundError) else 126, "seconds": 0.0}

    _tell_group(order, child)
    command = _Command(child, order["marker"], adopts)
    limit = order["timeout"] or float("inf")
    watched = [lifeline, wakeup, *([output] if capture else [])]
    told_to_stop = False
    while command.exit_code is None and not told_to_stop and time.monotonic() - began < limit:
        patience = max(0, min(began + limit - time.monotonic(), 3600 if adopts else 0.1))
        ready = select.select(watched, [], [], patience)[0]
        told_to_stop = lifeline in ready or (
            wakeup in ready and set(os.read(wakeup, 512)) != {signal.SIGCHLD}
        )
        if capture and output in ready and not capture.read_from(output):
            watched.remove(output)
        command.follow()
    seconds = time.monotonic() - began
    # By the clock, since a command may itself exit 124. A command that was stopped never passed.
    timed_out, stopped = seconds >= limit, command.exit_code is None
    command.end()
    if capture:
        while select.select([output], [], [], 0)[0] and capture.read_from(output):
            pass
        capture.close()
    return {
        "exit_code": (command.exit_code or 128 + signal.SIGTERM) if stopped else command.exit_code,
        "seconds": seconds,
        "timed_out": timed_out,
        "matched": capture.matched if capture else None,
        **({"trace": vars(listener.finish())} if listener else {}),
    }


def _tell_group(order: "dict[str, Any]", group: int) -> None:
    """Lets epicgate end the command if the supervisor is killed."""
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.write(order["answer"], group.to_bytes(8))
    except BrokenPipeError:
        pass


def _spawn(order: "dict[str, Any]", captured: bool) -> "tuple[int, int, Listener | None]":
    actions: list[Any] = []
    output = sink = -1
    if captured:
        output, sink = os.pipe()
        actions += [(os.POSIX_SPAWN_DUP2, sink, 1), (os.POSIX_SPAWN_DUP2, sink, 2)]
    os.chdir(order["cwd"])
    os.environ["PATH"] = order["env"].get("PATH", os.defpath)
    restored = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT)
    argv = order["argv"]
    observed = _spawn_observed(order, sink, restored) if captured and order["observe"] else None
    child, listener = observed or (
        os.posix_spawnp(argv[0], argv, order["env"], file_actions=actions, setpgroup=0, setsigdef=restored),
        None,
    )
    if captured:
        os.close(sink)
    return child, output, listener


def _spawn_observed(
    order: "dict[str, Any]", sink: int, restored: "tuple[int, ...]"
) -> "tuple[int, Listener] | None":
    """Starts the command under a listener. It starts nothing where there can be none."""
    try:
        from epicgate.system.reads.listener import Listener
        from epicgate.system.reads.start import can_listen, start_filtered
    except ImportError:  # this Python has no ctypes
        return None
    started = start_filtered(order["argv"], order["env"], sink, restored) if can_listen() else None
    return started and (started[0], Listener(started[1], order["observe"]))


class _Command:
    """The running command: its exit code once it has one, and the processes that it has started."""

    def __init__(self, child: int, marker: str, adopts: bool) -> None:
        self.exit_code: int | None = None
        self._child = child
        self._marker = marker
        self._adopts = adopts
        self._found: Family | None = None
        self._looked = 0.0

    def follow(self) -> None:
        self._reap()
        if not self._adopts and time.monotonic() - self._looked > 0.1:
            self._family().note_descendants()
            self._looked = time.monotonic()

    def end(self) -> None:
        if self._reap() or not self._adopts:  # usually neither, and psutil is never imported
            self._family().end(self._reap)
            self._reap()

    def _family(self) -> "Family":
        from epicgate.system.family import Family

        # A subreaper is the ancestor of them all, so it need not read every process's environment.
        us, marker = os.getpid(), "" if self._adopts else self._marker
        self._found = self._found or Family(group=self._child, session=us, ancestor=us, marker=marker)
        return self._found

    def _reap(self) -> bool:
        """Collects the children that have ended, and says whether any is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self._child:
                code = os.waitstatus_to_exitcode(status)
                self.exit_code = code if code >= 0 else 128 - code


def _become_subreaper() -> bool:
    if sys.platform != "linux" or os.environ.get("EPICGATE_PORTABLE"):
        return False
    try:
        import ctypes
    except ImportError:
        return False
    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def _wake_on_signals() -> int:
    wakeup, sink = os.pipe()
    os.set_blocking(sink, False)
    signal.set_wakeup_fd(sink, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return wakeup

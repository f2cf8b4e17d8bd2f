"""Ends a command together with every process that it started.

They are found in the list of all processes: by session, by descent, or by a marker in their environment.
Where a sandbox denies that list, the command's process group is signalled, which reaches all but daemons.
"""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

_GRACE_SECONDS = 1.0  # between TERM and KILL
_GIVE_UP_SECONDS = 10.0  # for a process of another user, or one stuck in the kernel
# On macOS psutil raises SystemError for some processes' arguments and environments.
UNREADABLE = (psutil.Error, OSError, SystemError)


def all_processes() -> list[psutil.Process] | None:
    """Returns every process, or None where that may not be read, as in Codex's sandbox on macOS."""
    try:
        return list(psutil.process_iter())
    except UNREADABLE:
        return None


def arguments_of(process: psutil.Process) -> list[str]:
    """Returns a process's command line, which is empty if it cannot be read."""
    try:
        return process.cmdline()
    except UNREADABLE:
        return []


class Family:
    """The processes of one command. A process belongs to it if any one of the arguments matches."""

    def __init__(self, *, group: int = 0, session: int = 0, ancestor: int = 0, marker: str = "") -> None:
        """`marker` is a random text in the environment that the command was given."""
        self._group = group
        self._session = session
        self._ancestor = ancestor
        self._marker = marker
        self._known: set[psutil.Process] = set()

    def note_descendants(self) -> None:
        """Remembers the ancestor and its descendants, which cannot be traced once their parents are gone."""
        self._known = set(filter(_is_alive, self._known))
        with suppress(*UNREADABLE):
            if self._ancestor:
                self._known.add(ancestor := psutil.Process(self._ancestor))
                self._known.update(ancestor.children(recursive=True))

    def end(self, reap: Callable[[], object] = lambda: None) -> None:
        """Sends TERM, then KILL, and returns when all are gone. `reap` collects the caller's own children."""
        if self._group and all_processes() is None:
            self._end_group(reap)
        began = time.monotonic()
        warned: set[psutil.Process] = set()
        while (waited := time.monotonic() - began) < _GIVE_UP_SECONDS:
            reap()
            number = signal.SIGKILL if waited > _GRACE_SECONDS else signal.SIGTERM
            if not (alive := self._members()):
                return
            for process in alive if number == signal.SIGKILL else alive - warned:
                with suppress(*UNREADABLE):
                    process.send_signal(number)
            warned |= alive
            time.sleep(0.01)

    def _end_group(self, reap: Callable[[], object]) -> None:
        with suppress(OSError):  # the group is empty
            for number in (signal.SIGTERM, signal.SIGKILL):
                os.killpg(self._group, number)
                # Bounded after KILL too, since a zombie that nobody collects stays in its group.
                deadline = time.monotonic() + _GRACE_SECONDS
                while time.monotonic() < deadline:
                    time.sleep(0.01)
                    reap()
                    os.killpg(self._group, 0)

    def _members(self) -> set[psutil.Process]:
        self.note_descendants()
        self._known.update(filter(self._belongs, all_processes() or ()))
        return {process for process in self._known if process.pid != os.getpid() and _is_alive(process)}

    def _belongs(self, process: psutil.Process) -> bool:
        try:
            if self._session and os.getsid(process.pid) == self._session:
                return True
            return bool(self._marker) and any(self._marker in value for value in process.environ().values())
        except UNREADABLE:
            return False


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except UNREADABLE:
        return False

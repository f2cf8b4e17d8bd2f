"""Lets agents take turns at a shared file, so that each change has one author. The hook loads this module.

A turn lasts from the hook before an agent's tool to the hook after it. Those are two processes, and the
second never comes if the user declines the call. So a turn is a file that lapses, and not a lock.
"""

import os
import time
import zlib
from contextlib import suppress

from epicgate.state.folder import StateFolder

_SECONDS = 2


def take_turn(state: StateFolder, path: str, card: str) -> None:
    """Waits until no other card has a turn at the file, and takes one."""
    from epicgate.system.filelock import FileLock

    marker = state.local("turns", _name(path))
    with FileLock(state.local("turns.lock")) as lock:
        while True:
            if lock.take():
                if _holder(marker) in (None, card):
                    with open(marker, "w", encoding="utf-8") as file:
                        file.write(card)
                    return
                lock.release()
            time.sleep(0.005)


def end_turn(state: StateFolder, path: str, card: str) -> None:
    if _holder(marker := state.peek("turns", _name(path))) == card:
        with suppress(FileNotFoundError):
            os.unlink(marker)


def await_turn(state: StateFolder, path: str) -> None:
    """Waits for an edit that is under way, which would otherwise be found before its author is known."""
    deadline = time.monotonic() + _SECONDS
    while _holder(state.peek("turns", _name(path))) is not None and time.monotonic() < deadline:
        time.sleep(0.005)


def _holder(marker: str) -> str | None:
    try:
        with open(marker, encoding="utf-8") as file:
            return file.read() if abs(time.time() - os.fstat(file.fileno()).st_mtime) < _SECONDS else None
    except FileNotFoundError:
        return None


def _name(path: str) -> str:
    return f"{zlib.crc32(os.fsencode(path)):08x}"  # two files with one name only wait for each other

"""Finds and ends the processes that a command left behind."""

import contextlib
import time
from collections.abc import Callable

import psutil

from epicgate.system.marker import MARKER

_GRACE_SECONDS = 1.0  # between TERM and KILL
_GIVE_UP_SECONDS = 10.0  # a process of another user, or one stuck in the kernel


def end_all(find: Callable[[], set[psutil.Process]]) -> None:
    began = time.monotonic()
    warned: set[psutil.Process] = set()
    while (waited := time.monotonic() - began) < _GIVE_UP_SECONDS:
        alive = set(filter(_is_alive, find() | warned))
        if not alive:
            return
        for process in alive:
            with contextlib.suppress(psutil.Error):
                if waited > _GRACE_SECONDS:
                    process.kill()
                elif process not in warned:
                    process.terminate()
        warned |= alive
        time.sleep(0.01)


def descendants() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))


def marked(marker: str) -> set[psutil.Process]:
    """Returns the processes that inherited a run's marker, those of a nested run included."""
    processes = psutil.process_iter(["environ"])
    return {process for process in processes if marker in (process.info["environ"] or {}).get(MARKER, "")}


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False

"""Watches the database once for all of a server's waiters, however many they are."""

import asyncio
from concurrent.futures import Executor
from contextlib import suppress

from epicgate.errors import GateError
from epicgate.locks.direct import DirectLocks

_LOOK_EVERY = 0.025  # for expiries, and for releases through other servers


class TurnWatcher:
    """Polls the database while any request is waiting, and wakes those whose turn has come."""

    def __init__(self, locks: DirectLocks, threads: Executor) -> None:
        self._locks = locks
        self._threads = threads
        self._waiting: dict[asyncio.Event, str] = {}
        self._changed = asyncio.Event()
        self._watcher: asyncio.Task[None] | None = None

    async def until_turn(self, operation: str, seconds: float) -> None:
        """Returns when this operation would be granted, or after `seconds`."""
        wake = asyncio.Event()
        self._waiting[wake] = operation
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            await _wait(wake, seconds)
        finally:
            del self._waiting[wake]

    def look_now(self) -> None:
        """Polls at once, because a lease has just changed."""
        self._changed.set()

    async def _watch(self) -> None:
        while self._waiting:
            self._changed.clear()
            with suppress(GateError):  # each waiter hears of it when it next asks
                ready = await asyncio.get_running_loop().run_in_executor(self._threads, self._locks.ready)
                for wake, operation in self._waiting.items():
                    if operation in ready:
                        wake.set()
            await _wait(self._changed, _LOOK_EVERY)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()

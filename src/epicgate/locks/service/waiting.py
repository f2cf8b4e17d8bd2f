"""Watches the database once for all of a server's waiters, however many they are."""

import asyncio
from concurrent.futures import Executor
from contextlib import suppress

from epicgate.errors import GateError
from epicgate.locks.direct import DirectLocks

_LOOK_EVERY = 0.025  # for expiries, and for releases through other servers


class TurnWatcher:
    def __init__(self, locks: DirectLocks, threads: Executor) -> None:
        self._locks = locks
        self._threads = threads
        self._calls: dict[asyncio.Event, str] = {}
        self._changed = asyncio.Event()
        self._watcher: asyncio.Task[None] | None = None

    async def until_turn(self, operation: str, seconds: float) -> None:
        call = asyncio.Event()
        self._calls[call] = operation
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            await _wait(call, seconds)
        finally:
            del self._calls[call]

    def look_now(self) -> None:
        self._changed.set()

    async def _watch(self) -> None:
        while self._calls:
            self._changed.clear()
            with suppress(GateError):  # each waiter hears of it when it next asks
                ready = await asyncio.get_running_loop().run_in_executor(self._threads, self._locks.ready)
                for call, operation in self._calls.items():
                    if operation in ready:
                        call.set()
            await _wait(self._changed, _LOOK_EVERY)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()

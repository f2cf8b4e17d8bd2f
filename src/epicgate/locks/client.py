"""Sends requests to a lock store, waits in its queue with back-off, and retries when a reply is lost."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from epicgate.errors import GateError
from epicgate.locks.model import Lease, LockEntry, LockRefused, Overview, Queued, RefusalReason, Unreachable
from epicgate.locks.requests import Acquire, Request, Withdraw
from epicgate.locks.stores import open_locks, shared_url
from epicgate.state.workspace import LONGEST_SILENCE, Workspace

Answer = TypeVar("Answer")
RETRY_FOR = 5.0


def _poll_delay(waited: float, ahead: int) -> float:
    """Returns how long to sleep before asking again.

    The delay grows with the time waited and the number of waiters ahead. It has jitter, so that waiters
    spread out.
    """
    return min(0.5, min(0.002 + waited / 50, 0.03) * (1 + ahead)) * (0.75 + os.urandom(1)[0] / 512)


class Client:
    """Talks to the store that `open_locks` chooses: the shared one if there is one, unless `local`."""

    def __init__(self, workspace: Workspace, *, local: bool = False) -> None:
        self.workspace = workspace
        self.locks = open_locks(workspace, local=local)
        self.is_local = local or not shared_url()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.locks.close()

    def ask(self, request: Request) -> list[Lease]:
        """Sends a request that never joins the queue, and returns the leases that it affected."""
        answer = self._retrying(lambda: self.locks.send(request))
        assert not isinstance(answer, Queued)
        return answer

    def acquire(self, request: Acquire, *, undo: bool = True) -> list[Lease]:
        """Returns the leases, after waiting up to `request.wait` seconds, which may be infinite.

        With `undo`, the request is withdrawn if we stop without an answer, so that no lease is left with
        nobody to release it.
        """
        try:
            return self._wait(request)
        except (KeyboardInterrupt, Unreachable):
            if undo:
                with suppress(GateError):
                    self.locks.send(Withdraw(request.owner, request.operation))
            raise

    def overview(self) -> Overview:
        return self._retrying(self.locks.overview)

    def history(self) -> list[tuple[int, LockEntry]]:
        """Returns the store's whole history as numbered entries, oldest first."""
        entries: list[tuple[int, LockEntry]] = []
        while page := self._retrying(partial(self.locks.history, entries[-1][0] if entries else 0)):
            entries += page
        return entries

    def _wait(self, request: Acquire) -> list[Lease]:
        began, due = time.monotonic(), 1.0

        def left() -> float:
            return max(0.0, began + request.wait - time.monotonic())

        while True:
            asked = time.monotonic()
            try:
                answer = self._retrying(lambda: self.locks.send(request._replace(wait=left())))
            except LockRefused as refusal:
                if refusal.reason == RefusalReason.HELD and 0 < request.wait < math.inf:
                    refusal.message += f" It was not free within {request.wait:g} s."
                raise
            if not isinstance(answer, Queued):
                return answer
            waited = time.monotonic() - began
            if waited > due:
                self.workspace.progress.note(f"Waiting: {answer.why}")
                due = waited + LONGEST_SILENCE
            # A service does some of the waiting before it answers.
            spent = time.monotonic() - asked
            self.workspace.pause(min(left(), max(0.001, _poll_delay(waited, answer.ahead) - spent)))

    def _retrying(self, call: Callable[[], Answer]) -> Answer:
        """Repeats the call while the store is unreachable, for up to RETRY_FOR seconds.

        That is safe, because a request that changes a lease either carries an operation id or is idempotent.
        """
        deadline, delay = math.inf, 0.02
        while True:
            try:
                return call()
            except Unreachable:
                deadline = min(deadline, time.monotonic() + RETRY_FOR)
                if time.monotonic() >= deadline:
                    raise
            self.workspace.pause(delay * (0.5 + os.urandom(1)[0] / 256))
            delay = min(delay * 2, 0.5)

"""Keeps leases alive while a command runs, and gives them back however it ends."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from epicgate.errors import GateError
from epicgate.locks.client import Client
from epicgate.locks.model import Lease, LockRefused
from epicgate.locks.requests import Renew
from epicgate.system.process import DeathWatcher

_RENEW_EVERY = 1.0  # also how soon a broken lease is noticed
_TRUSTED_SHARE = 2 / 3  # of the TTL. The rest is for stopping the command.
SHORTEST_SHARED_TTL = 4.0  # its last third has room for TERM, a second's grace and KILL


class Renewal:
    """Renews the leases of one grant in the background."""

    def __init__(self, client: Client, leases: list[Lease]) -> None:
        self._client = client
        self._lease = leases[0]
        resources = [lease.resource for lease in leases]
        self._renewal = Renew(resources, self._lease.owner, self._lease.fence, self._lease.ttl)
        self._done = threading.Event()
        self._confirmed = _clocks()
        self._lost: str | None = None
        self._last_error = ""

    def __enter__(self) -> "Renewal":
        if not self._lease.witnessed:
            # The grant's reply may have been a long time on its way.
            self._client.ask(self._renewal)
        threading.Thread(target=self._renew, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()

    def why_lost(self) -> str | None:
        """Returns why the leases can no longer be trusted, or None while they can.

        It judges by our own clocks as well as by the store's answers, since a renewal can hang.
        """
        silence = max(now - then for now, then in zip(_clocks(), self._confirmed, strict=True))
        if not self._lost and not self._lease.witnessed and silence > self._lease.ttl * _TRUSTED_SHARE:
            self._lost = f"It could not be renewed for {silence:.0f} s. {self._last_error}".rstrip()
        return self._lost

    def _renew(self) -> None:
        while not self._done.wait(min(_RENEW_EVERY, self._lease.ttl / 6)):
            asked = _clocks()
            try:
                self._client.locks.send(self._renewal)
                self._confirmed, self._last_error = asked, ""
            except LockRefused as refusal:
                self._lost = refusal.message
                return
            except GateError as error:
                self._last_error = error.message


def _clocks() -> tuple[float, float]:
    """Returns the monotonic time and the wall time.

    Both are needed: the first stands still while a machine sleeps, and the second can be set back.
    """
    return time.monotonic(), time.time()


@contextmanager
def released_on_death(cwd: str, leases: list[Lease]) -> Iterator[int]:
    """Releases the leases if this process is killed, since a shared store cannot see it die.

    It yields a descriptor. The release waits until every process that inherited it is gone.
    """
    release = ["lock.release", "--failed=it was killed"]
    release += [f"--owner={leases[0].owner}", f"--fence={leases[0].fence}"]
    release += [f"--resource={lease.resource}" for lease in leases]
    watcher = DeathWatcher(release, cwd)
    try:
        yield watcher.fd
    finally:
        watcher.cancel()

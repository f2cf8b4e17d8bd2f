"""Keeps leases alive while a command runs, and gives them back however it ends."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from epicgate.errors import GateError
from epicgate.locks.client import Client
from epicgate.locks.model import Lease, LockRefused
from epicgate.locks.requests import Renew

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
        self._obstacle = ""

    def __enter__(self) -> "Renewal":
        if not self._lease.witnessed:
            # The grant's reply may have been a long time on its way.
            self._client.ask(self._renewal)
        threading.Thread(target=self._renew, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()

    def why_lost(self) -> str | None:
        """Judged by our own clocks too, since a renewal can hang."""
        silence = max(now - then for now, then in zip(_clocks(), self._confirmed, strict=True))
        if not self._lost and not self._lease.witnessed and silence > self._lease.ttl * _TRUSTED_SHARE:
            self._lost = f"It could not be renewed for {silence:.0f} s. {self._obstacle}".rstrip()
        return self._lost

    def _renew(self) -> None:
        while not self._done.wait(min(_RENEW_EVERY, self._lease.ttl / 6)):
            asked = _clocks()
            try:
                self._client.locks.send(self._renewal)
                self._confirmed, self._obstacle = asked, ""
            except LockRefused as refusal:
                self._lost = refusal.message
                return
            except GateError as error:
                self._obstacle = error.message


def _clocks() -> tuple[float, float]:
    """The monotonic clock stands still while a machine sleeps, and the other can be set back."""
    return time.monotonic(), time.time()


@contextmanager
def released_on_death(cwd: str, leases: list[Lease]) -> Iterator[int]:
    """A shared store cannot see us die. A shell waits on a pipe, and releases if it closes unannounced."""
    release = [sys.executable, "-P", "-m", "epicgate", "lock.release", "--failed=it was killed"]
    release += [f"--owner={leases[0].owner}", f"--fence={leases[0].fence}"]
    release += [f"--resource={lease.resource}" for lease in leases]
    far_end, lifeline = os.pipe()
    try:
        watcher = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _ || exec "$@"', "epicgate", *release],
            cwd=cwd,
            stdin=far_end,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    finally:
        os.close(far_end)
    try:
        yield lifeline
    finally:
        with suppress(BrokenPipeError):
            os.write(lifeline, b"\n")
        os.close(lifeline)
        watcher.wait()

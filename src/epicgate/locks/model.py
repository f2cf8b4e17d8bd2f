"""What the lock stores hold, what they answer, and their limits."""

import time
from typing import Any, NamedTuple

from epicgate.errors import Invalid, Refused, Unavailable

DEFAULT_TTL = 300.0
LONGEST_TTL = 7 * 86_400.0
LONGEST_NAME = 200
LONGEST_REASON = 1_000
LARGEST_CONTEXT = 16_384
DEEPEST_CONTEXT = 32
MOST_RESOURCES = 64
MOST_LEASES = 2_000
MOST_WAITERS = 256
MOST_WAITERS_EACH = 64
STOPS_WITHIN = 3.0  # seconds for a command to hear that its lease was taken, and to die


class Lease(NamedTuple):
    resource: str
    owner: str
    fence: int
    expires_at: float
    acquired_at: float
    ttl: float
    operation: str
    offered_to: str | None = None
    offered_at: float | None = None
    context: Any = None  # of the open offer, or of the one that was accepted
    recovery: str | None = None  # why the resource must be recovered before use
    attended: bool = False  # held for one running command, not by its owner at large
    witnessed: bool = False  # that command holds a file lock on this machine, so its death shows at once
    usable_at: float = 0  # until then, the last holder's command may still be stopping


class Waiter(NamedTuple):
    operation: str
    owner: str
    resources: list[str]
    ticket: int
    since: float
    seen_at: float
    within: list[str]  # the operations of the attended leases that it runs under
    witnessed: bool = False


class Operation(NamedTuple):
    """A request that took effect, kept so that asking again changes nothing."""

    request: str
    leases: list[Any]
    ended: str | None = None  # how its lease ended


class Notice(NamedTuple):
    subject: str
    text: str
    at: float
    usable_at: float = 0  # for the resource's next lease


class Queued(NamedTuple):
    """Not granted yet, and keeping its place."""

    ahead: int
    why: str


class Overview(NamedTuple):
    locks: list[Lease]
    waiting: list[Waiter]
    notices: list[str]


class LockEntry(NamedTuple):
    """One line of a store's history."""

    at: float
    kind: str
    message: str
    data: dict[str, Any]


class LockRefused(Refused):
    recorded = True  # by the store, which may have to encrypt it

    def __init__(self, reason: str, message: str, next_step: str, **fields: object) -> None:
        super().__init__(message, next_step, fields={"reason": reason, "locks": [], **fields})
        self.reason = reason


class OperationReused(Invalid):
    pass


class Unreachable(Unavailable):
    """The store did not answer, so the request may or may not have taken effect."""


def utc_time(at: float) -> str:
    """In UTC, since the reader may be on another machine."""
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(at))


def describe(lease: Lease) -> str:
    until = "its command ends" if lease.witnessed else utc_time(lease.expires_at)
    return f"{lease.resource} is held by {lease.owner} since {utc_time(lease.acquired_at)}, until {until}."


def missing_extra(extra: str, purpose: str) -> Unavailable:
    return Unavailable(
        f"{purpose} needs epicgate's `{extra}` extra, which is not installed.",
        f"Install it from the clone that you used: pip install 'path/to/epicgate[{extra}]', "
        f"or from git: pip install 'epicgate[{extra}] @ git+URL'",
    )

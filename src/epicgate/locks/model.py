"""Defines the records that lock stores hold, the answers and errors that they give, and their limits."""

import time
from enum import StrEnum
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
STOPS_WITHIN = 6.0  # seconds for a command to hear that its lease was taken and to die, on a busy machine


class RefusalReason(StrEnum):
    """Says why a lock request was refused. It is the `reason` in JSON and in the service's responses."""

    HELD = "held"  # another lease or an earlier waiter is in the way
    DEADLOCK = "deadlock"
    FULL = "full"  # the limit on leases or on waiters is reached
    NOT_HELD = "not-held"  # nobody holds the resource
    NOT_HOLDER = "not-holder"  # another owner holds it
    STALE_FENCE = "stale-fence"
    NO_OFFER = "no-offer"
    EXPIRED = "expired"  # the request was sent again after its lease expired
    ENDED = "ended"  # the request was sent again after its lease ended in another way
    LOST = "lost"  # the lease ended while its command was running
    FORBIDDEN = "forbidden"  # the token does not allow the request
    HAS_TOKEN = "has-token"


class ErrorReason(StrEnum):
    """Says why the lock service answered with an error that is not a refusal by the rules."""

    UNAUTHORIZED = "unauthorized"
    INVALID = "invalid"
    TOO_LARGE = "too-large"
    TOO_SLOW = "too-slow"
    OPERATION_REUSED = "operation-reused"
    UNAVAILABLE = "unavailable"


class LeaseEnding(StrEnum):
    """Says how the lease of an operation ended."""

    EXPIRED = "expired"
    RELEASED = "released"
    BROKEN = "broken"
    ACCEPTED = "accepted"  # another owner took it over
    WITHDRAWN = "withdrawn"  # the request was taken back before it was granted


class RecordKind(StrEnum):
    """Names a kind of row in a lock store."""

    HEADER = "header"  # the one row that holds the fence counter and the key's fingerprint
    LEASE = "lease"
    WAITER = "waiter"
    OPERATION = "operation"
    RECOVERY = "recovery"
    DEADLOCK = "deadlock"
    TOKEN = "token"


class Lease(NamedTuple):
    """Gives one owner sole use of a resource until it expires.

    `fence` rises with every grant, so work that began under an older lease can be recognised and refused.
    """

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
    """Holds the place of an Acquire in the queue. The lowest `ticket` goes first."""

    operation: str
    owner: str
    resources: list[str]
    ticket: int
    since: float
    seen_at: float
    within: list[str]  # the operations of the attended leases that it runs under
    witnessed: bool = False


class Operation(NamedTuple):
    """Records a request that took effect, so that sending it again changes nothing."""

    request: str
    leases: list[Any]
    ended: str | None = None  # a LeaseEnding, once its lease is over


class Notice(NamedTuple):
    """Records that a resource needs recovery, or that an owner's request was refused as a deadlock."""

    subject: str
    text: str
    at: float
    usable_at: float = 0  # for the resource's next lease


class Queued(NamedTuple):
    """Says that an Acquire is not granted yet, and that it keeps its place behind `ahead` others."""

    ahead: int
    why: str


class Overview(NamedTuple):
    """Lists a store's leases, waiters and notices at one moment."""

    locks: list[Lease]
    waiting: list[Waiter]
    notices: list[str]


class LockEntry(NamedTuple):
    """Records one event in a store's history."""

    at: float
    kind: str
    message: str
    data: dict[str, Any]


class LockRefused(Refused):
    """Reports that the rules do not allow a request.

    `reason` is a RefusalReason, unless a newer lock service gave one that this version does not know.
    """

    recorded = True  # by the store, which may have to encrypt it

    def __init__(self, reason: str, message: str, next_step: str, **fields: object) -> None:
        super().__init__(message, next_step, fields={"reason": reason, "locks": [], **fields})
        self.reason = reason


class OperationReused(Invalid):
    """Reports that an operation id was already used for a different request."""


class Unreachable(Unavailable):
    """The store did not answer, so the request may or may not have taken effect."""


def utc_time(at: float) -> str:
    """Formats a time in UTC, since the reader may be on another machine."""
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(at))


def describe(lease: Lease) -> str:
    """Returns a sentence that says who holds the lease, since when and until when."""
    until = "its command ends" if lease.witnessed else utc_time(lease.expires_at)
    return f"{lease.resource} is held by {lease.owner} since {utc_time(lease.acquired_at)}, until {until}."


def missing_extra(extra: str, purpose: str) -> Unavailable:
    """Returns the error that tells the user to install one of epicgate's optional extras."""
    return Unavailable(
        f"{purpose} needs epicgate's `{extra}` extra, which is not installed.",
        f"Install it from the clone that you used: pip install 'path/to/epicgate[{extra}]', "
        f"or from git: pip install 'epicgate[{extra}] @ git+URL'",
    )

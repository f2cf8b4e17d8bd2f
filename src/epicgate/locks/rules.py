"""Holds the only copy of the lease rules, for every store. Each function runs inside one transaction."""

import json
from collections.abc import Callable, Sequence

from epicgate.locks import requests
from epicgate.locks.granting import acquire, grant
from epicgate.locks.model import (
    STOPS_WITHIN,
    Lease,
    LeaseEnding,
    LockRefused,
    Notice,
    Operation,
    OperationReused,
    Queued,
    RecordKind,
    RefusalReason,
    describe,
    utc_time,
)
from epicgate.locks.requests import (
    Accept,
    Acquire,
    Break,
    Offer,
    Recovered,
    Release,
    Renew,
    Request,
    Withdraw,
)
from epicgate.locks.transaction import LockTransaction

_FORGET_WAITER_AFTER = 60
_START_AGAIN = "Do not use it. If you still need it, acquire it."


def sweep(transaction: LockTransaction, is_alive: Callable[[str], bool]) -> None:
    """Ends the leases that have lapsed, and forgets the waiters that are gone.

    There is no daemon to do this, so every transaction begins with it.
    """
    for lease in list(transaction.leases.values()):
        if not lease.witnessed:
            if lease.expires_at <= transaction.now:
                why = f"the lease of {lease.owner} expired at {utc_time(lease.expires_at)}"
                _end(transaction, lease, LeaseEnding.EXPIRED, why, unclean=True)
        elif not is_alive(lease.operation):
            _end(transaction, lease, LeaseEnding.EXPIRED, f"{lease.owner} died holding it", unclean=True)
        elif lease.expires_at <= transaction.now:
            # Suspended, or the machine slept. Its command is still there, so nobody else may start.
            transaction.hold(lease._replace(expires_at=transaction.now + lease.ttl))
    for waiter in list(transaction.waiters.values()):
        gone = waiter.witnessed and not is_alive(waiter.operation)
        if gone or abs(transaction.now - waiter.seen_at) > _FORGET_WAITER_AFTER:
            transaction.dequeue(waiter.operation)


def decide(transaction: LockTransaction, request: Request) -> list[Lease] | Queued:
    """Applies one request, and returns the leases that it affected or its place in the queue.

    It raises LockRefused before it changes any lease, so several resources change together or not at all.
    """
    if isinstance(request, Renew):
        return _renew(transaction, request)
    if isinstance(request, Recovered):
        return _recovered(transaction, request)
    if isinstance(request, Withdraw):
        return _withdraw(transaction, request)
    if earlier := transaction.get(RecordKind.OPERATION, request.operation, Operation):
        return _answer_again(transaction, request, earlier)
    answer: list[Lease] | Queued
    match request:
        case Acquire():
            answer = acquire(transaction, request)
        case Release():
            answer = _release(transaction, request)
        case Offer():
            answer = _offer(transaction, request)
        case Accept():
            answer = _accept(transaction, request)
        case Break():
            answer = _break(transaction, request)
    if not isinstance(answer, Queued):
        transaction.put(RecordKind.OPERATION, request.operation, Operation(_identity(request), answer))
    return answer


def _identity(request: Request) -> str:
    """Returns text that is equal for a request and its retries, which may have less time left to wait."""
    fields = {name: value for name, value in request._asdict().items() if name not in ("wait", "within")}
    if fields.get("ttl"):
        fields["ttl"] = float(fields["ttl"])
    return json.dumps([requests.verb(request), fields], sort_keys=True)


def _answer_again(
    transaction: LockTransaction, request: Acquire | Release | Offer | Accept | Break, earlier: Operation
) -> list[Lease]:
    """Answers a request whose operation already took effect, and changes nothing."""
    if earlier.request not in (_identity(request), LeaseEnding.WITHDRAWN):
        raise OperationReused(
            f"Operation {request.operation} was already used for a different request.",
            "Give each request an operation id of its own.",
        )
    leases = [Lease(*fields) for fields in earlier.leases]
    if earlier.ended:
        raise LockRefused(
            RefusalReason.EXPIRED if earlier.ended == LeaseEnding.EXPIRED else RefusalReason.ENDED,
            f"Operation {request.operation} is over: its lease {_PAST_TENSE[LeaseEnding(earlier.ended)]}.",
            "Ask again under a new operation id.",
        )
    return (
        [transaction.leases[lease.resource] for lease in leases]
        if isinstance(request, Acquire | Accept)
        else leases
    )


_PAST_TENSE = {
    LeaseEnding.EXPIRED: "expired",
    LeaseEnding.RELEASED: "was released",
    LeaseEnding.BROKEN: "was broken",
    LeaseEnding.ACCEPTED: "was handed over",
    LeaseEnding.WITHDRAWN: "was withdrawn",
}


def _held_by(
    transaction: LockTransaction, resources: Sequence[str], owner: str, fence: int | None
) -> list[Lease]:
    """Returns the leases on these resources. Raises LockRefused unless the owner holds all, at this fence."""
    for name in resources:
        lease = transaction.leases.get(name)
        if lease is None:
            lapse = transaction.get(RecordKind.RECOVERY, name, Notice)
            why = f": {lapse.text}" if lapse else ", and neither does anyone else"
            raise LockRefused(RefusalReason.NOT_HELD, f"{owner} does not hold {name}{why}.", _START_AGAIN)
        if lease.owner != owner:
            message = f"{owner} does not hold {name}. {describe(lease)}"
            raise LockRefused(RefusalReason.NOT_HOLDER, message, _START_AGAIN, locks=[lease])
        _check_fence(lease, fence)
    return [transaction.leases[name] for name in resources]


def _check_fence(lease: Lease, fence: int | None) -> None:
    if fence is not None and fence != lease.fence:
        raise LockRefused(
            RefusalReason.STALE_FENCE,
            f"Fence {fence} is stale: {lease.resource} is at fence {lease.fence}. {describe(lease)}",
            "Stop the work that began under the old fence.",
            locks=[lease],
        )


def _renew(transaction: LockTransaction, request: Renew) -> list[Lease]:
    leases = _held_by(transaction, request.resources, request.owner, request.fence)
    timed = [lease._replace(ttl=request.ttl or lease.ttl) for lease in leases]
    return [
        transaction.hold(each._replace(expires_at=max(each.expires_at, transaction.now + each.ttl)))
        for each in timed
    ]


def _release(transaction: LockTransaction, request: Release) -> list[Lease]:
    leases = _held_by(transaction, request.resources, request.owner, request.fence)
    why = f"{request.owner} failed ({request.failed})" if request.failed else f"{request.owner} released it"
    return [
        _end(transaction, lease, LeaseEnding.RELEASED, why, unclean=bool(request.failed)) for lease in leases
    ]


def _offer(transaction: LockTransaction, request: Offer) -> list[Lease]:
    offered = [
        transaction.hold(
            lease._replace(offered_to=request.to, offered_at=transaction.now, context=request.context)
        )
        for lease in _held_by(transaction, request.resources, request.owner, request.fence)
    ]
    for lease in offered:
        message = f"{lease.owner} offered {lease.resource} to {request.to}."
        transaction.log_lease(
            "lock.offered", message, lease, to=request.to, operation=lease.operation, context=lease.context
        )
    return offered


def _accept(transaction: LockTransaction, request: Accept) -> list[Lease]:
    for name in request.resources:
        lease = transaction.leases.get(name)
        if lease is None or lease.offered_to != request.owner:
            raise LockRefused(
                RefusalReason.NO_OFFER,
                f"{name} is not on offer to {request.owner}. {describe(lease) if lease else 'It is free.'}",
                "Ask its holder to offer it." if lease else "Acquire it instead.",
                locks=[lease] if lease else [],
            )
    fence = transaction.next_fence()
    accepted = []
    for old in [transaction.leases[name] for name in request.resources]:
        _close_operation(transaction, old, LeaseEnding.ACCEPTED)
        ttl = request.ttl or old.ttl
        new = Lease(
            old.resource, request.owner, fence, transaction.now + ttl, transaction.now, ttl, request.operation
        )
        new = new._replace(
            context=old.context, recovery=old.recovery, usable_at=_stopped_by(transaction, old)
        )
        message = f"{old.owner} handed {old.resource} to {new.owner}, with fence {fence}."
        details = {"sender": old.owner, "sender_fence": old.fence, "context": old.context}
        accepted.append(grant(transaction, new, "lock.accepted", message, **details))
    return accepted


def _break(transaction: LockTransaction, request: Break) -> list[Lease]:
    for name in request.resources:
        if name not in transaction.leases:
            raise LockRefused(
                RefusalReason.NOT_HELD, f"Nobody holds {name}.", "Acquire it; there is nothing to break."
            )
        _check_fence(transaction.leases[name], request.fence)
    return [
        _end(
            transaction,
            lease,
            LeaseEnding.BROKEN,
            f"{request.owner} took it from {lease.owner} ({request.reason})",
            unclean=True,
        )
        for lease in [transaction.leases[name] for name in request.resources]
    ]


def _recovered(transaction: LockTransaction, request: Recovered) -> list[Lease]:
    leases = _held_by(transaction, request.resources, request.owner, request.fence)
    for lease in leases:
        if lease.recovery:
            transaction.delete(RecordKind.RECOVERY, lease.resource)
            transaction.log_lease("lock.recovered", f"{lease.owner} put {lease.resource} back in use.", lease)
    return [transaction.hold(lease._replace(recovery=None)) for lease in leases]


def _withdraw(transaction: LockTransaction, request: Withdraw) -> list[Lease]:
    """Cancels an Acquire, and records its id so that it is refused even if it has yet to arrive."""
    waiter = transaction.waiters.get(request.operation)
    if waiter and waiter.owner != request.owner:
        return []
    transaction.dequeue(request.operation)
    if transaction.get(RecordKind.OPERATION, request.operation, Operation) is None:
        transaction.put(
            RecordKind.OPERATION,
            request.operation,
            Operation(LeaseEnding.WITHDRAWN, [], LeaseEnding.WITHDRAWN),
        )
    return [
        _end(transaction, lease, LeaseEnding.RELEASED, f"{request.owner} withdrew its request", unclean=False)
        for lease in list(transaction.leases.values())
        if (lease.operation, lease.owner) == (request.operation, request.owner)
    ]


def _end(transaction: LockTransaction, lease: Lease, how: LeaseEnding, why: str, unclean: bool) -> Lease:
    """Frees the resource and logs why. An `unclean` end leaves it in need of recovery."""
    transaction.free(lease)
    _close_operation(transaction, lease, how)
    message = f"{lease.resource} is free: {why}.{' It needs recovery.' if unclean else ''}"
    transaction.log_lease(f"lock.{how}", message, lease, needs_recovery=unclean)
    if unclean:
        usable_at = _stopped_by(transaction, lease) if how == LeaseEnding.BROKEN else lease.usable_at
        transaction.put(
            RecordKind.RECOVERY, lease.resource, Notice(lease.resource, why, transaction.now, usable_at)
        )
    return lease._replace(expires_at=min(lease.expires_at, transaction.now))


def _stopped_by(transaction: LockTransaction, lease: Lease) -> float:
    """Returns the time by which nothing will be running under a lease that is taken from its holder now."""
    return transaction.now + STOPS_WITHIN if lease.attended else lease.usable_at


def _close_operation(transaction: LockTransaction, lease: Lease, how: LeaseEnding) -> None:
    """Records how the lease ended, so that a retry of the request that won it is refused."""
    operation = transaction.get(RecordKind.OPERATION, lease.operation, Operation)
    if operation and not operation.ended:
        transaction.put(RecordKind.OPERATION, lease.operation, operation._replace(ended=how))

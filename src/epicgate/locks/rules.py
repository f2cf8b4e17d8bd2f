"""The lease rules: the only copy, whatever the store. Each function runs inside one transaction."""

import json
from collections.abc import Callable, Sequence

from epicgate.locks import requests
from epicgate.locks.granting import acquire, grant
from epicgate.locks.model import (
    STOPS_WITHIN,
    Lease,
    LockRefused,
    Notice,
    Operation,
    OperationReused,
    Queued,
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
_WITHDRAWN = "withdrawn"
_START_AGAIN = "Do not use it. If you still need it, acquire it."


def sweep(transaction: LockTransaction, is_alive: Callable[[str], bool]) -> None:
    """There is no daemon, so every transaction begins by ending what has lapsed."""
    for lease in list(transaction.leases.values()):
        if not lease.witnessed:
            if lease.expires_at <= transaction.now:
                why = f"the lease of {lease.owner} expired at {utc_time(lease.expires_at)}"
                _end(transaction, lease, "expired", why, unclean=True)
        elif not is_alive(lease.operation):
            _end(transaction, lease, "expired", f"{lease.owner} died holding it", unclean=True)
        elif lease.expires_at <= transaction.now:
            # Suspended, or the machine slept. Its command is still there, so nobody else may start.
            transaction.hold(lease._replace(expires_at=transaction.now + lease.ttl))
    for waiter in list(transaction.waiters.values()):
        gone = waiter.witnessed and not is_alive(waiter.operation)
        if gone or abs(transaction.now - waiter.seen_at) > _FORGET_WAITER_AFTER:
            transaction.dequeue(waiter.operation)


def decide(transaction: LockTransaction, request: Request) -> list[Lease] | Queued:
    """Raises LockRefused before it changes any lease, so several resources move all or not at all."""
    if isinstance(request, Renew):
        return _renew(transaction, request)
    if isinstance(request, Recovered):
        return _recovered(transaction, request)
    if isinstance(request, Withdraw):
        return _withdraw(transaction, request)
    if earlier := transaction.get("operation", request.operation, Operation):
        return _again(transaction, request, earlier)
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
        transaction.put("operation", request.operation, Operation(_essence(request), answer))
    return answer


def _essence(request: Request) -> str:
    """What makes two requests the same. A retry may have less time left to wait."""
    fields = {name: value for name, value in request._asdict().items() if name not in ("wait", "within")}
    if fields.get("ttl"):
        fields["ttl"] = float(fields["ttl"])
    return json.dumps([requests.verb(request), fields], sort_keys=True)


def _again(
    transaction: LockTransaction, request: Acquire | Release | Offer | Accept | Break, earlier: Operation
) -> list[Lease]:
    if earlier.request not in (_essence(request), _WITHDRAWN):
        raise OperationReused(
            f"Operation {request.operation} was already used for a different request.",
            "Give each request an operation id of its own.",
        )
    leases = [Lease(*fields) for fields in earlier.leases]
    if earlier.ended:
        raise LockRefused(
            "expired" if earlier.ended == "expired" else "ended",
            f"Operation {request.operation} is over: its lease {_PAST[earlier.ended]}.",
            "Ask again under a new operation id.",
        )
    return (
        [transaction.leases[lease.resource] for lease in leases]
        if isinstance(request, Acquire | Accept)
        else leases
    )


_PAST = {
    "expired": "expired",
    "released": "was released",
    "broken": "was broken",
    "accepted": "was handed over",
    _WITHDRAWN: "was withdrawn",
}


def _own(
    transaction: LockTransaction, resources: Sequence[str], owner: str, fence: int | None
) -> list[Lease]:
    for name in resources:
        lease = transaction.leases.get(name)
        if lease is None:
            lapse = transaction.get("recovery", name, Notice)
            why = f": {lapse.text}" if lapse else ", and neither does anyone else"
            raise LockRefused("not-held", f"{owner} does not hold {name}{why}.", _START_AGAIN)
        if lease.owner != owner:
            message = f"{owner} does not hold {name}. {describe(lease)}"
            raise LockRefused("not-holder", message, _START_AGAIN, locks=[lease])
        _check_fence(lease, fence)
    return [transaction.leases[name] for name in resources]


def _check_fence(lease: Lease, fence: int | None) -> None:
    if fence is not None and fence != lease.fence:
        raise LockRefused(
            "stale-fence",
            f"Fence {fence} is stale: {lease.resource} is at fence {lease.fence}. {describe(lease)}",
            "Stop the work that began under the old fence.",
            locks=[lease],
        )


def _renew(transaction: LockTransaction, request: Renew) -> list[Lease]:
    leases = _own(transaction, request.resources, request.owner, request.fence)
    timed = [lease._replace(ttl=request.ttl or lease.ttl) for lease in leases]
    return [
        transaction.hold(each._replace(expires_at=max(each.expires_at, transaction.now + each.ttl)))
        for each in timed
    ]


def _release(transaction: LockTransaction, request: Release) -> list[Lease]:
    leases = _own(transaction, request.resources, request.owner, request.fence)
    why = f"{request.owner} failed ({request.failed})" if request.failed else f"{request.owner} released it"
    return [_end(transaction, lease, "released", why, unclean=bool(request.failed)) for lease in leases]


def _offer(transaction: LockTransaction, request: Offer) -> list[Lease]:
    offered = [
        transaction.hold(
            lease._replace(offered_to=request.to, offered_at=transaction.now, context=request.context)
        )
        for lease in _own(transaction, request.resources, request.owner, request.fence)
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
                "no-offer",
                f"{name} is not on offer to {request.owner}. {describe(lease) if lease else 'It is free.'}",
                "Ask its holder to offer it." if lease else "Acquire it instead.",
                locks=[lease] if lease else [],
            )
    fence = transaction.next_fence()
    accepted = []
    for old in [transaction.leases[name] for name in request.resources]:
        _close_operation(transaction, old, "accepted")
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
            raise LockRefused("not-held", f"Nobody holds {name}.", "Acquire it; there is nothing to break.")
        _check_fence(transaction.leases[name], request.fence)
    return [
        _end(
            transaction,
            lease,
            "broken",
            f"{request.owner} took it from {lease.owner} ({request.reason})",
            True,
        )
        for lease in [transaction.leases[name] for name in request.resources]
    ]


def _recovered(transaction: LockTransaction, request: Recovered) -> list[Lease]:
    leases = _own(transaction, request.resources, request.owner, request.fence)
    for lease in leases:
        if lease.recovery:
            transaction.delete("recovery", lease.resource)
            transaction.log_lease("lock.recovered", f"{lease.owner} put {lease.resource} back in use.", lease)
    return [transaction.hold(lease._replace(recovery=None)) for lease in leases]


def _withdraw(transaction: LockTransaction, request: Withdraw) -> list[Lease]:
    waiter = transaction.waiters.get(request.operation)
    if waiter and waiter.owner != request.owner:
        return []
    transaction.dequeue(request.operation)
    if transaction.get("operation", request.operation, Operation) is None:
        transaction.put("operation", request.operation, Operation(_WITHDRAWN, [], _WITHDRAWN))
    return [
        _end(transaction, lease, "released", f"{request.owner} withdrew its request", unclean=False)
        for lease in list(transaction.leases.values())
        if (lease.operation, lease.owner) == (request.operation, request.owner)
    ]


def _end(transaction: LockTransaction, lease: Lease, how: str, why: str, unclean: bool) -> Lease:
    transaction.free(lease)
    _close_operation(transaction, lease, how)
    message = f"{lease.resource} is free: {why}.{' It needs recovery.' if unclean else ''}"
    transaction.log_lease(f"lock.{how}", message, lease, needs_recovery=unclean)
    if unclean:
        usable_at = _stopped_by(transaction, lease) if how == "broken" else lease.usable_at
        transaction.put("recovery", lease.resource, Notice(lease.resource, why, transaction.now, usable_at))
    return lease._replace(expires_at=min(lease.expires_at, transaction.now))


def _stopped_by(transaction: LockTransaction, lease: Lease) -> float:
    """When nothing will be running under a lease that is taken from its holder now."""
    return transaction.now + STOPS_WITHIN if lease.attended else lease.usable_at


def _close_operation(transaction: LockTransaction, lease: Lease, how: str) -> None:
    operation = transaction.get("operation", lease.operation, Operation)
    if operation and not operation.ended:
        transaction.put("operation", lease.operation, operation._replace(ended=how))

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
    moment,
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


def sweep(book: LockTransaction, is_alive: Callable[[str], bool]) -> None:
    """There is no daemon, so every transaction begins by ending what has lapsed."""
    for lease in list(book.leases.values()):
        if not lease.witnessed:
            if lease.expires_at <= book.now:
                why = f"the lease of {lease.owner} expired at {moment(lease.expires_at)}"
                _end(book, lease, "expired", why, unclean=True)
        elif not is_alive(lease.operation):
            _end(book, lease, "expired", f"{lease.owner} died holding it", unclean=True)
        elif lease.expires_at <= book.now:
            # Suspended, or the machine slept. Its command is still there, so nobody else may start.
            book.hold(lease._replace(expires_at=book.now + lease.ttl))
    for waiter in list(book.waiters.values()):
        gone = waiter.witnessed and not is_alive(waiter.operation)
        if gone or abs(book.now - waiter.seen_at) > _FORGET_WAITER_AFTER:
            book.dequeue(waiter.operation)


def decide(book: LockTransaction, request: Request) -> list[Lease] | Queued:
    """Raises LockRefused before it changes any lease, so several resources move all or not at all."""
    if isinstance(request, Renew):
        return _renew(book, request)
    if isinstance(request, Recovered):
        return _recovered(book, request)
    if isinstance(request, Withdraw):
        return _withdraw(book, request)
    if earlier := book.get("operation", request.operation, Operation):
        return _again(book, request, earlier)
    answer: list[Lease] | Queued
    match request:
        case Acquire():
            answer = acquire(book, request)
        case Release():
            answer = _release(book, request)
        case Offer():
            answer = _offer(book, request)
        case Accept():
            answer = _accept(book, request)
        case Break():
            answer = _break(book, request)
    if not isinstance(answer, Queued):
        book.put("operation", request.operation, Operation(_essence(request), answer))
    return answer


def _essence(request: Request) -> str:
    """What makes two requests the same. A retry may have less time left to wait."""
    fields = {name: value for name, value in request._asdict().items() if name not in ("wait", "within")}
    if fields.get("ttl"):
        fields["ttl"] = float(fields["ttl"])
    return json.dumps([requests.verb(request), fields], sort_keys=True)


def _again(
    book: LockTransaction, request: Acquire | Release | Offer | Accept | Break, earlier: Operation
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
        [book.leases[lease.resource] for lease in leases] if isinstance(request, Acquire | Accept) else leases
    )


_PAST = {
    "expired": "expired",
    "released": "was released",
    "broken": "was broken",
    "accepted": "was handed over",
    _WITHDRAWN: "was withdrawn",
}


def _own(book: LockTransaction, resources: Sequence[str], owner: str, fence: int | None) -> list[Lease]:
    for name in resources:
        lease = book.leases.get(name)
        if lease is None:
            lapse = book.get("recovery", name, Notice)
            why = f": {lapse.text}" if lapse else ", and neither does anyone else"
            raise LockRefused("not-held", f"{owner} does not hold {name}{why}.", _START_AGAIN)
        if lease.owner != owner:
            message = f"{owner} does not hold {name}. {describe(lease)}"
            raise LockRefused("not-holder", message, _START_AGAIN, locks=[lease])
        _check_fence(lease, fence)
    return [book.leases[name] for name in resources]


def _check_fence(lease: Lease, fence: int | None) -> None:
    if fence is not None and fence != lease.fence:
        raise LockRefused(
            "stale-fence",
            f"Fence {fence} is stale: {lease.resource} is at fence {lease.fence}. {describe(lease)}",
            "Stop the work that began under the old fence.",
            locks=[lease],
        )


def _renew(book: LockTransaction, request: Renew) -> list[Lease]:
    leases = _own(book, request.resources, request.owner, request.fence)
    timed = [lease._replace(ttl=request.ttl or lease.ttl) for lease in leases]
    return [book.hold(each._replace(expires_at=max(each.expires_at, book.now + each.ttl))) for each in timed]


def _release(book: LockTransaction, request: Release) -> list[Lease]:
    leases = _own(book, request.resources, request.owner, request.fence)
    why = f"{request.owner} failed ({request.failed})" if request.failed else f"{request.owner} released it"
    return [_end(book, lease, "released", why, unclean=bool(request.failed)) for lease in leases]


def _offer(book: LockTransaction, request: Offer) -> list[Lease]:
    offered = [
        book.hold(lease._replace(offered_to=request.to, offered_at=book.now, context=request.context))
        for lease in _own(book, request.resources, request.owner, request.fence)
    ]
    for lease in offered:
        message = f"{lease.owner} offered {lease.resource} to {request.to}."
        book.log_lease(
            "lock.offered", message, lease, to=request.to, operation=lease.operation, context=lease.context
        )
    return offered


def _accept(book: LockTransaction, request: Accept) -> list[Lease]:
    for name in request.resources:
        lease = book.leases.get(name)
        if lease is None or lease.offered_to != request.owner:
            raise LockRefused(
                "no-offer",
                f"{name} is not on offer to {request.owner}. {describe(lease) if lease else 'It is free.'}",
                "Ask its holder to offer it." if lease else "Acquire it instead.",
                locks=[lease] if lease else [],
            )
    fence = book.next_fence()
    accepted = []
    for old in [book.leases[name] for name in request.resources]:
        _close_operation(book, old, "accepted")
        ttl = request.ttl or old.ttl
        new = Lease(old.resource, request.owner, fence, book.now + ttl, book.now, ttl, request.operation)
        new = new._replace(context=old.context, recovery=old.recovery, usable_at=_stopped_by(book, old))
        message = f"{old.owner} handed {old.resource} to {new.owner}, with fence {fence}."
        details = {"sender": old.owner, "sender_fence": old.fence, "context": old.context}
        accepted.append(grant(book, new, "lock.accepted", message, **details))
    return accepted


def _break(book: LockTransaction, request: Break) -> list[Lease]:
    for name in request.resources:
        if name not in book.leases:
            raise LockRefused("not-held", f"Nobody holds {name}.", "Acquire it; there is nothing to break.")
        _check_fence(book.leases[name], request.fence)
    return [
        _end(book, lease, "broken", f"{request.owner} took it from {lease.owner} ({request.reason})", True)
        for lease in [book.leases[name] for name in request.resources]
    ]


def _recovered(book: LockTransaction, request: Recovered) -> list[Lease]:
    leases = _own(book, request.resources, request.owner, request.fence)
    for lease in leases:
        if lease.recovery:
            book.delete("recovery", lease.resource)
            book.log_lease("lock.recovered", f"{lease.owner} put {lease.resource} back in use.", lease)
    return [book.hold(lease._replace(recovery=None)) for lease in leases]


def _withdraw(book: LockTransaction, request: Withdraw) -> list[Lease]:
    waiter = book.waiters.get(request.operation)
    if waiter and waiter.owner != request.owner:
        return []
    book.dequeue(request.operation)
    if book.get("operation", request.operation, Operation) is None:
        book.put("operation", request.operation, Operation(_WITHDRAWN, [], _WITHDRAWN))
    return [
        _end(book, lease, "released", f"{request.owner} withdrew its request", unclean=False)
        for lease in list(book.leases.values())
        if (lease.operation, lease.owner) == (request.operation, request.owner)
    ]


def _end(book: LockTransaction, lease: Lease, how: str, why: str, unclean: bool) -> Lease:
    book.free(lease)
    _close_operation(book, lease, how)
    message = f"{lease.resource} is free: {why}.{' It needs recovery.' if unclean else ''}"
    book.log_lease(f"lock.{how}", message, lease, needs_recovery=unclean)
    if unclean:
        usable_at = _stopped_by(book, lease) if how == "broken" else lease.usable_at
        book.put("recovery", lease.resource, Notice(lease.resource, why, book.now, usable_at))
    return lease._replace(expires_at=min(lease.expires_at, book.now))


def _stopped_by(book: LockTransaction, lease: Lease) -> float:
    """When nothing will be running under a lease that is taken from its holder now."""
    return book.now + STOPS_WITHIN if lease.attended else lease.usable_at


def _close_operation(book: LockTransaction, lease: Lease, how: str) -> None:
    operation = book.get("operation", lease.operation, Operation)
    if operation and not operation.ended:
        book.put("operation", lease.operation, operation._replace(ended=how))

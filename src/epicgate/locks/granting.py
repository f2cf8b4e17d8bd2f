"""The rules of an Acquire: grant it, queue it or refuse it."""

from epicgate.errors import some
from epicgate.locks import model, queue
from epicgate.locks.model import Lease, LockRefused, Notice, OperationReused, Queued, Waiter, describe
from epicgate.locks.requests import Acquire
from epicgate.locks.transaction import LockTransaction

# A waiter that has not asked for this long holds nobody up. It has its place again if it comes back.
QUIET_AFTER = 3
HEARTBEAT = 1


def live_waiters(book: LockTransaction) -> list[Waiter]:
    # Either way, or a clock that was set back would keep a dead waiter at the head of the queue.
    heard = (waiter for waiter in book.waiters.values() if abs(book.now - waiter.seen_at) <= QUIET_AFTER)
    return sorted(heard, key=lambda waiter: waiter.ticket)


def whose_turn(book: LockTransaction) -> set[str]:
    """The operations that would be granted if they asked now."""
    line = live_waiters(book)
    unblocked = (waiter for waiter in line if book.leases.keys().isdisjoint(waiter.resources))
    return {waiter.operation for waiter in unblocked if not queue.ahead_of(waiter, line, book.leases)}


def acquire(book: LockTransaction, request: Acquire) -> list[Lease] | Queued:
    me = _place(book, request)
    others = [waiter for waiter in live_waiters(book) if waiter.operation != me.operation]
    line = sorted([*others, me], key=lambda waiter: waiter.ticket)
    held = [book.leases[name] for name in request.resources if name in book.leases]
    ahead = queue.ahead_of(me, line, book.leases)
    if not held and not ahead:
        book.dequeue(me.operation)
        return _grant_all(book, request)
    why = " ".join(map(describe, held[:3])) or (
        f"{some(request.resources)} must go first to {some(each.owner for each in ahead)}, who asked earlier."
    )
    if not request.wait:
        book.dequeue(me.operation)
        raise LockRefused("held", why, "Wait for it, or do other work first.", locks=held)
    if cycle := queue.find_cycle(me, line, book.leases):
        book.dequeue(me.operation)
        raise _deadlock(book, cycle)
    known = book.waiters.get(me.operation)
    if known is None:
        _check_room(me, others)
    if known is None or abs(book.now - known.seen_at) >= HEARTBEAT:
        book.enqueue(me)
    return Queued(len(ahead), why)


def grant(book: LockTransaction, lease: Lease, kind: str, message: str, **details: object) -> Lease:
    book.log_lease(kind, message, lease, operation=lease.operation, expires_at=lease.expires_at, **details)
    return book.hold(lease)


def _place(book: LockTransaction, request: Acquire) -> Waiter:
    resources = list(request.resources)
    if known := book.waiters.get(request.operation):
        if (known.owner, known.resources) != (request.owner, resources):
            raise OperationReused(
                f"Operation {request.operation} is already waiting with a different request.",
                "Give each request an operation id of its own.",
            )
        return known._replace(seen_at=book.now)
    ticket = max((waiter.ticket for waiter in book.waiters.values()), default=0) + 1
    now, within = book.now, list(request.within)
    return Waiter(request.operation, request.owner, resources, ticket, now, now, within, request.witnessed)


def _grant_all(book: LockTransaction, request: Acquire) -> list[Lease]:
    if len(book.leases) + len(request.resources) > model.MOST_LEASES:
        raise LockRefused("full", f"The limit of {model.MOST_LEASES} leases is reached.", "Release some.")
    fence = book.next_fence()
    granted = []
    for name in request.resources:
        lapse = book.get("recovery", name, Notice)
        lease = Lease(
            resource=name,
            owner=request.owner,
            fence=fence,
            expires_at=book.now + request.ttl,
            acquired_at=book.now,
            ttl=request.ttl,
            operation=request.operation,
            recovery=lapse.text if lapse else None,
            attended=request.attended,
            witnessed=request.witnessed,
            usable_at=lapse.usable_at if lapse else 0,
        )
        granted.append(grant(book, lease, "lock.granted", f"{lease.owner} holds {name}, with fence {fence}."))
    return granted


def _check_room(me: Waiter, others: list[Waiter]) -> None:
    if len(others) >= model.MOST_WAITERS:
        raise LockRefused("full", f"{len(others)} requests are waiting, the limit.", "Try again later.")
    if sum(waiter.owner == me.owner for waiter in others) >= model.MOST_WAITERS_EACH:
        message = f"{me.owner} has {model.MOST_WAITERS_EACH} requests waiting, the limit for one owner."
        raise LockRefused("full", message, "Try again later.")


def _deadlock(book: LockTransaction, cycle: list[queue.Step]) -> LockRefused:
    steps = [f"{waiter.owner} waits for {lease.resource}, held by {lease.owner}" for waiter, lease in cycle]
    owner, closing = cycle[0][0].owner, cycle[-1][1]
    chain = "; ".join(steps)
    book.put("deadlock", owner, Notice(owner, chain, book.now))
    return LockRefused(
        "deadlock",
        f"Waiting would be a deadlock: {chain}. The request of {owner} was rolled back.",
        f"Release {closing.resource}, then ask for all that you need in one request.",
        locks=[lease for _, lease in cycle],
        cycle=[{"owner": w.owner, "resource": lease.resource, "holder": lease.owner} for w, lease in cycle],
    )

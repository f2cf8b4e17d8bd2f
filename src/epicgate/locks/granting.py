"""Decides whether an Acquire is granted, queued or refused."""

from epicgate.locks import model, queue
from epicgate.locks.model import (
    Lease,
    LockRefused,
    Notice,
    OperationReused,
    Queued,
    RecordKind,
    RefusalReason,
    Waiter,
    describe,
)
from epicgate.locks.requests import Acquire
from epicgate.locks.transaction import LockTransaction
from epicgate.wording import some

# A waiter that has not asked for this long holds nobody up. It has its place again if it comes back.
QUIET_AFTER = 3
HEARTBEAT = 1


def live_waiters(transaction: LockTransaction) -> list[Waiter]:
    """Returns the waiters that have asked within the last QUIET_AFTER seconds, in queue order."""
    # The age counts in both directions, or a clock that was set back would keep a dead waiter first.
    heard = (
        waiter
        for waiter in transaction.waiters.values()
        if abs(transaction.now - waiter.seen_at) <= QUIET_AFTER
    )
    return sorted(heard, key=lambda waiter: waiter.ticket)


def whose_turn(transaction: LockTransaction) -> set[str]:
    """Returns the ids of the waiting operations that would be granted if they asked now."""
    waiters = live_waiters(transaction)
    unblocked = (waiter for waiter in waiters if transaction.leases.keys().isdisjoint(waiter.resources))
    return {
        waiter.operation for waiter in unblocked if not queue.ahead_of(waiter, waiters, transaction.leases)
    }


def acquire(transaction: LockTransaction, request: Acquire) -> list[Lease] | Queued:
    """Grants all of the resources, or else queues the request.

    Raises LockRefused if the request cannot be granted and will not wait, if waiting would deadlock, or if a
    limit is reached.
    """
    asker = _place(transaction, request)
    others = [waiter for waiter in live_waiters(transaction) if waiter.operation != asker.operation]
    waiters = sorted([*others, asker], key=lambda waiter: waiter.ticket)
    held = [transaction.leases[name] for name in request.resources if name in transaction.leases]
    ahead = queue.ahead_of(asker, waiters, transaction.leases)
    if not held and not ahead:
        transaction.dequeue(asker.operation)
        return _grant_all(transaction, request)
    why = " ".join(map(describe, held[:3])) or (
        f"{some(request.resources)} must go first to {some(each.owner for each in ahead)}, who asked earlier."
    )
    if not request.wait:
        transaction.dequeue(asker.operation)
        raise LockRefused(RefusalReason.HELD, why, "Wait for it, or do other work first.", locks=held)
    if cycle := queue.find_cycle(asker, waiters, transaction.leases):
        transaction.dequeue(asker.operation)
        raise _deadlock(transaction, cycle)
    known = transaction.waiters.get(asker.operation)
    if known is None:
        _check_room(asker, others)
    if known is None or abs(transaction.now - known.seen_at) >= HEARTBEAT:
        transaction.enqueue(asker)
    return Queued(len(ahead), why)


def grant(transaction: LockTransaction, lease: Lease, kind: str, message: str, **details: object) -> Lease:
    """Stores a new lease, and logs it as an event of this `kind`."""
    transaction.log_lease(
        kind, message, lease, operation=lease.operation, expires_at=lease.expires_at, **details
    )
    return transaction.hold(lease)


def _place(transaction: LockTransaction, request: Acquire) -> Waiter:
    """Returns the request's existing place in the queue, or a new one at the back. It stores nothing."""
    resources = list(request.resources)
    if known := transaction.waiters.get(request.operation):
        if (known.owner, known.resources) != (request.owner, resources):
            raise OperationReused(
                f"Operation {request.operation} is already waiting with a different request.",
                "Give each request an operation id of its own.",
            )
        return known._replace(seen_at=transaction.now)
    ticket = max((waiter.ticket for waiter in transaction.waiters.values()), default=0) + 1
    now, within = transaction.now, list(request.within)
    return Waiter(request.operation, request.owner, resources, ticket, now, now, within, request.witnessed)


def _grant_all(transaction: LockTransaction, request: Acquire) -> list[Lease]:
    if len(transaction.leases) + len(request.resources) > model.MOST_LEASES:
        raise LockRefused(
            RefusalReason.FULL, f"The limit of {model.MOST_LEASES} leases is reached.", "Release some."
        )
    fence = transaction.next_fence()
    granted = []
    for name in request.resources:
        lapse = transaction.get(RecordKind.RECOVERY, name, Notice)
        lease = Lease(
            resource=name,
            owner=request.owner,
            fence=fence,
            expires_at=transaction.now + request.ttl,
            acquired_at=transaction.now,
            ttl=request.ttl,
            operation=request.operation,
            recovery=lapse.text if lapse else None,
            attended=request.attended,
            witnessed=request.witnessed,
            usable_at=lapse.usable_at if lapse else 0,
        )
        granted.append(
            grant(transaction, lease, "lock.granted", f"{lease.owner} holds {name}, with fence {fence}.")
        )
    return granted


def _check_room(asker: Waiter, others: list[Waiter]) -> None:
    """Raises LockRefused if the queue is full, or if this owner's share of it is."""
    if len(others) >= model.MOST_WAITERS:
        raise LockRefused(
            RefusalReason.FULL, f"{len(others)} requests are waiting, the limit.", "Try again later."
        )
    if sum(waiter.owner == asker.owner for waiter in others) >= model.MOST_WAITERS_EACH:
        message = f"{asker.owner} has {model.MOST_WAITERS_EACH} requests waiting, the limit for one owner."
        raise LockRefused(RefusalReason.FULL, message, "Try again later.")


def _deadlock(transaction: LockTransaction, cycle: list[queue.Step]) -> LockRefused:
    """Stores a notice of the deadlock for the overview, and returns the refusal to raise."""
    steps = [f"{waiter.owner} waits for {lease.resource}, held by {lease.owner}" for waiter, lease in cycle]
    owner, closing = cycle[0][0].owner, cycle[-1][1]
    chain = "; ".join(steps)
    transaction.put(RecordKind.DEADLOCK, owner, Notice(owner, chain, transaction.now))
    return LockRefused(
        RefusalReason.DEADLOCK,
        f"Waiting would be a deadlock: {chain}. The request of {owner} was rolled back.",
        f"Release {closing.resource}, then ask for all that you need in one request.",
        locks=[lease for _, lease in cycle],
        cycle=[{"owner": w.owner, "resource": lease.resource, "holder": lease.owner} for w, lease in cycle],
    )

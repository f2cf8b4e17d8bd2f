"""Decides, with pure functions, which waiter goes next and whether a wait would be a deadlock."""

from collections.abc import Mapping, Sequence

from epicgate.locks.model import Lease, Waiter

Step = tuple[Waiter, Lease]


def holds_up(waiter: Waiter, lease: Lease) -> bool:
    """Returns whether the lease cannot be expected back for as long as this waiter waits."""
    return lease.operation in waiter.within if lease.attended else lease.owner == waiter.owner


def find_cycle(start: Waiter, waiters: Sequence[Waiter], leases: Mapping[str, Lease]) -> list[Step]:
    """Returns the shortest chain of waits that leads from `start` back to it, or an empty list."""
    seen = {start.operation}
    chains: list[tuple[Waiter, list[Step]]] = [(start, [])]
    for waiter, chain in chains:
        for lease in _wanted(waiter, leases):
            longer = [*chain, (waiter, lease)]
            if holds_up(start, lease):
                return longer
            for other in waiters:
                if other.operation not in seen and holds_up(other, lease):
                    seen.add(other.operation)
                    chains.append((other, longer))
    return []


def ahead_of(asker: Waiter, waiters: Sequence[Waiter], leases: Mapping[str, Lease]) -> list[Waiter]:
    """Returns the earlier waiters that want one of the same resources as `asker`.

    `waiters` is in queue order, and includes `asker`. Nobody queues behind a waiter that is itself waiting
    for them, since the queue would then cause a deadlock of its own.
    """
    earlier = _rivals(asker, waiters)
    if not earlier or not any(holds_up(waiter, lease) for lease in leases.values() for waiter in waiters):
        return earlier
    waits_for = {
        waiter.operation: {
            other.operation
            for lease in _wanted(waiter, leases)
            for other in waiters
            if holds_up(other, lease)
        }
        for waiter in waiters
    }
    for waiter in waiters:
        stuck = _waiting_on(waiter.operation, waits_for)
        earlier = [other for other in _rivals(waiter, waiters) if other.operation not in stuck]
        if waiter.operation == asker.operation:
            break
        waits_for[waiter.operation].update(other.operation for other in earlier)
    return earlier


def _wanted(waiter: Waiter, leases: Mapping[str, Lease]) -> list[Lease]:
    return [leases[name] for name in waiter.resources if name in leases]


def _rivals(waiter: Waiter, waiters: Sequence[Waiter]) -> list[Waiter]:
    """Returns every earlier waiter that wants one of this waiter's resources."""
    wanted = set(waiter.resources)
    return [other for other in waiters if other.ticket < waiter.ticket and wanted & set(other.resources)]


def _waiting_on(operation: str, waits_for: Mapping[str, set[str]]) -> set[str]:
    """Returns this operation, and every one that waits for it directly or through others."""
    found = {operation}
    while more := {name for name, targets in waits_for.items() if name not in found and targets & found}:
        found |= more
    return found

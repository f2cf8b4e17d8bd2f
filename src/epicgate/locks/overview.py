"""Reads the local and the shared locks and their history together, for `status`, `log` and `audit`."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import closing

from epicgate.errors import GateError
from epicgate.locks.cipher import find_cipher
from epicgate.locks.model import LockEntry, Overview
from epicgate.locks.stores import URL, open_locks, shared_url
from epicgate.state.events import Event
from epicgate.state.workspace import Workspace
from epicgate.wording import some

BEGINS = ("lock.granted", "lock.accepted")
ENDS = ("lock.released", "lock.expired", "lock.broken")


def overview(workspace: Workspace, *, strict: bool = False) -> Overview:
    """Returns the local locks and the shared ones.

    Unless `strict`, a store that cannot be read gives only a notice.
    """
    if not shared_url():
        return _read_or_notice(workspace, local=True, strict=strict)
    shared = _read_or_notice(workspace, local=False, strict=strict)
    try:
        local = _read(workspace, local=True)
    except GateError as error:  # beside a shared store, there need not even be a repository
        local = Overview([], [], [] if strict else [f"The local locks are unknown. {error.message}"])
    # The service may be serving this very state.
    served = {lease.operation for lease in shared.locks} | {waiter.operation for waiter in shared.waiting}
    locks = [lease for lease in local.locks if lease.operation not in served]
    waiting = [waiter for waiter in local.waiting if waiter.operation not in served]
    notices = [notice for notice in local.notices if notice not in shared.notices]
    if apart := [lease.resource for lease in locks if not lease.attended]:
        notices.append(f"Held locally, which excludes nobody who uses {URL}: {some(apart)}.")
    return Overview(locks + shared.locks, waiting + shared.waiting, notices + shared.notices)


def _read_or_notice(workspace: Workspace, local: bool, strict: bool) -> Overview:
    try:
        return _read(workspace, local)
    except GateError as error:
        if strict:
            raise
        return Overview([], [], [f"The {'local' if local else 'shared'} locks are unknown. {error.message}"])


def _read(workspace: Workspace, local: bool) -> Overview:
    if local and not workspace.db.exists():
        return Overview([], [], [])
    with closing(open_locks(workspace, local=local)) as locks:
        return locks.overview()


def revealed(workspace: Workspace, events: list[Event]) -> list[Event]:
    """Returns these events of the local log, with the encrypted ones decrypted if the key is available."""
    if not any("sealed" in event.data and event.kind.startswith(("lock.", "token.")) for event in events):
        return events

    def reveal(event: Event) -> Event:
        if not event.kind.startswith(("lock.", "token.")):
            return event
        entry = cipher.reveal(LockEntry(event.at, event.kind, event.message, event.data))
        return event._replace(message=entry.message, data=entry.data)

    try:
        cipher = find_cipher(workspace)
        return [reveal(event) for event in events]
    except GateError:
        return events


def shared_events(workspace: Workspace) -> list[Event]:
    """Returns the history of the store that EPICGATE_LOCKS_URL names, if any. Raises if it cannot be read."""
    if not shared_url():
        return []
    from epicgate.locks.client import Client

    with Client(workspace) as client:
        history = client.history()
    # The service may be serving this very state.
    numbers = {number for number, _ in history}
    local = local_events(workspace) if workspace.db.exists() else ()
    known = {(event.id, event.at, event.message) for event in local if event.id in numbers}
    return [
        Event(number, each.at, "", None, each.kind, None, None, each.message, {**each.data, "shared": True})
        for number, each in history
        if (number, each.at, each.message) not in known
    ]


def local_events(workspace: Workspace, card: str | None = None, tag: str | None = None) -> Iterator[Event]:
    """Yields this worktree's events, oldest first, and decrypted if the key is available."""
    for page in workspace.events.pages(card, tag):
        yield from revealed(workspace, page)


def with_shared(workspace: Workspace, events: Iterator[Event]) -> tuple[Iterator[Event], list[str]]:
    """Returns these events merged with the shared store's, and a warning if those cannot be read."""
    try:
        shared = shared_events(workspace)
    except GateError as error:
        return events, [f"The events of the shared locks are missing. {error.message}"]
    return heapq.merge(events, shared, key=lambda event: event.at), []


def overlaps(events: Iterable[Event]) -> list[str]:
    """Replays events, and returns a sentence for each double holder and each fence that did not rise."""
    problems = []
    holders: dict[tuple[bool, str], tuple[str, int]] = {}
    fences: dict[tuple[bool, str], int] = {}
    for event in events:
        if event.kind not in (*BEGINS, *ENDS):
            continue
        resource, owner, fence = (event.data[field] for field in ("resource", "owner", "fence"))
        key = (bool(event.data.get("shared")), resource)  # a check's local lock may have a shared namesake
        holder = holders.get(key)
        if event.kind in ENDS:
            if holder == (owner, fence):
                del holders[key]
            continue
        # An encrypted handoff does not show its sender.
        handed = (
            event.kind == "lock.accepted"
            and holder
            and event.data.get("sender_fence", holder[1]) == holder[1]
        )
        if holder and not handed:
            problems.append(
                f"{resource} went to {owner} (fence {fence}) while {holder[0]} held it (fence {holder[1]})."
            )
        if key in fences and fence <= fences[key]:
            problems.append(f"The fence of {resource} did not rise: {owner} got {fence} after {fences[key]}.")
        holders[key] = (owner, fence)
        fences[key] = max(fence, fences.get(key, fence))
    return problems

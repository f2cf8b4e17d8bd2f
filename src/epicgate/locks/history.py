"""Checks the lock history by replaying its events. It trusts nothing but their order."""

from collections.abc import Iterable

from epicgate.state.events import Event

BEGINS = ("lock.granted", "lock.accepted")
ENDS = ("lock.released", "lock.expired", "lock.broken")


def overlaps(events: Iterable[Event]) -> list[str]:
    """Returns a sentence for each time that a resource had two holders, or that its fence did not rise."""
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

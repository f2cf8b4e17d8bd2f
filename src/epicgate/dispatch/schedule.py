"""Decides which cards and pre-dumps may start now, and why each of the others waits. It is pure."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from epicgate.epic.waves.resources import Sharing, needed
from epicgate.state.records import DISPATCH_WORKER, HOLDING, OPEN, Card, CardStatus
from epicgate.wording import some


class Situation(NamedTuple):
    """Holds all that decides what starts next."""

    cards: Sequence[Card]  # all of them, the most urgent first. One that was sent back is `todo`
    jobs: int
    overlap: Callable[[Card, Card], bool]
    working: Collection[str] = ()  # the cards whose worker is alive, even if they have closed
    excluded: Mapping[str, str] = {}  # the reason for each card that must not start
    resources: Mapping[str, Sharing] = {}
    edits_inputs: Callable[[Card, str], bool] = lambda card, resource: False
    dumping: Collection[str] = ()
    failed_dumps: Mapping[str, str] = {}  # the reason for each
    hold: str | None = None


class Moves(NamedTuple):
    """Lists what to start now. `waiting` has the reason for each open card that is left without a worker."""

    start: list[Card]
    dump: list[str]
    waiting: dict[str, str]


def next_moves(now: Situation) -> Moves:
    """Starts each card that nothing stands in the way of, in order, while there is room."""
    moves = Moves([], [], {})
    finished = {card.id for card in now.cards if card.status == CardStatus.DONE} - set(now.working)
    busy = [card for card in now.cards if card.id in now.working]
    holding = [card for card in now.cards if card.status in HOLDING or card.id in now.working]
    for card in now.cards:
        if card.status not in OPEN or card.id in now.working or card.agent:
            continue
        dumping = [*now.dumping, *moves.dump]
        if reason := next(_obstacles(now, card, finished, len(busy), holding, dumping), None):
            moves.waiting[card.id] = reason
        elif due := _stale_dumps(now, card):
            moves.dump.extend(name for name in due if name not in dumping and _may_dump(now, name, busy))
            moves.waiting[card.id] = f"it waits for the dump of {some(due)}"
        else:
            moves.start.append(card)
            busy.append(card)
            holding.append(card)
    return moves


def _obstacles(
    now: Situation, card: Card, finished: set[str], workers: int, holding: list[Card], dumping: list[str]
) -> Iterator[str]:
    """Yields what keeps a card from starting. The costly questions come last."""
    if card.status == CardStatus.BLOCKED:
        yield "an escalation blocks it"
    if card.status == CardStatus.ACTIVE and card.worker != DISPATCH_WORKER:
        yield f"{card.worker or 'another worker'} holds it"
    if card.id in now.excluded:
        yield now.excluded[card.id]
    if now.hold:
        yield f"the fleet is on hold: {now.hold}"
    unclaimed = card.status == CardStatus.TODO
    if unclaimed and (earlier := [name for name in card.after if name not in finished]):
        yield f"it comes after {some(earlier)}"
    if workers >= now.jobs:
        yield "it waits for its turn"
    yield from (now.failed_dumps[name] for name in _stale_dumps(now, card) if name in now.failed_dumps)
    for name in dumping:
        if _disturbs_dump(now, card, name):
            yield f"it waits for the dump of {name}"
    for other in holding if unclaimed else ():
        for name in needed(card):
            if other.id in now.resources[name].rivals(card):
                yield f"{other.id} is using {name}"
        if now.overlap(card, other):
            yield f"its paths overlap those of {other.id}"


def _stale_dumps(now: Situation, card: Card) -> list[str]:
    """Returns the resources that must be dumped before the card can be claimed."""
    shares = [now.resources[name] for name in needed(card)] if card.status == CardStatus.TODO else []
    return [shared.name for shared in shares if card.id in shared.dump_readers and not shared.dump_is_fresh]


def _may_dump(now: Situation, name: str, busy: list[Card]) -> bool:
    return not any(_disturbs_dump(now, card, name) for card in busy)


def _disturbs_dump(now: Situation, card: Card, name: str) -> bool:
    """Says whether the card's worker would use the resource, read its artifacts, or make them stale."""
    return name in needed(card) or now.edits_inputs(card, name)

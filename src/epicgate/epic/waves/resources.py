"""Decides how cards share a tool that allows one user at a time, for waves and card.claim."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from epicgate.epic.waves.artifacts import DumpState, DumpStatus, dump_status
from epicgate.errors import Refused
from epicgate.state.records import HOLDING, OPEN, Board, Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.wording import count

SLOW_SECONDS = 10
_WRITE = ":write"


class Strategy(StrEnum):
    """Says how the cards that need one resource get to use it."""

    DIRECT = "direct"  # only one card needs it
    SERIAL = "serial"  # the cards run one at a time
    PRE_DUMP = "pre-dump"  # it is dumped once, and the cards that only read share the dump


class Sharing(NamedTuple):
    """Says which open cards need one resource, and how they will share it."""

    name: str
    strategy: Strategy
    reason: str
    readers: tuple[str, ...]
    writers: tuple[str, ...]
    dump: DumpStatus | None = None  # None: the resource has no dump command

    @property
    def dump_readers(self) -> tuple[str, ...]:
        """Returns the cards that read the dump and leave the tool alone, so that all can run together."""
        return self.readers if self.strategy == Strategy.PRE_DUMP else ()

    @property
    def dump_is_fresh(self) -> bool:
        return self.dump is not None and self.dump.fresh

    def rivals(self, card: Card) -> tuple[str, ...]:
        """Returns the cards that may not run beside this one."""
        return self.writers if card.id in self.dump_readers else self.readers + self.writers


def needed(card: Card) -> list[str]:
    """Returns the names of the resources that the card needs."""
    return list(dict.fromkeys(need.removesuffix(_WRITE) for need in card.needs))


def readers_and_writers(name: str, cards: Iterable[Card]) -> tuple[list[Card], list[Card]]:
    """Returns the cards that only read the resource, and those that write to it."""
    users = [card for card in cards if name in card.needs or name + _WRITE in card.needs]
    return (
        [card for card in users if name + _WRITE not in card.needs],
        [card for card in users if name + _WRITE in card.needs],
    )


def choose(
    name: str, readers: Sequence[str], writers: Sequence[str], seconds: float | None, dump: DumpStatus | None
) -> Sharing:
    """Chooses how the cards share a resource. `seconds` is the cost of one use, if it is known."""

    def chosen(strategy: Strategy, reason: str) -> Sharing:
        if strategy == Strategy.PRE_DUMP and writers:
            reason += f"; a card that writes ({len(writers)} here) has it alone"
        return Sharing(name, strategy, reason, tuple(readers), tuple(writers), dump)

    if readers and dump and dump.fresh:
        return chosen(Strategy.PRE_DUMP, "its dump is up to date, so cards that only read share that")
    if len(readers) + len(writers) == 1:
        return chosen(Strategy.DIRECT, "one card needs it, so dispatch that card directly")
    if len(readers) < 2:
        return chosen(
            Strategy.SERIAL, f"{count(len(writers), 'card')} must write or see fresh state, so one at a time"
        )
    if seconds is not None and seconds < SLOW_SECONDS:
        return chosen(Strategy.SERIAL, f"it is fast ({seconds:.2g} s), so one card at a time")
    if dump is None:
        return chosen(Strategy.SERIAL, f"[resources.{name}] has no dump command, so one card at a time")
    cost = "not timed yet, so taken as slow," if seconds is None else f"slow ({seconds:.0f} s)"
    return chosen(
        Strategy.PRE_DUMP, f"it is {cost} and {len(readers)} cards only read, so dump it once for all"
    )


def sharing(workspace: Workspace, name: str, cards: Sequence[Card]) -> Sharing:
    """Decides how the open cards share a resource.

    `cards` must be the whole board, since a card that is done may have made the dump stale.
    """
    readers, writers = readers_and_writers(name, cards)
    resource = workspace.config.resources.get(name)
    dump = dump_status(workspace, name, writers, readers) if resource and resource.dump else None
    measured = dump.dump.seconds if dump and dump.dump else None
    return choose(
        name,
        [card.id for card in readers if card.status in OPEN],
        [card.id for card in writers if card.status in OPEN],
        resource.seconds if resource and measured is None else measured,
        dump,
    )


def dump_line(workspace: Workspace, name: str, dump: DumpStatus | None) -> str:
    """Returns the command line that brings the resource's dump up to date."""
    return workspace.line("dump", name, *(["--force"] if dump and dump.status == DumpState.EDITED else []))


def refuse_contention(workspace: Workspace, board: Board, card: Card) -> None:
    """Raises Refused if a resource keeps the card from starting. It neither writes state nor waits."""
    others = [other for other in board.cards() if other.id != card.id]
    for name in needed(card):
        shared = sharing(workspace, name, [*others, card._replace(status=CardStatus.TODO)])
        rivals = set(shared.rivals(card))
        for other in others:
            if other.status in HOLDING and other.id in rivals:
                raise Refused(
                    f"Card {card.id} needs {name}, which card {other.id} ({other.status}) is using: "
                    f"{shared.reason}.",
                    f"Wait until {other.id} is done, or take another card: {workspace.line('waves')}",
                    card=card.id,
                )
        if card.id in shared.dump_readers and shared.dump and not shared.dump.fresh:
            raise Refused(
                f"Card {card.id} reads the dump of {name}, which {shared.dump.why}.",
                f"Run this first: {dump_line(workspace, name, shared.dump)}",
                card=card.id,
            )

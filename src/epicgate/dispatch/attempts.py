"""Keeps each card's attempts in the event log, which is all that a dispatch needs to go on after a kill."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from epicgate.state.events import Event
from epicgate.state.records import Board, Card, CardStatus
from epicgate.state.workspace import Progress, Workspace

_BEGAN, _ENDED, _DISPATCH_ENDED = "dispatch.attempt", "dispatch.ending", "dispatch.end"


class Ending(StrEnum):
    """Says how an attempt at a card ended."""

    CLOSED = "closed"
    STOPPED = "stopped"  # the card was blocked, amended, dropped, taken over or held meanwhile
    INTERRUPTED = "interrupted"  # dispatch itself was stopped
    FAILED = "failed"  # card.done did not pass
    IDLE = "idle"  # the worker changed nothing, and left the card open
    STUCK = "stuck"  # the worker said that it cannot make a test pass
    DIED = "died"
    TIMEOUT = "timeout"
    SENT_BACK = "sent-back"  # the card had closed, and blame named it for a failure at the boundary
    UNAVAILABLE = "unavailable"  # a check lacks a tool, which no further attempt would mend


class AttemptReport(NamedTuple):
    """Says what became of one attempt, for the user and for the next worker."""

    ending: Ending
    reason: str
    output: Sequence[str] = ()  # the lines that show what went wrong, or a closed card's warnings
    log: str | None = None  # where the rest of them is


_INTERRUPTED = AttemptReport(Ending.INTERRUPTED, "the worker was stopped, because dispatch was")


class AttemptHistory(NamedTuple):
    """Sums up a card's attempts. The counts start afresh once a dispatch has run to its end."""

    started: int = 0  # an interrupted attempt and the one that takes it up are one
    reports: tuple[AttemptReport, ...] = ()  # since the card last closed
    sent_back: int = 0  # the event that sent it back, or 0
    lacks_tool: bool = False
    stuck: bool = False
    log: str | None = None  # the last worker's

    def is_spent(self, limit: int) -> bool:
        """Says whether the card may have no further attempt."""
        return self.lacks_tool or self.stuck or self.next_number > limit

    @property
    def next_number(self) -> int:
        """Gives the number of the next attempt. Every worker counts, or one could restart itself for ever."""
        resumes = self.started > 0 and _INTERRUPTED in self.reports
        return self.started if resumes else self.started + 1

    @property
    def last_reason(self) -> str:
        return self.reports[-1].reason if self.reports else "it was opened again after it closed"

    def reopens(self, card: Card) -> bool:
        """Says whether the card was sent back, and has yet to be claimed again."""
        return card.status == CardStatus.DONE and self.sent_back > card.closed


def histories(events: Iterable[Event]) -> dict[str, AttemptHistory]:
    """Replays dispatch's events. An attempt with no ending counts as interrupted."""
    found: dict[str, AttemptHistory] = {}
    for event in events:
        card = event.card or ""
        past = found.get(card, AttemptHistory())
        earlier = tuple(report for report in past.reports if report != _INTERRUPTED)
        if event.kind == _DISPATCH_ENDED:
            found = {name: AttemptHistory(reports=each.reports, log=each.log) for name, each in found.items()}
        elif event.kind == _BEGAN:
            found[card] = past._replace(
                started=past.next_number, reports=(*earlier, _INTERRUPTED), log=event.data["log"]
            )
        elif event.kind == _ENDED:
            ending = Ending(event.data["ending"])
            report = AttemptReport(ending, event.message, event.data["output"], event.data["log"])
            found[card] = past._replace(
                reports=() if ending == Ending.CLOSED else (*earlier, report),
                sent_back=event.id if ending == Ending.SENT_BACK else past.sent_back,
                lacks_tool=ending == Ending.UNAVAILABLE,
                stuck=ending == Ending.STUCK,
            )
    return found


def read_histories(workspace: Workspace, board: Board) -> dict[str, AttemptHistory]:
    """Returns the history of each of the board's cards."""
    found = histories(workspace.events.read(epic=board.epic.id, kind="dispatch.*"))
    return {card.id: found.get(card.id, AttemptHistory()) for card in board.cards()}


def record_attempt(workspace: Workspace, card_id: str, number: int, log: str) -> None:
    workspace.events.record(_BEGAN, f"attempt {number}", card_id, log=log)


def record_ending(workspace: Workspace, card_id: str, report: AttemptReport) -> None:
    workspace.events.record(
        _ENDED, report.reason, card_id, ending=report.ending, output=report.output, log=report.log
    )


def record_end_of_dispatch(workspace: Workspace, message: str) -> None:
    workspace.events.record(_DISPATCH_ENDED, message)


class DispatchedCard(NamedTuple):
    """Says how one card stands in a dispatch."""

    id: str
    status: CardStatus
    working: bool  # whether its worker is alive
    attempts: int
    reason: str  # why it has no worker, if it needs one
    log: str | None  # its last worker's


class BoardProgress(Progress):
    """A Progress that also shows the cards. Dispatch sets `cards` whenever they change."""

    cards: Sequence[DispatchedCard] = ()


def planned_cards(board: Board, *statuses: CardStatus) -> list[Card]:
    """Returns the cards that dispatch may work on. An automatic card belongs to the agent that edits."""
    return [card for card in board.cards(*statuses) if not card.agent]


def dispatched_cards(
    workspace: Workspace, board: Board, working: Collection[str], waiting: Mapping[str, str]
) -> list[DispatchedCard]:
    cards, pasts = planned_cards(board), read_histories(workspace, board)
    return [
        DispatchedCard(
            card.id,
            card.status,
            card.id in working,
            pasts[card.id].started,
            waiting.get(card.id, ""),
            pasts[card.id].log,
        )
        for card in cards
    ]

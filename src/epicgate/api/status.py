"""Answers the status command."""

from typing import NamedTuple

import epicgate.overview.status
from epicgate.api.answer import Answer, values_of
from epicgate.api.card_info import card_info
from epicgate.epic.losses.judge import Loss
from epicgate.epic.records import Epic, Escalation
from epicgate.gate.deferred import Deferred
from epicgate.locks.model import Lease, Waiter
from epicgate.state.events import Event
from epicgate.state.workspace import Workspace


class TimedCard(NamedTuple):
    """This is a `CardInfo` with its times, in seconds since 1970."""

    id: str
    title: str
    status: str
    worker: str | None
    owns: tuple[str, ...]
    after: tuple[str, ...]
    needs: tuple[str, ...]
    records: tuple[str, ...]
    began: str | None
    latest: str | None
    added_at: float
    claimed_at: float | None
    last_activity_at: float


class RunningCheck(NamedTuple):
    name: str
    card: str | None
    started_at: float
    log: str


class CardFault(NamedTuple):
    """Blame has shown that this card, as it is now, breaks this check."""

    card: str
    check: str
    reason: str
    log: str | None


class StatusAnswer(Answer):
    epic: Epic | None
    cards: list[TimedCard]
    escalations: list[Escalation]
    sealed: bool
    deferred: list[Deferred]
    uncommitted: list[str]
    edited: list[str]  # since the last seal
    unowned: list[str]
    running: list[RunningCheck]
    boundary_running: bool
    hold: str | None
    locks: list[Lease]
    waiting: list[Waiter]
    notices: list[str]
    incidents: list[Event]
    faults: list[CardFault]
    losses: list[Loss]
    warnings: list[str]
    next: str
    detail: epicgate.overview.status.EpicOverview


def status(workspace: Workspace) -> StatusAnswer:
    """Returns the cards, the deferred checks, and the next thing to do."""
    now = epicgate.overview.status.status(workspace)
    return StatusAnswer(
        cards=[TimedCard(*card_info(card), *now.activity[card.id]) for card in now.cards],
        running=[RunningCheck(**values_of(run, RunningCheck._fields)) for run in now.running],
        faults=[CardFault(**values_of(fault, CardFault._fields)) for fault in now.faults],
        **values_of(now, ("epic", "escalations", "unowned", "boundary_running", "hold", "incidents", "next")),
        **values_of(now.standing, ("sealed", "deferred", "uncommitted", "edited")),
        **now.locks._asdict(),
        losses=now.losses,
        warnings=now.news,
        detail=now,
    )

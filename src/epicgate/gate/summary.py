"""Builds the summary that `report` shows, from an epic's own events."""

import time
from typing import Any, NamedTuple

from epicgate.checks.outcomes import Source, Status
from epicgate.epic.conflicts.escalations import EscalationFacts, Party
from epicgate.epic.conflicts.quotes import Decision
from epicgate.epic.conflicts.versions import CardVersion
from epicgate.epic.records import Board, Card, CardStatus, Epic, EpicOutcome, Escalation
from epicgate.gate.audit.run import Assertion, audit
from epicgate.gate.deferred import Deferred
from epicgate.gate.judge.records import Review
from epicgate.gate.seals import standing
from epicgate.gate.timeline import Span, timeline
from epicgate.history.proofs import Proof
from epicgate.state.events import Event
from epicgate.state.workspace import Workspace


class StepSummary(NamedTuple):
    """Holds the part of a check's outcome that the event log keeps."""

    name: str
    label: str
    status: Status
    source: Source | None
    seconds: float | None
    reason: str
    log: str | None


class Conflict(NamedTuple):
    """Pairs an escalation as it stands now with the facts that it was opened with."""

    ruling: Escalation
    facts: EscalationFacts


class Savings(NamedTuple):
    """Counts the results that sharing and receipts supplied without another run."""

    asked: int  # results that narrow and boundary needed
    shared: int
    cached: int
    seconds: float  # what the shared and cached ones took when they ran


class Summary(NamedTuple):
    """Holds all that a report says about one epic."""

    epic: Epic
    until: float
    sealed: bool
    reason: str | None  # given to finish
    cards: list[Card]
    steps: list[StepSummary]  # of the last boundary
    boundary_at: float | None
    deferred: list[Deferred]
    waived: list[str]
    unchecked: list[str]
    left_to_ci: list[str]
    escalations: list[Conflict]
    restores: list[Proof]
    claims: list[Assertion]
    savings: Savings
    timeline: list[Span]
    review: Review  # of the last boundary


def summarise(workspace: Workspace) -> Summary:
    """Builds the summary of the open epic, or else of the last one to finish."""
    audited = audit(workspace)
    epic, board = audited.epic, Board(workspace.db, audited.epic)
    events = [e for e in workspace.events.read(epic=epic.id) if e.worktree == epic.worktree]
    last = {event.kind: event for event in events}
    boundary, ending = last.get("boundary"), last["epic.finish"].data if epic.outcome else {}
    if epic.outcome:
        sealed = epic.outcome == EpicOutcome.SEALED
        deferred = [] if sealed else _still_deferred(events)
    else:
        now = standing(workspace)
        sealed, deferred = now.sealed, now.deferred
    facts = {event.data["id"]: escalation_facts(event) for event in events if event.kind == "escalation.open"}
    until = epic.finished_at or time.time()
    return Summary(
        epic,
        until,
        sealed,
        ending.get("reason"),
        board.cards(),
        [_step(each) for each in boundary.data["checks"]] if boundary else [],
        boundary.at if boundary else None,
        deferred,
        ending.get("waived", []),
        boundary.data.get("unchecked", []) if boundary else [],
        boundary.data.get("left_to_ci", []) if boundary else [],
        [Conflict(each, facts[each.id]) for each in board.escalations()],
        audited.restores,
        audited.claims,
        _savings(events),
        timeline(workspace, epic, events, until),
        Review.stored(boundary.data if boundary else {}),
    )


def _still_deferred(events: list[Event]) -> list[Deferred]:
    """Returns the checks that were still deferred after the last of these events."""
    deferred: dict[str, Deferred] = {}
    for event in events:
        if event.kind == "boundary":
            deferred = {each["check"]: Deferred(**each) for each in event.data["deferred"]}
        elif event.kind == "narrow":
            deferred = {
                name: Deferred(name, "deferred by narrow") for name in event.data["deferred"]
            } | deferred
    return list(deferred.values())


def _step(stored: dict[str, Any]) -> StepSummary:
    step = StepSummary(**stored)
    return step._replace(status=Status(step.status), source=Source(step.source) if step.source else None)


def escalation_facts(event: Event) -> EscalationFacts:
    facts = EscalationFacts(**event.data)
    return facts._replace(
        cards=[Party(each["id"], CardStatus(each["status"])) for each in event.data["cards"]],
        decisions=[Decision(**each) for each in event.data["decisions"]],
        versions=[CardVersion(**each) for each in event.data["versions"]],
    )


def _savings(events: list[Event]) -> Savings:
    steps = [_step(each) for e in events if e.kind in ("narrow", "boundary") for each in e.data["checks"]]
    sources = [step.source for step in steps if step.source]
    seconds = sum(step.seconds or 0 for step in steps if step.source in (Source.SHARED, Source.CACHED))
    return Savings(
        len(sources), sources.count(Source.SHARED), sources.count(Source.CACHED), round(seconds, 2)
    )

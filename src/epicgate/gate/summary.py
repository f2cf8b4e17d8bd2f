"""Builds the summary that `report` shows, from an epic's own events."""

import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from epicgate.checks.outcomes import Source, Status, TestCounts
from epicgate.epic.conflicts.escalations import EscalationFacts, Party
from epicgate.epic.conflicts.quotes import Decision
from epicgate.epic.conflicts.versions import CardVersion
from epicgate.epic.work import log_of
from epicgate.gate.audit.run import Assertion, audit
from epicgate.gate.deferred import Deferred
from epicgate.gate.judge.records import Review
from epicgate.gate.seals import SealStatus, standing
from epicgate.gate.timeline import Span, timeline
from epicgate.history.proofs import Proof
from epicgate.state.events import Event
from epicgate.state.records import Board, Card, CardStatus, Epic, EpicOutcome, Escalation
from epicgate.state.workspace import Workspace
from epicgate.tree.changes import changed_from
from epicgate.tree.content import content_at
from epicgate.tree.history import commits_between, descends_from


class StepSummary(NamedTuple):
    """Holds the part of a check's outcome that the event log keeps."""

    name: str
    label: str
    status: Status
    source: Source | None
    seconds: float | None
    reason: str
    log: str | None
    tests: TestCounts | None = None


class CardChange(NamedTuple):
    """Says what one card changed, and in which commits."""

    card: Card
    files: list[str]
    commits: list[str]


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


@dataclass(kw_only=True, eq=False)
class Summary:
    """Holds all that a report says about one epic. These are also the fields of its JSON."""

    epic: Epic
    until: float
    sealed: bool
    reason: str | None  # given to finish
    uncommitted: list[str]  # the sealed files that HEAD lacks
    shipped: str | None  # HEAD, if ship made it from this seal, and so proved it without those files
    cards: list[Card]
    changes: list[CardChange]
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
    _review: Review

    @property
    def review(self) -> Review:
        """Returns what the last boundary found of the tests."""
        return self._review


def summarise(workspace: Workspace) -> Summary:
    """Builds the summary of the open epic, or else of the last one to finish."""
    audited = audit(workspace)
    epic, board = audited.epic, Board(workspace.db, audited.epic)
    events = [e for e in workspace.events.read(epic=epic.id) if e.worktree == epic.worktree]
    last = {event.kind: event for event in events}
    boundary, ending = last.get("boundary"), last["epic.finish"].data if epic.outcome else {}
    head = workspace.repo.head()
    # A finished epic's report stays as it was, unless a later seal has been shipped.
    later = workspace.events.read(kind="ship", after=last["epic.finish"].id) if epic.outcome else []
    if epic.outcome and not (later and later[-1].data["commit"] == head and standing(workspace).sealed):
        sealed = epic.outcome == EpicOutcome.SEALED
        deferred = [] if sealed else _still_deferred(events)
    else:
        now = standing(workspace)
        sealed, deferred = now.sealed, now.deferred
        boundary = boundary_of(workspace, now) if sealed else boundary
    seal = boundary.data.get("snapshot") if boundary and sealed else None
    held = content_at(workspace.repo, seal) if seal and workspace.repo.resolve(f"{seal}^{{commit}}") else None
    ships = workspace.events.read(kind="ship", after=boundary.id) if boundary else []
    facts = {event.data["id"]: escalation_facts(event) for event in events if event.kind == "escalation.open"}
    until = epic.finished_at or time.time()
    data = boundary.data if boundary else {}
    return Summary(
        epic=epic,
        until=until,
        sealed=sealed,
        reason=ending.get("reason"),
        uncommitted=changed_from(workspace.scanner, held, workspace.committed()) if held else [],
        shipped=head if ships and ships[-1].data["commit"] == head else None,
        cards=board.cards(),
        changes=_changes(workspace, board, head),
        steps=steps_of(boundary) if boundary else [],
        boundary_at=boundary.at if boundary else None,
        deferred=deferred,
        waived=ending.get("waived", []),
        unchecked=data.get("unchecked", []),
        left_to_ci=data.get("left_to_ci", []),
        escalations=[Conflict(each, facts[each.id]) for each in board.escalations()],
        restores=audited.restores,
        claims=audited.claims,
        savings=_savings(events),
        timeline=timeline(workspace, epic, events, until),
        _review=Review.stored(data),
    )


def boundary_of(workspace: Workspace, seal: SealStatus) -> Event:
    """Returns the event of the boundary run that made a seal."""
    assert seal.last
    return workspace.events.read(kind="boundary", after=seal.last.event, most=1)[0]


def steps_of(event: Event) -> list[StepSummary]:
    return list(map(_step, event.data["checks"]))


def _changes(workspace: Workspace, board: Board, head: str | None) -> list[CardChange]:
    repo, log, base = workspace.repo, log_of(board), board.epic.base
    start, files = content_at(repo, board.epic.snapshot), defaultdict(set)
    for path, versions in log.versions(log.paths()).items():
        for version in versions if versions[-1].entry != start.get(path) else ():
            files[version.likeliest].add(path)
    known = head and (base is None or descends_from(repo, base, head))
    commits = commits_between(repo, base, head) if head and known else []
    order = {card: at for at, commit in enumerate(commits) for card in commit.cards}
    return [
        CardChange(card, sorted(files[card.id]), [each.id for each in commits if card.id in each.cards])
        for card in sorted(board.cards(), key=lambda card: order.get(card.id, len(commits)))
    ]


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
    source, tests = Source(step.source) if step.source else None, stored.get("tests")
    return step._replace(status=Status(step.status), source=source, tests=tests and TestCounts(**tests))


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

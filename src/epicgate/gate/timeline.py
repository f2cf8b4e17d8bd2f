"""Works out when each card was worked on, each check ran and each lock was held."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from epicgate.checks.outcomes import Status
from epicgate.checks.receipts import Receipts
from epicgate.errors import GateError
from epicgate.locks.overview import BEGINS, ENDS, revealed, shared_events
from epicgate.state.events import Event
from epicgate.state.records import CardStatus, Epic
from epicgate.state.workspace import Workspace


class SpanGroup(StrEnum):
    """Names the section of the timeline that a span belongs to."""

    CARDS = "cards"
    CHECKS = "checks"
    LOCKS = "locks"


class Span(NamedTuple):
    """A span is a time during which one card, check or lock (its `lane`) had one status."""

    group: SpanGroup
    lane: str
    status: str
    began: float
    ended: float
    note: str


class _Change(NamedTuple):
    lane: str
    at: float
    status: str | None  # None: the lane falls idle
    note: str = ""


def timeline(workspace: Workspace, epic: Epic, events: list[Event], until: float) -> list[Span]:
    """Returns the spans of an epic's cards, checks and locks, cut to the time from its start to `until`."""
    spans = [*_spans(SpanGroup.CARDS, _card_changes(events), until), *_checks(events)]
    if epic.outcome is None:
        running = Receipts(workspace).running()
        spans += [
            Span(SpanGroup.CHECKS, r.name, Status.RUNNING, r.started_at, until, f"for {r.card or r.purpose}")
            for r in running
        ]
    locks = revealed(workspace, workspace.events.read(kind="lock.*"))
    with suppress(GateError):  # the audit says that they could not be read
        locks += shared_events(workspace)
    spans += _spans(SpanGroup.LOCKS, _lock_changes(locks), until)
    return [
        span._replace(began=max(span.began, epic.started_at), ended=min(span.ended, until))
        for span in spans
        if span.ended >= epic.started_at and span.began <= until
    ]


def _spans(group: SpanGroup, changes: Iterable[_Change], until: float) -> list[Span]:
    lanes: dict[str, list[_Change]] = {}
    for change in changes:
        lanes.setdefault(change.lane, []).append(change)
    return [
        Span(group, lane, change.status, change.at, ended, change.note)
        for lane, listed in lanes.items()
        for change, ended in zip(listed, [*(later.at for later in listed[1:]), until], strict=True)
        if change.status
    ]


def _card_changes(events: list[Event]) -> Iterator[_Change]:
    for event in events:
        card = event.card or ""
        if event.kind == "card.claim":
            yield _Change(card, event.at, CardStatus.ACTIVE, event.data["worker"] or "")
        elif event.kind == "card.unblock":
            yield _Change(
                card, event.at, CardStatus.ACTIVE if event.data["status"] == CardStatus.ACTIVE else None
            )
        elif event.kind in ("card.done", "card.drop"):
            yield _Change(card, event.at, None)
        elif event.kind == "escalation.open":
            yield from (
                _Change(each["id"], event.at, CardStatus.BLOCKED, event.data["id"])
                for each in event.data["cards"]
            )


def _checks(events: list[Event]) -> Iterator[Span]:
    for event in events:
        data = event.data
        if event.kind == "check.run":
            note = f"for {event.card or data['purpose']}"
            yield Span(SpanGroup.CHECKS, data["check"], data["status"], data["started_at"], event.at, note)
        elif event.kind == "install":
            status = Status.PASSED if data["passed"] else Status.FAILED
            yield Span(
                SpanGroup.CHECKS, "install", status, event.at - data["seconds"], event.at, event.message
            )


def _lock_changes(events: list[Event]) -> Iterator[_Change]:
    for event in events:
        if event.kind in (*BEGINS, *ENDS) and "sealed" not in event.data:
            lane = event.data["resource"] + (" (shared)" if event.data.get("shared") else "")
            yield _Change(lane, event.at, "held" if event.kind in BEGINS else None, event.data["owner"])

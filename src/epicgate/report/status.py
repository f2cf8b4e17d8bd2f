"""Shows the epic's status on one screen."""

from __future__ import annotations

import time
from collections import Counter
from typing import TYPE_CHECKING

from epicgate.documents.words import ago
from epicgate.epic.losses.find import describe
from epicgate.epic.records import CardStatus
from epicgate.errors import count, some
from epicgate.gate.blame.faults import notice_of
from epicgate.report.boundary import standing_lines
from epicgate.report.locks import held_until
from epicgate.report.reply import (
    Cell,
    Line,
    Reply,
    Styled,
    capped,
    dim,
    heading,
    next_line,
    status,
    table,
    warnings,
)
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.api.status import StatusAnswer, TimedCard

_MOST_URGENT_FIRST = (
    CardStatus.BLOCKED,
    CardStatus.ACTIVE,
    CardStatus.TODO,
    CardStatus.DONE,
    CardStatus.DROPPED,
)


def status_reply(workspace: Workspace, answer: StatusAnswer) -> Reply:
    now = answer.detail
    tally = Counter(card.status for card in now.cards)
    counts = ", ".join(f"{tally[name]} {name}" for name in _MOST_URGENT_FIRST if tally[name]) or "no cards"
    lines: list[Line] = [
        [heading(f"Epic '{now.epic.name}': "), counts] if now.epic else heading("No epic is open.")
    ]
    if now.hold:
        lines.append(Styled(f"On hold: {now.hold}", "bold red"))
    # The quietest first, so that a stalled card is not among the rows that are cut.
    cards = sorted(
        answer.cards, key=lambda card: (_MOST_URGENT_FIRST.index(card.status), card.last_activity_at)
    )
    lines += capped(table(list(map(_card_row, cards))))
    for each in now.escalations:
        lines.append(
            [
                heading(f"Escalation {each.id} "),
                f"({each.status}): {' and '.join(each.cards)}, over {some(each.files, 2)}",
            ]
        )
    if now.boundary_running:
        lines.append(Styled("The boundary is running.", "cyan"))
    running: list[list[Cell]] = [
        [run.name, f"{time.time() - run.started_at:.0f} s", f"for {run.card or run.purpose}"]
        for run in now.running
    ]
    locks: list[list[Cell]] = [[lock.resource, lock.owner, held_until(lock)] for lock in now.locks.locks]
    for title, rows in (("Running:", running), ("Locks:", locks)):
        lines += [heading(title), *capped(table(rows), 6)] if rows else []
    if now.locks.waiting:
        lines.append(
            f"  {count(len(now.locks.waiting), 'request')} waiting; see: {workspace.line('lock.list')}"
        )
    lines += warnings([*now.locks.notices, *(event.message for event in now.incidents)])
    lines += warnings(list(map(notice_of, now.faults)))
    lines += warnings(now.news)
    lines += capped(warnings(describe(workspace, now.losses)))
    if now.unowned:
        lines.append([heading("Changed, and owned by no card: "), some(now.unowned)])
    lines += [*standing_lines(workspace, now.standing), next_line(now.next)]
    return Reply(answer, lines)


def _card_row(card: TimedCard) -> list[Cell]:
    age = f"claimed {ago(card.claimed_at)}" if card.claimed_at else f"added {ago(card.added_at)}"
    last = f"last active {ago(card.last_activity_at)}" if card.claimed_at else ""
    return [card.id, status(card.status), card.worker or "-", some(card.owns, 3), dim(age), dim(last)]

"""Shows what the card commands answer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from epicgate.epic.records import CardStatus
from epicgate.errors import some
from epicgate.report.reply import Cell, Line, Reply, next_line, status, table, warnings
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.api.cards import AddAnswer, AmendAnswer, CardListAnswer, ClaimAnswer, DropAnswer
    from epicgate.api.narrow import DoneAnswer


def list_reply(workspace: Workspace, answer: CardListAnswer) -> Reply:
    cards = answer.cards
    rows: list[list[Cell]] = [
        [c.id, status(c.status), c.worker or "-", some(c.owns, 3), c.title if c.title != c.id else ""]
        for c in cards
    ]
    lines = table(rows, indent="") or [
        f"No cards. Add one: {workspace.line('card.add', 'ID', '--owns', 'PATH')}"
    ]
    return Reply(answer, lines)


def added_reply(answer: AddAnswer) -> Reply:
    card, started = answer.card, answer.started
    lines: list[Line] = []
    if started:
        lines.append(f"No epic was open, so epic '{started}' was started at HEAD (with no install).")
    lines.append(f"Added card {card.id}, which owns {some(card.owns) or 'no files'}.")
    return Reply(answer, lines)


def amended_reply(answer: AmendAnswer) -> Reply:
    card = answer.card
    line = f"Amended card {card.id}. It is {card.status}, and owns {some(card.owns) or 'no files'}."
    return Reply(answer, [line, *warnings(answer.warnings)])


def claimed_reply(workspace: Workspace, answer: ClaimAnswer) -> Reply:
    card, notes = answer.detail, answer.warnings
    lines: list[Line] = [f"Card {card.id} is yours. Edit only: {some(card.owns, 20) or 'no files'}"]
    if card.taken_over:
        lines.append(f"The abandoned work is saved in {card.latest}. Give --worker to commit and card.done.")
    lines += [*warnings(notes), next_line(f"edit, then: {workspace.line('narrow', '--card', card.id)}")]
    return Reply(answer, lines)


def dropped_reply(workspace: Workspace, answer: DropAnswer) -> Reply:
    card, undo = answer.card, answer.undo
    lines: list[Line] = [f"Dropped card {card.id}. No file was changed."]
    if undo:
        lines.append(f"To put its files back to where it began: {undo}")
    return Reply(answer, lines)


def done_reply(workspace: Workspace, answer: DoneAnswer) -> Reply:
    from epicgate.report.checks import BAD, deferred_lines
    from epicgate.report.narrow import NOT_VALIDATED, narrow_reply

    card, narrowed = answer.detail
    if narrowed is not None:
        lines = narrow_reply(workspace, narrowed).lines
    else:
        deferred = deferred_lines(workspace, answer.deferred)
        lines = [
            "narrow has already passed on these bytes.",
            *warnings(answer.warnings),
            *deferred,
            NOT_VALIDATED,
        ]
    verdict = f"Card {card.id} is done."
    if card.status != CardStatus.DONE:
        flags = (
            [word for each in narrowed.checks if each.status in BAD for word in ("--defer", each.name)]
            if narrowed is not None
            else []
        )
        worker = ["--worker", card.worker] if card.taken_over and card.worker else []
        line = workspace.line("card.done", card.id, *worker, *flags, "--reason", "TEXT")
        verdict = f"Card {card.id} is not done. Mend that, or if it cannot pass here: {line}"
    return Reply(answer, [*lines, verdict])

"""What the card commands answer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from epicgate.epic.records import Card, CardStatus, Epic
from epicgate.errors import some
from epicgate.report.reply import Cell, Line, Reply, next_line, status, table, warnings
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.gate.narrow.run import NarrowResult

_SHOWN = ("id", "title", "status", "worker", "owns", "after", "needs", "records", "began", "latest")


def card_fields(card: Card) -> dict[str, object]:
    return {name: getattr(card, name) for name in _SHOWN}


def card_table(cards: list[Card]) -> list[Line]:
    return table([[card.id, status(card.status), card.worker or "-", some(card.owns, 3)] for card in cards])


def list_reply(workspace: Workspace, cards: list[Card]) -> Reply:
    rows: list[list[Cell]] = [
        [c.id, status(c.status), c.worker or "-", some(c.owns, 3), c.title if c.title != c.id else ""]
        for c in cards
    ]
    lines = table(rows, indent="") or [
        f"No cards. Add one: {workspace.line('card.add', 'ID', '--owns', 'PATH')}"
    ]
    return Reply({"cards": [card_fields(card) | {"body": card.body} for card in cards]}, lines)


def added_reply(card: Card, started: Epic | None) -> Reply:
    lines: list[Line] = []
    if started:
        lines.append(f"No epic was open, so epic '{started.name}' was started at HEAD (with no install).")
    lines.append(f"Added card {card.id}, which owns {some(card.owns) or 'no files'}.")
    return Reply({"card": card_fields(card), "started": started and started.name}, lines)


def amended_reply(card: Card) -> Reply:
    line = f"Amended card {card.id}. It is {card.status}, and owns {some(card.owns) or 'no files'}."
    return Reply({"card": card_fields(card)}, [line])


def claimed_reply(workspace: Workspace, card: Card, notes: list[str]) -> Reply:
    lines: list[Line] = [f"Card {card.id} is yours. Edit only: {some(card.owns, 20) or 'no files'}"]
    if card.taken_over:
        lines.append(f"The abandoned work is saved in {card.latest}. Give --worker to commit and card.done.")
    lines += [*warnings(notes), next_line(f"edit, then: {workspace.line('narrow', '--card', card.id)}")]
    return Reply({"card": card_fields(card), "warnings": notes}, lines)


def dropped_reply(workspace: Workspace, card: Card) -> Reply:
    lines: list[Line] = [f"Dropped card {card.id}. No file was changed."]
    undo = workspace.line("card.undo", card.id) if card.began else None
    if undo:
        lines.append(f"To put its files back to where it began: {undo}")
    return Reply({"card": card_fields(card), "undo": undo}, lines)


def done_reply(workspace: Workspace, card: Card, narrowed: NarrowResult | None) -> Reply:
    from epicgate.gate.deferred import DeferredStore
    from epicgate.report.checks import BAD, owed_lines
    from epicgate.report.narrow import NOT_VALIDATED, narrow_reply

    if narrowed:
        reply = narrow_reply(workspace, narrowed)
    else:
        owed = DeferredStore(workspace).checks()
        lines = ["narrow has already passed on these bytes.", *owed_lines(workspace, owed), NOT_VALIDATED]
        reply = Reply({"checks": [], "deferred": owed}, lines)
    verdict = f"Card {card.id} is done."
    if card.status != CardStatus.DONE:
        flags = (
            [word for each in narrowed.checks if each.status in BAD for word in ("--defer", each.name)]
            if narrowed
            else []
        )
        worker = ["--worker", card.worker] if card.taken_over and card.worker else []
        line = workspace.line("card.done", card.id, *worker, *flags, "--reason", "TEXT")
        verdict = f"Card {card.id} is not done. Mend that, or if it cannot pass here: {line}"
    return reply._replace(fields={"card": card_fields(card), **reply.fields}, lines=[*reply.lines, verdict])

"""Shows what card.import answers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from epicgate.errors import count
from epicgate.report.reply import Cell, Line, Reply, capped, heading, next_line, status, table, warnings
from epicgate.state.workspace import Workspace
from epicgate.trackers.merge import ImportChange

if TYPE_CHECKING:
    from epicgate.api.imports import ImportAnswer


def import_reply(workspace: Workspace, answer: ImportAnswer) -> Reply:
    result = answer.detail
    ids = {
        ImportChange.ADDED: answer.added,
        ImportChange.UPDATED: answer.updated,
        ImportChange.UNCHANGED: answer.unchanged,
    }
    tally = [f"{len(listed)} {kind}" for kind, listed in ids.items() if listed] or ["nothing to do"]
    if result.skipped:
        tally.append(f"{count(result.skipped, 'other record')} skipped")
    rows: list[list[Cell]] = [
        [change, card.id, status(card.status), card.title]
        for change, card in result.cards
        if change != ImportChange.UNCHANGED
    ]
    lines: list[Line] = [
        *([f"Started epic '{result.started}' at HEAD."] if result.started else []),
        heading(
            f"Read {count(len(result.cards), 'card')} ({', '.join(result.formats)}): {', '.join(tally)}."
        ),
        *capped(table(rows)),
        *capped(warnings(answer.warnings)),
        *([next_line(workspace.line("waves"))] if result.cards else []),
    ]
    return Reply(answer, lines)

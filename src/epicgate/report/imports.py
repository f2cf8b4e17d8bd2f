"""The answer to card.import."""

from epicgate.epic.records import OPEN
from epicgate.errors import count, some
from epicgate.report.reply import Cell, Line, Reply, capped, heading, next_line, status, table, warnings
from epicgate.state.workspace import Workspace
from epicgate.trackers.merge import ImportResult

_SHOWN = ("id", "title", "status", "worker", "owns", "after", "needs")


def import_reply(workspace: Workspace, result: ImportResult) -> Reply:
    ids = {
        kind: [card.id for change, card in result.cards if change == kind]
        for kind in ("added", "updated", "unchanged")
    }
    tally = [f"{len(listed)} {kind}" for kind, listed in ids.items() if listed] or ["nothing to do"]
    if result.skipped:
        tally.append(f"{count(result.skipped, 'other record')} skipped")
    problems = list(result.warnings)
    if bare := [card.id for _, card in result.cards if card.status in OPEN and not card.owns]:
        problems.append(f"No paths are owned by {some(bare)}. Add an Owns: line, or use card.amend --owns.")
    rows: list[list[Cell]] = [
        [change, card.id, status(card.status), card.title]
        for change, card in result.cards
        if change != "unchanged"
    ]
    lines: list[Line] = [
        *([f"Started epic '{result.started}' at HEAD."] if result.started else []),
        heading(
            f"Read {count(len(result.cards), 'card')} ({', '.join(result.formats)}): {', '.join(tally)}."
        ),
        *capped(table(rows)),
        *capped(warnings(problems)),
        *([next_line(workspace.line("waves"))] if result.cards else []),
    ]
    fields = {
        "format": ", ".join(result.formats),
        **ids,
        "skipped": result.skipped,
        "cards": [{key: getattr(card, key) for key in _SHOWN} for _, card in result.cards],
        "warnings": problems,
    }
    return Reply(fields, lines)

"""Shows what narrow answers."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from epicgate.checks.outcomes import Status
from epicgate.errors import Exit, count, some
from epicgate.gate.narrow.plan import FileStatus
from epicgate.report.checks import check_lines, deferred_lines
from epicgate.report.reply import Cell, Line, Reply, Styled, capped, heading, status, table, warnings
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.api.narrow import NarrowAnswer

NOT_VALIDATED = Styled("The epic is not yet validated: only the boundary can do that.", "yellow")


def narrow_reply(workspace: Workspace, result: NarrowAnswer, plan: bool = False) -> Reply:
    card = result.card
    tally = Counter(file.status for file in result.files)
    title = f"narrow{' --plan' * plan}{f' (card {card})' if card else ''}: {count(len(result.files), 'file')}"
    words = {FileStatus.CHECKED: "to check"} if plan else {}
    parts = "".join(f", {number} {words.get(name, name)}" for name, number in sorted(tally.items()))
    lines: list[Line] = [[heading(title), parts]]
    if plan:
        planned: list[list[Cell]] = [
            [f.path, ", ".join(f.types) or "-", ", ".join(f.checks) or status(f.status), f.reason]
            for f in result.files
        ]
        lines += capped(table(planned), 200)
    else:
        rows: list[list[Cell]] = [
            [status(f.status), f.path, f.reason] for f in result.files if f.status != FileStatus.CHECKED
        ]
        lines += capped(table(rows))
    lines += [*check_lines(workspace, result.checks), *warnings(result.warnings)]
    if stale := [each.label for each in result.checks if each.status == Status.STALE]:
        lines.append(f"Your files kept changing under {some(stale)}. Finish the edit, then run it again.")
    elif result.exit_code == Exit.INCOMPLETE:
        lines.append("--strict: give each unmapped file a [changes.NAME] in epic.toml.")
    lines += [*deferred_lines(workspace, result.deferred), NOT_VALIDATED]
    return Reply(result, lines)

"""Shows what narrow answers."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from epicgate.checks.outcomes import Status, Verdict
from epicgate.epic.access import open_board
from epicgate.epic.records import CardStatus
from epicgate.errors import Exit, count, some
from epicgate.gate.narrow.plan import FileStatus
from epicgate.report.checks import BAD, check_lines, deferred_lines
from epicgate.report.reply import (
    Cell,
    Line,
    Reply,
    Styled,
    capped,
    heading,
    next_line,
    status,
    table,
    warnings,
)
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


def with_next_step(workspace: Workspace, reply: Reply, result: NarrowAnswer, flags: list[str]) -> Reply:
    """Ends the reply with what to do now, if anything would help. `flags` ask for the same narrow again."""
    step = None if result.error else _next_step(workspace, result, flags)
    return reply._replace(lines=[*reply.lines, next_line(step)]) if step else reply


def _next_step(workspace: Workspace, result: NarrowAnswer, flags: list[str]) -> str | None:
    again = workspace.line("narrow", *flags)
    bad = [each for each in result.checks if each.status in BAD and each.status != Status.STALE]
    board = open_board(workspace) if result.card and "--path" not in flags else None
    card = board.card(result.card) if board and result.card else None
    done = workspace.line("card.done", card.id) if card and card.status == CardStatus.ACTIVE else None
    if not bad:
        return f"when the work is complete: {done}" if done and result.ok and result.files else None
    if done and all(each.blame and each.blame.verdict == Verdict.BASELINE for each in bad):
        deferred = " ".join(dict.fromkeys(f"--defer {each.name}" for each in bad))
        return f"if none of those errors is your own: {done} {deferred} --reason 'it failed before this card'"
    if escalate := next((each.blame.escalate for each in bad if each.blame and each.blame.escalate), None):
        return escalate
    if bad[0].status == Status.UNAVAILABLE:
        return f"your change is not the cause; see what is missing: {workspace.line('doctor')}"
    if bad[0].status == Status.TIMEOUT:
        return f"mend what hangs, or raise checks.{bad[0].name}.timeout in epic.toml, then: {again}"
    return f"mend it, then: {again}"

"""Shows what narrow answers."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from epicgate.checks.outcomes import Status, Verdict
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
    if not bad:
        whole_card = result.ok and result.card and result.files and "--path" not in flags
        return (
            f"when the work is complete: {workspace.line('card.done', str(result.card))}"
            if whole_card
            else None
        )
    verdicts = {each.name: each.blame.verdict if each.blame else None for each in bad}
    if result.card and set(verdicts.values()) == {Verdict.BASELINE}:
        deferred = [word for name in verdicts for word in ("--defer", name)]
        line = workspace.line("card.done", result.card, *deferred, "--reason", "it failed before this card")
        return f"if none of those errors is from your change: {line}"
    if escalate := next((each.blame.escalate for each in bad if each.blame and each.blame.escalate), None):
        return escalate
    if bad[0].status == Status.UNAVAILABLE:
        return f"your change is not the cause; see what is missing: {workspace.line('doctor')}"
    if bad[0].status == Status.TIMEOUT:
        return f"mend what hangs, or raise checks.{bad[0].name}.timeout in epic.toml, then: {again}"
    return f"mend it, then: {again}"

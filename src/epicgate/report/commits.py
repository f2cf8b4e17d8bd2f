"""Shows what commit, repair and hold answer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from epicgate.errors import count, some
from epicgate.report.reply import Line, Reply, Styled, capped, dim, next_line, warnings

if TYPE_CHECKING:
    from epicgate.api.commits import CommitAnswer, HoldAnswer, RepairAnswer
    from epicgate.state.workspace import Workspace

_HOOK_LINES = 20


def commit_reply(workspace: Workspace, made: CommitAnswer) -> Reply:
    card = f" for card {made.card}" if made.card else ""
    dirty = f"The working tree already differs from the commit in {some(map(workspace.typed, made.dirty))}."
    lines: list[Line] = [
        *(dim(line) for line in made.hook_output.splitlines()[-_HOOK_LINES:]),
        [Styled("Committed", "green"), f" {count(len(made.files), 'file')}{card} as {made.commit[:10]}"],
        *capped([f"  {workspace.typed(path)}" for path in made.files]),
        *warnings([*made.warnings, *([dirty] if made.dirty else [])]),
    ]
    return Reply(made, lines)


def index_reply(answer: RepairAnswer) -> Reply:
    sound = [] if answer.repaired else ["The index is sound, and was left as it is."]
    return Reply(answer, [*answer.notes, *sound])


def state_reply(workspace: Workspace, answer: RepairAnswer) -> Reply:
    lines: list[Line] = [
        "Started an empty state: no epic, cards, holds, leases, receipts or seal.",
        f"What was left of the damaged one is kept as {answer.kept}",
        "No working file was touched, and the snapshots are still there.",
        next_line(workspace.line("start", "NAME")),
    ]
    return Reply(answer, lines)


def hold_reply(workspace: Workspace, answer: HoldAnswer) -> Reply:
    lines: list[Line] = [
        f"On hold: {answer.hold}",
        "No commit or claim begins until it is lifted.",
        next_line(workspace.line("hold", "--lift")),
    ]
    return Reply(answer, lines)


def lift_reply(answer: HoldAnswer) -> Reply:
    lifted = answer.lifted
    said = "There was no hold." if lifted is None else f"Lifted the hold: {lifted}"
    return Reply(answer, [said])

"""What commit, repair and hold answer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from epicgate.errors import count, some
from epicgate.report.reply import Line, Reply, Styled, capped, dim, next_line, warnings

if TYPE_CHECKING:
    from epicgate.epic.commits.commit import CommitResult
    from epicgate.epic.commits.repair import IndexRebuild
    from epicgate.state.workspace import Workspace

_HOOK_LINES = 20


def commit_reply(workspace: Workspace, made: CommitResult) -> Reply:
    card = f" for card {made.card}" if made.card else ""
    dirty = f"The working tree already differs from the commit in {some(map(workspace.typed, made.dirty))}."
    lines: list[Line] = [
        *(dim(line) for line in made.hook_output.splitlines()[-_HOOK_LINES:]),
        [Styled("Committed", "green"), f" {count(len(made.files), 'file')}{card} as {made.commit[:10]}"],
        *capped([f"  {workspace.typed(path)}" for path in made.files]),
        *warnings([dirty] if made.dirty else []),
    ]
    return Reply(made._asdict(), lines)


def index_reply(rebuilt: IndexRebuild | None, notes: list[str]) -> Reply:
    if rebuilt is None:
        return Reply(
            {"repaired": False, "notes": notes}, [*notes, "The index is sound, and was left as it is."]
        )
    return Reply({"repaired": True, "notes": notes, **rebuilt._asdict()}, notes)


def state_reply(workspace: Workspace, kept: str) -> Reply:
    lines: list[Line] = [
        "Started an empty state: no epic, cards, holds, leases, receipts or seal.",
        f"What was left of the damaged one is kept as {kept}",
        "No working file was touched, and the snapshots are still under refs/epicgate/.",
        next_line(workspace.line("start", "NAME")),
    ]
    return Reply({"repaired": True, "kept": kept}, lines)


def hold_reply(workspace: Workspace, reason: str) -> Reply:
    lines: list[Line] = [
        f"On hold: {reason}",
        "No commit or claim begins until it is lifted.",
        next_line(workspace.line("hold", "--lift")),
    ]
    return Reply({"hold": reason}, lines)


def lift_reply(lifted: str | None) -> Reply:
    said = "There was no hold." if lifted is None else f"Lifted the hold: {lifted}"
    return Reply({"hold": None, "lifted": lifted}, [said])

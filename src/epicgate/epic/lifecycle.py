"""This module starts and ends an epic, and places and lifts the hold that pauses commits and claims."""

import time

from epicgate.epic.access import open_board, require_board
from epicgate.epic.installs import install_marks
from epicgate.errors import Invalid, Refused
from epicgate.history import snapshots
from epicgate.state.events import GIT_CONCURRENCY
from epicgate.state.records import Board, Epic, EpicOutcome, hold_reason
from epicgate.state.workspace import Workspace
from epicgate.system.secrets import masker
from epicgate.tree.branches import current_branch

LONGEST_NAME = 200


def start(workspace: Workspace, name: str) -> Board:
    """Starts an epic at HEAD. It takes over one that opened itself, and refuses if any other is open."""
    if not name.strip() or len(name) > LONGEST_NAME:
        raise Invalid(f"An epic's name has 1 to {LONGEST_NAME} characters.", "For example: start parsers")
    board, started = ensure_board(workspace, name.strip())
    if board.epic.automatic:
        with workspace.db.transaction():
            workspace.db.write(
                "UPDATE epics SET name = ?, automatic = 0 WHERE id = ?", name.strip(), board.epic.id
            )
            workspace.events.record("epic.rename", f"{board.epic.name} goes on as {name.strip()}")
        return require_board(workspace)
    if not started:
        raise Refused(
            f"Epic '{board.epic.name}' is already open in this worktree.",
            f"Go on with it ({workspace.line('status')}), or end it ({workspace.line('finish')}).",
        )
    return board


def ensure_board(
    workspace: Workspace, name: str | None = None, automatic: bool = False
) -> tuple[Board, bool]:
    """Returns the open epic's board, and whether the epic had to be started first, at HEAD."""
    if board := open_board(workspace):
        return board, False
    repo, name = workspace.repo, name or time.strftime("epic-%Y-%m-%d")
    base = repo.head()
    saved = snapshots.take(repo, workspace.scanner.scan().content, "starting", f"Epic {name}: start")
    with workspace.db.transaction():
        started = open_board(workspace) is None
        if started:
            workspace.db.write(
                "INSERT INTO epics (worktree, name, base, snapshot, started_at, automatic) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                repo.worktree,
                name,
                base,
                saved.commit,
                time.time(),
                automatic,
            )
            workspace.events.record(
                "epic.start", name, base=base, branch=current_branch(repo), installed=install_marks(workspace)
            )
        board = require_board(workspace)
        if started:
            keep_rules(workspace, board.epic)
    if started:
        workspace.state.note_open_epic()
        snapshots.pin(repo, saved.commit, board.epic.refs("start"))
        if base:  # an amend or a rebase could otherwise let git prune it
            snapshots.pin(repo, base, board.epic.refs("base"))
    snapshots.release(repo, [saved.ref])
    return board, started


def keep_rules(workspace: Workspace, epic: Epic) -> None:
    """Stores epic.toml as it is now, as the rules that the boundary may not weaken unasked."""
    if workspace.config_source is not None:
        workspace.db.write(
            "INSERT OR REPLACE INTO epic_rules VALUES (?, ?)", epic.id, workspace.config_source
        )


def end(
    workspace: Workspace, epic: Epic, outcome: EpicOutcome, reason: str | None, waived: list[str]
) -> None:
    """Records that the epic has ended. The caller decides whether it may."""
    with workspace.db.transaction():
        workspace.events.record(
            "epic.finish",
            f"{epic.name}: {outcome}{f' ({reason})' if reason else ''}",
            outcome=outcome,
            reason=reason,
            waived=waived,
            head=workspace.repo.head(),
            installed=install_marks(workspace),
        )
        workspace.db.write(
            "UPDATE epics SET outcome = ?, finished_at = ? WHERE id = ?", outcome, time.time(), epic.id
        )
        workspace.state.note_no_epic()


def place_hold(workspace: Workspace, reason: str) -> None:
    """Refuses commits and claims in this worktree until lifted. A second hold replaces the reason."""
    with workspace.db.transaction():
        workspace.db.write(
            "INSERT INTO holds VALUES (?1, ?2, ?3) ON CONFLICT (worktree) DO UPDATE SET reason = ?2",
            workspace.repo.worktree,
            masker()(reason),
            time.time(),
        )
        workspace.events.record("hold", f"On hold: {reason}", tag=GIT_CONCURRENCY)


def lift_hold(workspace: Workspace) -> str | None:
    """Ends the hold and returns its reason, or returns None if there was no hold."""
    with workspace.db.transaction():
        reason = hold_reason(workspace.db, workspace.repo.worktree)
        if reason is not None:
            workspace.db.write("DELETE FROM holds WHERE worktree = ?", workspace.repo.worktree)
            workspace.events.record("hold.lifted", f"Lifted the hold: {reason}", tag=GIT_CONCURRENCY)
    return reason

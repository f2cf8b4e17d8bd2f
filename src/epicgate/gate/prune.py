"""Keeps the state from growing for ever. Nothing of an open epic, or of a recent one, is ever removed.

The clock may have jumped, so what came later is judged by ids, and times only say what is old enough.

An epic's records, snapshots and logs go KEPT_DAYS after it finished, unless it is among the last KEPT_EPICS.
Those made outside any epic go at the same age, if they are a day older than every epic that is kept.
"""

import glob
import json
import os
import time
from contextlib import suppress

from epicgate.checks.views.pool import remove_copies
from epicgate.errors import Unavailable
from epicgate.history import snapshots
from epicgate.history.proofs import watched
from epicgate.history.pruning import older, sweep
from epicgate.state.records import Epic, EpicOutcome, all_epics
from epicgate.state.workspace import Workspace
from epicgate.tree.content import blob_of

UNSHIPPED = "epic.unshipped"  # the event that lists the blobs to keep until a ship or the next epic
KEPT_DAYS = 30
KEPT_EPICS = 5  # the last to finish, however old
KEPT_SEALS = 5
_DAY = 86_400
# Not `replaced` or `restored`: what a restore saved may be the only copy of someone's work.
_DATED_REFS = ("steps", "commits", "commits-taken-back", "blame", "starting", "seals")
_EPIC_TABLES = (
    "cards",
    "escalations",
    "imports",
    "sightings",
    "agent_reads",
    "faults",
    "operations",
    "versions",
    "epic_rules",
)


def prune(workspace: Workspace) -> None:
    """It follows a seal or a finish, which stands even if this fails."""
    try:
        _prune(workspace)
    except (Unavailable, OSError) as error:
        workspace.progress.note(f"Old logs and snapshots were not pruned: {error}")


def _prune(workspace: Workspace) -> None:
    db, worktree = workspace.db, workspace.repo.worktree
    cutoff = time.time() - KEPT_DAYS * _DAY
    epics = [epic for epic in all_epics(db) if epic.worktree == worktree]
    finished = [epic for epic in epics if epic.outcome]
    old = [epic for epic in finished[:-KEPT_EPICS] if (epic.finished_at or 0) < cutoff]
    kept = [epic for epic in epics if epic not in old]
    # A run's log is dated before its event, by less than a day.
    first = "SELECT coalesce(min(at), ?) FROM events WHERE epic = ?"
    cutoff = min([cutoff, *(db.rows(first, epic.started_at, epic.id)[0][0] - _DAY for epic in kept)])
    seals = db.rows(
        "SELECT id, snapshot FROM passes WHERE worktree = ? AND verdict = 'sealed' ORDER BY id DESC LIMIT ?",
        *(worktree, KEPT_SEALS),
    )
    needed = {
        *(seal["snapshot"] for seal in seals),
        *(epic.snapshot for epic in kept),
        *(original.commit for original in watched(workspace)),
    }
    # Refs first: after a kill, the rows still say which are left to remove.
    _prune_refs(workspace, old, cutoff, needed)
    _prune_rows(workspace, old, cutoff, min((seal["id"] for seal in seals), default=0))
    _prune_files(workspace, cutoff)
    if all(epic.outcome for epic in kept):
        sweep(workspace.repo, lambda: _logged(workspace), lambda: all(e.outcome for e in all_epics(db)))
    remove_copies(workspace)


def _prune_refs(workspace: Workspace, old: list[Epic], cutoff: float, needed: set[str]) -> None:
    repo = workspace.repo
    refs = [ref for epic in old for ref in snapshots.refs_in(repo, f"epics/{epic.id}")]
    refs += [ref for ref, commit in older(repo, _DATED_REFS, cutoff) if commit not in needed]
    snapshots.release(repo, refs)


def _prune_rows(workspace: Workspace, old: list[Epic], cutoff: float, first_seal: int) -> None:
    db, worktree = workspace.db, workspace.repo.worktree
    not_of_locks = "kind NOT GLOB 'lock.*' AND kind NOT GLOB 'token.*'"
    with db.transaction():
        for epic in old:
            for table in _EPIC_TABLES:
                db.write(f"DELETE FROM {table} WHERE epic = ?", epic.id)
            db.write(f"DELETE FROM events WHERE epic = ? AND {not_of_locks}", epic.id)
            db.write("DELETE FROM epics WHERE id = ?", epic.id)
        db.write(
            f"DELETE FROM events WHERE worktree = ? AND epic IS NULL AND at < ? AND {not_of_locks}",
            *(worktree, cutoff),
        )
        db.write("DELETE FROM operations WHERE worktree = ? AND epic IS NULL AND ended", worktree)
        db.write("DELETE FROM trials WHERE worktree = ?", worktree)
        db.write("DELETE FROM faults WHERE worktree = ? AND epic IS NULL", worktree)
        # Only from the beginning: without a later failure, the pass that it withdrew would count again.
        for table, at, below in (("runs", "started_at", 2**62), ("passes", "at", first_seal)):
            first_kept = f"SELECT min(id) FROM {table} WHERE worktree = ?1 AND {at} >= ?2"
            db.write(
                f"DELETE FROM {table} WHERE worktree = ?1 AND id < min(?3, coalesce(({first_kept}), ?3))",
                *(worktree, cutoff, below),
            )
        db.write("DELETE FROM run_trees WHERE run NOT IN (SELECT id FROM runs)")


def _prune_files(workspace: Workspace, cutoff: float) -> None:
    shared, local = glob.escape(workspace.state.path), glob.escape(workspace.state.peek())
    patterns = [f"{local}/{folder}/*" for folder in ("logs", "outputs", "manifests/*", "readings/*")]
    for pattern in (*patterns, f"{shared}/leases/*.log", f"{shared}/state-*.partial*"):
        for path in glob.glob(pattern, include_hidden=True):
            with suppress(FileNotFoundError):
                if os.lstat(path).st_mtime < cutoff:
                    os.unlink(path)


def _logged(workspace: Workspace) -> set[str]:
    """Returns the blobs that the log still needs. A sealed epic's edits go at once: they may be secret."""
    sql = "SELECT entry FROM versions JOIN epics ON epic = epics.id WHERE coalesce(outcome, ?1) = ?1"
    logged = {blob_of(entry) for (entry,) in workspace.db.rows(sql, EpicOutcome.ABANDONED) if entry}
    sql = "SELECT data, max(id) FROM events WHERE kind IN (?, 'ship', 'epic.start') GROUP BY worktree"
    return logged.union(*(json.loads(data).get("blobs", ()) for data, _ in workspace.db.rows(sql, UNSHIPPED)))

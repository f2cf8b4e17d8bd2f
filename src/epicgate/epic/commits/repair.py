"""Rebuilds a damaged index, and sets a damaged state aside."""

import glob
import shutil
import time
from typing import NamedTuple

from epicgate.epic.commits.index_turn import IndexTurn
from epicgate.epic.damage import check_state
from epicgate.errors import Refused
from epicgate.state.database import StateDamaged
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock
from epicgate.system.names import unique_name
from epicgate.tree import index
from epicgate.tree.changes import changed_from
from epicgate.tree.content import algorithm_of, content_at, read_raw
from epicgate.wording import some


class IndexRebuild(NamedTuple):
    """Describes the damage to an index that was rebuilt, and the staging that was lost with it."""

    damage: str
    kept: str | None  # the damaged index
    unstaged: dict[str, str | None]  # what it could be seen to hold that HEAD does not; None: a deletion
    maybe_unstaged: list[str]  # changed files about which it no longer tells


def repair_index(workspace: Workspace, wait: float | None) -> tuple[IndexRebuild | None, list[str]]:
    """Repairs git's index, and returns the rebuild, if any, with a sentence for each thing mended."""
    turn = IndexTurn(workspace, wait, None)
    with turn.taken():
        return rebuild_if_damaged(workspace, turn), turn.notes


def rebuild_if_damaged(workspace: Workspace, turn: IndexTurn) -> IndexRebuild | None:
    """Rebuilds a damaged index from HEAD, or returns None if the index is sound."""
    repo = workspace.repo
    damage = index.damage(repo)
    if damage is None:
        return None
    kept = index.rebuild(repo, _damaged_suffix())
    head = content_at(repo, repo.head())
    held, whole = index.salvage(read_raw(kept)[1] if kept else b"", algorithm_of(repo))
    unstaged = {
        path: held.get(path)
        for path in sorted({*held, *head} if whole else held)
        if held.get(path) != head.get(path)
    }
    changed = [] if whole else changed_from(workspace.scanner, workspace.scanner.scan().content, head)
    rebuilt = IndexRebuild(damage, kept, unstaged, [path for path in changed if path not in held])
    turn.report(_describe(rebuilt), "index.repaired", kept=kept, unstaged=unstaged)
    return rebuilt


def set_state_aside(workspace: Workspace) -> str:
    """Replaces a damaged state with an empty one, and returns where the damaged one is kept.

    A state from a newer release raises an error, as it does for every command.
    """
    # Of two repairs at once, the second must find the new state, not set it aside as well.
    with FileLock(workspace.state.shared("repair.lock")) as lock:
        workspace.wait_until(lock.take)
        try:
            check_state(workspace.db)
        except StateDamaged as damaged:
            # These are filed by the numbers of runs, which begin again.
            for worktree in ("main", "linked/*"):
                for folder in glob.glob(
                    f"{glob.escape(workspace.state.path)}/worktrees/{worktree}/manifests"
                ):
                    shutil.rmtree(folder, ignore_errors=True)
            kept = workspace.db.set_aside(_damaged_suffix())
            workspace.events.record("state.repaired", f"{damaged.message} Started an empty one.", kept=kept)
            return kept
    raise Refused(
        "The state is not damaged, so it was left as it is.",
        f"To start over, close the epic: {workspace.line('finish', '--abandon', '--reason', 'TEXT')}",
    )


def _describe(rebuilt: IndexRebuild) -> str:
    sentences = [f"Rebuilt the index from HEAD ({rebuilt.damage}). No working file was touched."]
    if rebuilt.unstaged:
        sentences.append(f"Staging was lost for {some(rebuilt.unstaged, 12)}.")
    if rebuilt.maybe_unstaged:
        sentences.append(f"Any staging of these changed files was lost: {some(rebuilt.maybe_unstaged, 12)}.")
    if not rebuilt.unstaged and not rebuilt.maybe_unstaged:
        sentences.append("No sign was found of staging that was lost.")
    if rebuilt.kept:
        sentences.append(f"The damaged index is kept as {rebuilt.kept}")
    return "\n".join(sentences)


def _damaged_suffix() -> str:
    return f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-{unique_name()}"

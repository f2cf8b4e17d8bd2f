"""This module records commits in the event log, and cleans up after a commit that was killed."""

from collections.abc import Iterator
from contextlib import suppress

from epicgate.epic.access import open_board
from epicgate.errors import Unavailable
from epicgate.history import snapshots
from epicgate.state.workspace import Workspace
from epicgate.tree.history import commits_between
from epicgate.tree.index import damage, remove_partials
from epicgate.tree.index_lock import IndexLock, ref_locks
from epicgate.tree.private_index import Draft, take_back
from epicgate.wording import some

_LOOKS = 6
_HELD_SECONDS = 0.5  # a live git holds a ref's lock for milliseconds


def record_commit(
    workspace: Workspace, commit: str, subject: str, card_id: str | None, files: list[str], split: list[str]
) -> None:
    """Logs a commit, and notes it as its card's latest."""
    with workspace.db.transaction():
        if card_id and (board := open_board(workspace)) and (card := board.find(card_id)):
            board.save(card._replace(commit=commit))
        workspace.events.record(
            "commit", f"{commit[:10]} {subject}", card_id, commit=commit, files=files, split=split
        )


def recover(workspace: Workspace, drafts: list[Draft], locked_since: bool) -> Iterator[str]:
    """Cleans up after killed commits, and yields a sentence for each thing that it mended.

    The caller must have the turn at the index, and the killed commit's git must have ended. `locked_since`
    says that index.lock has not been free since the kill.
    """
    repo = workspace.repo
    remove_partials(repo)
    for lock in ref_locks(repo) if workspace.config.epic.remove_stale_index_lock else ():
        if _remove_if_abandoned(workspace, lock):
            yield f"Removed {lock.path}, left by the git of a commit that was killed."
    for draft in drafts:
        # Otherwise HEAD may be anyone's commit by now.
        if locked_since and (found := draft.extra_changes()):
            snapshots.pin(repo, found.commit, "commits-taken-back")
            fate = "was taken back" if take_back(repo, found.commit, found.parent) else "could not be undone"
            yield f"Commit {found.commit[:10]} was killed, also changed {some(found.paths)}, and {fate}."
        if damage(repo):  # it is about to be rebuilt from HEAD
            draft.discard()
        elif landed := draft.close():
            if locked_since:
                with suppress(Unavailable):  # git must be mended even when the state cannot be written
                    _record_killed(workspace, landed)
            yield f"Updated the index for a commit that was killed: {some(landed)}."


def _remove_if_abandoned(workspace: Workspace, lock: IndexLock) -> bool:
    for _ in range(_LOOKS):
        if (seen := lock.stat()) is None:
            break
        earlier = set(lock.possible_holders(seen))
        workspace.pause(_HELD_SECONDS)
        if earlier.isdisjoint(lock.possible_holders(seen)) and lock.remove_if_still(seen):
            return True
    return False


def _record_killed(workspace: Workspace, landed: list[str]) -> None:
    """Logs HEAD, if it changed exactly these files and its command was killed before logging it."""
    repo = workspace.repo
    recorded = {event.data["commit"] for event in workspace.events.read(kind="commit")}
    for commit in commits_between(repo, repo.resolve("HEAD^"), "HEAD"):
        if sorted(commit.files) == landed and commit.id not in recorded:
            record_commit(workspace, commit.id, commit.subject, next(iter(commit.cards), None), landed, [])

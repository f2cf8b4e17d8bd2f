"""This module takes one card's hunks out of the shared files, and puts them back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from epicgate.epic.restore.files import RestoreResult, from_commit, put_back
from epicgate.epic.restore.proofs import RestoreOrigin
from epicgate.epic.shared.files import SharedFiles
from epicgate.errors import Incomplete, some
from epicgate.history import snapshots
from epicgate.state.turns import end_turn, take_turn
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Changes, overlay

_OURS = "(epicgate)"  # holds the turns, and is no card's id
# For each file, the number of the edit that an undo makes and the entry that it leaves. Its event keeps this.
UndoneHunks = Mapping[str, Sequence[Any]]


def without_hunks(workspace: Workspace, files: SharedFiles, card: str) -> Changes:
    """Returns the files without the hunks that are surely this card's, and says what must stay."""
    wanted: Changes = {}
    for path in files.changed_by(card):
        hunks = files.hunks(path)
        if hunks.has_hunk_of(card, certain=False):
            workspace.progress.note(f"Left alone in {path}: lines of which nobody can tell who wrote them.")
        if (builders := hunks.builders(card)) is not None:
            who = f"card {some(sorted(builders))}" if builders else "someone"
            workspace.progress.note(f"Left alone in {path}: lines of card {card} that {who} has built on.")
        wanted[path] = files.prepare(path, hunks.without([card], certain_only=True))
    return _changing(files, wanted)


def undone_hunks(files: SharedFiles, wanted: Changes) -> UndoneHunks:
    return {path: (len(files.edits[path]), entry) for path, entry in wanted.items()}


def with_undone_hunks(files: SharedFiles, undone: UndoneHunks) -> Changes:
    """Returns the files with an undo taken back, as far as it went. Later edits are kept."""
    wanted = {
        path: files.prepare(path, files.hunks(path).reversing(number))
        for path, (number, entry) in undone.items()
        if [edit.entry for edit in files.edits.get(path, [])[number : number + 1]] == [entry]
    }
    return _changing(files, wanted)


def with_lost_hunks(files: SharedFiles, card: str, paths: Iterable[str]) -> Changes:
    return {path: files.prepare(path, files.hunks(path).recovered(card)) for path in paths}


def write_hunks(
    workspace: Workspace, files: SharedFiles, card: str, wanted: Changes, origin: RestoreOrigin
) -> RestoreResult:
    """Writes these versions, unless someone has edited one of the files since they were worked out."""
    if not wanted:
        return RestoreResult([], None, [])
    saved = snapshots.take(workspace.repo, overlay({}, wanted), "restored", f"Card {card}: {origin} of hunks")
    restores = from_commit(workspace, saved.commit, f"the {origin} of {card}'s hunks", sorted(wanted), origin)
    try:
        for path in sorted(wanted):
            take_turn(workspace.state, path, _OURS)
        now = workspace.scanner.entries(workspace.scanner.stamps(wanted))
        if moved := [path for path in wanted if now.get(path) != files.edits[path][-1].entry]:
            raise Incomplete(
                f"Someone changed {some(moved)} just now, so it was left as it is.", "Run the command again."
            )
        return put_back(workspace, restores, card)
    finally:
        for path in wanted:
            end_turn(workspace.state, path, _OURS)


def _changing(files: SharedFiles, wanted: Changes) -> Changes:
    return {path: entry for path, entry in wanted.items() if entry != files.edits[path][-1].entry}

"""Makes upstream's changes part of what the epic began with, so that nothing takes them for its work."""

from epicgate.config.source import FILE_NAME
from epicgate.history import snapshots
from epicgate.history.checkouts import checked_out_files
from epicgate.history.merge import merged, merged_entry
from epicgate.history.store import Store
from epicgate.state.records import MOVED, Board
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Changes, blob_of, content_at, differing, overlay
from epicgate.tree.history import commits_between, descends_from, made_here


def move_start(workspace: Workspace, board: Board, theirs: str) -> None:
    """Moves the epic's base, its first snapshot and its agreed rules up to a commit that HEAD now has."""
    repo, epic = workspace.repo, board.epic
    if epic.base and descends_from(repo, theirs, epic.base):
        return
    fork = repo.attempt("merge-base", epic.base or "", theirs).stdout.decode().strip() or None
    # The epic's own commits may come back this way. They stay its work, or it could silence a test.
    ours, cards = made_here(repo), {card.id for card in board.cards()}
    arrived = commits_between(repo, fork, theirs)
    own = {
        path for each in arrived if each.id in ours or cards.intersection(each.cards) for path in each.files
    }
    paths = sorted(set(differing(content_at(repo, fork), content_at(repo, theirs))) - own)
    old, new = checked_out_files(repo, fork, paths), checked_out_files(repo, theirs, paths)
    start, changes = content_at(repo, epic.snapshot), Changes()
    for path in paths:
        merges, entry = merged_entry(repo, path, old[path], start.get(path), new[path], union=True)
        changes[path] = entry if merges else new[path]
    moved = snapshots.take(repo, overlay(start, changes), epic.refs("start"), f"Epic {epic.name}: sync")
    # If the epic began on commits of the branch's own, the merge holds both those and upstream's.
    parents = repo.git("rev-parse", "HEAD^@").split()
    base = epic.base if own else repo.head() if parents == [epic.base, theirs] else theirs
    if base:
        snapshots.pin(repo, base, epic.refs("base"))
    with workspace.db.transaction():
        workspace.events.record(MOVED, f"to {theirs[:10]}", base=epic.base, snapshot=epic.snapshot)
        workspace.db.write(
            "UPDATE epics SET base = ?, snapshot = ? WHERE id = ?", base, moved.commit, epic.id
        )
        if FILE_NAME in paths:
            sides = (old[FILE_NAME], new[FILE_NAME])
            _move_rules(workspace, epic.id, *(Store(repo).read(blob_of(e)) if e else b"" for e in sides))


def _move_rules(workspace: Workspace, epic: int, old: bytes, new: bytes) -> None:
    row = workspace.db.row("SELECT source FROM epic_rules WHERE epic = ?", epic)
    if row and (rules := merged(workspace.repo, old, row["source"], new)):
        workspace.db.write("UPDATE epic_rules SET source = ? WHERE epic = ?", rules, epic)

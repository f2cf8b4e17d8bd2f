"""This module puts one card's files back to where the card began, and touches nobody else's."""

import os

from epicgate.epic.access import refuse_if_blocked
from epicgate.epic.ownership import holders
from epicgate.epic.records import Board, Card, CardStatus
from epicgate.epic.restore.files import FileToRestore, RestoreResult, from_commit, put_back, refuse_obstacles
from epicgate.epic.restore.own_work import without_work
from epicgate.epic.restore.proofs import RestoreOrigin
from epicgate.epic.shared.files import SharedFiles
from epicgate.epic.shared.paths import look_at_shared
from epicgate.epic.shared.restoring import undone_hunks, with_undone_hunks, without_hunks, write_hunks
from epicgate.epic.versions import journal_of
from epicgate.epic.work import owned, save_work, work_of
from epicgate.errors import Invalid, Refused, some
from epicgate.history import snapshots
from epicgate.state.events import Event
from epicgate.state.journal import How
from epicgate.state.workspace import Workspace
from epicgate.tree.content import SUBMODULE, Changes, Content, content_at, differing, overlay


def undo(workspace: Workspace, board: Board, card_id: str) -> tuple[Card, RestoreResult]:
    """Takes the card's own work out of its files, after saving it. A done card becomes dropped."""
    card = board.card(card_id)
    refuse_if_blocked(workspace, board, card)
    present = workspace.scanner.scan().content
    if card.status == CardStatus.ACTIVE:
        save_work(workspace, board, card, present, "undo")
        card = board.card(card_id)
    latest = _whole_work(workspace, board, card)
    work = work_of(workspace, card._replace(latest=latest))
    paths = [
        path for path, entry in work.items() if not (entry or present.get(path, "")).startswith(SUBMODULE)
    ]
    unignored = _newly_unignored(workspace, board, card, paths, present)
    paths = [path for path in paths if path not in unignored]
    if card.began is None or (card.undone and not card.undoing and not card.working):
        return card, RestoreResult([], None, [])
    shared = look_at_shared(workspace, card, present)
    hunks = without_hunks(workspace, shared, card.id) if shared else {}
    undone = {**(_last_undo(workspace, board, card).data.get("hunks", {}) if card.undoing else {})}
    undone |= undone_hunks(shared, hunks) if shared else {}
    if paths or undone:
        _refuse_if_built_on(workspace, board, card, paths)
    target, paths = _target(workspace, board, card, paths, present) if paths else (card.began, [])
    if not paths and not undone:
        return card, RestoreResult([], None, [])
    _refuse_if_edited(workspace, card, paths, present, content_at(workspace.repo, latest), target)
    wanted = from_commit(workspace, target, f"where {card.id} began", paths, origin=RestoreOrigin.UNDO)
    refuse_obstacles(workspace, [each.original for each in wanted])
    # Recorded before any file changes, so that after a kill it can be run again, or redone, whole.
    with workspace.db.transaction():
        card = board.card(card_id)
        was = _last_undo(workspace, board, card).data["was"] if card.undoing else card.status
        # With its work gone, it is not done, and the cards that come after it must not start.
        status = CardStatus.DROPPED if card.status == CardStatus.DONE else card.status
        workspace.events.record(
            "card.undo",
            some([*paths, *undone]),
            card.id,
            files=paths,
            was=was,
            snapshot=latest,
            target=target,
            hunks=undone,
        )
        board.save(card._replace(status=status, undone=latest, undoing=True))
    restored = _write(workspace, card, wanted, shared, hunks)
    with workspace.db.transaction():
        journal = journal_of(workspace, board)
        journal.mark([*paths, *undone], How.FORGOTTEN, card.id)
        return board.save(board.card(card_id)._replace(undoing=False)), restored


def redo(workspace: Workspace, board: Board, card_id: str) -> tuple[Card, RestoreResult]:
    """Takes back the card's last undo, even one that was cut short."""
    card = board.card(card_id)
    if card.undone is None or card.began is None:
        raise Invalid(
            f"Card {card.id} has no undo to take back.", f"See: {workspace.line('log', '--card', card.id)}"
        )
    refuse_if_blocked(workspace, board, card)
    undone = _last_undo(workspace, board, card).data
    paths = card.globs.select(undone["files"])  # it may have been amended since
    if not paths and not undone.get("hunks"):
        raise Invalid(
            f"Card {card.id} no longer owns the files that were undone.",
            f"Their snapshot is named in: {workspace.line('log', '--card', card.id, '--json')}",
        )
    _refuse_if_built_on(workspace, board, card, paths)
    present, left = (
        workspace.scanner.scan().content,
        content_at(workspace.repo, undone.get("target", card.began)),
    )
    _refuse_if_edited(workspace, card, paths, present, left, card.undone)
    wanted = from_commit(workspace, card.undone, f"{card.id}'s work", paths, RestoreOrigin.UNDO)
    shared = look_at_shared(workspace, card, present)
    hunks = with_undone_hunks(shared, undone.get("hunks", {})) if shared else {}
    with workspace.db.transaction():
        board.save(board.card(card_id)._replace(undoing=True))
    restored = _write(workspace, card, wanted, shared, hunks)
    with workspace.db.transaction():
        card = board.card(card_id)
        was_done = (card.status, undone["was"]) == (CardStatus.DROPPED, CardStatus.DONE)
        status = CardStatus.DONE if was_done else card.status
        workspace.events.record("card.redo", some([*paths, *hunks]), card.id, files=paths)
        return board.save(
            card._replace(status=status, latest=card.undone, undone=None, undoing=False)
        ), restored


def _write(
    workspace: Workspace, card: Card, wanted: list[FileToRestore], shared: SharedFiles | None, hunks: Changes
) -> RestoreResult:
    """Writes the card's own files, and then the shared ones."""
    restored = put_back(workspace, wanted, card.id) if wanted else RestoreResult([], None, [])
    return (
        restored.plus(workspace, write_hunks(workspace, shared, card.id, hunks, RestoreOrigin.UNDO))
        if shared
        else restored
    )


def _last_undo(workspace: Workspace, board: Board, card: Card) -> Event:
    return workspace.events.read(epic=board.epic.id, kind="card.undo", card=card.id)[-1]


def _whole_work(workspace: Workspace, board: Board, card: Card) -> str | None:
    """Returns a snapshot of the card's work, with the part that an unfinished undo has already taken out."""
    if not card.undoing or card.undone == card.latest:
        return card.latest
    repo, unfinished = workspace.repo, _last_undo(workspace, board, card).data
    latest, target, undone = (
        content_at(repo, each) for each in (card.latest, unfinished["target"], card.undone)
    )
    taken_out = {
        path: undone.get(path) for path in unfinished["files"] if latest.get(path) == target.get(path)
    }
    whole = overlay(latest, taken_out)
    return snapshots.take(repo, whole, board.epic.refs("cards"), f"Card {card.id}: undo").commit


def _target(
    workspace: Workspace, board: Board, card: Card, paths: list[str], present: Content
) -> tuple[str, list[str]]:
    """Returns a snapshot of the files without the card's work, and those of the paths that it answers for."""
    assert card.began
    files, entangled, unsaved = without_work(workspace, board, card, paths, present)
    began = content_at(workspace.repo, card.began)
    if card.undoing:  # what the unfinished undo wrote is nobody's edit
        unfinished = _last_undo(workspace, board, card).data
        target = content_at(workspace.repo, unfinished["target"])
        files |= {path: target.get(path) for path in set(paths).intersection(unfinished["files"])}
    # Once a file is as it began, whoever put it so has chosen to give up the other edit.
    files |= {path: began.get(path) for path in entangled if present.get(path) == began.get(path)}
    if entangled := [path for path in entangled if path not in files]:
        raise _edited(workspace, card, entangled, card.began, began)
    if unsaved:
        workspace.progress.note(
            f"Left alone, since no copy from before card {card.id} exists: {some(unsaved)}"
        )
    if all(entry == began.get(path) for path, entry in files.items()):
        return card.began, sorted(files)
    message = f"Card {card.id}: began, with others' edits"
    return snapshots.take(
        workspace.repo, overlay({}, files), board.epic.refs("cards"), message
    ).commit, sorted(files)


def _newly_unignored(
    workspace: Workspace, board: Board, card: Card, paths: list[str], present: Content
) -> set[str]:
    """Returns the files that are older than the card, and look new only because a .gitignore changed."""
    began = content_at(workspace.repo, card.began)
    if not paths or not any(os.path.basename(path) == ".gitignore" for path in differing(began, present)):
        return set()
    claimed_at = workspace.events.read(epic=board.epic.id, kind="card.claim", card=card.id)[0].at
    new = [path for path in paths if path in present and path not in began]
    old = {path for path in new if os.lstat(workspace.repo.absolute(path)).st_ctime < claimed_at}
    if old:
        workspace.progress.note(f"Left alone, as older than card {card.id}: {some(sorted(old))}")
    return old


def _refuse_if_built_on(workspace: Workspace, board: Board, card: Card, paths: list[str]) -> None:
    """Raises Refused if a later card changed these files, or began work that is ordered after this card."""
    builders = {other.id: other for other in holders(board, paths, besides=card.id).values()}
    for other in board.cards():
        gone = other.undone and not other.working
        if other.id == card.id or other.began is None or gone or other.claimed < card.claimed:
            continue
        in_its_files = other.globs.select(paths) and work_of(workspace, other).keys() & paths
        follows = card.id in other.after and (
            other.status in (CardStatus.ACTIVE, CardStatus.BLOCKED) or work_of(workspace, other)
        )
        if in_its_files or follows:
            builders[other.id] = other
    if builders:
        last = max(builders.values(), key=lambda other: other.claimed)
        drop = (
            f"{workspace.line('card.drop', last.id)} && "
            if last.status in (CardStatus.ACTIVE, CardStatus.BLOCKED)
            else ""
        )
        raise Refused(
            f"Card {some(builders)} built on {card.id}'s files, and would be harmed.",
            f"Undo the later card first: {drop}{workspace.line('card.undo', last.id)}",
            card=card.id,
        )


def _refuse_if_edited(
    workspace: Workspace, card: Card, paths: list[str], present: Content, left: Content, target: str
) -> None:
    """Refuses a file that is neither as the card `left` it nor as in `target`: someone else edited it."""
    wanted = content_at(workspace.repo, target)
    changed = set(differing(owned(card, left), owned(card, present)))
    if edited := [path for path in paths if path in changed and present.get(path) != wanted.get(path)]:
        raise _edited(workspace, card, edited, target, wanted)


def _edited(workspace: Workspace, card: Card, edited: list[str], target: str, wanted: Content) -> Refused:
    there = [path for path in edited if path in wanted]
    line = workspace.line("restore", "--source", target[:12], *workspace.path_flags(there))
    return Refused(
        f"{some(edited)} changed after card {card.id} left it, and that edit is not the card's.",
        f"To replace it anyway, keeping a copy: {line}" if there else "Move that file aside, then try again.",
        card=card.id,
    )

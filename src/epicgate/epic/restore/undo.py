"""This module puts one card's files back to where the card began, and touches nobody else's."""

import os

from epicgate.epic.access import refuse_if_blocked
from epicgate.epic.ownership import holders
from epicgate.epic.records import Board, Card, CardStatus
from epicgate.epic.restore.files import RestoreResult, from_commit, put_back
from epicgate.epic.restore.proofs import RestoreOrigin
from epicgate.epic.work import owned, save_work, work_of
from epicgate.errors import Invalid, Refused, some
from epicgate.state.workspace import Workspace
from epicgate.tree.content import SUBMODULE, Content, content_at, differing


def undo(workspace: Workspace, board: Board, card_id: str) -> tuple[Card, RestoreResult]:
    """Restores the files that the card changed, after saving its work. A done card becomes dropped."""
    card = board.card(card_id)
    refuse_if_blocked(workspace, board, card)
    present = workspace.scanner.scan().content
    latest = (
        save_work(workspace, board, card, present, "undo")
        if card.status == CardStatus.ACTIVE
        else card.latest
    )
    work = work_of(workspace, card._replace(latest=latest))
    paths = [
        path for path, entry in work.items() if not (entry or present.get(path, "")).startswith(SUBMODULE)
    ]
    unignored = _newly_unignored(workspace, board, card, paths, present)
    paths = [path for path in paths if path not in unignored]
    if card.began is None or not paths or (card.undone and card.status != CardStatus.ACTIVE):
        return card, RestoreResult([], None, [])
    _refuse_if_built_on(workspace, board, card, paths)
    _refuse_if_edited(workspace, card, paths, present, content_at(workspace.repo, latest), card.began)
    wanted = from_commit(workspace, card.began, f"where {card.id} began", paths, origin=RestoreOrigin.UNDO)
    restored = put_back(workspace, wanted, card.id)
    with workspace.db.transaction():
        card = board.card(card_id)
        # With its work gone, it is not done, and the cards that come after it must not start.
        status = CardStatus.DROPPED if card.status == CardStatus.DONE else card.status
        workspace.events.record(
            "card.undo", some(paths), card.id, files=paths, was=card.status, snapshot=latest
        )
        return board.save(card._replace(status=status, undone=latest)), restored


def redo(workspace: Workspace, board: Board, card_id: str) -> tuple[Card, RestoreResult]:
    """Takes back the card's last undo."""
    card = board.card(card_id)
    undos = workspace.events.read(epic=board.epic.id, kind="card.undo", card=card.id)
    if card.undone is None or card.began is None or not undos:
        raise Invalid(
            f"Card {card.id} has no undo to take back.", f"See: {workspace.line('log', '--card', card.id)}"
        )
    refuse_if_blocked(workspace, board, card)
    paths = card.globs.select(undos[-1].data["files"])  # it may have been amended since
    if not paths:
        raise Invalid(
            f"Card {card.id} no longer owns the files that were undone.",
            f"Their snapshot is named in: {workspace.line('log', '--card', card.id, '--json')}",
        )
    _refuse_if_built_on(workspace, board, card, paths)
    present = workspace.scanner.scan().content
    _refuse_if_edited(workspace, card, paths, present, content_at(workspace.repo, card.began), card.undone)
    restored = put_back(
        workspace,
        from_commit(workspace, card.undone, f"{card.id}'s work", paths, RestoreOrigin.UNDO),
        card.id,
    )
    with workspace.db.transaction():
        card = board.card(card_id)
        status = (
            CardStatus.DONE
            if (card.status, undos[-1].data["was"]) == (CardStatus.DROPPED, CardStatus.DONE)
            else card.status
        )
        workspace.events.record("card.redo", some(paths), card.id, files=paths)
        return board.save(card._replace(status=status, latest=card.undone, undone=None)), restored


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
        there = [path for path in edited if path in wanted]
        line = workspace.line("restore", "--source", target[:12], *workspace.path_flags(there))
        raise Refused(
            f"{some(edited)} changed after card {card.id} left it, and that edit is not the card's.",
            f"To replace it anyway, keeping a copy: {line}"
            if there
            else "Move that file aside, then try again.",
            card=card.id,
        )

"""Finds a card's work in the history, and saves it."""

from epicgate.history import snapshots
from epicgate.history.log import EDITS, Kind, Log, Version
from epicgate.history.work import History
from epicgate.state.records import Board, Card, CardStatus, open_epic
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Changes, Content, content_at, differing, digest, only, overlay


def history_of(workspace: Workspace, present: Content | None = None) -> History:
    """Returns the history of the open epic, brought up to date."""
    epic = open_epic(workspace.db, workspace.repo.worktree)
    assert epic, "a card belongs to an open epic"
    return History(workspace, Board(workspace.db, epic), present)


def log_of(board: Board) -> Log:
    return Log(board.db, board.epic.worktree, board.epic.id)


def owned(card: Card, content: Content) -> Content:
    """Returns the part of `content` that the card owns."""
    return only(content, card.globs.select(content))


def card_digest(workspace: Workspace, card: Card, present: Content) -> str:
    """Returns a digest of all that a narrow of this card depends on: its files, its claim and epic.toml.

    Of a file that it does not own, only its own edits count, so that a sibling's does not undo its pass.
    """
    history, edits = history_of(workspace, present), {}
    for path in history.versions(p for p in history.log.paths(card.id) if not card.globs.matches(p)):
        # The log may have gone further than the scan.
        scanned = [each.id for each in history.changes(path) if each.entry == present.get(path)]
        if own := history.changes_by(card.id, path):
            edits[path] = [each.entry for each in own if scanned and each.id <= scanned[-1]] or present.get(
                path
            )
    return digest({**owned(card, present), **edits, "": (card.claimed, card.owns, workspace.config_source)})


def work_of(history: History, card: Card, as_left: bool = False) -> Changes:
    """Returns the card's own files that it changed, as they are now or else as it left them."""
    paths = card.globs.select(history.files_of(card.id)) if card.owns else []
    return {p: history.changes_by(card.id, p)[-1].entry if as_left else history.present.get(p) for p in paths}


def uncommitted_work(history: History) -> dict[Card, list[str]]:
    """Returns each automatic card that has lines which HEAD lacks, with their files."""
    cards = (card for card in history.board.cards() if card.agent and card.status != CardStatus.DROPPED)
    files = {card: sorted(history.only([card.id], history.recorder.head)) for card in cards}
    return {card: paths for card, paths in files.items() if paths}


def save_work(workspace: Workspace, board: Board, card: Card, present: Content, occasion: str) -> str:
    """Marks the card's changes as saved, so that they are missed if they go, and snapshots its files."""
    history = History(workspace, board, present)
    files, saved = owned(card, present), card.latest
    if saved is None or content_at(workspace.repo, saved) != files:
        saved = _snapshot(workspace, board, card, files, occasion)
    paths = history.files_of(card.id, unlisted=True)
    own = ([each for each in history.changes(path) if card.id in each.authors] for path in paths)
    unsaved = [versions[-1].id for versions in own if versions and not versions[-1].saved_by]
    if unsaved or saved != card.latest:
        with workspace.db.transaction():
            # Once a card has stopped, its files may hold a later card's work.
            if (card := board.card(card.id)).working:
                history.log.mark_saved(card.id, unsaved)
                if saved != card.latest:
                    board.save(card._replace(latest=saved))
                    workspace.events.record("card.snapshot", f"{occasion}: {saved}", card.id, commit=saved)
    return saved


def with_gained_files(workspace: Workspace, board: Board, before: Card, card: Card, present: Content) -> Card:
    """Gives the card what has changed since its claim in the files that it did not own `before`.

    What another card did there, and finished, stays that card's. Call it in a transaction.
    """
    if card.began is None:
        return card
    began = content_at(workspace.repo, card.began)
    gained = [path for path in card.globs.select({*began, *present}) if not before.globs.matches(path)]
    if card.working:
        _adopt(History(workspace, board, present), card, gained, began)
    if not gained:
        return card
    # Left out, they would look deleted. This also copies the big ones, which the claim did not.
    last = content_at(workspace.repo, card.latest) if card.latest else owned(card, began)
    files = overlay(last, only(present if card.working else began, gained))
    return card._replace(latest=_snapshot(workspace, board, card, files, "widened"))


def _snapshot(workspace: Workspace, board: Board, card: Card, files: Content, occasion: str) -> str:
    return snapshots.take(
        workspace.repo, files, board.epic.refs("cards"), f"Card {card.id}: {occasion}"
    ).commit


def _adopt(history: History, card: Card, paths: list[str], began: Content) -> None:
    log, working = history.log, {other.id for other in history.recorder.working}
    claims = log.operations(Kind.CLAIM, card=card.id)
    since = min((each.since for each in claims if each.data.get("event") == card.claimed), default=0)
    logged = log.versions(paths)
    found = log.begin(Kind.OUTSIDE, ended=True)
    own = Version(None, (card.id,), (card.id,), card.id, operation=found.id)
    for path in paths:
        if path not in logged and began.get(path) != history.start.get(path):
            log.save(path, Version(began.get(path), operation=found.id))
        if path not in logged and began.get(path) != history.present.get(path):
            log.save(path, own._replace(entry=history.store.save(path)))
        for version in logged.get(path, ()):
            loose = not version.cards or version.holder in working - {card.id}
            if version.id > since and loose and version.kind in (Kind.OUTSIDE, Kind.PROGRAM, *EDITS):
                log.save(path, own._replace(entry=version.entry, committed=version.committed, id=version.id))


def changed_before_claim(history: History, card: Card) -> list[str]:
    """Returns the card's files that changed in this epic before it began, other than by a done card."""
    accounted = {card.id, *(other.id for other in history.board.cards(CardStatus.DONE))}

    def is_unchecked(version: Version) -> bool:
        return version.kind != Kind.PULL and accounted.isdisjoint(version.cards)

    paths = history.versions(card.globs.select(differing(history.start, history.present)))
    return [path for path in paths if history.less(path, is_unchecked).entry != history.newest([path])[path]]

"""This module compares the cards' saved work with the tree, and words what is missing."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import groupby

from epicgate.epic.losses.authors import attributed, with_formatting
from epicgate.epic.losses.judge import Loss, LossKind, losses_in, may_hold_losses
from epicgate.epic.losses.lines import Lines, lines_of, wording_of
from epicgate.epic.records import HOLDING, Board, Card, CardStatus
from epicgate.epic.shared.paths import look_at_shared
from epicgate.epic.versions import journal_of, note_older_cards
from epicgate.errors import some
from epicgate.history.store import Store
from epicgate.state.journal import LOOKS, How, Version
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content, Entry, blob_of, content_at, read_raw
from epicgate.tree.files import GONE
from epicgate.tree.listing import ignored
from epicgate.tree.stamps import unpack

_LARGEST_TEXT = 8 << 20  # bytes; a larger file is compared whole


def find_losses(
    workspace: Workspace, board: Board, present: Content, card_id: str | None = None, past: bool = False
) -> list[Loss]:
    """Returns the losses of one card, or of all but the dropped ones.

    An unsure loss that a card's own worker may have meant ends when that card is done, unless `past` is set.
    """
    asked = [board.card(card_id)] if card_id else board.cards()
    cards = {card.id: card for card in asked if card.began and card.status != CardStatus.DROPPED}
    if not all(card.journaled for card in cards.values()):
        note_older_cards(workspace, board)
    paths = journal_of(workspace, board).paths(card_id) if card_id else None
    suspects = {
        path: history
        for path, history in histories_to_now(workspace, board, present, paths).items()
        if may_hold_losses(history)
    }
    entries = {version.entry for history in suspects.values() for version in history}
    texts = Store(workspace.repo).read_small({blob_of(entry) for entry in entries if entry}, _LARGEST_TEXT)
    for path, history in suspects.items():
        if (now := history[-1].entry) and blob_of(now) not in texts:
            texts |= _read_present(workspace, path, now)

    @cache
    def lines(entry: Entry | None) -> Lines:
        return lines_of(texts.get(blob_of(entry)), blob_of(entry)) if entry else frozenset()

    @cache
    def wording(entry: Entry | None) -> bytes | None:
        return wording_of(texts.get(blob_of(entry)), blob_of(entry)) if entry else None

    found = [
        loss
        for path, history in suspects.items()
        for loss in losses_in(path, with_formatting(history, wording), lines)
        if (card := cards.get(loss.card)) and card.globs.matches(path)
    ]
    found = _unless_ignored(workspace, cards, _unless_moved(workspace, board, present, found))
    if cards and (shared := look_at_shared(workspace, next(iter(cards.values())), present)):
        found += [loss for loss in shared.losses() if loss.card in cards]
    found = [loss for loss in found if past or cards[loss.card].working or loss.suspect != loss.card]
    return sorted(found, key=lambda loss: (loss.card, loss.path))


def lost_work(workspace: Workspace, board: Board | None, present: Content) -> list[Loss]:
    """Returns the losses that stop the seal."""
    found = find_losses(workspace, board, present) if board else []
    return [loss for loss in found if loss.kind == LossKind.LOST]


def histories_to_now(
    workspace: Workspace, board: Board, present: Content, paths: Iterable[str] | None
) -> dict[str, list[Version]]:
    """Returns the attributed history of these files, or of all that have one, up to the present version."""
    journal, scanner = journal_of(workspace, board), workspace.scanner
    histories = journal.histories(paths)
    for path in board.shared.select(histories):
        del histories[path]
    # Read again, and after the journal: an edit since the scan would look like a step back.
    stamps = scanner.stamps(histories)
    now = scanner.entries(stamps)
    working = [card for card in board.cards(*HOLDING) if card.working] if histories else []
    holders = {path: card.id for card in working for path in card.globs.select(histories)}
    began = cache(lambda card_id: content_at(workspace.repo, board.card(card_id).began))
    for path, history in histories.items():
        if history[0].how not in LOOKS and history[0].card:
            history.insert(0, Version(began(history[0].card).get(path), How.CLAIMED, history[0].card))
        if path not in holders:
            history.append(Version(history[-1].entry, How.RELEASED))
        sparse = path not in now and path in present and path in scanner.scan().absent
        history.append(Version(present[path] if sparse else now.get(path), How.FOUND, holders.get(path)))
    return {path: attributed(history, journal.is_hooked) for path, history in histories.items()}


def describe(workspace: Workspace, losses: Iterable[Loss]) -> list[str]:
    """Returns a sentence and the next step for each card and kind of loss."""
    sentences = []
    ordered = sorted(losses, key=lambda loss: (list(LossKind).index(loss.kind), loss.card))
    for (card, kind), group in groupby(ordered, lambda loss: (loss.card, loss.kind)):
        paths = list(dict.fromkeys(loss.path for loss in group))
        named, recover = some(paths, 10), workspace.line("card.recover", card)
        these = workspace.line("card.recover", card, *workspace.path_flags(paths[:10]))
        sentences.append(
            {
                LossKind.LOST: f"Card {card}'s work in {named} is lost. Bring it back: {recover}",
                LossKind.UNSURE: f"Card {card}'s saved edit of {named} is gone from the tree. "
                f"Unless that was meant: {these}",
                LossKind.ALTERED: f"Someone else changed some of card {card}'s lines in {named}.",
            }[kind]
        )
    return sentences


def loss_warnings(workspace: Workspace, board: Board, card: Card, present: Content) -> list[str]:
    """Returns what a card's commands say of its losses."""
    return describe(workspace, find_losses(workspace, board, present, card.id))


def _read_present(workspace: Workspace, path: str, entry: Entry) -> dict[str, bytes]:
    stamp = workspace.scanner.stamps([path]).get(path)
    with suppress(*GONE):
        if stamp and unpack(stamp).size <= _LARGEST_TEXT:
            return {blob_of(entry): read_raw(workspace.repo.absolute(path))[1]}
    return {}


def _unless_ignored(workspace: Workspace, cards: dict[str, Card], losses: list[Loss]) -> list[Loss]:
    """Makes a loss unsure if git ignores the file and only the hook saved it, as it saves a log."""
    unseen = ignored(workspace.repo, [loss.path for loss in losses]) if losses else ()
    return [
        loss._replace(kind=LossKind.UNSURE, suspect=loss.card)
        if loss.path in unseen and loss.path not in content_at(workspace.repo, cards[loss.card].latest)
        else loss
        for loss in losses
    ]


def _unless_moved(workspace: Workspace, board: Board, present: Content, losses: list[Loss]) -> list[Loss]:
    """Makes a missing file a mere alteration, if its very bytes are now in a new file of nobody's."""
    missing = {loss.saved for loss in losses if loss.found is None}
    copies = {path: entry for path, entry in present.items() if entry in missing} if missing else {}
    if not copies:
        return losses
    known = {*journal_of(workspace, board).paths(), *content_at(workspace.repo, board.epic.snapshot)}
    moved = {entry for path, entry in copies.items() if path not in known}
    return [
        loss._replace(kind=LossKind.ALTERED) if loss.found is None and loss.saved in moved else loss
        for loss in losses
    ]

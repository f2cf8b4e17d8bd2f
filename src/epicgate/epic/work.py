"""A card's work: how its files differ from where it began, and the snapshots that keep it."""

from collections.abc import Iterable

from epicgate.config.globs import Globs
from epicgate.epic.records import Board, Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.tree import snapshots
from epicgate.tree.content import Changes, Content, content_at, differing, digest, only, overlay


def owned(card: Card, content: Content) -> Content:
    return only(content, card.globs.select(content))


def card_digest(workspace: Workspace, card: Card, present: Content) -> str:
    """Names all that a passing narrow of this card was about."""
    return digest({**owned(card, present), "": (card.began, workspace.config_source)})


def work_of(workspace: Workspace, card: Card, present: Content | None = None) -> Changes:
    """As in `present`, or else in the card's last snapshot."""
    if card.began is None or (present is None and card.latest is None):
        return {}
    now = owned(card, content_at(workspace.repo, card.latest) if present is None else present)
    return {
        path: now.get(path) for path in differing(owned(card, content_at(workspace.repo, card.began)), now)
    }


def save_work(workspace: Workspace, board: Board, card: Card, present: Content, occasion: str) -> str:
    """Snapshots the card's files, untracked ones too, unless its last snapshot already holds these bytes."""
    files = owned(card, present)
    if card.latest and content_at(workspace.repo, card.latest) == files:
        return card.latest
    saved = snapshots.take(workspace.repo, files, board.epic.refs("cards"), f"Card {card.id}: {occasion}")
    with workspace.db.transaction():
        # Once a card has stopped, its files may hold a later card's work, which must not pass for its own.
        if (card := board.card(card.id)).working:
            board.save(card._replace(latest=saved.commit))
            workspace.events.record(
                "card.snapshot", f"{occasion}: {saved.commit}", card.id, commit=saved.commit
            )
    return saved.commit


def with_gained_files(workspace: Workspace, board: Board, before: Card, card: Card, present: Content) -> Card:
    """The card, once its snapshots take in the files that it has come to own since `before`."""
    if card.began is None:
        return card
    card = card._replace(began=updated_start(workspace, board, card, present, card.claimed, before.globs))
    began = owned(card, content_at(workspace.repo, card.began))
    gained = {path: entry for path, entry in began.items() if not before.globs.matches(path)}
    if card.latest is None or not gained:
        return card
    files = overlay(content_at(workspace.repo, card.latest), gained)  # left out, they would look deleted
    saved = snapshots.take(workspace.repo, files, board.epic.refs("cards"), f"Card {card.id}: widened")
    return card._replace(latest=saved.commit)


def changed_before_claim(workspace: Workspace, board: Board, card: Card) -> list[str]:
    """Its files that had changed in this epic before it began, other than by a card that is done."""
    began = owned(card, content_at(workspace.repo, card.began))
    paths = set(differing(owned(card, content_at(workspace.repo, board.epic.snapshot)), began))
    for other in board.cards(CardStatus.DONE) if paths else ():
        if theirs := other.globs.select(paths):
            work = work_of(workspace, other)
            paths -= {path for path in theirs if path in work and work[path] == began.get(path)}
    return sorted(paths)


def done_work(workspace: Workspace, cards: Iterable[Card]) -> Changes:
    """All that these finished cards changed, the later over the earlier."""
    changes: Changes = {}
    for card in sorted(cards, key=lambda card: card.closed):
        changes |= work_of(workspace, card)
    return changes


def updated_start(
    workspace: Workspace, board: Board, card: Card, present: Content, since: int, besides: Globs | None = None
) -> str | None:
    """Where a card that has already begun begins now, when it reopens or comes to own more.

    What other cards left in its files after the event `since` is theirs: not its to prove, nor to undo.
    """
    theirs: Changes = {}
    later = (other for other in board.cards() if other.id != card.id and other.closed > since)
    for other in sorted(later, key=lambda other: other.closed):
        work = {} if other.working else work_of(workspace, other)
        for path in card.globs.select(work):
            # A dropped card's work may have been taken back, by an undo or by hand.
            stands = other.status != CardStatus.DROPPED or work[path] == present.get(path)
            if stands and not (besides and besides.matches(path)):
                theirs[path] = work[path]
    if not theirs:
        return card.began
    content = overlay(content_at(workspace.repo, card.began), theirs)
    return snapshots.take(workspace.repo, content, board.epic.refs("cards"), f"Card {card.id}: began").commit

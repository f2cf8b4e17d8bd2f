"""This module finds a card's work, which is how its files differ from where it began, and snapshots it."""

from collections.abc import Iterable

from epicgate.config.globs import Globs
from epicgate.epic.records import Board, Card, CardStatus
from epicgate.epic.shared.paths import look_at_shared
from epicgate.history import snapshots
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Changes, Content, content_at, differing, digest, only, overlay


def owned(card: Card, content: Content) -> Content:
    """Returns the part of `content` that the card owns."""
    return only(content, card.globs.select(content))


def card_digest(workspace: Workspace, card: Card, present: Content) -> str:
    """Returns a digest of all that a narrow of this card depends on: its files, its claim and epic.toml."""
    shared = look_at_shared(workspace, card, present)
    edits = shared.edits_by(card.id) if shared else {}
    return digest({**owned(card, present), **edits, "": (card.claimed, card.owns, workspace.config_source)})


def work_of(workspace: Workspace, card: Card, present: Content | None = None) -> Changes:
    """Returns the card's changes since it began, as they are in `present` or else in its last snapshot."""
    if card.began is None or (present is None and card.latest is None):
        return {}
    now = owned(card, content_at(workspace.repo, card.latest) if present is None else present)
    return {
        path: now.get(path) for path in differing(owned(card, content_at(workspace.repo, card.began)), now)
    }


def save_work(workspace: Workspace, board: Board, card: Card, present: Content, occasion: str) -> str:
    """Snapshots the card's files, untracked ones too, unless its last snapshot already holds these bytes."""
    from epicgate.epic.pulls import follow_pulls
    from epicgate.epic.versions import note_older_cards, note_snapshot

    if not card.journaled:
        note_older_cards(workspace, board)
    card = follow_pulls(workspace, board, card)
    files, last = owned(card, present), content_at(workspace.repo, card.latest or card.began)
    if card.latest and last == files:
        note_snapshot(workspace, board, card.id, last, files)
        return card.latest
    saved = snapshots.take(workspace.repo, files, board.epic.refs("cards"), f"Card {card.id}: {occasion}")
    # First, so that after a kill the next snapshot still finds these files changed.
    note_snapshot(workspace, board, card.id, owned(card, last), saved.content)
    with workspace.db.transaction():
        # Once a card has stopped, its files may hold a later card's work, which must not pass for its own.
        if (card := board.card(card.id)).working:
            board.save(card._replace(latest=saved.commit))
            workspace.events.record(
                "card.snapshot", f"{occasion}: {saved.commit}", card.id, commit=saved.commit
            )
    return saved.commit


def with_gained_files(workspace: Workspace, board: Board, before: Card, card: Card, present: Content) -> Card:
    """Returns the card with its snapshots extended to the files that it has come to own since `before`."""
    from epicgate.epic.versions import note_claim

    if card.began is None:
        return card
    card = card._replace(began=updated_start(workspace, board, card, present, card.claimed, before.globs))
    began = owned(card, content_at(workspace.repo, card.began))
    gained = {path: entry for path, entry in began.items() if not before.globs.matches(path)}
    if card.working:
        note_claim(workspace, board, card, before)
    if not gained:
        return card
    # Left out, they would look deleted. This also copies the big ones, which the claim did not.
    files = overlay(content_at(workspace.repo, card.latest) if card.latest else began, gained)
    saved = snapshots.take(workspace.repo, files, board.epic.refs("cards"), f"Card {card.id}: widened")
    return card._replace(latest=saved.commit)


def changed_before_claim(workspace: Workspace, board: Board, card: Card) -> list[str]:
    """Returns the card's files that changed in this epic before it began, other than by a done card."""
    began = owned(card, content_at(workspace.repo, card.began))
    paths = set(differing(owned(card, content_at(workspace.repo, board.epic.snapshot)), began))
    for other in board.cards(CardStatus.DONE) if paths else ():
        if theirs := other.globs.select(paths):
            work = work_of(workspace, other)
            paths -= {path for path in theirs if path in work and work[path] == began.get(path)}
    return sorted(paths)


def done_work(workspace: Workspace, cards: Iterable[Card]) -> Changes:
    """Returns all that these finished cards changed. Where two changed one file, the later wins."""
    changes: Changes = {}
    for card in sorted(cards, key=lambda card: card.closed):
        changes |= work_of(workspace, card)
    return changes


def updated_start(
    workspace: Workspace, board: Board, card: Card, present: Content, since: int, besides: Globs | None = None
) -> str | None:
    """Returns the snapshot to measure a card's work from, once it reopens or comes to own more.

    What other cards left in its files after the event `since` is theirs, so this card neither checks nor
    undoes it. So is any change to a file that it had left alone. Paths that `besides` matches keep their
    old start.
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
    if besides is None and card.latest:
        latest, work = content_at(workspace.repo, card.latest), work_of(workspace, card)
        theirs |= {
            p: present.get(p) for p in differing(owned(card, latest), owned(card, present)) if p not in work
        }
    if not theirs:
        return card.began
    content = overlay(content_at(workspace.repo, card.began), theirs)
    return start_snapshot(workspace, board, card, content)


def start_snapshot(workspace: Workspace, board: Board, card: Card, content: Content) -> str:
    """Snapshots the whole tree as the card's start, since an amendment may give it more files."""
    folder, message = board.epic.refs("cards"), f"Card {card.id}: began"
    return snapshots.take(workspace.repo, content, folder, message, card.globs.matches).commit

"""Claims, closes and drops cards."""

from epicgate.epic.access import boundary_is_running, refuse_if_blocked, refuse_on_hold, require_active
from epicgate.epic.conflicts import rulings
from epicgate.epic.losses import losses_in, lost_prerequisites, refuse_if_lost
from epicgate.epic.ownership import refuse_overlap
from epicgate.epic.undo import unfinished_undo
from epicgate.epic.work import card_digest, changed_before_claim, log_of, save_work
from epicgate.errors import Incomplete, Invalid, Refused
from epicgate.history import snapshots
from epicgate.history.log import Kind
from epicgate.history.work import History
from epicgate.state.records import Board, Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.tree.listing import ignores_case
from epicgate.wording import some


def claim(workspace: Workspace, board: Board, card_id: str, worker: str | None, take_over: bool) -> Card:
    """Makes the card active for this worker, and records the snapshot where its work begins."""
    if take_over and not worker:
        raise Invalid("--take-over needs the new holder's name.", "Add: --worker NAME")
    card = board.card(card_id)._replace(any_case=ignores_case(workspace.repo))
    _refuse_claim(workspace, board, card, take_over)
    # Outside the transaction, which would otherwise hold up every sibling for as long as git takes.
    present = workspace.scanner.scan().content
    history = History(workspace, board, present, taking=card)  # what is there now is not this worker's
    if card.status == CardStatus.ACTIVE:
        save_work(workspace, board, card, present, "abandoned")
    else:
        refuse_if_lost(workspace, lost_prerequisites(history, card))
    folder, message = board.epic.refs("cards"), f"Card {card.id}: began"
    began = card.began or snapshots.take(workspace.repo, present, folder, message, card.globs.matches).commit
    with workspace.db.transaction():
        card, log = board.card(card_id)._replace(any_case=card.any_case), log_of(board)
        _refuse_claim(workspace, board, card, take_over)
        taken = card.status == CardStatus.ACTIVE
        how = f"taken over from {card.worker or 'its worker'}" if taken else f"was {card.status}"
        event = workspace.events.record(
            "card.claim", f"{worker or 'a worker'}; {how}", card.id, worker=worker, owns=card.owns
        )
        claimed = card.claimed if taken else event
        log.begin(Kind.CLAIM, card.id, ended=True, event=claimed)
        if card.status == CardStatus.DROPPED:  # nobody answered for its work meanwhile
            log.forget(card.id, log.paths(card.id))
        undone = card.undone if unfinished_undo(board, card) else None
        return board.save(
            card._replace(
                status=CardStatus.ACTIVE,
                worker=worker,
                taken_over=taken,
                began=began,
                claimed=claimed,
                undone=undone,
            )
        )


def claim_warnings(workspace: Workspace, board: Board, card: Card) -> list[str]:
    """Returns a warning if the files of a card that was just claimed held changes already."""
    history = History(workspace, board, workspace.scanner.scan().content)
    if not (earlier := changed_before_claim(history, card)):
        return []
    check = workspace.line("narrow", *workspace.path_flags(earlier[:20]))
    return [
        f"{some(earlier)} changed before this claim. That is not the card's work, so card.done will not "
        f"check it, nor card.undo take it back. To check it: {check}"
    ]


def close(workspace: Workspace, board: Board, card_id: str, worker: str | None, checked_digest: str) -> Card:
    """Marks the card done, if its files are still those that narrow passed.

    `checked_digest` is what `card_digest` returned when the card's narrow checks passed.
    """
    present = workspace.scanner.scan().content
    card = board.card(card_id)
    if card_digest(workspace, card, present) != checked_digest:
        raise Incomplete(
            f"Card {card.id}'s files changed after they were checked.",
            f"When they are finished, run again: {workspace.line('card.done', card.id)}",
        )
    latest = save_work(workspace, board, card, present, "done")
    refuse_if_lost(workspace, losses_in(History(workspace, board, present), [card]))
    with workspace.db.transaction():
        card = board.card(card_id)
        require_active(workspace, board, card, worker)
        event = workspace.events.record("card.done", card.title, card.id, snapshot=latest)
        # An undo ends here: taking it back later would put unchecked bytes in a done card.
        return board.save(card._replace(status=CardStatus.DONE, closed=event, latest=latest, undone=None))


def drop(workspace: Workspace, board: Board, card_id: str) -> Card:
    """Marks the card dropped, after saving its work. Its files stay as they are."""
    card = board.card(card_id)
    if card.status == CardStatus.DROPPED:
        return card
    if card.working:
        save_work(workspace, board, card, workspace.scanner.scan().content, "dropped")
    with workspace.db.transaction():
        card = board.card(card_id)
        event = workspace.events.record("card.drop", f"was {card.status}", card.id, snapshot=card.latest)
        closed = card.closed if CardStatus.DONE in (card.status, card.blocked_from) else event
        card = board.save(card._replace(status=CardStatus.DROPPED, blocked_from=None, closed=closed))
        rulings.settle(workspace, board, card)
    return card


def _refuse_claim(workspace: Workspace, board: Board, card: Card, take_over: bool) -> None:
    refuse_on_hold(workspace)
    if boundary_is_running(workspace):
        raise Refused(
            "The boundary is running, and an edit now would spoil it.",
            f"Claim the card when it has ended; see: {workspace.line('status')}",
            card=card.id,
        )
    refuse_if_blocked(workspace, board, card)
    if card.status == CardStatus.ACTIVE:
        if take_over:
            return
        raise Refused(
            f"Card {card.id} is already held by {card.worker or 'a worker'}.",
            "Take another card. If that worker is gone: "
            + workspace.line("card.claim", card.id, "--take-over", "--worker", "NAME"),
            card=card.id,
        )
    before = {name: found.status if (found := board.find(name)) else "no such card" for name in card.after}
    waiting = [f"{name} ({status})" for name, status in before.items() if status != CardStatus.DONE]
    if waiting:
        unordered = workspace.line("card.amend", card.id, "--after", "")
        raise Refused(
            f"Card {card.id} comes after {some(waiting)}.",
            f"Wait until that is done, or clear the order: {unordered}",
            card=card.id,
        )
    refuse_overlap(workspace, board, card)
    if card.needs:
        from epicgate.epic.waves.resources import refuse_contention

        refuse_contention(workspace, board, card)

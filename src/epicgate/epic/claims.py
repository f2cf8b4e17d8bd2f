"""This module claims, closes and drops cards."""

from epicgate.epic.access import boundary_is_running, refuse_if_blocked, refuse_on_hold, require_active
from epicgate.epic.conflicts import rulings
from epicgate.epic.losses.find import loss_warnings
from epicgate.epic.ownership import overlap, refuse_overlap, shared_folder_warnings
from epicgate.epic.records import Board, Card, CardStatus
from epicgate.epic.shared.paths import look_at_shared
from epicgate.epic.versions import journal_of, note_claim, note_older_cards, note_release
from epicgate.epic.work import (
    card_digest,
    changed_before_claim,
    save_work,
    start_snapshot,
    updated_start,
    work_of,
)
from epicgate.errors import Incomplete, Invalid, Refused, some
from epicgate.state.journal import How
from epicgate.state.workspace import Workspace
from epicgate.tree.listing import ignores_case


def claim(workspace: Workspace, board: Board, card_id: str, worker: str | None, take_over: bool) -> Card:
    """Makes the card active for this worker, and records the snapshot where its work begins."""
    if take_over and not worker:
        raise Invalid("--take-over needs the new holder's name.", "Add: --worker NAME")
    note_older_cards(workspace, board)
    while True:
        card = board.card(card_id)
        _refuse_claim(workspace, board, card, take_over)
        newest, head = workspace.events.newest(), workspace.repo.head()
        # Outside the transaction, which would otherwise hold up every sibling for as long as git takes.
        began = _start_snapshot(workspace, board, card)
        with workspace.db.transaction():
            card = board.card(card_id)
            _refuse_claim(workspace, board, card, take_over)
            if _closed_in_its_files(workspace, board, card, newest):
                continue  # the snapshot may predate that card's last edit
            taken = card.status == CardStatus.ACTIVE
            how = f"taken over from {card.worker or 'its worker'}" if taken else f"was {card.status}"
            event = workspace.events.record(
                "card.claim", f"{worker or 'a worker'}; {how}", card.id, worker=worker, owns=card.owns
            )
            claimed = card.claimed if taken else event
            note_claim(workspace, board, card)
            if card.status == CardStatus.DROPPED:  # nobody answered for its work meanwhile
                journal = journal_of(workspace, board)
                journal.mark(card.globs.select(journal.paths(card.id)), How.FORGOTTEN, card.id)
            return board.save(
                card._replace(
                    status=CardStatus.ACTIVE,
                    worker=worker,
                    taken_over=taken,
                    began=began,
                    claimed=claimed,
                    undone=card.undone if card.undoing else None,
                    head=card.head if card.began else head,
                    journaled=True,
                    any_case=ignores_case(workspace.repo),
                )
            )


def claim_warnings(workspace: Workspace, board: Board, card: Card) -> list[str]:
    """Returns what the worker of a card that was just claimed should know."""
    found = shared_folder_warnings(board, card)
    if card.latest:
        found += loss_warnings(workspace, board, card, workspace.scanner.scan().content)
    if earlier := changed_before_claim(workspace, board, card):
        check = workspace.line("narrow", *workspace.path_flags(earlier[:20]))
        found.append(
            f"{some(earlier)} changed before this claim. That is not the card's work, so card.done will not "
            f"check it, nor card.undo take it back. To check it: {check}"
        )
    return found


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
    with workspace.db.transaction():
        card = board.card(card_id)
        require_active(workspace, board, card, worker)
        event = workspace.events.record("card.done", card.title, card.id, snapshot=latest)
        note_release(workspace, board, card)
        # An undo ends here: taking it back later would put unchecked bytes in a done card.
        return board.save(
            card._replace(status=CardStatus.DONE, closed=event, latest=latest, undone=None, undoing=False)
        )


def drop(workspace: Workspace, board: Board, card_id: str) -> Card:
    """Marks the card dropped, after saving its work. Its files stay as they are."""
    card = board.card(card_id)
    if card.status == CardStatus.DROPPED:
        return card
    undone = card.undone
    if card.working:
        present = workspace.scanner.scan().content
        save_work(workspace, board, card, present, "dropped")
        look_at_shared(workspace, card, present)
        # Work that is new since the undo is itself to be undone.
        if not card.undoing and work_of(workspace, board.card(card_id), present):
            undone = None
    with workspace.db.transaction():
        card = board.card(card_id)
        event = workspace.events.record("card.drop", f"was {card.status}", card.id, snapshot=card.latest)
        note_release(workspace, board, card)
        closed = card.closed if CardStatus.DONE in (card.status, card.blocked_from) else event
        card = board.save(
            card._replace(status=CardStatus.DROPPED, blocked_from=None, closed=closed, undone=undone)
        )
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
    refuse_overlap(workspace, board, card._replace(any_case=ignores_case(workspace.repo)))
    if card.needs:
        from epicgate.epic.waves.resources import refuse_contention

        refuse_contention(workspace, board, card)


def _start_snapshot(workspace: Workspace, board: Board, card: Card) -> str | None:
    present = workspace.scanner.scan().content
    look_at_shared(workspace, card, present)  # what is there now is not this card's
    if card.began and card.status != CardStatus.ACTIVE:
        return updated_start(workspace, board, card, present, card.closed)
    if card.status == CardStatus.ACTIVE:
        save_work(workspace, board, card, present, "abandoned")
        return board.card(card.id).began
    return start_snapshot(workspace, board, card, present)


def _closed_in_its_files(workspace: Workspace, board: Board, card: Card, since: int) -> bool:
    """Says whether a card that overlaps this one was finished or dropped after the event `since`."""
    closings = (
        event for event in workspace.events.read(after=since) if event.kind in ("card.done", "card.drop")
    )
    return any(overlap(workspace, card, board.card(event.card or "")) for event in closings)

"""Records the ruling on an escalation, and unblocks its cards once it is settled."""

from collections.abc import Sequence

from epicgate.config.globs import escape
from epicgate.epic.ownership import holders
from epicgate.epic.work import save_work, with_gained_files
from epicgate.errors import Invalid, did_you_mean
from epicgate.state.records import SHARING, Board, Card, CardStatus, Escalation, EscalationStatus
from epicgate.state.workspace import Workspace
from epicgate.wording import some


def resolve(workspace: Workspace, board: Board, name: str, keep: str, reason: str) -> tuple[Escalation, str]:
    """Gives the contested files to the card `keep`, and returns the ruling and the loser's snapshot."""
    present = workspace.scanner.scan().content
    with workspace.db.transaction():
        escalation = _open_escalation(workspace, board, name)
        if keep not in escalation.cards:
            raise Invalid(
                f"Escalation {escalation.id} is between {' and '.join(escalation.cards)}, not '{keep}'.",
                "Give one of those to --keep.",
            )
        ruled = board.save_escalation(
            escalation._replace(status=EscalationStatus.RULED, kept=keep, reason=reason)
        )
        loser = board.card(ruled.loser or "")
        saved = save_work(workspace, board, loser, present, f"lost {ruled.id}")
        loser, kept = board.card(loser.id), board.card(keep)
        third_party = {
            path for path, card in holders(board, ruled.files).items() if card.id not in ruled.cards
        }
        ownable = [path for path in ruled.files if not board.shared.matches(path)]
        gained = [path for path in ownable if not kept.globs.matches(path) and path not in third_party]
        ceded = {f"!{escape(path)}" for path in gained}
        wider = kept._replace(owns=(*(p for p in kept.owns if p not in ceded), *map(escape, gained)))
        board.save(_without(loser, ruled.files))
        board.save(with_gained_files(workspace, board, kept, wider, present))
        workspace.events.record(
            "escalation.resolve",
            f"{ruled.id}: kept {keep}: {reason}",
            keep,
            escalation=ruled.id,
            loser=loser.id,
            snapshot=saved,
            files=ruled.files,
        )
    if withheld := [path for path in ownable if not wider.globs.matches(path)]:
        workspace.progress.note(
            f"Card {keep} cannot take {some(withheld)}: its own ! pattern excludes that, or a third card "
            f"holds it. Change what it owns with: {workspace.line('card.amend', keep)} --owns ..."
        )
    return ruled, saved


def keep_both(workspace: Workspace, board: Board, name: str, reason: str) -> Escalation:
    """Settles the escalation with no loser. Its files are shared for the rest of the epic."""
    present = workspace.scanner.scan().content
    for card in map(board.card, _open_escalation(workspace, board, name).cards):
        if card.working:  # while ownership still says whose the lines so far are
            save_work(workspace, board, card, present, f"both kept in {name}")
    with workspace.db.transaction():
        ruled = _open_escalation(workspace, board, name)._replace(reason=reason)
        if board.share(map(escape, ruled.files)):
            workspace.events.record(
                SHARING, f"Any card may edit {some(ruled.files)}", paths=board.shared.patterns
            )
        message = f"{ruled.id}: kept both: {reason}"
        workspace.events.record(
            "escalation.resolve", message, escalation=ruled.id, loser=None, files=ruled.files
        )
        return _settle(workspace, board, ruled, None)


def _without(card: Card, paths: Sequence[str]) -> Card:
    """Takes files from a card. One that it names is struck off, and one that a pattern covers is excluded."""
    named = set(map(escape, paths))
    card = card._replace(owns=tuple(each for each in card.owns if each not in named))
    owns = (*card.owns, *(f"!{escape(path)}" for path in card.globs.select(paths)))
    return card._replace(owns=() if all(each.startswith("!") for each in owns) else owns)


def opponents(board: Board, card: Card) -> list[str]:
    """Returns the cards that this one may still overlap, as it has not lost its escalation with them."""
    mine = (
        each for each in board.escalations(unsettled=True) if card.id in each.cards and each.loser != card.id
    )
    return [other for escalation in mine for other in escalation.cards]


def waits_for_winner(board: Board, card: Card) -> bool:
    """Says whether the card lost a ruling and is now ordered after the card that won."""
    return any(
        each.loser == card.id and each.kept in card.after for each in board.escalations(unsettled=True)
    )


def settle(workspace: Workspace, board: Board, card: Card) -> None:
    """Settles the escalations that amending or dropping `card` has ended, and unblocks their cards.

    Dropping either card also ends a conflict that has no ruling.
    """
    for escalation in board.escalations(unsettled=True):
        if escalation.loser == card.id or (card.status == CardStatus.DROPPED and card.id in escalation.cards):
            _settle(workspace, board, escalation, card.id)


def _settle(workspace: Workspace, board: Board, escalation: Escalation, by: str | None) -> Escalation:
    settled = board.save_escalation(escalation._replace(status=EscalationStatus.SETTLED))
    workspace.events.record("escalation.settle", escalation.id, by, escalation=escalation.id)
    still_blocked = {name for each in board.escalations(unsettled=True) for name in each.cards}
    for freed in map(board.card, escalation.cards):
        if freed.status == CardStatus.BLOCKED and freed.id not in still_blocked:
            status = freed.blocked_from or CardStatus.TODO
            board.save(freed._replace(status=status, blocked_from=None))
            workspace.events.record(
                "card.unblock", f"{status} again", freed.id, status=status, owns=freed.owns
            )
    return settled


def _open_escalation(workspace: Workspace, board: Board, name: str) -> Escalation:
    known = {escalation.id: escalation for escalation in board.escalations()}
    escalation = known.get(name.upper()) or known.get(f"E{name}")
    if escalation is None:
        raise Invalid(
            f"There is no escalation '{name}'.{did_you_mean(name, known)}", f"See: {workspace.line('status')}"
        )
    if escalation.status != EscalationStatus.OPEN:
        raise Invalid(
            f"Escalation {escalation.id} is already {escalation.status}.",
            f"See what is left to do: {workspace.line('status')}",
        )
    return escalation

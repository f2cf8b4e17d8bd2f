"""This module finds the epic and the card that a command is about, and refuses what it may not do."""

import shlex
from contextlib import suppress

from epicgate.errors import GateError, Invalid, Refused
from epicgate.state.records import (
    BOUNDARY_LOCK,
    SHARING,
    Board,
    Card,
    CardStatus,
    Epic,
    hold_reason,
    named_card,
    open_epic,
)
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import is_held
from epicgate.wording import some


def open_board(workspace: Workspace) -> Board | None:
    """Returns the board of this worktree's open epic, or None if no epic is open."""
    epic = open_epic(workspace.db, workspace.repo.worktree)
    if epic is None:
        return None
    board = Board(workspace.db, epic)
    _adopt_shared_paths(workspace, board)
    return board


def _adopt_shared_paths(workspace: Workspace, board: Board) -> None:
    """Adds the paths under [shared] to the epic's.

    None is ever taken out: a file that holds several cards' lines cannot go back to having one owner. For
    the same reason, the list holds while epic.toml is half written.
    """
    if b"shared" not in (workspace.config_source or b"").replace(b"\0", b""):
        return
    with suppress(GateError):  # the command that needs epic.toml, or must write the state, says what is wrong
        if board.share(workspace.config.shared.paths.patterns):
            paths = board.shared.patterns
            workspace.events.record(SHARING, f"Any card may edit {some(paths)}", paths=paths)


def require_board(workspace: Workspace) -> Board:
    """Returns the board of this worktree's open epic, or raises Invalid."""
    board = open_board(workspace)
    if board is None:
        raise Invalid("No epic is open in this worktree.", f"Start one: {workspace.line('start', 'NAME')}")
    return board


def chosen_card(workspace: Workspace, flag: str | None) -> str | None:
    """Returns the card id that --card gives, or else the one in the environment."""
    return flag or named_card(workspace.config.epic.card_env)


def require_active(workspace: Workspace, board: Board, card: Card, worker: str | None) -> None:
    """Raises Refused unless the card is active and no other worker is known to hold it."""
    refuse_if_blocked(workspace, board, card)
    if card.status != CardStatus.ACTIVE:
        raise Refused(
            f"Card {card.id} is {card.status}, not active.",
            f"Claim it first: {workspace.line('card.claim', card.id)}",
            card=card.id,
        )
    if card.worker and worker != card.worker and (worker or card.taken_over):
        raise Refused(
            f"Card {card.id} is held by {card.worker}{', who took it over' if card.taken_over else ''}.",
            f"Stop working on it, or if that is you, add: --worker {shlex.quote(card.worker)}",
            card=card.id,
        )


def refuse_if_blocked(workspace: Workspace, board: Board, card: Card) -> None:
    if card.status == CardStatus.BLOCKED:
        escalation = next(each for each in board.escalations(unsettled=True) if card.id in each.cards)
        raise Refused(
            f"Card {card.id} is blocked by escalation {escalation.id}.{escalation.decision_lines}",
            settle_hint(workspace, escalation.id, escalation.cards, escalation.loser),
            card=card.id,
        )


def settle_hint(workspace: Workspace, escalation: str, cards: tuple[str, ...], loser: str | None) -> str:
    """Returns a sentence that tells the coordinator which command moves the escalation on."""
    if loser:
        amend, drop = (
            workspace.line("card.amend", loser, "--body", "TEXT"),
            workspace.line("card.drop", loser),
        )
        return f"The coordinator amends or drops {loser}: {amend}, or {drop}"
    line = workspace.line("resolve", escalation, "--keep", "CARD", "--reason", "TEXT")
    return f"The coordinator keeps {' or '.join(cards)}, or both with --both: {line}"


def refuse_on_hold(workspace: Workspace) -> None:
    if reason := hold_reason(workspace.db, workspace.repo.worktree):
        raise Refused(
            f"The fleet is on hold: {reason}",
            f"Wait for the coordinator, who ends it with: {workspace.line('hold', '--lift')}",
        )


def branch_of(workspace: Workspace, epic: Epic, at_start: bool = False) -> str | None:
    """Returns the branch on which the epic began or, unless `at_start`, to which it was last shipped."""
    shipped = [] if at_start else workspace.events.read(epic=epic.id, kind="ship")
    events = shipped or workspace.events.read(epic=epic.id, kind="epic.start")
    return events[-1].data.get("branch") if events else None


def boundary_is_running(workspace: Workspace) -> bool:
    return is_held(workspace.state.peek(BOUNDARY_LOCK))

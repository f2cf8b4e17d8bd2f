"""This module gathers what a card's commands say about work that is gone, or that nothing would keep."""

from epicgate.epic.access import require_board
from epicgate.epic.losses.find import describe, find_losses, loss_warnings
from epicgate.epic.losses.ignored import ignored_source_warnings
from epicgate.epic.records import Board, Card, CardStatus
from epicgate.epic.versions import journal_of
from epicgate.epic.work import work_of
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content


def work_warnings(workspace: Workspace, board: Board, card: Card, present: Content) -> list[str]:
    """Returns the warnings of the card's losses, and of its source files that git ignores."""
    ignored = ignored_source_warnings(workspace, board, card, present) if card.working else []
    return [*loss_warnings(workspace, board, card, present), *ignored]


def closing_warnings(workspace: Workspace, card: Card, narrowed: bool) -> list[str]:
    """Returns what card.done says, besides what its narrow has said if it ran one."""
    board, found = require_board(workspace), []
    if not narrowed:
        present = workspace.scanner.scan().content
        found += describe(workspace, find_losses(workspace, board, present, card.id, past=True))
        found += ignored_source_warnings(workspace, board, card, present)
    shared = board.shared.select(journal_of(workspace, board).paths(card.id))
    if card.status == CardStatus.DONE and not shared and not work_of(workspace, card):
        found.append(f"Card {card.id} changed no file that it owns. If it should have, look at `git status`.")
    return found

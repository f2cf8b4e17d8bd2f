"""Tells whoever watches a dispatch how each card stands."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from epicgate.dispatch.attempts import read_histories
from epicgate.epic.records import Board, CardStatus
from epicgate.state.workspace import Progress, Workspace


class DispatchedCard(NamedTuple):
    """Says how one card stands in a dispatch."""

    id: str
    status: CardStatus
    working: bool  # whether its worker is alive
    attempts: int
    reason: str  # why it has no worker, if it needs one
    log: str | None  # its last worker's


class BoardProgress(Progress):
    """This progress also hears of the whole board, whenever that changes."""

    cards: Sequence[DispatchedCard] = ()


def dispatched_cards(
    workspace: Workspace, board: Board, working: Collection[str], waiting: Mapping[str, str]
) -> list[DispatchedCard]:
    cards, pasts = board.cards(), read_histories(workspace, board)
    return [
        DispatchedCard(
            card.id,
            card.status,
            card.id in working,
            pasts[card.id].started,
            waiting.get(card.id, ""),
            pasts[card.id].log,
        )
        for card in cards
    ]


def show_board(
    workspace: Workspace, board: Board, working: Collection[str], waiting: Mapping[str, str]
) -> None:
    if isinstance(workspace.progress, BoardProgress):
        workspace.progress.cards = dispatched_cards(workspace, board, working, waiting)

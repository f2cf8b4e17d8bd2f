"""Says what the epic began with, and which of its changes no card made."""

from epicgate.epic.records import Board
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content, content_at, differing


def starting_content(workspace: Workspace, board: Board) -> Content:
    """Returns the files that the epic's work is compared with."""
    return content_at(workspace.repo, board.epic.snapshot)


def unowned_changes(workspace: Workspace, board: Board, now: Content) -> list[str]:
    """Returns the files that have changed in the epic through no card and no check."""
    config, cards = workspace.config, [card for card in board.cards() if card.began]
    changed = differing(starting_content(workspace, board), now)
    owners = [config.written, config.shared.paths, *(card.globs for card in cards)]
    return sorted(set(changed).difference(*(globs.select(changed) for globs in owners)))

"""This module keeps an epic's list of shared paths, and loads their histories only if it has any."""

from contextlib import suppress
from typing import TYPE_CHECKING

from epicgate.epic.records import SHARING, Board, Card, open_epic
from epicgate.errors import GateError, some
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content

if TYPE_CHECKING:
    from epicgate.epic.shared.files import SharedFiles


def adopt_shared_paths(workspace: Workspace, board: Board) -> None:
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


def look_at_shared(workspace: Workspace, card: Card, present: Content) -> "SharedFiles | None":
    """Notes the present version of each shared file in the card's epic, and returns their histories."""
    epic = open_epic(workspace.db, workspace.repo.worktree) if card.shared else None
    if epic is None:
        return None
    from epicgate.epic.shared.files import SharedFiles

    return SharedFiles(workspace, Board(workspace.db, epic), present)

"""This module keeps an epic's list of shared paths in step with epic.toml."""

from contextlib import suppress

from epicgate.epic.records import SHARING, Board
from epicgate.errors import GateError, some
from epicgate.state.workspace import Workspace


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

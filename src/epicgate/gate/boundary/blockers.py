"""Finds what stops a seal, whatever the steps say. Each blocker raises an error with the next step."""

from epicgate.checks.packages import behind_lockfiles
from epicgate.epic.access import open_board
from epicgate.epic.losses import refuse_if_lost
from epicgate.errors import Refused, Unavailable
from epicgate.gate.automatic import true_losses
from epicgate.history.work import History
from epicgate.state.workspace import Workspace
from epicgate.tree.private_index import unfinished_operation
from epicgate.tree.scan import Scan
from epicgate.wording import some


def require_sealable(workspace: Workspace, scan: Scan) -> None:
    """Raises Refused during a merge or a rebase, or while a card's work is lost."""
    refuse_unfinished_merge(workspace, scan)
    if board := open_board(workspace):
        refuse_if_lost(workspace, true_losses(History(workspace, board, scan.content), board.cards()))


def require_installed(workspace: Workspace, scan: Scan) -> None:
    """Raises Unavailable if the steps would run on other packages than the lockfile's."""
    if behind := behind_lockfiles(workspace, list(scan.content)):
        install = workspace.line("install", "--reason", "the lockfile changed")
        raise Unavailable(
            f"The installed packages are behind the lockfile: {some(behind, 3)}. "
            "A pass on them would say nothing of a fresh install.",
            install if workspace.config.epic.install else "Install them, then run the boundary again.",
            fields={"sealed": False},
        )


def refuse_unfinished_merge(workspace: Workspace, scan: Scan) -> None:
    unmerged = [path for path, entry in scan.staged.items() if entry == "unmerged"]
    conflicts = f"Resolve {some(unmerged)} and mark each with `git add`"
    if command := unfinished_operation(workspace.repo):
        end_it = f"End it: git {command} --continue, or git {command} --abort"
        raise Refused(
            f"A git {command} is in progress, so this is not yet the tree that it will leave.",
            f"{conflicts}. {end_it}" if unmerged else end_it,
        )
    if unmerged:
        raise Refused(f"git has a conflict in {some(unmerged)} that nobody has resolved.", f"{conflicts}.")

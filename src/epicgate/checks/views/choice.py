"""Chooses the kind of private view that this machine can give."""

from functools import cached_property

from epicgate.checks.views.copied import CopyView
from epicgate.checks.views.mounted import MountedView, can_mount
from epicgate.checks.views.private import PrivateView
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content


class PrivateViews:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @cached_property
    def mounted(self) -> bool:
        return can_mount(self._workspace)

    def of(self, content: Content, name: str, ambient: str = "") -> PrivateView:
        """Returns a view of `content`. `ambient` is a digest of the ignored files, for its receipts."""
        absent = self._workspace.scanner.scan().absent  # a sparse checkout shows a check none of these
        present = (
            {path: entry for path, entry in content.items() if path not in absent} if absent else content
        )
        return (MountedView if self.mounted else CopyView)(self._workspace, present, name, ambient)

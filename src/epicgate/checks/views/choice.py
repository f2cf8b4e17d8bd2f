"""Chooses the kind of private view that this machine can give."""

import os
from functools import cached_property

from epicgate.checks.views.copied import CopyView
from epicgate.checks.views.mounted import MountedView, can_mount
from epicgate.checks.views.private import PrivateView
from epicgate.ecosystems.cargo.target import builds_outside
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content


class PrivateViews:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @cached_property
    def mounted(self) -> bool:
        return not self._builds_outside and can_mount(self._workspace)

    @cached_property
    def _builds_outside(self) -> bool:
        """If so, a view needs a folder of its own to build in, and only a copy keeps one between runs."""
        workspace = self._workspace
        environments = [os.environ, *(check.env for check in workspace.config.checks.values())]
        return builds_outside(workspace.repo.root, workspace.scanner.scan().content, environments)

    def of(self, content: Content, name: str, ambient: str = "") -> PrivateView:
        """Returns a view of `content`. `ambient` is a digest of the ignored files, for its receipts."""
        absent = self._workspace.scanner.scan().absent  # a sparse checkout shows a check none of these
        present = (
            {path: entry for path, entry in content.items() if path not in absent} if absent else content
        )
        if self.mounted:
            return MountedView(self._workspace, present, name, ambient)
        return CopyView(self._workspace, present, name, ambient, own_builds=self._builds_outside)

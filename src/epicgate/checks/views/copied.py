"""A copied view needs no mounts. It lies elsewhere, so all that leads to the live tree is redirected."""

import os

from epicgate.checks.views.ignored import IgnoredEntry, IgnoredKind, mirror
from epicgate.checks.views.private import PrivateView
from epicgate.checks.views.protocol import Checkout
from epicgate.checks.views.relocation import Relocation
from epicgate.ecosystems.cargo.target import FOLDER_VARIABLES
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content
from epicgate.tree.copies import Copy
from epicgate.tree.files import remove_tree
from epicgate.tree.private_git import make_private_git


class CopyView(PrivateView):
    def __init__(
        self, workspace: Workspace, content: Content, name: str, ambient: str, *, own_builds: bool
    ) -> None:
        """With `own_builds`, cargo builds beside the copy, wherever it has been told to."""
        super().__init__(workspace, content, name, ambient)
        self._redirected = FOLDER_VARIABLES if own_builds else ()

    def lay_out(self, copy: Copy, ignored: list[IgnoredEntry], spare: set[str]) -> Checkout:
        repo = self.workspace.repo
        relocation = Relocation(
            repo.root, copy.root, dict.fromkeys(self._redirected, f"{copy.folder}/target")
        )
        live = self.workspace.scanner.scan().content
        renewed = copy.fill(self.content, spare=spare, live=live, adapt=relocation.adapt)
        make_private_git(repo, copy.root)
        # Caches stay the copy's own: the live ones name other paths, and a build here would spoil them.
        for entry in ignored:
            os.makedirs(os.path.dirname(f"{copy.root}/{entry.path}"), exist_ok=True)
            if entry.kind == IgnoredKind.INSTALL:
                relocation.share_install(entry.path)
            elif entry.kind == IgnoredKind.OTHER and entry.files is not None:
                mirror(entry, repo.root, copy.root, relocation.adapt)
            elif entry.kind == IgnoredKind.OTHER:
                remove_tree(f"{copy.root}/{entry.path}")
        self.date_files(copy, set(renewed))
        return Checkout(copy.root, enter=relocation.enter)

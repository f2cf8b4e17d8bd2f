"""A copied view needs no mounts. It lies elsewhere, so all that leads to the live tree is redirected."""

import os

from epicgate.checks.views.ignored import IgnoredEntry, IgnoredKind, mirror
from epicgate.checks.views.private import PrivateView
from epicgate.checks.views.protocol import Checkout
from epicgate.checks.views.relocation import Relocation
from epicgate.tree.copies import Copy
from epicgate.tree.files import remove_tree
from epicgate.tree.private_git import make_private_git


class CopyView(PrivateView):
    def lay_out(self, copy: Copy, ignored: list[IgnoredEntry], spare: set[str]) -> Checkout:
        repo = self.workspace.repo
        relocation = Relocation(repo.root, copy.root)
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

"""A mounted view lies at the repository's own path, for its commands alone.

Absolute paths, editable installs and workspace links therefore lead into the view. Nothing that a command
writes there reaches the live tree.
"""

import os
import tempfile

from epicgate.checks.views.ignored import IgnoredEntry, mirror
from epicgate.checks.views.private import PrivateView
from epicgate.checks.views.protocol import Checkout
from epicgate.state.workspace import Workspace
from epicgate.system import mounts
from epicgate.tree.copies import Copy
from epicgate.tree.files import remove_tree
from epicgate.tree.private_git import make_private_git


class MountedView(PrivateView):
    def lay_out(self, copy: Copy, ignored: list[IgnoredEntry], spare: set[str]) -> Checkout:
        repo, layers = self.workspace.repo, os.path.join(copy.folder, "layers")
        remove_tree(layers)
        copy.fill(self.content, spare=spare, live=self.workspace.scanner.scan().content)
        lent = [entry.path for entry in ignored if entry.files is None]
        if repo.common_dir.startswith(repo.root + os.sep):
            lent.append(".git")
        else:
            make_private_git(repo, copy.root)
        for entry in ignored:
            os.makedirs(os.path.dirname(f"{copy.root}/{entry.path}"), exist_ok=True)
            if entry.files is not None:
                mirror(entry, repo.root, copy.root, lambda path: None)
        for path in lent:
            _make_mount_point(f"{copy.root}/{path}", folder=os.path.isdir(repo.absolute(path)))
        self.date_files(copy, renewed=None)

        def enter(argv: list[str], env: dict[str, str], cwd: str) -> tuple[list[str], dict[str, str]]:
            return [*mounts.entering(repo.root, copy.root, layers, lent, cwd), *argv], env

        return Checkout(repo.root, enter=enter)


def can_mount(workspace: Workspace) -> bool:
    """Says whether this machine lets a view be mounted over this repository."""
    trial = tempfile.mkdtemp(dir=workspace.scratch("trials"))
    try:
        return mounts.can_mount(workspace.repo.root, trial)
    finally:
        remove_tree(trial)


def _make_mount_point(path: str, folder: bool) -> None:
    remove_tree(path)
    if folder:
        os.mkdir(path)
    else:
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))

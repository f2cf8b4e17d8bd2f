"""Lends out private copies of the tree. They are kept between uses, so that only what differs is written."""

import itertools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256

from epicgate.checks.views.copies import Copy
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock
from epicgate.tree.files import remove_tree

# Names are short, since a Unix socket's path has 104 bytes on macOS, and $TMPDIR takes 56 of them.
_FOLDER = "v"
_UNUSED_SECONDS = 24 * 3600


@contextmanager
def borrow_copy(workspace: Workspace, use: str) -> Iterator[tuple[Copy, FileLock]]:
    """Yields a copy that nobody else is using, and the lock that says so. Each `use` has its own copies."""
    # Outside the repository, or Node would find the live tree's packages by walking up.
    top = workspace.scratch(_FOLDER, _folder_name(workspace))
    for number in itertools.count():
        folder = os.path.join(top, f"{use}{number}")
        with FileLock(f"{folder}.lock") as lock:
            if lock.take():
                os.utime(lock.fd)
                yield Copy(workspace.repo, folder), lock
                return


def remove_copies(workspace: Workspace) -> None:
    """Removes this worktree's copies that are not in use, and any repository's that lay unused for a day."""
    top = workspace.scratch(_FOLDER)
    for name in os.listdir(top):
        folder = os.path.join(top, name)
        for path in (os.path.join(folder, each) for each in os.listdir(folder) if each.endswith(".lock")):
            with FileLock(path) as lock:
                unused = time.time() - os.fstat(lock.fd).st_mtime > _UNUSED_SECONDS
                if (name == _folder_name(workspace) or unused) and lock.take():
                    remove_tree(path.removesuffix(".lock"))


def _folder_name(workspace: Workspace) -> str:
    return sha256(os.fsencode(workspace.repo.root)).hexdigest()[:8]

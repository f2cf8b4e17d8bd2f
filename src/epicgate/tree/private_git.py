"""Gives a private copy a git directory of its own, so that git works there and changes nothing else."""

import contextlib
import os
import shutil

from epicgate.tree.content import FILE, raw_config
from epicgate.tree.files import remove_tree, replace_file
from epicgate.tree.repo import Repo

_SHARED = ("packed-refs", "shallow", "info", "reftable", "refs/heads", "refs/tags", "refs/remotes")


def make_private_git(repo: Repo, root: str) -> None:
    """Makes `root`/.git, with the repository's refs, index and settings. It only borrows the objects."""
    private = os.path.join(root, ".git")
    remove_tree(private)
    os.makedirs(os.path.join(private, "refs"))
    own = [name for name in os.listdir(repo.git_dir) if name.startswith("sharedindex.")]
    for folder, names in ((repo.common_dir, _SHARED), (repo.git_dir, ("HEAD", "index", *own))):
        for name in names:
            source, target = os.path.join(folder, name), os.path.join(private, name)
            with contextlib.suppress(FileNotFoundError, shutil.Error):  # a sibling's git may move them
                if os.path.isdir(source):
                    shutil.copytree(source, target)
                else:
                    shutil.copy2(source, target)
    settings = b"\n[core]\nbare = false\nworktree = ..\nfsmonitor = false\n"
    replace_file(os.path.join(private, "config"), FILE, raw_config(repo) + settings)
    objects = os.fsencode(os.path.join(repo.common_dir, "objects"))
    replace_file(os.path.join(private, "objects", "info", "alternates"), FILE, objects + b"\n")

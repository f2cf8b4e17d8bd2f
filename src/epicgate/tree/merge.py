"""Merges three versions of a file with git's own machinery."""

import os
import tempfile

from epicgate.tree.repo import Repo


def merged(repo: Repo, base: bytes, ours: bytes, theirs: bytes, union: bool = False) -> bytes | None:
    """Returns `ours` with the change from `base` to `theirs`, or None if they conflict or are binary.

    With `union`, a conflict keeps the lines of both sides, ours first.
    """
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    with tempfile.TemporaryDirectory() as folder:
        files = [os.path.join(folder, name) for name in ("ours", "base", "theirs")]
        for path, data in zip(files, (ours, base, theirs), strict=True):
            with open(path, "wb") as file:
                file.write(data)
        done = repo.attempt("merge-file", "--stdout", "--quiet", *["--union"] * union, *files)
    return None if done.returncode else done.stdout

"""Reads the exact files that a commit stands for, and asks git for its own hashes of files."""

import os
import tempfile
from collections.abc import Iterator

from epicgate.tree.content import nul_joined, quoted, read_raw
from epicgate.tree.repo import PLAIN_INDEX, Repo


def checked_out(repo: Repo, commit: str, paths: list[str]) -> Iterator[tuple[str, str, bytes]]:
    """Yields each file's path, mode and bytes as git would check it out, with line endings and filters.

    It uses a private index and folder, so the shared index and the working tree are untouched.
    """
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": os.path.join(folder, "index")} | repo.with_history()
        repo.git(*PLAIN_INDEX, "read-tree", commit, env=env)
        repo.git(
            "checkout-index", f"--prefix={folder}/tree/", "-z", "--stdin", stdin=nul_joined(paths), env=env
        )
        for path in paths:
            yield path, *read_raw(os.path.join(folder, "tree", path))


def hash_objects(repo: Repo, paths: list[str]) -> dict[str, str]:
    """Returns what `git hash-object PATH` prints for each of these regular files."""
    asked = b"".join(quoted(path) + b"\n" for path in paths)
    answer = repo.attempt("hash-object", "--stdin-paths", stdin=asked).stdout.decode() if paths else ""
    return dict(zip(paths, answer.split(), strict=False))


def object_type(repo: Repo, object_id: str) -> str:
    return repo.git("cat-file", "-t", object_id).strip()

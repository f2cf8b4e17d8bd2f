"""Saves a commit's files as they would be on disk, with a checkout's line endings and filters."""

import tempfile
from collections.abc import Collection

from epicgate.history.store import Store
from epicgate.state.workspace import Workspace
from epicgate.tree.changes import changed_from
from epicgate.tree.content import SUBMODULE, Changes, Content, content_at, nul_joined, overlay, read_raw
from epicgate.tree.repo import PLAIN_INDEX, Repo


def checked_out_files(repo: Repo, commit: str | None, paths: Collection[str]) -> Changes:
    """Returns the entries of some files of a commit. The shared index and the working tree are untouched."""
    store, held = Store(repo), content_at(repo, commit)
    found = {path: held.get(path) for path in paths}
    files = [path for path, entry in found.items() if entry and not entry.startswith(SUBMODULE)]
    if not (commit and files):
        return found
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"} | repo.with_history()
        repo.git(*PLAIN_INDEX, "read-tree", commit, env=env)
        prefix = f"{folder}/tree/"
        repo.git("checkout-index", f"--prefix={prefix}", "-z", "--stdin", stdin=nul_joined(files), env=env)
        for path in files:
            mode, data = read_raw(prefix + path)
            found[path] = store.put(path, data, mode=mode)
    return found


def checked_out_at(workspace: Workspace, commit: str | None, present: Content) -> Content:
    """Returns all of a commit's files. It reads only those that differ from the working tree's."""
    changed = changed_from(workspace.scanner, present, content_at(workspace.repo, commit))
    return overlay(present, checked_out_files(workspace.repo, commit, changed))

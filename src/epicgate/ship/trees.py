"""Gives a commit's files as they would be on disk, with a checkout's line endings and filters."""

from collections.abc import Collection

from epicgate.history.store import Store
from epicgate.state.workspace import Workspace
from epicgate.tree.changes import changed_from, checked_out
from epicgate.tree.content import SUBMODULE, Changes, Content, content_at, mode_of, overlay
from epicgate.tree.repo import Repo


def checked_out_files(repo: Repo, commit: str | None, paths: Collection[str]) -> Changes:
    """Saves some files of a commit in the store, and returns their entries."""
    store, held = Store(repo), content_at(repo, commit)
    found = {path: held.get(path) for path in paths}
    files = [path for path, entry in found.items() if entry and mode_of(entry) != SUBMODULE]
    for path, _, data in checked_out(repo, commit, files) if commit and files else ():
        found[path] = store.put(path, data, mode=mode_of(held[path]))
    return found


def checked_out_at(workspace: Workspace, commit: str | None, present: Content) -> Content:
    """Returns all of a commit's files. It reads only those that differ from the working tree's."""
    changed = changed_from(workspace.scanner, present, content_at(workspace.repo, commit))
    return overlay(present, checked_out_files(workspace.repo, commit, changed))

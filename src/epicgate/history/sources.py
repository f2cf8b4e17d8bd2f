"""Finds the files that `restore` is to put back: in a commit, a snapshot, a blob or a copy on disk."""

import os
import shlex

from epicgate.errors import Invalid, did_you_mean
from epicgate.history import snapshots
from epicgate.history.checkouts import checked_out_files
from epicgate.history.proofs import Original, RestoreOrigin, originals_in
from epicgate.history.rewrite import originals_of
from epicgate.history.store import Store
from epicgate.state.workspace import Workspace
from epicgate.tree.content import FILE, LINK, SUBMODULE, Content, blob_of, content_at, mode_of, only, read_raw


def from_revision(workspace: Workspace, revision: str, paths: list[str]) -> list[Original]:
    """Reads the files to restore from a commit, a snapshot or a blob. A folder means the files in it."""
    repo, store = workspace.repo, Store(workspace.repo)
    found = repo.resolve(revision)
    if found and repo.is_blob(found):
        path = _only_path(paths, "A blob")
        entry = store.put(path, store.read(found), mode=_mode_for(workspace, path, found, revision))
        return originals_of(workspace, {path: entry}, revision, RestoreOrigin.RESTORE)
    commit = repo.commit_of(revision)
    content = {path: entry for path, entry in content_at(repo, commit).items() if mode_of(entry) != SUBMODULE}
    chosen: Content = {}
    for path in paths:
        below = [path] if path in content else [p for p in content if not path or p.startswith(f"{path}/")]
        if not below:
            raise Invalid(
                f"{revision} has no file {path}.{did_you_mean(path, list(content)[:5000])}",
                f"Find a commit that has it: git log --all --oneline -- {shlex.quote(workspace.typed(path))}",
            )
        chosen |= only(content, below)
    if snapshots.is_snapshot(repo, commit):
        return originals_in(commit, {**chosen}, revision, RestoreOrigin.RESTORE)
    return [
        Original(path, revision, commit, blob_of(chosen[path]), raw, filtered=True)
        for path, raw in checked_out_files(repo, commit, chosen).items()
    ]


def from_copy(workspace: Workspace, copy: str, paths: list[str]) -> list[Original]:
    """Reads the one file to restore from a copy on disk."""
    try:
        full = os.path.join(workspace.cwd, copy)
        if not (os.path.isfile(full) or os.path.islink(full)):
            raise Invalid(f"{copy} is not a file.", "Give --copy the path of the preserved file.")
        mode, data = read_raw(full)
    except OSError as error:
        raise Invalid(f"Cannot read {copy}: {error.strerror}.", "Check its permissions.") from error
    path = _only_path(paths, "--copy")
    return originals_of(
        workspace, {path: Store(workspace.repo).put(path, data, mode=mode)}, copy, RestoreOrigin.RESTORE
    )


def _mode_for(workspace: Workspace, path: str, blob: str, revision: str) -> str:
    """Chooses a mode for a bare blob: that of a commit which has it at this path, or else of the file."""
    repo = workspace.repo
    named = revision.rpartition(":")[0]
    for commit in (repo.resolve(f"{named}^{{commit}}") if named else None, repo.head()):
        if (entry := content_at(repo, commit).get(path)) and blob_of(entry) == blob:
            return mode_of(entry)
    present = mode_of(workspace.scanner.entries(workspace.scanner.stamps([path])).get(path, FILE))
    return FILE if present == LINK else present


def _only_path(paths: list[str], what: str) -> str:
    if len(paths) != 1 or not paths[0]:
        raise Invalid(f"{what} is the content of one file.", "Give exactly one path, to a file.")
    return paths[0]

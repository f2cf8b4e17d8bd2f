"""Saves the versions of files that exist only in git's index, before a commit replaces them there."""

from epicgate.history import snapshots
from epicgate.history.store import Store
from epicgate.state.workspace import Workspace
from epicgate.tree.changes import changed_from
from epicgate.tree.content import EXECUTABLE, FILE, LINK, Content, blob_of, only
from epicgate.tree.scan import Scan
from epicgate.wording import some


def save_staged(workspace: Workspace, scan: Scan, head: Content, paths: list[str]) -> list[str]:
    """Saves each staged version of these files that is neither in HEAD nor on disk, and says so."""
    committed = set(map(blob_of, head.values()))  # under any name, since `git mv` stages a file's old text
    staged = {
        path: entry
        for path, entry in only(scan.staged, paths).items()
        if entry.startswith((FILE, EXECUTABLE, LINK)) and blob_of(entry) not in committed
    }
    files = only(staged, changed_from(workspace.scanner, only(scan.content, staged), staged))
    sizes = Store(workspace.repo).sizes(map(blob_of, files.values()))
    if not (files := {path: entry for path, entry in files.items() if sizes.get(blob_of(entry))}):
        return []  # `git add -N` stages an empty file
    saved = snapshots.take(workspace.repo, files, "replaced", "What was only staged").commit
    way_back = workspace.line("restore", "--source", saved[:12], *workspace.path_flags(list(files)))
    warning = f"Another version of {some(files)} was staged. It is saved, and this brings it back: {way_back}"
    workspace.events.record("commit.staged", warning, saved=saved)
    return [warning]

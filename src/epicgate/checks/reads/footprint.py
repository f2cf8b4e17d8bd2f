"""Shows what a step changed in the tree, ignored files included, where nobody saw what other steps read."""

import os
from collections.abc import Iterator

from epicgate.checks.reads.reading import CACHE_NAMES
from epicgate.state.workspace import Workspace
from epicgate.system.reads.trace import hash_of, is_file, mark_of, times_of
from epicgate.tree.scan import Scan

_LARGEST_HASHED = 8 << 20
_NODE_CACHES = tuple(f"/node_modules/.{name}/" for name in ("cache", "vite", "vite-temp", "tmp", "astro"))
_INSTALLED = ("/node_modules/", "/site-packages/")


class Footprints:
    """Describes the whole tree on disk, less tools' caches. A file written again alike is the same."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._hashes: dict[bytes, bytes] = {}  # by mark

    def take(self, scan: Scan) -> dict[str, object]:
        root = self._workspace.repo.root
        found: dict[str, object] = dict(scan.content)
        for path in files_on_disk(self._workspace):
            if path not in scan.content:
                found[path] = mark = mark_of(f"{root}/{path}")
                installed = any(part in f"/{path}" for part in _INSTALLED)
                if not installed and is_file(mark) and times_of(mark)[2] <= _LARGEST_HASHED:
                    found[path] = self._hashes[mark] = self._hashes.get(mark) or hash_of(f"{root}/{path}")
        return found


def files_on_disk(workspace: Workspace, without: tuple[str, ...] = ()) -> Iterator[str]:
    """Yields the tree's files, ignored or not, less tools' caches and the folders with these endings."""
    root, skipped = workspace.repo.root, ("/.git/", *CACHE_NAMES, *_NODE_CACHES, *without)
    for folder, folders, names in os.walk(root):
        inside = f"{folder}/"[len(root) + 1 :]
        tagged = "CACHEDIR.TAG" in names and "pyvenv.cfg" not in names
        is_cache = tagged and not workspace.config.written.matches(f"{inside}CACHEDIR.TAG")
        if inside and (is_cache or folder == workspace.state.path or f"/{inside}".endswith(skipped)):
            folders.clear()
        else:
            yield from (inside + name for name in names if not name.endswith(CACHE_NAMES))

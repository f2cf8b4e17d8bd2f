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
        for path in self._files():
            if path not in scan.content:
                found[path] = mark = mark_of(f"{root}/{path}")
                installed = any(part in f"/{path}" for part in _INSTALLED)
                if not installed and is_file(mark) and times_of(mark)[2] <= _LARGEST_HASHED:
                    found[path] = self._hashes[mark] = self._hashes.get(mark) or hash_of(f"{root}/{path}")
        return found

    def _files(self) -> Iterator[str]:
        root = self._workspace.repo.root
        for folder, folders, names in os.walk(root):
            inside = f"{folder}/"[len(root) + 1 :]
            if inside and self._is_cache(folder, inside, names):
                folders.clear()
            else:
                yield from (inside + name for name in names if not name.endswith(CACHE_NAMES))

    def _is_cache(self, folder: str, inside: str, names: list[str]) -> bool:
        if folder == self._workspace.state.path or f"/{inside}".endswith(
            ("/.git/", *CACHE_NAMES, *_NODE_CACHES)
        ):
            return True
        tagged = "CACHEDIR.TAG" in names and "pyvenv.cfg" not in names
        return tagged and not self._workspace.config.written.matches(f"{inside}CACHEDIR.TAG")

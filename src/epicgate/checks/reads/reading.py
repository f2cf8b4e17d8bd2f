"""A reading is all that one run read, kept in the form that is quickest to compare with the present.

Paths are from the repository root, or absolute outside it.
"""

import os
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from epicgate.system.reads.trace import hash_of, mark_of, names_in, timeless, without_ctime
from epicgate.tree.content import Content
from epicgate.tree.scan import Scan
from epicgate.tree.stamps import Stamps

# These are the names of tools' caches, which come and go in any folder and are no input.
CACHE_NAMES = (
    "__pycache__/",
    ".pytest_cache/",
    ".mypy_cache/",
    ".ruff_cache/",
    ".tsbuildinfo",
    ".eslintcache",
)


class Reading(NamedTuple):
    gap: str  # why the run may have read more than this, or nothing of it is known
    environment: dict[str, str]  # its fingerprint
    # The scan answers for the files that git lists.
    entries: Content  # those that it opened
    stamps: Stamps  # those that it only asked about, as a tool does before it skips one
    # Every other path has a mark.
    opened: dict[str, bytes]
    looked: dict[str, bytes]
    hashes: dict[str, bytes]  # where a mark can change for nothing: built output, and files with hard links
    listings: dict[str, tuple[int, bytes]]  # each folder's ctime, and a digest of its names
    outputs: frozenset[str] = frozenset()  # those of the paths that it wrote itself
    consumed: tuple[str, ...] = ()  # it read these and then changed them, so the next run may differ
    moved: tuple[str, ...] = ()  # someone else changed these while it ran
    caches: tuple[tuple[str, bytes], ...] = ()  # each cache that hides reads, with the state it was left in

    @classmethod
    def blank(cls, gap: str) -> "Reading":
        return cls(gap, {}, {}, {}, {}, {}, {}, {})

    def changes(self, root: str, scan: Scan, *, times: bool = True) -> list[str]:
        """Returns the paths that are no longer as the run left them. A folder's listing ends in a slash.

        Without `times`, a file that was only asked about has changed only if it has come or gone.
        """
        changed = [path for path, entry in self.entries.items() if scan.content.get(path) != entry]
        changed += self.reopened(root)
        if times:
            changed += (path for path, stamp in self.stamps.items() if scan.stamps.get(path) != stamp)
        else:
            changed += self.stamps.keys() - scan.stamps.keys()
        for path, mark, now in _remarked(root, self.looked):
            linked = without_ctime(mark) == without_ctime(now) and self.has_same_bytes(root, path)
            changed += [path] * (not linked and (times or timeless(mark) != timeless(now)))
        for folder, (ctime, names) in self.listings.items():
            full = os.path.join(root, folder)
            if ctime != ctime_of(full) and names != listing_digest(names_in(full)):
                changed.append(f"{folder.rstrip('/')}/")
        return sorted(set(changed), key=lambda path: (path.endswith("/"), path))

    def reopened(self, root: str) -> list[str]:
        """Returns the changed files among those that it opened and git does not list."""
        return [
            path
            for path, mark, now in _remarked(root, self.opened)
            if timeless(mark) != timeless(now) or not self.has_same_bytes(root, path)
        ]

    def has_same_bytes(self, root: str, path: str) -> bool:
        """Says whether a file's hash was kept and is still the same."""
        return path in self.hashes and self.hashes[path] == hash_of(os.path.join(root, path))

    def paths(self) -> set[str]:
        return {*self.entries, *self.stamps, *self.opened, *self.looked}


def listing_digest(names: Iterable[str]) -> bytes:
    counted = sorted(name for name in names if not name.endswith(CACHE_NAMES))
    return sha256(os.fsencode("\0".join(counted))).digest()[:16]


def ctime_of(folder: str) -> int:
    try:
        return os.stat(folder).st_ctime_ns
    except OSError:
        return -1


def _remarked(root: str, marks: dict[str, bytes]) -> Iterator[tuple[str, bytes, bytes]]:
    """Yields each path whose mark has changed, with the old mark and the new."""
    for path, mark in marks.items():
        if (now := mark_of(path if path[0] == "/" else f"{root}/{path}")) != mark:
            yield path, mark, now

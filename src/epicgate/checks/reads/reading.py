"""A reading lists what one run read, in a form that is quick to compare with the files as they are now.

Paths are from the repository root, or absolute outside it.
"""

import contextlib
import marshal
import os
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from epicgate.ecosystems import is_cache
from epicgate.state.folder import StateFolder
from epicgate.system.reads.trace import hash_of, is_file, mark_of, names_in, timeless, without_ctime
from epicgate.tree.content import FILE, Content
from epicgate.tree.files import replace_file
from epicgate.tree.scan import Scan
from epicgate.tree.stamps import Stamps

_KEPT = 8  # for each check with its arguments
_KEPT_PRIVATE = 64  # a search for a culprit tries many contents


class Reading(NamedTuple):
    gap: str  # why this list may be incomplete; empty if it is complete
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
    doubt: str = ""  # why a new run could differ although nothing that it read has changed
    from_cache: frozenset[str] = frozenset()  # those of `stamps` whose content it took from a tool's cache
    # An unobserved run has only these.
    ignored: dict[str, bytes] = {}  # noqa: RUF012 (the hashes of the small ignored files; never changed)
    unsteady: tuple[str, ...] = ()  # the ignored files written meanwhile, and folders where one came and went

    @classmethod
    def blank(cls, gap: str) -> "Reading":
        return cls(gap, {}, {}, {}, {}, {}, {}, {}, ignored={})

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
            if not linked and (times or timeless(mark) != timeless(now)):
                changed.append(path)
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

    def ignored_changes(self, root: str) -> list[str]:
        """Returns the changed files among those that an unobserved run may have read."""
        return [path for path, hashed in self.ignored.items() if hash_of(f"{root}/{path}") != hashed]

    def has_same_bytes(self, root: str, path: str) -> bool:
        """Says whether a file's hash was kept and is still the same."""
        return path in self.hashes and self.hashes[path] == hash_of(os.path.join(root, path))

    def paths(self) -> set[str]:
        return {*self.entries, *self.stamps, *self.opened, *self.looked}


def listing_digest(names: Iterable[str]) -> bytes:
    counted = sorted(name for name in names if not is_cache(name, of_builds=True))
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


class LinkedFiles:
    """Tells a write from a new hard link, by hashing, since both change a file's ctime.

    pnpm and uv link every installed file to one store, so an install in any other project touches them all.
    """

    def __init__(self, last: Reading | None) -> None:
        """`last` is an earlier reading, whose hashes are reused."""
        marks = last.looked | last.opened if last else {}
        self._known = {marks[name]: hashed for name, hashed in last.hashes.items()} if last else {}
        self._earlier = {without_ctime(mark): hashed for mark, hashed in self._known.items()}

    def hash_of(self, path: str, mark: bytes) -> bytes:
        """Returns the file's hash, or nothing if it has only one name, so that its mark is enough."""
        if not is_file(mark):
            return b""
        if mark not in self._known:
            try:
                hashed = hash_of(path) if os.stat(path).st_nlink > 1 else b""
            except OSError:
                return b""
            # A write since the mark was made would put new bytes under the old mark.
            self._known[mark] = hashed if hashed and mark_of(path) == mark else b""
        return self._known[mark]

    def only_linked(self, path: str, mark: bytes) -> bool:
        """Says whether a file whose ctime alone has changed may be taken to hold the same bytes."""
        hashed = self.hash_of(path, mark)
        return bool(hashed) and self._earlier.get(without_ctime(mark), hashed) == hashed


class ReadingStore:
    """Keeps readings in files, since they are too large for the database. Losing one only costs a run."""

    def __init__(self, state: StateFolder) -> None:
        self._state = state

    def load(self, call: str, run_id: int) -> Reading | None:
        try:
            with open(self._state.peek("readings", call, str(run_id)), "rb") as file:
                return Reading(*marshal.loads(file.read()))
        except (OSError, EOFError, ValueError, TypeError):
            return None

    def newest(self, call: str) -> Reading | None:
        """Returns the reading of the job's last run, however that ended."""
        ids = self._ids(call)
        return self.load(call, ids[-1]) if ids else None

    def save(self, call: str, run_id: int, reading: Reading, *, private: bool) -> None:
        replace_file(self._state.peek("readings", call, str(run_id)), FILE, marshal.dumps(tuple(reading)))
        for old in self._ids(call)[: -(_KEPT_PRIVATE if private else _KEPT)]:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._state.peek("readings", call, str(old)))

    def _ids(self, call: str) -> list[int]:
        try:
            return sorted(map(int, filter(str.isdigit, os.listdir(self._state.peek("readings", call)))))
        except FileNotFoundError:
            return []

"""Tells a write from a new hard link, since either changes a file's ctime.

pnpm and uv link every installed file to one store, so an install in any other project touches them all.
"""

import os

from epicgate.checks.reads.reading import Reading
from epicgate.system.reads.trace import hash_of, is_file, mark_of, without_ctime


class LinkedFiles:
    """Hashes the files that have several names. `last` is an earlier reading, whose hashes spare the work."""

    def __init__(self, last: Reading | None) -> None:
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

"""Stores locks in the repository's own SQLite state, with no daemon."""

import glob
import json
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from epicgate.locks.model import LockEntry
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock, is_held


class LocalStore:
    """Implements LockStore on the state database."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        # SQLite would make a server's threads take turns by sleeping.
        self._thread_lock = threading.Lock()

    @contextmanager
    def writing(self) -> Iterator["LocalRows"]:
        with self._thread_lock, ExitStack() as stack:
            # SQLite's longest waiters sleep longest, so a busy process could keep them out of the queue.
            # Whoever has this file is next. It is only for fairness: after a while we go on without it.
            with FileLock(self._workspace.state.shared("next-lock-writer")) as next_in:
                deadline = time.monotonic() + 1
                while not next_in.take() and time.monotonic() < deadline:
                    time.sleep(0.002)
                stack.enter_context(self._workspace.db.transaction())
            yield LocalRows(self._workspace)

    @contextmanager
    def reading(self) -> Iterator["LocalRows"]:
        with self._thread_lock:
            yield LocalRows(self._workspace)

    def is_alive(self, operation: str) -> bool:
        path = _liveness_path(self._workspace, operation)
        if is_held(path):
            return True
        with suppress(OSError):
            os.unlink(path)  # safe, since nobody ever takes this name again
        return False

    def close(self) -> None:
        """Does nothing, because the workspace owns the connection."""


class LocalRows:
    """Implements Rows on the state database. The history goes into the ordinary event log."""

    def __init__(self, workspace: Workspace) -> None:
        self.now = time.time()
        self._db = workspace.db
        self._events = workspace.events

    @property
    def lowest_fence(self) -> int:
        """Returns 1, or the time in milliseconds if a damaged database was ever set aside.

        That database took the fence counter with it, and the clock is above any count.
        """
        return int(self.now * 1000) if glob.glob(f"{glob.escape(self._db.folder.database)}.damaged*") else 1

    def read(self, *kinds: str) -> Sequence[tuple[str, str, str]]:
        marks = ", ".join("?" * len(kinds))
        rows = self._db.rows(f"SELECT kind, name, body FROM lock_records WHERE kind IN ({marks})", *kinds)
        return [(kind, name, body) for kind, name, body in rows]

    def get(self, kind: str, name: str) -> str | None:
        row = self._db.row("SELECT body FROM lock_records WHERE kind = ? AND name = ?", kind, name)
        return row["body"] if row else None

    def put(self, kind: str, name: str, body: str) -> None:
        self._db.write("INSERT OR REPLACE INTO lock_records VALUES (?, ?, ?)", kind, name, body)

    def delete(self, kind: str, name: str) -> None:
        self._db.write("DELETE FROM lock_records WHERE kind = ? AND name = ?", kind, name)

    def append(self, entry: LockEntry) -> None:
        self._events.record(entry.kind, entry.message, **entry.data)

    def forget_entries(self, before: float) -> None:
        self._db.write(
            "DELETE FROM events WHERE (kind GLOB 'lock.*' OR kind GLOB 'token.*') AND at < ?", before
        )

    def entries(self, after: int, most: int) -> list[tuple[int, LockEntry]]:
        rows = self._db.rows(
            "SELECT * FROM events WHERE id > ? AND (kind GLOB 'lock.*' OR kind GLOB 'token.*') "
            "ORDER BY id LIMIT ?",
            after,
            most,
        )
        return [(r["id"], LockEntry(r["at"], r["kind"], r["message"], json.loads(r["data"]))) for r in rows]


@contextmanager
def liveness_lock(workspace: Workspace, operation: str) -> Iterator[int]:
    """Yields a file descriptor that proves the operation alive while any process has it open."""
    path = _liveness_path(workspace, operation)
    with FileLock(path) as lock:
        lock.take()
        try:
            yield lock.fd
        finally:
            with suppress(OSError):
                os.unlink(path)


def _liveness_path(workspace: Workspace, operation: str) -> str:
    return workspace.state.shared("leases", operation)

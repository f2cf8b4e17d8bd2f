"""Records and reads the event log. Callers record an event inside the transaction that makes it true."""

import json
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from epicgate.state.database import Database
from epicgate.system.secrets import mask_all, masker

GIT_CONCURRENCY = "git-concurrency-discipline"
_PAGE = 500


class Event(NamedTuple):
    """Describes one thing that happened, as a row of the event log."""

    id: int
    at: float
    worktree: str
    epic: int | None
    kind: str
    card: str | None
    tag: str | None
    message: str
    data: dict[str, Any]


class EventLog:
    """Records and reads one worktree's events. It masks secrets before they are stored."""

    def __init__(self, db: Database, worktree: str) -> None:
        self._db = db
        self._worktree = worktree

    def record(
        self, kind: str, message: str, /, card: str | None = None, tag: str | None = None, **data: object
    ) -> int:
        """Adds an event and returns its id. It belongs to this worktree's open epic, if there is one."""
        mask = masker()
        return self._db.write(
            "INSERT INTO events (at, worktree, epic, kind, card, tag, message, data) VALUES "
            "(?1, ?2, (SELECT id FROM epics WHERE worktree = ?2 AND outcome IS NULL), ?3, ?4, ?5, ?6, ?7)",
            time.time(),
            self._worktree,
            kind,
            card,
            tag,
            mask(message),
            json.dumps(mask_all(data, mask)),
        )

    def newest(self) -> int:
        """Returns the id of the latest event in any worktree, or 0 if there is none."""
        return int(self._db.rows("SELECT coalesce(max(id), 0) FROM events")[0][0])

    def read(
        self,
        *,
        epic: int | None = None,
        kind: str | None = None,
        card: str | None = None,
        tag: str | None = None,
        after: int | None = None,
        most: int = -1,
    ) -> list[Event]:
        """Returns the events that match every given filter, oldest first.

        `kind` may end in `*`. Lock events are seen from every worktree, as leases are.
        """
        filters = {"epic = ?": epic, "kind GLOB ?": kind, "card = ?": card, "tag = ?": tag, "id > ?": after}
        given = {clause: value for clause, value in filters.items() if value is not None}
        clauses = " AND ".join(["(worktree = ? OR kind GLOB 'lock.*')", *given])
        rows = self._db.rows(
            f"SELECT * FROM events WHERE {clauses} ORDER BY id LIMIT ?", self._worktree, *given.values(), most
        )
        return [Event(**{**row, "data": json.loads(row["data"])}) for row in rows]

    def pages(self, card: str | None = None, tag: str | None = None) -> Iterator[list[Event]]:
        """Yields the same events as `read`, a few at a time, so that a long log is never all in memory."""
        after = 0
        while page := self.read(card=card, tag=tag, after=after, most=_PAGE):
            yield page
            after = page[-1].id

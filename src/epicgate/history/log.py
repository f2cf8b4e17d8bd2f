"""Stores the log: each operation, and the versions of files that it left. The hook loads this module."""

import json
from collections.abc import Iterable
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

from epicgate.state.database import Database

Entry = str  # as in tree/content.py, which would load hashlib for each of the hook's calls


class Kind(StrEnum):
    """Says what an operation was. The values are stored."""

    OUTSIDE = "outside"  # a change that we only found afterwards
    EDIT = "edit"  # an agent's tool call that names its files
    DISCARD = "discard"  # the same, when whatever it removes is meant to go
    CHECKOUT = "checkout"  # the same, when git sets lines aside or brings them back, as `stash` does
    PROGRAM = "program"  # a program that an agent runs, which may write anything
    CHECK = "check"  # a check that declares its writes, or a commit's hook
    INSTALL = "install"
    PULL = "pull"  # commits from elsewhere
    RESTORE = "restore"
    UNDO = "undo"
    REDO = "redo"
    RECOVER = "recover"
    FORGET = "forget"  # a card's losses in the files are accepted
    CLAIM = "claim"  # a worker starts on a card
    EXIT = "exit"  # a card's worker has gone
    STEP = "step"  # a boundary step, with a backup of what it must not touch


EDITS = (Kind.EDIT, Kind.DISCARD, Kind.CHECKOUT)
TOOLS = (Kind.CHECK, Kind.INSTALL)
REWRITES = (Kind.RESTORE, Kind.UNDO, Kind.REDO, Kind.RECOVER)


class LoggedOperation(NamedTuple):
    """One thing that may write files. One that has not ended is running, or was killed."""

    id: int
    kind: Kind
    card: str | None
    since: int  # the id of the newest version when it began
    ended: bool
    data: dict[str, Any]


class Version(NamedTuple):
    """What one file held after a change, and whose change that was."""

    entry: Entry | None  # None: there was no such file
    authors: tuple[str, ...] = ()  # one of these cards made it; empty for a person or a tool
    cards: tuple[str, ...] = ()  # the cards that must check it: the authors, and others at work there
    holder: str | None = None  # the card that then owned the file
    committed: Entry | None = None  # what HEAD then held, if we asked
    saved_by: str | None = None  # the first of its authors to save it
    operation: int = 0
    kind: Kind = Kind.OUTSIDE
    id: int = 0
    alone: bool = True  # its operation changed no other file of its holder's

    @property
    def suspects(self) -> tuple[str, ...]:
        """Returns the cards that may have made it, counting those whose hook may have missed it."""
        return self.cards if self.kind == Kind.OUTSIDE else self.authors

    @property
    def likeliest(self) -> str | None:
        """Returns the one card to credit with it, or None if no card has a claim to it."""
        return self.saved_by or next(iter(self.authors), self.holder)


class Log:
    """Reads and extends the log of one worktree's epic. With no epic, it holds only operations."""

    def __init__(self, db: Database, worktree: str, epic: int | None) -> None:
        self._db = db
        self._worktree = worktree
        self._epic = epic

    def begin(
        self, kind: Kind, card: str | None = None, ended: bool = False, **data: object
    ) -> LoggedOperation:
        with self._db.transaction():
            since = self._db.rows("SELECT coalesce(max(id), 0) FROM versions")[0][0]
            number = self._db.write(
                "INSERT INTO operations VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                *(self._worktree, self._epic, kind, card, since, ended, json.dumps(data)),
            )
        return LoggedOperation(number, kind, card, since, ended, data)

    def end(self, operation: LoggedOperation) -> None:
        self._db.write(
            "UPDATE operations SET ended = 1, data = ? WHERE id = ?", json.dumps(operation.data), operation.id
        )

    def operations(
        self, *kinds: Kind, card: str | None = None, ended: bool | None = None, most: int = -1
    ) -> list[LoggedOperation]:
        """Returns the operations of these kinds, newest first."""
        filters = {"card = ?": card, "ended = ?": ended}
        given = {clause: value for clause, value in filters.items() if value is not None}
        clauses = " AND ".join(
            ["epic IS ?", "worktree = ?", f"kind IN ({','.join('?' * len(kinds))})", *given]
        )
        rows = self._db.rows(
            f"SELECT id, kind, card, since, ended, data FROM operations WHERE {clauses} "
            "ORDER BY id DESC LIMIT ?",
            *(self._epic, self._worktree, *kinds, *given.values(), most),
        )
        return [
            LoggedOperation(row[0], Kind(row[1]), row[2], row[3], bool(row[4]), json.loads(row[5]))
            for row in rows
        ]

    def last(
        self, *kinds: Kind, card: str | None = None, ended: bool | None = None
    ) -> LoggedOperation | None:
        return next(iter(self.operations(*kinds, card=card, ended=ended, most=1)), None)

    def save(self, path: str, version: Version) -> None:
        """Adds a version whose bytes are already in the store, or replaces the one with its id."""
        self._db.write(
            "INSERT OR REPLACE INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(version.id or None, self._epic, json.dumps(path), version.entry),
            *(json.dumps(version.authors), json.dumps(version.cards), version.holder),
            *(version.committed, version.saved_by, version.operation),
        )

    def mark_saved(self, card: str, versions: Iterable[int]) -> None:
        sql = "UPDATE versions SET saved_by = coalesce(saved_by, ?) "
        sql += "WHERE id IN (SELECT value FROM json_each(?))"
        self._db.write(sql, card, json.dumps(list(versions)))

    def forget(self, card: str, paths: Iterable[str]) -> None:
        """Records that the card's losses in these files are accepted."""
        with self._db.transaction():
            operation = self.begin(Kind.FORGET, card, ended=True)
            for path, versions in self.versions(paths).items():
                self.save(path, Version(versions[-1].entry, (card,), operation=operation.id))

    def versions(self, paths: Iterable[str]) -> dict[str, list[Version]]:
        """Returns the versions of those files that have any, oldest first."""
        rows = self._db.rows(
            "SELECT versions.*, kind, NOT EXISTS (SELECT 1 FROM versions AS other WHERE other.operation = "
            "operations.id AND other.holder = versions.holder AND other.path != versions.path) "
            "FROM versions JOIN operations ON operations.id = operation "
            "WHERE versions.epic = ? AND path IN (SELECT value FROM json_each(?)) ORDER BY versions.id",
            *(self._epic, json.dumps(list(map(json.dumps, paths)))),
        )
        found: dict[str, list[Version]] = {}
        for number, _, path, entry, authors, cards, *rest, kind, alone in rows:
            version = Version._make(
                (entry, _names(authors), _names(cards), *rest, Kind(kind), number, bool(alone))
            )
            found.setdefault(path, []).append(version)
        return {json.loads(path): versions for path, versions in found.items()}

    def newest(self) -> dict[str, Entry | None]:
        """Returns the last entry of each file in the log."""
        sql = "SELECT path, entry, max(id) FROM versions WHERE epic = ? GROUP BY path"
        return {json.loads(path): entry for path, entry, _ in self._db.rows(sql, self._epic)}

    def paths(self, card: str | None = None) -> list[str]:
        """Returns the files in the log, or only those with a version that the card must check."""
        sql = "SELECT DISTINCT path FROM versions WHERE epic = ?1 AND (?2 IS NULL OR instr(cards, ?2))"
        return [json.loads(row[0]) for row in self._db.rows(sql, self._epic, card and json.dumps(card))]


@cache
def _names(listed: str) -> tuple[str, ...]:
    return tuple(json.loads(listed))

"""Keeps each version of the files that cards work on, and who made it. The hook loads this module."""

import json
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import NamedTuple

from epicgate.history.store import Store
from epicgate.state.database import Database
from epicgate.tree.content import Entry, algorithm_of, file_entry
from epicgate.tree.repo import Repo
from epicgate.tree.stamps import stamps_of

_ATTEMPTS = 3  # at a file that keeps moving; the next look will find it
_PROGRAMS = ""  # the path under which the start and the end of an agent's program are noted
_HOOKED = """
    WITH claims AS (SELECT id FROM events WHERE epic = ?1 AND card = ?2 AND kind = 'card.claim')
    SELECT 1 FROM journal WHERE epic = ?1 AND card = ?2 AND how = 'edited' AND (?4 OR path != '""')
    AND after >= (SELECT coalesce(max(id), 0) FROM claims WHERE ?3 IS NULL OR id <= ?3)
    AND after < (SELECT coalesce(min(id), 1 << 62) FROM claims WHERE id > ?3) LIMIT 1
"""


class How(StrEnum):
    """Says how a version came to be noted, and so who made the change from the version before it."""

    FOUND = "found"  # it was there when someone looked, and nobody answers for the change
    CLAIMED = "claimed"  # it was found as the card took the file
    OPENED = "opened"  # it was found just before the card's agent edited the file
    RELEASED = "released"  # it is unchanged, and the card has stopped working on the file
    FORGOTTEN = "forgotten"  # it is unchanged, and the card's losses in the file are settled
    EDITED = "edited"  # the hook saw the card's agent make the change
    SAVED = "saved"  # it is in the card's files, and is the card's as far as anyone can tell
    RESTORED = "restored"  # one of our commands put it there, for the card if one is named
    GENERATED = "generated"  # the install wrote it, or a check that declares the write


LOOKS = (How.FOUND, How.CLAIMED, How.OPENED, How.RELEASED, How.FORGOTTEN)
_ONLY_IF_CHANGED = (How.FOUND, How.SAVED, How.GENERATED)


class Version(NamedTuple):
    """A version is what one file held at one moment."""

    entry: Entry | None  # None: there was no such file
    how: How
    card: str | None = None
    committed: Entry | None = None  # what HEAD held at that moment, if that is known
    id: int | None = None  # its place among all files' versions, once it is stored
    after: int = 0  # the newest event when it was stored, which tells the cards that were then at work

    @property
    def is_committed(self) -> bool:
        return self.entry is not None and self.entry == self.committed


class Journal:
    """Reads and extends one epic's journal."""

    def __init__(self, repo: Repo, db: Database, epic: int) -> None:
        self._repo = repo
        self._db = db
        self._epic = epic

    def note(
        self,
        paths: Iterable[str],
        how: How,
        card: str | None = None,
        stored: Mapping[str, Entry] = {},
        committed: Mapping[str, Entry] = {},
    ) -> None:
        """Adds each file's present version, and keeps its bytes unless a snapshot has `stored` them."""
        left, algorithm = list(paths), algorithm_of(self._repo)
        for _ in range(_ATTEMPTS):
            if not left:
                return
            stamps = stamps_of(self._repo.root, left)
            entries = {path: self._keep(path, stored.get(path), algorithm) for path in stamps}
            with self._db.transaction():
                # Under the lock, so that an older reading never lands after a newer one.
                now = stamps_of(self._repo.root, left)
                for path in left:
                    if now.get(path) == stamps.get(path):
                        self.add(path, Version(entries.get(path), how, card, committed.get(path)))
            left = [path for path in left if now.get(path) != stamps.get(path)]

    def add(self, path: str, version: Version) -> None:
        """Adds a version whose bytes are already kept."""
        last = self._last(path) if version.how in _ONLY_IF_CHANGED else None
        # What a card's own command found is not settled until the hook has spoken, or has missed its turn.
        unsettled = last and last.how == How.FOUND and last.card and (version.how, version.card) != last[1:3]
        if last is None or last.entry != version.entry or unsettled:
            self._db.write(
                "INSERT INTO journal SELECT ?7, ?1, ?2, ?3, ?4, ?5, ?6, coalesce(max(id), 0) FROM events",
                self._epic,
                json.dumps(path),
                *version[:-1],
            )

    def mark(self, paths: Iterable[str], how: How, card: str) -> None:
        """Repeats the last version of each file that has one, to record something that changed no file."""
        with self._db.transaction():
            for path in paths:
                if last := self._last(path):
                    self.add(path, Version(last.entry, how, card))

    def paths(self, card: str | None = None) -> list[str]:
        """Returns the files that have a history, or only those in whose history the card appears."""
        sql = "SELECT DISTINCT path FROM journal WHERE epic = ?1 AND (?2 IS NULL OR card = ?2)"
        paths = (json.loads(row["path"]) for row in self._db.rows(sql, self._epic, card))
        return [path for path in paths if path != _PROGRAMS]

    def histories(self, paths: Iterable[str] | None = None) -> dict[str, list[Version]]:
        """Returns the versions of these files, or of all, oldest first."""
        sql, values = "SELECT * FROM journal WHERE epic = ? AND path != ?", [json.dumps(_PROGRAMS)]
        if paths is not None:
            sql += " AND path IN (SELECT value FROM json_each(?))"
            values.append(json.dumps(list(map(json.dumps, paths))))
        found: dict[str, list[Version]] = {}
        for row in self._db.rows(f"{sql} ORDER BY id", self._epic, *values):
            version = Version(
                row["entry"], How(row["how"]), row["card"], row["committed"], row["id"], row["after"]
            )
            found.setdefault(json.loads(row["path"]), []).append(version)
        return found

    def note_program(self, card: str, ended: bool) -> None:
        """Notes that the card's agent is starting a program, or that the program has ended."""
        self.add(_PROGRAMS, Version(None, How.EDITED if ended else How.OPENED, card))

    def was_running(self, card: str, at: Version) -> bool:
        """Says whether the card's agent was running a program when a version was noted."""
        sql = "SELECT how FROM journal WHERE epic = ? AND card = ? AND path = ? AND id < ? ORDER BY id DESC"
        row = self._db.row(f"{sql} LIMIT 1", self._epic, card, json.dumps(_PROGRAMS), at.id)
        return row is not None and row["how"] == How.OPENED

    def is_hooked(self, card: str, at: Version, or_programs: bool = False) -> bool:
        """Says whether the hook saved an edit of the worker that held the card at a version."""
        return self._db.row(_HOOKED, self._epic, card, at.id and at.after, or_programs) is not None

    def _last(self, path: str) -> Version | None:
        sql = "SELECT entry, how, card FROM journal WHERE epic = ? AND path = ? ORDER BY id DESC LIMIT 1"
        row = self._db.row(sql, self._epic, json.dumps(path))
        return Version(row["entry"], How(row["how"]), row["card"]) if row else None

    def _keep(self, path: str, stored: Entry | None, algorithm: str) -> Entry | None:
        """Returns the file's entry, and shelves its bytes if they are new."""
        full, last = self._repo.absolute(path), self._last(path)
        try:
            entry = file_entry(full, algorithm)
            known = entry in (stored, last and last.entry)
            return entry if known else Store(self._repo).save(path)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None  # its stamp has changed too, so it is read again

"""Stores the checks that were left to the boundary, and the files that they were left for."""

import json
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

from epicgate.state.workspace import Workspace
from epicgate.system.secrets import masker


class Deferred(NamedTuple):
    check: str
    reason: str
    until: str = "boundary"
    chosen: bool = False  # someone asked for it, with --defer


class DeferredStore:
    def __init__(self, workspace: Workspace) -> None:
        self._db = workspace.db
        self._worktree = workspace.repo.worktree

    def add(self, deferred: Iterable[Deferred], paths: list[str]) -> None:
        with self._db.transaction():
            for each in deferred:
                self._db.write(
                    "INSERT INTO owed_checks VALUES (?1, ?2, ?3, ?4) "
                    "ON CONFLICT (worktree, name) DO UPDATE SET reason = ?3, chosen = ?4 WHERE ?4 >= chosen",
                    *(self._worktree, each.check, masker()(each.reason), each.chosen),
                )
            if paths:
                listed = json.dumps(paths)
                self._db.write(
                    "INSERT OR REPLACE INTO owed_paths (worktree, digest, paths) VALUES (?, ?, ?)",
                    *(self._worktree, sha256(listed.encode()).hexdigest(), listed),
                )

    def checks(self) -> list[Deferred]:
        rows = self._db.rows("SELECT * FROM owed_checks WHERE worktree = ? ORDER BY rowid", self._worktree)
        return [Deferred(row["name"], row["reason"], chosen=bool(row["chosen"])) for row in rows]

    def paths(self) -> tuple[set[str], int]:
        """Returns the files, and a mark for `clear_paths`."""
        rows = self._db.rows("SELECT id, paths FROM owed_paths WHERE worktree = ?", self._worktree)
        paths = {path for row in rows for path in json.loads(row["paths"])}
        return paths, max((row["id"] for row in rows), default=0)

    def settle(self, names: Iterable[str]) -> None:
        """Takes these checks off the list. Call it once each has passed in full on the shared tree."""
        for name in names:
            self._db.write("DELETE FROM owed_checks WHERE worktree = ? AND name = ?", self._worktree, name)

    def clear_checks(self) -> None:
        self._db.write("DELETE FROM owed_checks WHERE worktree = ?", self._worktree)

    def clear_paths(self, mark: int) -> None:
        """Clears the files up to `mark`. Later ones were not part of the boundary run, and stay deferred."""
        self._db.write("DELETE FROM owed_paths WHERE worktree = ? AND id <= ?", self._worktree, mark)

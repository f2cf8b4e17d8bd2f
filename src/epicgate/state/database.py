"""Keeps the state in SQLite, in one file for all of a repository's worktrees.

It keeps the rollback journal and begins every write with BEGIN IMMEDIATE. Under 32 racing processes a plain
BEGIN fails, and so does the switch to WAL.
"""

from __future__ import annotations

import json
import os
from _thread import _local
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from epicgate.errors import Unavailable
from epicgate.state.folder import StateFolder
from epicgate.system.names import unique_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
else:  # the package around it adds adapters for dates, which we never store, and a twentieth to the guard
    import _sqlite3 as sqlite3

# Format N is reached from N-1 by every file in migrations/N/: see `_migrate`. A released one never changes.
FORMAT = 3
_MIGRATIONS = os.path.join(os.path.dirname(__file__), "migrations")
_BUSY_SECONDS = 60
_DAMAGE = ("no such ", "unsupported file format", "Could not decode")  # these have no code of their own
_JSON_COLUMNS = ("fields", "data", "paths", "deferred")


class StateError(Unavailable):
    """Reports that the state cannot be used, as when it is busy or has a newer format."""


class StateDamaged(StateError):
    """Reports that the database is corrupt or missing."""


class _Closer:
    """Closes a connection when it is dropped. Being in a cycle, it would wait for the collector."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def __del__(self) -> None:
        self._connection.close()


class Database:
    """Runs SQL on the state, which it creates or migrates on first use.

    Each thread gets its own connection.
    """

    def __init__(self, folder: StateFolder) -> None:
        self.folder = folder
        self._thread = _local()

    def exists(self) -> bool:
        """Returns whether any command has stored state here, even if the file is now gone."""
        there = os.path.exists(self.folder.database) or os.path.exists(self._marker)
        return there or self.folder.open_epics_folder() is not None

    def close(self) -> None:
        """Closes this thread's connection. The next query opens a new one."""
        self._thread.__dict__.clear()

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._explained():
            try:
                return self._connection().execute(sql, [_storable(value) for value in values]).fetchall()
            except UnicodeDecodeError as error:  # SQLite's complaint quoted the damaged schema
                raise self.damaged("its schema is not text") from error

    def row(self, sql: str, *values: object) -> sqlite3.Row | None:
        return next(iter(self.rows(sql, *values)), None)

    def write(self, sql: str, *values: object) -> int:
        """Runs one statement in a transaction, and returns the id of the row if it inserted one."""
        with self.transaction():
            return self._connection().execute(sql, [_storable(value) for value in values]).lastrowid or 0

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Runs the block all or nothing, one writer at a time. An inner transaction joins the outer one."""
        with self._explained():
            connection = self._connection()
            if connection.in_transaction:
                yield
                return
            self.folder.require_access()
            try:
                connection.execute("BEGIN IMMEDIATE")  # in here, since a signal may arrive as it returns
                yield
                connection.commit()
            finally:
                connection.rollback()

    @property
    def _marker(self) -> str:
        # Tells a deleted database from one that never was.
        return os.path.join(self.folder.path, "created")

    @property
    def _untidy(self) -> str:
        # Is there from the start of a migration until what it replaced has been removed.
        return os.path.join(self.folder.path, "migrating")

    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._thread, "connection"):
            self._thread.connection = self._open()
        connection: sqlite3.Connection = self._thread.connection
        return connection

    def _open(self) -> sqlite3.Connection:
        if not self.exists():
            self._create()
        if not os.path.exists(self.folder.database):
            raise self._missing()
        connection = _connect(self.folder.database)
        self._thread.closer = _Closer(connection)
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        if version <= 0:
            raise self.damaged("its format is unknown" if version else "it is empty")
        if version > FORMAT:
            raise StateError(
                f"{self.folder.database} has format {version}; this epicgate reads up to {FORMAT}.",
                "Upgrade epicgate. The state is untouched.",
            )
        # SQLite would read what is missing of the last page as zeros.
        if os.path.getsize(self.folder.database) % connection.execute("PRAGMA page_size").fetchone()[0]:
            raise self.damaged("it is cut short")
        if version < FORMAT or os.path.exists(self._untidy):
            self._upgrade(connection)
        if not os.path.exists(self._marker):
            with suppress(OSError):  # a state that can only be read still opens
                self._mark()
        return connection

    def _missing(self) -> StateDamaged:
        folder = self.folder.open_epics_folder()
        if folder is None or folder == self.folder.path or not os.path.exists(folder):
            return self.damaged("the file is missing")
        return StateDamaged(
            f"An epic is open in the state in {folder}, but the settings now name {self.folder.path}.",
            "Put `state` in epic.toml, or EPICGATE_STATE, back as it was. "
            "Or leave that epic and start empty: epicgate repair --state",
        )

    def _upgrade(self, connection: sqlite3.Connection) -> None:
        """Brings an older state to this format, all or nothing."""
        self._thread.connection = connection  # the Python steps query through this object
        try:
            with self.transaction():
                os.close(os.open(self._untidy, os.O_CREAT | os.O_RDONLY, 0o666))
                _migrate(connection, self)
            with self.transaction():  # so that only one process tidies at a time
                for path in _steps(FORMAT):
                    if path.endswith(".py") and (tidy := _function(path, "tidy")):
                        tidy(self)
                with suppress(FileNotFoundError):
                    os.unlink(self._untidy)
        finally:
            del self._thread.connection

    def _mark(self) -> None:
        """Records that the database was created, and makes git ignore its folder."""
        with open(os.path.join(self.folder.path, ".gitignore"), "a") as ignore:
            ignore.write("" if ignore.tell() else "*\n")
        os.close(os.open(self._marker, os.O_CREAT | os.O_WRONLY, 0o666))

    def _create(self) -> None:
        """Builds the database under another name, and links it into place.

        An empty database is therefore always damage, and never a fresh start.
        """
        partial = self.folder.shared(f"state-{unique_name()}.partial")
        try:
            # SQLite would make the file with a mode that ignores umask 002.
            os.close(os.open(partial, os.O_CREAT | os.O_WRONLY, 0o666))
            connection = _connect(partial)
            connection.execute("BEGIN")
            _migrate(connection)
            connection.commit()
            connection.close()
            with suppress(FileExistsError):
                os.link(partial, self.folder.database)
        except OSError as error:
            raise self.folder.unwritable(error) from error
        finally:
            with suppress(OSError):
                os.unlink(partial)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turns SQLite's errors into ours, which name the cause and the next step."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or str(error).startswith(_DAMAGE):
                raise self.damaged(str(error)[:100]) from error
            if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                raise StateError(
                    f"Another process has held {self.folder.database} for {_BUSY_SECONDS} s.",
                    "Look for a suspended epicgate process, then run the command again.",
                ) from error
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
                raise self.folder.unwritable(OSError(0, str(error))) from error
            raise

    def damaged(self, reason: str) -> StateDamaged:
        """Returns the error that says why the state is damaged, and how to go on."""
        return StateDamaged(
            f"The state in {self.folder.database} is damaged: {reason}.",
            "Put back a copy of it, or set it aside and start empty (the snapshots stay): "
            "epicgate repair --state",
        )

    def check(self) -> None:
        """Raises StateDamaged unless every page, column and value is sound."""
        if (verdict := self.rows("PRAGMA integrity_check")[0][0]) != "ok":
            raise self.damaged(" ".join(verdict.split()))
        model = _connect(":memory:")
        _migrate(model)
        columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        expected = {tuple(row) for row in model.execute(columns)}
        model.close()
        if missing := expected - {tuple(row) for row in self.rows(columns)}:
            raise self.damaged(f"it has no {'.'.join(min(missing))}")
        for table, column in sorted(expected):
            values = self.rows(f"SELECT {column} FROM {table}")
            try:
                for (value,) in values if column in _JSON_COLUMNS else ():
                    json.loads(value)
            except (ValueError, TypeError) as error:
                raise self.damaged(f"a value of {table}.{column} is not JSON") from error

    def set_aside(self, suffix: str) -> str:
        """Keeps a damaged database under another name, so that the next command starts an empty one."""
        kept = f"{self.folder.database}.{suffix}"
        for ending in ("-journal", ""):
            with suppress(FileNotFoundError):
                os.rename(self.folder.database + ending, kept + ending)
        self.folder.note_no_epic(anywhere=True)
        with suppress(FileNotFoundError):
            os.unlink(self._marker)  # last, since whoever opens the database puts it back
        self._thread = _local()
        return kept


def _connect(path: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    connection.row_factory = sqlite3.Row
    connection.execute("PRAGMA synchronous = NORMAL")
    return connection


def _migrate(connection: sqlite3.Connection, old: Database | None = None) -> None:
    """Runs the files of each missing format in the order of their names, in the caller's transaction.

    A .py file defines `migrate(db)`, which runs only on an `old` state. A kill rolls its rows back, so
    outside the database it may only add, and must be safe to run again. It may also define `tidy(db)`,
    which removes what was replaced once the rows are committed.
    """
    reached = connection.execute("PRAGMA user_version").fetchone()[0]
    for version in range(reached + 1, FORMAT + 1):
        for path in _steps(version):
            if path.endswith(".sql"):
                with open(path, encoding="utf-8") as file:
                    # One by one: executescript would commit the transaction.
                    for statement in file.read().split(";\n"):
                        connection.execute(statement)
            elif old and path.endswith(".py") and (migrate := _function(path, "migrate")):
                migrate(old)
        connection.execute(f"PRAGMA user_version = {version}")


def _steps(version: int) -> list[str]:
    folder = os.path.join(_MIGRATIONS, str(version))
    return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]


def _function(step: str, name: str) -> Callable[[Database], None] | None:
    from importlib import import_module

    module = ".".join(step.removesuffix(".py").split(os.sep)[-2:])
    return getattr(import_module(f"epicgate.state.migrations.{module}"), name, None)


def _storable(value: object) -> object:
    """Escapes the surrogates that stand for bytes that are not UTF-8, since SQLite refuses them.

    A path that must stay exact is stored as JSON instead.
    """
    if isinstance(value, str) and not value.isascii():
        return value.encode(errors="backslashreplace").decode()
    return value

"""Stores locks in PostgreSQL, on its clock.

An advisory lock orders the decisions, and the leases are rows.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from epicgate.errors import Invalid, Unavailable
from epicgate.locks.model import LockEntry, Unreachable
from epicgate.system.secrets import MASK

Connection = psycopg.Connection[tuple[Any, ...]]

# Format N is reached by the Nth. A released migration never changes.
MIGRATIONS = (
    """
    CREATE TABLE epicgate_lock_records (
        project text, kind text, name text, body text NOT NULL, PRIMARY KEY (project, kind, name)
    );
    CREATE TABLE epicgate_lock_events (
        project text, id bigint GENERATED ALWAYS AS IDENTITY, at double precision NOT NULL,
        kind text NOT NULL, body text NOT NULL, PRIMARY KEY (project, id)
    )
    """,
)
_DEFAULTS: dict[str, Any] = {
    "application_name": "epicgate",
    "connect_timeout": 5,
    "prepare_threshold": None,  # a pooler such as PgBouncer gives each transaction another session
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}
_CLOCK = "SELECT extract(epoch FROM clock_timestamp())::float8"
# Whatever the database's defaults: see the last holder's writes, outlast a client that froze during
# its transaction, and acknowledge nothing that a crash could undo.
_BEGIN_EXCLUSIVE = """
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = '15s';
    SET LOCAL idle_in_transaction_session_timeout = '5s';
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
    SELECT pg_advisory_xact_lock({})
"""


class PostgresStore:
    """Implements LockStore for one project in a database that many projects may share."""

    def __init__(self, url: str, project: str) -> None:
        self._settings = {**_DEFAULTS, **_parse(url)}
        self._project = project
        self._idle: list[Connection] = []  # a pool library would hide why a connection failed

    def writing(self) -> AbstractContextManager["PostgresRows"]:
        return self._session(f"{_begin_exclusive(f'project {self._project}')}; {_CLOCK}")

    def reading(self) -> AbstractContextManager["PostgresRows"]:
        return self._session(_CLOCK)

    def is_alive(self, operation: str) -> bool:
        return False  # only the local store has liveness locks

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    @contextmanager
    def _session(self, opening: str) -> Iterator["PostgresRows"]:
        with self._explained():
            connection, now = self._open(opening)
            try:
                yield PostgresRows(connection, self._project, now)
                connection.commit()
            except BaseException:
                connection.close()
                raise
            self._idle.append(connection)

    def _open(self, opening: str) -> tuple[Connection, float]:
        """Runs `opening` on an idle or a new connection, and returns that with the database's time."""
        while True:
            try:
                connection, is_new = self._idle.pop(), False
            except IndexError:
                connection, is_new = psycopg.connect(autocommit=True, **self._settings), True
            try:
                if is_new:
                    _migrate(connection)
                cursor = connection.execute(opening, prepare=False)
                while cursor.nextset():
                    pass
                return connection, cursor.fetchall()[0][0]
            except BaseException:
                is_stale = connection.broken and not is_new  # the database restarted since its last use
                connection.close()
                if not is_stale:
                    raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turns psycopg's errors into ours, with any password masked."""
        try:
            yield
        except psycopg.Error as error:
            said = str(error).partition("\n")[0]
            for password in filter(None, (self._settings.get("password"), os.environ.get("PGPASSWORD"))):
                said = said.replace(password, MASK)
            lasting = any(sign in said for sign in ("password", "does not exist", "pg_hba.conf"))
            passing = psycopg.OperationalError | psycopg.errors.IdleInTransactionSessionTimeout
            raise (Unreachable if isinstance(error, passing) and not lasting else Unavailable)(
                f"Cannot use the locks in PostgreSQL: {said}",
                "Check EPICGATE_LOCKS_URL, the server, and that the role may create and write tables.",
            ) from None


class PostgresRows:
    """Implements Rows for one project, on one connection."""

    def __init__(self, connection: Connection, project: str, now: float) -> None:
        self.now = now
        # A failover can forget the counter along with a grant. The clock keeps the next fence above both.
        self.lowest_fence = int(now * 1000)
        self._connection = connection
        self._project = project

    def read(self, *kinds: str) -> Sequence[tuple[str, str, str]]:
        marks = ", ".join(["%s"] * len(kinds))
        query = f"SELECT kind, name, body FROM epicgate_lock_records WHERE project = %s AND kind IN ({marks})"
        return self._run(query, *kinds).fetchall()

    def get(self, kind: str, name: str) -> str | None:
        query = "SELECT body FROM epicgate_lock_records WHERE project = %s AND kind = %s AND name = %s"
        return next((body for (body,) in self._run(query, kind, name)), None)

    def put(self, kind: str, name: str, body: str) -> None:
        query = (
            "INSERT INTO epicgate_lock_records VALUES (%s, %s, %s, %s) "
            "ON CONFLICT (project, kind, name) DO UPDATE SET body = excluded.body"
        )
        self._run(query, kind, name, body)

    def delete(self, kind: str, name: str) -> None:
        self._run(
            "DELETE FROM epicgate_lock_records WHERE project = %s AND kind = %s AND name = %s", kind, name
        )

    def append(self, entry: LockEntry) -> None:
        query = "INSERT INTO epicgate_lock_events (project, at, kind, body) VALUES (%s, %s, %s, %s)"
        self._run(query, entry.at, entry.kind, json.dumps([entry.message, entry.data]))

    def forget_entries(self, before: float) -> None:
        self._run("DELETE FROM epicgate_lock_events WHERE project = %s AND at < %s", before)

    def entries(self, after: int, most: int) -> list[tuple[int, LockEntry]]:
        query = "SELECT id, at, kind, body FROM epicgate_lock_events WHERE project = %s AND id > %s"
        rows = self._run(f"{query} ORDER BY id LIMIT %s", after, most)
        return [(number, LockEntry(at, kind, *json.loads(body))) for number, at, kind, body in rows]

    def _run(self, query: str, *values: object) -> psycopg.Cursor[Any]:
        return self._connection.execute(query, (self._project, *values))


def _begin_exclusive(name: str) -> str:
    """Returns the SQL that begins a transaction and waits for the advisory lock with this name."""
    return _BEGIN_EXCLUSIVE.format(int.from_bytes(hashlib.sha256(f"epicgate {name}".encode()).digest()[:7]))


def _migrate(connection: Connection) -> None:
    exists = connection.execute("SELECT to_regclass('epicgate_lock_format')").fetchall()[0][0]
    if exists and _format(connection) == len(MIGRATIONS):
        return
    # Even CREATE TABLE IF NOT EXISTS fails under a race.
    connection.execute(_begin_exclusive("migration"))
    connection.execute("CREATE TABLE IF NOT EXISTS epicgate_lock_format (version integer PRIMARY KEY)")
    for version in range(_format(connection), len(MIGRATIONS)):
        connection.execute(MIGRATIONS[version])
        connection.execute("INSERT INTO epicgate_lock_format VALUES (%s)", (version + 1,))
    connection.commit()


def _format(connection: Connection) -> int:
    """Returns the version of the tables, and refuses one that is newer than this epicgate."""
    version: int = connection.execute("SELECT max(version) FROM epicgate_lock_format").fetchall()[0][0] or 0
    if version > len(MIGRATIONS):
        raise Unavailable(
            f"The lock tables have format {version}; this epicgate reads up to {len(MIGRATIONS)}.",
            "Upgrade epicgate. The tables are untouched.",
        )
    return version


def _parse(url: str) -> dict[str, Any]:
    """Returns the connection settings in the URL, and never shows the URL in an error.

    libpq's own errors quote what it cannot read, and it takes part of an unescaped password for the host.
    """
    authority, _, path = url.partition("://")[2].partition("/")
    if authority.count("@") <= 1 and "@" not in path.partition("?")[0]:
        with suppress(psycopg.Error, UnicodeError):
            return conninfo_to_dict(url)
    raise Invalid(
        "EPICGATE_LOCKS_URL is not a valid PostgreSQL URL.",
        "Percent-encode any @, / or % in the password, or move it to PGPASSWORD or ~/.pgpass.",
    )

import contextlib
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from epicgate.errors import Invalid, Unavailable
from epicgate.locks import client, postgres, stores
from epicgate.locks.cipher import Cipher
from epicgate.locks.direct import DirectLocks
from epicgate.locks.model import LockRefused
from epicgate.locks.overview import overlaps, overview, shared_events
from epicgate.locks.requests import Acquire, new_operation
from epicgate.state.workspace import Workspace
from support.lock_servers import PASSWORD
from support.project import Project


def sql(url, query):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(query)


@pytest.fixture
def empty_database(on_postgres):
    name = f"d{new_operation()}"
    sql(on_postgres.url, f"CREATE DATABASE {name}")
    # The strictest default that a database might have.
    sql(on_postgres.url, f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
    return f"{on_postgres.url.rpartition('/')[0]}/{name}"


def granted(direct_locks, owner):
    with contextlib.closing(direct_locks), contextlib.suppress(LockRefused):
        return direct_locks.send(Acquire(["a"], owner, new_operation()))
    return None


def test_first_users_race_to_make_the_tables_and_one_wins_the_lease(empty_database, monkeypatch):
    cue = threading.Barrier(12)

    def first_use(number):
        cue.wait()
        return granted(DirectLocks(postgres.PostgresStore(empty_database, "p"), Cipher()), f"owner-{number}")

    with ThreadPoolExecutor(12) as pool:
        assert sum(map(bool, pool.map(first_use, range(12)))) == 1
    with monkeypatch.context() as newer:
        newer.setattr(postgres, "MIGRATIONS", (*postgres.MIGRATIONS, "CREATE TABLE later ()"))
        assert not granted(
            DirectLocks(postgres.PostgresStore(empty_database, "p"), Cipher()), "keeps its leases"
        )
    with pytest.raises(Unavailable, match="format 2"):
        granted(DirectLocks(postgres.PostgresStore(empty_database, "p"), Cipher()), "too old")


def test_clones_share_locks_and_projects_do_not(project, on_postgres, monkeypatch):
    monkeypatch.delenv("EPICGATE_LOCKS_PROJECT")
    project.git("commit", "-q", "--amend", "-m", new_operation())
    project.commit()
    project.git("clone", "-q", ".", "../clone")
    project.git("clone", "-q", "--depth", "1", f"file://{project.root}", "../shallow")
    Project.create(project.outside / "other")

    def ask(folder):
        return granted(stores.open_direct(Workspace(str(project.outside / folder))), folder)

    assert ask("project") and not ask("clone") and ask("other")
    with pytest.raises(Invalid, match="shallow"):
        ask("shallow")


def test_only_the_databases_clock_counts(on_postgres, direct, monkeypatch):
    direct.acquire("ann", "a", ttl=600)
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 86_400)
    assert direct.holders() == {"a": "ann"}


def test_a_fence_rises_even_if_a_failover_forgot_the_last_grant(on_postgres, direct):
    [forgotten] = direct.acquire("ann", "a")
    project = direct.direct_locks.store._project
    sql(on_postgres.url, f"DELETE FROM epicgate_lock_records WHERE project = '{project}'")
    assert direct.acquire("bob", "a")[0].fence > forgotten.fence


def test_the_shared_history_and_leases_reach_log_and_status(on_postgres, direct, workspace):
    direct.acquire("ann", "a")
    assert [lease.owner for lease in overview(workspace).locks] == ["ann"]
    [event] = shared_events(workspace)
    assert event.data["owner"] == "ann" and overlaps([event]) == []


def test_an_unusable_database_is_exit_3_and_never_shows_the_password(project, on_postgres):
    for url, code in (
        (on_postgres.url.replace(PASSWORD, "sesame"), 3),
        (on_postgres.url.replace(PASSWORD, "sesame%zz"), 2),
        (on_postgres.url.replace("postgresql", "mysql").replace(PASSWORD, "sesame"), 2),
    ):
        env = {"EPICGATE_LOCKS_URL": url}
        done = project.run("lock.run", "--resource", "a", "--", "touch", "ran", env=env, code=code)
        assert "sesame" not in done.text
    assert not (project / "ran").exists() and not (project / ".git/epicgate/state.db").exists()


@pytest.mark.parametrize("password", ["open@sesame", "open/sesame"])
def test_an_unescaped_password_is_not_taken_for_a_host(password):
    with pytest.raises(Invalid) as caught:
        postgres.PostgresStore(f"postgresql://me:{password}@127.0.0.1/db", "p")
    assert "sesame" not in caught.value.message


@pytest.mark.parametrize("scheme", ["postgresql", "http"])
def test_an_unreachable_store_is_never_a_local_lock(scheme, workspace, monkeypatch):
    monkeypatch.setattr(client, "RETRY_FOR", 0.05)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("EPICGATE_LOCKS_URL", f"{scheme}://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("EPICGATE_TOKEN", "egt_0")
        with pytest.raises(Unavailable), client.Client(workspace) as asking:
            asking.acquire(Acquire(["a"], "ann", "op"))
        assert "shared locks are unknown" in overview(workspace).notices[0]
    assert not workspace.db.exists()

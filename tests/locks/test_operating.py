"""What whoever runs a lock store relies on."""

import socket
from contextlib import closing

import pytest

import epicgate
from epicgate.locks.remote import RemoteLocks
from epicgate.locks.service import middleware
from epicgate.locks.stores import open_locks
from support.project import PATIENCE


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(middleware, "REQUEST_SECONDS", 0.2)


@pytest.mark.parametrize("sent", [b"", b"GET /health HTTP/1.1\r\nHost: x\r\n\r\nGET /hea"])
def test_a_connection_that_sends_no_request_is_closed(impatient, served, sent):
    with socket.create_connection(("127.0.0.1", served.port), timeout=PATIENCE) as connection:
        connection.sendall(sent)
        said = b"".join(iter(lambda: connection.recv(4096), b""))
    assert said.count(b"200 OK") == bool(sent)


@pytest.mark.parametrize(("days", "kept"), [("", 3), ("30", 1)])
def test_history_goes_only_if_a_retention_is_set(project, workspace, days, kept):
    project.run("lock.run", "--resource", "a", "--", "true")
    workspace.db.write("UPDATE events SET at = at - 31 * 86400")
    env = {"EPICGATE_LOCKS_KEEP_DAYS": days}
    assert project.ask("lock.acquire", "--resource", "a", "--owner", "x", env=env)["locks"][0]["fence"] == 2
    assert len(project.ask("log")["events"]) == kept
    project.run("lock.list", env={"EPICGATE_LOCKS_KEEP_DAYS": "soon"}, code=2)


def test_postgres_prunes_history_and_prepares_no_statement(on_postgres, workspace, monkeypatch, project):
    project.run("lock.run", "--resource", "a", "--", "true")
    with closing(open_locks(workspace)) as locks:
        for _ in range(10):
            locks.overview()
        with locks.store.writing() as rows:
            assert rows._connection.execute("SELECT * FROM pg_prepared_statements").fetchall() == []
            rows.forget_entries(rows.now - 86_400)
            assert len(rows.entries(0, 10)) == 2
            rows.forget_entries(rows.now + 1)
            assert rows.entries(0, 10) == []


@pytest.mark.parametrize("url", ["https://locks.invalid", "http://[::1]:80", "http://localhost"])
def test_a_token_may_go_over_tls_or_loopback(workspace, monkeypatch, url):
    monkeypatch.setenv("EPICGATE_LOCKS_URL", url)
    monkeypatch.setenv("EPICGATE_TOKEN", "made-up")
    assert isinstance(open_locks(workspace), RemoteLocks)  # it connects only for a request


@pytest.mark.parametrize("url", ["http://locks.invalid", "http://localhost.invalid:7420"])
def test_a_token_is_never_sent_in_the_clear(workspace, monkeypatch, url):
    monkeypatch.setenv("EPICGATE_LOCKS_URL", url)
    monkeypatch.setenv("EPICGATE_TOKEN", "made-up")
    with pytest.raises(epicgate.Invalid, match="could read the token"):
        open_locks(workspace)


def test_the_default_owner_names_the_card_and_differs_where_process_ids_do_not(project, monkeypatch):
    project.configure("[epic]\ncard_env = 'TASK'")
    monkeypatch.setenv("TASK", "parser")
    gate = epicgate.open(project.root)
    owners = {gate.lock_run(command=["true"], resource=["a"]).locks[0].owner for _ in range(2)}
    assert [owner.partition(":")[0] for owner in owners] == ["parser", "parser"]

import os

import psycopg
import pytest

from epicgate.errors import Invalid, Unavailable
from epicgate.locks import stores, tokens
from epicgate.locks.model import LockRefused
from epicgate.locks.overview import overlaps, revealed
from epicgate.locks.requests import Accept, Acquire, Break, Offer

SECRETS = ("payroll-db", "alice-smith", "robert-jones", "merger-plan", "she-resigned")


def use_everything(world):
    resource, ann, bob, context, reason = SECRETS
    token, _ = tokens.issue(world.direct_locks, ann, "worker", 60, "")
    world.acquire(ann, resource, operation=f"{resource}-1")
    world.acquire(bob, resource, wait=9)
    with pytest.raises(LockRefused):
        world.acquire(ann, resource, wait=9)
    world.send(Offer([resource], ann, "offer", bob, {"task": context}))
    world.send(Accept([resource], bob, "accept"))
    world.send(Break([resource], ann, "break", reason))
    assert all(secret in str(world.events()) for secret in SECRETS)
    return token


def test_no_file_of_the_local_state_holds_a_name(key, project, direct, workspace):
    token = use_everything(direct)
    project.run("lock.release", "--resource", SECRETS[0], "--owner", SECRETS[1], code=4)
    files = [path for path in (project / ".git/epicgate").rglob("*") if path.is_file()]
    stored = b"".join(path.read_bytes() + bytes(path) for path in files)
    assert [secret for secret in (*SECRETS, token, key) if secret.encode() in stored] == []
    events = workspace.events.read(kind="lock.*")
    assert overlaps(events) == [] and revealed(workspace, events)[0].data["resource"] == SECRETS[0]


def test_no_table_in_postgres_holds_a_name(key, on_postgres, direct):
    token = use_everything(direct)
    with psycopg.connect(on_postgres.url) as connection:
        tables = ("epicgate_lock_records", "epicgate_lock_events")
        stored = str([connection.execute(f"SELECT * FROM {table}").fetchall() for table in tables])
    assert "lock.accepted" in stored and [each for each in (*SECRETS, token, key) if each in stored] == []


def test_a_wrong_or_missing_key_is_an_error_not_a_free_lock(key, project, direct):
    direct.acquire("ann", "a")
    (project.outside / "key").write_text(f"{key}\n")
    for env, code, said in (
        ({"EPICGATE_LOCKS_KEY": "w" * 32}, 3, "wrong one"),
        ({"EPICGATE_LOCKS_KEY": ""}, 3, "no key is set"),
        ({"EPICGATE_LOCKS_KEY": "", "EPICGATE_LOCKS_KEY_FILE": "../key"}, 4, "held by ann"),
    ):
        assert (
            said in project.run("lock.acquire", "--resource", "a", "--owner", "bob", env=env, code=code).err
        )


def test_a_key_is_refused_where_it_would_not_protect(project, direct, workspace, monkeypatch):
    direct.acquire("ann", "a")
    project.write("key", "k" * 32)
    for name, value, error, said in (
        ("EPICGATE_LOCKS_KEY", "k" * 32, Unavailable, "first used without one"),
        ("EPICGATE_LOCKS_KEY", "short", Invalid, "under 32"),
        ("EPICGATE_LOCKS_KEY_FILE", "key", Invalid, "inside the repository"),
        ("EPICGATE_LOCKS_KEY_FILE", "../none", Unavailable, "Cannot read"),
    ):
        with monkeypatch.context() as patch, pytest.raises(error, match=said):
            patch.setenv(name, value)
            stores.open_direct(workspace).overview()


def test_a_key_in_the_variable_for_its_file_is_not_echoed(project):
    done = project.run("token.list", env={"EPICGATE_LOCKS_KEY_FILE": "sesame" * 6}, code=3)
    assert "sesame" not in done.text


def test_a_key_for_the_shared_store_leaves_the_checks_locks_plain(key, workspace, monkeypatch):
    monkeypatch.setitem(os.environ, "EPICGATE_LOCKS_URL", "postgresql://127.0.0.1/unused")
    stores.open_locks(workspace, local=True).send(Acquire(["a"], "ann", "op"))
    monkeypatch.delenv("EPICGATE_LOCKS_KEY")
    assert stores.open_locks(workspace, local=True).overview().locks[0].owner == "ann"


def test_a_record_moved_to_another_row_is_found_out(key, direct, workspace):
    direct.acquire("ann", "a", "b")
    workspace.db.write(
        "UPDATE lock_records SET body = (SELECT max(body) FROM lock_records WHERE kind = 'lease') "
        "WHERE kind = 'lease'"
    )
    with pytest.raises(Unavailable, match="does not decrypt"):
        direct.overview()

"""Damaged or newer state is exit 3: never an empty state, a permission or a traceback."""

import sqlite3
from contextlib import closing

import pytest

COMMANDS = [
    "status",
    "verify",
    "log",
    "card.list",
    "waves",
    "audit",
    "report",
    "brief a",
    "narrow",
    "narrow --card a",
    "boundary --early",
    "start two",
    "finish --abandon",
    "card.add c",
    "card.claim b",
    "card.done a",
    "card.undo a",
    "escalate --card a --against b src/a.txt",
    "commit -m Work src/a.txt",
    "restore --source HEAD src/a.txt",
    "hold --reason why",
    "lock.list",
    "lock.acquire --resource r --owner o",
    "lock.run --resource r -- touch ran",
]


def execute(database, sql):
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.execute(sql)


def rewrite(change):
    return lambda database: database.write_bytes(change(database.read_bytes()))


def at(offset, data):
    return rewrite(lambda whole: whole[:offset] + data + whole[offset + len(data) :])


WHOLE = {
    "garbage": rewrite(lambda data: b"not a database" * 999),
    "truncated": rewrite(lambda data: data[: len(data) // 2]),
    "cut inside its last page": rewrite(lambda data: data[:-100]),
    "empty": rewrite(lambda data: b""),
    "deleted": lambda database: database.unlink(),
    "newer": lambda database: execute(database, "PRAGMA user_version = 99"),
}
# Only a command that reads the spot can notice these.
IN_PART = {
    "zeroed pages": rewrite(lambda data: data[:16384] + bytes(len(data) - 16384)),
    "a negative format": at(60, b"\xff"),
    "an unknown schema format": at(47, b"\x09"),
    "a schema that is not UTF-8": rewrite(lambda data: data.replace(b"TABLE cards", b"T\xffBLE cards")),
    "a card that is not JSON": rewrite(lambda data: data.replace(b'"owns": [', b'"owns": \0')),
    "a card that is not UTF-8": rewrite(lambda data: data.replace(b'"owns": [', b'"owns": \xff')),
    "a card with an unknown field": rewrite(lambda data: data.replace(b'"taken_over"', b'"taken_ovez"')),
}


@pytest.mark.parametrize("damage", WHOLE)
def test_every_kind_of_command_stops_and_changes_nothing(epic, run, database, guard, damage):
    WHOLE[damage](database)
    left, head = database.exists() and database.read_bytes(), epic.git("rev-parse", "HEAD")
    for command in COMMANDS:
        error = run(*command.split(), code=3).json["error"]
        assert str(database) in error["message"], command
        assert ("Upgrade" if damage == "newer" else "repair --state") in error["next"], command
    guard("src/a.txt", code=2)
    assert (database.exists() and database.read_bytes()) == left
    assert (epic.git("rev-parse", "HEAD"), epic.git("status", "--porcelain")) == (head, " M src/a.txt")


@pytest.mark.parametrize("damage", IN_PART)
def test_damage_inside_the_file_is_named_and_can_be_repaired(epic, run, database, guard, damage):
    IN_PART[damage](database)
    for command in ("status", "card.claim b", "commit -m Work src/a.txt", "boundary"):
        assert "repair --state" in run(*command.split(), code=3).json["error"]["next"], command
    assert "repair --state" in guard("src/a.txt", code=2).err
    run("repair", "--state")
    run("start", "again")
    assert epic.read("src/a.txt") == "a, edited\n"


def test_a_repaired_state_has_no_seal_and_nothing_of_the_old_runs(epic, run, database):
    run("finish", "--abandon")
    run("boundary")
    database.write_bytes(b"")
    run("repair", "--state")
    run("verify", code=5)
    # Runs are numbered from 1 again, and old manifests with higher numbers would crowd out theirs.
    assert not list(database.parent.glob("worktrees/*/manifests/*/*"))
    assert [check["source"] for check in run("boundary").json["checks"]] == ["ran"]

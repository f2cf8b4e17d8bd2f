"""After kill -9 at any write, the state opens, holds all or nothing, and the command runs again."""

import itertools
import os
import resource
import shutil
import signal
import sys

import pytest

from epicgate.gate import seals
from epicgate.state.database import sqlite3
from epicgate.state.workspace import Workspace

KILLED = -signal.SIGKILL


def die_at(point):
    """Before each event is written, each transaction is committed and each file is put in place."""
    points = itertools.count(1)

    def reached():
        if next(points) == point:
            os.kill(os.getpid(), signal.SIGKILL)

    def connect(*args, real=sqlite3.connect, **options):
        connection = real(*args, **options)
        connection.set_trace_callback(
            lambda sql: sql.startswith(("COMMIT", "INSERT INTO events")) and reached()
        )
        return connection

    def fault():
        sqlite3.connect = connect
        sys.addaudithook(lambda event, _: event in ("os.rename", "os.link") and reached())

    return fault


def each_kill(project, run, *command):
    """Yields after each kill, with the repository put back in between, until the command gets through."""
    shutil.copytree(project.root, saved := project.outside / "saved")
    for point in itertools.count(1):
        if (code := run(*command, code=None, fault=die_at(point)).code) != KILLED:
            assert (code, point > 1) == (0, True)
            return
        workspace = Workspace(str(project.root))
        workspace.db.check()
        yield workspace
        shutil.rmtree(project.root)
        shutil.copytree(saved, project.root)


def standing(workspace):
    sql = "SELECT coalesce(outcome, 'open') FROM epics UNION ALL SELECT status FROM cards"
    return " ".join(row[0] for row in workspace.db.rows(sql))


@pytest.mark.parametrize(
    ("command", "after"),
    [
        ("card.claim b", "open active active"),
        ("card.done a", "open done todo"),
        ("escalate --card a --against b src/a.txt", "open blocked blocked"),
        ("finish --abandon", "abandoned active todo"),
    ],
)
def test_a_killed_change_and_its_event_are_both_there_or_neither(epic, run, command, after):
    kinds, tried = {"card.claim", "card.done", "escalation.open", "epic.finish"}, set()
    run("narrow", "--card", "a")
    for workspace in each_kill(epic, run, *command.split()):
        happened = [event.kind for event in workspace.events.read() if event.kind in kinds] != ["card.claim"]
        assert standing(workspace) == (after if happened else "open active todo")
        if not happened and workspace.events.newest() not in tried:  # the same state needs no second try
            tried.add(workspace.events.newest())
            run(*command.split())
        assert epic.read("src/a.txt") == "a, edited\n"


@pytest.mark.slow
def test_a_killed_boundary_seals_only_with_its_record(epic, run):
    run("finish", "--abandon")
    for workspace in each_kill(epic, run, "boundary"):
        assert seals.standing(workspace).sealed == bool(workspace.events.read(kind="boundary"))
    run("verify")


def test_a_state_that_was_killed_as_it_was_made_is_made_again(project, run):
    for workspace in each_kill(project, run, "start", "one"):
        if not workspace.events.read():  # else the kill came after the epic was stored
            run("start", "one")
        assert [event.kind for event in workspace.events.read()] == ["epic.start"]
        run("card.add", "a", "--owns", "README.md")


def test_a_killed_restore_leaves_the_old_file_or_the_new_and_no_other(epic, run):
    for _ in each_kill(epic, run, "restore", "--source", "HEAD", "src/a.txt"):
        left = (epic.read("src/a.txt"), epic.git("status", "--porcelain"))
        assert left in (("a, edited\n", " M src/a.txt"), ("a\n", ""))


def test_a_kill_between_the_database_and_its_marker_does_not_hide_a_deletion(epic, run, database):
    (database.parent / "created").unlink()
    (database.parent / ".gitignore").unlink()
    run("status")
    assert (database.parent / ".gitignore").read_text() == "*\n"
    database.unlink()
    run("status", code=3)


def test_death_halfway_through_the_pages_of_a_write_is_rolled_back(epic, run, database):
    before = database.read_bytes()

    def die_when_it_grows():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 4096,) * 2)

    run("card.add", "c", "--body", "x" * 40_000, code=-signal.SIGXFSZ, fault=die_when_it_grows)
    assert database.read_bytes()[: len(before)] != before
    assert [card["id"] for card in run("card.list").json["cards"]] == ["a", "b"]
    assert database.read_bytes() == before

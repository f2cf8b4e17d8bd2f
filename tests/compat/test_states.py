"""A state stored by any released version opens, whole, in this one."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from epicgate.state.database import FORMAT
from support.cues import owed
from support.project import Project

STORED = [n for n in range(1, FORMAT + 1) if Path(__file__).with_name(f"format-{n}.tar.gz").exists()]
# Opens the state, and dies just before the migration's Nth statement.
KILLED_AT = """
import os, signal, sys
from epicgate.state import database
from epicgate.state.workspace import Workspace

left, migrate = int(sys.argv[1]), database._migrate

def count(statement):
    global left
    left -= 1
    if left < 0:
        os.kill(os.getpid(), signal.SIGKILL)

def counted(connection, old):
    connection.execute("PRAGMA cache_size = 1")  # so that half-made changes reach the file
    connection.set_trace_callback(count)
    migrate(connection, old)
    connection.set_trace_callback(None)

database._migrate = counted
Workspace(".").db.rows("SELECT 1")
"""


def stored(tmp_path, version):
    archive = Path(__file__).with_name(f"format-{version}.tar.gz")
    subprocess.run(["tar", "-xzf", archive, "--no-same-owner"], cwd=tmp_path, check=True)
    return Project(tmp_path / "project")


@pytest.mark.slow
def test_a_migration_that_is_killed_at_any_point_changes_nothing(tmp_path):
    project = stored(tmp_path, 1)

    def everything():
        with closing(sqlite3.connect(project / ".git/epicgate/state.db")) as db:
            return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())

    before, kills = everything(), 0
    while project.run("-c", KILLED_AT, kills, program=sys.executable, code=None).code == -9:
        assert everything() == before
        kills += 1
    assert kills > 5
    assert everything()[0] == (FORMAT,)
    assert len(project.ask("card.list")["cards"]) == 4


@pytest.mark.parametrize("version", STORED)
def test_a_stored_state_opens_whole_and_the_epic_goes_on(tmp_path, version):
    project = stored(tmp_path, version)

    now = project.ask("status")
    assert (now["epic"]["name"], now["hold"], owed(now)) == (
        "second",
        "Wait for the ruling.",
        ["text", "site"],
    )
    assert [(card["id"], card["status"], card["worker"], card["owns"]) for card in now["cards"]] == [
        ("done", "done", "agent-done", ["src/done"]),
        ("active", "blocked", "agent-active", ["src/active"]),
        ("undone", "dropped", "agent-undone", ["src/undone"]),
        ("rival", "blocked", None, ["src/active"]),
    ]
    assert (now["cards"][3]["after"], now["cards"][3]["needs"]) == (["done"], ["db:write"])
    assert "Do it another way." in project.run("report").out
    assert project.ask("log")["events"][0]["message"] == "first"
    assert project.ask("lock.acquire", "--resource", "db", "--owner", "new")["locks"][0]["fence"] == 3

    project.shell(
        "set -e; epicgate hold --lift; epicgate resolve E1 --keep active --reason First;"
        "epicgate card.drop rival; epicgate card.done active; epicgate card.undo undone --redo"
    )
    assert project.read("src/undone") == "undone\n"
    assert sorted(proof["path"] for proof in project.ask("boundary")["restores"]) == [
        "src/kept",
        "src/undone",
    ]
    project.run("finish")

    for name in ("done", "active", "undone"):
        (project / "src" / name).unlink()
    project.run("verify")  # the first epic's seal

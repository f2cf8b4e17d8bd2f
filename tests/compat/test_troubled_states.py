"""An epic that an older release left in trouble goes on in this one. See make_troubled_state.py."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.project import Project

# Opens the state, and dies just before its Nth rename, removal or git command.
KILLED_AT = """
import os, signal, sys
from epicgate.state.workspace import Workspace

left = int(sys.argv[1])

def count(event, arguments):
    global left
    if event in ("os.rename", "os.remove", "subprocess.Popen") and "__pycache__" not in str(arguments[0]):
        left -= 1
        if left < 0:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count)
Workspace(".").db.rows("SELECT 1")
"""


def stored(folder, version):
    archive = Path(__file__).with_name(f"troubled-{version}.tar.gz")
    subprocess.run(["tar", "-xzf", archive, "--no-same-owner"], cwd=folder, check=True)
    return Project(folder / "project")


@pytest.fixture(params=[1, 2])
def old(tmp_path, request):
    """The epic once it is migrated, and git has dropped all that only the old refs held."""
    project = stored(tmp_path, request.param)
    project.run("card.list")
    project.git("gc", "-q", "--prune=now")
    return project


def halves(project):
    return project.read("src/half/1"), project.read("src/half/2")


def test_the_snapshots_leave_the_users_repository_and_a_private_file_stays_private(old):
    assert old.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert not (old / ".git/epicgate/shelf").exists()
    assert "made-up-walrus" not in old.git("cat-file", "--batch-all-objects", "--batch")
    blob = old.git("hash-object", "local.env")
    assert (old / f".git/epicgate-history/private/{os.geteuid()}/{blob[:2]}/{blob[2:]}").exists()
    (old / "local.env").unlink()
    old.run("restore", "--source", old.ask("status")["epic"]["snapshot"], "local.env")
    assert (old.read("local.env"), (old / "local.env").stat().st_mode & 0o777) == ("made-up-walrus\n", 0o600)


def test_an_unfinished_undo_can_be_finished_and_then_taken_back(old):
    old.run("card.undo", "half")
    assert halves(old) == ("old\n", "old\n")
    old.run("card.undo", "half", "--redo")
    assert halves(old) == ("work 1\n", "work 2\n")


def test_an_unfinished_undo_that_was_recorded_can_be_taken_back_at_once(tmp_path):
    old = stored(tmp_path, 2)
    old.run("card.undo", "half", "--redo")
    assert halves(old) == ("work 1\n", "work 2\n")


def test_a_filtered_file_is_undone_and_redone(old):
    old.run("card.undo", "coded")
    assert old.read("src/coded.key") == "old\n"
    old.run("card.undo", "coded", "--redo")
    assert old.read("src/coded.key") == "coded work\n"


def test_a_standing_loss_stops_the_seal_and_a_restore_does_not(old):
    old.run("card.undo", "half")
    for card in old.ask("card.list")["cards"]:
        if card["status"] == "active":
            old.run("card.done", card["id"])
    said = old.run("boundary", code=None)
    assert said.code != 0
    assert "src/lost" in said.text
    assert "src/restored" not in said.text
    old.run("card.recover", "lost")
    assert (old.read("src/lost"), old.read("src/restored")) == ("lost work\n", "old\n")
    assert old.ask("boundary")["sealed"]
    old.run("finish")


def test_each_card_keeps_its_own_lines_of_a_shared_file(tmp_path):
    old = stored(tmp_path, 2)
    old.run("commit", "--card", "second", "-m", "Second")
    assert old.git("show", "HEAD:CHANGES.md") == "- old\n- second\n- second again"
    old.run("card.undo", "first")
    assert old.read("CHANGES.md") == "- old\n- second\n- second again\n"


@pytest.mark.parametrize("step", [pytest.param(1, marks=pytest.mark.slow), 23])
def test_a_migration_that_is_killed_again_and_again_loses_nothing(tmp_path, step):
    old = stored(tmp_path, 2)
    count = len(old.git("for-each-ref", "refs/epicgate").splitlines())
    kills = 0
    while old.run("-c", KILLED_AT, kills * step, program=sys.executable, code=None).code == -9:
        kills += 1
    assert kills > 1
    old.git("gc", "-q", "--prune=now")
    assert (old.git("for-each-ref", "refs/epicgate"), (old / ".git/epicgate/shelf").exists()) == ("", False)
    assert len(old.history("for-each-ref", "refs/main").splitlines()) >= count
    old.run("card.recover", "lost")
    old.run("card.undo", "half", "--redo")
    assert (old.read("src/lost"), *halves(old)) == ("lost work\n", "work 1\n", "work 2\n")

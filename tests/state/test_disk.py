"""A full disk or a read-only state gives exit 3 and loses nothing, and all is well once there is room."""

import ctypes
import os
import resource
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

WRITERS = [
    "card.add c",
    "card.claim b",
    "narrow --card a",
    "card.done a",
    "commit --card a -m Work",
    "restore --source HEAD src/a.txt",
    "boundary --early",
    "finish --abandon",
    "hold --reason why",
    "lock.run --resource r -- touch ran",
]


def assert_all_stop_and_then_go_on(epic, run, fault=lambda: None, mend=lambda: None):
    before = run("card.list").json
    for command in WRITERS:
        error = run(*command.split(), code=3, fault=fault).json["error"]
        assert error["next"] and "repair --state" not in error["next"], command
        assert not (epic / ".git/index.lock").exists(), command
    assert run("card.list", fault=fault).json == before
    run("verify", code=5, fault=fault)
    mend()
    assert epic.git("status", "--porcelain") == " M src/a.txt"
    assert epic.read("src/a.txt") == "a, edited\n"
    run("commit", "--card", "a", "-m", "Work", "--wait", "1")
    run("card.done", "a")


def test_when_no_file_can_grow(epic, run):
    assert_all_stop_and_then_go_on(epic, run, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))


@pytest.fixture
def small_disk(epic):
    """Moves the repository to a disk of its own. Gives a function that leaves so many 4 KB pages free."""
    disk = epic.outside / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user may not mount a tmpfs")

    def leave(pages):
        with suppress(FileNotFoundError):
            (disk / "ballast").unlink()
        (disk / "ballast").write_bytes(bytes(max(0, shutil.disk_usage(disk).free - 4096 * pages)))

    try:
        epic.root = shutil.move(epic.root, disk / "project")
        yield leave
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_on_a_full_disk(epic, run, small_disk):
    small_disk(0)
    assert_all_stop_and_then_go_on(epic, run, mend=lambda: small_disk(500))


def test_a_disk_that_fills_during_a_commit_never_hides_it_or_lets_git_undo_it(epic, run, small_disk):
    head = epic.git("rev-parse", "HEAD")
    epic.write("new")
    for pages in range(100):
        small_disk(pages)
        result = run("commit", "-m", "Work", "new", "--wait", "1", code=None)
        if (made := epic.git("rev-parse", "HEAD")) != head:
            break
        result.expect(3)
    assert made[:10] in result.out
    assert (result.code, (epic / ".git/index.lock").exists()) in ((0, False), (3, True))
    small_disk(500)
    run("repair", "--wait", "1")
    assert epic.git("status", "--porcelain") == " M src/a.txt"


def as_a_plain_user():
    """root writes whatever the permissions say, until it gives up CAP_DAC_OVERRIDE."""
    if os.geteuid() == 0:
        header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        libc = ctypes.CDLL(None)
        assert libc.capget(header, sets) == 0
        sets[0] &= ~0b10
        assert libc.capset(header, sets) == 0


def chmod(mode, folder):
    subprocess.run(["chmod", "-R", mode, folder], check=True)


def test_a_read_only_state_folder(epic, run, database):
    chmod("a-w", database.parent)
    assert_all_stop_and_then_go_on(epic, run, as_a_plain_user, lambda: chmod("u+w", database.parent))


def test_a_commit_that_was_made_says_so_even_if_it_cannot_be_recorded(epic, run, database):
    chmod("a-w", database.parent)
    epic.write("new")
    made = run("commit", "-m", "Work", "new", fault=as_a_plain_user).json
    assert made["commit"] == epic.git("rev-parse", "HEAD")
    chmod("u+w", database.parent)


@pytest.mark.observed
def test_a_seal_stands_even_if_old_logs_cannot_be_pruned(epic, run, database):
    run("finish", "--abandon")
    run("boundary")
    logs = database.parent / "worktrees/main/logs"
    (logs / "old.log").touch()
    os.utime(logs / "old.log", (0, 0))
    chmod("a-w", logs)
    assert run("boundary", fault=as_a_plain_user).json["sealed"]
    chmod("u+w", logs)

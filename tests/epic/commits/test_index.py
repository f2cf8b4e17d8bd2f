import os
import shutil
import sqlite3
import subprocess
import time

import pytest

from epicgate.state.events import GIT_CONCURRENCY
from support.project import Project, wait_for


@pytest.fixture
def lock(project):
    project.write("new")
    return project / ".git/index.lock"


def backdate(path):
    path.touch()
    os.utime(path, (time.time() - 60,) * 2)


def test_a_stale_lock_is_removed_and_logged_though_git_runs_elsewhere(project, lock, events):
    backdate(lock)
    neighbour = Project.create(project.outside / "project-2")
    with neighbour:
        neighbour.start("cat-file", "--batch", program="git", stdin=subprocess.PIPE)
        assert "Removed a stale index.lock" in project.run("commit", "-m", "x", "new").err
    assert [event.kind for event in events(tag=GIT_CONCURRENCY)] == ["index.unlocked"]


def test_a_young_lock_is_waited_for(project, lock):
    lock.touch()
    assert "30 s old" in project.run("commit", "-m", "x", "new", "--wait", "0", code=4).err
    running = project.start("commit", "-m", "x", "new")
    assert "Waiting for index.lock" in running.process.stderr.readline()
    lock.unlink()
    running.finish(0)


def test_a_setting_keeps_a_stale_lock(project, lock):
    project.write("epic.toml", "[epic]\nremove_stale_index_lock = false\n")
    backdate(lock)
    assert "is off" in project.run("commit", "-m", "x", "new", "--wait", "0", code=4).err
    assert lock.exists()


def test_a_live_commits_lock_is_never_removed(project, lock, hook, cue, events):
    hook(cue.script)
    project.write("README.md", "theirs\n")
    git = project.start("commit", "-am", "Theirs", program="git")
    cue.reached()
    backdate(lock)
    for words in (["commit", "-m", "x", "new"], ["repair"]):
        assert f"process {git.process.pid} (git commit" in project.run(*words, "--wait", "0.2", code=4).err
    assert events(kind="incident", tag=GIT_CONCURRENCY)[0].data["pids"] == [git.process.pid]
    cue.release()
    git.finish(0)
    project.run("commit", "-m", "x", "new")


@pytest.mark.parametrize("by", ["argument", "environment"])
def test_git_in_another_folder_can_belong_to_this_repository(project, lock, by):
    backdate(lock)
    words, env = (["--git-dir=project/.git"], {}) if by == "argument" else ([], {"GIT_DIR": "project/.git"})
    git = project.start(
        *words, "cat-file", "--batch", program="git", cwd="..", env=env, stdin=subprocess.PIPE
    )
    assert str(git.process.pid) in project.run("commit", "-m", "x", "new", "--wait", "0", code=4).err


def test_a_queued_commit_names_who_is_ahead_and_obeys_a_later_hold(project, lock, hook, cue):
    hook(cue.script)
    project.write("next", "next\n")
    first = project.start("commit", "-m", "x", "new")
    cue.reached()
    second = project.start("commit", "-m", "y", "next")
    assert f"process {first.process.pid}" in second.process.stderr.readline()
    project.run("hold", "--reason", "Stop")
    cue.release()
    first.finish(0)
    second.finish(4)
    assert project.git("status", "--porcelain") == "?? next"


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[:100],
    "garbage": lambda data: b"not an index" * 20,
    "one flipped bit": lambda data: data[:55] + bytes([data[55] ^ 1]) + data[56:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_repair_rebuilds_the_index_and_names_the_lost_staging(project, damage, events):
    staged = project.write("staged.txt", "staged\n")
    project.git("add", "staged.txt")
    stamp = staged.stat().st_ctime_ns
    broken = DAMAGE[damage]((project / ".git/index").read_bytes())
    project.write(".git/index", broken)
    answer = project.ask("repair")
    assert "staged.txt" in [*answer["unstaged"], *answer["maybe_unstaged"]]
    assert "staged.txt" in events(tag=GIT_CONCURRENCY)[0].message
    assert (project / answer["kept"]).read_bytes() == broken
    assert (project.git("status", "--porcelain"), staged.stat().st_ctime_ns) == ("?? staged.txt", stamp)


def test_repair_finds_the_blob_of_a_version_that_was_only_staged(project):
    project.write("README.md", "only staged\n")
    project.git("add", "README.md")
    project.write("README.md", "later\n")
    project.write(".git/index", (project / ".git/index").read_bytes()[:-1])
    assert project.git("show", project.ask("repair")["unstaged"]["README.md"].split()[1]) == "only staged"


def test_repair_leaves_a_sound_index_alone(project):
    project.write("staged")
    project.git("add", "staged")
    project.git("update-index", "--split-index", "--index-version", "4")
    assert project.ask("repair")["repaired"] is False
    project.write("new", "new\n")
    project.run("commit", "-m", "x", "new")
    assert project.git("status", "--porcelain") == "A  staged"


@pytest.mark.parametrize("missing", [False, True])
def test_commit_repairs_the_index_by_itself(project, committed, missing):
    project.write("new")
    index = project.write(".git/index", b"DIRC")
    if missing:
        index.unlink()
    assert "Rebuilt the index" in project.run("commit", "-m", "x", "new").err
    assert (committed(), project.git("status", "--porcelain")) == (["new"], "")


def change_state(path, statement):
    connection = sqlite3.connect(path, isolation_level=None)
    connection.execute(statement)
    connection.close()


@pytest.mark.parametrize("damage", ["garbage", "missing", "table"])
def test_repair_state_sets_a_damaged_state_aside(project, damage):
    project.run("hold", "--reason", "Stop")
    state = project / ".git/epicgate/state.db"
    {
        "garbage": lambda: state.write_bytes(b"garbage" * 1000),
        "missing": state.unlink,
        "table": lambda: change_state(state, "DROP TABLE holds"),
    }[damage]()
    project.write("new")
    assert "repair --state" in project.run("commit", "-m", "x", "new", code=3).err
    assert os.path.exists(project.ask("repair", "--state")["kept"]) == (damage != "missing")
    project.run("commit", "-m", "x", "new")


def test_repair_state_leaves_a_healthy_or_newer_state(project):
    project.run("hold", "--reason", "Stop")
    project.run("repair", "--state", code=4)
    change_state(project / ".git/epicgate/state.db", "PRAGMA user_version = 99")
    assert "Upgrade" in project.run("repair", "--state", code=3).err
    assert not list((project / ".git/epicgate").glob("*damaged*"))


def test_waiters_commit_in_the_order_that_they_came(project, hook, cue):
    hook(cue.script)
    running = []
    for name in "abcd":
        project.write(name, name)
        running.append(project.start("commit", "-m", name, name))
        cue.reached()
        wait_for(lambda: len(os.listdir(project / ".git/epicgate-commit/waiting")) == len(running) - 1)
    cue.release()
    for each in running:
        each.finish(0)
    assert project.git("log", "--reverse", "-4", "--format=%s").split() == list("abcd")


def test_a_commit_that_outlives_its_command_is_logged(project, hook, cue, events):
    project.claim("a", "new")
    project.write("new")
    hook(cue.script, "post-commit")
    running = project.start("commit", "--card", "a", "-m", "Ours")
    cue.reached()
    running.process.kill()
    cue.release()
    wait_for(lambda: not (project / ".git/index.lock").exists())
    [event] = events(kind="commit")
    assert (event.card, event.data["files"]) == ("a", ["new"])
    assert event.data["commit"] == project.git("rev-parse", "HEAD")


def boxed(project, *options):
    """Returns the words that run a program in new namespaces, or skips the test."""
    words = ("--user", "--map-root-user", *options)
    if not shutil.which("unshare") or project.run(*words, "true", program="unshare", code=None).code:
        pytest.skip("this machine has no user namespaces")
    return words


def test_a_lock_is_not_removed_from_where_its_git_could_not_be_seen(project, lock):
    box = boxed(project, "--pid", "--fork", "--mount-proc")
    backdate(lock)
    said = project.run(*box, "epicgate", "commit", "-m", "x", "new", "--wait", "0", program="unshare", code=4)
    assert "cannot be seen" in said.err
    assert lock.exists()


def test_a_git_that_has_the_tree_mounted_under_another_path_is_seen(project, lock):
    (project.outside / "mounted").mkdir()
    line = "mount --bind . ../mounted && cd ../mounted && exec git cat-file --batch-check"
    git = project.start(
        *boxed(project, "--mount"), "sh", "-c", line, program="unshare", stdin=subprocess.PIPE
    )
    print("HEAD", file=git.process.stdin, flush=True)
    assert "commit" in git.process.stdout.readline()
    backdate(lock)
    assert str(git.process.pid) in project.run("commit", "-m", "x", "new", "--wait", "0", code=4).err

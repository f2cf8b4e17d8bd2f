"""Tests what a commit leaves when it dies, and the plain git that runs beside it."""

import os
import signal
import subprocess
import sys

import pytest

from support.cues import wait_until_it_says
from support.project import wait_for


class Stop:
    """Makes a hook or helper that waits, the first time that it runs, until the test lets it go on."""

    def __init__(self, project, name):
        self._reached, self._go = project.outside / f"{name}-reached", project.outside / f"{name}-go"
        self.script = f"mkdir {self._reached} 2>/dev/null && until [ -e {self._go} ]; do sleep 0.02; done; :"

    def reached(self):
        wait_for(self._reached.exists)

    def release(self):
        self._go.touch()


@pytest.fixture
def stop(project):
    made = []
    yield lambda name: made.append(Stop(project, name)) or made[-1]
    for each in made:
        each.release()


def hook(project, name, script):
    project.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


def history(project):
    return project.git("log", "--format=%s", "--name-status", "--no-renames").split()[:-7]


def recovered(project):
    wait_for(lambda: not (project / ".git/index.lock").exists())


def die_before_the_index_is_updated():
    def watch(event, args):
        if event == "os.rename" and args[1].endswith(".git/index"):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.executable = "true"  # so that no repair starts by itself
    sys.addaudithook(watch)


def test_a_damaged_index_after_a_killed_commit_is_no_dead_end(project, run):
    project.write("new")
    run("commit", "-m", "Ours", "new", code=-signal.SIGKILL, fault=die_before_the_index_is_updated)
    project.write(".git/index", "cut")
    assert run("repair").json["repaired"]
    assert (history(project), project.git("status", "--porcelain")) == (["Ours", "A", "new"], "")
    assert not (project / ".git/index.lock").exists()


def test_index_lock_is_never_free_while_the_index_is_behind_head(project, run):
    """A plain commit in that instant would undo the one that was killed."""
    project.write("new")

    def commit_plainly_at_every_step():
        def watch(event, args):
            if event == "open" and not busy:
                busy.append(True)
                if not os.path.exists(".git/index.lock"):
                    subprocess.run(["git", "commit", "-qm", "Plain"], capture_output=True)
                busy.clear()

        busy = []
        sys.addaudithook(watch)

    run("commit", "-m", "Ours", "new", code=-signal.SIGKILL, fault=die_before_the_index_is_updated)
    run("repair", fault=commit_plainly_at_every_step)
    assert (history(project), project.git("status", "--porcelain")) == (["Ours", "A", "new"], "")
    assert not list((project / ".git").glob("index.*"))


def test_a_plain_commit_that_read_the_old_index_does_not_put_it_back(project, stop):
    """git commit reads the index before it locks it. A file monitor holds it in between."""
    between = stop("between")
    project.write(".git/monitor", f"#!/bin/sh\n{between.script}\nexit 1\n").chmod(0o755)
    project.write("theirs")
    project.git("add", "theirs")
    project.write("new", "new\n")
    hook(project, "post-commit", (landed := stop("landed")).script)
    ours = project.start("commit", "-m", "Ours", "new")
    landed.reached()
    plain = project.start("-c", "core.fsmonitor=.git/monitor", "commit", "-m", "Plain", program="git")
    between.reached()
    landed.release()
    wait_until_it_says(ours, "Waiting for a plain git commit")
    between.release()
    assert "index.lock" in plain.finish().err
    ours.finish(0)
    assert (history(project), project.git("status", "--porcelain")) == (["Ours", "A", "new"], "A  theirs")


def test_a_killed_commit_to_which_a_hook_added_anothers_file_is_taken_back(project, stop):
    hook(project, "pre-commit", f"{(held := stop('hook')).script}; git add -A")
    project.write("new")
    project.write("theirs", "theirs\n")
    ours = project.start("commit", "-m", "Ours", "new")
    held.reached()
    ours.process.kill()
    held.release()
    recovered(project)
    assert (history(project), project.git("status", "--porcelain")) == ([], "?? new\n?? theirs")
    assert project.history("log", "-1", "--format=%s", "--glob=refs/*-taken-back/*") == "Ours"


def test_a_killed_commit_that_undoes_a_plain_one_is_taken_back(project, stop):
    theirs, held = stop("theirs"), stop("ours")
    hook(project, "pre-commit", theirs.script)
    project.write("theirs", "theirs\n")
    project.git("add", "theirs")
    plain = project.start("commit", "-m", "Plain", program="git")
    theirs.reached()
    # Our git starts late, after the plain commit has landed.
    slow = f'case "$*" in *"commit --file"*) {held.script};; esac; PATH=${{PATH#*:}} exec git "$@"'
    project.write(".git/slow/git", f"#!/bin/sh\n{slow}\n").chmod(0o755)
    project.write("new")
    ours = project.start(
        "commit", "-m", "Ours", "new", env={"PATH": f"{project / '.git/slow'}:{os.environ['PATH']}"}
    )
    held.reached()
    ours.process.kill()
    theirs.release()
    plain.finish(0)
    held.release()
    recovered(project)
    assert (history(project), project.git("status", "--porcelain")) == (["Plain", "A", "theirs"], "?? new")


def test_the_locks_on_head_that_a_killed_git_left_are_removed(project, stop):
    held = stop("ref")
    moving_head = 'grep -q refs/heads/ && [ "$1" = prepared ] || exit 0'
    hook(project, "reference-transaction", f"{moving_head}; {held.script}")
    project.write("new")
    ours = subprocess.Popen(
        ["epicgate", "commit", "-m", "Ours", "new"], cwd=project.root, start_new_session=True
    )
    held.reached()
    os.killpg(ours.pid, signal.SIGKILL)  # as an agent's time limit does it
    ours.wait()
    recovered(project)
    project.git("commit", "--allow-empty", "-m", "Plain")
    project.run("commit", "-m", "Ours", "new")

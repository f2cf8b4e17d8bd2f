import os
import signal
from contextlib import suppress

import psutil
import pytest

from support.project import Project, wait_for

UPPER = 'for f in $(git diff --cached --name-only); do tr a-z A-Z <"$f" >"$f.up"; mv "$f.up" "$f"; done'
RESTAGE = "git add -- $(git diff --cached --name-only)"


def test_a_failing_hook_changes_nothing(project, hook):
    hook("echo lint says no; exit 7")
    project.write("new")
    assert "lint says no" in project.run("commit", "-m", "x", "new", code=1).err
    assert project.git("status", "--porcelain") == "?? new"


def test_a_formatting_hook_leaves_a_clean_tree_and_a_snapshot(project, hook):
    hook(f"{UPPER}; {RESTAGE}")
    hook('echo "Checked: yes" >>"$1"', name="commit-msg")
    project.write("new", "quiet\n")
    project.run("commit", "-m", "x", "new")
    assert (project.git("show", "HEAD:new"), project.git("status", "--porcelain")) == ("QUIET", "")
    assert "Checked: yes" in project.git("log", "-1")
    snapshot = project.history("for-each-ref", "--format=%(objectname)")
    assert project.history("show", f"{snapshot}:new") == "quiet"


def test_a_fix_that_was_not_staged_is_reported(project, hook):
    hook(UPPER)
    project.write("new", "quiet\n")
    assert project.ask("commit", "-m", "x", "new")["dirty"] == ["new"]


@pytest.mark.parametrize(
    ("script", "said"), [("git add -A", "added theirs"), ("git rm -q --cached two", "took two out")]
)
def test_a_commit_that_a_hook_changed_is_taken_back(project, hook, script, said):
    head = project.git("rev-parse", "HEAD")
    hook(script)
    for name in ("one", "two", "theirs"):
        project.write(name)
    assert said in project.run("commit", "-m", "x", "one", "two", code=1).err
    assert project.git("rev-parse", "HEAD") == head
    assert project.git("status", "--porcelain") == "?? one\n?? theirs\n?? two"


def test_a_post_commit_hook_may_commit(project, hook, committed):
    hook("[ -e log ] || { echo 1 >log; git add log; git commit -qm Log; }", name="post-commit")
    project.write("new")
    answer = project.ask("commit", "-m", "x", "new")
    assert (answer["commit"], committed()) == (project.git("rev-parse", "HEAD^"), ["log"])
    assert project.git("status", "--porcelain") == ""


def test_a_plain_commit_that_lands_meanwhile_is_not_undone(project, hook, cue, committed):
    ours, go = project.outside / "ours", project.outside / "go-on"
    wait = f"touch {ours}; until [ -e {go} ]; do sleep 0.02; done"
    hook(f'if [ -n "$PLAIN" ]; then {cue.script}; else {wait}; fi')
    project.write("theirs", "theirs\n")
    project.git("add", "theirs")
    plain = project.start("commit", "-m", "Plain", program="git", env={"PLAIN": "1"})
    cue.reached()
    project.write("new")
    running = project.start("commit", "-m", "x", "new")
    wait_for(ours.exists)
    cue.release()
    result = plain.finish()
    go.touch()
    result.expect(0)
    running.finish(0)
    assert (committed("HEAD^"), committed(), project.git("status", "--porcelain")) == (
        ["theirs"],
        ["new"],
        "",
    )


def test_sigterm_stops_the_hook_and_frees_the_index(project, hook, cue):
    hook(f"echo $$ >../pid; {cue.script}")
    project.write("new")
    running = project.start("commit", "-m", "x", "new")
    cue.reached()
    process = psutil.Process(int((project.outside / "pid").read_text()))
    running.process.send_signal(signal.SIGTERM)
    running.finish(143)
    assert not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    assert not (project / ".git/index.lock").exists()
    assert project.git("status", "--porcelain") == "?? new"


def test_after_kill_9_the_commit_that_goes_on_is_finished(project, hook, cue, committed):
    hook(cue.script)
    project.write("new")
    running = project.start("commit", "-m", "x", "new")
    cue.reached()
    running.process.kill()
    running.finish()
    project.write("next", "next\n")
    project.run("commit", "-m", "y", "next", "--wait", "0.2", code=4)
    cue.release()
    wait_for(lambda: not (project / ".git/index.lock").exists())
    assert (committed(), project.git("status", "--porcelain")) == (["new"], "?? next")


@pytest.mark.parametrize(("name", "files"), [("pre-commit", ["new", "next"]), ("post-commit", ["next"])])
def test_after_kill_9_of_everything_the_next_commit_goes_ahead(project, hook, cue, name, files):
    hook(cue.script, name=name)
    project.write("new")
    running = project.start("commit", "-m", "x", "new")
    cue.reached()
    us = psutil.Process(running.process.pid)
    us.suspend()
    for process in (*us.children(recursive=True), us):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    running.finish()
    cue.release()
    project.write("next", "next\n")
    assert project.ask("commit", "-m", "y", "new", "next", "--wait", "20")["files"] == files
    assert project.git("status", "--porcelain") == ""


def install_pre_commit(project, script):
    """Neither the settings nor the script is committed, which must not matter."""
    project.write("fix.sh", f"#!/bin/sh\n{script}\n").chmod(0o755)
    fix = "{id: fix, name: fix, entry: ./fix.sh, language: system}"
    project.write(".pre-commit-config.yaml", f"repos:\n- repo: local\n  hooks:\n  - {fix}\n")
    project.run("install", program="pre-commit")


def test_pre_commit_neither_hides_nor_loses_others_edits(project, cue, committed):
    Project.create(project / "lib")
    project.commit()
    install_pre_commit(project, cue.script)
    project.write("README.md", "theirs, unstaged\n")
    project.write("new")
    running = project.start("commit", "-m", "x", "new")
    cue.reached()
    assert project.read("README.md") == "theirs, unstaged\n"
    project.write("README.md", "theirs, later\n")
    project.write("tasks.py", "# begun during the hook\n")
    cue.release()
    assert "Passed" in running.finish(0).out
    assert committed() == ["new"]
    assert (project.read("README.md"), project.read("tasks.py")) == (
        "theirs, later\n",
        "# begun during the hook\n",
    )


def test_pre_commits_fixes_reach_only_files_that_did_not_move(project, cue):
    install_pre_commit(project, f"{UPPER}; {cue.script}")
    project.write("still", "still\n").chmod(0o600)
    project.write("moving", "moving\n")
    running = project.start("commit", "-m", "x", "still", "moving")
    cue.reached()
    project.write("moving", "NEWER\n")
    cue.release()
    assert "not applied to moving" in running.finish(1).err
    assert (project.read("still"), project.read("moving")) == ("STILL\n", "NEWER\n")
    assert os.stat(project / "still").st_mode & 0o777 == 0o600
    project.run("commit", "-m", "x", "still", "moving")
    assert project.git("show", "HEAD:still", "HEAD:moving") == "STILL\nNEWER"


def test_a_relative_hooks_path_and_installed_tools_work_in_the_copy(project, hook):
    project.configure("", {".gitignore": "node_modules/\n", "package.json": '{"lint-staged": {}}'})
    hook(f"grep -q Test README.md && {UPPER} && {RESTAGE}", name="format", folder="node_modules/.bin")
    hook('sh "$(dirname "$0")/../pre-commit"', folder=".husky/_")
    project.write(".husky/_/.gitignore", "*")
    project.write(".husky/pre-commit", "unset GIT_DIR GIT_WORK_TREE; node_modules/.bin/format")
    project.git("config", "core.hooksPath", ".husky/_")
    project.write("README.md", "theirs\n")
    project.write("new", "quiet\n")
    assert project.ask("commit", "-m", "x", "new")["dirty"] == []
    assert (project.git("show", "HEAD:new"), project.read("new")) == ("QUIET", "QUIET\n")
    assert project.git("status", "--porcelain") == " M README.md\n?? .husky/"


def test_a_file_that_pre_commit_regenerates_comes_back_unless_it_is_another_cards(project):
    project.configure("", {"contents": "old\n", "b/theirs": "old\n"})
    project.claim("b", "b/")
    install_pre_commit(project, "grep -q new contents || echo new | tee contents b/theirs")
    project.write("new")
    project.run("commit", "-m", "x", "new", code=1)
    assert (project.read("contents"), project.read("b/theirs")) == ("new\n", "old\n")
    project.run("commit", "-m", "x", "new", "contents")

"""Tests a clock that jumps by a year, either way, between commands and in the middle of one."""

import subprocess

import pytest

from support.cues import Probe, statuses, wait_until_it_says
from support.project import wait_for

BOTH_WAYS = pytest.mark.parametrize("days", [365, -365], ids=["forward", "back"])


@BOTH_WAYS
def test_a_jump_in_mid_check_neither_times_it_out_nor_frees_its_lock(project, clock, days):
    probe = Probe(project, 'lock = "probe"')
    probe.hold(1)
    running = project.start("narrow", "--json", "src/a.txt")
    probe.wait_for_run(1)
    clock(days)
    project.run("lock.acquire", "--resource", "probe", "--owner", "other", code=4)
    probe.release(1)
    assert statuses(running.finish(0).json) == [("probe", "passed")]


def test_a_failure_dated_before_the_pass_that_it_withdrew_outlasts_pruning(project, clock):
    flaky = project.outside / "flaky"
    project.configure(f'[checks.a]\nrun = "test ! -e {flaky}"\n[boundary]\nsteps = ["a"]')
    project.run("boundary")
    clock(-365)
    flaky.touch()
    project.run("boundary", "--force", code=1)
    clock(0)
    project.run("start", "prunes")
    project.run("finish", "--abandon")
    project.run("verify", code=5)
    project.run("boundary", code=1)


@BOTH_WAYS
def test_a_live_gits_index_lock_is_not_removed_for_its_age(project, clock, days):
    git = project.start("update-index", "--index-info", program="git", stdin=subprocess.PIPE)
    wait_for((project / ".git/index.lock").exists)
    clock(days)
    project.write("new")
    assert "update-index" in project.run("commit", "-m", "x", "new", "--wait", "0.1", code=4).text
    git.finish(0)
    project.run("commit", "-m", "x", "new")


def test_a_waiter_that_died_before_the_clock_was_set_back_holds_nobody_up(project, clock):
    project.run("lock.acquire", "--resource", "r", "--owner", "first")
    waiter = project.start("lock.acquire", "--resource", "r", "--owner", "dead", "--wait", "60")
    wait_until_it_says(waiter, "first")
    waiter.process.kill()
    clock(-365)
    project.run("lock.release", "--resource", "r", "--owner", "first")
    project.run("lock.acquire", "--resource", "r", "--owner", "next")


def test_an_input_that_came_and_went_is_noticed_with_the_clock_set_back(project, clock):
    probe = Probe(project, 'inputs = ["src/"]')
    clock(-365)
    probe.hold(1)
    running = project.start("narrow", "src/a.txt")
    probe.wait_for_run(1)
    project.write("src/passing.txt").unlink()
    probe.release(1)
    running.finish(0)
    assert project.ask("narrow", "src/a.txt")["checks"][0]["source"] == "ran"

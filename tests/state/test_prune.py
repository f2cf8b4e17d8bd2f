"""Tests what pruning removes, and what it never does."""

import os
import time
from pathlib import Path

import pytest

from epicgate.epic import lifecycle
from epicgate.gate import seals
from epicgate.gate.prune import prune
from epicgate.history import snapshots
from epicgate.history.proofs import require_restore
from epicgate.system.filelock import FileLock

DAY = 86_400


@pytest.fixture
def days_ago(monkeypatch):
    """Sets this process's clock."""
    true = time.time

    def set_clock(days):
        monkeypatch.setattr(time, "time", lambda: true() - days * DAY)

    return set_clock


def leave_traces(workspace, name, folder):
    """Stores an event, a run, a log and a snapshot, dated by the clock."""
    workspace.events.record("trace", name)
    workspace.db.write(
        "INSERT INTO runs (worktree, name, call, identity, key, purpose, started_at, log, status) "
        "VALUES ('main', ?, '', '', '', '', ?, '', 'passed')",
        *(name, time.time()),
    )
    Path(log := workspace.state.local("logs", name)).touch()
    os.utime(log, (time.time(),) * 2)
    return snapshots.take(workspace.repo, {}, folder, name)


def traces(project, workspace):
    """Returns the names that are left, if the four kinds agree on them."""
    kinds = [
        {event.message for event in workspace.events.read(kind="trace")},
        {row["name"] for row in workspace.db.rows("SELECT name FROM runs")},
        set(os.listdir(workspace.state.peek("logs"))),
        {
            name
            for name in project.history("for-each-ref", "--format=%(subject)").split("\n")
            if name.islower()
        },
    ]
    assert all(kind == kinds[0] for kind in kinds), kinds
    return sorted(kinds[0])


def whole_epic(workspace, name):
    epic = lifecycle.start(workspace, name).epic
    leave_traces(workspace, name, epic.refs("cards"))
    workspace.db.write("INSERT INTO imports VALUES (?, 'a', '{}')", epic.id)
    lifecycle.end(workspace, epic, "abandoned", None, [])


@pytest.mark.parametrize(
    ("ages", "left"),
    [
        ((300, 200, 100, 90, 80, 70, 60), "cdefg"),  # the last five, however old
        ((40, 29, 5, 4, 3, 2, 1), "bcdefg"),  # all of the last 30 days, however many
    ],
)
def test_old_epics_go_whole_and_recent_ones_stay_whole(project, workspace, days_ago, ages, left):
    for name, age in zip("abcdefg", ages, strict=True):
        days_ago(age)
        whole_epic(workspace, name)
    days_ago(0)
    prune(workspace)
    assert traces(project, workspace) == list(left)
    for table in ("epics", "imports"):
        assert len(workspace.db.rows(f"SELECT * FROM {table}")) == len(left)


@pytest.mark.parametrize("then", [399, 800], ids=["as time passes", "with the clock set back"])
def test_nothing_of_an_open_epic_goes(project, workspace, days_ago, then):
    days_ago(900)
    leave_traces(workspace, "before", "steps")
    days_ago(400)
    lifecycle.start(workspace, "Long")
    days_ago(then)
    leave_traces(workspace, "during", "steps")
    days_ago(0)
    prune(workspace)
    assert traces(project, workspace) == ["during"]


def test_commits_that_were_taken_back_go_after_30_days(project, workspace, days_ago, monkeypatch):
    for age in (31, 29):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) - age * DAY} +0000")
        snapshots.pin(workspace.repo, last := project.commit(), "commits-taken-back")
    prune(workspace)
    assert [ref[-40:] for ref in snapshots.refs_in(workspace.repo, "commits-taken-back")] == [last]


def test_the_last_five_seals_and_what_a_restore_needs_stay(project, workspace, days_ago):
    project.configure('[generated]\npaths = ["README.md"]')
    for number in range(7):
        days_ago(100 + number)  # a clock that runs backwards
        saved = snapshots.take(workspace.repo, {}, "seals", str(number))
        seals.record_boundary(workspace, str(number), "sealed", saved.commit, [], seals.SealScope())
    trampled = snapshots.take(workspace.repo, workspace.scanner.scan().content, "steps", "trampled")
    require_restore(workspace, trampled.commit, trampled.content)
    snapshots.take(workspace.repo, {}, "replaced", "replaced")
    workspace.events.record("token.issued", "history")
    days_ago(0)
    prune(workspace)
    kept = project.history("for-each-ref", "--format=%(subject)").split()
    assert sorted(kept) == [*"23456", "replaced", "trampled"]
    assert [row[0] for row in workspace.db.rows("SELECT digest FROM passes ORDER BY id")] == [*"23456"]
    assert [event.message for event in workspace.events.read()] == ["history"]


def test_the_copy_for_a_commits_hooks_goes_unless_it_is_in_use(project, run, workspace, own_home):
    project.configure("", {"package.json": '{"lint-staged": {}}'})
    project.write(".git/hooks/pre-commit", "#!/bin/sh\n# lint-staged\n").chmod(0o755)
    project.write("README.md", "theirs\n")
    project.write("new")
    run("commit", "-m", "Work", "new")
    copy = next(own_home.glob("tmp/**/commit0/*/new")).parent
    with FileLock(f"{copy.parent}.lock") as in_use:
        assert in_use.take()
        prune(workspace)
        assert (copy / "new").exists()
    prune(workspace)
    assert not copy.exists()
    assert project.read("README.md") == "theirs\n"

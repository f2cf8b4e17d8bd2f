"""Remembers the tree that each run saw, so that a failure counts against every pass on the same bytes."""

from typing import NamedTuple

from epicgate.checks.jobs import Job
from epicgate.checks.outcomes import Purpose, Status
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content, differing, digest
from epicgate.tree.scan import Scan

_CONCLUDED = (
    "SELECT id, name, key, purpose, status, log, tree FROM runs JOIN run_trees ON run = id "
    "WHERE worktree = ? AND status IN ('passed', 'failed', 'timeout')"
)


class FailedRun(NamedTuple):
    id: int
    check: str
    purpose: str
    log: str


def note_tree(workspace: Workspace, run_id: int, job: Job, before: Scan, after: Scan) -> None:
    """Records the tree of a run on the live view, unless someone else changed it meanwhile."""
    if all(map(job.check.writes.matches, differing(before.stamps, after.stamps))):
        workspace.db.write("INSERT INTO run_trees VALUES (?, ?)", run_id, digest(after.content))


def newest_run(workspace: Workspace) -> int:
    return int(workspace.db.rows("SELECT coalesce(max(id), 0) FROM runs")[0][0])


def standing_failures(workspace: Workspace, content: Content, after: int = 0) -> list[FailedRun]:
    """Returns the failures on exactly this content since run `after`, newest first.

    A later pass of the same job on that content cancels a failure, and so does a pass at the boundary.
    A check's failure also counts for the step that it is `part_of`.
    """
    sql = f"{_CONCLUDED} AND tree = ? AND id > ? ORDER BY id"
    steps = {name: check.part_of for name, check in workspace.config.checks.items()}
    failures: list[tuple[str, FailedRun]] = []  # each with its run's key
    for run in workspace.db.rows(sql, workspace.repo.worktree, digest(content), after):
        if run["status"] != Status.PASSED:
            names = filter(None, (run["name"], steps.get(run["name"])))
            failures += ((run["key"], FailedRun(run["id"], n, run["purpose"], run["log"])) for n in names)
        elif run["purpose"] == Purpose.BOUNDARY:
            failures = [(key, each) for key, each in failures if each.check != run["name"]]
        else:
            failures = [(key, each) for key, each in failures if key != run["key"]]
    return [each for _, each in reversed(failures)]


def withdraw_receipts(workspace: Workspace, failure: FailedRun) -> None:
    """Withdraws all of a check's receipts from before this failure, whatever their arguments."""
    workspace.db.write(
        "UPDATE runs SET reusable = 0, reason = 'a later run failed' "
        "WHERE worktree = ? AND name = ? AND id < ? AND reusable",
        *(workspace.repo.worktree, failure.check, failure.id),
    )


def flaky_checks(workspace: Workspace, since: float) -> dict[str, str]:
    """Returns each check that both failed and passed as one job on one tree, with a failure's log."""
    runs = workspace.db.rows(f"{_CONCLUDED} AND started_at >= ? ORDER BY id", workspace.repo.worktree, since)
    passed = {(run["key"], run["tree"]) for run in runs if run["status"] == Status.PASSED}
    failed = (run for run in runs if run["status"] != Status.PASSED)
    return {run["name"]: run["log"] for run in failed if (run["key"], run["tree"]) in passed}

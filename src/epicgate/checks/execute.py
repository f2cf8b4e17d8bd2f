"""Waits for a job's turn on the machine, and runs its command."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from epicgate.checks.jobs import Job, PreparedJob
from epicgate.checks.outcomes import Status
from epicgate.checks.slots import checking
from epicgate.checks.toolchain import Toolchain
from epicgate.state.workspace import Workspace
from epicgate.system.process import ProcessResult, supervise


class Turn(NamedTuple):
    keep: list[int]
    environment: dict[str, str]
    lost: Callable[[], bool]


class Execution(NamedTuple):
    status: Status
    exit_code: int
    seconds: float
    reason: str


@contextmanager
def turn_for(workspace: Workspace, job: Job, keep: Sequence[int] = ()) -> Iterator[Turn]:
    """The check's lock first: waiting for it must not use up one of the machine's slots."""
    with ExitStack() as held:
        turn = Turn([*keep], {}, lambda: False)
        if job.check.lock:
            from epicgate.checks.leases import holding

            owner = f"check {job.name} ({os.getpid()}.{os.urandom(2).hex()})"
            lease = held.enter_context(
                holding(workspace, [job.check.lock], owner=owner, wait=None, local=True)
            )
            turn = Turn([*keep, *lease.keep], dict(lease.environment), lease.lost)
        turn.keep.extend(held.enter_context(checking(workspace)))
        yield turn


def execute(
    toolchain: Toolchain, ready: PreparedJob, turn: Turn, root: str, log: str, label: str
) -> Execution:
    """Runs in the tree at `root`. All of a job's batches share its time limit."""
    workspace, check = toolchain.workspace, ready.job.check
    cwd = os.path.normpath(os.path.join(root, check.cwd))
    finished, spent = ProcessResult(0, 0), 0.0
    with workspace.progress.running(label, log):
        for batch in ready.job.batches():
            finished = supervise(
                toolchain.argv(check.run, batch, check.timeout),
                cwd=cwd,
                env={**ready.tools.environment(workspace), **turn.environment, "PWD": cwd},
                log=log,
                timeout=max(check.timeout - spent, 0.001),
                fail_on=check.fail_on,
                keep=turn.keep,
                cancelled=lambda: workspace.stopping.is_set() or turn.lost(),
            )
            spent += finished.seconds
            workspace.pause(0)
            if not finished.passed:
                break
    if turn.lost():
        status, reason = Status.UNAVAILABLE, f"it lost the lock '{check.lock}' and was stopped"
    elif finished.timed_out:
        status, reason = Status.TIMEOUT, f"it was stopped after {check.timeout:g} s"
    elif finished.exit_code == 127:
        status, reason = Status.UNAVAILABLE, "a program that it starts was not found"
    elif finished.exit_code:
        status, reason = Status.FAILED, f"exit {finished.exit_code}"
    elif finished.matched:
        status, reason = Status.FAILED, f"it exited 0, but printed '{finished.matched}' (fail_on)"
    else:
        status, reason = Status.PASSED, ""
    return Execution(status, 124 if finished.timed_out else finished.exit_code, round(spent, 2), reason)

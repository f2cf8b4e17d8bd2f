"""Limits how many checks run on the machine at once, and keeps them all apart from an install."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from epicgate.checks.command import Permit
from epicgate.checks.jobs import Job
from epicgate.errors import Invalid
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock
from epicgate.system.names import unique_name
from epicgate.system.process import MARKER


def job_limit() -> int:
    """Returns how many checks may run at once."""
    given = os.environ.get("EPICGATE_JOBS")
    if not given:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not (given.isascii() and given.isdigit() and 0 < int(given) <= 256):
        raise Invalid(
            f"EPICGATE_JOBS is '{given}', not a number from 1 to 256.", "Set it to one, or unset it."
        )
    return int(given)


@contextmanager
def installing(workspace: Workspace) -> Iterator[list[int]]:
    """Waits for the running checks, while those that arrive later wait for the install."""
    with _lock(workspace, "install-queue") as queue, _lock(workspace, "install") as install:
        workspace.wait_until(queue.take, "Waiting for another install.")
        workspace.wait_until(install.take, "Waiting for the running checks to end.")
        yield [install.fd]


@contextmanager
def permit_for(workspace: Workspace, job: Job, keep: Sequence[int] = ()) -> Iterator[Permit]:
    """Takes the check's own lock and then a slot, so that waiting for the lock uses up no slot."""
    with ExitStack() as held:
        permit = Permit()
        if job.check.lock:
            from epicgate.checks.leases import holding

            owner = f"check {job.name} ({unique_name()})"
            leases = holding(workspace, [job.check.lock], owner=owner, wait=None, local=True)
            permit = held.enter_context(leases).permit
        yield permit._replace(keep=[*keep, *permit.keep, *held.enter_context(_slot(workspace))])


@contextmanager
def _slot(workspace: Workspace) -> Iterator[list[int]]:
    """Holds off installs and takes one of the machine's slots. Yields the descriptors for a supervisor."""
    # A check that runs epicgate is already on its parent's turn, and would wait for itself.
    if os.environ.get("EPICGATE_CHECK") and MARKER in os.environ:
        yield []
        return
    with ExitStack() as held:
        install = held.enter_context(_lock(workspace, "install"))
        with _lock(workspace, "install-queue") as queue:
            workspace.wait_until(
                lambda: queue.take(shared=True) and install.take(shared=True),
                "Waiting for the install to end.",
            )
        folder = workspace.scratch("slots")
        slots = [held.enter_context(FileLock(os.path.join(folder, str(n)))) for n in range(job_limit())]
        workspace.wait_until(
            lambda: any(slot.take() for slot in slots),
            f"Waiting for another check to end, since this machine runs {len(slots)} at once.",
        )
        yield [install.fd, *(slot.fd for slot in slots)]


def _lock(workspace: Workspace, name: str) -> FileLock:
    return FileLock(workspace.state.local(f"{name}.lock"))

"""Lets a command use a lock that its ancestor holds, instead of waiting for it for ever."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from epicgate.errors import Refused
from epicgate.locks.client import Client
from epicgate.locks.model import Lease
from epicgate.locks.requests import new_operation
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock

HELD = "EPICGATE_HELD"


class Loan(NamedTuple):
    """Lets a process use a resource that one of its ancestors holds. It is passed down in EPICGATE_HELD."""

    resource: str
    operation: str  # of the ancestor's lease
    fence: int
    lock_file: str  # the file lock at which the borrowers of one lender take turns


def inherited() -> list[Loan]:
    """Returns the loans that this process got from its ancestors, outermost first."""
    try:
        return [Loan(*fields) for fields in json.loads(os.environ.get(HELD, "[]"))]
    except (ValueError, TypeError):
        return []


def enclosing() -> list[str]:
    """Returns the ids of the operations whose leases cannot end before this process does."""
    return sorted({loan.operation for loan in inherited()})


def borrowable(client: Client, resources: Sequence[str]) -> list[Loan]:
    """Returns the nearest ancestor's loan of each resource, if its lease is still in this store."""
    offered = [loan for loan in inherited() if loan.resource in resources]
    live = {(lease.resource, lease.operation) for lease in client.overview().locks} if offered else set()
    nearest = {loan.resource: loan for loan in offered if (loan.resource, loan.operation) in live}
    return sorted(nearest.values())


@contextmanager
def taking_turns(workspace: Workspace, loans: list[Loan], deadline: float) -> Iterator[list[int]]:
    """Waits until no other borrower is using these loans, and yields the descriptors that keep them out."""
    with ExitStack() as stack:
        descriptors = []
        for loan in loans:
            lock = stack.enter_context(FileLock(loan.lock_file))
            busy = f"Another command under the same lease is using {loan.resource}."
            if not workspace.wait_until(lock.take, f"Waiting: {busy}", deadline - time.monotonic()):
                raise Refused(busy, "Wait for it to end, or allow a longer wait.")
            descriptors.append(lock.fd)
        yield descriptors


@contextmanager
def lending(workspace: Workspace, held: Sequence[Loan | Lease]) -> Iterator[dict[str, str]]:
    """Yields the environment variables that offer these resources to a command's descendants."""
    folder = workspace.scratch("loans")
    loans = [Loan(each.resource, each.operation, each.fence, f"{folder}/{new_operation()}") for each in held]
    try:
        yield {HELD: json.dumps([*inherited(), *loans])}
    finally:
        for loan in loans:
            with suppress(OSError):
                os.unlink(loan.lock_file)  # its borrowers have all ended

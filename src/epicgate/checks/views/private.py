"""A private view holds chosen content in a copy outside the tree, where no sibling can edit it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from epicgate.checks.inputs import Inputs
from epicgate.checks.jobs import Job
from epicgate.checks.views.pool import borrow_copy
from epicgate.checks.views.protocol import Checkout, Disturbance
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content
from epicgate.tree.scan import Scan


class CopyView:
    private = True

    def __init__(self, workspace: Workspace, content: Content, links: Sequence[str], name: str) -> None:
        """git must have every blob of `content`. The paths in `links` lead to the live tree's own."""
        self._workspace = workspace
        self._links = [path for path in links if path not in content]
        self._name = name
        # The content cannot move, so each entry serves as its own stamp.
        self._scan = Scan(content, {path: entry.encode() for path, entry in content.items()}, {}, {})

    def label(self, job: Job) -> str:
        return f"{job.label} ({self._name})"

    def scan(self, *, recent: bool = False) -> Scan:
        return self._scan

    @contextmanager
    def checkout(self) -> Iterator[Checkout]:
        with borrow_copy(self._workspace, "check") as (copy, lock):
            copy.fill(self._scan.content, self._links)
            yield Checkout(copy.root, [lock.fd])

    def watch(self, job: Job, inputs: Inputs) -> Callable[[], Disturbance]:
        return Disturbance

"""The live view is the working tree itself, which siblings may edit at any moment."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from epicgate.checks.inputs import Inputs
from epicgate.checks.jobs import Job
from epicgate.checks.views.protocol import Checkout, Disturbance
from epicgate.state.workspace import Workspace
from epicgate.tree.scan import Scan

# An older scan is safe too: whatever changed since counts as having moved during the run.
_RECENT_SECONDS = 0.1


class LiveView:
    private = False
    ambient = ""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._scanning = threading.Lock()
        self._last: Scan | None = None
        self._scanned_at = 0.0

    def label(self, job: Job) -> str:
        return job.label

    def scan(self, *, recent: bool = False) -> Scan:
        with self._scanning:
            if not (recent and self._last and time.monotonic() - self._scanned_at < _RECENT_SECONDS):
                self._last, self._scanned_at = self._workspace.scanner.scan(), time.monotonic()
            return self._last

    def checkout(self) -> AbstractContextManager[Checkout]:
        return nullcontext(Checkout(self._workspace.repo.root))

    def watch(self, job: Job, inputs: Inputs) -> Callable[[], Disturbance]:
        from epicgate.checks.views.watch import FolderWatch, ProtectedWatch

        protected, folders = ProtectedWatch(self._workspace, job), FolderWatch(self._workspace, job, inputs)
        return lambda: Disturbance(folders.disturbed(), protected.undeclared_writes())

"""An experiment runs a job on other content than the live tree's, to see whether it fails there."""

import os
from functools import cached_property

from epicgate.checks.freshness import Subject
from epicgate.checks.inputs import Inputs
from epicgate.checks.jobs import Job, PreparedJob
from epicgate.checks.outcomes import Outcome, Purpose, Status
from epicgate.checks.runner import Runner
from epicgate.checks.views.private import CopyView
from epicgate.tree.content import SUBMODULE, Content, digest
from epicgate.tree.copies import installed_folders


class Undecided(Exception):
    """A private view cannot say whether the check passes."""


class Experiments:
    """Tries one job on several contents, each at most once."""

    def __init__(self, live: Runner, job: Job) -> None:
        self._live = live
        self._job = job
        self._scan = live.view.scan(recent=True)
        self._outcomes: dict[str, Outcome | None] = {}

    def fails(self, content: Content, name: str) -> bool:
        """Says whether the job fails on `content`, all of whose blobs git must have."""
        key = digest(content)
        if key not in self._outcomes:
            self._outcomes[key] = self._run(content, name)
        outcome = self._outcomes[key]
        return outcome is not None and outcome.status == Status.FAILED

    def log_of(self, content: Content) -> str | None:
        outcome = self._outcomes.get(digest(content))
        return outcome.log if outcome else None

    def _run(self, content: Content, name: str) -> Outcome | None:
        """Returns None if none of the files that the job checks exists in `content`."""
        files = tuple(path for path in self._job.files if path in content or path in self._links)
        if self._job.files and not files:
            return None
        for path, entry in self._inputs.content.items():
            if entry.startswith(SUBMODULE) and content.get(path, entry) != entry:
                raise Undecided(f"the submodule {path} has changed, and a private copy can only link to it")
        runner = self._live.on(CopyView(self._live.workspace, content, self._links, name), Purpose.BLAME)
        prepared = runner.prepare(self._job._replace(files=files))
        if not isinstance(prepared, PreparedJob):
            raise prepared
        outcome = runner.obtain(prepared, Subject())
        if outcome.status not in (Status.PASSED, Status.FAILED):
            raise Undecided(f"in a private copy, {outcome.reason}; see {outcome.log}")
        return outcome

    @cached_property
    def _inputs(self) -> Inputs:
        return self._live.inputs(self._job, self._scan)

    @cached_property
    def _links(self) -> list[str]:
        """Returns the installed dependencies, and the ignored files that the check names."""
        named = [path for path in self._inputs.stamps if path not in self._scan.content]
        inside = [path for path in named if not os.path.isabs(path)]
        return [*installed_folders(self._live.workspace.repo), *inside]

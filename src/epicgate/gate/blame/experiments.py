"""An experiment runs a job on other content than the live tree's, to see whether it fails there."""

import os
from functools import cached_property

from epicgate.checks.freshness import Subject
from epicgate.checks.jobs import Job, PreparedJob, unrun
from epicgate.checks.outcomes import Outcome, Purpose, Status
from epicgate.checks.receipts import Manifest
from epicgate.checks.runner import Runner
from epicgate.checks.views.ignored import IgnoredEntry, ambient_files, ignored_beside
from epicgate.checks.views.private import PrivateViews
from epicgate.config.globs import Globs
from epicgate.errors import Unavailable
from epicgate.tree.content import SUBMODULE, Content, digest


class Undecided(Exception):
    """A private view cannot say whether the check passes."""


class _OwnOutputs(Subject):
    """A needed check must run in this very view, since another run left its outputs in another."""

    def can_share(self, job: Job, seen: Manifest) -> bool:
        return False


class Experiments:
    """Tries one job, after the checks that it needs, on any content."""

    def __init__(self, live: Runner, job: Job) -> None:
        self.workspace = live.workspace
        self.job = job
        self.views = PrivateViews(live.workspace)
        self._live = live
        self._scan = live.view.scan(recent=True)
        config = live.workspace.config
        self._needs = [Job(name, config.checks[name]) for name in config.needed_by([job.name])]

    @cached_property
    def ignored(self) -> list[IgnoredEntry]:
        return ignored_beside(self.workspace, self._scan.content)

    @cached_property
    def ambient(self) -> dict[str, tuple[int, int]]:
        """Returns the ignored files that a view takes from the live tree and does not build again."""
        rebuilt = sum((job.check.writes for job in (*self._needs, self.job)), Globs())
        return ambient_files(self.ignored, rebuilt)

    def run(self, content: Content, name: str, *, afresh: bool = False) -> Outcome:
        """Returns the job's outcome, or that of a needed check that failed. Only FAILED is a failure."""
        for path, entry in self._live.inputs(self.job, self._scan).content.items():
            if entry.startswith(SUBMODULE) and content.get(path, entry) != entry:
                raise Undecided(f"the submodule {path} has changed, and a view can only show it as it is")
        job = self._within(self.job, content)
        if job is None:
            return unrun(self.job, Status.SKIPPED, "none of its files is in this view")
        try:
            with self.views.of(content, name, digest(self.ambient)) as view:
                runner = self._live.on(view, Purpose.BLAME, force=afresh)
                if cached := runner.cached(_prepared(runner, job), view.scan()):
                    return cached
                builder = self._live.on(view, Purpose.BLAME, force=True)
                for need in filter(None, (self._within(need, content) for need in self._needs)):
                    built = _conclusive(builder.obtain(_prepared(builder, need), _OwnOutputs()))
                    if built.status == Status.FAILED:
                        return built
                return _conclusive(runner.obtain(_prepared(runner, job), Subject()))
        except (OSError, Unavailable) as error:
            raise Undecided(f"a private view could not be made: {error}") from error

    def _within(self, job: Job, content: Content) -> Job | None:
        """Returns the job for this content, or None if its folder or each of its files is absent."""
        live = self._scan.content

        def is_there(path: str) -> bool:
            if path in content or not os.path.isdir(self.workspace.repo.absolute(path)):
                return path in content or path not in live  # an ignored file is in every view
            inside = os.path.join(path, "").removeprefix("./")
            return any(p.startswith(inside) for p in content) or not any(p.startswith(inside) for p in live)

        files = tuple(filter(is_there, job.files))
        if (job.files and not files) or not is_there(job.check.cwd):
            return None
        # Who asked must not matter, or workers could not share the run.
        return job._replace(files=files, selected_by=())


def _prepared(runner: Runner, job: Job) -> PreparedJob:
    prepared = runner.prepare(job)
    if not isinstance(prepared, PreparedJob):
        raise prepared
    return prepared


def _conclusive(outcome: Outcome) -> Outcome:
    if outcome.status not in (Status.PASSED, Status.FAILED, Status.SKIPPED):
        raise Undecided(f"in a private view, {outcome.reason}; see {outcome.log}")
    return outcome

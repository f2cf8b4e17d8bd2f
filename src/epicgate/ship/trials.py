"""Runs checks on what a commit would hold, in private views, unless a receipt already answers."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cache

from epicgate.checks.jobs import Job, PreparedJob
from epicgate.checks.outcomes import Outcome, Purpose, Status
from epicgate.checks.reads.places import FilesRead
from epicgate.checks.reads.reading import ReadingStore
from epicgate.checks.results import load
from epicgate.checks.runner import Runner
from epicgate.ecosystems.related import is_test_support
from epicgate.ecosystems.results import FAILED
from epicgate.gate.blame.clues import may_have_read
from epicgate.gate.blame.experiments import Experiments, Undecided
from epicgate.gate.boundary import plan as boundary
from epicgate.gate.narrow import plan as narrow
from epicgate.gate.seals import SealStatus
from epicgate.gate.selection import select
from epicgate.gate.summary import boundary_of, steps_of
from epicgate.history.store import Store
from epicgate.history.texts import LARGEST_TEXT
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content, Entry, blob_of, differing
from epicgate.tree.scan import Scan
from epicgate.wording import some

_IMPORT = re.compile(rb'(?m)^.*\b(?:import|from|require|include|use|mod)\b.*$|^\t[\w. ]*"[\w./-]+"\r?$')


class CommitTrials:
    """Each method says why some content fails, or returns None if it passes."""

    def __init__(self, workspace: Workspace, sealed: Scan, seal: SealStatus) -> None:
        self.untried: set[str] = set()  # the checks that were due, and may not run in a private view
        self._workspace = workspace
        self._sealed = sealed
        self._accepted = {each.id for each in seal.review.accepted_failures}
        self._suites = {step.name for step in steps_of(boundary_of(workspace, seal)) if step.tests}
        self._readings = ReadingStore(workspace.state)
        self._live = Runner(workspace, Purpose.BLAME)
        self._imports = cache(self._imports_in)

    def narrow(self, content: Content, changed: list[str], name: str) -> str | None:
        """Runs the checks that these changed files select."""
        config, sealed = self._workspace.config, self._sealed.content
        # Tests are selected by the sealed tree's imports, so one that is gone from there hides a test.
        outdated = [p for p in differing(content, sealed) if self._has_lost_imports(p, content.get(p))]
        selected = select(config, changed).files
        whole = selected.keys() & select(config, outdated).files.keys()
        whole.update(name for name in self._suites if self._may_read_data(name, changed, selected))
        plan = narrow.plan_for(
            self._live.toolchain, self._sealed, changed, {}, sorted(whole), quick=False, recorded=False
        )
        jobs = [job for job in plan.jobs if self._may_isolate(job) and not self._has_receipt(job, content)]
        self.untried.update(job.name for job in plan.jobs if not self._may_isolate(job))
        self.untried.update(each.name for each in plan.unrun if each.status == Status.DEFERRED)
        return self._first_failure(jobs, content, name)

    def boundary(self, content: Content, base: str | None) -> str | None:
        """Runs every step of the boundary."""
        plan = boundary.plan_for(self._live, boundary.BoundaryOptions(base))
        if plan.missing:
            raise plan.missing[0]
        jobs = [step.job for step in plan.steps if isinstance(step, PreparedJob)]
        return self._first_failure(jobs, content, "the last commit")

    def _first_failure(self, jobs: Iterable[Job], content: Content, name: str) -> str | None:
        for job in jobs:
            job = job._replace(keep_going=True) if self._accepted else job
            try:
                outcome = Experiments(self._live, job).run(content, name)
            except Undecided as why:
                return f"{job.name} cannot be tried, since {why}"
            self._workspace.progress.step(f"{job.label} ({name}): {outcome.status}")
            if outcome.status == Status.FAILED and not self._is_accepted(outcome):
                tests = some((each.id for each in outcome.failures if each.id not in self._accepted), 2)
                return f"{outcome.name} fails{f' in {tests}' if tests else ''} (log: {outcome.log})"
        return None

    def _is_accepted(self, outcome: Outcome) -> bool:
        results = load(self._workspace, outcome) if self._accepted else None
        failed = results.having(FAILED) if results and results.complete else ()
        return bool(failed) and self._accepted.issuperset(failed)

    def _may_isolate(self, job: Job) -> bool:
        """Blame also leaves out a check with a `when`, but only because it may be slow."""
        return self._workspace.config.isolates(job.name) or (
            job.check.isolate is None and not job.check.writes
        )

    def _has_receipt(self, job: Job, content: Content) -> bool:
        """Says whether the job's last run in the live tree passed, and read nothing that differs here."""
        live, prepared = self._live, self._live.prepare(job)
        if not isinstance(prepared, PreparedJob) or not job.check.cache or prepared.command.tools.unknown:
            return False
        run = live.receipts.last(prepared)
        seen = live.receipts.manifest(run) if run and run.reusable else None
        reading = self._readings.load(prepared.call, run.id) if run and seen else None
        if not (seen and reading) or reading.gap or reading.doubt or reading.consumed or job.check.needs:
            return False
        now = self._sealed
        then = {p: now.content[p] if now.stamps.get(p) == stamp else "?" for p, stamp in seen.stamps.items()}
        then |= seen.inputs | reading.entries
        # A test runner and an import both look over the sources in a folder, whichever they go on to load.
        kinds = {os.path.splitext(path)[1] for path in job.spelled}
        loaded = {*reading.entries, *reading.from_cache, *job.files}
        different = [
            path
            for path in differing(then, content)
            if os.path.splitext(path)[1] not in kinds
            or path in loaded
            or path not in then
            or (path in reading.stamps and path not in content and not is_test_support(path))
        ]
        root = self._workspace.repo.root
        return not (
            reading.reopened(root) or may_have_read(FilesRead(root, reading), different, then, content)
        )

    def _may_read_data(self, suite: str, changed: list[str], selected: Mapping[str, list[str]]) -> bool:
        """Says whether a suite may read a changed file that does not select it, as a test reads its data."""
        checks = self._workspace.config.checks
        parts = (files for name, files in selected.items() if suite in (name, checks[name].part_of))
        if not (data := set(changed).difference(*parts)):
            return False
        prepared = self._live.prepare(Job(suite, checks[suite]))
        reading = self._readings.newest(prepared.call) if isinstance(prepared, PreparedJob) else None
        # A run on the sealed tree says nothing of a file that is gone from there.
        if not reading or reading.gap or not data <= self._sealed.content.keys():
            return True
        return not data.isdisjoint([*reading.entries, *reading.from_cache])

    def _has_lost_imports(self, path: str, entry: Entry | None) -> bool:
        sealed = self._sealed.content.get(path)
        return entry is not None and (sealed is None or not self._imports(entry) <= self._imports(sealed))

    def _imports_in(self, entry: Entry) -> set[bytes]:
        texts = Store(self._workspace.repo).read_small([blob_of(entry)], LARGEST_TEXT)
        return {line for text in texts.values() for line in _IMPORT.findall(text)}

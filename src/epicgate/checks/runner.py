"""Gets a job's result the cheapest honest way: from a receipt, from a sibling's run, or by running it."""

import threading
import time
from collections.abc import Callable, Mapping

from epicgate.checks import logs
from epicgate.checks.inputs import Inputs, observe
from epicgate.checks.jobs import Job, PreparedJob, prepare, unrun
from epicgate.checks.outcomes import Outcome, Source, Status
from epicgate.checks.receipts import Manifest, Receipts, Run
from epicgate.checks.toolchain import Toolchain
from epicgate.errors import Unavailable, some
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock
from epicgate.tree.content import differing
from epicgate.tree.scan import Scan
from epicgate.tree.stamps import Stamp, Stamps

# The files that a result has to be about, as their worker last saw them. None: deleted.
Own = Mapping[str, Stamp | None]

# An older scan is safe too: whatever changed since counts as having moved during the run.
_FRESH_SECONDS = 0.1


class Runner:
    def __init__(
        self, workspace: Workspace, purpose: str, card: str | None = None, force: bool = False
    ) -> None:
        self.workspace = workspace
        self.toolchain = Toolchain(workspace)
        self.receipts = Receipts(workspace)
        self._purpose = purpose
        self._card = card
        self._force = force
        self._scanning = threading.Lock()
        self._scanned: tuple[Scan, float] | None = None

    def scan(self, *, recent: bool = False) -> Scan:
        with self._scanning:
            if not (recent and self._scanned and time.monotonic() - self._scanned[1] < _FRESH_SECONDS):
                self._scanned = (self.workspace.scanner.scan(), time.monotonic())
            return self._scanned[0]

    def prepare(self, jobs: list[Job]) -> list[PreparedJob | Unavailable]:
        prepared: list[PreparedJob | Unavailable] = []
        for job in jobs:
            try:
                prepared.append(prepare(self.toolchain, job))
            except Unavailable as missing:
                prepared.append(missing)
        return prepared

    def inputs(self, job: Job, scan: Scan) -> Inputs:
        return observe(self.workspace, scan, job.inputs, job.check.writes, also=job.selected_by)

    def plan(self, ready: PreparedJob, scan: Scan) -> Outcome:
        inputs = self.inputs(ready.job, scan)
        if self._force:
            reason = "will run: --force"
        elif self.receipts.find(ready, inputs):
            reason = "will not run: it has passed on these inputs"
            return unrun(ready.job, Status.PLANNED, reason, ready.line)._replace(source=Source.CACHED)
        else:
            reason = f"will run: {self.receipts.why_not(ready, inputs)}"
        return unrun(ready.job, Status.PLANNED, reason, ready.line)

    def cached(self, ready: PreparedJob, scan: Scan) -> Outcome | None:
        run = None if self._force else self.receipts.find(ready, self.inputs(ready.job, scan))
        return run.outcome(ready, Source.CACHED) if run else None

    def obtain(
        self, ready: PreparedJob, own: Own | None, too_early: Callable[[Stamps], bool] = lambda _: False
    ) -> Outcome:
        """Joins a run that saw `own`, or else makes the next one, which serves all who wait.

        Siblings may edit meanwhile. With no `own`, nobody may: the result is about every input.
        `too_early` is asked about the tree that a run began on, and can turn that run down.
        """
        considered = self.receipts.newest_id(ready, running=self._force or not ready.job.check.cache)
        joined: Run | None = None

        def served_or_our_turn() -> bool:
            nonlocal considered, joined
            ours = turn.take()  # first, so that a run that ends just now is not missed
            for run in self.receipts.finished_after(ready, considered) if own is not None else ():
                considered = run.id
                seen = self.receipts.manifest(run)
                if seen and not _unseen(own or {}, seen) and not too_early(seen.stamps):
                    joined = run
            return ours or joined is not None

        with FileLock(self.receipts.turn_path(ready.identity)) as turn:
            self.workspace.wait_until(
                served_or_our_turn, f"Waiting for a sibling's run of {ready.job.label}."
            )
            return joined.outcome(ready, Source.SHARED) if joined else self._run(ready, own, turn.fd)

    def _run(self, ready: PreparedJob, own: Own | None, turn_fd: int) -> Outcome:
        from epicgate.checks.execute import execute, turn_for
        from epicgate.checks.watch import FolderWatch, ProtectedWatch

        workspace, job = self.workspace, ready.job
        with turn_for(workspace, job, [turn_fd]) as turn:
            before = self.scan(recent=True)
            if moved := _differing(own or {}, workspace.scanner.stamps(own or ()) | before.stamps):
                return unrun(job, Status.STALE, f"changed before it could start: {some(moved)}", ready.line)
            inputs = self.inputs(job, before)
            if not self._force and (passed := self.receipts.find(ready, inputs)):
                return passed.outcome(ready, Source.CACHED)
            log = logs.new_log(workspace, job.label, ready.line)
            run = self.receipts.begin(ready, inputs, self._purpose, self._card, logs.shown(workspace, log))
            protected, folders = ProtectedWatch(workspace, job), FolderWatch(workspace, job, inputs)
            verdict = execute(self.toolchain, ready, turn, workspace.repo.root, log, job.label)
            after = self.scan()
            inputs_after, trespasses = self.inputs(job, after), protected.trespasses()
            stamps = {**workspace.scanner.stamps((own or {}).keys() - before.stamps.keys()), **before.stamps}
            moved_inputs = differing(inputs.stamps, inputs_after.stamps)
            seen = Manifest(
                stamps | inputs.stamps,
                [*differing(before.stamps, after.stamps), *moved_inputs],
                inputs.content,
                ready.context,
            )
            run = run._replace(**verdict._asdict())
            if run.status == Status.PASSED:
                # An install, or an upgrade, may have come between finding the tools and our turn.
                now = self.prepare([job])[0]
                retooled = (
                    [] if isinstance(now, PreparedJob) and now.context == ready.context else ["its tools"]
                )
                unsure = [*moved_inputs, *folders.disturbed(), *(each.path for each in trespasses), *retooled]
                unsure += self._sources(job, differing(inputs.rewritable, inputs_after.rewritable))
                run = run._replace(
                    reusable=not unsure, reason=f"{some(unsure)} moved while it ran" if unsure else ""
                )
            self.receipts.end(ready, run, seen)
        outcome = run.outcome(ready, Source.RAN)._replace(trespasses=trespasses)
        moved = _unseen(own, seen) if own is not None else moved_inputs if run.status == Status.PASSED else []
        if moved and run.status in (Status.PASSED, Status.FAILED):
            return outcome._replace(status=Status.STALE, reason=f"changed while it ran: {some(moved)}")
        return outcome

    def _sources(self, job: Job, written: list[str]) -> list[str]:
        """Those that call for this check. Its own write to one cannot be told from a worker's edit."""
        config = self.workspace.config
        selecting = [change.paths for change in config.changes.values() if job.name in change.run]
        return [
            path
            for path in written
            if not config.protected.matches(path)
            and (path in job.selected_by or any(globs.matches(path) for globs in selecting))
        ]


def _unseen(own: Own, seen: Manifest) -> list[str]:
    """Those of a worker's files that a run did not see, from its start to its end, as they are now."""
    return sorted({*_differing(own, seen.stamps), *(own.keys() & seen.moved)})


def _differing(own: Own, stamps: Mapping[str, Stamp]) -> list[str]:
    return [path for path, stamp in own.items() if stamps.get(path) != stamp]

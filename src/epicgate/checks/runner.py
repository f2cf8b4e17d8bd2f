"""Gets a job's result from a receipt, from a sibling's run, or by running it.

This is the only path by which a check runs, whoever asks and on whichever view.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from epicgate.checks import logs
from epicgate.checks.command import Permit
from epicgate.checks.freshness import Subject, WorkerFiles, rewritten_sources
from epicgate.checks.history import note_tree
from epicgate.checks.inputs import Inputs, inputs_of_job
from epicgate.checks.jobs import Job, PreparedJob, prepare
from epicgate.checks.outcomes import Outcome, Purpose, Source, Status
from epicgate.checks.reads import rule
from epicgate.checks.reads.reading import Reading, ReadingStore
from epicgate.checks.reads.rule import fingerprint
from epicgate.checks.receipts import Manifest, Receipts, Run
from epicgate.checks.records import RecordStore
from epicgate.checks.toolchain import Toolchain
from epicgate.checks.views.live import LiveView
from epicgate.checks.views.protocol import View
from epicgate.ecosystems.related import warm_keeper
from epicgate.errors import Unavailable
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock
from epicgate.tree.content import differing
from epicgate.tree.scan import Scan
from epicgate.wording import some


class Runner:
    """Answers one command's requests on one view, by default the live tree."""

    def __init__(
        self,
        workspace: Workspace,
        purpose: Purpose,
        card: str | None = None,
        force: bool = False,
        view: View | None = None,
    ) -> None:
        self.workspace = workspace
        self.view: View = view or LiveView(workspace)
        self.toolchain = Toolchain(workspace)
        self.receipts = Receipts(workspace)
        self.readings: dict[str, Reading] = {}  # by call, of each run or receipt that has answered
        self.calls: dict[str, list[Mapping[str, Any]]] = {}  # by call: what each test ran, in our own runs
        self.warm: set[str] | None = None  # if warm checkers may answer: the checks that one has passed
        self._stored = ReadingStore(workspace.state)
        self._purpose = purpose
        self._card = card
        self.force = force

    def on(self, view: View, purpose: Purpose, *, force: bool = False) -> "Runner":
        """Returns a runner for the same asker and tools on another view."""
        runner = Runner(self.workspace, purpose, self._card, self.force or force, view)
        runner.toolchain = self.toolchain
        return runner

    def prepare(self, job: Job) -> PreparedJob | Unavailable:
        """Finds the job's tools, or returns the error that says which one is missing."""
        try:
            prepared = prepare(self.toolchain, job)
        except Unavailable as missing:
            return missing
        if self.view.private:
            scan = self.view.scan()  # all of it, since a culprit may lie outside the declared inputs
            return prepared.in_private(
                scan.content | self.inputs(job, scan).content | {"": self.view.ignored_digest}
            )
        return prepared

    def inputs(self, job: Job, scan: Scan) -> Inputs:
        return inputs_of_job(self.workspace, job, scan)

    def plan(self, prepared: PreparedJob, scan: Scan) -> Outcome:
        """Says whether the job would run, and why."""
        if self.cached(prepared, scan):
            reason = "will not run: it has passed on these inputs"
            return prepared.unrun(Status.PLANNED, reason)._replace(source=Source.CACHED)
        inputs = self.inputs(prepared.job, scan)
        if self.force:
            why = "--force"
        elif run := self.receipts.find(prepared, inputs):
            why = self._why_void(prepared, self._stored.load(prepared.call, run.id), scan)
        else:
            why = self.receipts.why_not(prepared, inputs)
        return prepared.unrun(Status.PLANNED, f"will run: {why}")

    def cached(self, prepared: PreparedJob, scan: Scan) -> Outcome | None:
        """Returns the outcome that a receipt gives for `scan`, without waiting for anyone."""
        return self._from_receipt(prepared, self.inputs(prepared.job, scan), scan)

    def obtain(self, prepared: PreparedJob, subject: Subject) -> Outcome:
        """Returns the result of a sibling's run that saw the subject's files, or else runs the job."""
        job = prepared.job
        considered = self.receipts.newest_id(prepared, running=self.force or not job.check.cache)
        joined: Run | None = None

        def served_or_our_turn() -> bool:
            nonlocal considered, joined
            ours = turn.take()  # first, so that a run that ends just now is not missed
            for run in self.receipts.finished_after(prepared, considered):
                considered = run.id
                if (seen := self.receipts.manifest(run)) and subject.can_share(job, seen):
                    joined = run if self._saw_hidden_files(prepared, run) else joined
            return ours or joined is not None

        with FileLock(self.receipts.turn_path(prepared.identity)) as turn:
            self.workspace.wait_until(served_or_our_turn, f"Waiting for a sibling's run of {job.label}.")
            if joined:
                if reading := self._stored.load(prepared.call, joined.id):
                    self.readings[prepared.call] = reading
                return joined.outcome(prepared, Source.SHARED, self.workspace.repo.root)
            from epicgate.checks.slots import permit_for

            with permit_for(self.workspace, job, [turn.fd]) as permit:
                return self._take_turn(prepared, subject, permit)

    def obtain_all(
        self, jobs: list[PreparedJob], subject: WorkerFiles, ended: Callable[[Outcome], None]
    ) -> list[Outcome]:
        """Obtains several results side by side, and returns them in order. `ended` gets each at once."""

        def obtain(prepared: PreparedJob) -> Outcome:
            ended(outcome := self._warm_pass(prepared, subject.scan) or self.obtain(prepared, subject))
            return outcome

        if len(jobs) < 2:
            return list(map(obtain, jobs))
        from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

        from epicgate.checks.slots import job_limit

        # More threads than slots, since a thread may only be waiting for a sibling's run.
        with ThreadPoolExecutor(job_limit() + 8) as pool:
            futures = [pool.submit(obtain, prepared) for prepared in jobs]
            try:
                for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                    future.result()
            except BaseException:
                self.workspace.stopping.set()
                pool.shutdown(cancel_futures=True)
                raise
        return [future.result() for future in futures]

    def _warm_pass(self, prepared: PreparedJob, scan: Scan) -> Outcome | None:
        """Asks a warm checker, if one can stand in for the whole command. Its pass is no receipt."""
        job, check = prepared.job, prepared.job.check
        if self.warm is None or self.force or os.environ.get("EPICGATE_WARM") == "0":
            return None
        if check.writes or check.fail_on or not check.cache:
            return None
        if not (keeper := warm_keeper(self.workspace.repo.root, check.cwd, check.run)):
            return None
        from epicgate.checks.warm import WarmChecker

        if outcome := WarmChecker(self.workspace, prepared, keeper).passes(scan.content):
            self.warm.add(job.name)
        return outcome

    def _from_receipt(self, prepared: PreparedJob, inputs: Inputs, scan: Scan) -> Outcome | None:
        if self.force:
            return None
        run = self.receipts.find(prepared, inputs) or self._pass_before_unread_edits(prepared, inputs)
        reading = self._stored.load(prepared.call, run.id) if run else None
        if not run or not reading or self._why_void(prepared, reading, scan):
            return None
        self.readings[prepared.call] = reading
        return run.outcome(prepared, Source.CACHED, self.workspace.repo.root)

    def _pass_before_unread_edits(self, prepared: PreparedJob, inputs: Inputs) -> Run | None:
        """For narrow, returns the last pass if the check does not depend on the files edited since then.

        The caller compares what that run read. If that is unknown, only shared files may have been edited.
        """
        job, config = prepared.job, self.workspace.config
        if self._purpose != Purpose.NARROW or job.inputs is not None or job.check.needs:
            return None
        last = self.receipts.last(prepared)
        seen = self.receipts.manifest(last) if last and last.reusable else None
        reading = self._stored.load(prepared.call, last.id) if last and seen else None
        if not (seen and reading):
            return None
        edited = differing(seen.inputs, inputs.content)
        if not {*job.selected_by, *job.files}.isdisjoint(edited) or job.check.config.select(edited):
            return None
        if (reading.gap or reading.doubt) and config.shared_apart_from(job.name, edited) != edited:
            return None
        return self.receipts.find(prepared, inputs._replace(content=seen.inputs))

    def _why_void(self, prepared: PreparedJob, reading: Reading | None, scan: Scan) -> str:
        """Says why a pass on the same declared inputs does not count. It is empty if it does."""
        if reading is None:
            return "the record of what it read is gone"
        if self._purpose == Purpose.BOUNDARY and (
            why := rule.why_no_seal(prepared.job.check, reading, self._fingerprint(prepared))
        ):
            return why
        root = self.workspace.repo.root
        return rule.why_outdated(reading, reading.changes(root, scan) + reading.ignored_changes(root))

    def _saw_hidden_files(self, prepared: PreparedJob, run: Run) -> bool:
        """Says whether a sibling's run read the files that no scan shows, such as .env, as they are now."""
        reading = self._stored.load(prepared.call, run.id)
        if reading is None:
            return False
        hidden = {*reading.opened, *(path for path in reading.unsteady if not path.endswith("/"))}
        if hidden.intersection(reading.moved):
            return False
        root = self.workspace.repo.root
        return reading.outputs.issuperset(reading.reopened(root) + reading.ignored_changes(root))

    def _fingerprint(self, prepared: PreparedJob) -> dict[str, str]:
        return fingerprint(prepared.command.environment(), self.workspace.config.epic.card_env)

    def _take_turn(self, prepared: PreparedJob, subject: Subject, permit: Permit) -> Outcome:
        """Runs the job, unless its files changed or a receipt appeared while we waited."""
        job, before = prepared.job, self.view.scan(recent=True)
        ignored = self.workspace.scanner.stamps(subject.files(job).keys() - before.stamps.keys())
        start = before._replace(stamps=ignored | before.stamps) if ignored else before
        if stale := subject.too_late(prepared, start.stamps):
            return stale
        inputs = self.inputs(job, before)
        if cached := self._from_receipt(prepared, inputs, before):
            return cached

        from epicgate.checks.new_files import path_with_new_files
        from epicgate.checks.reads.observation import Observation
        from epicgate.checks.results import Collection

        label, cold = self.view.label(job), self.force or self._purpose != Purpose.NARROW
        with self.view.checkout() as checkout:
            log = logs.new_log(self.workspace, label, prepared.line)
            run = self.receipts.begin(prepared, inputs, self._purpose, self._card, log)
            final = self.warm is None and not self.view.private
            observation = Observation(self.workspace, prepared, before, log, cold, final)
            stop_watching = self.view.watch(job, inputs)
            permit = permit._replace(keep=[*permit.keep, *checkout.keep], enter=checkout.enter, cold=cold)
            if self.view.private or before.content.keys() != before.staged.keys():
                path = path_with_new_files(self.workspace, checkout.root, prepared.command.environment())
                permit = permit._replace(environment={**permit.environment, **path})
            collection = Collection(self.workspace, prepared, checkout.root, log)
            execute = partial(collection.execute, label, permit)
            with self._declared_writes(job):
                result = observation.execute(execute, checkout.root)

        after = self.view.scan()
        inputs_after, changes = self.inputs(job, after), stop_watching()
        reading = observation.reading(after, changes)._replace(environment=self._fingerprint(prepared))
        self.readings[prepared.call] = reading
        self._stored.save(prepared.call, run.id, reading, private=prepared.private)
        moved = differing(before.stamps, after.stamps)
        touched = {
            path for path in observation.written(moved) if before.content.get(path) == after.content.get(path)
        }
        moved_inputs = [path for path in differing(inputs.stamps, inputs_after.stamps) if path not in touched]
        run = run._replace(**result._asdict())
        if result.passed:
            doubts = [
                *moved_inputs,
                *reading.moved,
                *changes.folders,
                *(write.path for write in changes.undeclared_writes),
                *self._replaced_tools(prepared),
                *rewritten_sources(self.workspace, job, inputs, inputs_after),
            ]
            reason = f"{some(dict.fromkeys(doubts))} moved while it ran" if doubts else ""
            run = run._replace(reusable=not doubts, reason=reason or result.reason)
        moved = [*(path for path in moved if path not in touched), *moved_inputs]
        seen = Manifest(start.stamps | inputs.stamps, moved, inputs.content, prepared.context)
        if not self.view.private:
            note_tree(self.workspace, run.id, job, before, after)
            self.calls[prepared.call] = collection.calls
            if (records := RecordStore(self.workspace, job.name)).is_wanted():
                calls = collection.calls if collection.complete else []
                records.note_run(job, calls, collection.failed, collection.passed, before)
        self.receipts.end(prepared, run, seen, label)
        subject.touched.update(touched)
        outcome = run.outcome(prepared, Source.RAN, self.workspace.repo.root)
        return subject.judge(job, outcome._replace(trespasses=changes.undeclared_writes), seen)

    def _declared_writes(self, job: Job) -> AbstractContextManager[None]:
        """Logs what a check writes among the paths that it declares, so that it is no card's loss."""
        if self.view.private or not job.check.writes:
            return nullcontext()
        from epicgate.history.log import Kind
        from epicgate.history.operations import operation

        return operation(self.workspace, Kind.CHECK, paths=job.check.writes.matches)

    def _replaced_tools(self, prepared: PreparedJob) -> Iterable[str]:
        """Names the tools if an install or an upgrade has changed them since the job was prepared."""
        now = self.prepare(prepared.job)
        return () if isinstance(now, PreparedJob) and now.context == prepared.context else ["its tools"]

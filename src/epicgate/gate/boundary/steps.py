"""One pass over the boundary's steps, with the tree watched from the first to the last."""

from collections.abc import Sequence
from typing import NamedTuple

from epicgate.checks.jobs import Job, PreparedJob, unrun, without_tools
from epicgate.checks.outcomes import Outcome, Status
from epicgate.checks.runner import Runner
from epicgate.errors import some
from epicgate.gate.boundary.plan import BoundaryPlan, Step, called_for
from epicgate.gate.boundary.protected_backup import ProtectedBackup
from epicgate.gate.seals import sealable
from epicgate.tree.content import Content, differing

_FINE = (Status.PASSED, Status.SKIPPED, Status.DEFERRED)
_ROUNDS = 3  # of steps that write files which call for more steps


class StepWrite(NamedTuple):
    """The last declared write that changed a file."""

    check: str
    at: int


class StepRunner:
    def __init__(self, runner: Runner, plan: BoundaryPlan) -> None:
        self.scan = plan.scan  # the tree as of the last step's end
        self.tree = sealable(runner.workspace, plan.scan)  # the same, with all else that a seal covers
        self.outcomes: list[Outcome] = []
        self.moved: list[str] = []
        self._runner = runner
        self._workspace = runner.workspace
        self._plan = plan
        self._count = 0  # of the steps begun
        self._has_run = False  # whether any of them was not cached
        self._passed_at: dict[str, int] = {}  # for each call, that count when it last passed
        self._writes: dict[str, StepWrite] = {}
        self._passed: list[tuple[PreparedJob, Content]] = []  # with the explicit inputs that each passed on
        self._safekeeping = ProtectedBackup(runner.workspace)

    def run(self, steps: Sequence[Step]) -> None:
        formatter = self._formatter(steps)
        for step in steps:
            if isinstance(step, Outcome):
                self.outcomes.append(step)
            elif stop := self._stopped_by():
                self.outcomes.append(unrun(step.job, Status.NOT_RUN, stop, step.line))
            elif step is formatter and (problem := self._ignore_problems()):
                self.outcomes.append(unrun(step.job, Status.FAILED, problem, step.line))
            else:
                self._step(step)
        self._check_what_was_written()
        for ready in [] if self._stopped_by() else self._outdated():
            if not self._stopped_by():
                self._step(ready, "again, since a later step wrote its inputs")
        self._check_what_was_written()
        if not self._stopped_by():
            for step in (*self._outdated(), *self._called_for()):
                reason = "later steps keep writing its inputs; narrow its `inputs`, or reorder the steps"
                stale = (
                    unrun(step.job, Status.STALE, reason, step.line)
                    if isinstance(step, PreparedJob)
                    else step
                )
                self.outcomes += [stale] * (stale not in self.outcomes)
        self.look()

    def look(self, job: Job | None = None) -> list[str]:
        """What moved since the last look, outside the declared writes of `job`."""
        before, self.scan = self.tree, self._runner.scan()
        self.tree = sealable(self._workspace, self.scan)
        moved = differing(before.stamps, self.tree.stamps)
        declared = set(job.check.writes.select(moved)) if job else set()
        if job:
            written = (path for path in declared if before.content.get(path) != self.tree.content.get(path))
            self._writes |= dict.fromkeys(written, StepWrite(job.name, self._count))
        moved = [path for path in moved if path not in declared]
        self.moved = sorted({*self.moved, *moved})
        return moved

    def _check_what_was_written(self) -> None:
        for _ in range(_ROUNDS):
            steps = [] if self._stopped_by() else self._called_for()
            for step in steps:
                name = step.job.name if isinstance(step, PreparedJob) else step.name
                self.outcomes = [e for e in self.outcomes if (e.name, e.status) != (name, Status.SKIPPED)]
                if isinstance(step, Outcome):
                    self.outcomes += [step] * (step not in self.outcomes)
                elif stop := self._stopped_by():
                    self.outcomes.append(unrun(step.job, Status.NOT_RUN, stop, step.line))
                else:
                    self._step(step, "for a file that another step wrote")
            if not any(isinstance(step, PreparedJob) for step in steps):
                return

    def _called_for(self) -> list[Step]:
        """What the files that steps wrote call for, less what has since passed on them, or has failed."""
        writers = {path: write.check for path, write in self._writes.items()}
        steps = called_for(self._runner, self._plan, self.scan, writers) if writers else []
        failed = {each.label for each in self.outcomes if each.status not in _FINE}
        return [
            step
            for step in steps
            if isinstance(step, Outcome) or not (step.job.label in failed or self._has_seen(step))
        ]

    def _has_seen(self, ready: PreparedJob) -> bool:
        last = self._passed_at.get(ready.call, 0)
        return all(self._writes[path].at <= last for path in self._writes.keys() & ready.job.selected_by)

    def _step(self, ready: PreparedJob, why: str = "") -> None:
        job = ready.job
        self._count += 1
        inputs = self._runner.inputs(job, self.scan).content
        # An earlier step may have built or installed what this one runs.
        now = self._runner.prepare([job])[0] if self._has_run else ready
        if not isinstance(now, PreparedJob):
            outcome = without_tools(job, now)
        elif cached := self._runner.cached(now, self.scan):
            outcome = cached
        else:
            outcome = self._execute(now)
        if outcome.status == Status.PASSED:
            self._passed_at[ready.call] = self._count
            outcome = outcome._replace(reason=why or outcome.reason)
        self._passed = [(earlier, seen) for earlier, seen in self._passed if earlier is not ready]
        if outcome.status == Status.PASSED and job.inputs is not None:
            self._passed.append((ready, inputs))
        self.outcomes.append(outcome)
        self._workspace.progress.step(f"{outcome.label}: {outcome.status}")

    def _execute(self, ready: PreparedJob) -> Outcome:
        self._has_run = True
        with self._safekeeping.around_step(self.scan.content):
            outcome = self._runner.obtain(ready, own=None)
            moved = self.look(ready.job)
            if outcome.trespasses:
                reason = self._safekeeping.demand_back(outcome.trespasses, self.scan.content)
                outcome = outcome._replace(status=Status.FAILED, reason=reason)
        if outcome.status == Status.STALE or (moved and outcome.status == Status.PASSED):
            reason = f"{some(moved)} changed while it ran" if moved else outcome.reason
            return outcome._replace(
                status=Status.STALE, reason=f"{reason}; if it wrote that, add it to `writes`"
            )
        return outcome

    def _outdated(self) -> list[PreparedJob]:
        return [
            ready for ready, seen in self._passed if self._runner.inputs(ready.job, self.scan).content != seen
        ]

    def _stopped_by(self) -> str | None:
        bad = next((outcome for outcome in self.outcomes if outcome.status not in _FINE), None)
        return f"stopped at {bad.label}" if bad and not self._plan.options.keep_going else None

    def _formatter(self, steps: Sequence[Step]) -> Step | None:
        """The ignore list is judged before prettier's step, or if a script hides that, before the first."""
        from epicgate.checks.prettier.files import runs_prettier

        config = self._workspace.config
        names = [
            name for name in config.boundary.steps if runs_prettier(self._workspace, config.checks[name])
        ]
        if names:
            return next(s for s in steps if (s.job.name if isinstance(s, PreparedJob) else s.name) in names)
        return next((step for step in steps if isinstance(step, PreparedJob)), None)

    def _ignore_problems(self) -> str:
        from epicgate.checks.prettier.ignores import ignore_problems

        problems = ignore_problems(self._workspace, self.scan)
        lines = [line for problem in problems for line in (problem.message, f"Mend: {problem.mend}")]
        return "\n".join(["the ignore list is wrong", *lines]) if lines else ""

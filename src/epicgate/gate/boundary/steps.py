"""Runs the boundary's steps in order, and again where a later step has rewritten their files."""

from collections.abc import Sequence
from functools import partial

from epicgate.checks.freshness import WholeTree
from epicgate.checks.jobs import Job, PreparedJob, without_tools
from epicgate.checks.outcomes import Outcome, Status
from epicgate.checks.runner import Runner
from epicgate.gate.boundary.failed_tests import FailedTests
from epicgate.gate.boundary.plan import BoundaryPlan, Step, name_of, steps_for_written
from epicgate.gate.boundary.protected_backup import ProtectedBackup
from epicgate.gate.boundary.reruns import Reruns
from epicgate.gate.needs import unmet_need
from epicgate.gate.seals import sealable

_FINE = (Status.PASSED, Status.SKIPPED, Status.DEFERRED)
_ROUNDS = 3  # how often a step's writes may make other steps run


class StepRunner:
    def __init__(self, runner: Runner, plan: BoundaryPlan) -> None:
        workspace = runner.workspace
        self.tree = WholeTree(workspace, runner.view, plan.scan, partial(sealable, workspace))
        self.outcomes: list[Outcome] = []
        self.passed: dict[str, tuple[Job, Outcome]] = {}  # by call
        because = plan.options.reason if plan.options.accept_failures else None
        self.failed_tests = FailedTests(runner, self.tree, because)
        self._runner = runner
        self._workspace = workspace
        self._plan = plan
        self._has_run = False  # whether any step so far was not cached
        self._backup = ProtectedBackup(workspace)
        self._reruns = Reruns(workspace, self.tree)

    def run(self, steps: Sequence[Step]) -> None:
        from epicgate.checks.formatters import ignore_list_fault

        formatter = self._formatter(steps)
        for step in steps:
            if isinstance(step, Outcome):
                self.outcomes.append(step)
            elif stop := self._stopped_by() or unmet_need(self._workspace.config, step.job, self.outcomes):
                self.outcomes.append(step.unrun(Status.NOT_RUN, stop))
            elif step is formatter and (fault := ignore_list_fault(self._workspace, self.tree.scan)):
                self.outcomes.append(step.unrun(Status.FAILED, fault))
            else:
                self._step(step)
        self._check_what_was_written()
        # A change may pass through the unobserved steps one round at a time.
        unobserved = sum(bool(self._runner.readings[call].gap) for call in self.passed)
        settled = any(not self._run_again() for _ in range(_ROUNDS + unobserved))
        if not self._stopped_by():
            unsettled = [] if settled else self._reruns.unsettled()
            for step, why in (*unsettled, *((step, "") for step in self._unchecked_writes())):
                stale = self.tree.never_settled(step, why) if isinstance(step, PreparedJob) else step
                self._add_once(stale)
        self.tree.look()

    def _add_once(self, outcome: Outcome) -> None:
        if outcome not in self.outcomes:
            self.outcomes.append(outcome)

    def _run_again(self) -> bool:
        """Runs the steps whose pass no longer holds, and says whether there were any."""
        due = [] if self._stopped_by() else self._reruns.due()
        for prepared, why in due:
            if not self._stopped_by():
                self._step(prepared, f"again, since {why}")
        if due:
            self._check_what_was_written()
        return bool(due)

    def _check_what_was_written(self) -> None:
        for _ in range(_ROUNDS):
            steps = [] if self._stopped_by() else self._unchecked_writes()
            for step in steps:
                skipped = (name_of(step), Status.SKIPPED)
                self.outcomes = [each for each in self.outcomes if (each.name, each.status) != skipped]
                if isinstance(step, Outcome):
                    self._add_once(step)
                elif stop := self._stopped_by():
                    self.outcomes.append(step.unrun(Status.NOT_RUN, stop))
                else:
                    self._step(step, "for a file that another step wrote")
            if not any(isinstance(step, PreparedJob) for step in steps):
                return

    def _unchecked_writes(self) -> list[Step]:
        """Returns the steps that must still run because another step wrote their files."""
        writers = {path: write.check for path, write in self.tree.writes.items()}
        steps = steps_for_written(self._runner, self._plan, self.tree.scan, writers) if writers else []
        failed = {each.label for each in self.outcomes if each.status not in _FINE}
        return [
            step
            for step in steps
            if isinstance(step, Outcome) or not (step.job.label in failed or self.tree.has_seen_writes(step))
        ]

    def _step(self, planned: PreparedJob, why: str = "") -> None:
        self.tree.step_begins(planned)
        # An earlier step may have built or installed what this one runs.
        prepared = self._runner.prepare(planned.job) if self._has_run else planned
        if isinstance(prepared, PreparedJob):
            outcome = self._runner.cached(prepared, self.tree.scan) or self._execute(prepared)
        else:
            outcome = without_tools(planned.job, prepared)
        if outcome.status == Status.PASSED:
            self.tree.step_passed(planned)
            self.passed[planned.call] = (planned.job, outcome)
            self._reruns.passed(planned, self._runner.readings[planned.call])
            outcome = outcome._replace(reason=why or outcome.reason)
        self.outcomes.append(outcome)
        self._workspace.progress.step(f"{outcome.label}: {outcome.status}")

    def _execute(self, prepared: PreparedJob) -> Outcome:
        self._has_run = True
        with self._reruns.around(prepared), self._backup.around_step(self.tree.scan.content):
            outcome = self.failed_tests.settle(prepared, self._runner.obtain(prepared, self.tree))
            if outcome.trespasses:
                reason = self._backup.demand_back(outcome.trespasses, self.tree.scan.content)
                return outcome._replace(status=Status.FAILED, reason=reason)
        return outcome

    def _stopped_by(self) -> str | None:
        """Returns why no further step may run, if an earlier one went wrong."""
        bad = next((outcome for outcome in self.outcomes if outcome.status not in _FINE), None)
        return f"stopped at {bad.label}" if bad and not self._plan.options.keep_going else None

    def _formatter(self, steps: Sequence[Step]) -> Step | None:
        """Returns the step that fails if the formatter's ignore list is wrong: its own, or else the first."""
        from epicgate.checks.formatters import runs_formatter

        config = self._workspace.config
        names = [n for n in config.boundary.steps if runs_formatter(self._workspace, config.checks[n])]
        if names:
            return next(step for step in steps if name_of(step) in names)
        return next((step for step in steps if isinstance(step, PreparedJob)), None)

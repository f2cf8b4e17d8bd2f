"""Runs narrow's jobs, and gets a verdict for each failure. The search is imported only when it is needed."""

import threading

from epicgate.checks import logs
from epicgate.checks.freshness import WorkerFiles
from epicgate.checks.jobs import PreparedJob
from epicgate.checks.outcomes import Blame, Outcome, Status, Verdict
from epicgate.checks.runner import Runner
from epicgate.config.model import Config
from epicgate.epic.work import card_digest
from epicgate.gate.blame.faults import FaultStore
from epicgate.gate.change import Scope
from epicgate.system.filelock import FileLock, is_held

_PATIENCE = 3.0  # seconds; a failure that the final report shows sooner is not shown twice


def is_judged(config: Config, scope: Scope, name: str) -> bool:
    """Says whether blame looks into a failure of this check, or of an isolated check that needs it."""
    if not (scope.card or scope.paths):
        return False
    return config.isolates(name) or name in config.needed_by(filter(config.isolates, config.checks))


class BlamingRunner:
    """Runs one worker's jobs. It shows a failure while other jobs or blame are still running."""

    def __init__(self, runner: Runner, scope: Scope, change: WorkerFiles) -> None:
        self._runner = runner
        self._workspace = runner.workspace
        self._scope = scope
        self._change = change
        self._unshown: dict[str, threading.Timer] = {}  # by the failed job's label

    def close(self) -> None:
        """Leaves the failures that were not shown yet to the final report."""
        for timer in list(self._unshown.values()):
            timer.cancel()

    def obtain_all(self, jobs: list[PreparedJob]) -> list[Outcome]:
        """Returns each job's outcome, with a verdict if it failed."""
        pooled = list(map(self._pooled_pass, jobs))
        left = [prepared for prepared, known in zip(jobs, pooled, strict=True) if not known]
        live = iter(self._runner.obtain_all(left, self._change, self._show_soon))
        return [known or self._judged(each, next(live)) for each, known in zip(jobs, pooled, strict=True)]

    def past_broken_needs(self, jobs: list[PreparedJob], outcomes: list[Outcome]) -> list[Outcome]:
        """Tries in a private view each job that did not run because a sibling broke what it needs."""
        outcomes = list(outcomes)
        for at, prepared in enumerate(jobs):
            if outcomes[at].status == Status.NOT_RUN:
                needed = self._workspace.config.needed_by([prepared.job.name])
                unmet = [each for each in outcomes if each.name in needed and each.status != Status.PASSED]
                if unmet and all(each.status == Status.PASSED_ALONE for each in unmet):
                    failure = outcomes[at]._replace(status=Status.FAILED, log=unmet[0].log)
                    if (judged := self._judged(prepared, failure)).blame:
                        outcomes[at] = self._change.confirm(prepared.job, judged, self._runner.view.scan())
        return outcomes

    def _pooled_pass(self, prepared: PreparedJob) -> Outcome | None:
        """Returns a pass without the culprit, if the live tree is known to fail through a sibling."""
        workspace, card = self._workspace, self._scope.card
        if not card or self._runner.force:
            return None
        known = any(fault.job == prepared.identity for fault in FaultStore(workspace).open())
        if not (known or is_held(self._turn_path(prepared))):
            return None
        if not is_judged(workspace.config, self._scope, prepared.job.name):
            return None
        if card.passed_digest == card_digest(workspace, card, self._change.scan.content):
            return None  # it asks again, so it wants to know whether the shared tree has been mended
        from epicgate.gate.blame.verdicts import WorkerBlame

        with FileLock(self._turn_path(prepared)) as turn:
            return WorkerBlame(self._runner, prepared, card, self._change).pooled_pass(turn)

    def _judged(self, prepared: PreparedJob, outcome: Outcome) -> Outcome:
        config = self._workspace.config
        if outcome.status != Status.FAILED or not is_judged(config, self._scope, outcome.name):
            return outcome
        from epicgate.gate.blame.verdicts import WorkerBlame
        from epicgate.gate.judge.failures import OldFailures

        outcome, only_old = OldFailures(self._runner, prepared).mark(outcome, self._change)
        if only_old:
            reason = "it fails only by tests that already failed when the epic began"
            return outcome._replace(status=Status.PASSED_ALONE, blame=Blame(Verdict.BASELINE, reason=reason))
        blame = WorkerBlame(self._runner, prepared, self._scope.card, self._change)
        if obvious := blame.without_search(outcome):
            return obvious
        self._show(outcome)
        with FileLock(self._turn_path(prepared)) as turn:
            return blame.search(turn, outcome)

    def _show_soon(self, outcome: Outcome) -> None:
        if outcome.status == Status.FAILED:
            timer = threading.Timer(_PATIENCE, self._show, [outcome])
            self._unshown[outcome.label] = timer
            timer.start()

    def _show(self, failure: Outcome) -> None:
        if not (timer := self._unshown.pop(failure.label, None)):
            return
        timer.cancel()
        note = self._workspace.progress.note
        note(f"Check {failure.label} failed on the shared tree. The result of narrow will follow.")
        for line in logs.excerpt(self._workspace, failure.log):
            note(f"    | {line}")

    def _turn_path(self, prepared: PreparedJob) -> str:
        """Returns the path of the lock that the one process searching for this job's culprit holds."""
        return self._runner.receipts.turn_path(f"blame-{prepared.identity}")

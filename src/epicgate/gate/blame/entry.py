"""Runs narrow's jobs, and gets a verdict for each failure. The search is imported only when it is needed."""

from epicgate.checks.freshness import WorkerFiles
from epicgate.checks.jobs import PreparedJob
from epicgate.checks.outcomes import Outcome, Status
from epicgate.checks.runner import Runner
from epicgate.config.model import Config
from epicgate.epic.work import card_digest
from epicgate.gate.blame.faults import FaultStore
from epicgate.gate.change import Scope
from epicgate.system.filelock import FileLock, is_held


def is_judged(config: Config, scope: Scope, name: str) -> bool:
    """Says whether blame looks into a failure of this check, or of an isolated check that needs it."""
    if not (scope.card or scope.paths):
        return False
    return config.isolates(name) or name in config.needed_by(filter(config.isolates, config.checks))


def obtain_judged(
    runner: Runner, scope: Scope, change: WorkerFiles, jobs: list[PreparedJob]
) -> list[Outcome]:
    """Obtains each job's outcome, and finds out whose each failure is."""
    pooled = [_pooled_pass(runner, scope, change, prepared) for prepared in jobs]
    live = iter(
        runner.obtain_all([job for job, known in zip(jobs, pooled, strict=True) if not known], change)
    )
    return [
        known or _judged(runner, scope, change, prepared, next(live))
        for prepared, known in zip(jobs, pooled, strict=True)
    ]


def past_broken_needs(
    runner: Runner, scope: Scope, change: WorkerFiles, jobs: list[PreparedJob], outcomes: list[Outcome]
) -> list[Outcome]:
    """Tries in a private view each job that did not run because a sibling broke what it needs."""
    outcomes = list(outcomes)
    for at, prepared in enumerate(jobs):
        if outcomes[at].status == Status.NOT_RUN:
            needed = runner.workspace.config.needed_by([prepared.job.name])
            unmet = [each for each in outcomes if each.name in needed and each.status != Status.PASSED]
            if unmet and all(each.status == Status.PASSED_ALONE for each in unmet):
                failure = outcomes[at]._replace(status=Status.FAILED, log=unmet[0].log)
                if (judged := _judged(runner, scope, change, prepared, failure)).blame:
                    outcomes[at] = change.confirm([judged], runner.view.scan())[0]
    return outcomes


def _pooled_pass(runner: Runner, scope: Scope, change: WorkerFiles, prepared: PreparedJob) -> Outcome | None:
    """Returns a pass without the culprit, if the live tree is known to fail this job through a sibling."""
    workspace, card = runner.workspace, scope.card
    if not card or runner.force or not is_judged(workspace.config, scope, prepared.job.name):
        return None
    known = any(fault.job == prepared.identity for fault in FaultStore(workspace).open())
    if not (known or is_held(_turn_path(runner, prepared))):
        return None
    if card.proven == card_digest(workspace, card, change.scan.content):
        return None  # it asks again, so it wants to know whether the shared tree has been mended
    from epicgate.gate.blame.verdicts import WorkerBlame

    with FileLock(_turn_path(runner, prepared)) as turn:
        return WorkerBlame(runner, prepared, card, change).pooled_pass(turn)


def _judged(
    runner: Runner, scope: Scope, change: WorkerFiles, prepared: PreparedJob, outcome: Outcome
) -> Outcome:
    if outcome.status != Status.FAILED or not is_judged(runner.workspace.config, scope, outcome.name):
        return outcome
    from epicgate.gate.blame.verdicts import WorkerBlame

    with FileLock(_turn_path(runner, prepared)) as turn:
        return WorkerBlame(runner, prepared, scope.card, change).judge(turn, outcome)


def _turn_path(runner: Runner, prepared: PreparedJob) -> str:
    """Returns the path of the lock that the one process searching for this job's culprit holds."""
    return runner.receipts.turn_path(f"blame-{prepared.identity}")

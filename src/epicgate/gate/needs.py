"""Runs jobs after the checks that they need."""

from collections.abc import Callable, Iterable

from epicgate.checks.jobs import Job, PreparedJob
from epicgate.checks.outcomes import Outcome, Status
from epicgate.config.model import Config


def with_needs(config: Config, jobs: list[Job]) -> list[Job]:
    """Returns the jobs, with a job put first for each needed check that is not among them."""
    named = {job.name for job in jobs}
    needed = config.needed_by(job.name for job in jobs)
    return [*(Job(name, config.checks[name]) for name in needed if name not in named), *jobs]


def unmet_need(config: Config, job: Job, outcomes: Iterable[Outcome]) -> str | None:
    """Says why the job cannot run, if a check that it needs has ended without passing."""
    needed = config.needed_by([job.name])
    latest = {outcome.name: outcome for outcome in outcomes if outcome.name in needed}
    unmet = next((outcome for outcome in latest.values() if outcome.status != Status.PASSED), None)
    return f"it needs {unmet.name}, which ended as {unmet.status}" if unmet else None


def in_stages(
    config: Config, jobs: list[PreparedJob], run: Callable[[list[PreparedJob], bool], list[Outcome]]
) -> list[Outcome]:
    """Calls `run` with each group of jobs whose needs are met, and whether any came before it.

    Returns the outcomes in order. A job on the whole project also waits for the builds that others need,
    since it may read their output.
    """
    outcomes: dict[int, Outcome] = {}
    needed = config.needed_by(prepared.job.name for prepared in jobs)
    builds = [name for name in needed if config.checks[name].writes]
    while waiting := {at: prepared for at, prepared in enumerate(jobs) if at not in outcomes}:
        pending = {prepared.job.name for prepared in waiting.values()}
        stage = {}
        for at, prepared in waiting.items():
            job = prepared.job
            may_read = () if job.name in needed or (job.files and not job.spelled) else builds
            if unmet := unmet_need(config, job, outcomes.values()):
                outcomes[at] = prepared.unrun(Status.NOT_RUN, unmet)
            elif pending.isdisjoint([*job.check.needs, *may_read]):
                stage[at] = prepared
        outcomes.update(zip(stage, run(list(stage.values()), bool(outcomes)), strict=True))
    return [outcomes[at] for at in range(len(jobs))]

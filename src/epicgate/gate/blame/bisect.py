"""Finds the first card, in the order that they finished, with which a check fails."""

from typing import NamedTuple

from epicgate.checks.jobs import PreparedJob
from epicgate.checks.outcomes import Blame, Purpose, Status, Verdict
from epicgate.checks.runner import Runner
from epicgate.epic.access import require_board
from epicgate.errors import Invalid
from epicgate.gate.blame.clues import doubt_about_baseline, likeliest_first
from epicgate.gate.blame.doubts import doubts_about
from epicgate.gate.blame.experiments import Undecided
from epicgate.gate.blame.planner import Attribution, Members, next_step
from epicgate.gate.blame.search import Search
from epicgate.gate.blame.survey import Surveyor, TreeSurvey, card_ids
from epicgate.gate.change import choose_bases, touched_since
from epicgate.gate.selection import boundary_jobs, known_checks, select
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content

PASSES_NOW = "it passes in a private view of the tree as it is now"


class BisectResult(NamedTuple):
    check: str
    blame: Blame
    files: list[str]  # the breaking change
    log: str | None
    named: tuple[str, ...] = ()  # the first card, and each other that breaks the check without it


def blame_check(workspace: Workspace, name: str) -> BisectResult:
    """Returns the card that breaks a check, for the coordinator. Done cards are suspects too."""
    config = workspace.require_config()
    known_checks(config, [name])
    board = require_board(workspace)
    runner = Runner(workspace, Purpose.BLAME)
    scan = runner.view.scan()
    touched = sorted(touched_since(workspace, choose_bases(workspace, None, board.epic, None), scan))
    jobs = boundary_jobs(workspace, name, touched, select(config, touched), scan)
    if not jobs:
        raise Invalid(
            f"The epic touched no file that {name} runs on.", f"See: {workspace.line('boundary', '--plan')}"
        )
    result = BisectResult(name, Blame(Verdict.UNKNOWN, reason=PASSES_NOW), [], None)
    surveyor = Surveyor(workspace)
    with surveyor.frozen() as live:
        for prepared in map(runner.prepare, jobs):
            if not isinstance(prepared, PreparedJob):
                raise prepared
            try:
                if found := _blame_job(Search(runner, prepared), surveyor, live, board.epic.started_at):
                    result = found
                    break
            except Undecided as why:
                result = BisectResult(name, Blame(Verdict.UNKNOWN, reason=str(why)), [], None)
    workspace.events.record("blame", f"{name}: {result.blame.reason}", check=name, blame=result.blame)
    return result


def _blame_job(search: Search, surveyor: Surveyor, live: Content, began: float) -> BisectResult | None:
    """Returns None if the job passes on the whole tree."""
    whole = search.experiments.run(live, "everything", afresh=True)
    if whole.status != Status.FAILED:
        return None
    if search.old_failures.explain(whole):
        reason = "it fails only by tests that already failed when the epic began"
        return BisectResult(search.prepared.job.name, Blame(Verdict.BASELINE, reason=reason), [], whole.log)
    for survey in surveyor.for_coordinator(live):
        question = search.question(survey, likeliest_first(search.workspace, survey, whole.log))
        found = search.run(survey, question._replace(known_bad=(), failed_whole=True), next_step)
        if found and found.culprits:
            return _first_culprit(search, survey, found)
        if found and found.verdict == Verdict.UNKNOWN:
            raise Undecided("it both failed and passed in a private view of the whole tree, so it is flaky")
    log = search.trials.logs.get(frozenset())
    if doubt := doubt_about_baseline(search.experiments, survey, began, log, _last_live_failure(search)):
        raise Undecided(f"it fails in a private view with no card's work, but {doubt}")
    reason = "it already fails with no card's work, on the epic's start and the commits since"
    return BisectResult(search.prepared.job.name, Blame(Verdict.BASELINE, reason=reason), [], log)


def _first_culprit(search: Search, survey: TreeSurvey, found: Attribution) -> BisectResult:
    """Returns the earliest card with which the check fails, and records a fault for each culprit."""
    doubts = doubts_about(search.experiments, survey, found.culprits, search.trials.logs)
    culprits = [each for each in found.culprits if each not in doubts] or found.culprits
    in_order = sorted(culprits, key=lambda each: survey.groups.index(survey.groups_in(each)[-1]))
    results = [_culprit(search, survey, members) for members in in_order]
    return results[0]._replace(named=tuple(card for each in results for card in each.blame.cards))


def _culprit(search: Search, survey: TreeSurvey, members: Members) -> BisectResult:
    *earlier, first = survey.groups_in(members)
    reason = f"it first fails with {first}"
    if earlier:
        reason += ", which passes without the earlier cards"
    blame = Blame(Verdict.INTERACTION if earlier else Verdict.YOURS, card_ids([first]), reason)
    log = search.trials.logs.get(members)
    fault = search.fault(survey, [first], reason, log)
    search.faults.add(search.prepared, fault._replace(members=[] if earlier else [first.key]))
    return BisectResult(search.prepared.job.name, blame, list(first.changes), log)


def _last_live_failure(search: Search) -> str | None:
    sql = "SELECT status, log FROM runs WHERE call = ? AND exit_code IS NOT NULL ORDER BY id DESC LIMIT 1"
    last = search.workspace.db.row(sql, search.prepared.call)
    return last["log"] if last and last["status"] == Status.FAILED else None

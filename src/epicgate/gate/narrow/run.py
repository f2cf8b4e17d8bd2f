"""Runs the smallest checks that prove one worker's change."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from epicgate.checks.freshness import WorkerFiles
from epicgate.checks.jobs import PreparedJob, without_tools
from epicgate.checks.outcomes import Outcome, Purpose, Source, Status, Verdict, exit_for, summary
from epicgate.checks.runner import Runner
from epicgate.config import commands
from epicgate.epic.access import chosen_card, open_board, require_board
from epicgate.epic.work import card_digest, save_work
from epicgate.errors import Exit, Refused, Unavailable
from epicgate.gate.blame.entry import BlamingRunner, is_judged
from epicgate.gate.blame.faults import fault_notices
from epicgate.gate.caller import calling_card
from epicgate.gate.change import Scope, find_change
from epicgate.gate.deferred import Deferred, DeferredStore
from epicgate.gate.narrow.news import import_notices, unowned_notices
from epicgate.gate.narrow.plan import (
    FileAccount,
    FileStatus,
    less_skipped,
    plan_for,
    still_deferred,
    with_extent,
)
from epicgate.gate.needs import in_stages
from epicgate.gate.selection import known_checks
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content
from epicgate.tree.scan import Scan
from epicgate.wording import some

_STALE_ATTEMPTS = 2  # while the worker's own files keep moving
_SHARED_ATTEMPTS = 6  # the same, if siblings may be the ones who move them
_UNEXPLAINED_ATTEMPTS = 3  # at a failure that blame cannot explain, while siblings keep editing


class NarrowResult(NamedTuple):
    scope: Scope
    files: list[FileAccount]
    checks: list[Outcome]
    deferred: list[Deferred]
    warnings: list[str]
    exit: Exit
    missing: Unavailable | None  # a tool, without which nothing was run
    card_digest: str | None  # names the card's files as they were checked
    partial: set[str]  # the checks of which only a part was run
    provisional: bool  # a pass is not enough to close the card


def scope_of(workspace: Workspace, card_flag: str | None, paths: list[str], base: str | None) -> Scope:
    """Turns narrow's flags into a scope."""
    card = None
    if card_id := chosen_card(workspace, card_flag) or (None if paths else calling_card(workspace, "narrow")):
        # A variable left over from a finished epic must not stop a plain narrow.
        board = require_board(workspace) if card_flag else open_board(workspace)
        card = board.card(card_id) if board else None
    if card and card.began is None:
        raise Refused(
            f"Card {card.id} has not been claimed, so it has no change yet.",
            f"Claim it: {workspace.line('card.claim', card.id)}",
            card=card.id,
        )
    return Scope(card, tuple(map(workspace.path, paths)), workspace.repo.commit_of(base) if base else None)


def narrow(
    workspace: Workspace,
    scope: Scope,
    *,
    plan: bool = False,
    strict: bool = False,
    force: bool = False,
    defer: Mapping[str, str] = {},
    also: Sequence[str] = (),
    closing_card: bool = False,
) -> NarrowResult:
    """Checks a change, and runs the checks in `also`. `defer` says why each other is left to the boundary.

    Unless it is `closing_card`, tests run within a budget and warm checkers may answer.
    """
    known_checks(workspace.require_config(), also)
    runner = Runner(workspace, Purpose.NARROW, scope.card and scope.card.id, force)
    head = workspace.committed()
    attempts = stale = 0
    while True:
        result, change = _attempt(runner, scope, head, plan, defer, also, quick=not closing_card)
        attempts += 1
        if any(outcome.status == Status.STALE for outcome in result.checks):
            shared = workspace.config.shared.paths.select(change.changed)
            if (stale := stale + 1) >= (_SHARED_ATTEMPTS if shared else _STALE_ATTEMPTS):
                break
            moved = some(sorted(change.moved(runner.view.scan())) or ["Your files"])
            workspace.progress.note(f"{moved} changed while the checks ran; checking once more.")
        elif attempts >= _UNEXPLAINED_ATTEMPTS or not _may_be_mended(runner, result, change):
            break
    if strict and result.exit == Exit.OK and any(file.status == FileStatus.UNMAPPED for file in result.files):
        result = result._replace(exit=Exit.INCOMPLETE)
    if scope.card:
        from epicgate.epic.losses import work_warnings

        board, present = require_board(workspace), change.scan.content
        failed = {outcome.name for outcome in result.checks if outcome.status == Status.FAILED}
        result.warnings.extend(fault_notices(workspace, scope.card.id, besides=failed))
        result.warnings.extend(work_warnings(workspace, board, scope.card, present))
        result.warnings.extend(import_notices(workspace, board, scope.card, present))
        result.warnings.extend(unowned_notices(workspace, board, scope.card, change.scan))
    if not plan:
        _record(workspace, result)
    return result


def _attempt(
    runner: Runner,
    scope: Scope,
    head: Content,
    plan_only: bool,
    defer: Mapping[str, str],
    also: Sequence[str],
    *,
    quick: bool,
) -> tuple[NarrowResult, WorkerFiles]:
    workspace, asked_at = runner.workspace, time.time_ns()
    scan = runner.view.scan()
    if scope.card and not plan_only and scope.card.working:
        board = require_board(workspace)
        save_work(workspace, board, scope.card, scan.content, "narrow")
    runner.warm = set() if quick else None
    changed = find_change(workspace, scope, scan, head)
    change = WorkerFiles(workspace, scan, asked_at, changed, scope.card and scope.card.globs, scope.paths)
    plan = plan_for(runner.toolchain, scan, changed, defer, also, quick)
    prepared = list(map(runner.prepare, plan.jobs))
    missing = next((each for each in prepared if isinstance(each, Unavailable)), None)
    if plan_only or missing:
        outcomes = [
            runner.plan(each, scan)
            if isinstance(each, PreparedJob) and plan_only
            else without_tools(job, each)
            for job, each in zip(plan.jobs, prepared, strict=True)
        ]
    else:
        jobs = [each for each in prepared if isinstance(each, PreparedJob)]
        with closing(BlamingRunner(runner, scope, change)) as blaming:
            outcomes = in_stages(workspace.config, jobs, partial(_outcomes, runner, blaming, change))
            outcomes = blaming.past_broken_needs(jobs, outcomes)

    for name in plan.forms.keys() & (runner.warm or ()):
        plan.forms[name] = plan.forms[name]._replace(partial=True, provisional=True)
    checks = [*(with_extent(plan, outcome) for outcome in outcomes), *plan.unrun]
    result = NarrowResult(
        scope,
        plan.files if plan_only else [less_skipped(file, outcomes) for file in plan.files],
        checks,
        still_deferred(workspace, plan, checks, defer),
        _warnings(workspace, changed, head, scan, checks),
        Exit.OK if plan_only else exit_for(checks),
        None if plan_only else missing,
        card_digest(workspace, scope.card, scan.content) if scope.card else None,
        {name for name, form in plan.forms.items() if form.partial},
        any(form.provisional for form in plan.forms.values()),
    )
    return result, change


def _outcomes(
    runner: Runner, blaming: BlamingRunner, change: WorkerFiles, jobs: list[PreparedJob], late: bool
) -> list[Outcome]:
    """Returns each job's outcome, from a receipt or a run, with a verdict for each failure.

    `late` says that other jobs have just ended, and may have rewritten their inputs.
    """
    scan = runner.view.scan(recent=True) if late else change.scan
    outcomes = [runner.cached(prepared, scan) for prepared in jobs]
    left = [prepared for prepared, outcome in zip(jobs, outcomes, strict=True) if outcome is None]
    rest = iter(blaming.obtain_all(left))
    now = runner.view.scan(recent=True) if left else scan
    return [
        change.confirm(each.job, got or next(rest), now) for each, got in zip(jobs, outcomes, strict=True)
    ]


def _may_be_mended(runner: Runner, result: NarrowResult, change: WorkerFiles) -> bool:
    """Says whether a sibling may have mended a failure that blame could not explain."""
    unexplained = [
        outcome
        for outcome in result.checks
        if outcome.status == Status.FAILED
        and is_judged(runner.workspace.config, result.scope, outcome.name)
        and (outcome.blame is None or outcome.blame.verdict == Verdict.UNKNOWN)
    ]
    shared = any(outcome.source == Source.SHARED for outcome in unexplained)
    return shared or (bool(unexplained) and change.anyone_edited(runner.view.scan()))


def _warnings(
    workspace: Workspace, changed: list[str], head: Content, scan: Scan, checks: list[Outcome]
) -> list[str]:
    found = [
        f"While {outcome.label} ran, {each.path} was {each.what}. A sibling may be the writer."
        for outcome in checks
        for each in outcome.trespasses
    ]
    if protected := workspace.config.protected.select(changed):
        found.append(f"Generated or storage files have changed, which only tools may do: {some(protected)}")
    if any(path not in head or path not in scan.content for path in changed):
        from epicgate.epic.renames import half_applied

        found += half_applied(workspace, changed, head, scan.content)
    return found


def _passed_whole(workspace: Workspace, result: NarrowResult) -> set[str]:
    """Returns the checks that passed as the boundary would run them, and not just on this worker's files."""
    checks = workspace.config.checks
    passed = {each.name for each in result.checks if each.status == Status.PASSED}
    whole = {name for name in passed - result.partial if not commands.placeholders(checks[name].run)}
    return whole.difference(each.check for each in result.deferred)


def _record(workspace: Workspace, result: NarrowResult) -> None:
    card = result.scope.card
    with workspace.db.transaction():
        if card and not result.scope.paths and (board := open_board(workspace)):
            whole = result.exit == Exit.OK and not any(each.chosen for each in result.deferred)
            whole = whole and not result.provisional
            board.save(board.card(card.id)._replace(passed_digest=result.card_digest if whole else None))
        store = DeferredStore(workspace)
        store.settle(_passed_whole(workspace, result))
        store.add(result.deferred, [file.path for file in result.files])
        workspace.events.record(
            "narrow",
            ", ".join(f"{each.label} {each.status}" for each in result.checks[:20]) or "no check to run",
            card and card.id,
            status=result.exit.status,
            files=len(result.files),
            checks=[summary(each) for each in result.checks],
            deferred=[each.check for each in result.deferred],
        )

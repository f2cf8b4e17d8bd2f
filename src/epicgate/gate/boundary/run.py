"""Runs the boundary, decides whether the tree is sealed, and records the result."""

import time
from typing import NamedTuple

from epicgate.checks.history import standing_failures, withdraw_receipts
from epicgate.checks.jobs import PreparedJob
from epicgate.checks.outcomes import Outcome, Purpose, Status, exit_for, summary
from epicgate.checks.runner import Runner
from epicgate.epic.access import open_board, require_board, settle_hint
from epicgate.errors import Exit, Refused, Unavailable
from epicgate.gate import seals
from epicgate.gate.audit.evidence import Evidence
from epicgate.gate.audit.undeclared_writes import undeclared_writes_to_record
from epicgate.gate.boundary import scope
from epicgate.gate.boundary.blockers import require_installed, require_sealable
from epicgate.gate.boundary.failed_tests import earlier_flaky
from epicgate.gate.boundary.plan import BoundaryOptions, BoundaryPlan, Step, plan_for
from epicgate.gate.boundary.protected_backup import recover
from epicgate.gate.boundary.rules import require_agreed_rules
from epicgate.gate.boundary.steps import StepRunner
from epicgate.gate.change import Base, uncommitted
from epicgate.gate.deferred import Deferred, DeferredStore
from epicgate.gate.judge.consent import require_coordinator
from epicgate.gate.judge.records import Review
from epicgate.gate.judge.silenced import review_epic
from epicgate.gate.prune import prune
from epicgate.gate.seals import SealScope, TreeVerdict
from epicgate.history import snapshots
from epicgate.history.proofs import Proof, current_proofs
from epicgate.state.records import BOUNDARY_LOCK, OPEN
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock
from epicgate.tree.content import differing, digest, only
from epicgate.wording import some

ONLY_MARKERS = "only the search for conflict markers ran, and that proves nothing of the code"


class BoundaryResult(NamedTuple):
    bases: list[Base]
    touched: list[str]
    from_deferred: int  # how many of `touched` are there only because narrow deferred a check for them
    checks: list[Outcome]
    deferred: list[Deferred]
    restores: list[Proof]
    exit: Exit
    verdict: TreeVerdict | None  # None: the run neither passed nor failed the tree
    unsealed_because: str
    uncommitted: tuple[str, ...] = ()
    missing: Unavailable | None = None
    early: bool = False
    scope: SealScope = SealScope()
    review: Review = Review()
    acceptable: bool = False  # a step failed only by tests that failed when the epic began

    @property
    def sealed(self) -> bool:
        return self.verdict == TreeVerdict.SEALED


def plan_boundary(workspace: Workspace, options: BoundaryOptions) -> BoundaryResult:
    """Says what the boundary would run and why, and runs nothing."""
    runner = Runner(workspace, Purpose.BOUNDARY, force=options.force)
    plan = plan_for(runner, options)
    checks = [runner.plan(step, plan.scan) if isinstance(step, PreparedJob) else step for step in plan.steps]
    return _result(plan, checks, current_proofs(workspace), Exit.OK, None, "this is only a plan")


def boundary(workspace: Workspace, options: BoundaryOptions) -> BoundaryResult:
    """Runs every step, and seals the tree if all of them passed on it."""
    workspace.require_config()
    if options.accept_rules or options.accept_failures:
        require_coordinator(
            workspace, "--accept-rules" if options.accept_rules else "--accept-failures", options.reason
        )
    if options.accept_failures:
        require_board(workspace)  # only an epic has a start to compare with
    with FileLock(workspace.state.local(BOUNDARY_LOCK)) as lock:
        if not workspace.wait_until(lock.take, seconds=1):
            raise Refused(
                "Another boundary is running in this worktree.", f"Wait for it: {workspace.line('status')}"
            )
        # In a transaction, so that a racing claim either shows here or sees our lock.
        with workspace.db.transaction():
            if not options.early:
                refuse_open_cards(
                    workspace, f"To look without sealing: {workspace.line('boundary', '--early')}"
                )
        runner = Runner(workspace, Purpose.BOUNDARY, force=options.force)
        plan = plan_for(runner, options)
        if not options.early:
            require_sealable(workspace, plan.scan)
            require_agreed_rules(workspace, options.reason if options.accept_rules else None)
            require_installed(workspace, plan.scan)
            scope.require_no_removed_package(workspace, plan)
        for failure in standing_failures(workspace, plan.scan.content):
            withdraw_receipts(workspace, failure)
        board = open_board(workspace)
        undeclared = undeclared_writes_to_record(Evidence(workspace, board, plan.scan)) if board else []
        workspace.events.record(
            "boundary.start",
            f"from {' and '.join(map(str, plan.bases))}",
            early=options.early,
            force=options.force,
            open_cards=[card.id for card in board.cards(*OPEN) if not card.agent] if board else [],
            undeclared_writes=undeclared,
        )
        return _run(runner, plan)


def refuse_open_cards(workspace: Workspace, otherwise: str) -> None:
    """Raises Refused while a planned card is open or an escalation is unsettled."""
    board = open_board(workspace)
    for escalation in board.escalations(unsettled=True) if board else ():
        hint = settle_hint(workspace, escalation.id, escalation.cards, escalation.loser)
        raise Refused(
            f"Escalation {escalation.id} is not settled.{escalation.decision_lines}", f"{hint}. {otherwise}"
        )
    if board and (cards := [card for card in board.cards(*OPEN) if not card.agent]):
        raise Refused(
            f"Cards are still open: {some((f'{card.id} ({card.status})' for card in cards), 10)}.",
            f"Close each with {workspace.line('card.done', 'ID')} or {workspace.line('card.drop', 'ID')}. "
            + otherwise,
        )


def _run(runner: Runner, plan: BoundaryPlan) -> BoundaryResult:
    workspace, options = runner.workspace, plan.options
    recover(workspace, plan.scan.content)
    proofs = current_proofs(workspace)
    if plan.missing:
        checks = _not_run(plan.steps, "another check lacks a tool")
        result = _result(plan, checks, proofs, Exit.ENVIRONMENT, None, "a tool is missing")
        return _conclude(workspace, plan, result._replace(missing=_all_missing(workspace, plan, checks)))
    steps, began = StepRunner(runner, plan), time.time()
    if options.keep_going or all(proof.ok for proof in proofs):
        steps.run(plan.steps)
        proofs = current_proofs(workspace)
    else:  # keep the failed proofs, so that mending one just now cannot seal with no step run
        steps.run(_not_run(plan.steps, "stopped at a restore proof"))
    review = _review(runner, steps, proofs, options)
    result = _result(plan, steps.outcomes, proofs, *_verdict(steps, proofs, options, review))
    result = result._replace(review=review, acceptable=steps.failed_tests.acceptable)
    if result.verdict in (TreeVerdict.SEALED, TreeVerdict.DEFERRED):
        require_sealable(workspace, steps.tree.scan)
        passes = [
            (job, runner.readings[call]) for call, (job, each) in steps.passed.items() if not each.ran_no_test
        ]
        result = result._replace(scope=scope.scope_of(workspace, plan, steps.tree.scan, passes, began))
    return _conclude(workspace, plan, result, steps)


def _review(runner: Runner, steps: StepRunner, proofs: list[Proof], options: BoundaryOptions) -> Review:
    """Compares a tree that would be sealed with what the epic began with."""
    review, board = Review(), open_board(runner.workspace)
    if board and _verdict(steps, proofs, options, review)[1] in (TreeVerdict.SEALED, TreeVerdict.DEFERRED):
        because = options.reason if options.accept_rules else None
        review = review_epic(runner, board, steps.tree.scan.content, steps.passed.values(), because)
        steps.tree.look()
    earlier = earlier_flaky(runner.workspace, board) if board else {}
    flaky, accepted = earlier | steps.failed_tests.flaky, steps.failed_tests.accepted
    return review._replace(accepted_failures=[*accepted.values()], flaky=[*flaky.values()])


def _not_run(steps: list[Step], why: str) -> list[Outcome]:
    return [step.unrun(Status.NOT_RUN, why) if isinstance(step, PreparedJob) else step for step in steps]


def _result(
    plan: BoundaryPlan,
    checks: list[Outcome],
    proofs: list[Proof],
    exit: Exit,
    verdict: TreeVerdict | None,
    why: str,
) -> BoundaryResult:
    def deferral(outcome: Outcome) -> Deferred:
        reasons = {Status.DEFERRED: outcome.reason, Status.UNAVAILABLE: "it needs a tool that is not here"}
        reason = reasons.get(outcome.status, f"{outcome.status.replace('-', ' ')} in the last boundary")
        return Deferred(outcome.name, reason, "the next boundary", chosen=outcome.status == Status.DEFERRED)

    deferred = {
        each.name: deferral(each)
        for each in checks
        if each.status not in (Status.PASSED, Status.SKIPPED, Status.PLANNED)
    }
    return BoundaryResult(
        plan.bases,
        plan.touched,
        plan.from_deferred,
        checks,
        [*deferred.values()],
        proofs,
        exit,
        verdict,
        why,
        early=plan.options.early,
        scope=SealScope(plan.left_to_ci),
    )


def _verdict(
    steps: StepRunner, proofs: list[Proof], options: BoundaryOptions, review: Review
) -> tuple[Exit, TreeVerdict | None, str]:
    """Returns the exit code, the verdict on the tree, and the reason if that is not a seal."""
    bad = [
        each
        for each in steps.outcomes
        if each.status not in (Status.PASSED, Status.SKIPPED, Status.DEFERRED, Status.NOT_RUN)
    ]
    if any(each.status != Status.STALE for each in bad):
        verdict = None if exit_for(bad) == Exit.ENVIRONMENT else TreeVerdict.FAILED
        return exit_for(bad), verdict, some(f"{each.label}: {each.status}" for each in bad)
    if broken := [proof.path for proof in proofs if not proof.ok]:
        return Exit.FAILED, TreeVerdict.FAILED, f"the restore proof of {some(broken)} failed"
    if steps.tree.moved or bad:
        return (
            Exit.INCOMPLETE,
            None,
            f"the tree moved during the pass ({some(steps.tree.moved) or bad[0].reason})",
        )
    if review.unaccepted:
        return (
            Exit.INCOMPLETE,
            None,
            f"it passes only because of a change to {some(each.id for each in review.unaccepted)}",
        )
    if options.early:
        return Exit.INCOMPLETE, None, "--early never seals"
    if deferred := dict.fromkeys(each.name for each in steps.outcomes if each.status == Status.DEFERRED):
        return Exit.INCOMPLETE, TreeVerdict.DEFERRED, f"{some(deferred)} is deferred"
    if steps.passed and all(scope.finds_only_conflict_markers(job) for job, _ in steps.passed.values()):
        return Exit.INCOMPLETE, None, ONLY_MARKERS
    return Exit.OK, TreeVerdict.SEALED, ""


def _all_missing(workspace: Workspace, plan: BoundaryPlan, checks: list[Outcome]) -> Unavailable:
    """Returns one error for all the missing tools, with the line that defers their steps."""
    options, missing = plan.options, plan.missing
    names = dict.fromkeys(
        [*options.defer, *(each.name for each in checks if each.status == Status.UNAVAILABLE)]
    )
    switches = {"--early": options.early, "--keep-going": options.keep_going, "--force": options.force}
    flags = [flag for flag, given in switches.items() if given]
    if options.base:
        flags += ["--base", options.base]
    flags += [word for name in names for word in ("--defer", name)]
    return Unavailable(
        "\n".join(dict.fromkeys(each.message for each in missing)),
        f"{missing[0].next_step}\n  Or run the rest and defer that: "
        f"{workspace.line('boundary', *flags, '--reason', 'its tool is not installed here')}",
    )


def _seal_covers(workspace: Workspace, plan: BoundaryPlan, steps: StepRunner) -> bool:
    """Says whether an earlier seal of this tree covers every file that this run covers."""
    return not (plan.options.base or plan.from_deferred) and seals.is_sealed(workspace, steps.tree.scan)


def _conclude(
    workspace: Workspace, plan: BoundaryPlan, result: BoundaryResult, steps: StepRunner | None = None
) -> BoundaryResult:
    """Records the result and returns it. `steps` is None if nothing ran."""
    snapshot, unchecked = None, []
    if steps and result.sealed:
        saved = snapshots.take(workspace.repo, steps.tree.scan.content, "seals", "Sealed")
        snapshot = saved.commit
        # The next boundary compares with the snapshot. It must still check files edited just now, and
        # those that a sparse checkout left out.
        unchecked = [
            *differing(steps.tree.scan.content, saved.content),
            *only(steps.tree.scan.absent, plan.touched),
        ]
        result = result._replace(uncommitted=tuple(uncommitted(workspace, steps.tree.scan)))
    seal_stands = (
        steps is not None and result.verdict == TreeVerdict.DEFERRED and _seal_covers(workspace, plan, steps)
    )
    if seal_stands:
        why = f"this pass left out {some(each.check for each in result.deferred)}"
        result = result._replace(unsealed_because=f"{why}. The earlier seal on this tree stands")
    deferred = [each.check for each in result.deferred if each.chosen]
    store = DeferredStore(workspace)
    with workspace.db.transaction():
        store.clear_checks()
        if result.sealed:
            store.clear_paths(plan.deferred_mark)
            store.add([], unchecked)
        elif not seal_stands:
            # The next boundary must check these files too, whatever its base is.
            store.add(result.deferred, plan.touched)
        if steps and result.verdict and not seal_stands:
            seals.record_boundary(
                workspace,
                digest(steps.tree.covered.content),
                result.verdict,
                snapshot,
                deferred,
                result.scope,
            )
        workspace.events.record(
            "boundary",
            "sealed" if result.sealed else f"not sealed: {result.unsealed_because}",
            status=result.exit.status,
            sealed=result.sealed,
            snapshot=snapshot,
            bases=list(map(str, result.bases)),
            checks=[summary(each) for each in result.checks],
            deferred=result.deferred,
            restores=result.restores,
            left_to_ci=result.scope.left_to_ci,
            unchecked=result.scope.unchecked,
            **result.review._asdict(),
        )
    if result.sealed:
        prune(workspace)
    return result

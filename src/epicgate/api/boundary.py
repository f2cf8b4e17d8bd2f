"""Runs the boundary, verifies its seal, and finds the card to blame for a failure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from epicgate.api.answer import Answer
from epicgate.checks.outcomes import Blame, Outcome, Verdict
from epicgate.errors import Exit
from epicgate.gate import seals
from epicgate.gate.deferred import Deferred
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.epic.restore.proofs import Proof
    from epicgate.gate.boundary.run import BoundaryResult
    from epicgate.gate.change import Base


class BoundaryAnswer(Answer):
    sealed: bool
    base: list[Base]
    touched: list[str]
    checks: list[Outcome]
    deferred: list[Deferred]
    uncommitted: Sequence[str]
    restores: list[Proof]
    detail: BoundaryResult


class VerifyAnswer(Answer):
    sealed: bool
    deferred: list[Deferred]
    uncommitted: list[str]
    edited: list[str]  # since the last seal
    detail: seals.SealStatus


class BlameAnswer(Answer):
    check: str
    blame: Blame
    files: list[str]
    log: str | None
    named: tuple[str, ...]  # every card that now owes the check


def boundary(
    workspace: Workspace,
    *,
    base: str | None = None,
    plan: bool = False,
    force: bool = False,
    early: bool = False,
    keep_going: bool = False,
    defer: Sequence[str] = (),
    accept_rules: bool = False,
    reason: str | None = None,
    junit: str | None = None,
) -> BoundaryAnswer:
    """Runs the full pass once, in order, and seals the tree if every step passes."""
    from epicgate.gate.boundary import run
    from epicgate.gate.boundary.plan import BoundaryOptions

    options = BoundaryOptions(base, force, early, keep_going, tuple(defer), reason, accept_rules)
    act = run.plan_boundary if plan else run.boundary
    if junit is None:
        result = act(workspace, options)
    else:
        from epicgate.documents.junit import with_junit_file

        result = with_junit_file(workspace, junit, lambda: act(workspace, options), plan)
    return BoundaryAnswer(
        sealed=result.sealed,
        base=result.bases,
        touched=result.touched,
        checks=result.checks,
        deferred=result.deferred,
        uncommitted=result.uncommitted,
        restores=result.restores,
        exit_code=result.exit,
        error=result.missing,
        detail=result,
    )


def verify(workspace: Workspace) -> VerifyAnswer:
    """Says whether the tree as it is now is sealed."""
    seal = seals.standing(workspace)
    return VerifyAnswer(
        sealed=seal.sealed,
        deferred=seal.deferred,
        uncommitted=seal.uncommitted,
        edited=seal.edited,
        exit_code=Exit.OK if seal.sealed else Exit.INCOMPLETE,
        detail=seal,
    )


def blame(workspace: Workspace, check: str) -> BlameAnswer:
    """Finds the first card with which a check fails. The working tree is not touched."""
    from epicgate.gate.blame.bisect import blame_check

    found = blame_check(workspace, check)
    unknown = found.blame.verdict == Verdict.UNKNOWN
    return BlameAnswer(**found._asdict(), exit_code=Exit.INCOMPLETE if unknown else Exit.OK)

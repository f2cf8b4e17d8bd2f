"""Declares boundary and verify."""

from collections.abc import Callable, Sequence
from typing import Annotated

from epicgate.checks.logs import read_excerpts
from epicgate.checks.outcomes import Outcome, Status
from epicgate.commands.answer import Answer
from epicgate.commands.spec import Force, Help, Plan
from epicgate.epic.access import open_board
from epicgate.epic.losses import Loss
from epicgate.errors import Exit, GateError
from epicgate.gate import seals
from epicgate.gate.boundary import run
from epicgate.gate.boundary.plan import BoundaryOptions
from epicgate.gate.boundary.rules import RuleChange
from epicgate.gate.change import Base
from epicgate.gate.commit_seal import CommitSeal, read_seal
from epicgate.gate.deferred import Deferred
from epicgate.gate.judge.records import Objection, Review
from epicgate.gate.seals import SealStatus, TreeVerdict
from epicgate.history.proofs import Proof
from epicgate.output.checks import Excerpts, check_lines, deferred_lines
from epicgate.output.review import review_lines
from epicgate.output.seals import (
    commit_seal_lines,
    proof_lines,
    scope_lines,
    standing_lines,
    uncommitted_lines,
)
from epicgate.output.text import Line, Spelling, Styled, heading, next_line
from epicgate.state.workspace import Workspace
from epicgate.wording import count


class Reviewed(Answer):
    """The fields that boundary, verify and report share."""

    silenced: Sequence[Objection] = ()
    changed_expectations: Sequence[Objection] = ()
    accepted_failures: Sequence[Objection] = ()
    flaky: Sequence[Objection] = ()
    unowned: Sequence[str] = ()  # the files that changed through no card

    @property
    def review(self) -> Review:
        return Review(*(getattr(self, name) for name in Review._fields))


class BoundaryAnswer(Reviewed):
    sealed: bool
    unsealed_because: str
    base: list[Base]
    touched: list[str]
    checks: list[Outcome]
    deferred: list[Deferred]
    unchecked: Sequence[str]  # changed source files that no step read
    left_to_ci: Sequence[str]
    uncommitted: Sequence[str]
    restores: list[Proof]
    losses: Sequence[Loss] = ()  # lost work, if that stopped it
    rules: Sequence[RuleChange] = ()  # changes to its steps, if those stopped it
    next: str
    _from_deferred: int  # how many of the touched files only narrow's record named
    _excerpts: Excerpts
    _plan: bool

    def render(self, spell: Spelling) -> list[Line]:
        touched = f"{count(len(self.touched), 'file')} touched since {' and '.join(map(str, self.base))}"
        if self._from_deferred:
            touched += f", with {self._from_deferred} that an earlier narrow left to the boundary"
        not_covered = deferred_lines(spell, self.deferred) + scope_lines(self.unchecked, self.left_to_ci)
        lines: list[Line] = [
            [heading("boundary --plan: " if self._plan else "boundary: "), touched],
            *check_lines(spell, self.checks, self._excerpts),
            *([heading("Restore proofs:")] if self.restores else []),
            *proof_lines(spell, self.restores),
            *(not_covered or [heading("Deferred: nothing")]),
            *review_lines(self.review),
            self._verdict(),
        ]
        if self.sealed:
            return [*lines, *uncommitted_lines(self.uncommitted)]
        return [*lines, next_line(self.next)] if self.next else lines

    def _verdict(self) -> Line:
        if not self.sealed:
            return Styled(f"Not sealed: {self.unsealed_because}.", "bold yellow")
        if all(each.status == Status.SKIPPED for each in self.checks):
            return Styled("Sealed, though no step ran: none is for a file that was touched.", "bold yellow")
        return Styled("Sealed: the whole boundary passed on this tree.", "bold green")


class VerifyAnswer(Reviewed):
    sealed: bool
    deferred: list[Deferred]
    unchecked: Sequence[str]  # changed source files that no step read
    left_to_ci: Sequence[str]
    uncommitted: list[str]
    edited: list[str]  # since the last seal
    commit: str | None = None  # with --commit
    _seal: SealStatus | CommitSeal

    def render(self, spell: Spelling) -> list[Line]:
        if isinstance(self._seal, CommitSeal):
            return commit_seal_lines(self._seal)
        lines = [*standing_lines(spell, self._seal), *review_lines(self.review)]
        return lines if self.sealed else [*lines, next_line(spell.line("boundary"))]


def boundary(
    workspace: Workspace,
    *,
    base: Annotated[
        str | None,
        Help("Count what was touched since this commit. It only widens an epic.", "REF", "origin/main"),
    ] = None,
    plan: Plan = False,
    force: Force = False,
    early: Annotated[bool, Help("Run while cards are open. Never seals.")] = False,
    keep_going: Annotated[bool, Help("Go on after a step fails.")] = False,
    defer: Annotated[Sequence[str], Help("Leave this step for later; exits 5.", "CHECK", "module")] = (),
    accept_rules: Annotated[
        bool, Help("Accept the weakened rules and silenced tests that it lists.")
    ] = False,
    accept_failures: Annotated[bool, Help("Accept the tests that failed when the epic began.")] = False,
    reason: Annotated[str | None, Help("Why it is deferred, or accepted.", "TEXT", "no CLI here")] = None,
    junit: Annotated[
        str | None, Help("Also write the result as JUnit XML.", "FILE", "reports/boundary.xml")
    ] = None,
) -> BoundaryAnswer:
    """Run every check once, in order, and seal the tree.

    For the coordinator, when every card is closed. Steps that already passed on these bytes are not repeated.
    Under GitHub Actions, failures also become annotations and a step summary.
    """
    options = BoundaryOptions(
        base, force, early, keep_going, tuple(defer), reason, accept_rules, accept_failures
    )
    act = run.plan_boundary if plan else run.boundary
    if junit is None:
        result = act(workspace, options)
    else:
        result = _with_junit_file(workspace, junit, lambda: act(workspace, options), plan)
    return boundary_answer(workspace, result, plan)


def verify(
    workspace: Workspace,
    *,
    commit: Annotated[
        str | None, Help("Check instead that this commit holds what its seal names.", "REV", "HEAD")
    ] = None,
) -> VerifyAnswer:
    """Exit 0 only if the tree as it is now is sealed.

    --commit works in any clone, on the last commit that ship made.
    """
    if commit is not None:
        return _verify_commit(read_seal(workspace.repo, workspace.repo.commit_of(commit)))
    seal = seals.standing(workspace)
    return VerifyAnswer(
        sealed=seal.sealed,
        deferred=seal.deferred,
        unchecked=seal.scope.unchecked,
        left_to_ci=seal.scope.left_to_ci,
        uncommitted=seal.uncommitted,
        edited=seal.edited,
        exit_code=Exit.OK if seal.sealed else Exit.INCOMPLETE,
        _seal=seal,
        **seal.review._asdict(),
    )


def _verify_commit(seal: CommitSeal) -> VerifyAnswer:
    notes = seal.notes if seal.holds else {}

    def objections(field: str) -> list[Objection]:
        parts = (note.partition(": ") for note in notes.get(field, ()))
        return [Objection.of("", test, reason, "") for test, _, reason in parts]

    return VerifyAnswer(
        sealed=seal.holds,
        commit=seal.commit,
        deferred=[],
        uncommitted=[],
        edited=[],
        unchecked=notes.get("unchecked", []),
        left_to_ci=notes.get("left_to_ci", []),
        silenced=objections("silenced"),
        changed_expectations=objections("changed_expectations"),
        accepted_failures=objections("accepted_failures"),
        exit_code=Exit.OK if seal.holds else Exit.INCOMPLETE,
        _seal=seal,
    )


def boundary_answer(workspace: Workspace, result: run.BoundaryResult, plan: bool = False) -> BoundaryAnswer:
    return BoundaryAnswer(
        sealed=result.sealed,
        unsealed_because=result.unsealed_because,
        base=result.bases,
        touched=result.touched,
        checks=result.checks,
        deferred=result.deferred,
        unchecked=result.scope.unchecked,
        left_to_ci=result.scope.left_to_ci,
        uncommitted=result.uncommitted,
        restores=result.restores,
        next="" if plan or result.sealed or result.missing else _next_step(workspace, result),
        exit_code=result.exit,
        error=result.missing,
        _from_deferred=result.from_deferred,
        _excerpts=read_excerpts(workspace, result.checks),
        _plan=plan,
        **result.review._asdict(),
    )


def _next_step(workspace: Workspace, result: run.BoundaryResult) -> str:
    again = workspace.line("boundary")
    if result.unsealed_because == run.ONLY_MARKERS:
        return f"add your tests or your build to [boundary] steps in epic.toml, then {again}"
    in_epic = open_board(workspace) is not None  # else there is nothing to finish, and no card to blame
    if result.review.unaccepted:
        accept = workspace.line("boundary", "--accept-rules", "--reason", "TEXT")
        return f"put that back and mend the code, then {again}. If it is meant: {accept}"
    if result.acceptable:
        accept = workspace.line("boundary", "--accept-failures", "--reason", "TEXT")
        return f"no card broke those tests. Mend them, or seal with them listed: {accept}"
    if result.verdict == TreeVerdict.DEFERRED and not in_epic:
        return f"{again} where that can run"
    if result.verdict == TreeVerdict.DEFERRED:
        flags = [word for each in result.deferred for word in ("--waive", each.check)]
        return f"{again} where that can run, or {workspace.line('finish', *flags, '--reason', 'TEXT')}"
    failed = [each.name for each in result.checks if each.status == Status.FAILED and each.exit_code]
    if failed and in_epic:
        return f"mend it, then {again}. To find the card: {workspace.line('blame', failed[0])}"
    if result.exit != Exit.INCOMPLETE:
        return f"mend it, then {again}"
    if stale := [each.name for each in result.checks if each.status == Status.STALE and each.source]:
        own = f"if {stale[0]} itself wrote that, add it to checks.{stale[0]}.writes in epic.toml"
        return f"{own}. Then, when nobody is editing: {again}"
    return f"when {'every card is closed' if result.early else 'nobody is editing'}: {again}"


def _with_junit_file(
    workspace: Workspace, typed: str, act: Callable[[], run.BoundaryResult], plan: bool
) -> run.BoundaryResult:
    """Runs the boundary, and writes its result, or the error that stopped it, to this file."""
    from epicgate.commands import destination
    from epicgate.output.junit import junit_error, junit_xml

    path = destination.prepare(workspace, "--junit", typed)
    # Written first, so that a run that is killed cannot leave an earlier green file behind.
    destination.write(path, junit_error("The boundary did not end."))
    try:
        result = act()
    except GateError as error:
        destination.write(path, junit_error(error.message))
        raise
    destination.write(path, junit_xml(result, read_excerpts(workspace, result.checks), plan))
    return result

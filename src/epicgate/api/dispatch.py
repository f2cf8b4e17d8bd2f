"""Takes the open cards to a seal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from epicgate.api.answer import Answer, values_of
from epicgate.api.conflicts import PinnedVersion
from epicgate.checks.outcomes import Blame, Outcome
from epicgate.dispatch import run
from epicgate.dispatch.launcher import DispatchOptions
from epicgate.dispatch.progress import DispatchedCard
from epicgate.documents.escalation import show_line
from epicgate.documents.prompt import worker_prompt
from epicgate.epic.conflicts.escalations import EscalationFacts, Party
from epicgate.epic.conflicts.quotes import Decision
from epicgate.errors import Exit
from epicgate.state.workspace import Workspace


class OpenConflict(NamedTuple):
    """Holds an escalation's four facts, as `escalate` answered them."""

    id: str
    cards: list[Party]
    files: list[str]
    decisions: list[Decision]
    versions: list[PinnedVersion]
    working_copy: str


class DispatchAnswer(Answer):
    sealed: bool
    cards: list[DispatchedCard]
    escalations: list[OpenConflict]
    checks: list[Outcome]  # of the last boundary
    blame: Blame | None  # for its failure
    grants: Sequence[str]
    warnings: list[str]
    next: str
    order: Sequence[Sequence[str]]  # only in a plan, as are the lines
    lines: dict[str, str]
    detail: run.DispatchResult


def dispatch(
    workspace: Workspace,
    *,
    agent: str | None = None,
    command: str | None = None,
    jobs: int = 4,
    attempts: int = 3,
    timeout: float = 3600,
    plan: bool = False,
    flags: Sequence[str] = (),
) -> DispatchAnswer:
    """Starts a worker for each card as it becomes ready, then runs the boundary. `flags` are the agent's."""
    options = DispatchOptions(agent, command, flags, jobs, attempts, timeout, worker_prompt)
    planned = run.plan_dispatch(workspace, options) if plan else None
    result = planned.result if planned else run.dispatch(workspace, options)
    last = result.last_round
    return DispatchAnswer(
        sealed=last is not None and result.exit == Exit.OK,
        escalations=list(map(_open_conflict, result.escalations)),
        checks=last.result.checks if last else [],
        blame=last.blame if last else None,
        order=planned.order if planned else [],
        lines=planned.lines if planned else {},
        **values_of(result, ("cards", "grants", "warnings", "next")),
        absent=() if planned else ("order", "lines"),
        exit_code=result.exit,
        error=last.result.missing if last else None,
        detail=result,
    )


def _open_conflict(facts: EscalationFacts) -> OpenConflict:
    versions = [PinnedVersion(*version, show_line(version)) for version in facts.versions]
    return OpenConflict(**values_of(facts, OpenConflict._fields, versions=versions))

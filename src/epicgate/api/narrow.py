"""Runs narrow, and card.done, which rests on it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from epicgate.api.answer import Answer, values_of
from epicgate.checks.outcomes import Outcome
from epicgate.epic.records import Card
from epicgate.gate.blame.faults import fault_notices
from epicgate.gate.deferred import Deferred, DeferredStore
from epicgate.gate.narrow import run
from epicgate.gate.narrow.plan import FileAccount
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.api.card_info import CardInfo


class NarrowAnswer(Answer):
    card: str | None
    files: list[FileAccount]
    checks: list[Outcome]
    deferred: list[Deferred]
    warnings: list[str]


class DoneAnswer(Answer):
    """`checks` is empty if narrow had already passed on these bytes."""

    card: CardInfo
    files: list[FileAccount]
    checks: list[Outcome]
    deferred: list[Deferred]
    warnings: list[str]
    detail: tuple[Card, NarrowAnswer | None]

    def json_fields(self) -> dict[str, object]:
        """Gives only the card's id where narrow ran, since scripts rely on that form of the JSON."""
        _, narrowed = self.detail
        return super().json_fields() | ({} if narrowed is None else {"card": self.card.id})


def narrow(
    workspace: Workspace,
    *,
    card: str | None = None,
    path: Sequence[str] = (),
    base: str | None = None,
    check: Sequence[str] = (),
    plan: bool = False,
    strict: bool = False,
    force: bool = False,
) -> NarrowAnswer:
    """Runs the smallest checks that prove the change: these paths, the card, or all that is uncommitted."""
    scope = run.scope_of(workspace, card, list(path), base)
    return _narrow_answer(
        run.narrow(workspace, scope, plan=plan, strict=strict, force=force, also=list(check))
    )


def card_done(
    workspace: Workspace,
    id: str,
    *,
    worker: str | None = None,
    defer: Sequence[str] = (),
    reason: str | None = None,
) -> DoneAnswer:
    """Closes a card if its narrow checks pass. If they fail, the card stays active and `ok` is false."""
    from epicgate.api.card_info import card_info
    from epicgate.epic.losses.warnings import closing_warnings
    from epicgate.gate.narrow.card_done import finish_card

    card, result = finish_card(workspace, id, worker, list(defer), reason)
    warnings = closing_warnings(workspace, card, narrowed=result is not None)
    if result is None:
        return DoneAnswer(
            card=card_info(card),
            files=[],
            checks=[],
            deferred=DeferredStore(workspace).checks(),
            warnings=[*warnings, *fault_notices(workspace, card.id)],
            absent=("files",),
            detail=(card, None),
        )
    narrowed = _narrow_answer(result._replace(warnings=[*result.warnings, *warnings]))
    return DoneAnswer(**values_of(narrowed, vars(narrowed), card=card_info(card)), detail=(card, narrowed))


def _narrow_answer(result: run.NarrowResult) -> NarrowAnswer:
    return NarrowAnswer(
        card=result.scope.card.id if result.scope.card else None,
        files=result.files,
        checks=result.checks,
        deferred=result.deferred,
        warnings=result.warnings,
        exit_code=result.exit,
        error=result.missing,
    )

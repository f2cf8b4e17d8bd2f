"""Shows what boundary, verify and blame answer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from epicgate.checks.outcomes import Status
from epicgate.documents.words import clock
from epicgate.epic.access import open_board, require_board
from epicgate.epic.records import Card, CardStatus
from epicgate.errors import Exit, count, some
from epicgate.gate.seals import TreeVerdict
from epicgate.report.checks import check_lines, deferred_lines
from epicgate.report.reply import Line, Reply, Styled, heading, next_line
from epicgate.report.restores import proof_lines
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from collections.abc import Sequence

    from epicgate.api.boundary import BlameAnswer, BoundaryAnswer, VerifyAnswer
    from epicgate.gate.boundary.run import BoundaryResult
    from epicgate.gate.seals import SealStatus


def boundary_reply(workspace: Workspace, answer: BoundaryAnswer, plan: bool) -> Reply:
    return Reply(answer, boundary_lines(workspace, answer.detail, plan))


def boundary_lines(workspace: Workspace, result: BoundaryResult, plan: bool) -> list[Line]:
    bases = " and ".join(map(str, result.bases))
    recorded = f", with {result.from_deferred} that narrow recorded as owed" if result.from_deferred else ""
    lines: list[Line] = [
        [
            heading(f"boundary{' --plan' * plan}: "),
            f"{count(len(result.touched), 'file')} touched since {bases}{recorded}",
        ],
        *check_lines(workspace, result.checks),
        heading("Restore proofs:" if result.restores else "Restore proofs: none"),
        *proof_lines(workspace, result.restores),
        *(deferred_lines(workspace, result.deferred) or [heading("Deferred: nothing")]),
    ]
    if result.sealed:
        lines += [_sealed(result), *_uncommitted(result.uncommitted)]
    else:
        lines += [
            Styled(f"Not sealed: {result.unsealed_because}.", "bold yellow"),
            *_way_on(workspace, result, plan),
        ]
    return lines


def standing_lines(workspace: Workspace, standing: SealStatus) -> list[Line]:
    last = standing.last
    if standing.sealed and last:
        return [Styled(f"Sealed at {clock(last.at)}.", "bold green"), *_uncommitted(standing.uncommitted)]
    if last:
        why = (
            "the last boundary on this tree failed"
            if last.verdict == TreeVerdict.FAILED
            else "a step was deferred"
        )
    elif standing.withdrawn:
        why = standing.withdrawn
    elif standing.edited:
        why = f"{some(standing.edited, 3)} changed since the last seal"
    else:
        why = "no boundary has passed on this tree"
    return [Styled(f"Not sealed: {why}.", "bold yellow"), *deferred_lines(workspace, standing.deferred)]


def verify_reply(workspace: Workspace, answer: VerifyAnswer) -> Reply:
    lines = standing_lines(workspace, answer.detail)
    return Reply(answer, lines if answer.sealed else [*lines, next_line(workspace.line("boundary"))])


def blame_reply(workspace: Workspace, found: BlameAnswer) -> Reply:
    blame = found.blame
    lines: list[Line] = [[heading(f"{found.check}: "), f"{blame.reason}."]]
    if found.files:
        lines.append(f"  files: {some(found.files, 10)}")
    if others := [card for card in found.named if card not in blame.cards]:
        lines.append(f"  it also fails with: {some(others, 10)}")
    if found.log:
        lines.append(f"  log: {found.log}")
    lines += [next_line(_mend(workspace, require_board(workspace).card(card))) for card in blame.cards]
    return Reply(found, lines)


def _mend(workspace: Workspace, card: Card) -> str:
    if card.status == CardStatus.ACTIVE:
        return f"its worker mends it, then: {workspace.line('card.done', card.id)}"
    if card.status == CardStatus.BLOCKED:
        return f"settle the escalation that blocks it: {workspace.line('status')}"
    return f"{workspace.line('card.claim', card.id)} to mend it, or {workspace.line('card.undo', card.id)}"


def _sealed(result: BoundaryResult) -> Line:
    if all(each.status == Status.SKIPPED for each in result.checks):
        return Styled("Sealed, though no step ran: none is for a file that was touched.", "bold yellow")
    return Styled("Sealed: the whole boundary passed on this tree.", "bold green")


def _uncommitted(paths: Sequence[str]) -> list[Line]:
    return [f"Sealed but not committed: {some(paths, 10)}"] if paths else []


def _way_on(workspace: Workspace, result: BoundaryResult, plan: bool) -> list[Line]:
    again = workspace.line("boundary")
    if plan or result.missing:
        return []
    in_epic = open_board(workspace) is not None  # else there is nothing to finish, and no card to blame
    if result.verdict == TreeVerdict.DEFERRED and not in_epic:
        return [next_line(f"{again} where that can run")]
    if result.verdict == TreeVerdict.DEFERRED:
        flags = [word for each in result.deferred for word in ("--waive", each.check)]
        return [
            next_line(
                f"{again} where that can run, or {workspace.line('finish', *flags, '--reason', 'TEXT')}"
            )
        ]
    failed = [each.name for each in result.checks if each.status == Status.FAILED and each.exit_code]
    if failed and in_epic:
        return [next_line(f"mend it, then {again}. To find the card: {workspace.line('blame', failed[0])}")]
    if result.exit != Exit.INCOMPLETE:
        return [next_line(f"mend it, then {again}")]
    if stale := [each.name for each in result.checks if each.status == Status.STALE and each.source]:
        own = f"if {stale[0]} itself wrote that, add it to checks.{stale[0]}.writes in epic.toml"
        return [next_line(f"{own}. Then, when nobody is editing: {again}")]
    return [next_line(f"when {'every card is closed' if result.early else 'nobody is editing'}: {again}")]

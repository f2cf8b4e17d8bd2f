"""Runs the boundary for a dispatch, and sends back the cards that blame names for a failure."""

from contextlib import closing
from typing import NamedTuple

from epicgate.checks.outcomes import Blame, Outcome, Status, Verdict
from epicgate.dispatch.attempts import AttemptReport, Ending, record_ending
from epicgate.dispatch.worker import failure_lines
from epicgate.epic.access import require_board
from epicgate.epic.records import CardStatus
from epicgate.errors import GateError
from epicgate.gate.blame.bisect import PASSES_NOW, blame_check
from epicgate.gate.boundary.plan import BoundaryOptions
from epicgate.gate.boundary.run import BoundaryResult, boundary
from epicgate.state.workspace import Workspace


class BoundaryRound(NamedTuple):
    """Holds one run of the boundary, and what blame made of its failure."""

    result: BoundaryResult
    blame: Blame | None = None
    sent_back: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()  # blame named these too, but they get no worker


def try_to_seal(outer: Workspace, may_retry: bool = True) -> BoundaryRound:
    """Runs the boundary, twice if a step proves flaky. It sends no card back unless blame is sure."""
    note = outer.progress.note
    # A card may have changed epic.toml.
    with closing(Workspace(outer.cwd, outer.program, outer.progress)) as workspace:
        note("Every card is closed. The boundary began.")
        result = boundary(workspace, BoundaryOptions())
        failed = next((each for each in result.checks if each.status == Status.FAILED), None)
        if failed is None:
            return BoundaryRound(result)
        note(f"The boundary failed at {failed.label}. Blame is looking for the card.")
        try:
            found = blame_check(workspace, failed.name)
        except GateError as error:  # the boundary's failure is still the thing to report
            reason = f"blame could not run: {error.message.rstrip('.')}"
            return BoundaryRound(result, Blame(Verdict.UNKNOWN, reason=reason))
        if may_retry and found.blame.reason == PASSES_NOW:
            note(f"{failed.label} then passed on the same files, so it is flaky. No card is sent back.")
            return try_to_seal(outer, may_retry=False)
        board = require_board(workspace)
        dropped = tuple(name for name in found.named if board.card(name).status == CardStatus.DROPPED)
        sent_back = tuple(name for name in found.named if name not in dropped)
        for card_id in sent_back:
            report = _sent_back(workspace, failed, card_id, found.blame)
            record_ending(workspace, card_id, report)
            note("\n".join([f"{card_id}: {report.reason}.", *report.output]))
        return BoundaryRound(result, found.blame, sent_back, dropped)


def _sent_back(workspace: Workspace, failed: Outcome, card_id: str, blame: Blame) -> AttemptReport:
    finding = blame.reason if card_id in blame.cards else f"it also fails with card {card_id}"
    reason = f"it was sent back, since {failed.label} failed at the boundary, and {finding}"
    return AttemptReport(Ending.SENT_BACK, reason, failure_lines(workspace, failed), failed.log)

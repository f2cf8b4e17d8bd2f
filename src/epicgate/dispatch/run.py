"""Takes the open cards to a seal: workers, then the boundary, and again while blame sends a card back."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

from epicgate.checks.outcomes import Blame, Outcome, Status, Verdict
from epicgate.dispatch import launcher
from epicgate.dispatch.attempts import (
    AttemptReport,
    DispatchedCard,
    Ending,
    dispatched_cards,
    planned_cards,
    read_histories,
    record_end_of_dispatch,
    record_ending,
)
from epicgate.dispatch.crew import Crew
from epicgate.dispatch.launcher import DispatchOptions
from epicgate.dispatch.schedule import next_moves
from epicgate.dispatch.situation import Scheduler
from epicgate.dispatch.worker import failure_lines
from epicgate.epic.access import refuse_on_hold, require_board, settle_hint
from epicgate.epic.conflicts.escalations import EscalationFacts
from epicgate.errors import Exit, GateError, Invalid, Refused
from epicgate.gate.blame.bisect import PASSES_NOW, blame_check
from epicgate.gate.boundary.plan import BoundaryOptions
from epicgate.gate.boundary.run import BoundaryResult, boundary
from epicgate.gate.summary import escalation_facts
from epicgate.state.records import DISPATCH_LOCK, DISPATCH_WORKER, OPEN, Board, CardStatus, hold_reason
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock
from epicgate.system.secrets import remember_line

# The workers' supervisors inherit it, so it outlives a dispatch that is killed.
_WORKERS_LOCK = "dispatch-workers.lock"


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
        sent_back = tuple(name for name in found.named if name not in dropped and not board.card(name).agent)
        for card_id in sent_back:
            report = _sent_back(workspace, failed, card_id, found.blame)
            record_ending(workspace, card_id, report)
            note("\n".join([f"{card_id}: {report.reason}.", *report.output]))
        return BoundaryRound(result, found.blame, sent_back, dropped)


def _sent_back(workspace: Workspace, failed: Outcome, card_id: str, blame: Blame) -> AttemptReport:
    finding = blame.reason if card_id in blame.cards else f"it also fails with card {card_id}"
    reason = f"it was sent back, since {failed.label} failed at the boundary, and {finding}"
    return AttemptReport(Ending.SENT_BACK, reason, failure_lines(workspace, failed), failed.log)


class DispatchResult(NamedTuple):
    """Says how far a dispatch got, or what it would start."""

    exit: Exit
    cards: list[DispatchedCard]
    grants: Sequence[str]
    warnings: list[str]
    next: str = ""  # empty where the boundary's own result says what to do
    escalations: Sequence[EscalationFacts] = ()
    last_round: BoundaryRound | None = None
    order: Sequence[Sequence[str]] = ()  # of a plan: card ids, and dump:RESOURCE
    lines: Mapping[str, str] = {}  # of a plan: the line that starts each card's worker


def plan_dispatch(workspace: Workspace, options: DispatchOptions) -> DispatchResult:
    """Returns the order and the lines, and starts nothing."""
    board, scheduler, grants = _survey(workspace, options)
    now = scheduler.situation(board, read_histories(workspace, board))
    cards = dispatched_cards(workspace, board, (), next_moves(now).waiting)
    lines = {
        card.id: launcher.shell_line(launcher.launch_for(workspace, options, card.id, ""))
        for card in now.cards
        if not card.agent
        if card.status == CardStatus.TODO
        or (card.status == CardStatus.ACTIVE and card.worker == DISPATCH_WORKER)
    }
    automatic = {card.id for card in now.cards if card.agent}
    waves = ([name for name in wave if name not in automatic] for wave in scheduler.plan.waves)
    return DispatchResult(
        Exit.OK, cards, grants, scheduler.plan.warnings, order=list(filter(None, waves)), lines=lines
    )


def dispatch(workspace: Workspace, options: DispatchOptions) -> DispatchResult:
    """Returns exit 0 only if the boundary sealed the tree. No worker outlives it, however it ends."""
    board, scheduler, grants = _survey(workspace, options)
    refuse_on_hold(workspace)
    last_round = None
    with _sole_dispatch(workspace) as keep, Crew(workspace, options, scheduler, keep) as crew:
        crew.equip()  # so that a missing agent is said first
        workspace.events.record("dispatch.start", options.agent or options.command or "")
        workspace.progress.note("\n".join(["Each worker may, without asking:", *grants]))
        with workspace.progress.running("dispatch"):
            while not (waiting := crew.work()) and not board.escalations(unsettled=True):
                last_round = try_to_seal(workspace)
                if not last_round.sent_back and not planned_cards(board, *OPEN):
                    break
        exit_code, next_step = _outcome(workspace, board, options, waiting, last_round)
        cards = dispatched_cards(workspace, board, (), waiting)
        warnings = [*scheduler.plan.warnings, *(text for each in crew.warnings.values() for text in each)]
        record_end_of_dispatch(workspace, "sealed" if exit_code == Exit.OK else "not sealed")
    return DispatchResult(
        exit_code, cards, grants, warnings, next_step, _conflicts(workspace, board), last_round
    )


def _survey(workspace: Workspace, options: DispatchOptions) -> tuple[Board, Scheduler, Sequence[str]]:
    """Refuses bad options or an empty epic. Returns the board, its scheduler and what a worker may do."""
    remember_line(" ".join([options.command or "", *options.flags]))
    launcher.check_options(workspace, options)
    workspace.find_secrets()
    workspace.require_config()
    board = require_board(workspace)
    if not planned_cards(board):
        raise Invalid(
            f"Epic '{board.epic.name}' has no cards to dispatch, and dispatch plans none.",
            f"Add them: {workspace.line('card.add', 'ID', '--owns', 'PATH', '--body', 'TEXT')}",
        )
    grants = launcher.launch_for(workspace, options, "", "").grants
    return board, Scheduler(workspace, board, options.jobs, options.attempts), grants


@contextmanager
def _sole_dispatch(workspace: Workspace) -> Iterator[int]:
    """Refuses a second dispatch, and yields the descriptor that each worker's supervisor is to keep."""
    local = workspace.state.local
    with FileLock(local(DISPATCH_LOCK)) as lock, FileLock(local(_WORKERS_LOCK)) as workers:
        if not workspace.wait_until(lock.take, seconds=1):
            raise Refused(
                "Another dispatch is running on this epic.",
                f"Watch it: {workspace.line('status', '--watch')}",
            )
        workspace.wait_until(workers.take, "Waiting for the last dispatch's workers to stop.")
        yield workers.fd


def _outcome(
    workspace: Workspace,
    board: Board,
    options: DispatchOptions,
    waiting: dict[str, str],
    last_round: BoundaryRound | None,
) -> tuple[Exit, str]:
    """Returns the exit code, and what the user is to do next."""
    line, again = workspace.line, "Then run the same dispatch again"
    for each in board.escalations(unsettled=True):
        return Exit.REFUSED, f"{settle_hint(workspace, each.id, each.cards, each.loser)}. {again}"
    if last_round and last_round.dropped and not waiting:
        undo = line("card.undo", last_round.dropped[0])
        return Exit.FAILED, f"A dropped card's work is still in the tree. Take it out: {undo}. {again}"
    if last_round and not waiting:
        return last_round.result.exit, ""
    if hold_reason(workspace.db, workspace.repo.worktree):
        return Exit.REFUSED, f"End the hold: {line('hold', '--lift')}. {again}"
    pasts = read_histories(workspace, board)
    if spent := [card_id for card_id in waiting if pasts[card_id].is_spent(options.attempts)]:
        amend = line("card.amend", spent[0], "--body", "TEXT")
        exit_code = Exit.ENVIRONMENT if all(pasts[card_id].lacks_tool for card_id in spent) else Exit.FAILED
        return exit_code, f"Mend the cause, or say more on the card: {amend}. {again}, with fresh attempts"
    for card in planned_cards(board, CardStatus.ACTIVE):
        handover = line("card.claim", card.id, "--take-over", "--worker", DISPATCH_WORKER)
        return Exit.INCOMPLETE, f"Wait until {card.id} is done, or hand it over: {handover}. {again}"
    return Exit.INCOMPLETE, f"Mend what the cards wait for; see: {line('waves')}. {again}"


def _conflicts(workspace: Workspace, board: Board) -> list[EscalationFacts]:
    unsettled = {each.id for each in board.escalations(unsettled=True)}
    opened = workspace.events.read(epic=board.epic.id, kind="escalation.open")
    return [escalation_facts(event) for event in opened if event.data["id"] in unsettled]

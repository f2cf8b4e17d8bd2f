"""Takes the open cards to a seal: workers, then the boundary, and again while blame sends a card back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from epicgate.dispatch import launcher
from epicgate.dispatch.attempts import read_histories, record_end_of_dispatch
from epicgate.dispatch.crew import Crew
from epicgate.dispatch.launcher import DispatchOptions
from epicgate.dispatch.progress import DispatchedCard, dispatched_cards
from epicgate.dispatch.schedule import next_moves
from epicgate.dispatch.sealing import BoundaryRound, try_to_seal
from epicgate.dispatch.situation import Lookout
from epicgate.epic.access import refuse_on_hold, require_board, settle_hint
from epicgate.epic.conflicts.escalations import EscalationFacts
from epicgate.epic.records import DISPATCH_LOCK, DISPATCH_WORKER, OPEN, Board, CardStatus, hold_reason
from epicgate.errors import Exit, Invalid, Refused
from epicgate.gate.summary import escalation_facts
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock
from epicgate.system.secrets import remember, secrets_in_line

_WORKERS_LOCK = (
    "dispatch-workers.lock"  # the supervisors inherit it, so it outlives a dispatch that is killed
)


class DispatchResult(NamedTuple):
    """Says how far a dispatch got."""

    exit: Exit
    cards: list[DispatchedCard]
    grants: Sequence[str]
    warnings: list[str]
    next: str = ""  # empty where the boundary's own result says what to do
    escalations: Sequence[EscalationFacts] = ()
    last_round: BoundaryRound | None = None


class DispatchPlan(NamedTuple):
    """Says what a dispatch would start."""

    result: DispatchResult
    order: list[list[str]]  # card ids, and dump:RESOURCE
    lines: dict[str, str]  # the line that starts each card's worker


def plan_dispatch(workspace: Workspace, options: DispatchOptions) -> DispatchPlan:
    """Returns the order and the lines, and starts nothing."""
    board, lookout, grants = _survey(workspace, options)
    now = lookout.situation(board, read_histories(workspace, board))
    cards = dispatched_cards(workspace, board, (), next_moves(now).waiting)
    lines = {
        card.id: launcher.shell_line(launcher.launch_for(workspace, options, card.id, ""))
        for card in now.cards
        if card.status == CardStatus.TODO
        or (card.status == CardStatus.ACTIVE and card.worker == DISPATCH_WORKER)
    }
    return DispatchPlan(
        DispatchResult(Exit.OK, cards, grants, lookout.plan.warnings), lookout.plan.waves, lines
    )


def dispatch(workspace: Workspace, options: DispatchOptions) -> DispatchResult:
    """Returns exit 0 only if the boundary sealed the tree. No worker outlives it, however it ends."""
    board, lookout, grants = _survey(workspace, options)
    refuse_on_hold(workspace)
    last_round = None
    with _sole_dispatch(workspace) as keep, Crew(workspace, options, lookout, keep) as crew:
        crew.equip()  # so that a missing agent is said first
        workspace.events.record("dispatch.start", options.agent or options.command or "")
        workspace.progress.note("\n".join(["Each worker may, without asking:", *grants]))
        with workspace.progress.running("dispatch"):
            while not (waiting := crew.work()) and not board.escalations(unsettled=True):
                last_round = try_to_seal(workspace)
                if not last_round.sent_back and not board.cards(*OPEN):
                    break
        exit_code, next_step = _outcome(workspace, board, options, waiting, last_round)
        cards = dispatched_cards(workspace, board, (), waiting)
        warnings = [*lookout.plan.warnings, *(text for each in crew.warnings.values() for text in each)]
        record_end_of_dispatch(workspace, "sealed" if exit_code == Exit.OK else "not sealed")
    return DispatchResult(
        exit_code, cards, grants, warnings, next_step, _conflicts(workspace, board), last_round
    )


def _survey(workspace: Workspace, options: DispatchOptions) -> tuple[Board, Lookout, Sequence[str]]:
    """Refuses what is wrong from the start, and returns the board, its lookout and the grants."""
    remember(secrets_in_line(" ".join([options.command or "", *options.flags])))
    launcher.check_options(workspace, options)
    workspace.find_secrets()
    workspace.require_config()
    board = require_board(workspace)
    if not board.size():
        raise Invalid(
            f"Epic '{board.epic.name}' has no cards, and dispatch plans none.",
            f"Add them: {workspace.line('card.add', 'ID', '--owns', 'PATH', '--body', 'TEXT')}",
        )
    grants = launcher.launch_for(workspace, options, "", "").grants
    return board, Lookout(workspace, board, options.jobs, options.attempts), grants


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
        exit_code = Exit.ENVIRONMENT if all(pasts[card_id].hopeless for card_id in spent) else Exit.FAILED
        return exit_code, f"Mend the cause, or say more on the card: {amend}. {again}, with fresh attempts"
    for card in board.cards(CardStatus.ACTIVE):
        handover = line("card.claim", card.id, "--take-over", "--worker", DISPATCH_WORKER)
        return Exit.INCOMPLETE, f"Wait until {card.id} is done, or hand it over: {handover}. {again}"
    return Exit.INCOMPLETE, f"Mend what the cards wait for; see: {line('waves')}. {again}"


def _conflicts(workspace: Workspace, board: Board) -> list[EscalationFacts]:
    unsettled = {each.id for each in board.escalations(unsettled=True)}
    opened = workspace.events.read(epic=board.epic.id, kind="escalation.open")
    return [escalation_facts(event) for event in opened if event.data["id"] in unsettled]

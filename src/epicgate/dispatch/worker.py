"""Runs one worker, and judges its attempt by the board and the tree."""

import os
import signal
from collections.abc import Sequence
from threading import Event
from typing import NamedTuple

from epicgate.agents.launch import Launch
from epicgate.checks import logs
from epicgate.checks.outcomes import Outcome, Status, exit_for
from epicgate.config.model import Config
from epicgate.config.source import FILE_NAME
from epicgate.dispatch.attempts import AttemptReport, Ending
from epicgate.dispatch.launcher import DispatchOptions
from epicgate.epic import claims
from epicgate.epic.access import require_board
from epicgate.epic.losses import closing_warnings, lost_work
from epicgate.epic.work import log_of, save_work, work_of
from epicgate.errors import Exit, GateError, Invalid, Unavailable
from epicgate.gate.change import Scope, find_change
from epicgate.gate.judge.consent import STUCK
from epicgate.gate.narrow.card_done import finish_card
from epicgate.history.log import Kind
from epicgate.history.work import History
from epicgate.state.records import DISPATCH_WORKER, Board, Card, CardStatus, Escalation, hold_reason
from epicgate.state.workspace import Workspace
from epicgate.system.process import ProcessResult, supervise
from epicgate.tree.content import Content
from epicgate.wording import some


class Shift(NamedTuple):
    """One run of one card's worker, with the card as the worker was told it."""

    card: str
    launch: Launch
    log: str
    keep: int  # a lock's descriptor, which is held until the worker and all that it started are gone
    dismissed: Event  # stops this worker alone
    config: Config  # as dispatch found it
    body: str
    rulings: Sequence[Escalation]

    def why_stop(self, board: Board) -> str | None:
        """Returns why the worker must stop, if its card has changed since it was started."""
        card = board.card(self.card)
        if card.status == CardStatus.DROPPED:
            return "the card was dropped"
        if card.worker != DISPATCH_WORKER:
            return f"{card.worker} took the card over"
        if card.status == CardStatus.DONE:
            return None
        if len(rulings_on(board, card.id)) != len(self.rulings):
            return "the coordinator has ruled on its conflict"
        return "the card was amended" if card.body != self.body else None


def rulings_on(board: Board, card_id: str) -> list[Escalation]:
    return [each for each in board.escalations() if card_id in each.cards and each.reason]


def attempt(workspace: Workspace, options: DispatchOptions, shift: Shift) -> AttemptReport:
    """Runs the worker, saves what it left, and closes its card if that can be done."""
    began = workspace.events.newest()
    log = log_of(require_board(workspace))
    log.begin(Kind.CLAIM, shift.card, ended=True)
    ended = _run(workspace, options, shift)
    board = require_board(workspace)
    _keep_valid_config(workspace, board.card(shift.card), shift.config)
    card, scan = board.card(shift.card), workspace.scanner.scan()
    try:
        if card.working:
            save_work(workspace, board, card, scan.content, "its worker ended")
            if card.worker == DISPATCH_WORKER:
                log.begin(Kind.EXIT, card.id, ended=True)
        workspace.pause(0)  # raises if we were interrupted
        if card.status == CardStatus.DONE:
            if card.worker != DISPATCH_WORKER or not _edited_since(workspace, board, card, scan.content):
                return _closed(workspace, card)
            # Its checks have not seen these bytes.
            card = claims.claim(workspace, board, card.id, DISPATCH_WORKER, take_over=False)
        changed = bool(find_change(workspace, Scope(card), scan, {}))
        return (
            _stopped(workspace, board, shift)
            or _stuck(workspace, card, began)
            or _unfinished(options, ended, changed, shift.log)
            or _close(workspace, card)
        )
    except GateError as error:
        stopped = _stopped(workspace, board, shift)
        first, *rest = error.message.split("\n")
        return stopped or AttemptReport(Ending.FAILED, f"card.done said: {first}", [*rest, error.next_step])


def _run(workspace: Workspace, options: DispatchOptions, shift: Shift) -> ProcessResult:
    root, launch = workspace.repo.root, shift.launch
    # A file, since a worker that never reads a pipe would leave its writer waiting.
    with open(
        f"{shift.log.removesuffix('.log')}.prompt.md", "w+", encoding="utf-8", errors="replace"
    ) as prompt:
        prompt.write(launch.stdin)
        prompt.seek(0)
        try:
            return supervise(
                launch.argv,
                cwd=root,
                env={**os.environ, **launch.env, "PWD": root},
                log=shift.log,
                timeout=options.timeout,
                keep=[shift.keep],
                cancelled=lambda: workspace.stopping.is_set() or shift.dismissed.is_set(),
                stdin=prompt.fileno(),
            )
        except Unavailable:  # its supervisor was killed with it, as by `kill -9 0`
            return ProcessResult(128 + signal.SIGKILL, 0)


def _keep_valid_config(workspace: Workspace, card: Card, earlier: Config) -> None:
    """Keeps the earlier config while another card has epic.toml half edited."""
    try:
        workspace.require_config()
    except Invalid:
        if not card.globs.select([FILE_NAME]):
            workspace.config = earlier


def failure_lines(workspace: Workspace, outcome: Outcome) -> list[str]:
    """Returns a failed check's command, and the telling lines of its output."""
    said = logs.excerpt(workspace, outcome.log)
    return [f"$ {outcome.command[:600]}", *said, f"({outcome.label}: {outcome.status}, {outcome.reason})"]


def _edited_since(workspace: Workspace, board: Board, card: Card, present: Content) -> bool:
    """Says whether a done card's files were edited since. Lost work is left for card.recover."""
    history = History(workspace, board, present)
    if work_of(history, card) == work_of(history, card, as_left=True):
        return False
    return not any(loss.card == card.id for loss in lost_work(workspace, board, present))


def _unfinished(
    options: DispatchOptions, ended: ProcessResult, changed: bool, log: str
) -> AttemptReport | None:
    """Says why card.done is not to be run, or returns None if it is."""
    if ended.timed_out:
        ending, reason = Ending.TIMEOUT, f"the worker ran out of time after {options.timeout:g} s"
    elif ended.exit_code:
        ending, reason = Ending.DIED, f"the worker exited {ended.exit_code}"
    elif not changed:  # an agent exits 0 even when each of its calls was denied
        ending, reason = Ending.IDLE, "the worker changed none of the card's files, and left it open"
    else:
        return None
    return AttemptReport(ending, reason, logs.failing_lines(log), log)


def _stopped(workspace: Workspace, board: Board, shift: Shift) -> AttemptReport | None:
    """Reports an attempt whose card was taken from it, blocked or put on hold."""
    if reason := shift.why_stop(board):
        return AttemptReport(Ending.STOPPED, reason)
    if board.card(shift.card).status == CardStatus.BLOCKED:
        return AttemptReport(Ending.STOPPED, "the card was blocked")
    if hold_reason(workspace.db, workspace.repo.worktree):
        return AttemptReport(Ending.STOPPED, "the fleet was put on hold")
    return None


def _stuck(workspace: Workspace, card: Card, since: int) -> AttemptReport | None:
    said = workspace.events.read(kind=STUCK, card=card.id, after=since)
    return AttemptReport(Ending.STUCK, f"the worker is stuck: {said[-1].message}") if said else None


def _close(workspace: Workspace, card: Card) -> AttemptReport:
    card, result = finish_card(workspace, card.id, DISPATCH_WORKER, [], None)
    if result is None or card.status == CardStatus.DONE:
        return _closed(workspace, card)
    if result.missing:
        return AttemptReport(Ending.UNAVAILABLE, result.missing.message, [result.missing.next_step])
    return _failed(workspace, [each for each in result.checks if exit_for([each]) != Exit.OK])


def _closed(workspace: Workspace, card: Card) -> AttemptReport:
    return AttemptReport(Ending.CLOSED, "it is done", closing_warnings(workspace, card, narrowed=False))


def _failed(workspace: Workspace, bad: Sequence[Outcome]) -> AttemptReport:
    lacks_tool = bool(bad) and all(each.status == Status.UNAVAILABLE for each in bad)
    return AttemptReport(
        Ending.UNAVAILABLE if lacks_tool else Ending.FAILED,
        f"card.done did not pass ({some(f'{each.label}: {each.status}' for each in bad)})",
        [line for each in bad[:5] for line in failure_lines(workspace, each)],
        next((each.log for each in bad), None),
    )

"""Runs one worker, and judges its attempt by the board and the tree."""

import os
from collections.abc import Sequence

from epicgate.agents.launch import Launch
from epicgate.checks import logs
from epicgate.checks.outcomes import Outcome, Status, exit_for
from epicgate.dispatch.attempts import WORKER, AttemptReport, Ending
from epicgate.dispatch.launcher import DispatchOptions
from epicgate.epic import claims
from epicgate.epic.access import require_board
from epicgate.epic.losses.find import lost_work
from epicgate.epic.losses.warnings import closing_warnings
from epicgate.epic.records import Board, Card, CardStatus
from epicgate.epic.work import save_work, work_of
from epicgate.errors import Exit, GateError, some
from epicgate.gate.change import Scope, find_change
from epicgate.gate.narrow.card_done import finish_card
from epicgate.state.workspace import Workspace
from epicgate.system.process import ProcessResult, supervise
from epicgate.tree.content import Content


def attempt(
    workspace: Workspace, options: DispatchOptions, card_id: str, launch: Launch, log: str, keep: int
) -> AttemptReport:
    """Returns once the worker and all that it started are gone. The lock `keep` is held until then."""
    root = workspace.repo.root
    # A file, since a worker that never reads a pipe would leave its writer waiting.
    with open(f"{log.removesuffix('.log')}.prompt.md", "w+", encoding="utf-8", errors="replace") as prompt:
        prompt.write(launch.stdin)
        prompt.seek(0)
        ended = supervise(
            launch.argv,
            cwd=root,
            env={**os.environ, **launch.env, "PWD": root},
            log=log,
            timeout=options.timeout,
            keep=[keep],
            cancelled=workspace.stopping.is_set,
            stdin=prompt.fileno(),
        )
    board = require_board(workspace)
    card, scan = board.card(card_id), workspace.scanner.scan()
    if card.working:
        save_work(workspace, board, card, scan.content, "its worker ended")
    workspace.pause(0)  # raises if we were interrupted
    if card.status == CardStatus.DONE and not _edited_since(workspace, board, card, scan.content):
        return _closed(workspace, card)
    changed = bool(find_change(workspace, Scope(card), scan, {}))
    try:
        if card.status == CardStatus.DONE:  # its checks have not seen these bytes
            card = claims.claim(workspace, board, card_id, WORKER, take_over=False)
        return _unfinished(options, card, ended, changed, log) or _close(workspace, card)
    except GateError as error:
        stopped = _taken_away(board.card(card_id))
        return stopped or AttemptReport(Ending.FAILED, f"card.done said: {error.message}", [error.next_step])


def failure_lines(workspace: Workspace, outcome: Outcome) -> list[str]:
    """Returns a failed check's command, and the telling lines of its output."""
    said = logs.failing_lines(os.path.join(workspace.repo.root, outcome.log)) if outcome.log else []
    return [f"$ {outcome.command[:600]}", *said, f"({outcome.label}: {outcome.status}, {outcome.reason})"]


def _edited_since(workspace: Workspace, board: Board, card: Card, present: Content) -> bool:
    """Says whether a done card's files were edited since. Lost work is left for card.recover."""
    if work_of(workspace, card, present) == work_of(workspace, card):
        return False
    return not any(loss.card == card.id for loss in lost_work(workspace, board, present))


def _unfinished(
    options: DispatchOptions, card: Card, ended: ProcessResult, changed: bool, log: str
) -> AttemptReport | None:
    """Says why card.done is not to be run, or returns None if it is."""
    if stopped := _taken_away(card):
        return stopped
    if ended.timed_out:
        ending, reason = Ending.TIMEOUT, f"the worker ran out of time after {options.timeout:g} s"
    elif ended.exit_code:
        ending, reason = Ending.DIED, f"the worker exited {ended.exit_code}"
    elif options.agent and not changed:  # an agent exits 0 even when each of its calls was denied
        ending, reason = Ending.IDLE, "the worker changed none of the card's files, and left it open"
    else:
        return None
    return AttemptReport(ending, reason, logs.failing_lines(log), log)


def _taken_away(card: Card) -> AttemptReport | None:
    if card.status in (CardStatus.BLOCKED, CardStatus.DROPPED):
        return AttemptReport(Ending.STOPPED, f"the card was {card.status}")
    if card.worker != WORKER:
        return AttemptReport(Ending.STOPPED, f"{card.worker} took the card over")
    return None


def _close(workspace: Workspace, card: Card) -> AttemptReport:
    card, result = finish_card(workspace, card.id, WORKER, [], None)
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

"""Checks an agent's own work when it stops, and reminds the coordinator of an epic that is not sealed."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, cast

from epicgate.agents.events import HookEvent, Reply, notice, repo_at
from epicgate.errors import GateError, Refused, Terminated
from epicgate.guard.card_holders import CLAIM, COORDINATE, REMINDED
from epicgate.guard.context import GuardContext
from epicgate.guard.team import named
from epicgate.state.records import BOUNDARY_LOCK, DISPATCH_LOCK, OPEN, Card, CardStatus, named_card
from epicgate.system.filelock import is_held
from epicgate.wording import some

if TYPE_CHECKING:
    from epicgate.checks.outcomes import Outcome
    from epicgate.gate.judge.records import Objection
    from epicgate.state.workspace import Workspace

_MOST_HOLDS = 3  # for one failure
_MOST_HOLDS_IN_A_ROW = 8  # whatever fails, since a flaky check may fail differently each time
_MOST_SHOWN = 3  # failed checks, with their errors
_HELD, _LEFT = "card.held", "card.left"


def judge_stop(event: HookEvent) -> Reply:
    """Raises Refused to keep the agent at work. A fault in the state never does that."""
    repo = repo_at(event.cwd)
    if repo is None:
        return Reply()
    context = GuardContext(repo, event.agent, event.cwd)
    try:
        card = context.automatic_card if context.has_epic else None
    except GateError:
        return Reply()
    if card and card.status == CardStatus.ACTIVE and (said := _check_work(context, event, card)):
        return notice(event, f"epicgate: card {named([card])} is still open. {said}")
    reminder = None
    with suppress(GateError):
        if card and _may_be_over(context, card):
            from epicgate.gate.automatic import retire_committed

            retire_committed(context.workspace)
        if event.finished and context.has_epic and not context.only_automatic:
            reminder = _reminder(context)
    if reminder:
        raise reminder
    return Reply()


def _may_be_over(context: GuardContext, card: Card) -> bool:
    """Says whether something was committed, or the agent has just taken back all its lines."""
    if context.repo.head() != context.board.epic.base:
        return True
    return card.status == CardStatus.ACTIVE and not context.history.files_of(card.id)


def _check_work(context: GuardContext, event: HookEvent, card: Card) -> str:
    """Closes the card, or raises Refused for a failure of its own, or returns what to tell the person."""
    from epicgate.agents.settings import stop_seconds
    from epicgate.checks.outcomes import Status
    from epicgate.gate.narrow.card_done import finish_card

    workspace, edits = context.workspace, context.last_edit(card)
    events = workspace.events.read(epic=context.board.epic.id, kind="card.*", card=card.id, after=card.closed)
    earlier = [(each.kind, each.data["key"]) for each in events if each.kind in (_HELD, _LEFT)]
    if (_LEFT, edits) in earlier:  # the person knows, and it has edited nothing since
        return ""
    last = [kind for kind, _ in earlier[-_MOST_HOLDS_IN_A_ROW:]]

    def may_hold(key: str, times: int) -> bool:
        if earlier.count((_HELD, key)) >= times or last.count(_HELD) == _MOST_HOLDS_IN_A_ROW:
            return False
        workspace.events.record(_HELD, said, card.id, key=key)
        return True

    limit, failed = stop_seconds(event.program, context.repo.root), []
    try:
        with _time_limit(workspace, limit - min(10, max(limit / 10, 1.5))):
            closed, result = finish_card(workspace, card.id, None, [], None)
        if closed.status == CardStatus.DONE or result is None:
            return ""
        failed = [each for each in result.checks if each.status == Status.FAILED]
        unmet = (each for each in result.checks if each.status not in (Status.PASSED, Status.PASSED_ALONE))
        said = " ".join(map(_outcome_line, list(unmet)[:_MOST_SHOWN]))
    except Terminated:
        said = f"Its checks were not finished within the hook's limit of {limit:g} s."
    except GateError as error:
        said = f"{error.message}\n{error.next_step}"
        # The person may have asked for that test to go, so the agent is asked about it only once.
        silenced = cast("list[Objection]", error.fields.get("silenced"))
        if silenced and may_hold(" ".join(sorted(each.digest for each in silenced)), 1):
            step = "Unless your task calls for that, put it back and mend the code."
            raise Refused(error.message, step) from error
    if own := [each for each in failed if _is_own(context, each)]:
        tests = sorted(f"{each.name} {test.id}" for each in own for test in each.failures)
        if may_hold("\n".join(tests or [each.name for each in own]), _MOST_HOLDS):
            raise _hold(event, card, own, context.repo.root)
        said += " The agent was told, and has not mended it."
    workspace.events.record(_LEFT, said, card.id, key=edits)
    return f"{said} To check it again: {context.line('card.done', card.id)}"


def _is_own(context: GuardContext, failure: "Outcome") -> bool:
    from epicgate.checks.outcomes import Verdict

    if failure.blame:
        return failure.blame.verdict in (Verdict.YOURS, Verdict.INTERACTION)
    # Blame is off for this check, so it is the agent's only if no other agent could be at fault.
    return not context.others_work


def _outcome_line(outcome: "Outcome") -> str:
    from epicgate.checks.outcomes import Status

    status = "was not finished" if outcome.status in (Status.TIMEOUT, Status.STALE) else outcome.status
    why = outcome.blame.reason if outcome.blame else outcome.reason
    return f"{outcome.label} {status}: {why}." if why else f"{outcome.label} {status}."


def _hold(event: HookEvent, card: Card, own: "list[Outcome]", root: str) -> Refused:
    from epicgate.checks.logs import failing_lines

    lines = ["Your change fails a check."]
    for failure in own[:_MOST_SHOWN]:
        lines.append(_outcome_line(failure))
        if failure.log:
            lines += [
                *(f"  {line}" for line in failing_lines(os.path.join(root, failure.log))),
                f"  Log: {failure.log}",
            ]
    step = (
        f"Mend it, and the check runs again when you stop. To run it sooner: epicgate narrow --card {card.id}"
    )
    if event.is_sub_agent:  # its next message takes the place of its report
        step += "\nThen give your whole report again."
    return Refused("\n".join(lines), step)


@contextmanager
def _time_limit(workspace: "Workspace", seconds: float) -> Iterator[None]:
    """Raises Terminated in the block when time is up, which ends all that it has started."""

    def interrupt(*_: object) -> None:
        workspace.stopping.set()
        raise Terminated

    earlier = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.1))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


def _reminder(context: GuardContext) -> Refused | None:
    if context.holders.has(REMINDED):
        return None
    if any(is_held(context.state.peek(lock)) for lock in (BOUNDARY_LOCK, DISPATCH_LOCK)):
        return None  # the one reminder is kept for when that has ended
    is_worker = context.holders.has(CLAIM) or named_card(context.config.epic.card_env or "")
    if is_worker and not context.holders.has(COORDINATE):
        return None

    from epicgate.gate.seals import standing

    if standing(context.workspace).sealed:
        return None
    context.holders.note(REMINDED)
    waiting = [card.id for card in context.board.cards(*OPEN)]
    first = f"When the open cards ({some(waiting)}) are done, run" if waiting else "Run"
    return Refused(
        f"Epic '{context.board.epic.name}' is not sealed: the boundary has not passed on the tree as it is.",
        f"{first}: {context.line('boundary')}. If you stop before that, say that the work is not verified.",
    )

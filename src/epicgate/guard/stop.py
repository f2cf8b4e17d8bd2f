"""Reminds the coordinator, once, of an epic that is not sealed."""

from epicgate.agents.events import HookEvent, repo_at
from epicgate.epic.records import BOUNDARY_LOCK, DISPATCH_LOCK, OPEN, named_card
from epicgate.errors import GateError, Refused, some
from epicgate.guard.card_holders import CLAIM, COORDINATE, REMINDED
from epicgate.guard.context import GuardContext
from epicgate.system.filelock import is_held


def remind(event: HookEvent) -> None:
    """Raises Refused with the reminder. A fault in the state never keeps an agent from stopping."""
    repo = repo_at(event.cwd)
    try:
        reminder = _reminder(GuardContext(repo, event.agent, event.cwd)) if repo else None
    except GateError:
        return
    if reminder:
        raise reminder


def _reminder(context: GuardContext) -> Refused | None:
    if not context.has_epic or context.holders.has(REMINDED):
        return None
    if any(is_held(context.state.peek(lock)) for lock in (BOUNDARY_LOCK, DISPATCH_LOCK)):
        return None  # the one reminder is kept for when that has ended
    is_worker = context.holders.has(CLAIM) or named_card(context.config.epic.card_env or "")
    if is_worker and not context.holders.has(COORDINATE):
        return None

    from epicgate.gate.seals import standing
    from epicgate.state.workspace import Workspace

    if standing(Workspace(context.cwd)).sealed:
        return None
    context.holders.note(REMINDED)
    waiting = [card.id for card in context.board.cards(*OPEN)]
    first = f"When the open cards ({some(waiting)}) are done, run" if waiting else "Run"
    return Refused(
        f"Epic '{context.board.epic.name}' is not sealed: the boundary has not passed on the tree as it is.",
        f"{first}: {context.line('boundary')}. If you stop before that, say that the work is not verified.",
    )

"""Keeps a worker from those of epicgate's own commands that act on the work of other cards."""

from epicgate.errors import Refused
from epicgate.guard.card_holders import CLAIM, COORDINATE
from epicgate.guard.context import GuardContext
from epicgate.shell.arguments import Arguments
from epicgate.shell.calls import UNKNOWN, Call
from epicgate.state.records import named_card

_FOR_ALL_CARDS = {
    "dispatch": "starts a worker for every open card",
    "ship": "commits every card's work",
    "sync": "changes files under every card",
}


def judge_task(context: GuardContext, call: Call) -> None:
    """Raises Refused if an agent that only holds a card would do the coordinator's part."""
    given = Arguments(call.words[1:], "--id --path --reason --agent --command")
    task, *operands = given.operands or [""]
    name = task.rpartition(".")[2]
    coordinates = name in _FOR_ALL_CARDS and not given.has("--plan")
    recovers = task.endswith("card.recover")
    if given.has("--accept-rules --accept-failures") and (card := _worked_on(context)):
        raise Refused(
            f"Only the coordinator may accept a weakened check, and you are the worker of card {card}.",
            f"Mend the code, or say that you cannot: {context.line('card.done', card, '--stuck', 'WHY')}",
        )
    if not (coordinates or recovers) or given.has("--help -h"):
        return
    mine = context.card
    if mine is None or mine.agent or context.holders.has(COORDINATE):
        return
    if coordinates:
        raise Refused(
            f"{name} {_FOR_ALL_CARDS[name]}, and you are the worker of card {mine.id}.",
            f"Leave that to the coordinator. When you have finished: {context.line('card.done', mine.id)}",
        )
    named = given.value("--id") or "".join(operands[:1])
    other = None if UNKNOWN in named else context.board.find(named)
    if other and not context.is_mine(other):
        raise Refused(
            f"The lost work of card {other.id} is for its worker or the coordinator to recover or give up.",
            f"Tell them what you saw. For your own card: {context.line('card.recover', mine.id)}",
        )


def _worked_on(context: GuardContext) -> str | None:
    """Returns the card that makes this agent a worker, even if it has closed it or run the boundary since."""
    sql = "SELECT * FROM sightings WHERE epic = ? AND agent = ? AND kind IN (?, ?) ORDER BY rowid"
    first = context.db.row(sql, context.board.epic.id, context.agent, CLAIM, COORDINATE)
    if named := named_card(context.config.epic.card_env):
        return named
    if (automatic := context.automatic_card) and not (first and first["after"] < automatic.claimed):
        return automatic.id
    if first:
        return first["card"] if first["kind"] == CLAIM else None
    return context.card.id if context.card else None

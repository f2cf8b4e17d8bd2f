"""Shows how a dispatch ended, or what it would start."""

from epicgate.api.dispatch import DispatchAnswer
from epicgate.checks import logs
from epicgate.dispatch.progress import DispatchedCard
from epicgate.documents.escalation import facts_markdown
from epicgate.errors import count
from epicgate.report.boundary import boundary_lines
from epicgate.report.reply import (
    Cell,
    Line,
    Reply,
    Styled,
    capped,
    heading,
    next_line,
    status,
    table,
    warnings,
)
from epicgate.state.workspace import Workspace


def dispatch_reply(workspace: Workspace, answer: DispatchAnswer) -> Reply:
    result, last = answer.detail, answer.detail.last_round
    cards = sorted(answer.cards, key=lambda card: not card.reason)
    rows: list[Line] = []
    for card, row in zip(cards, table(list(map(_row, cards))), strict=True):
        rows += [row, f"    log: {logs.shown(workspace, card.log)}"] if card.reason and card.log else [row]
    lines: list[Line] = [heading(f"dispatch: {count(len(cards), 'card')}"), *capped(rows, 40)]
    lines += warnings(answer.warnings)
    for facts in result.escalations:
        lines += ["", *facts_markdown(facts), ""]
    if last and last.blame and not last.sent_back:
        lines.append(f"No card was sent back, since {last.blame.reason}.")
    if answer.next:
        why = (
            last.result.unsealed_because
            if last and not any(card.reason for card in cards)
            else "cards are left"
        )
        lines += [Styled(f"Not sealed: {why}.", "bold yellow"), next_line(f"{answer.next}.")]
    elif last:
        lines += boundary_lines(workspace, last.result, plan=False)
    if answer.sealed and last:
        commit = "commit what is sealed, then: " * bool(last.result.uncommitted)
        lines.append(next_line(commit + workspace.line("finish")))
    return Reply(answer, lines, verbatim=bool(result.escalations))


def dispatch_plan_reply(answer: DispatchAnswer) -> Reply:
    waiting = {card.id: card.reason for card in answer.cards}
    order: list[list[Cell]] = [
        [str(number), name, waiting.get(name) or ("starts at once" if name in waiting else "")]
        for number, wave in enumerate(answer.order, 1)
        for name in wave
    ]
    lines: list[Line] = [
        [heading("dispatch --plan: "), "each card starts as soon as it can, without waiting for its wave"],
        *table([*order, ["", "the boundary", "when the last card has closed"]]),
        heading("The workers, each at the root, with its brief on standard input:"),
        *(f"  $ {line}" for line in answer.lines.values()),
        heading("Each worker may, without asking:"),
        *(f"  - {grant}" for grant in answer.grants),
        *warnings(answer.warnings),
        "Nothing was started.",
    ]
    return Reply(answer, lines)


def _row(card: DispatchedCard) -> list[Cell]:
    return [
        card.id,
        status(card.status),
        count(card.attempts, "attempt") if card.attempts else "-",
        card.reason,
    ]

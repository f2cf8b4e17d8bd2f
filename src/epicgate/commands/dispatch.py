"""Declares dispatch."""

from collections.abc import Sequence
from typing import Annotated

from epicgate.checks import logs
from epicgate.checks.outcomes import Blame, Outcome
from epicgate.commands.answer import Answer
from epicgate.commands.boundary import BoundaryAnswer, boundary_answer
from epicgate.commands.spec import Help
from epicgate.dispatch import run
from epicgate.dispatch.attempts import DispatchedCard
from epicgate.dispatch.launcher import DispatchOptions
from epicgate.epic.conflicts.escalations import EscalationFacts
from epicgate.errors import Exit
from epicgate.output.brief import worker_prompt
from epicgate.output.markdown import facts_markdown
from epicgate.output.text import (
    Cell,
    Line,
    Spelling,
    Styled,
    Verbatim,
    capped,
    heading,
    next_line,
    status,
    table,
    warnings,
)
from epicgate.state.workspace import Workspace
from epicgate.wording import count


class DispatchAnswer(Answer):
    sealed: bool
    cards: list[DispatchedCard]
    escalations: Sequence[EscalationFacts]
    checks: list[Outcome]  # of the last boundary
    blame: Blame | None  # for its failure
    grants: Sequence[str]
    warnings: list[str]
    next: str
    order: Sequence[Sequence[str]]  # empty unless it is a plan, as are the lines
    lines: dict[str, str]
    _plan: bool
    _boundary: BoundaryAnswer | None
    _sent_back: bool  # whether the last boundary's failure reopened a card
    _logs: dict[str, str]  # by card, as they are shown

    def render(self, spell: Spelling) -> list[Line]:
        if self._plan:
            return self._plan_lines()
        cards, last = sorted(self.cards, key=lambda card: not card.reason), self._boundary
        rows: list[Line] = []
        for card, row in zip(cards, table(list(map(_row, cards))), strict=True):
            rows += [row, f"    log: {self._logs[card.id]}"] if card.reason and card.log else [row]
        lines: list[Line] = [heading(f"dispatch: {count(len(cards), 'card')}"), *capped(rows, 40)]
        lines += warnings(self.warnings)
        for facts in self.escalations:
            lines += ["", *map(Verbatim, facts_markdown(facts)), ""]
        if self.blame and not self._sent_back:
            lines.append(f"No card was sent back, since {self.blame.reason}.")
        if self.next:
            why = "cards are left" if last is None or any(c.reason for c in cards) else last.unsealed_because
            lines += [Styled(f"Not sealed: {why}.", "bold yellow"), next_line(f"{self.next}.")]
        elif last is not None:
            lines += last.render(spell)
        if self.sealed and last is not None:
            finish = spell.line("finish")
            lines.append(next_line(f"{spell.line('ship')}, then {finish}" if last.uncommitted else finish))
        return lines

    def _plan_lines(self) -> list[Line]:
        waiting = {card.id: card.reason or "starts at once" for card in self.cards}
        order: list[list[Cell]] = [
            [str(number), name, waiting.get(name, "")]
            for number, wave in enumerate(self.order, 1)
            for name in wave
        ]
        return [
            [
                heading("dispatch --plan: "),
                "each card starts as soon as it can, without waiting for its wave",
            ],
            *table([*order, ["", "the boundary", "when the last card has closed"]]),
            heading("The workers, each at the root, with its brief on standard input:"),
            *(f"  $ {line}" for line in self.lines.values()),
            heading("Each worker may, without asking:"),
            *(f"  - {grant}" for grant in self.grants),
            *warnings(self.warnings),
            "Nothing was started.",
        ]


def dispatch(
    workspace: Workspace,
    *,
    agent: Annotated[
        str | None, Help("The agent to start for each card: claude, codex or gemini.", "NAME", "claude")
    ] = None,
    command: Annotated[
        str | None,
        Help("A shell line to start instead. It reads the brief on its input.", "LINE", "./worker"),
    ] = None,
    jobs: Annotated[int, Help("How many workers run at once.", "N", "8")] = 4,
    attempts: Annotated[int, Help("How many attempts each card gets.", "N", "2")] = 3,
    timeout: Annotated[float, Help("How long one attempt may take.", "SECONDS", "900")] = 3600,
    plan: Annotated[bool, Help("Show the order and the exact lines, and start nothing.")] = False,
    flags: Annotated[
        Sequence[str], Help("The agent's own flags.", "FLAGS", "--model opus", words="only")
    ] = (),
) -> DispatchAnswer:
    """Take the open cards to a seal, with a worker for each.

    It exits 0 only on a seal. After Ctrl-C, the same command goes on from there.
    """
    options = DispatchOptions(agent, command, flags, jobs, attempts, timeout, worker_prompt)
    result = run.plan_dispatch(workspace, options) if plan else run.dispatch(workspace, options)
    last = result.last_round
    return DispatchAnswer(
        sealed=last is not None and result.exit == Exit.OK,
        cards=result.cards,
        escalations=result.escalations,
        checks=last.result.checks if last else [],
        blame=last.blame if last else None,
        grants=result.grants,
        warnings=result.warnings,
        next=result.next,
        order=list(result.order),
        lines=dict(result.lines),
        exit_code=result.exit,
        error=last.result.missing if last else None,
        _plan=plan,
        _boundary=boundary_answer(workspace, last.result) if last else None,
        _sent_back=bool(last and last.sent_back),
        _logs={card.id: logs.shown(workspace, card.log) for card in result.cards if card.log},
    )


def _row(card: DispatchedCard) -> list[Cell]:
    attempts = count(card.attempts, "attempt") if card.attempts else "-"
    return [card.id, status(card.status), attempts, card.reason]

"""Declares blame and alone, which run commands on some cards' changes without the others'."""

import sys
from collections.abc import Sequence
from typing import Annotated

from epicgate.checks.outcomes import Blame, Verdict
from epicgate.commands.answer import Answer
from epicgate.commands.spec import CardOption, Help
from epicgate.epic.access import require_board
from epicgate.errors import Exit
from epicgate.gate.blame.alone import run_alone
from epicgate.gate.blame.bisect import blame_check
from epicgate.gate.blame.faults import fault_notices
from epicgate.gate.narrow.run import scope_of
from epicgate.output.text import Line, Spelling, heading, next_line
from epicgate.state.records import Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.wording import some


class BlameAnswer(Answer):
    check: str
    blame: Blame
    files: list[str]
    log: str | None
    named: tuple[str, ...]  # every card that now has to pass the check
    _cards: list[Card]  # those to blame

    def render(self, spell: Spelling) -> list[Line]:
        lines: list[Line] = [[heading(f"{self.check}: "), f"{self.blame.reason}."]]
        if self.files:
            lines.append(f"  files: {some(self.files, 10)}")
        if others := [card for card in self.named if card not in self.blame.cards]:
            lines.append(f"  it also fails with: {some(others, 10)}")
        if self.log:
            lines.append(f"  log: {self.log}")
        return [*lines, *(next_line(_how_to_mend(spell, card)) for card in self._cards)]


class AloneAnswer(Answer):
    card: str | None
    mounted: bool  # the view lay at the repository's own path
    written: list[str]  # what the command made or changed there, other than ignored files
    kept_in: str | None  # the folder that holds those files
    warnings: list[str]

    def remarks(self) -> list[str]:
        kept = f"The command wrote {some(self.written)}. The working tree is unchanged; see {self.kept_in}"
        return [*self.warnings, kept] if self.written else self.warnings


def blame(
    workspace: Workspace, check: Annotated[str, Help("The check that fails.", "CHECK", "types")]
) -> BlameAnswer:
    """Find the first card with which a check fails.

    Tries the cards' changes in private views. The working tree is not touched.
    """
    found = blame_check(workspace, check)
    return BlameAnswer(
        **found._asdict(),
        exit_code=Exit.INCOMPLETE if found.blame.verdict == Verdict.UNKNOWN else Exit.OK,
        _cards=[require_board(workspace).card(card) for card in found.blame.cards],
    )


def alone(
    workspace: Workspace,
    *,
    card: CardOption = None,
    without: Annotated[
        Sequence[str], Help("Leave out the changes to this file or folder.", "PATH", "src/feed.ts")
    ] = (),
    command: Annotated[
        Sequence[str], Help("The command and its arguments; no shell.", "COMMAND", "pytest -x", words="only")
    ],
) -> AloneAnswer:
    """Run any command without the other cards' edits.

    The command has your terminal, and its exit code is passed on. With no card it sees every change. What it
    writes never reaches the working tree: changed files are set aside in a folder that is named at the end.
    """
    chosen = scope_of(workspace, card, [], None).card
    stdout = sys.stderr.fileno() if workspace.as_json else None
    result = run_alone(workspace, chosen, [workspace.path(path) for path in without], command, stdout)
    return AloneAnswer(
        card=chosen.id if chosen else None,
        warnings=fault_notices(workspace, chosen.id) if chosen else [],
        **result._asdict(),
    )


def _how_to_mend(spell: Spelling, card: Card) -> str:
    if card.status == CardStatus.ACTIVE:
        return f"its worker mends it, then: {spell.line('card.done', card.id)}"
    if card.status == CardStatus.BLOCKED:
        return f"settle the escalation that blocks it: {spell.line('status')}"
    return f"{spell.line('card.claim', card.id)} to mend it, or {spell.line('card.undo', card.id)}"

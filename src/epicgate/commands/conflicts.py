"""Declares escalate and resolve."""

from collections.abc import Sequence
from typing import Annotated

from epicgate.commands.answer import Answer
from epicgate.commands.spec import CardOption, Help
from epicgate.epic.access import chosen_card, require_board, settle_hint
from epicgate.epic.conflicts import escalations, rulings
from epicgate.epic.conflicts.escalations import EscalationFacts, Party, Side
from epicgate.epic.conflicts.quotes import Decision
from epicgate.epic.conflicts.versions import CardVersion, versions_to_restore
from epicgate.errors import Invalid
from epicgate.output.markdown import facts_markdown
from epicgate.output.text import Line, Spelling, Verbatim, next_line
from epicgate.state.workspace import Workspace
from epicgate.wording import some


class EscalateAnswer(Answer):
    id: str
    cards: list[Party]
    files: list[str]
    decisions: list[Decision]
    versions: list[CardVersion]
    working_copy: str
    next: str

    def render(self, spell: Spelling) -> list[Line]:
        facts = EscalationFacts(*(getattr(self, name) for name in EscalationFacts._fields))
        return list(map(Verbatim, facts_markdown(facts)))

    def remarks(self) -> list[str]:
        return [f"Both cards are blocked, and no file was changed. {self.next}"]


class ResolveAnswer(Answer):
    id: str
    escalation_status: str
    cards: list[Party]
    files: tuple[str, ...]
    kept: str | None
    reason: str | None
    loser: str | None
    snapshot: str | None  # holds the loser's files
    displaced: list[str]  # files in which the loser's version still stands
    next: str
    _owned: list[str]  # the contested files that the kept card now owns
    _to_restore: list[CardVersion]

    def render(self, spell: Spelling) -> list[Line]:
        if not self.snapshot:
            return [
                f"{self.id}: both cards are kept, and both may edit {some(self.files)}.",
                next_line(self.next),
            ]
        lines: list[Line] = [
            f"{self.id}: {self.kept} is kept, and owns {some(self._owned) or 'no contested file'}.",
            f"The files of {self.loser} are saved in {self.snapshot[:12]}. No file was changed.",
        ]
        if self.displaced:
            lines.append(f"{self.loser}'s version is still in {some(self.displaced)}.")
        versions = [each for each in self._to_restore if each.blob]
        for commit in dict.fromkeys(each.commit for each in versions):
            paths = spell.path_flags([each.path for each in versions if each.commit == commit])
            line = spell.line("restore", "--source", (commit or "")[:12], *paths)
            lines.append(f"To put back {self.kept}'s: {line}")
        return [*lines, next_line(self.next)]


def escalate(
    workspace: Workspace,
    *,
    card: CardOption = None,
    against: Annotated[str, Help("The other card.", "ID", "schema")],
    path: Annotated[
        Sequence[str],
        Help("A contested file. Default: those that both cards own.", "P", "src/feed.ts", words="too"),
    ] = (),
    quote: Annotated[
        str | None, Help("Your card's decision, word for word.", "TEXT", "Dates are UTC.")
    ] = None,
    against_quote: Annotated[
        str | None, Help("The other card's decision, word for word.", "TEXT", "Keep local time.")
    ] = None,
    ours: Annotated[
        str | None, Help("Your version, if epicgate has not seen it.", "REV_OR_FILE", "/tmp/mine.ts")
    ] = None,
    theirs: Annotated[str | None, Help("The other card's version.", "REV_OR_FILE", "HEAD~1")] = None,
) -> EscalateAnswer:
    """Report a conflict between two cards to the coordinator.

    It shows both cards, the contested files, and each card's decision and version. Both cards become blocked,
    and no file changes. A decision is the quote given, or else the card's Decision section, body or title.
    """
    if not (card := chosen_card(workspace, card)):
        raise Invalid("escalate needs your own card.", "Add: --card ID")
    sides = Side(card, quote, ours), Side(against, against_quote, theirs)
    facts = escalations.escalate(workspace, require_board(workspace), *sides, list(map(workspace.path, path)))
    hint = settle_hint(workspace, facts.id, tuple(each.id for each in facts.cards), None)
    return EscalateAnswer(**facts._asdict(), next=hint)


def resolve(
    workspace: Workspace,
    escalation: Annotated[str, Help("Its id.", "ESCALATION", "E1")],
    *,
    keep: Annotated[str | None, Help("The card whose decision stands.", "CARD", "parser")] = None,
    both: Annotated[bool, Help("Keep both cards, and let both edit the contested files.")] = False,
    reason: Annotated[str, Help("Why.", "TEXT", "storage is in UTC")],
) -> ResolveAnswer:
    """Settle a conflict that was escalated.

    The kept card gets the contested paths, and both go on once the other has been amended or dropped. With
    --both, they go on at once.
    """
    if both == bool(keep):
        raise Invalid("resolve needs either --keep CARD or --both.", "Give one of them.")
    board = require_board(workspace)
    if keep:
        ruling, saved = rulings.resolve(workspace, board, escalation, keep, reason)
        to_restore = versions_to_restore(workspace, board, ruling)
        step = settle_hint(workspace, ruling.id, ruling.cards, ruling.loser)
    else:
        ruling, saved, to_restore = rulings.keep_both(workspace, board, escalation, reason), "", []
        step = "each worker goes on, and changes only its own lines there"
    return ResolveAnswer(
        id=ruling.id,
        escalation_status=ruling.status,
        cards=[Party(card, board.card(card).status) for card in ruling.cards],
        files=ruling.files,
        kept=ruling.kept,
        reason=ruling.reason,
        loser=ruling.loser,
        snapshot=saved or None,
        displaced=[each.path for each in to_restore],
        next=step,
        _owned=board.card(keep).globs.select(ruling.files) if keep else [],
        _to_restore=to_restore,
    )

"""Reports a conflict between two cards, and rules on it."""

from collections.abc import Sequence
from typing import NamedTuple

from epicgate.api.answer import Answer, values_of
from epicgate.documents.escalation import show_line
from epicgate.epic.access import chosen_card, require_board
from epicgate.epic.conflicts import escalations, rulings
from epicgate.epic.conflicts.escalations import EscalationFacts, Party, Side
from epicgate.epic.conflicts.quotes import Decision
from epicgate.epic.conflicts.versions import CardVersion, versions_to_restore
from epicgate.errors import Invalid
from epicgate.state.workspace import Workspace


class PinnedVersion(NamedTuple):
    card: str
    path: str
    blob: str | None
    commit: str | None
    origin: str
    show: str | None  # the git command that prints it


class RulingDetail(NamedTuple):
    owned: list[str]  # the contested files that the kept card now owns
    displaced: list[CardVersion]


class EscalateAnswer(Answer):
    id: str
    cards: list[Party]
    files: list[str]
    decisions: list[Decision]
    versions: list[PinnedVersion]
    working_copy: str
    detail: EscalationFacts


class ResolveAnswer(Answer):
    id: str
    cards: list[Party]
    files: tuple[str, ...]
    kept: str | None
    reason: str | None
    loser: str | None
    snapshot: str  # holds the loser's files
    displaced: list[str]  # files in which the loser's version still stands
    detail: RulingDetail
    escalation_status: str

    @property
    def status(self) -> str:
        """Names the escalation's status, which in this command's JSON takes the place of the exit code's."""
        return self.escalation_status

    def json_fields(self) -> dict[str, object]:
        return {name: value for name, value in super().json_fields().items() if name != "escalation_status"}


def escalate(
    workspace: Workspace,
    *,
    card: str | None = None,
    against: str,
    path: Sequence[str] = (),
    quote: str | None = None,
    against_quote: str | None = None,
    ours: str | None = None,
    theirs: str | None = None,
) -> EscalateAnswer:
    """Reports a conflict between two cards as four facts. Both become blocked, and no file changes."""
    if not (card := chosen_card(workspace, card)):
        raise Invalid("escalate needs your own card.", "Add: --card ID")
    sides = Side(card, quote, ours), Side(against, against_quote, theirs)
    facts = escalations.escalate(workspace, require_board(workspace), *sides, list(map(workspace.path, path)))
    versions = [PinnedVersion(*version, show_line(version)) for version in facts.versions]
    return EscalateAnswer(**values_of(facts, facts._fields, versions=versions), detail=facts)


def resolve(workspace: Workspace, escalation: str, *, keep: str, reason: str) -> ResolveAnswer:
    """Rules on an escalation. The kept card gets the contested paths."""
    board = require_board(workspace)
    ruling, saved = rulings.resolve(workspace, board, escalation, keep, reason)
    detail = RulingDetail(
        board.card(keep).globs.select(ruling.files), versions_to_restore(workspace, board, ruling)
    )
    return ResolveAnswer(
        id=ruling.id,
        escalation_status=ruling.status,
        cards=[Party(card, board.card(card).status) for card in ruling.cards],
        files=ruling.files,
        kept=ruling.kept,
        reason=ruling.reason,
        loser=ruling.loser,
        snapshot=saved,
        displaced=[each.path for each in detail.displaced],
        detail=detail,
    )

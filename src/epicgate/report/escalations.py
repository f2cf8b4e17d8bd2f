"""Shows an escalation's four facts, and the ruling on it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from epicgate.documents.escalation import facts_markdown
from epicgate.epic.access import settle_hint
from epicgate.epic.conflicts.versions import CardVersion
from epicgate.errors import some
from epicgate.report.reply import Line, Reply, next_line
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.api.conflicts import EscalateAnswer, ResolveAnswer


def escalation_reply(workspace: Workspace, answer: EscalateAnswer) -> Reply:
    facts = answer.detail
    # Beside the report, not in it: standard output is the four facts and nothing else.
    hint = settle_hint(workspace, facts.id, tuple(card.id for card in facts.cards), None)
    workspace.progress.note(f"Both cards are blocked, and no file was changed. {hint}")
    return Reply(answer, facts_markdown(facts), verbatim=True)


def ruling_reply(workspace: Workspace, ruling: ResolveAnswer) -> Reply:
    (owned, displaced), saved = ruling.detail, ruling.snapshot
    lines: list[Line] = [
        f"{ruling.id}: {ruling.kept} is kept, and owns {some(owned) if owned else 'no contested file'}.",
        f"The files of {ruling.loser} are saved in {saved[:12]}. No file was changed.",
        *_displaced_lines(workspace, ruling, displaced),
        next_line(settle_hint(workspace, ruling.id, tuple(card.id for card in ruling.cards), ruling.loser)),
    ]
    return Reply(ruling, lines)


def _displaced_lines(workspace: Workspace, ruling: ResolveAnswer, displaced: list[CardVersion]) -> list[Line]:
    if not displaced:
        return []
    lines: list[Line] = [f"{ruling.loser}'s version is still in {some(each.path for each in displaced)}."]
    for commit in dict.fromkeys(each.commit for each in displaced if each.blob):
        paths = workspace.path_flags([each.path for each in displaced if each.blob and each.commit == commit])
        line = workspace.line("restore", "--source", (commit or "")[:12], *paths)
        lines.append(f"To put back {ruling.kept}'s: {line}")
    return lines

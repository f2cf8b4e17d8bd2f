"""An escalation's four facts, and the ruling on it."""

import shlex

from epicgate.epic.access import settle_hint
from epicgate.epic.conflicts.escalations import EscalationFacts
from epicgate.epic.conflicts.versions import Version
from epicgate.epic.records import CardStatus, Escalation
from epicgate.errors import some
from epicgate.report.markdown import block, code
from epicgate.report.reply import Line, Reply, next_line
from epicgate.state.workspace import Workspace


def facts_markdown(facts: EscalationFacts, level: int = 1) -> list[str]:
    top, sub = "#" * level, "#" * (level + 1)
    lines = [f"{top} Escalation {facts.id}", "", f"{sub} 1. Cards", ""]
    lines += [f"- {code(card.id)} was {card.status}" for card in facts.cards]
    lines += ["", f"{sub} 2. Contested files", "", *(f"- {code(path)}" for path in facts.files)]
    lines += ["", f"{sub} 3. Decisions", ""]
    for decision in facts.decisions:
        source = f"its {decision.source}" if decision.source in ("body", "title") else code(decision.source)
        lines += [f"{code(decision.card)}, from {source}:", "", *block(decision.quote), ""]
    lines += [f"{sub} 4. Versions", ""]
    for version in facts.versions:
        origin = code(version.origin) if version.origin.startswith("--") else version.origin
        lines.append(f"- {code(version.card)}, {code(version.path)}: {origin}")
        if version.blob:
            lines += [
                f"  - blob {version.blob}",
                f"  - commit {version.commit}",
                f"  - {code(show_line(version) or '')}",
            ]
        else:
            lines.append(f"  - no such file in commit {version.commit}")
    if not all(
        any(v.commit == facts.working_copy for v in facts.versions if v.path == path)
        for path in facts.files[:100]
    ):
        lines.append(f"- The working copy is preserved in commit {facts.working_copy}")
    return lines


def show_line(version: Version) -> str | None:
    return (
        shlex.join(["git", "show", f"{(version.commit or '')[:12]}:{version.path}"]) if version.blob else None
    )


def escalation_reply(workspace: Workspace, facts: EscalationFacts) -> Reply:
    # Beside the report, not in it: standard output is the four facts and nothing else.
    hint = settle_hint(workspace, facts.id, tuple(card.id for card in facts.cards), None)
    workspace.progress.note(f"Both cards are blocked, and no file was changed. {hint}")
    versions = [version._asdict() | {"show": show_line(version)} for version in facts.versions]
    return Reply(facts._asdict() | {"versions": versions}, facts_markdown(facts), verbatim=True)


def ruling_reply(
    workspace: Workspace, ruling: Escalation, owned: list[str], saved: str, displaced: list[Version]
) -> Reply:
    lines: list[Line] = [
        f"{ruling.id}: {ruling.kept} is kept, and owns {some(owned) if owned else 'no contested file'}.",
        f"The files of {ruling.loser} are saved in {saved[:12]}. No file was changed.",
        *_displaced_lines(workspace, ruling, displaced),
        next_line(settle_hint(workspace, ruling.id, ruling.cards, ruling.loser)),
    ]
    return Reply(
        {
            **ruling._asdict(),
            "cards": [{"id": c, "status": CardStatus.BLOCKED} for c in ruling.cards],
            "loser": ruling.loser,
            "snapshot": saved,
            "displaced": [each.path for each in displaced],
        },
        lines,
    )


def _displaced_lines(workspace: Workspace, ruling: Escalation, displaced: list[Version]) -> list[Line]:
    if not displaced:
        return []
    lines: list[Line] = [f"{ruling.loser}'s version is still in {some(each.path for each in displaced)}."]
    for commit in dict.fromkeys(each.commit for each in displaced if each.blob):
        paths = workspace.path_flags([each.path for each in displaced if each.blob and each.commit == commit])
        line = workspace.line("restore", "--source", (commit or "")[:12], *paths)
        lines.append(f"To put back {ruling.kept}'s: {line}")
    return lines

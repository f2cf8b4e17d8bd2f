"""Writes an escalation's four facts as Markdown."""

import shlex

from epicgate.documents.markdown import block, code
from epicgate.epic.conflicts.escalations import EscalationFacts
from epicgate.epic.conflicts.versions import CardVersion
from epicgate.tree.repo import HISTORY_GIT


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


def show_line(version: CardVersion) -> str | None:
    name = shlex.quote(f"{(version.commit or '')[:12]}:{version.path}")
    return f"{HISTORY_GIT} show {name}" if version.blob else None

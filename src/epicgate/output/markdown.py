"""Writes Markdown in which users' text stays text."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from epicgate.system.secrets import masker

if TYPE_CHECKING:
    from epicgate.epic.conflicts.escalations import EscalationFacts


def text(words: str) -> str:
    """Escapes text to fit on one line of a table. An empty comment breaks a mention or a bare link."""
    words = masker()(words)  # now, since a secret with escapes in it would not be recognised
    escaped = re.sub(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(words.split()))
    return re.sub(r"(?i)(@|www(?=\.)|:(?=//))", r"\1<!---->", escaped)


def grid(titles: list[str], rows: list[list[str]]) -> list[str]:
    """Makes a table of cells that are already Markdown, less the empty columns. No rows make no table."""
    columns = [(title, "---", *cells) for title, *cells in zip(titles, *rows, strict=True) if any(cells)]
    return [f"| {' | '.join(row)} |" for row in zip(*columns, strict=True)]


def code(text: str) -> str:
    text = text.replace("\n", "\\n")
    ticks = "`" * (_longest_run(text) + 1)
    padding = " " if text.startswith(("`", " ")) or text.endswith(("`", " ")) else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def block(text: str) -> list[str]:
    fence = "`" * max(3, _longest_run(text) + 1)
    return [f"{fence}text", *re.split(r"\r?\n", text), fence]


def facts_markdown(facts: EscalationFacts, level: int = 1) -> list[str]:
    """Returns an escalation's four facts, under a heading of this level."""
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
                f"  - {code(version.show or '')}",
            ]
        else:
            lines.append(f"  - no such file in commit {version.commit}")
    if not all(
        any(v.commit == facts.working_copy for v in facts.versions if v.path == path)
        for path in facts.files[:100]
    ):
        lines.append(f"- The working copy is preserved in commit {facts.working_copy}")
    return lines


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)

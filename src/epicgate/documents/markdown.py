"""Puts users' text into Markdown so that it stays text."""

import re
from functools import cache

from epicgate.system.secrets import masker

_masker = cache(masker)
reread_secrets = _masker.cache_clear  # a long-lived caller may have changed its environment


def text(words: str) -> str:
    """Escapes text to fit on one line of a table. An empty comment breaks a mention or a bare link."""
    words = _masker()(words)  # now, since a secret with escapes in it would not be recognised
    escaped = re.sub(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(words.split()))
    return re.sub(r"(?i)(@|www(?=\.)|:(?=//))", r"\1<!---->", escaped)


def grid(titles: list[str], rows: list[list[str]]) -> list[str]:
    """Makes a table of cells that are already Markdown, or nothing if there are no rows."""
    return [f"| {' | '.join(row)} |" for row in (titles, ["---"] * len(titles), *rows)] if rows else []


def code(text: str) -> str:
    text = text.replace("\n", "\\n")
    ticks = "`" * (_longest_run(text) + 1)
    padding = " " if text.startswith(("`", " ")) or text.endswith(("`", " ")) else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def block(text: str) -> list[str]:
    fence = "`" * max(3, _longest_run(text) + 1)
    return [f"{fence}text", *re.split(r"\r?\n", text), fence]


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)

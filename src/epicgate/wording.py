"""Puts lists, numbers and commands into a message."""

import re
from collections.abc import Iterable


def some(names: Iterable[str], most: int = 5) -> str:
    """Joins the first few names and counts the rest, so that the list fits in a sentence."""
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def title_and_body(name: str, title: str, body: str) -> tuple[str, str]:
    """Returns a card's title, or else its first sentence, and what its body says besides."""
    first, *rest = re.split(r"(?<=[.!?])\s+|\s*\n\s*\n", body.strip().lstrip("# "), maxsplit=1)
    first, title = first.removesuffix("."), title.removesuffix(".")
    if first and title in ("", name, first):
        return first, "".join(rest)
    return title or name, body.strip()


def on_one_line(command: str) -> str:
    """Spells the line breaks in a command that shlex quoted as $'\\n', so that it can be copied whole."""
    return command.replace("\n", "'$'\\n''")

"""Puts lists, numbers and commands into a message."""

from collections.abc import Iterable


def some(names: Iterable[str], most: int = 5) -> str:
    """Joins the first few names and counts the rest, so that the list fits in a sentence."""
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def on_one_line(command: str) -> str:
    """Spells the line breaks in a command that shlex quoted as $'\\n', so that it can be copied whole."""
    return command.replace("\n", "'$'\\n''")

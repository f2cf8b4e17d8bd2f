"""Builds lines of text: styles, tables, and the wording of times."""

import re
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

# A file name or a card's text must not be able to move the cursor or reorder a line.
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_STYLES = {
    "green": ("passed", "checked", "done", "holds", "ok", "sealed"),
    "red": ("failed", "timeout", "unavailable", "broken", "blocked", "error"),
    "yellow": ("passed-alone", "deferred", "stale", "unmapped", "unknown", "warning"),
    "cyan": ("active", "planned", "running"),
    "dim": ("skipped", "not-run", "dropped"),
}


class Spelling(Protocol):
    """Spells commands and paths as the user would type them. It is all that text may ask of a workspace."""

    def line(self, command: str, *arguments: str) -> str: ...

    def typed(self, path: str) -> str: ...

    def path_flags(self, paths: list[str]) -> list[str]: ...


class Verbatim(str):
    """A line, such as one of Markdown, that must not be wrapped to a terminal's width."""


class Styled(NamedTuple):
    text: str
    style: str  # a rich style. The text is never read as markup.


Cell = str | Styled
Line = Cell | list[Cell]


def printable(text: str) -> str:
    return text if text.isprintable() else re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], text)


def status(word: str) -> Styled:
    return Styled(word, colour(word))


def heading(text: str) -> Styled:
    return Styled(text, "bold")


def dim(text: str) -> Styled:
    return Styled(text, "dim")


def warnings(texts: Iterable[str]) -> list[Line]:
    return [[status("warning"), f": {text}"] for text in texts]


def next_line(text: str) -> Line:
    return [heading("Next: "), text]


def error_lines(word: str, message: str, next_step: str) -> list[Line]:
    return [[Styled(word, colour("error")), f": {message}"], next_line(next_step)]


def text_of(line: Line) -> str:
    cells = line if isinstance(line, list) else [line]
    return "".join(cell if isinstance(cell, str) else cell.text for cell in cells)


def table(rows: Sequence[Sequence[Cell]], indent: str = "  ") -> list[Line]:
    """Aligns rows in columns. Nothing is cut or wrapped, so paths and commands can be copied."""
    widths = [min(max(map(_width, column)), 40) for column in zip(*rows, strict=True)]
    lines: list[Line] = []
    for row in rows:
        line: list[Cell] = [indent]
        for cell, width in zip(row, widths, strict=True):
            line += [cell, " " * max(2, width + 2 - _width(cell))]
        while len(line) > 1 and not text_of(line[-1]).strip():
            line.pop()
        lines.append(line)
    return lines


def _width(cell: Cell) -> int:
    text = text_of(cell)
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(each) else 2 if east_asian_width(each) in "WF" else 1 for each in text)


def capped(lines: list[Line], most: int = 12, indent: str = "  ") -> list[Line]:
    if len(lines) <= most + 1:
        return lines
    return [*lines[:most], dim(f"{indent}and {len(lines) - most} more (--json lists all)")]


def paragraph(text: str, indent: str = "", first: str | None = None) -> list[str]:
    """Wraps text at 80 columns, with no path or flag split. `first` is the first line's own indent."""
    import textwrap

    return textwrap.wrap(
        text,
        80,
        initial_indent=indent if first is None else first,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def clock(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def ago(at: float) -> str:
    """Says roughly how long ago a moment was."""
    seconds = max(time.time() - at, 0)
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"


def colour(status: str) -> str:
    return next((style for style, words in _STYLES.items() if status in words), "")

"""A reply joins the API's answer to its text for a terminal."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from epicgate.api.answer import Answer
from epicgate.documents.words import colour

SCHEMA = 1


class Styled(NamedTuple):
    text: str
    style: str  # a rich style. The text is never read as markup.


Cell = str | Styled
Line = Cell | list[Cell]


class Reply(NamedTuple):
    answer: Answer  # gives the JSON and the exit code
    lines: Iterable[Line] = ()
    reveals_secret: bool = False  # only token.issue and token.rotate may skip masking
    verbatim: bool = False  # Markdown, which a terminal's width must not rewrap
    streamed: tuple[str, Iterable[object]] | None = None  # a list in the JSON that is too long to hold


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

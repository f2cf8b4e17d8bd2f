"""Prints lines of text. rich is imported only for a person at a terminal."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from itertools import islice, pairwise
from typing import TYPE_CHECKING, TextIO

from epicgate.output.text import Line, Styled, Verbatim, printable, text_of
from epicgate.system.secrets import masker

if TYPE_CHECKING:
    from rich.text import Text

# Where a command to paste, or a tool's own output, begins.
_TO_COPY = r"^\s*[$|] |(?<![^\s(`])[(`]?(epicgate|inv|git|printf) (?!ignores|has|is |does|could)[a-z%-]"


def print_lines(lines: Iterable[Line], stream: TextIO, masked: bool = True) -> None:
    if is_terminal(stream):
        from rich.console import Console

        console = Console(file=stream, soft_wrap=True)
        for line in lines:
            whole = isinstance(line, Verbatim)
            for row in [rich_text(line, masked)] if whole else wrapped(line, console.width, masked):
                console.print(row)
        return
    mask, rest = masker() if masked else str, iter(lines)
    while text := "".join(f"{_with_gutter(text_of(line))}\n" for line in islice(rest, 1_000)):
        text = printable(mask(text))
        if "::" in text:  # GitHub Actions obeys a line that begins so, and a file may have any name
            text = re.sub(r"(?m)^([^\S\n]*)::", r"\1\\::", text)
        stream.write(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding))
    stream.flush()


def _with_gutter(text: str) -> str:
    """Marks what follows a line break, so that a file's name with one in it cannot begin a line."""
    return text.replace("\n  ", "\n").replace("\n", "\n  | ")


def rich_text(line: Line, masked: bool = True) -> Text:
    from rich.text import Text

    mask = masker() if masked else str
    cells = (
        Styled(cell, "") if isinstance(cell, str) else cell
        for cell in (line if isinstance(line, list) else [line])
    )
    return Text.assemble(*((printable(mask(_with_gutter(cell.text))), cell.style) for cell in cells))


def wrapped(line: Line, width: int, masked: bool = True) -> list[Text]:
    """Breaks a line between words, and puts the rest of a table's row under its last column."""
    from rich.cells import cell_len
    from rich.text import Text

    rows = []
    for text in rich_text(line, masked).split("\n", allow_blank=True):
        plain, start, margin = text.plain, 0, ""
        columns = [gap.end() for gap in re.finditer(r"  +", plain) if gap.end() <= width * 2 // 3]
        for piece, following in pairwise([*_breaks(plain), len(plain)]):
            kept = plain[start:piece].rstrip()
            if kept and cell_len(margin + plain[start:following].rstrip()) > width:
                rows.append(Text(margin) + text[start : start + len(kept)])
                room = width - cell_len(plain[piece:following].rstrip())
                start, margin = (
                    piece,
                    " " * max((at for at in columns if at <= room), default=min([*columns, 2])),
                )
        rows.append(Text(margin) + text[start:])
    return rows


def _breaks(text: str) -> list[int]:
    """Finds where a line may break: in prose or before a command, but never inside one."""
    commands = [found.start() for found in re.finditer(_TO_COPY, text)]
    if not commands:
        return [word.start() for word in re.finditer(r"\S+", text)]
    first = commands[0]
    # After a quote, `--` or `$`, what looks like the next command may be a part of this one.
    later = (at for at in commands[1:] if not re.search(r"['\"$|&]| -- ", text[first:at]))
    return [*_breaks(text[:first]), first, *later]


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"

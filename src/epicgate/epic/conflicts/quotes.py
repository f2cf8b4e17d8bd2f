"""Quotes a card's decision word for word, whatever the quote or the card puts in bold or italics."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from epicgate.config.text import read_text
from epicgate.epic.cards import LONGEST_BODY
from epicgate.errors import Invalid
from epicgate.state.records import Card
from epicgate.state.workspace import Workspace
from epicgate.wording import some

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_DECISION = re.compile(r"[\d.\s*_]{0,12}decisions?(?: outcome)?[\s:*_#]{0,12}", re.IGNORECASE)

# The first alternatives take code spans and escapes out of the way.
_MARKS = re.compile(r"`[^`]*`|\\.|(\*+|_+)")
# `a * b`, `2*3*4`, `snake_case` and `src/**/*.ts` open nothing. Scripts without spaces need none.
_OPENING = re.compile(r"(?<![A-Za-z0-9/])(\*++|_++)[^\s/]")
_CLOSING = re.compile(r"(?<=\S)(\*++|_++)(?![A-Za-z0-9])|(?<=[.:!?\u3002])\*")
_LONGEST_SPAN = 2_000


class Decision(NamedTuple):
    """A decision is a quotation from a card, with the place where it was found."""

    card: str
    quote: str
    source: str  # "body", "title", or a record's path


def decision_of(workspace: Workspace, card: Card, quote: str | None, flag: str) -> Decision:
    """Returns `quote`, which must be in the card, or with no quote its Decision section or its text."""
    texts = {"body": card.body} | dict(_records(workspace, card))
    texts = {source: text for source, text in texts.items() if text.strip()}
    if quote is not None:
        # The title stands in only where there is nothing else, so that a printed line always runs.
        for source, text in (texts or {"title": card.title}).items():
            if words := quoted_words(text, quote):
                return Decision(card.id, words, source)
        raise Invalid(
            f"{flag} is not word for word in card {card.id} (looked in: {some(texts or ['title'], 10)}).",
            f"Copy the words exactly, or leave out {flag} to quote its Decision section or its whole body.",
        )
    for source, text in texts.items():
        if section := decision_section(text):
            return Decision(card.id, section, source)
    for source, text in texts.items():
        return Decision(card.id, text.strip(), source)
    if card.title != card.id:
        return Decision(card.id, card.title, "title")
    raise Invalid(
        f"Card {card.id} has no decision to quote: no title, no body, and no record that can be read.",
        f"Give it one: {workspace.line('card.amend', card.id, '--body', 'TEXT')}",
    )


def quoted_words(text: str, quote: str) -> str | None:
    """Returns the quote if the text holds it, line wrapping aside. If emphasis differs, the text's wins."""
    wanted = " ".join(quote.split())
    for each in (text, re.sub(r"(?m)^[ \t]*>[> \t]*", "", text)):
        if found := _find_words(" ".join(each.split()), wanted):
            return quote.strip() if found == wanted else found
    return None


def decision_section(text: str) -> str:
    """Returns the Markdown section "Decision", up to the next heading of its level or above."""
    lines = text.split("\n")
    start = level = 0
    for first, after, depth, title in _headings(lines):
        if level and depth <= level:
            return "\n".join(lines[start:first]).strip()
        if not level and _DECISION.fullmatch(title.strip()):
            start, level = after, depth
    return "\n".join(lines[start:]).strip() if level else ""


def _headings(lines: list[str]) -> Iterator[tuple[int, int, int, str]]:
    """Yields each heading's first line, the line after it, its level and its title."""
    fence = ""
    for number, line in enumerate(lines):
        mark = re.match(r" {0,3}(```+|~~~+)", line)
        if fence:
            if mark and mark[1].startswith(fence):
                fence = ""
        elif mark:
            fence = mark[1]
        elif heading := _HEADING.match(line):
            yield number, number + 1, len(heading[1]), heading[2]
        elif number and lines[number - 1].strip() and re.fullmatch(r"(===+|---+)\s*", line):
            yield number - 1, number + 1, 1 if line[0] == "=" else 2, lines[number - 1]


def _records(workspace: Workspace, card: Card) -> Iterator[tuple[str, str]]:
    for record in card.records:
        if os.path.isfile(path := workspace.repo.absolute(record)):
            yield record, read_text(path, 4 * LONGEST_BODY, record)


def _find_words(text: str, quote: str) -> str | None:
    """Returns the text's own words for the quote, or None. Both must have had their white space folded."""
    if _find(text, quote) is not None:
        return quote
    wanted = "".join(quote[at] for at in _without_marks(quote)[0])
    kept, spans = _without_marks(text)
    found = _find("".join(text[at] for at in kept), wanted)
    if found is None:
        return None
    start, end = kept[found], kept[found + len(wanted) - 1] + 1
    # A mark without its partner would not read as the record does, so take in each span that is touched.
    touched = [span for span in spans if span[0] < end and start < span[1]]
    return text[min([start, *(span[0] for span in touched)]) : max([end, *(span[1] for span in touched)])]


def _without_marks(text: str) -> tuple[list[int], list[tuple[int, int]]]:
    """Returns the positions that are no emphasis marks, and the extent of each emphasised span."""
    marks: set[int] = set()
    spans = []
    opened: dict[str, list[int]] = {"*": [], "_": []}
    for run in (each for each in _MARKS.finditer(text) if each[1]):
        at, waiting = run.start(), opened[run[1][0]]
        if _CLOSING.match(text, at):
            while at < run.end() and waiting and at - waiting[-1] <= _LONGEST_SPAN:
                marks |= {start := waiting.pop(), at}
                spans.append((start, at := at + 1))
        if at == run.start() and len(run[1]) <= 3 and _OPENING.match(text, at):
            waiting += range(at, run.end())
    return [at for at in range(len(text)) if at not in marks], spans


def _find(text: str, wanted: str) -> int | None:
    """Returns where `wanted` stands as whole words: "use tabs" is not in "misuse tabs"."""
    at = text.find(wanted) if wanted else -1
    while at >= 0:
        if not _splits_word(text, at) and not _splits_word(text, at + len(wanted)):
            return at
        at = text.find(wanted, at + 1)
    return None


def _splits_word(text: str, at: int) -> bool:
    # Scripts written without spaces have no word edges to respect.
    return 0 < at < len(text) and all(each.isalnum() and ord(each) < 0xE00 for each in text[at - 1 : at + 1])

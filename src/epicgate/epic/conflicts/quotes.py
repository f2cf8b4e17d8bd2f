"""This module quotes a card's decision, word for word."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from epicgate.config.text import read_text
from epicgate.epic.cards import LONGEST_BODY
from epicgate.epic.conflicts.emphasis import find_words
from epicgate.epic.records import Card
from epicgate.errors import Invalid, some
from epicgate.state.workspace import Workspace

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_DECISION = re.compile(r"[\d.\s*_]{0,12}decisions?(?: outcome)?[\s:*_#]{0,12}", re.IGNORECASE)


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
    raise Invalid(
        f"Card {card.id} has no decision to quote: no body, and no record that can be read.",
        f"Give it one: {workspace.line('card.amend', card.id, '--body', 'TEXT')}",
    )


def quoted_words(text: str, quote: str) -> str | None:
    """Returns the quote if the text holds it, line wrapping aside. If emphasis differs, the text's wins."""
    wanted = " ".join(quote.split())
    for each in (text, re.sub(r"(?m)^[ \t]*>[> \t]*", "", text)):
        if found := find_words(" ".join(each.split()), wanted):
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
        if fence or mark:
            fence = (
                (mark[1] if mark else "")
                if not fence
                else ""
                if mark and mark[1].startswith(fence)
                else fence
            )
        elif heading := _HEADING.match(line):
            yield number, number + 1, len(heading[1]), heading[2]
        elif number and lines[number - 1].strip() and re.fullmatch(r"(===+|---+)\s*", line):
            yield number - 1, number + 1, 1 if line[0] == "=" else 2, lines[number - 1]


def _records(workspace: Workspace, card: Card) -> Iterator[tuple[str, str]]:
    for record in card.records:
        if os.path.isfile(path := workspace.repo.absolute(record)):
            yield record, read_text(path, 4 * LONGEST_BODY, record)

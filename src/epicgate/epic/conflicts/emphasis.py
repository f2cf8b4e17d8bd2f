"""Finds a quotation in a Markdown text, whatever either of them puts in bold or italics."""

import re

# The first alternatives take code spans and escapes out of the way.
_MARKS = re.compile(r"`[^`]*`|\\.|(\*+|_+)")
# `a * b`, `2*3*4`, `snake_case` and `src/**/*.ts` open nothing. Scripts without spaces need none.
_OPENING = re.compile(r"(?<![A-Za-z0-9/])(\*++|_++)[^\s/]")
_CLOSING = re.compile(r"(?<=\S)(\*++|_++)(?![A-Za-z0-9])|(?<=[.:!?\u3002])\*")
_LONGEST_SPAN = 2_000


def find_words(text: str, quote: str) -> str | None:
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

"""This module reduces a file to the lines that say something, so that layout never counts as work."""

import codecs
import re
from collections.abc import Set
from functools import lru_cache

Lines = frozenset[bytes]

_TOKEN = re.compile(rb"[\w\x80-\xff]+|\S")
_WORD = re.compile(rb"[\w\x80-\xff]")
_LAYOUT = bytes.maketrans(b"(),;\\", b"     ")
_ALIKE = 0.8  # above this, one line is a fix of another
_MOST_PAIRS = 2_500  # of lines to compare; a change that large is no hand fix


def lines_of(data: bytes | None, blob: str) -> Lines:
    """Returns a file's lines, with even spacing. A binary or unread file is one line: its blob id."""
    if data is None or b"\0" in data:
        return frozenset([f"\0{blob}".encode()])
    lines = data.removeprefix(codecs.BOM_UTF8).splitlines()
    return frozenset(filter(None, map(_evenly_spaced, lines)))


def wording_of(data: bytes | None, blob: str) -> bytes:
    """Returns what a file says, in order, without what formatters add, remove and swap."""
    if data is None or b"\0" in data:
        return f"\0{blob}".encode()
    return b" ".join(_TOKEN.findall(data.replace(b"'", b'"').translate(_LAYOUT)))


@lru_cache(maxsize=1 << 17)  # a file's versions share most of their lines
def _evenly_spaced(line: bytes) -> bytes:
    return b" ".join(_TOKEN.findall(line)) if _WORD.search(line) else b""


def touched_up(gone: Set[bytes], new: Set[bytes], original: Set[bytes]) -> set[bytes]:
    """Returns the lines of `gone` that live on in a `new` line, which extends or slightly changes them.

    A new line that is as close to an `original` one may have been written without ever seeing them.
    """
    new = {line for line in new - original if not line.startswith(b"\0")}
    if len(new) * (len(gone) + len(original)) > _MOST_PAIRS:
        return set()
    bars = {line: max([_ALIKE, *(_likeness(old, line) for old in original)]) for line in new}
    return {old for old in gone if any(_likeness(old, line) > bar for line, bar in bars.items())}


def _likeness(old: bytes, new: bytes) -> float:
    from difflib import SequenceMatcher

    return 1.0 if new.startswith(old + b" ") else SequenceMatcher(None, old[:500], new[:500]).ratio()

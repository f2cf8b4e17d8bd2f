"""This module keeps all versions of a file as one list of lines, each with the versions that it is in.

Two cards usually add their lines at the same place, which a three-way merge calls a conflict. Here every line
that ever existed has a position, so any choice of edits gives a file.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from difflib import SequenceMatcher
from itertools import compress
from typing import NamedTuple

from epicgate.epic.shared.subsets import edits_in, is_made_by

Align = Callable[[Sequence[bytes], Sequence[bytes]], dict[int, int]]  # as tree.diff.common_lines

_STALE_VERSIONS = 32  # how far back a writer may have read the file
_WORD = re.compile(rb"[\w\x80-\xff]+")


class WovenLine(NamedTuple):
    """A line came in the first of its `flips`, went in the second, came back in the third, and so on."""

    text: bytes
    flips: list[int]

    def is_in(self, version: int) -> bool:
        return bisect_right(self.flips, version) % 2 == 1


def words_of(text: bytes) -> list[bytes]:
    """Returns what a line says, without the spaces and punctuation that a formatter may change."""
    return _WORD.findall(text)


def joined(lines: Iterable[bytes]) -> bytes:
    """Joins lines into a file. One that once ended the file gets a line ending if another now follows."""
    listed = list(lines)
    ending = b"\r\n" if listed and listed[0].endswith(b"\r\n") else b"\n"
    return b"".join(
        [*(line if line.endswith(b"\n") else line + ending for line in listed[:-1]), *listed[-1:]]
    )


def weave_in(weave: list[WovenLine], version: int, new: list[bytes], align: Align) -> list[WovenLine]:
    """Returns the weave with one more version, whose lines are `new`."""
    source = _source(weave, version, new)
    places = [place for place, line in enumerate(weave) if line.is_in(source)]
    if new != [weave[place].text for place in places] and (choice := _mixture(weave, new)):
        return with_choice(weave, version, choice)
    kept = {here: places[there] for here, there in align([weave[p].text for p in places], new).items()}
    woven: list[WovenLine] = []
    last_here = last_place = -1
    for here, place in (*sorted(kept.items()), (len(new), len(weave))):
        if here - last_here > 1 or place - last_place > 1:
            woven += _fill_gap(weave[last_place + 1 : place], new[last_here + 1 : here], version)
        if place < len(weave):
            woven.append(_with_state(weave[place], True, version))
        last_here, last_place = here, place
    return woven


def with_choice(weave: list[WovenLine], version: int, choice: Sequence[bool]) -> list[WovenLine]:
    """Returns the weave with one more version, which has just the chosen ones among its lines."""
    return [_with_state(line, chosen, version) for line, chosen in zip(weave, choice, strict=True)]


def _source(weave: list[WovenLine], version: int, new: list[bytes]) -> int:
    """Returns the version that `new` was most likely made from, which after a stale read is not the last."""
    steady = {line.text for line in weave if line.flips == [0]}
    moving = [line for line in weave if line.flips != [0]]
    wanted = set(new) - steady

    def distance(earlier: int) -> int:
        return len(wanted ^ {line.text for line in moving if line.is_in(earlier)} - steady)

    return min([*reversed(range(version)[-_STALE_VERSIONS:]), 0], key=distance) if version else -1


def _mixture(weave: list[WovenLine], new: list[bytes]) -> list[bool] | None:
    """Chooses the lines of `new` if some of the earlier edits make it, as they make a checkout of HEAD."""
    if not {line.text for line in weave}.issuperset(new):
        return None
    lines = [(line.text, [(flip, at % 2 == 0) for at, flip in enumerate(line.flips)]) for line in weave]
    edits = edits_in(lines, new)
    choice = [is_made_by(steps, edits) for _, steps in lines]
    return choice if [line.text for line in compress(weave, choice)] == new else None


def _fill_gap(gone: list[WovenLine], added: list[bytes], version: int) -> list[WovenLine]:
    """Weaves the lines between two that were kept. Those that come back are the lines that they were."""
    filled: list[WovenLine] = []
    last_gone = last_added = 0
    blocks = SequenceMatcher(None, [line.text for line in gone], added, False).get_matching_blocks()
    for at_gone, at_added, size in blocks:
        # A lone bracket or blank line is alike by chance.
        if 0 < size < len(added) and not any(map(words_of, added[at_added : at_added + size])):
            continue
        filled += [_with_state(line, False, version) for line in gone[last_gone:at_gone]]
        filled += [WovenLine(text, [version]) for text in added[last_added:at_added]]
        filled += [_with_state(line, True, version) for line in gone[at_gone : at_gone + size]]
        last_gone, last_added = at_gone + size, at_added + size
    return filled


def _with_state(line: WovenLine, present: bool, version: int) -> WovenLine:
    return line if len(line.flips) % 2 == present else WovenLine(line.text, [*line.flips, version])

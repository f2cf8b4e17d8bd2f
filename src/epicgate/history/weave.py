"""Keeps all versions of a file as one list of lines, each with the versions that it is in.

Two cards usually add their lines at the same place, which a three-way merge calls a conflict. Here every line
that ever existed has a position, so any choice of changes gives a file.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from difflib import SequenceMatcher
from itertools import compress
from typing import NamedTuple

Align = Callable[[Sequence[bytes], Sequence[bytes]], dict[int, int]]  # as diff.common_lines
Choice = list[bool]  # for each line of a weave, whether it is in the file

ORIGINAL = (0,)  # the flips of a line that has always been there
_STALE_VERSIONS = 32  # how far back a writer may have read the file
_WORD = re.compile(rb"[\w\x80-\xff]+")


class WovenLine(NamedTuple):
    """A line came in the first of its `flips`, went in the second, came back in the third, and so on."""

    text: bytes
    flips: tuple[int, ...]

    def is_in(self, version: int) -> bool:
        return bisect_right(self.flips, version) % 2 == 1


def words_of(text: bytes) -> list[bytes]:
    """Returns a line's words, without the spaces, punctuation and letter case that a formatter may change."""
    return _WORD.findall(text.lower().removeprefix(b"\xef\xbb\xbf"))


def weave_in(weave: list[WovenLine], version: int, new: list[bytes], align: Align) -> list[WovenLine]:
    """Returns the weave with one more version, whose lines are `new`."""
    if not weave:
        flips = (version,)
        return [WovenLine(text, flips) for text in new]
    source = _source(weave, version, new)
    places = [place for place, line in enumerate(weave) if line.is_in(source)]
    if new != [weave[place].text for place in places] and (choice := _mixture(weave, new)):
        return with_choice(weave, version, choice)
    kept = {here: places[there] for here, there in align([weave[p].text for p in places], new).items()}
    woven: list[WovenLine] = []
    last_here = last_place = -1
    for here, place in (*sorted(kept.items()), (len(new), len(weave))):
        if here - last_here > 1 or place - last_place > 1:
            woven += _fill_gap(weave[last_place + 1 : place], new[last_here + 1 : here], version, source)
        if place < len(weave):
            woven.append(_with_state(weave[place], True, version))
        last_here, last_place = here, place
    return woven


def with_choice(weave: list[WovenLine], version: int, choice: Choice) -> list[WovenLine]:
    """Returns the weave with one more version, which has just the chosen lines."""
    return [_with_state(line, chosen, version) for line, chosen in zip(weave, choice, strict=True)]


def _source(weave: list[WovenLine], version: int, new: list[bytes]) -> int:
    """Returns the version that `new` was most likely made from, which after a stale read is not the last."""
    moving = [line for line in weave if line.flips != ORIGINAL]
    wanted = Counter(new) - Counter(line.text for line in weave if line.flips == ORIGINAL)

    def distance(earlier: int) -> int:
        had = Counter(line.text for line in moving if line.is_in(earlier))
        return (had - wanted).total() + (wanted - had).total()

    recent = reversed(range(version)[-_STALE_VERSIONS:])
    return min([*recent, min(1, version - 1), 0], key=distance)


def _mixture(weave: list[WovenLine], new: list[bytes]) -> Choice | None:
    """Chooses the lines of `new` if some of the earlier changes make it, as they make a checkout of HEAD."""
    if not {line.text for line in weave}.issuperset(new):
        return None
    changes = _closest_changes(weave, new)
    choice = [_is_made_by(line, changes) for line in weave]
    return choice if [line.text for line in compress(weave, choice)] == new else None


def _closest_changes(weave: list[WovenLine], wanted: list[bytes]) -> set[int]:
    """Returns the changes that make the file most like `wanted`, by taking or leaving one at a time."""
    touched: dict[int, list[WovenLine]] = defaultdict(list)
    for line in weave:
        for flip in filter(None, line.flips):
            touched[flip].append(line)
    chosen, missing = {0}, Counter(wanted)
    missing.subtract(line.text for line in weave if line.is_in(0))
    copies = Counter(line.text for line in weave)  # a rare line says more than a bracket does
    improved = True
    while improved:
        improved = False
        for number in sorted(touched):
            other, gain = chosen ^ {number}, Counter[bytes]()
            for line in touched[number]:
                gain[line.text] += _is_made_by(line, other) - _is_made_by(line, chosen)
            nearer = {text: abs(missing[text]) - abs(missing[text] - more) for text, more in gain.items()}
            if sum(by / copies[text] ** 2 for text, by in nearer.items()) > 1e-9:
                missing.subtract(gain)
                chosen, improved = other, True
    return chosen


def _is_made_by(line: WovenLine, changes: Collection[int]) -> bool:
    return line.is_in(max((flip for flip in line.flips if flip in changes), default=-1))


def _fill_gap(gone: list[WovenLine], added: list[bytes], version: int, source: int) -> list[WovenLine]:
    """Weaves the lines between two that were kept. Those that come back are the lines that they were."""
    filled: list[WovenLine] = []
    last_gone = last_added = 0
    blocks = SequenceMatcher(None, [line.text for line in gone], added).get_matching_blocks()
    for at_gone, at_added, size in blocks:
        # A lone bracket or blank line is alike by chance.
        if 0 < size < len(added) and not any(map(words_of, added[at_added : at_added + size])):
            continue
        filled += _replace(gone[last_gone:at_gone], added[last_added:at_added], version, source)
        filled += [_with_state(line, True, version) for line in gone[at_gone : at_gone + size]]
        last_gone, last_added = at_gone + size, at_added + size
    return filled


def _replace(gone: list[WovenLine], added: list[bytes], version: int, source: int) -> list[WovenLine]:
    """Puts new lines after the old. If each is a rewrite of one old line, it goes right after that line."""
    rewritten = [line for line in gone if line.is_in(source)]
    in_pairs = len(rewritten) == len(added) and all(
        words_of(line.text)[:1] == words_of(text)[:1] for line, text in zip(rewritten, added, strict=True)
    )
    new, filled = (WovenLine(text, (version,)) for text in added), []
    for line in gone:
        filled.append(_with_state(line, False, version))
        if in_pairs and line.is_in(source):
            filled.append(next(new))
    return [*filled, *new]


def _with_state(line: WovenLine, present: bool, version: int) -> WovenLine:
    return line if len(line.flips) % 2 == present else WovenLine(line.text, (*line.flips, version))

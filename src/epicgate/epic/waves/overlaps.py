"""Finds which of many glob lists overlap. The exact test is slow, so few pairs reach it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from itertools import takewhile
from operator import and_, or_
from typing import NamedTuple

from epicgate.config.globs import (
    ANY,
    GLOBSTAR,
    STAR,
    Globs,
    Segments,
    example,
    is_wild,
    literal_prefix,
    segment_regex,
)
from epicgate.config.overlap import shared_path
from epicgate.epic.waves.schedule import Jobs, members

IsFolder = Callable[[str], bool]
_WILDCARD = re.compile(f"[{STAR}{ANY}]")
_STRETCH = 128


def overlapping(lists: Sequence[Sequence[str]], is_folder: IsFolder) -> list[Jobs]:
    """Returns, for each list, the set of other lists that can match one of its paths."""
    owners_of: dict[tuple[str, ...], Jobs] = defaultdict(int)
    for index, patterns in enumerate(lists):
        exclusions = [pattern for pattern in patterns if pattern.startswith("!")]
        for pattern in patterns:
            if not pattern.startswith("!"):
                owners_of[pattern, *exclusions] |= 1 << index
    globs, owners = [Globs(patterns) for patterns in owners_of], list(owners_of.values())
    shapes = [(index, segments) for index, each in enumerate(globs) for segments in each.included]
    folders = {name for _, segments in shapes for name in segments[:-1]}
    kinds = [_kind(segments, globs[index], folders, is_folder) for index, segments in shapes]
    possible, certain = _candidates([segments for _, segments in shapes], kinds), _decided(kinds)
    clashes = [0] * len(lists)
    owners_among = _union([owners[index] for index, _ in shapes])

    def note(holders: Jobs, others: Jobs) -> None:
        for index in members(holders):
            clashes[index] |= others

    for shape, (index, _) in enumerate(shapes):
        note(owners[index], owners_among(possible[shape] & certain[shape]))
    outlines = [_Outline(each) for each in globs]
    for shape, (one, _) in enumerate(shapes):
        undecided = possible[shape] & ~certain[shape] & (2 << shape) - 1
        known = reduce(and_, (clashes[index] | 1 << index for index in members(owners[one])))
        for other in {shapes[each][0] for each in members(undecided)}:
            if owners[other] & ~known and outlines[one].meets(outlines[other], is_folder):
                note(owners[one], owners[other])
                note(owners[other], owners[one])
    return [others & ~(1 << index) for index, others in enumerate(clashes)]


def _union(sets: Sequence[Jobs]) -> Callable[[Jobs], Jobs]:
    """Returns a function that unites the chosen sets. Choices are much alike, so it caches each stretch."""

    @cache
    def stretch(start: int, chosen: Jobs) -> Jobs:
        return reduce(or_, (sets[start + each] for each in members(chosen)), 0)

    def unite(chosen: Jobs) -> Jobs:
        starts = range(0, chosen.bit_length(), _STRETCH)
        return reduce(or_, (stretch(start, chosen >> start & (1 << _STRETCH) - 1) for start in starts), 0)

    return unite


class _Outline:
    """Settles most pairs of globs cheaply: by a path that both plainly match, or by an exclusion."""

    def __init__(self, globs: Globs) -> None:
        segments = globs.included[0]
        self.globs = globs
        self.names = example(segments).split("/")
        self.fixed = len(list(takewhile(GLOBSTAR.__ne__, segments)))
        plain = len(list(takewhile(lambda name: not is_wild(name), segments)))
        if plain == len(segments) and "." in segments[-1][1:]:
            plain -= 1  # a file
        self.folder = self.names[: plain or -1]
        # `!b/` excludes what is in the folder b, and not a file of that name.
        self.roots = [
            literal_prefix(each) + ("/" if any(map(is_wild, each)) else "") for each in globs.included
        ]
        whole = (each for each in globs.excluded if not any(map(is_wild, each[:-1])))
        self.excluded = tuple(
            f"{literal_prefix(each)}/" for each in whole if each[-1] == GLOBSTAR or not is_wild(each[-1])
        )

    def meets(self, other: "_Outline", is_folder: IsFolder) -> bool:
        if self._excludes(other) or other._excludes(self):
            return False
        for path in self._guesses(other):
            if self.globs.matches(path) and other.globs.matches(path):
                return True
        return shared_path(self.globs, other.globs, is_folder) is not None

    def _excludes(self, other: "_Outline") -> bool:
        return bool(self.excluded) and all(root.startswith(self.excluded) for root in other.roots)

    def _guesses(self, other: "_Outline") -> Iterator[str]:
        for one, two in ((self, other), (other, self)):
            yield "/".join(one.folder + two.names[min(len(one.folder), two.fixed) :])
        yield "/".join(self.names)
        yield "/".join(other.names)
        yield "/".join(self.names) + other.names[-1]


class _Depth(NamedTuple):
    """Describes how deep the paths are that one pattern matches."""

    least: int
    gaps: int  # the places where any number of folders fit
    is_file: bool  # its last name is the last of each path
    sure: bool  # it has no `?`, no exclusion, and no last name that is a folder only beside some patterns


def _kind(segments: Segments, globs: Globs, folders: set[str], is_folder: IsFolder) -> _Depth:
    name, gaps = segments[-1], segments.count(GLOBSTAR)
    folder = not is_wild(name) and ("." not in name[1:] or is_folder("/".join(segments)))
    is_file = is_wild(name) or not (folder or name in folders)
    sure = (folder or is_file) and not globs.excluded and ANY not in "".join(segments)
    return _Depth(len(segments) - gaps + (name == GLOBSTAR), gaps + folder, is_file, sure)


def _candidates(shapes: Sequence[Segments], kinds: Sequence[_Depth]) -> list[Jobs]:
    """Returns, for each shape (a pattern split at its slashes), the shapes that it might overlap.

    It rules out those that ask for a different name at one depth, counted from either end.
    """
    depths: dict[int, dict[str, Jobs]] = defaultdict(lambda: defaultdict(int))
    for shape, segments in enumerate(shapes):
        for depth, name in enumerate(takewhile(GLOBSTAR.__ne__, segments)):
            depths[depth][name] |= 1 << shape
        if kinds[shape].is_file:
            for depth, name in enumerate(takewhile(GLOBSTAR.__ne__, reversed(segments))):
                depths[~depth][name] |= 1 << shape
    possible = [(1 << len(shapes)) - 1] * len(shapes)
    for names in depths.values():
        asking = sum(names.values())
        for name, agreeing in _agreeing(names).items():
            for shape in members(names[name]):
                possible[shape] &= agreeing | ~asking
    return possible


def _decided(kinds: Sequence[_Depth]) -> list[Jobs]:
    """Returns, for each shape, those that it surely overlaps if their names agree from both ends."""
    alike: dict[_Depth, Jobs] = defaultdict(int)
    for shape, kind in enumerate(kinds):
        alike[kind] |= 1 << shape

    def fits(one: _Depth, other: _Depth) -> bool:
        rigid, loose = sorted((one, other), key=lambda kind: kind.gaps)
        if rigid.gaps:  # each has room for the other's middle
            return True
        return (
            loose.least == rigid.least if not loose.gaps else loose.gaps == 1 and loose.least <= rigid.least
        )

    decided = {
        one: sum(shapes for other, shapes in alike.items() if one.sure and other.sure and fits(one, other))
        for one in alike
    }
    return [decided[kind] for kind in kinds]


def _agreeing(names: dict[str, Jobs]) -> dict[str, Jobs]:
    """Maps each name to the shapes whose name can be the same. It is exact, but for names with a `?`."""
    by_ends: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name in filter(is_wild, names):
        head, *_, tail = _WILDCARD.split(name)
        by_ends[head, tail].append(name)
    plain = [name for name in names if not is_wild(name)]
    shapes = {ends: sum(names[name] for name in wild) for ends, wild in by_ends.items()}
    agreeing = dict(names)
    for (head, tail), wild in by_ends.items():
        # Two stars can each take up the other's middle.
        others = sum(
            theirs
            for (other_head, other_tail), theirs in shapes.items()
            if (other_head.startswith(head) or head.startswith(other_head))
            and (other_tail.endswith(tail) or tail.endswith(other_tail))
        )
        framed = [name for name in plain if name.startswith(head) and name.endswith(tail)]
        for name in wild:
            agreeing[name] |= others
            for matched in (
                filter(re.compile(segment_regex(name), re.DOTALL).fullmatch, framed) if framed else ()
            ):
                agreeing[name] |= names[matched]
                agreeing[matched] |= names[name]
    return agreeing

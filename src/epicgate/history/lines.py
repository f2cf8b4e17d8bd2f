"""Describes a line's history, and one change to a file as hunks of such lines."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from epicgate.history.log import EDITS, Version
from epicgate.history.weave import WovenLine, words_of

Cards = frozenset[str]
Owners = frozenset[Cards]  # for each piece of work in a line, the cards of which one did it


class LossKind(StrEnum):
    """Says how sure and how grave a loss is."""

    LOST = "lost"  # the card's lines are gone, which stops the seal
    UNSURE = "unsure"  # they are gone, and the card's own worker may have meant that
    ALTERED = "altered"  # someone else changed some of the card's lines


def owners_of(version: Version) -> Owners:
    """Returns whose work the lines are that a change adds or removes."""
    saver = version.saved_by if version.kind not in EDITS else None
    cards = frozenset([saver] if saver else version.authors)
    return frozenset([cards] if cards else [])


class RemovedWork(NamedTuple):
    """Says that a change reversed what these cards had done to a line."""

    number: int
    kind: LossKind
    cards: Cards


class Hunk:
    """Neighbouring lines that one change added or removed."""

    def __init__(self, number: int, version: Version) -> None:
        self.number = number
        self.version = version  # says whose hunk it is
        self.lines: list[Line] = []

    def standing(self) -> "list[Line]":
        """Returns its lines with words that are still as it left them."""
        return [line for line in self.lines if line.words and line.steps and line.steps[-1].hunk is self]


class LineStep(NamedTuple):
    """Says that a hunk added or removed a line, and whose work that state of the line is."""

    hunk: Hunk
    present: bool
    owners: Owners
    retracted_by: Owners = frozenset()  # it took back their own step, which matters if that is committed


class Line:
    """A line that some change added or removed. A change that lost it is not among its steps."""

    def __init__(self, place: int, woven: WovenLine) -> None:
        self.place = place
        self.woven = woven
        self.words = tuple(words_of(woven.text))
        self.steps: list[LineStep] = []
        self.undone: list[LineStep] = []  # the steps that were taken back, for a redo
        self.removed: RemovedWork | None = None
        self.given_up = False  # its last change was a loss, which the card accepted

    @property
    def lost(self) -> bool:
        return self.removed is not None and self.removed.kind == LossKind.LOST

    @property
    def owners(self) -> Owners:
        return self.steps[-1].owners if self.steps else frozenset()


class LineChanges:
    """The lines in which one version of a file differs from the one before."""

    def __init__(self, weave: Sequence[WovenLine], number: int, version: Version, lines: list[Line]) -> None:
        self._weave = weave
        self.number = number
        self.version = version
        self.lines = lines
        self.new = [line for line in lines if self.is_new(line)]
        self.hunks: dict[Line, Hunk] = {}
        self.beside: dict[Line, list[Line]] = {}  # for each line, the new lines with words at its place
        self._indexes: dict[int, dict[bytes, list[Line]]] = {}
        hunk, last = Hunk(number, version), None
        beside: list[Line] = []
        for line in lines:
            between = range(last.place + 1, line.place) if last else range(0)
            if any(weave[place].is_in(number) for place in between):
                hunk, beside = Hunk(number, version), []
            elif last and self.is_new(last) and not self.adds(line):  # the next pair of old and new
                hunk = Hunk(number, version)
            hunk.lines.append(line)
            if line.words and self.is_new(line):
                beside.append(line)
            self.hunks[line], self.beside[line], last = hunk, beside, line

    def adds(self, line: Line) -> bool:
        return line.woven.is_in(self.number)

    def is_new(self, line: Line) -> bool:
        return line.woven.flips[0] == self.number

    def keeps_words(self, lines: Iterable[Line]) -> bool:
        """Says whether the change only lays these lines out or sorts them, as a formatter does."""
        words = Counter[bytes]()
        for line in lines:
            (words.update if self.adds(line) else words.subtract)(line.words)
        return not any(words.values())

    @property
    def is_step_back(self) -> bool:
        """Says whether it brought no new line, and was no agent's edit of some lines only."""
        return not self.new and (
            self.version.kind not in EDITS or self.version.entry == self.version.committed
        )

    @cached_property
    def replaces_everything(self) -> bool:
        """Says whether it overwrote or deleted the file, keeping no line with words."""
        earlier = (line for line in self._weave if line.is_in(self.number - 1) or line.is_in(0))
        kept = (line.is_in(self.number) for line in earlier if words_of(line.text))
        return next(kept, True) is False and not any(kept)

    @cached_property
    def copies_before(self) -> Counter[bytes]:
        """Counts the lines, stripped, of the version before."""
        return Counter(line.text.strip() for line in self._weave if line.is_in(self.number - 1))

    def heirs(self, line: Line) -> list[Line]:
        """Returns the new lines that still say what a removed line did: it was extended, moved or wrapped."""
        if self.adds(line) or not line.words:
            return []
        words, near = set(line.words), self._by_word(self.beside[line])
        rarest = min((near.get(word, []) for word in words), key=len)
        if extended := [other for other in rarest if words.issubset(other.words)]:
            return [min(extended, key=lambda other: len(other.words))]
        if moved := self._new_by_words.get(line.words):
            return moved
        if not rarest:
            return []
        nearest = (min(near[word], key=lambda other: abs(other.place - rarest[0].place)) for word in words)
        return list(dict.fromkeys(nearest))

    def _by_word(self, lines: list[Line]) -> dict[bytes, list[Line]]:
        if id(lines) not in self._indexes:
            index = self._indexes[id(lines)] = {}
            for line in lines:
                for word in set(line.words):
                    index.setdefault(word, []).append(line)
        return self._indexes[id(lines)]

    @cached_property
    def _new_by_words(self) -> dict[tuple[bytes, ...], list[Line]]:
        found = defaultdict(list)
        for line in self.new:
            found[line.words].append(line)
        return found

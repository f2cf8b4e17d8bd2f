"""This module follows each line of a shared file through its edits: whose it is, and whether it was lost."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from epicgate.epic.losses.judge import LossKind
from epicgate.epic.shared.edits import Cards, SharedEdit
from epicgate.epic.shared.weave import WovenLine, words_of
from epicgate.state.journal import How

_ALIKE = 0.8  # a line that is this much like another is a fix of it
_MOST_COMPARED = 200

Holders = frozenset[Cards]  # for each piece of work in a line, the cards of which one did it


class LineChange(NamedTuple):
    """Records that an edit added or removed a line, and whose work that state of the line is."""

    edit: int
    present: bool
    holders: Holders


class Damage(NamedTuple):
    """Records that an edit reversed what these cards had done to a line."""

    edit: int
    harm: LossKind
    cards: Cards


class Line:
    """A line has the changes that stand. One that lost another card's work is not among them."""

    def __init__(self, woven: WovenLine) -> None:
        self.woven = woven
        self.text = woven.text
        self.present = len(woven.flips) % 2 == 1
        self.changes = [LineChange(0, True, frozenset())] if woven.flips[0] == 0 else []
        self.damage: Damage | None = None
        self.lost_in: list[int] = []  # each edit that lost it, even if it has come back since
        self.given_up = False  # its last change was a loss, which the card accepted

    @property
    def lost(self) -> bool:
        return self.damage is not None and self.damage.harm == LossKind.LOST

    @property
    def holders(self) -> Holders:
        return self.changes[-1].holders if self.changes else frozenset()


def traced(weave: Sequence[WovenLine], edits: Sequence[SharedEdit]) -> list[Line]:
    """Returns each line with its history."""
    lines = list(map(Line, weave))
    flipped: dict[int, list[int]] = defaultdict(list)
    for place, woven in enumerate(weave):
        for number in woven.flips:
            flipped[number].append(place)
    for number in range(1, len(edits)):
        _EditReader(lines, number, edits, flipped[number]).apply()
    return lines


def replaced_everything(lines: Sequence[Line], number: int) -> bool:
    """Says whether an edit overwrote or deleted the file, keeping nothing that it said or began with."""
    earlier = (line for line in lines if line.woven.is_in(number - 1) or line.woven.is_in(0))
    verdicts = (line.woven.is_in(number) for line in earlier if words_of(line.text))
    return next(verdicts, True) is False and not any(verdicts)


class _EditReader:
    """Applies one edit to the lines' histories."""

    def __init__(
        self, lines: list[Line], number: int, edits: Sequence[SharedEdit], places: list[int]
    ) -> None:
        self._lines = lines
        self._number = number
        self._edit = edits[number]
        self._places = places
        self._edits = edits
        self._inherited: dict[int, Holders] = defaultdict(frozenset)
        self._added: dict[tuple[bytes, ...], list[int]] = defaultdict(list)
        for place in filter(self._is_new, places):
            self._added[tuple(words_of(lines[place].text))].append(place)
        edit = self._edit
        self._wholesale = not edit.seen and (edit.from_head or replaced_everything(lines, number))
        # A wipe writes nothing new, and must not pass for the work of a program that happened to be running.
        self._running = edit.running if self._added and not self._wholesale else frozenset()

    def apply(self) -> None:
        standing = [place for place in self._places if not self._lines[place].lost]
        damages = {place: self._damage(place) for place in standing}
        # Blank lines and brackets are lost only along with a line that says something.
        real = {damage for place, damage in damages.items() if words_of(self._lines[place].text)}
        holders = self._holders()
        for place in self._places:
            line, damage = self._lines[place], damages.get(place)
            line.damage = damage if damage in real else None
            line.lost_in += [self._number] * line.lost
            line.given_up = place in damages and any(cards & self._accepting(line) for cards in line.holders)
            if place in damages and not line.lost:
                self._record(line, holders | self._inherited[place])

    def _record(self, line: Line, holders: Holders) -> None:
        if self._edit.how == How.RESTORED and line.changes:
            holders = line.changes[-2].holders if len(line.changes) > 1 else frozenset()
            # Taking back a stranger's change is no work of the card that it was done for.
            if not line.holders and not self._edits[line.changes[-1].edit].seen:
                line.changes.pop()
                return
        line.changes.append(LineChange(self._number, line.woven.is_in(self._number), holders))

    def _holders(self) -> Holders:
        """Returns whose work this edit is. What the hook did not see is not that of a card that has it."""
        edit = self._edit
        cards = edit.cards if edit.seen else edit.unhooked | self._running
        return frozenset([cards] if cards and not self._wholesale else [])

    def _accepting(self, line: Line) -> Cards:
        """Returns the cards that accepted their losses while the line was as this edit left it."""
        until = next((flip for flip in line.woven.flips if flip > self._number), None)
        return Cards().union(*(each.accepted_by for each in self._edits[self._number : until]))

    def _damage(self, place: int) -> Damage | None:
        line, edit = self._lines[place], self._edit
        if not line.holders:
            return None
        content = self._accepting(line) | (edit.cards if edit.seen else frozenset())
        harmed = frozenset(cards for cards in line.holders if cards.isdisjoint(content))
        if not harmed or edit.how == How.RESTORED:
            return None
        removed = not line.woven.is_in(self._number)
        near = self._replacements(place) if removed else []
        heirs = self._keepers(line, near) if removed else []
        cards = frozenset().union(*harmed)
        # Of two programs, one may have written from a stale read.
        suspects = edit.unhooked | (self._running if len(self._running) == 1 else frozenset())
        may_be_own = not edit.seen and all(each & suspects for each in harmed)
        fixed = not heirs and not edit.seen and self._is_fix(line, near)
        for heir in heirs or (near if fixed or edit.ours else ()):
            self._inherited[heir] |= harmed
        if edit.ours and edit.from_head and not heirs:  # a wipe may have come while the tool ran
            return Damage(self._number, LossKind.UNSURE, cards)
        if heirs or edit.ours or (fixed and may_be_own):
            return None
        return Damage(
            self._number,
            LossKind.ALTERED if fixed else LossKind.UNSURE if may_be_own else LossKind.LOST,
            cards,
        )

    def _keepers(self, line: Line, near: list[int]) -> list[int]:
        """Returns the new lines that still say what this one did: it was moved, extended or wrapped."""
        words = words_of(line.text)
        if not words:
            return []
        if moved := self._added.get(tuple(words)):
            return moved
        said = {place: words_of(self._lines[place].text) for place in near}
        for place, theirs in said.items():
            rest = iter(theirs)
            if all(word in rest for word in words):
                return [place]
        together = b" ".join(word for theirs in said.values() for word in theirs)
        return near if b" %s " % b" ".join(words) in b" %s " % together else []

    def _is_fix(self, line: Line, near: list[int]) -> bool:
        """Says whether new text took the line's place, and is like it or leaves the card's other lines."""
        if any(
            SequenceMatcher(None, line.text[:500], self._lines[p].text[:500]).ratio() >= _ALIKE for p in near
        ):
            return True
        others = (other for other in self._lines if other.holders & line.holders and words_of(other.text))
        return bool(near) and any(other.woven.is_in(self._number) for other in others)

    def _replacements(self, place: int) -> list[int]:
        """Returns the new lines of the hunk that removed this one."""
        found = []
        for side in (range(place - 1, -1, -1), range(place + 1, len(self._lines))):
            for other in side:
                woven = self._lines[other].woven
                if woven.is_in(self._number - 1) and woven.is_in(self._number):
                    break
                found += [other] if self._is_new(other) else []
        return sorted(found)[:_MOST_COMPARED]

    def _is_new(self, place: int) -> bool:
        return self._lines[place].woven.flips[0] == self._number

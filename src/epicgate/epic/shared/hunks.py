"""This module builds a shared file with only some cards' hunks. It reads and writes nothing."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import compress, groupby, pairwise
from typing import NamedTuple

from epicgate.epic.losses.judge import LossKind
from epicgate.epic.shared.authorship import Damage, Line, LineChange, replaced_everything
from epicgate.epic.shared.edits import SharedEdit
from epicgate.epic.shared.subsets import Steps, edits_in, is_made_by
from epicgate.epic.shared.weave import joined, words_of

Choice = list[bool]  # for each line that the file ever had, whether it is in


class Pending(NamedTuple):
    """Tells the edits that HEAD holds from those that it lacks."""

    committed: set[int]
    edits: list[SharedEdit]  # those that make the file differ from HEAD


class CommitSides(NamedTuple):
    """Holds two versions of a file whose difference is one card's uncommitted hunks."""

    without: bytes
    with_card: bytes
    built_on: bool  # the card changed lines that someone else has yet to commit


class Hunks:
    """Answers questions about one shared file, from its lines and edits."""

    def __init__(self, lines: Sequence[Line], edits: Sequence[SharedEdit]) -> None:
        self.edits = edits
        self._lines = lines
        self._changed = [line for line in lines if line.woven.flips != [0]]
        self._net = {line: self._uncancelled(line.changes) for line in self._changed}

    def has_hunk_of(self, card: str, certain: bool | None = None) -> bool:
        """Says whether the card has or may have a hunk in the file. `certain` asks about one kind only."""
        edits = (self.edits[change.edit] for changes in self._net.values() for change in changes)
        return any(card in edit.cards and certain in (None, edit.certain) for edit in edits)

    def text(self, choice: Choice) -> bytes:
        return joined(line.text for line in compress(self._lines, choice))

    def without(
        self, cards: Collection[str], certain_only: bool = False, besides: Collection[int] = ()
    ) -> Choice:
        """Chooses the lines of the file without these cards' hunks, `besides` those of some edits.

        A hunk stays if another card may have written it, or has changed its lines since.
        """
        kept = self._kept(cards, certain_only, besides)
        return [
            line.present if line.lost or line not in self._net else _state(self._net[line], kept)
            for line in self._lines
        ]

    def reversing(self, number: int) -> Choice:
        """Chooses the lines of the file with one edit taken back, where no later edit has changed them."""
        return [line.present != (line.woven.flips[-1] == number) for line in self._lines]

    def builders(self, card: str) -> set[str] | None:
        """Returns the cards whose changes hold this card's hunks in place, or None if none is held."""
        if not (held := self._edits_of(card) & self._kept([card], True)):
            return None
        later = (changes[-1].edit for changes in self._net.values() if any(c.edit in held for c in changes))
        return {other for number in later for other in self.edits[number].cards} - {card}

    def pending(self, head: Sequence[bytes]) -> Pending:
        """Works out which edits are still to be committed, given the file's lines in HEAD."""
        # It goes by HEAD's lines and not by a record, since anyone may commit, amend or reset.
        committed = edits_in([(line.text, _steps(line.changes)) for line in self._lines], head)
        surplus = Counter(line.text for line in self._lines if line.present)
        surplus.subtract(head)
        numbers = {
            line.changes[-1].edit
            for line in self._changed
            if line.changes and not line.lost
            if line.present != _state(line.changes, committed)
            or (words_of(line.text) and surplus[line.text] * (1 if line.present else -1) > 0)
        }
        return Pending(committed, [self.edits[number] for number in sorted(numbers - {0})])

    def commit_sides(self, card: str, pending: Pending) -> CommitSides:
        """Splits the card's uncommitted hunks from the rest."""
        committed, ours = pending.committed, self._edits_of(card)
        after = (
            line.text
            for line in self._lines
            if _state(line.changes, committed if line.lost else committed | ours)
        )
        return CommitSides(
            joined(line.text for line in self._lines if _state(line.changes, committed)),
            joined(after),
            bool(self._with_earlier(ours - committed) - ours - committed),
        )

    def harms(self) -> dict[str, Damage]:
        """Returns the worst that has befallen each card's lines."""
        found = [line.damage for line in self._changed if line.damage]
        worst_last = sorted(found, key=lambda damage: -list(LossKind).index(damage.harm))
        return {card: damage for damage in worst_last for card in sorted(damage.cards)}

    def recovered(self, card: str) -> Choice:
        """Chooses the lines with the card's lost work back, and all else that went in the same wipe."""
        harms = {
            line: line.damage.harm for line in self._changed if line.damage and card in line.damage.cards
        }
        # A hand fix is taken back only if it is all there is, and then the fixed line stays beside it.
        flipped = {line for line, harm in harms.items() if harm != LossKind.ALTERED} or set(harms)
        strangers = {line.woven.flips[-1] for line in flipped if not self.edits[line.woven.flips[-1]].seen}
        overwrites = self._overwrites()
        wrecks = overwrites | (strangers - {line.woven.flips[0] for line in self._changed})
        for number in strangers - wrecks:
            flipped.update(self._brackets_beside(flipped, number))
        for line in self._changed:
            stands = line.given_up or (line.holders and line.changes[-1].edit not in wrecks)
            # Another card's lost line waits for its own recovery, unless the whole file has to come back.
            if line.damage.edit in overwrites if line.damage else not stands:
                last = max(set(line.woven.flips) - wrecks, default=-1)
                flipped.update([line] if line.woven.is_in(last) != line.present else [])
        return [line.present != (line in flipped) for line in self._lines]

    def _overwrites(self) -> set[int]:
        """Returns the strangers' edits that replaced the whole file, and lost work or came after a loss."""
        harmful = {number for line in self._changed for number in line.lost_in}
        first = min((line.woven.flips[-1] for line in self._changed if line.lost), default=len(self.edits))
        harmful.update(line.damage.edit for line in self._changed if line.damage)
        return {
            number
            for number in harmful.union(range(first, len(self.edits)))
            if not self.edits[number].seen and replaced_everything(self._lines, number)
        }

    def _brackets_beside(self, lost: set[Line], number: int) -> list[Line]:
        """Returns the wordless lines that an edit removed with these: a diff cannot tell like ones apart."""
        before = (line for line in self._lines if line.woven.is_in(number - 1))
        runs = [
            list(run) for gone, run in groupby(before, lambda line: line.woven.flips[-1] == number) if gone
        ]
        beside = (line for run in runs if not lost.isdisjoint(run) for line in run)
        return [line for line in beside if not words_of(line.text) and not (line.damage or line.given_up)]

    def _edits_of(self, card: str) -> set[int]:
        return {number for number, edit in enumerate(self.edits) if edit.certain and edit.cards == {card}}

    def _kept(self, cards: Collection[str], certain_only: bool, besides: Collection[int] = ()) -> set[int]:
        return self._with_earlier(
            number
            for number, edit in enumerate(self.edits)
            if number in besides
            or not (edit.cards and edit.cards.issubset(cards))
            or (certain_only and not edit.certain)
        )

    def _with_earlier(self, numbers: Iterable[int]) -> set[int]:
        """Adds the edits whose lines these edits changed, since those make no sense apart."""
        earlier: dict[int, set[int]] = defaultdict(set)
        for changes in self._net.values():
            for before, after in pairwise(changes):
                earlier[after.edit].add(before.edit)
        found = set(numbers)
        for number in range(len(self.edits) - 1, 0, -1):
            if number in found:
                found |= earlier[number]
        return found

    def _uncancelled(self, changes: Sequence[LineChange]) -> list[LineChange]:
        """Leaves out each change that its own author took back."""
        left: list[LineChange] = []
        for change in changes:
            edit = self.edits[change.edit]
            last = self.edits[left[-1].edit] if left and left[-1].edit else None
            if last and (last.cards, last.seen) == (edit.cards, edit.seen):
                left.pop()
            else:
                left.append(change)
        return left


def _state(changes: Sequence[LineChange], edits: Collection[int]) -> bool:
    return is_made_by(_steps(changes), edits)


def _steps(changes: Sequence[LineChange]) -> Steps:
    return [(change.edit, change.present) for change in changes]

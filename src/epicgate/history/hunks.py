"""Follows each line of a file through its versions, and chooses lines by whose they are. It does no I/O."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from epicgate.history.lines import Hunk, Line, LineChanges, LineStep, LossKind, Owners, RemovedWork, owners_of
from epicgate.history.log import EDITS, REWRITES, Kind, Version
from epicgate.history.losses import LossFinder, ReadLines
from epicgate.history.weave import ORIGINAL, Choice, WovenLine

Chooser = Callable[[Version], bool]  # picks changes by who made them


class ChosenLines(NamedTuple):
    """Some lines of a file, and the changes that could not be kept apart from them."""

    choice: Choice
    entangled: list[Version]


class Hunks:
    """Knows whose each line of one file is.

    Version 0 is the file in the epic's base commit, and version 1 the file on disk when the epic began.
    """

    def __init__(self, weave: Sequence[WovenLine], versions: Sequence[Version], read: ReadLines) -> None:
        self.weave = weave
        self.versions = versions
        self._lines = [Line(place, woven) for place, woven in enumerate(weave) if woven.flips != ORIGINAL]
        self._changes: dict[int, LineChanges] = {}
        self._harmful: set[int] = set()  # the changes that lost work, even if it has come back since
        flipped: dict[int, list[Line]] = defaultdict(list)
        for line in self._lines:
            for number in line.woven.flips:
                flipped[number].append(line)
        for number, version in enumerate(versions):
            if version.kind == Kind.FORGET:
                self._forget(version.authors)
            elif number and flipped[number]:
                self._changes[number] = LineChanges(weave, number, version, flipped[number])
                self._apply(self._changes[number], read)

    def standing(self) -> list[Version]:
        """Returns the changes of which something is left in the file, oldest first."""
        changed = (line for line in self._lines if not line.lost and (line.owners or len(line.steps) % 2))
        hunks = {step.hunk for line in changed for step in line.steps}
        return _versions_of(hunks)

    def removed_work(self) -> dict[str, RemovedWork]:
        """Returns the worst that has happened to each card's lines."""
        found = {line.removed for line in self._lines if line.removed}
        worst_last = sorted(found, key=lambda each: (-list(LossKind).index(each.kind), -each.number))
        return {card: each for each in worst_last for card in sorted(each.cards)}

    def without(self, unwanted: Chooser) -> ChosenLines:
        """Chooses the file less some changes. A hunk stays if one that stays has changed its lines.

        `entangled` lists the changes that hold such a hunk in place.
        """
        hunks = {step.hunk for line in self._lines for step in line.steps}
        wanted = {hunk for hunk in hunks if not unwanted(hunk.version)}
        kept = self._with_earlier(wanted)
        choice = self._present()
        for line in self._lines:
            if not line.lost:
                states = (step.present for step in reversed(line.steps) if step.hunk in kept)
                choice[line.place] = next(states, line.woven.is_in(0))
        holding = (
            later for earlier, later in self._built_on() if earlier in kept - wanted and later in wanted
        )
        return ChosenLines(choice, _versions_of(holding))

    def on_top(self, base: Choice, wanted: Chooser) -> ChosenLines:
        """Chooses the lines of `base` with some changes made to them.

        `entangled` lists other changes that had to come along, since a wanted one rewrote their lines.
        """
        hunks = {step.hunk for line in self._lines for step in (*line.steps, *line.undone)}
        added = {hunk: [line for line in hunk.lines if line.woven.is_in(hunk.number)] for hunk in hunks}
        in_base = self._with_earlier(
            h for h in hunks if any(base[line.place] for line in added[h] if line.words)
        )
        chosen = {hunk for hunk in hunks if wanted(hunk.version)}
        # A line that merely was added needs nothing to come along. One that replaced others does.
        needed = {hunk for hunk in self._with_earlier(chosen) - in_base if len(added[hunk]) < len(hunk.lines)}
        choice = list(base)
        for line in self._lines:
            if line.lost:
                continue
            if line.undone and line.undone[-1].hunk in chosen:
                choice[line.place] = line.woven.is_in(len(self.versions))
            for step in reversed(line.steps):
                if step.hunk in chosen or step.hunk in needed:
                    choice[line.place] = step.present
                elif step.hunk not in in_base and added[step.hunk]:
                    continue
                break
        return ChosenLines(choice, _versions_of(needed - chosen))

    def reversing(self, number: int) -> Choice:
        """Chooses the file with one change taken back, where no later one has changed its lines."""
        return [(len(line.flips) % 2 == 1) != (line.flips[-1] == number) for line in self.weave]

    def recovered(self, card: str) -> Choice:
        """Chooses the file with the card's lost lines back, and all else that went in the same wipe."""
        kinds = {
            line: line.removed.kind for line in self._lines if line.removed and card in line.removed.cards
        }
        # A hand fix is taken back only if it is all there is, and then the fixed line stays beside it.
        worst = min(kinds.values(), key=list(LossKind).index, default=None)
        back = {line for line, kind in kinds.items() if kind == worst}
        losing = {line.woven.flips[-1] for line in back}
        first = min(losing, default=len(self.versions))
        # An earlier recovery has dealt with the overwrites before it.
        settled = max((at for at in range(first) if self.versions[at].kind == Kind.RECOVER), default=0)
        suspects = (at for at in self._changes if at >= first or (at > settled and at in self._harmful))
        wipes = {number for number in losing if self._changes[number].is_step_back}
        wipes.update(filter(self._is_overwrite, suspects))
        choice = self._present()
        for line in self._lines:
            # A wipe may have brought back a card's committed line that was lost before.
            last = line.steps[-1] if line.steps and not line.removed else None
            stands = last and (last.owners or last.retracted_by) and last.hunk.number not in wipes
            if line in back:
                choice[line.place] = not choice[line.place]
            elif not (line.given_up or stands):
                choice[line.place] = line.woven.is_in(max(set(line.woven.flips) - wipes, default=-1))
        return choice

    def reverts_pull(self, card: str) -> bool:
        """Says whether the card has taken back all that some pull changed, and kept none of its words."""

        def is_reverted(line: Line, pull: LineChanges) -> bool:
            last = self._changes[line.woven.flips[-1]]
            return (
                last.adds(line) != pull.adds(line) and card in last.version.authors and not last.heirs(line)
            )

        pulls = (change for change in self._changes.values() if change.version.kind == Kind.PULL)
        return any({is_reverted(line, pull) for line in pull.lines if line.words} == {True} for pull in pulls)

    def owners_of(self, places: Collection[int]) -> dict[str, int]:
        """Returns the cards whose work these lines are, each with the id of its newest version there."""
        found: dict[str, int] = {}
        for line in self._lines:
            for card in (card for cards in line.owners for card in cards) if line.place in places else ():
                found[card] = max(found.get(card, 0), line.steps[-1].hunk.version.id)
        return found

    def _present(self) -> Choice:
        return [len(line.flips) % 2 == 1 for line in self.weave]

    def _is_overwrite(self, number: int) -> bool:
        """Says whether a change that nobody was seen to make put another file in this one's place."""
        change = self._changes[number]
        if change.version.kind in (*EDITS, *REWRITES, Kind.PULL):
            return False
        if not change.version.authors:
            return change.replaces_everything or self.versions[number - 1].entry is None
        harmed = number in self._harmful or any(line.removed for line in change.lines)
        return harmed and change.replaces_everything

    def _apply(self, change: LineChanges, read: ReadLines) -> None:
        version = change.version
        found = LossFinder(change, self.versions[: change.number], self._lines, read)
        loses = any(each.kind == LossKind.LOST for each in found.removed.values())
        if loses:
            self._harmful.add(change.number)
        for hunk in set(change.hunks.values()):
            if loses and change.is_step_back:  # a wipe is no work of a card that happened to be at work
                hunk.version = version._replace(authors=(), cards=(), holder=None, saved_by=None)
            elif not version.authors and change.keeps_words(hunk.lines):
                hunk.version = _formatted(hunk) or version
        for line in found.second_thoughts():
            line.removed, hunk = None, Hunk(change.number, version)
            hunk.lines.append(line)
            _take_step(line, LineStep(hunk, change.adds(line), line.owners), version)
        seen_before = any(each.entry == version.entry for each in self.versions[: change.number])
        puts_back = change.is_step_back or seen_before or any(line.lost for line in change.lines)
        for line in change.lines:
            was_lost, line.removed, line.given_up = line.lost, found.removed.get(line), False
            if was_lost or line.lost:
                continue
            if puts_back and line.undone and not (line.steps or line.undone[-1].owners):
                line.steps.append(line.undone.pop())  # a wiped draft is no work of whoever brings it back
            else:
                hunk = change.hunks[line]
                owners = owners_of(hunk.version) | found.inherited.get(line, frozenset())
                _take_step(line, LineStep(hunk, change.adds(line), owners), version)

    def _forget(self, cards: Collection[str]) -> None:
        for line in self._lines:
            if line.removed and not line.removed.cards.isdisjoint(cards):
                if others := line.removed.cards.difference(cards):
                    line.removed = line.removed._replace(cards=others)
                    continue
                self._harmful.discard(line.removed.number)
                if line.lost:
                    line.undone.append(line.steps.pop())
                line.removed, line.given_up = None, True

    def _built_on(self) -> Iterable[tuple[Hunk, Hunk]]:
        """Yields each two hunks of which the second changed a line of the first."""
        return ((a.hunk, b.hunk) for line in self._lines for a, b in pairwise(line.steps))

    def _with_earlier(self, hunks: Iterable[Hunk]) -> set[Hunk]:
        found = set(hunks)
        for earlier, later in sorted(self._built_on(), key=lambda pair: -pair[1].number):
            if later in found:
                found.add(earlier)
        return found


def _take_step(line: Line, step: LineStep, version: Version) -> None:
    """Adds a step to the line's history, unless it only takes the last one back or makes it again."""
    if version.kind in (*REWRITES, Kind.CHECKOUT):
        again = line.undone and version.kind != Kind.UNDO
        by_git = version.kind == Kind.CHECKOUT
        if again and (by_git or set(version.authors) <= {*line.undone[-1].hunk.version.cards}):
            line.steps.append(line.undone.pop())
            return
        if line.steps:
            line.undone.append(line.steps.pop())
            return
    last, new = line.steps[-1] if line.steps else None, step.hunk.version
    old = last.hunk.version if last and not last.retracted_by else None
    if old and not old.id and any(each.woven.flips[0] == step.hunk.number for each in step.hunk.lines):
        old = None  # to rewrite a line from before the epic is to build on it
    if old and (old.authors, old.holder, owners_of(old)) == (new.authors, new.holder, owners_of(new)):
        if not new.authors:
            line.undone.append(line.steps.pop())
            return
        step = step._replace(
            owners=line.steps[-2].owners if line.steps[1:] else Owners(), retracted_by=step.owners
        )
    line.steps.append(step)
    line.undone.clear()


def _formatted(hunk: Hunk) -> Version | None:
    """Returns the change whose lines a formatter's hunk laid out anew, if they are all one card's."""
    earlier = [line.steps[-1].hunk.version for line in hunk.lines if line.steps and line.steps[-1].present]
    earlier = [version for version in earlier if version.authors]
    one_cards = len({version.authors for version in earlier}) == 1
    return earlier[0] if one_cards and hunk.version.holder in (None, earlier[0].holder) else None


def _versions_of(hunks: Iterable[Hunk]) -> list[Version]:
    return sorted({hunk.version for hunk in hunks}, key=lambda version: version.id)

"""Decides whether a change lost a card's work.

A change is judged by who made it: a tool, the card's own worker, a later owner of the file, or anyone else.
Without the hook, a worker may pop an untracked file from a stash and edit it before any command sees it. The
lines that it takes back then count as lost, unless half of the stashed ones are still there.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import takewhile

from epicgate.history.lines import Cards, Hunk, Line, LineChanges, LossKind, Owners, RemovedWork, owners_of
from epicgate.history.log import EDITS, REWRITES, TOOLS, Kind, Version
from epicgate.tree.content import Entry

ReadLines = Callable[[Entry], Counter[bytes]]  # counts a committed file's lines, stripped

_MEANT = (*REWRITES, Kind.PULL, Kind.DISCARD, Kind.CHECKOUT)
_ALIKE = 0.8  # a line that is this much like another is a fix of it
_MOST_COMPARED = 2_500  # pairs of lines; a larger change is no small fix
_SURVIVORS = 1 / 4  # a writer who left this much of a change had seen it
_MANY_LINES = 3  # workers rewrite a line or two all the time


def may_hold_losses(versions: Sequence[Version]) -> bool:
    """Says, without reading any version, whether any of a file's changes could be a loss."""
    authors: set[tuple[str, ...]] = set()
    for version in versions:
        own_edit = version.kind in EDITS and authors == {version.authors}
        if authors and not own_edit and version.kind not in (*_MEANT, Kind.FORGET):
            return True
        if version.authors:
            authors.add(version.authors)
    return False


class LossFinder:
    """Finds what one change does to the cards' lines: which it loses, and which new lines stand for them."""

    def __init__(
        self, change: LineChanges, earlier: Sequence[Version], lines: Collection[Line], read: ReadLines
    ) -> None:
        self._change = change
        self._version = change.version
        self._earlier = earlier
        self._lines = lines
        self._read = read
        self.removed: dict[Line, RemovedWork] = {}
        self.inherited: dict[Line, Owners] = defaultdict(frozenset)
        by_owner: dict[Cards, list[Line]] = defaultdict(list)
        for line in change.lines:
            retracted = line.steps[-1].retracted_by if line.steps and self._is_wipe else frozenset()
            for cards in () if line.lost else line.owners | retracted:
                by_owner[cards].append(line)
        for cards, theirs in by_owner.items():
            if self._version.kind not in EDITS or cards.isdisjoint(self._version.authors):
                self._judge(cards, theirs)

    def second_thoughts(self) -> list[Line]:
        """Returns the lost lines that their own worker took back, after putting the wiped file back unseen.

        It was put back, as by `git stash pop`, if half of the uncommitted lines that went together are here.
        """
        change, version = self._change, self._version
        unseen = version.kind in (Kind.OUTSIDE, Kind.PROGRAM)
        if not (unseen and change.new and any(line.lost for line in change.lines)):
            return []
        committed = self._read(version.committed) if version.committed else Counter()
        by_wipe: dict[int, list[Line]] = defaultdict(list)
        for line in self._lines:
            if line.removed and line.lost:
                by_wipe[line.removed.number].append(line)
        found = []
        for lost in by_wipe.values():
            telling = [
                line in change.hunks
                for line in lost
                if line.words and line.steps[-1].present != (line.woven.text.strip() in committed)
            ]
            if 2 * sum(telling) >= len(telling) > 0:
                found += [line for line in lost if line not in change.hunks]
        return [line for line in found if line.owners == owners_of(version)]

    def _judge(self, cards: Cards, lines: list[Line]) -> None:
        change, version = self._change, self._version
        if version.kind in REWRITES:
            return
        heirs = {line: change.heirs(line) for line in lines}
        gone = [line for line in lines if line.words and not heirs[line] and not self._is_formatting]
        if version.kind in _MEANT:
            verdicts: dict[Hunk, LossKind] = {}
        elif version.kind in TOOLS:
            verdicts = self._by_tool(cards, gone)
        elif not cards.isdisjoint(version.authors):
            verdicts = self._by_own_worker(cards, lines, gone)
        elif version.holder in version.authors:
            verdicts = self._by_later_owner(lines, gone)
        elif self._is_wipe or (self._is_before(cards) and not change.keeps_words(change.lines)):
            verdicts = _all(lines, LossKind.LOST)
        else:
            verdicts = {hunk: self._by_stranger(hunk, each) for hunk, each in _by_hunk(gone).items()}
        for line in lines:
            hunk = line.steps[-1].hunk
            kind = verdicts.get(hunk)
            if kind == LossKind.LOST and not self._is_saved(cards, hunk):
                kind = LossKind.UNSURE if hunk.version.kind == Kind.PROGRAM else None
            if kind and not (kind == LossKind.ALTERED and heirs[line]):
                self._note(line, kind, cards)
            if kind != LossKind.LOST and cards.isdisjoint(version.authors):
                rewritten = line.words and not change.adds(line) and (kind or version.kind in TOOLS)
                for heir in heirs[line] or (change.beside[line][:50] if rewritten else ()):
                    self.inherited[heir] |= {cards}

    def _note(self, line: Line, kind: LossKind, cards: Cards) -> None:
        known = self.removed.get(line)
        if known and known.kind == kind:
            cards |= known.cards
        if not known or known.kind != LossKind.LOST or kind == LossKind.LOST:
            self.removed[line] = RemovedWork(self._change.number, kind, cards)

    def _by_tool(self, cards: Cards, gone: list[Line]) -> dict[Hunk, LossKind]:
        """A tool may rewrite what it declares, but a wipe while it ran must not pass for its work."""
        written = [line for line in gone if line.steps[-1].hunk.version.kind not in TOOLS]
        return _all(written, LossKind.LOST) if self._is_wipe or self._is_before(cards) else {}

    def _by_own_worker(self, cards: Cards, lines: list[Line], gone: list[Line]) -> dict[Hunk, LossKind]:
        """The hook did not see who made the change, and it may be the worker's second thoughts."""
        version = self._version
        hooked, alone = version.kind == Kind.PROGRAM, len(version.authors) == 1 or version.saved_by in cards
        saved = max((at for at, each in enumerate(self._earlier) if each.saved_by in cards), default=0)
        unsaved = saved and all(line.steps[-1].hunk.number > saved for line in lines)
        if unsaved and not hooked and self._earlier[saved].entry == version.entry:  # a sibling saw a slip
            return {}
        if self._is_before(cards) or self._is_wipe:
            return _all(lines, LossKind.LOST)
        if not alone:  # another worker may have written the file from a stale read
            unreplaced = [line for line in gone if not self._is_touched_up([line])]
            return _all(unreplaced, LossKind.LOST if hooked else LossKind.UNSURE)
        added = [line for line in gone if not self._change.adds(line)]
        left = (
            line for line in self._lines if line.words and cards in line.owners and line.steps[-1].present
        )
        takes_all = len(added) >= _MANY_LINES and set(added).issuperset(
            line for line in left if not line.lost
        )
        return _all(gone, LossKind.UNSURE) if takes_all else {}

    def _by_later_owner(self, lines: list[Line], gone: list[Line]) -> dict[Hunk, LossKind]:
        """The file's new owner may rewrite anything. Only a step back from uncommitted work is a loss."""
        change, version = self._change, self._version
        if self._is_wipe:
            return _all(lines, LossKind.LOST)
        if version.kind in EDITS or not (gone and version.entry):
            return {}
        gone = list(filter(self._is_uncommitted, gone))
        hunks = [hunk for hunk, each in _by_hunk(gone).items() if len(each) == len(hunk.standing())]
        nothing_new = version.alone and not any(line.words for line in change.new)
        # As after `git checkout` and then an edit of its own. A rewrite would not bring old lines back.
        rewritten = any(change.beside[line] for line in gone) and not any(map(change.adds, gone))
        work = (line for line in self._lines if line.words and line.owners and not line.lost)
        all_gone = all(line in change.hunks for line in work if self._is_uncommitted(line))
        return dict.fromkeys(hunks, LossKind.LOST) if nothing_new or (all_gone and not rewritten) else {}

    def _by_stranger(self, hunk: Hunk, gone: list[Line]) -> LossKind:
        """New text in a hunk's place is a fix if its writer had seen the hunk, and else a stale write."""
        change = self._change
        if not all(change.beside[line] for line in gone):
            return LossKind.LOST
        by_person = not self._version.authors
        if by_person and self._is_touched_up(gone):
            return LossKind.ALTERED
        # A line that the hunk replaced is as absent from a rival card's stale write as from a fix.
        counts_removed = by_person and not change.replaces_everything
        theirs = [
            line
            for line in self._lines
            if line.words and line.steps and line.steps[-1].hunk.number == hunk.number
            if line.steps[-1].present or counts_removed
        ]
        left = sum(line not in change.hunks for line in theirs)
        return LossKind.ALTERED if left and left >= _SURVIVORS * len(theirs) else LossKind.LOST

    def _is_touched_up(self, gone: list[Line]) -> bool:
        """Says whether each line has a new line in its place that is much like it."""
        beside = self._change.beside
        return sum(len(beside[line]) for line in gone) <= _MOST_COMPARED and all(
            not self._change.adds(line) and any(_alike(line, other) for other in beside[line])
            for line in gone
        )

    def _is_uncommitted(self, line: Line) -> bool:
        """Counts the line's copies, since HEAD may have the same text in another place."""
        text, committed = line.woven.text.strip(), self._version.committed
        more = self._change.copies_before[text] - (self._read(committed)[text] if committed else 0)
        return more > 0 if line.steps[-1].present else more < 0

    def _is_before(self, cards: Cards) -> bool:
        """Says whether the whole file is back as it was before these cards' work."""
        before = [
            each.entry for each in takewhile(lambda each: cards.isdisjoint(each.authors), self._earlier)
        ]
        # To delete a file that an earlier card made is no step back.
        return self._version.entry in (before if self._version.entry else before[-1:])

    def _is_saved(self, cards: Cards, hunk: Hunk) -> bool:
        """A file that no card has saved may be scratch, which a sibling's command happened to see."""
        if hunk.version.kind == Kind.PROGRAM and self._earlier[1].entry:
            return True
        return any(version.saved_by in cards for version in self._earlier)

    @cached_property
    def _is_wipe(self) -> bool:
        """Says whether the file went back to what HEAD held."""
        asked = self._version.committed or self._version.kind not in EDITS
        return bool(asked) and self._version.entry == self._version.committed and not self._change.new

    @cached_property
    def _is_formatting(self) -> bool:
        return self._change.keeps_words(self._change.lines)


def _by_hunk(lines: list[Line]) -> dict[Hunk, list[Line]]:
    found = defaultdict(list)
    for line in lines:
        found[line.steps[-1].hunk].append(line)
    return found


def _all(lines: list[Line], kind: LossKind) -> dict[Hunk, LossKind]:
    return dict.fromkeys(_by_hunk(lines), kind)


def _alike(line: Line, other: Line) -> bool:
    return SequenceMatcher(None, line.woven.text[:500], other.woven.text[:500]).ratio() >= _ALIKE

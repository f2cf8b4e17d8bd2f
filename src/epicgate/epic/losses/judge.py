"""This module decides what is a loss. It replays one file's history, and reads nothing else."""

from collections.abc import Callable
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

from epicgate.epic.losses.lines import Lines, touched_up
from epicgate.state.journal import LOOKS, How, Version
from epicgate.tree.content import Entry

_SURVIVORS = 1 / 4  # a change that leaves less of a card's lines than this has not fixed them
_MANY_LINES = 3


class LossKind(StrEnum):
    """Says how sure and how grave a loss is."""

    LOST = "lost"  # someone else removed the card's lines, which stops the seal
    UNSURE = "unsure"  # they are gone, and whoever held the file may have meant that
    ALTERED = "altered"  # someone else changed some of the card's lines


class Loss(NamedTuple):
    """A loss is a change that took some of a card's saved work out of one file."""

    card: str
    path: str
    kind: LossKind
    saved: Entry | None = None  # the last version that had the work; None if the work was to delete it
    found: Entry | None = None  # what replaced that
    suspect: str | None = None  # the card that held the file, and so may have meant the change
    built_on: bool = False  # whether a card or a command has written the file since


class Stake(NamedTuple):
    """A stake is what one card has done to a file, or a part of that."""

    added: Lines = frozenset()
    removed: Lines = frozenset()
    outdated: frozenset[Entry | None] = frozenset()  # the versions that the work has left behind
    whole: Entry | None = None  # the last version that had all of it
    base: Entry | None = None  # the version before the card's first change


class Setback(NamedTuple):
    """Holds the part of a stake that one change undid, until it is back. A meant one has no loss."""

    card: str
    undone: Stake
    loss: Loss | None


def may_hold_losses(history: list[Version]) -> bool:
    """Says, without reading any version, whether any change to the file could be a loss."""
    seen: set[Entry | None] = set()
    changed = False
    for before, version in pairwise(history):
        seen |= _known_at(before, version)
        if version.entry != before.entry:
            if changed and (version.how in (*LOOKS, How.SAVED) or version.entry in seen):
                return True
            changed = True
    return False


def losses_in(path: str, history: list[Version], lines: Callable[[Entry | None], Lines]) -> list[Loss]:
    """Returns the losses that still stand at the end of an attributed history, oldest first."""
    stakes: dict[str, Stake] = {}
    setbacks: list[Setback] = []
    seen: set[Entry | None] = set()
    for before, version in pairwise(history):
        seen |= _known_at(before, version)
        if version.entry != before.entry:
            old, new = lines(before.entry), lines(version.entry)
            mended = [each for each in setbacks if _is_back(each.undone, version.entry, new)]
            setbacks = [_after(each, version) for each in setbacks if each not in mended]
            for card, stake in stakes.items():
                undone = _undone(stake, before.entry, version.entry, old, new)
                kind = _kind(card, stake, undone, version, old, new) if undone else None
                if mended and kind == LossKind.UNSURE:  # the holder has put earlier work back
                    kind = None
                if undone and (kind or version.card != card):
                    suspect = version.card if kind == LossKind.UNSURE else None
                    loss = Loss(card, path, kind, stake.whole, version.entry, suspect) if kind else None
                    setbacks.append(Setback(card, undone, loss))
                stakes[card] = _left_of(stake, undone, before, version, new - old)
            for card, undone, _ in mended:
                stakes[card] = _regained(stakes[card], undone, version.entry)
            if version.card and version.how not in LOOKS:
                stake = stakes.get(version.card, Stake(base=before.entry))
                stakes[version.card] = _with_own(stake, version.entry, old, new, seen, lines(stake.base))
        if version.how == How.FORGOTTEN:
            setbacks = [each._replace(loss=None) if each.card == version.card else each for each in setbacks]
    return [each.loss for each in setbacks if each.loss]


def _known_at(before: Version, version: Version) -> set[Entry | None]:
    """Returns the versions that came before this one: the last in the tree, and the last committed."""
    return {before.entry, version.committed or before.entry}


def _undone(stake: Stake, before: Entry | None, after: Entry | None, old: Lines, new: Lines) -> Stake | None:
    """Returns the part of the stake that a change takes back, or None if it keeps all of it."""
    undone = stake._replace(added=stake.added & (old - new), removed=stake.removed & (new - old))
    # Work that is no line, such as a mode, an order or an empty file, shows only in the version.
    wiped = before == stake.whole and stake.outdated and (after is None or after in stake.outdated)
    return undone if undone.added or undone.removed or wiped else None


def _kind(card: str, stake: Stake, undone: Stake, by: Version, old: Lines, new: Lines) -> LossKind | None:
    """Returns the kind of loss that the change `by` is to the card, or None if it was meant."""
    if by.how in LOOKS:
        return LossKind.LOST if _is_wiped(stake, undone, by.entry, new - old) else LossKind.ALTERED
    if by.how not in (How.SAVED, How.GENERATED):
        return None
    # Workers rewrite a line or two all the time. That alone is no reason to think of someone else.
    suspicious = by.card == card and (undone.removed or len(old - new) >= _MANY_LINES)
    unsure = by.entry in stake.outdated or (suspicious and _is_wiped(stake, undone, by.entry, new - old))
    return LossKind.UNSURE if unsure else None


def _is_wiped(stake: Stake, undone: Stake, entry: Entry | None, gained: Lines) -> bool:
    """Says whether a change went back to an older version, or left next to none of the card's lines."""
    if entry is None or entry in stake.outdated:
        return True
    if stake.added:
        gone = undone.added - touched_up(undone.added, gained, stake.removed)
        return 1 - len(gone) / len(stake.added) < _SURVIVORS
    return 1 - len(undone.removed) / len(stake.removed) < _SURVIVORS


def _left_of(stake: Stake, undone: Stake | None, before: Version, by: Version, gained: Lines) -> Stake:
    """Returns what a change leaves of a stake."""
    meant = by.how not in LOOKS
    if meant or (before.entry == stake.whole and not undone):
        stake = stake._replace(whole=by.entry)
    if undone is None:
        return stake
    # A formatter's lines stand for those that it rewrote.
    rewritten = gained - stake.removed if by.how == How.GENERATED and undone.added else frozenset()
    stake = stake._replace(
        added=stake.added - undone.added | rewritten, removed=stake.removed - undone.removed
    )
    ended = by.entry in stake.outdated or not (stake.added or stake.removed)
    return stake._replace(outdated=frozenset()) if meant and ended else stake


def _with_own(
    stake: Stake, entry: Entry | None, old: Lines, new: Lines, seen: set[Entry | None], base: Lines
) -> Stake:
    """Returns the stake after the card's own change."""
    return stake._replace(
        added=stake.added | (new - old - base),
        removed=stake.removed | ((old - new) & base),
        outdated=frozenset() if entry == stake.base else frozenset(seen - {entry}),
        whole=entry,
    )


def _is_back(undone: Stake, entry: Entry | None, lines: Lines) -> bool:
    by_lines = bool(undone.added or undone.removed) and undone.added <= lines and not undone.removed & lines
    return entry == undone.whole or (by_lines and entry is not None)


def _regained(stake: Stake, undone: Stake, entry: Entry | None) -> Stake:
    outdated = (stake.outdated | undone.outdated) - {entry}
    return Stake(stake.added | undone.added, stake.removed | undone.removed, outdated, entry, stake.base)


def _after(setback: Setback, version: Version) -> Setback:
    """Marks a loss as built on, if the change is one that a recovery must keep."""
    if setback.loss and version.how not in LOOKS:
        return setback._replace(loss=setback.loss._replace(built_on=True))
    return setback

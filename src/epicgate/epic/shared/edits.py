"""This module reads a shared file's journal as a list of edits, each with the cards that may have made it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from epicgate.state.journal import How, Version
from epicgate.tree.content import Entry

Cards = frozenset[str]

_OURS = (How.RESTORED, How.GENERATED)


class SharedEdit(NamedTuple):
    """An edit is the change from one version of a file to the next."""

    entry: Entry | None  # what it left
    cards: Cards = frozenset()  # one of these made it or, unless it was `seen`, perhaps someone else
    seen: bool = True
    how: How = How.FOUND
    from_head: bool = False  # it left the file as HEAD had it, as a pull or a checkout does
    accepted_by: Cards = frozenset()  # the cards that accepted their losses in the file as this left it
    unhooked: Cards = frozenset()  # those of the `cards` whose edits the hook does not see
    running: Cards = frozenset()  # those whose agents were running a program, which may write anything

    @property
    def certain(self) -> bool:
        """Says whether its author is known."""
        return self.seen and len(self.cards) <= 1

    @property
    def ours(self) -> bool:
        """Says whether one of our commands or a declared write made it, which is never a loss."""
        return self.how in _OURS


def edits_of(
    start: Entry | None, history: Sequence[Version], unseen: Callable[[Version], SharedEdit]
) -> list[SharedEdit]:
    """Returns the file as the epic found it, and then each edit.

    `unseen` gives the edit for a version that was merely found. The hook notes the file before and after an
    agent's tool runs. Where two such spans overlap, either agent may have made a change that lies in both.
    """
    edits = [SharedEdit(start)]
    spans: dict[str, int] = {}  # for each card whose tool is running, the first edit since it began
    for version in history:
        card, changed = version.card, version.entry != edits[-1].entry
        began = spans.pop(card, None) if card and version.how == How.EDITED else None
        if card and began is not None and (spans or not changed):
            edits[began:] = [_also_by(card, edit) for edit in edits[began:]]
        if changed and (began is not None or version.how in (*_OURS, How.SAVED)):
            cards = frozenset(filter(None, [card]))
            edits.append(SharedEdit(version.entry, cards, how=version.how, from_head=version.is_committed))
        elif changed:
            edits.append(unseen(version))
        if card and version.how == How.OPENED:
            spans[card] = len(edits)
        elif card and version.how == How.FORGOTTEN:
            edits[-1] = edits[-1]._replace(accepted_by=edits[-1].accepted_by | {card})
    return edits


def _also_by(card: str, edit: SharedEdit) -> SharedEdit:
    if edit.ours:
        return edit
    return edit._replace(cards=(edit.cards if edit.seen else frozenset()) | {card}, seen=True)

"""Builds one file's history from texts alone. A version's entry is its own text."""

from collections import Counter
from functools import partial
from itertools import compress

from epicgate.history.hunks import Hunks
from epicgate.history.log import Kind, Version
from epicgate.history.losses import may_hold_losses
from epicgate.history.merge import common_lines, lines_of
from epicgate.history.weave import weave_in, with_choice


class Versions:
    """HEAD holds the first text, until `commit` is called."""

    def __init__(self, repo, text):
        self._align = partial(common_lines, repo)
        self._weave, self._versions, self.head = [], [], text
        self._add(Version(text))._add(Version(text))

    def edit(self, card, text, owns=False):
        """The hook saw the card make this version."""
        return self._add(
            Version(text, (card,), (card,), card if owns else None, self.head, card, kind=Kind.EDIT)
        )

    def save(self, card, text):
        """It was found in a file that the card owns, whose worker has no hook."""
        return self._add(Version(text, (card,), (card,), card, self.head, card))

    def found(self, text, unhooked="", kind=Kind.OUTSIDE):
        """Nobody saw it made. The `unhooked` cards, one to a letter, may have made it."""
        cards = tuple(unhooked)
        return self._add(Version(text, cards, cards, None, self.head, unhooked[:1] or None, kind=kind))

    def commit(self):
        self.head = self.text
        return self

    def forget(self, card):
        return self._add(Version(self.text, (card,), kind=Kind.FORGET))

    def recover(self, card):
        return self._rewrite(card, self.hunks.recovered(card), Kind.RECOVER)

    def undo(self, card):
        return self._rewrite(card, self.hunks.without(lambda each: each.cards == (card,)).choice, Kind.UNDO)

    @property
    def hunks(self):
        return Hunks(
            self._weave, self._versions, lambda text: Counter(map(bytes.strip, lines_of(text.encode())))
        )

    @property
    def harms(self):
        found = {card: removed.kind for card, removed in self.hunks.removed_work().items()}
        assert may_hold_losses(self._versions) or not found
        return found

    def without(self, cards):
        return self._text(
            self.hunks.without(lambda each: bool(each.cards) and {*each.cards} <= {*cards}).choice
        )

    def on_top(self, head, card):
        number = len(self._versions)
        base = [
            line.is_in(number) for line in weave_in(self._weave, number, lines_of(head.encode()), self._align)
        ]
        return self._text(self.hunks.on_top(base, lambda each: card in each.authors).choice)

    def _text(self, choice):
        return b"".join(line.text for line in compress(self._weave, choice)).decode()

    def _rewrite(self, card, choice, kind):
        self.text = self._text(choice)
        self._weave = with_choice(self._weave, len(self._versions), choice)
        self._versions.append(Version(self.text, (card,), (card,), kind=kind, id=len(self._versions)))
        return self

    def _add(self, version):
        self.text, number = version.entry, len(self._versions)
        self._weave = weave_in(self._weave, number, lines_of((self.text or "").encode()), self._align)
        self._versions.append(version._replace(id=number))
        return self

"""Decides what a card's commit takes of each file: the card's own changes, and no others."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from epicgate.epic.moves import Move, follow_moves
from epicgate.history.log import EDITS, Version
from epicgate.history.work import History
from epicgate.state.records import Card
from epicgate.tree.content import Content
from epicgate.wording import some


class OwnLines:
    """Sorts the files that differ from HEAD. A file that it does not mention goes in whole."""

    def __init__(self, history: History, card: Card | None, paths: list[str], named: Collection[str]) -> None:
        """A file that was `named` goes in but for the lines that are surely another card's."""
        self._history = history
        self._head = history.recorder.head
        self._doubted: list[str] = []
        self._others: list[str] = []
        self.left_out: list[str] = []  # the files that hold nothing of this card's
        self.in_part: Content = {}  # HEAD's version with the card's lines
        self.mixed: list[str] = []  # a warning for each file that goes in with another card's lines
        self.unmoved: list[str] = []  # the files that are moved on disk further than by this card
        divided = set()
        for path in history.versions(paths):
            shared, changes = history.board.shared.matches(path), history.changes(path)
            if card is None:
                self._warn(path, changes if shared else (), None, "it is shared, and no card was given")
            elif card.globs.matches(path):
                # The two differ if git no longer lists the file, or if it has changed just now.
                if path not in named and history.newest([path])[path] == history.present.get(path):
                    divided.add(path)
            elif shared or any(card.id in each.cards for each in changes):
                divided.add(path)
        if card and divided:
            for old, moves in follow_moves(history, sorted(divided), joint=False).items():
                new = moves[-1].to
                if old in paths or (old not in history.recorder.committed and new in divided):
                    divided -= {old, new}
                    self._sort(old, card, new in named, moves)
            for path in sorted(divided):
                self._sort(path, card, path in named)

    def notes(self) -> list[str]:
        """Returns a sentence for each kind of line that stays out."""
        kinds = (self._doubted, "another card may have written"), (self._others, "are not this card's work")
        return [
            f"Left out of the commit: lines of {some(files)} that {why}. To take them, add: "
            + " ".join(self._history.workspace.path_flags(files[:10]))
            for files, why in kinds
            if files
        ]

    def _sort(self, path: str, card: Card, named: bool, moves: Sequence[Move] = ()) -> None:
        """The file goes in under the last name that this card gave it, or else stays at `path`."""
        history, on_disk = self._history, moves[-1].to if moves else path
        present = history.present.get(on_disk)
        is_own = partial(self._is_own, card.id)

        def may_be_own(version: Version) -> bool:
            return card.id in version.cards or (named and not version.authors)

        wanted = may_be_own if named else is_own
        entry, entangled = history.on_top(path, self._head, wanted)
        name = next((move.to for move in reversed(moves) if wanted(history.changes(move.to)[0])), path)
        self._warn(path, entangled, card.id, f"card {card.id} changed lines that are not yet committed")
        doubts = [each for each in history.changes(path) if may_be_own(each) and not is_own(each)]
        if named:
            self._warn(path, doubts, card.id, "nobody can tell who wrote them")
        elif doubts and history.on_top(path, self._head, may_be_own).entry != entry:
            self._doubted.append(on_disk)
        elif card.globs.matches(on_disk) and (entry, name) != (present, on_disk):
            self._others.append(on_disk)
        if name != on_disk:
            self.left_out.append(on_disk)
            self.unmoved.append(path)
        if entry == history.recorder.committed.get(name) or (present and not entry):
            self.left_out += [path, name]
        # Even if that is all of a shared file, since a sibling may be about to edit it.
        elif entry and (entry != history.present.get(name) or history.board.shared.matches(name)):
            self.in_part[name] = entry

    def _is_own(self, card: str, version: Version) -> bool:
        """Says whether a change is the card's, and no other open card can have made it."""
        if version.holder == card or card not in version.authors:
            return version.holder == card
        if version.kind not in EDITS and version.saved_by not in (None, card):
            return False
        return all(
            other.id == card or other.id not in version.suspects for other in self._history.recorder.working
        )

    def _warn(self, path: str, changes: Iterable[Version], card: str | None, why: str) -> None:
        others = sorted({author for each in changes for author in each.authors} - {card})
        if pending := [other for other in others if self._is_uncommitted(path, other)]:
            self.mixed.append(
                f"{path} is committed with lines that may be those of card {some(pending)}: {why}."
            )

    def _is_uncommitted(self, path: str, card: str) -> bool:
        entry = self._history.on_top(path, self._head, lambda version: card in version.authors).entry
        return entry != self._history.recorder.committed.get(path)

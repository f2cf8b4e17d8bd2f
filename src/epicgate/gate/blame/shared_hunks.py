"""Gives a private view the shared files with only the chosen cards' hunks."""

from collections.abc import Collection, Iterable

from epicgate.epic.shared.files import SharedFiles
from epicgate.tree.content import Changes, Content
from epicgate.tree.diff import lines_of


class SharedSplit:
    """Splits the shared files into what everyone stands on, and the hunks of each of some suspects."""

    def __init__(
        self, files: SharedFiles, suspects: Iterable[str], head: tuple[str | None, Content], commits_too: bool
    ) -> None:
        """What is in HEAD stays in every view, but for the suspects' own hunks if `commits_too` is set."""
        self._files = files
        self._suspects = frozenset(card for card in suspects if files.touched_by(card))
        self._fixed: dict[str, set[int]] = {}
        for path, data in files.as_committed(files.edits, *head).items():
            committed = files.hunks(path).pending(lines_of(data)).committed
            self._fixed[path] = {n for n in committed if not (commits_too and files.edits[path][n].seen)}
        self._made: dict[frozenset[str], Changes] = {}

    def with_hunks_of(self, cards: Collection[str]) -> Changes:
        """Returns each shared file that has changed, with the hunks that these suspects have or may have."""
        out = self._suspects.difference(cards)
        if out not in self._made:
            self._made[out] = {path: self._without(path, out) for path in self._files.edits}
        return self._made[out]

    def changes_of(self, card: str) -> Changes:
        """Returns the files in which one suspect has hunks, with those alone."""
        base = self.with_hunks_of(())
        return {path: entry for path, entry in self.with_hunks_of([card]).items() if entry != base[path]}

    def _without(self, path: str, cards: frozenset[str]) -> str | None:
        hunks = self._files.hunks(path)
        return self._files.keep(path, hunks.text(hunks.without(cards, besides=self._fixed.get(path, ()))))

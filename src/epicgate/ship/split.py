"""Divides what is sealed and not yet committed by who wrote it."""

from collections.abc import Collection
from functools import cache

from epicgate.checks.views.ignored import folders_of
from epicgate.history.authors import predates
from epicgate.history.log import Kind, Version
from epicgate.history.work import History, Rebuilt
from epicgate.ship.trees import checked_out_at
from epicgate.system.secrets import is_dotenv
from epicgate.tree.changes import changed_from
from epicgate.tree.content import SUBMODULE, Changes, Content, blob_of, differing, overlay
from epicgate.wording import some

NO_CARD = ""  # the author of the changes that no card made


class Split:
    """Builds the tree that HEAD would be with any authors' work. An author is a card's id, or NO_CARD."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._on_top = cache(self._with_lines_of)
        workspace, sealed, head = history.workspace, history.present, history.recorder.committed
        self.parent = history.recorder.head
        self.base = checked_out_at(workspace, self.parent, sealed)
        self.warnings: list[str] = []
        self.dotenvs: list[str] = []  # these stay out
        self._authors: dict[str, frozenset[str]] = {}
        self._last: Changes = {}  # each file as the last commit holds it
        paths, drafts = changed_from(workspace.scanner, sealed, head), set(history.drafts())
        history.recorder.record_pulls()
        unlogged = differing(overlay(history.start, history.log.newest()), sealed)
        history.recorder.record(path for path in unlogged if not sealed.get(path, "").startswith(SUBMODULE))
        older = _from_before(history, [path for path in paths if path not in head], drafts)
        for path in history.versions(paths):
            if is_dotenv(path) and path not in head:
                self.dotenvs.append(path)
            elif path in older:
                self.warnings.append(f"{path} stays out, since it is from before the epic: {older[path]}.")
            elif path in drafts and history.start.get(path) != self.base.get(path):
                self._add_draft(path)
            else:
                self._add(path)
        self.tip = overlay(self.base, self._last)
        self.left_out = differing(self.tip, sealed)

    def content(self, authors: Collection[str]) -> Content:
        """Returns HEAD's files with these authors' lines."""
        return overlay(self.base, self._changes(authors, self._authors))

    def pending(self) -> dict[str, set[str]]:
        """Returns the authors with work to commit, each with those whose lines it has rewritten."""
        found = {}
        for author in frozenset[str]().union(*self._authors.values()):
            paths = [path for path, authors in self._authors.items() if author in authors]
            alone = self._changes([author], paths)
            others = {path: self._changes(self._authors[path] - {author}, [path])[path] for path in paths}
            if any(alone[p] != self.base.get(p) or others[p] != self._last[p] for p in paths):
                mixed = (path for path in paths if len(self._authors[path]) > 1)
                under = (each for path in mixed for each in self._on_top(path, frozenset([author])).entangled)
                found[author] = {each.likeliest or NO_CARD for each in under if _is_work(each)}
        return found

    def clash(self, content: Content) -> str | None:
        """Says which name is both a file and a folder, if one card replaced what another removed."""
        paths = [path for path in self._last if path in content]
        both = sorted({folder for path in paths for folder in folders_of(path) if folder in content})
        return f"{some(both)} would be both a file and a folder" if both else None

    def _changes(self, authors: Collection[str], paths: Collection[str]) -> Changes:
        changes = {}
        for path in paths:
            if (chosen := self._authors[path].intersection(authors)) == self._authors[path]:
                changes[path] = self._last[path]
            else:
                changes[path] = self._on_top(path, chosen).entry if chosen else self.base.get(path)
        return changes

    def _add(self, path: str) -> None:
        history, authors = self._history, self._authors_of(path)
        self._last[path] = history.present.get(path)
        if len(authors) > 1 and self._is_pruned(path):
            self.warnings.append(f"The history of {path} is pruned, so it goes with the changes of no card.")
            authors = frozenset()
        elif len(authors) > 1 and self._on_top(path, authors).entry != self._last[path]:
            authors |= {NO_CARD}
        self._authors[path] = authors or frozenset([NO_CARD])

    def _add_draft(self, path: str) -> None:
        """Adds the epic's lines of a file that had uncommitted changes before it."""
        history, authors = self._history, self._authors_of(path)
        if not authors:
            return
        # The epic's lines of an untracked file would make a fragment.
        if (path in history.start and path not in self.base) or self._is_pruned(path):
            self.warnings.append(
                f"{path} was uncommitted before the epic, so its new lines stay out with it."
            )
            return
        self._authors[path] = authors
        self._last[path], entangled = self._on_top(path, authors)
        if not all(map(_is_work, entangled)):
            self.warnings.append(f"{path} takes along some lines from before the epic, which it rewrote.")

    def _authors_of(self, path: str) -> frozenset[str]:
        return frozenset(each.likeliest or NO_CARD for each in self._history.changes(path) if _is_work(each))

    def _is_pruned(self, path: str) -> bool:
        history = self._history
        finished = history.board.epic.outcome is not None
        return finished and any(history.unsaved({path: each.entry}) for each in history.changes(path))

    def _with_lines_of(self, path: str, authors: frozenset[str]) -> Rebuilt:
        history = self._history
        built = history.on_top(
            path, self.parent, lambda v: _is_work(v) and (v.likeliest or NO_CARD) in authors
        )
        unchanged = built.entry == history.recorder.committed.get(path)
        return built._replace(entry=self.base.get(path)) if unchanged else built


def _from_before(history: History, untracked: list[str], drafts: set[str]) -> dict[str, str]:
    """Returns the files that only look new, such as a key in a folder that a card moved, and says why."""
    start, present, recorder = history.start, history.present, history.recorder
    new = [path for path in untracked if path not in start]
    gone = {blob_of(start[path]): path for path in drafts - present.keys() - recorder.base.keys()}
    moved = {path: blob for path in new if (blob := blob_of(present[path])) in gone}
    sizes = history.store.sizes(moved.values())  # all empty files are alike
    found = {path: f"it was {gone[blob]}" for path, blob in moved.items() if sizes.get(blob) != 0}
    # The files in a moved folder keep their times, so those that git listed are told by their bytes.
    listed, began = set(map(blob_of, start.values())), history.board.epic.started_at
    stamps = recorder.stamps(path for path in new if blob_of(present[path]) not in listed)
    return found | {path: "git did not list it then" for path in stamps if predates(stamps[path], began)}


def _is_work(version: Version) -> bool:
    """Says whether a change was made in the epic, and not before it or upstream."""
    return bool(version.id) and version.kind != Kind.PULL

"""Divides what is sealed and not yet committed by who wrote it."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache

from epicgate.checks.views.ignored import folders_of
from epicgate.config.globs import Globs
from epicgate.epic.moves import Move, follow_moves
from epicgate.history.authors import predates
from epicgate.history.checkouts import checked_out_at
from epicgate.history.log import Kind, Version
from epicgate.history.work import History, Rebuilt
from epicgate.system.secrets import is_dotenv
from epicgate.tree.changes import changed_from
from epicgate.tree.content import SUBMODULE, Changes, Content, Entry, blob_of, differing, overlay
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
        self._authors: dict[str, frozenset[str]] = {}  # a moved file is here under its name in HEAD
        self._last: Changes = {}  # each file as the last commit holds it
        history.recorder.record_pulls()
        unlogged = differing(overlay(history.start, history.log.newest()), sealed)
        history.recorder.record(path for path in unlogged if not sealed.get(path, "").startswith(SUBMODULE))
        changed = changed_from(workspace.scanner, sealed, head)
        kept_out = _kept_out(history, [path for path in changed if path not in head])
        self.warnings += (f"{path} stays out, since {why}." for path, why in kept_out.items())
        paths = set(changed).difference(kept_out)
        self._moves = follow_moves(history, sorted(paths))
        drafts = set(history.drafts())
        paths = (paths | self._moves.keys()) - {moves[-1].to for moves in self._moves.values()}
        for path in history.versions(sorted(paths)):
            if path in drafts and history.start.get(path) != self.base.get(path):
                self._add_draft(path)
            else:
                self._add(path)
        self.tip = self.content(frozenset[str]().union(*self._authors.values()))
        self.left_out = differing(self.tip, sealed)

    def content(self, authors: Collection[str]) -> Content:
        """Returns HEAD's files with these authors' lines."""
        return overlay(self.base, dict(self._files(self._authors, authors)))

    def pending(self) -> dict[str, set[str]]:
        """Returns the authors with work to commit, each with those whose lines it has rewritten or moved."""
        found = {}
        for author in frozenset[str]().union(*self._authors.values()):
            paths = [path for path, authors in self._authors.items() if author in authors]
            if any(self._has_work(author, path) for path in paths):
                found[author] = {other for path in paths for other in self._built_on(author, path)} - {author}
        return found

    def clash(self, content: Content) -> str | None:
        """Says which name is both a file and a folder, if one card replaced what another removed."""
        both = sorted({folder for path in content for folder in folders_of(path) if folder in content})
        return f"{some(both)} would be both a file and a folder" if both else None

    def _has_work(self, author: str, path: str) -> bool:
        """Says whether the file shows the author's changes, either alone or beside all the others'."""
        everyone = self._authors[path]
        with_and_without = (({author}, ()), (everyone, everyone - {author}))
        return any([*self._files([path], a)] != [*self._files([path], b)] for a, b in with_and_without)

    def _built_on(self, author: str, path: str) -> set[str]:
        if len(self._authors[path]) == 1:
            return set()
        found = _authors_of(self._on_top(path, frozenset([author])).entangled)
        for move in self._moves.get(path, ()):
            if author in _movers(move):
                found |= _movers(move) | _authors_of(move.earlier)
        return found

    def _files(self, paths: Iterable[str], authors: Collection[str]) -> Iterator[tuple[str, Entry | None]]:
        """Yields the name and the entry that each file has with these authors' work."""
        for path in paths:
            chosen = self._authors[path].intersection(authors)
            is_whole = chosen == self._authors[path]
            names = [move.to for move in self._moves.get(path, ()) if is_whole or _movers(move) & chosen]
            if names:
                yield path, None
            if is_whole:
                entry = self._last[path]
            else:
                entry = self._on_top(path, chosen).entry if chosen else self.base.get(path)
            yield names[-1] if names else path, entry

    def _add(self, path: str) -> None:
        history, authors = self._history, self._authors_of(path)
        self._last[path] = history.present.get(self._name_now(path))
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
                f"{self._name_now(path)} stays out with its new lines, since {path} is from before the epic."
            )
            return
        self._authors[path] = authors
        self._last[path], entangled = self._on_top(path, authors)
        if not all(map(_is_work, entangled)):
            self.warnings.append(f"{path} takes along some lines from before the epic, which it rewrote.")

    def _name_now(self, path: str) -> str:
        return self._moves[path][-1].to if path in self._moves else path

    def _authors_of(self, path: str) -> frozenset[str]:
        movers = map(_movers, self._moves.get(path, ()))
        return frozenset(_authors_of(self._history.changes(path)).union(*movers))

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


def _kept_out(history: History, untracked: list[str]) -> dict[str, str]:
    """Returns the files that must not be committed although they look new, and says why."""
    # A file that is no longer ignored has its old time. So has one in a moved folder, which git did list.
    listed, began = set(map(blob_of, history.start.values())), history.board.epic.started_at
    new = (path for path in untracked if path not in history.start)
    stamps = history.recorder.stamps(path for path in new if blob_of(history.present[path]) not in listed)
    older = [path for path in stamps if predates(stamps[path], began)]
    found = dict.fromkeys(older, "it is from before the epic, when git did not list it")
    found |= dict.fromkeys(_outputs(history, untracked), "only a check wrote it. List it in .gitignore")
    return found | dict.fromkeys(filter(is_dotenv, untracked), "it may hold secrets")


def _outputs(history: History, untracked: list[str]) -> list[str]:
    """Returns the files of no card that a check writes, unless the project commits such files."""
    config, head = history.workspace.config, history.recorder.committed
    if not (written := config.written.select(untracked)):
        return []
    in_use = (pattern for pattern in config.written.patterns if Globs([pattern]).select(head))
    committed = Globs(in_use) + config.generated.paths
    nobodys = (path for path in written if not any(each.likeliest for each in history.changes(path)))
    return [path for path in nobodys if not committed.matches(path)]


def _movers(move: Move) -> frozenset[str]:
    return move.cards or frozenset([NO_CARD])


def _authors_of(versions: Iterable[Version]) -> set[str]:
    return {each.likeliest or NO_CARD for each in versions if _is_work(each)}


def _is_work(version: Version) -> bool:
    """Says whether a change was made in the epic, and not before it or upstream."""
    return bool(version.id) and version.kind != Kind.PULL

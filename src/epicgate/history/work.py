"""Answers what each card has done to any file, and builds files with or without those lines."""

import marshal
import os
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache, partial
from itertools import compress
from typing import NamedTuple
from weakref import WeakKeyDictionary

from epicgate.history.authors import VersionRecorder
from epicgate.history.hunks import Chooser, Hunks
from epicgate.history.lines import LossKind
from epicgate.history.log import REWRITES, Kind, Version
from epicgate.history.look import look
from epicgate.history.losses import may_hold_losses
from epicgate.history.pulls import checked_out
from epicgate.history.store import Store
from epicgate.history.texts import LARGEST_TEXT, Texts
from epicgate.history.weave import Choice
from epicgate.state.records import Board, Card
from epicgate.state.workspace import Workspace
from epicgate.tree.changes import changed_from
from epicgate.tree.content import (
    SUBMODULE,
    Changes,
    Content,
    Entry,
    blob_of,
    content_at,
    differing,
    digest,
    only,
)

_LARGE = 256 << 10  # bytes; of a larger file, only the last of each author's successive versions is compared

# One command makes several histories, and most files do not change between them.
_traced_by: WeakKeyDictionary[Workspace, dict[str, tuple[list[Version], Texts, Hunks]]] = WeakKeyDictionary()


class Rebuilt(NamedTuple):
    """A file with some changes only, and the changes that could not be kept apart from them."""

    entry: Entry | None
    entangled: Collection[Version] = ()


class History:
    """Knows whose each line of each changed file is. Making one records what has changed in the tree."""

    def __init__(
        self, workspace: Workspace, board: Board, present: Content | None = None, taking: Card | None = None
    ) -> None:
        self.workspace = workspace
        self.board = board
        self.present = workspace.scanner.scan().content if present is None else present
        self.recorder = VersionRecorder(board)
        self.log, self.store = self.recorder.log, self.recorder.store
        self.start = self.recorder.start  # the tree as the epic began
        self._versions: dict[str, list[Version]] = {}
        self._joined_under: dict[str, str] = {}
        self._traced = _traced_by.setdefault(workspace, {})
        self._content = cache(lambda commit: content_at(workspace.repo, commit))
        look(workspace, self.recorder, self.present, taking)

    def versions(self, paths: Iterable[str]) -> dict[str, list[Version]]:
        """Returns each file in the base commit, then as the epic began, then after each change."""
        paths = list(paths)
        if unread := [path for path in paths if path not in self._versions]:
            logged = self.log.versions(unread)
            for path in unread:
                versions = [Version(self.recorder.base.get(path)), Version(self.start.get(path))]
                for version in logged.get(path, ()):
                    if version.entry != versions[-1].entry or version.kind == Kind.FORGET:
                        versions.append(version)
                self._versions[path] = versions
        return {path: self._versions[path] for path in paths}

    def join(self, names: list[str], under: str) -> None:
        """Lists a moved file's changes under one of its successive names, as if it had never moved."""
        versions = self.versions(names)
        joined = versions[names[0]][:2]
        for name in names[:-1]:
            joined += versions[name][2 : versions[name].index(self.changes(name)[-1])]
        self._versions[under] = joined + versions[names[-1]][2:]
        self._joined_under[names[0]] = under

    def changes(self, path: str) -> list[Version]:
        """Returns the file's changes in the epic, oldest first."""
        return [version for version in self.versions([path])[path][2:] if version.kind != Kind.FORGET]

    def changes_by(self, card: str, path: str) -> list[Version]:
        return [version for version in self.changes(path) if card in version.cards]

    def before(self, path: str, version: Version) -> Entry | None:
        """Returns what the file held before one of its changes."""
        versions = self.versions([path])[path]
        return versions[versions.index(version) - 1].entry

    def newest(self, paths: Iterable[str]) -> Changes:
        return {path: versions[-1].entry for path, versions in self.versions(paths).items()}

    def unsaved(self, files: Changes) -> list[str]:
        """Returns those of the files whose bytes were never copied."""
        held = self.store.sizes(blob_of(entry) for entry in files.values() if entry)
        return [path for path, entry in files.items() if entry and blob_of(entry) not in held]

    def files_of(self, card_id: str, unlisted: bool = False) -> list[str]:
        """Returns the files in which the card has lines, or may have, less those that it has given up.

        With `unlisted`, it adds those that git does not list: ignored ones, and those in submodules.
        """
        card = self.board.card(card_id)
        kept = (path for path in self.changed_by(card_id) if not self.has_given_up(card, path))
        return [path for path in kept if unlisted or self.is_listed(path)]

    def changed_by(self, card_id: str) -> list[str]:
        """Returns every file in which the card has lines, or may have."""
        found = []
        for path in sorted(self.versions(self.log.paths(card_id))):
            own = self.changes_by(card_id, path)
            between = (each for each in self.changes(path) if own and own[0].id < each.id < own[-1].id)
            if _git_moved(self.changes(path)) or any(card_id not in each.cards for each in between):
                own = [version for version in self.hunks(path).standing() if card_id in version.cards]
            elif own and self.before(path, own[0]) == own[-1].entry:
                own = []
            if own:
                found.append(path)
        return found

    def contested(self) -> list[str]:
        """Returns the changed files that are shared, or that a card changed without owning them."""
        changed = [
            path for path in self.versions(self.log.paths()) if self.changes(path) and self.is_listed(path)
        ]
        unowned = [p for p in changed if any(each.cards and not each.holder for each in self.changes(p))]
        return sorted({*unowned, *self.board.shared.select(changed)})

    def has_given_up(self, card: Card, path: str) -> bool:
        """Says whether an amendment or a ruling has taken the file from the card."""
        if card.globs.matches(path) or self.board.shared.matches(path):
            return False
        return any(version.holder == card.id for version in self.changes(path))

    def is_listed(self, path: str) -> bool:
        """Says whether git would show a change to the file."""
        if path in self.present or path in self.start:
            return True
        return not self.in_submodule(path) and not self.recorder.stamps([path])

    def in_submodule(self, path: str) -> bool:
        while path := os.path.dirname(path):
            if self.present.get(path, "").startswith(SUBMODULE):
                return True
        return False

    def drafts(self) -> list[str]:
        """Returns the files that were uncommitted when the epic began."""
        base, start = self.recorder.base, self.start
        paths = differing(base, start)  # also those that differ only by line endings or a filter
        same = [path for path in paths if start.get(path) == self.present.get(path)]
        found = changed_from(self.workspace.scanner, only(start, same), only(base, same))
        for path in set(paths).difference(same):
            if checked_out(self.store, self.board.origin.base or "", path, base.get(path)) != start.get(path):
                found.append(path)
        return sorted(self._joined_under.get(path, path) for path in found)

    def pulled(self) -> list[str]:
        """Returns the files that only commits from elsewhere have changed."""
        self.recorder.record_pulls()
        self._versions.clear()
        return [
            path
            for path, versions in self.versions(self.log.paths()).items()
            if versions[2:] and all(version.kind == Kind.PULL for version in versions[2:])
            if versions[-1].entry == self.present.get(path)
        ]

    def unclaimed(self, among: Iterable[str] | None = None) -> list[str]:
        """Returns the files with a change that no card made, and that no pull brought."""
        changed = set(differing(self.start, self.present) if among is None else among)
        changed.difference_update(self.pulled())
        unlogged = {path for path, entry in self.newest(changed).items() if entry != self.present.get(path)}
        touched = (path for path in changed - unlogged if any(map(_is_nobodys, self.changes(path))))
        return sorted([*unlogged, *(p for p in touched if any(map(_is_nobodys, self.hunks(p).standing())))])

    def only(self, cards: Collection[str], onto: str | None) -> Changes:
        """Returns what these cards' lines change in a commit. A line goes with its likeliest card."""
        held, listed = self.committed_in(onto), filter(self.is_listed, self.versions(self.log.paths()))
        files = {path: self.on_top(path, onto, lambda each: each.likeliest in cards).entry for path in listed}
        return {path: entry for path, entry in sorted(files.items()) if entry != held.get(path)}

    def overwritten(self, path: str, data: bytes) -> dict[str, int]:
        """Returns the cards whose lines these bytes would undo, each with its newest version's id."""
        texts, hunks = self._trace(path)
        number = len(hunks.versions)
        weave = texts.with_commit(None, self.store.put(path, data))
        old = (line for line in weave if line.flips[0] < number)
        return hunks.owners_of({place for place, line in enumerate(old) if line.flips[-1] == number})

    def less(self, path: str, unwanted: Chooser) -> Rebuilt:
        """Returns the file less some changes."""
        entries = [self.start.get(path), *(version.entry for version in self.changes(path))]
        verdicts = list(map(unwanted, self.changes(path)))
        if verdicts == sorted(verdicts) and not _git_moved(self.changes(path)):
            return Rebuilt(entries[verdicts.count(False)])
        choice, entangled = self.hunks(path).without(unwanted)
        return Rebuilt(self.prepare(path, choice), entangled)

    def on_top(self, path: str, commit: str | None, wanted: Chooser) -> Rebuilt:
        """Returns the file in a commit, with some changes made to it."""
        held, versions = self.committed_in(commit).get(path), self.versions([path])[path]
        if not any(map(wanted, versions[1:])):
            return Rebuilt(held)
        same = [at for at, version in enumerate(versions) if version.entry == held]
        later = versions[same[0] :] if same else []
        since = (each for each in later if each.entry != held and each.kind != Kind.FORGET)
        # A recovery may have brought back others' lines, and a stale write dropped them.
        plain = same and all(wanted(each) and each.kind not in REWRITES for each in since)
        plain = plain and not _git_moved(versions)
        if plain and LossKind.LOST not in self.removed_work([path]).get(path, {}).values():
            return Rebuilt(versions[-1].entry)
        texts, hunks = self._trace(path)
        number = len(hunks.versions)
        weave = texts.with_commit(commit, held)
        base = [line.is_in(number) for line in weave if line.flips[0] < number]
        choice, entangled = hunks.on_top(base, wanted)
        if choice == base:
            return Rebuilt(held)
        chosen = iter(choice)
        lines = list(compress(weave, (line.flips[0] == number or next(chosen) for line in weave)))
        return Rebuilt(texts.entry_of(lines), entangled)

    def removed_work(self, paths: Iterable[str]) -> dict[str, dict[str, LossKind]]:
        """Returns, for each file, the worst that has happened to each card's lines."""
        state, known = self.workspace.state, {}
        with suppress(EOFError, ValueError, TypeError):  # a damaged cache is only slower
            known = dict(marshal.loads(state.cached("history/losses") or b""))
        found, fresh = {}, {}
        for path, versions in self.versions(paths).items():
            if may_hold_losses(versions) and not any(
                (each.entry or "").startswith(SUBMODULE) for each in versions
            ):
                key = digest({path: versions})
                if known.get(path, ("",))[0] != key:
                    harms = self.hunks(path).removed_work() if may_hold_losses(self._compared(path)) else {}
                    fresh[path] = known[path] = key, {card: each.kind.value for card, each in harms.items()}
                found[path] = {card: LossKind(kind) for card, kind in known[path][1].items()}
        if fresh:
            state.cache("history/losses", marshal.dumps(known))
        return found

    def hunks(self, path: str) -> Hunks:
        return self._trace(path)[1]

    def prepare(self, path: str, choice: Choice) -> Entry | None:
        """Saves the file that a choice from its `hunks` makes."""
        return self._trace(path)[0].prepare(choice)

    def committed_in(self, commit: str | None) -> Content:
        """Returns what a commit or a snapshot holds."""
        return self.recorder.committed if commit == self.recorder.head else self._content(commit)

    def _trace(self, path: str) -> tuple[Texts, Hunks]:
        logged = self.versions([path])[path]
        if path not in self._traced or self._traced[path][0] != logged:
            versions = self._compared(path)
            texts = Texts(self.store, path, self.board.origin.base, [version.entry for version in versions])
            hunks = Hunks(texts.weave, versions, cache(partial(_stripped_lines, self.store)))
            self._traced[path] = logged, texts, hunks
        return self._traced[path][1:]

    def _compared(self, path: str) -> list[Version]:
        """Returns the versions to compare line by line. For a large file, only those that matter."""
        versions = self.versions([path])[path]
        blobs = [blob_of(version.entry) for version in versions[2:] if version.entry]
        if len(blobs) < 2 or max(self.store.sizes({blobs[0], *blobs[-4:]}).values(), default=0) <= _LARGE:
            return versions
        kept, seen, replaceable = versions[:2], {version.entry for version in versions[:2]}, False
        for version in versions[2:]:
            step_back, last = version.entry in seen or version.entry == version.committed, kept[-1]
            if replaceable and not step_back and (last.kind, *last[1:4]) == (version.kind, *version[1:4]):
                version = version._replace(saved_by=kept.pop().saved_by or version.saved_by)
            kept.append(version)
            seen.add(version.entry)
            replaceable = not step_back
        return kept


def is_among(version: Version, cards: Collection[str]) -> bool:
    """Says whether only these cards answer for a change."""
    return bool(version.cards) and set(version.cards).issubset(cards)


def _git_moved(versions: Iterable[Version]) -> bool:
    """Says whether git set lines aside or brought them back, so that only the hunks tell whose they are."""
    return any(version.kind == Kind.CHECKOUT for version in versions)


def _is_nobodys(version: Version) -> bool:
    return bool(version.id) and version.likeliest is None and version.kind != Kind.PULL


def _stripped_lines(store: Store, entry: Entry) -> Counter[bytes]:
    data = store.read_small([blob_of(entry)], LARGEST_TEXT).get(blob_of(entry), b"")
    return Counter([*map(bytes.strip, data.splitlines()), f"\0{entry}".encode()])

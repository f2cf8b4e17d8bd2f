"""Finds each card's version of a contested file, and the commit that holds it."""

import os
import shlex
from functools import cache
from typing import NamedTuple

from epicgate.errors import Invalid
from epicgate.history import snapshots
from epicgate.history.store import Store
from epicgate.state.records import Board, Card, Escalation
from epicgate.state.workspace import Workspace
from epicgate.tree.content import FILE, Content, blob_of, content_at, read_raw
from epicgate.tree.repo import HISTORY_GIT
from epicgate.wording import some

_COMMIT, _SNAPSHOT = "its last commit", "its last snapshot"
_NOTHING = "it has written nothing; the epic's base"


class CardVersion(NamedTuple):
    """A version is one card's content for one contested file. `origin` tells the user where it was found."""

    card: str
    path: str
    blob: str | None  # None: the file does not exist in this version
    commit: str | None
    origin: str

    @property
    def show(self) -> str | None:
        """Returns the git command that prints this version."""
        name = shlex.quote(f"{(self.commit or '')[:12]}:{self.path}")
        return f"{HISTORY_GIT} show {name}" if self.blob else None


class VersionFinder:
    """Finds cards' versions of contested files in the working copy, their snapshots and their commits."""

    def __init__(self, workspace: Workspace, board: Board, working_copy: str) -> None:
        self._workspace = workspace
        self._board = board
        self._working_copy = working_copy
        self._content = cache(lambda commit: content_at(workspace.repo, commit))
        self._snapshots = cache(self._snapshots_of)

    def of(self, card: Card, path: str) -> CardVersion:
        """Returns the file as the card last wrote it, or as in the epic's base if the card never did."""
        began = self._content(card.began).get(path)
        if card.working and card.globs.matches(path):
            if self._content(self._working_copy).get(path) != began:
                return self._version(card, path, self._working_copy, "the working copy")
        elif card.began:
            # Its newest snapshot speaks for the files that it owns; for one that it gave up, an older one.
            kept = self._snapshots(card.id)
            last = (
                card.latest
                if card.globs.matches(path)
                else next((c for c in kept if path in self._content(c)), None)
            )
            if last and (entry := self._content(last).get(path)) != began:
                if card.commit and self._content(card.commit).get(path) == entry:
                    return self._version(card, path, card.commit, _COMMIT)
                return self._version(card, path, last, _SNAPSHOT)
        epic = self._board.epic
        base = epic.base if epic.base and path in self._content(epic.base) else epic.snapshot
        return self._version(card, path, base, _NOTHING)

    def given(self, card: Card, paths: list[str], flag: str, value: str) -> list[CardVersion]:
        """Returns the versions that --ours or --theirs names: a commit, a blob or a file."""
        repo = self._workspace.repo
        file, found = os.path.join(self._workspace.cwd, value), repo.resolve(value)
        if os.path.isfile(file) and found:
            raise Invalid(f"{flag} {value} is both a file and a revision.", f"Write ./{value} for the file.")
        if os.path.isfile(file) or (found and repo.is_blob(found)):
            if len(paths) != 1:
                raise Invalid(
                    f"{flag} {value} is one file, and {len(paths)} are contested.", "Name one with --path."
                )
            mode, data = (FILE, b"") if found else read_raw(os.path.realpath(file))
            content = {paths[0]: f"{mode} {found}" if found else Store(repo).put(paths[0], data, mode=mode)}
            commit = snapshots.take(repo, content, self._board.epic.refs("pins"), f"Given with {flag}").commit
        elif found:
            commit = repo.commit_of(value)
            if not any(path in self._content(commit) for path in paths):
                raise Invalid(
                    f"{value} does not hold {some(paths)}.", f"Give {flag} a commit that does, or a file."
                )
        else:
            raise Invalid(f"{flag} {value} is neither a revision nor a file.", "See: git log --all --oneline")
        return [self._version(card, path, commit, f"{flag} {value}") for path in paths]

    def _version(self, card: Card, path: str, commit: str, origin: str) -> CardVersion:
        content: Content = self._content(commit)
        return CardVersion(card.id, path, blob_of(content[path]) if path in content else None, commit, origin)

    def _snapshots_of(self, card_id: str) -> list[str]:
        events = self._workspace.events.read(epic=self._board.epic.id, kind="card.snapshot", card=card_id)
        return [event.data["commit"] for event in reversed(events)]


def versions_to_restore(workspace: Workspace, board: Board, ruling: Escalation) -> list[CardVersion]:
    """Returns the version to put back for each contested file that still holds the losing card's."""
    opened = workspace.events.read(epic=board.epic.id, kind="escalation.open")
    facts = next((event.data for event in opened if event.data["id"] == ruling.id), None)
    versions = [CardVersion(**each) for each in facts["versions"]] if facts else []
    now = workspace.scanner.entries(workspace.scanner.stamps(ruling.files))
    losing = {
        each.path: each.blob
        for each in versions
        if each.card == ruling.loser
        and each.origin != _NOTHING
        and each.blob == (blob_of(now[each.path]) if each.path in now else None)
    }
    winner, loser = board.card(ruling.kept or ""), board.card(ruling.loser or "")
    began = content_at(workspace.repo, loser.began)
    wanted = []
    for version in (each for each in versions if each.card == winner.id and each.path in losing):
        finished_first = version.origin in (_COMMIT, _SNAPSHOT) and 0 < winner.closed < loser.claimed
        if loser.began and (version.origin == _NOTHING or finished_first):
            # An older version would also take back what others did before the loser began.
            blob = blob_of(began[version.path]) if version.path in began else None
            version = version._replace(blob=blob, commit=loser.began)
        if version.blob != losing[version.path]:
            wanted.append(version)
    return wanted

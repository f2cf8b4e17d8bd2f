"""This module keeps commits that arrive from elsewhere out of a card's work."""

from itertools import groupby

from epicgate.epic.records import Board, Card
from epicgate.history import snapshots
from epicgate.history.merge import merged_entry
from epicgate.history.store import Store
from epicgate.state.workspace import Workspace
from epicgate.tree.checkout import checked_out
from epicgate.tree.content import SUBMODULE, Changes, Entry, content_at, mode_of, only, overlay
from epicgate.tree.history import Commit, commits_between, made_here

Change = tuple[Entry | None, Entry | None]  # a file before and after


def follow_pulls(workspace: Workspace, board: Board, card: Card) -> Card:
    """Returns the card, with its start moved over what was pulled or merged into its files."""
    repo, head = workspace.repo, workspace.repo.head()
    if head is None or head == card.head or not card.working:
        return card
    began, since = card.began, card.head or board.epic.base
    if (since is None or repo.resolve(f"{since}^{{commit}}")) and (
        spans := _pulled(workspace, card, since, head)
    ):
        start = content_at(repo, began)
        old = _as_checked_out(workspace, {path: f"{first}^" for path, (first, _) in spans.items()})
        new = _as_checked_out(workspace, {path: last for path, (_, last) in spans.items()})
        moved: Changes = {}
        for path in spans:
            clean, entry = merged_entry(repo, path, old[path], start.get(path), new[path])
            moved[path] = entry if clean else new[path]
        message = f"Card {card.id}: began, with what was pulled since"
        began = snapshots.take(
            repo, overlay(start, moved), board.epic.refs("cards"), message, card.globs.matches
        ).commit
    with workspace.db.transaction():
        stored = board.card(card.id)
        return board.save(stored._replace(began=began, head=head)) if stored.began == card.began else stored


def pulled_changes(
    workspace: Workspace, board: Board, card: Card, paths: list[str]
) -> dict[str, list[Change]]:
    """Returns each of these files before and after each commit from elsewhere that changed it in the epic."""
    found: dict[str, list[Change]] = {path: [] for path in paths}
    head = workspace.repo.head()
    for commit in _from_elsewhere(workspace, card, board.epic.base, head) if head else ():
        if files := [path for path in commit.files if path in found]:
            old, new = (
                _as_checked_out(workspace, dict.fromkeys(files, at)) for at in (f"{commit.id}^", commit.id)
            )
            for path in files:
                found[path].append((old[path], new[path]))
    return found


def _from_elsewhere(workspace: Workspace, card: Card, since: str | None, head: str) -> list[Commit]:
    commits = [
        commit
        for commit in commits_between(workspace.repo, since, head)
        if commit.card != card.id and card.globs.select(commit.files)
    ]
    ours = made_here(workspace.repo) if commits else set()
    return [commit for commit in commits if commit.id not in ours]


def _pulled(workspace: Workspace, card: Card, since: str | None, head: str) -> dict[str, tuple[str, str]]:
    """Returns the first and the last commit from elsewhere that changed each of the card's files."""
    spans: dict[str, tuple[str, str]] = {}
    for commit in _from_elsewhere(workspace, card, since, head):
        for path in card.globs.select(commit.files):
            spans[path] = (spans.get(path, (commit.id,))[0], commit.id)
    return spans


def _as_checked_out(workspace: Workspace, revisions: dict[str, str]) -> Changes:
    """Returns each path's entry at its revision, with the line endings and filters of a checkout."""
    repo, found = workspace.repo, dict.fromkeys(revisions)
    for revision, paths in groupby(sorted(revisions, key=revisions.__getitem__), revisions.__getitem__):
        if commit := repo.resolve(revision):  # a first commit has no parent
            held = only(content_at(repo, commit), paths)
            files = [path for path, entry in held.items() if mode_of(entry) != SUBMODULE]
            found |= held
            for path, mode, data in checked_out(repo, commit, files):
                found[path] = Store(repo).put(path, data, mode=mode)
    return found

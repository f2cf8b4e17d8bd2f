"""This module works out what a card's files would hold without the card's own work."""

from itertools import pairwise
from typing import NamedTuple

from epicgate.epic.losses.find import histories_to_now
from epicgate.epic.records import Board, Card
from epicgate.history.merge import merged_entry
from epicgate.history.store import Store
from epicgate.state.journal import LOOKS, How, Version
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Changes, Content, Entry, blob_of, content_at


class WithoutWork(NamedTuple):
    """Holds each file as an undo should leave it, and names those for which there is no such version."""

    files: Changes
    entangled: list[str]  # someone else edited the card's own lines
    unsaved: list[str]  # too big to be copied at the claim, and changed before the card came to own it


def without_work(
    workspace: Workspace, board: Board, card: Card, paths: list[str], present: Content
) -> WithoutWork:
    """Returns the files as they were where the card began, with what others did to them between its edits."""
    began = content_at(workspace.repo, card.began)
    histories = histories_to_now(workspace, board, present, paths)
    kept = Store(workspace.repo).sizes({blob_of(began[path]) for path in paths if path in began})
    found = WithoutWork({}, [], [])
    for path in paths:
        entry, clean = began.get(path), True
        if entry and blob_of(entry) not in kept:
            found.unsaved.append(path)
            continue
        for before, after in others_changes(histories.get(path, []), card.id, card.working):
            if clean:
                clean, entry = merged_entry(workspace.repo, path, before, entry, after)
        if clean:
            found.files[path] = entry
        else:
            found.entangled.append(path)
    return found


def others_changes(
    history: list[Version], card: str, working: bool
) -> list[tuple[Entry | None, Entry | None]]:
    """Returns the hand edits that were made to a file during the card's work, each as before and after.

    A step back to an earlier version is a loss, and no edit. So is a change that a recovery replaced.
    """
    changes: list[tuple[Entry | None, Entry | None]] = []
    seen: set[Entry | None] = set()
    begun = False
    for before, version in pairwise(history):
        seen.add(before.entry)
        if version.how == How.RELEASED and not working and not _works_later(history, version, card):
            break
        if version.entry == before.entry:
            continue
        if version.how in LOOKS:
            changes += [(before.entry, version.entry)] * (begun and version.entry not in seen)
        elif version.card not in (card, None):  # the card's start was moved to that card's version
            changes, begun = [], False
        elif version.how == How.RESTORED and changes and changes[-1] == (version.entry, before.entry):
            changes.pop()
        else:
            begun |= version.card == card
    return changes


def _works_later(history: list[Version], version: Version, card: str) -> bool:
    later = history[history.index(version) + 1 :]
    return any(each.card == card and each.how in (How.CLAIMED, How.EDITED, How.SAVED) for each in later)

"""Wraps whatever we let write to the tree in an operation: its files are saved before, and logged after."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from epicgate.history import snapshots
from epicgate.history.authors import VersionRecorder
from epicgate.history.log import Kind, Log
from epicgate.history.look import look
from epicgate.history.store import Store
from epicgate.state.records import Board, open_epic
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content, blob_of
from epicgate.tree.stamps import Stamps, unpack


def open_recorder(workspace: Workspace) -> VersionRecorder | None:
    """Returns a recorder for this worktree's open epic, or None if no epic is open."""
    epic = open_epic(workspace.db, workspace.repo.worktree)
    return VersionRecorder(Board(workspace.db, epic)) if epic else None


@contextmanager
def operation(
    workspace: Workspace,
    kind: Kind,
    card: str | None = None,
    paths: Callable[[str], bool] | Iterable[str] = lambda _: True,
) -> Iterator[None]:
    """Logs what the block writes as one operation. `paths` lists files, or picks among the logged ones."""
    if (recorder := open_recorder(workspace)) is None:
        yield
        return
    scanner = workspace.scanner
    look(workspace, recorder, scanner.scan().content)
    watched = list(filter(paths, recorder.log.paths()) if callable(paths) else paths)
    recorder.record(() if callable(paths) else watched)
    before = scanner.stamps(watched)
    running = recorder.log.begin(kind, card)
    try:
        yield
    finally:
        after, recorder = scanner.stamps(watched), VersionRecorder(recorder.board)
        recorder.record((path for path in watched if before.get(path) != after.get(path)), running)
        recorder.end(running)


class Backup(NamedTuple):
    """A snapshot of files that something is about to be able to overwrite, with or without an epic."""

    snapshot: snapshots.Snapshot
    unsaved: list[str]  # the ignored files that were too large to copy, or unreadable


def back_up(workspace: Workspace, folder: str, listed: Content, ignored: Stamps, most_bytes: int) -> Backup:
    """Saves the `listed` files, and as many `ignored` ones as fit in `most_bytes`, the smallest first."""
    repo, fitting = workspace.repo, {}
    for path, stamp in sorted(ignored.items(), key=lambda item: unpack(item[1]).size):
        if (most_bytes := most_bytes - unpack(stamp).size) >= 0 and os.access(repo.absolute(path), os.R_OK):
            fitting[path] = stamp
    files = workspace.scanner.entries(fitting)
    store = Store(repo, compress=False)  # these are in no commit, so they stay readable without our tools
    held = store.sizes(map(blob_of, files.values()))
    for path in (path for path, entry in files.items() if blob_of(entry) not in held):
        store.save(path)
    saved = snapshots.take(repo, listed | files, folder, "Before a check")
    return Backup(saved, sorted(ignored.keys() - saved.content.keys()))


@contextmanager
def guarded_by(workspace: Workspace, backup: Backup) -> Iterator[None]:
    """Logs a boundary step. If the block is interrupted or killed, `interrupted` yields its backup."""
    log = Log(workspace.db, workspace.repo.worktree, None)
    step = log.begin(Kind.STEP, snapshot=backup.snapshot.commit)
    yield
    log.end(step)


def interrupted(workspace: Workspace) -> Iterator[str]:
    """Yields the snapshot from before each step that never ended, and then marks that step as dealt with."""
    log = Log(workspace.db, workspace.repo.worktree, None)
    for step in log.operations(Kind.STEP, ended=False):
        yield step.data["snapshot"]
        log.end(step)

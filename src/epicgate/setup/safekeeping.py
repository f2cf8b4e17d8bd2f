"""Keeps what a check overwrites during `doctor --run`, when nobody yet knows what the checks write."""

import os
import shutil
import time
from contextlib import suppress
from functools import cache
from itertools import filterfalse
from typing import NamedTuple

from epicgate.config.model import Check
from epicgate.epic.access import open_board
from epicgate.epic.ownership import holders
from epicgate.errors import some
from epicgate.history import snapshots
from epicgate.history.store import Store
from epicgate.state.workspace import Workspace
from epicgate.system.names import unique_name
from epicgate.tree.content import SUBMODULE, differing, mode_of, only
from epicgate.tree.files import replace_file
from epicgate.tree.listing import ignored_on_disk
from epicgate.tree.stamps import Stamps, unpack

_MOST_COPIED = 256 << 20  # bytes of ignored files, the smallest first
_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")
_REMADE = {"node_modules", "__pycache__", ".yarn", ".pnpm-store", ".hypothesis", ".git"}


class Aftermath(NamedTuple):
    undeclared: list[str]  # what the check wrote or deleted outside its `writes`
    notes: list[str]  # what became of the bytes that it replaced


class Safekeeping:
    """Saves the tree before a check. Ignored files may hold secrets, so their copies stay out of git."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folder = workspace.state.local("doctor", f"{time.strftime('%m%d-%H%M%S')}-{unique_name()}")
        self._ignored = self._ignored_now()
        self._theirs = set(self._ignored)  # the ignored files that no check has written yet
        self._kept: set[str] = set()
        self._stamps: Stamps = {}  # of the files that git sees, before the check
        self._copied = self._copy_ignored()

    def before(self) -> snapshots.Snapshot:
        scan = self._workspace.scanner.scan()
        self._stamps = scan.stamps
        return snapshots.take(self._workspace.repo, scan.content, "doctor", "Before a check")

    def after(self, check: Check, saved: snapshots.Snapshot) -> Aftermath:
        """Puts back what the check should not have touched, and says where the other old bytes are."""
        workspace = self._workspace
        scan = workspace.scanner.scan()
        now = scan.content
        before, self._ignored = self._ignored, self._ignored_now()
        written, hidden = differing(saved.content, now), differing(before, self._ignored)
        # The boundary goes by stamps, so a generator that writes the same bytes again stops a seal too.
        moved = sorted({*written, *differing(self._stamps, scan.stamps)})
        undeclared = [path for path in (*moved, *hidden) if not check.writes.matches(path)]
        replaced = [p for p in written if p in saved.content and mode_of(saved.content[p]) != SUBMODULE]
        # A card's worker may be the writer, so its files stay as they are.
        held = holders(board, replaced) if (board := open_board(workspace)) else {}
        back = [path for path in replaced if not (check.writes.matches(path) or path in held)]
        back = [path for path in back if self._has_room_for(path)]
        notes = ["No boundary in which it does so can seal."] * any(path in now for path in undeclared)
        if back:
            left = snapshots.take(workspace.repo, only(now, back), "doctor", "As a check left them")
            for path, mode, data in Store(workspace.repo).read_files(only(saved.content, back)):
                replace_file(workspace.repo.absolute(path), mode, data)
            notes.append(f"Put back as before: {some(back)}. What the check left is in {left.commit[:12]}.")
        if others := [path for path in replaced if path not in back]:
            line = workspace.line("restore", "--source", saved.commit[:12], *workspace.path_flags(others[:5]))
            notes.append(f"The old bytes of {some(others)} are saved: {line}")
        else:
            snapshots.release(workspace.repo, [saved.ref])
        return Aftermath(undeclared, notes + self._keep_ignored(check, hidden))

    def discard_unneeded(self) -> None:
        """Removes the copies of the files that are still as they were, or that a check is meant to write."""
        moved = set(differing(self._ignored, self._ignored_now()))  # if we were interrupted
        for path in self._copied - self._kept - moved:
            os.unlink(copy := os.path.join(self._folder, path))
            with suppress(OSError):
                os.removedirs(os.path.dirname(copy))

    def _keep_ignored(self, check: Check, written: list[str]) -> list[str]:
        storage = self._workspace.config.storage.paths
        lost = {
            p for p in self._theirs.intersection(written) if storage.matches(p) or not check.writes.matches(p)
        }
        self._theirs.difference_update(written)
        self._kept |= lost
        notes = []
        if saved := sorted(lost & self._copied):
            notes.append(f"The old bytes of {some(saved)} are in {self._folder}")
        if unsaved := sorted(lost - self._copied):
            notes.append(f"These were too large to save, or unreadable: {some(unsaved)}.")
        return notes

    def _has_room_for(self, path: str) -> bool:
        """The check may have put a folder where the file was, or a file or a link where its folder was."""
        full = self._workspace.repo.absolute(path)
        folder = os.path.dirname(full)
        blocked = os.path.isfile(folder) or os.path.realpath(folder) != folder
        return not blocked and (os.path.islink(full) or not os.path.isdir(full))

    def _copy_ignored(self) -> set[str]:
        sizes = {path: unpack(stamp).size for path, stamp in self._ignored.items()}
        copied, room = set(), _MOST_COPIED
        for path in sorted(sizes, key=sizes.__getitem__):
            if (room := room - sizes[path]) < 0:
                break
            os.makedirs(os.path.dirname(copy := os.path.join(self._folder, path)), exist_ok=True)
            with suppress(FileNotFoundError, PermissionError):
                shutil.copy2(self._workspace.repo.absolute(path), copy, follow_symlinks=False)
                copied.add(path)
        return copied

    def _ignored_now(self) -> Stamps:
        """Returns the ignored files, less installed packages and caches, which tools make again."""
        repo, state = self._workspace.repo, self._workspace.state.path

        @cache
        def is_remade(path: str) -> bool:
            full = repo.absolute(path)
            return bool(path) and (
                is_remade(os.path.dirname(path))
                or os.path.basename(path) in _REMADE
                or full == state
                or any(os.path.exists(os.path.join(full, mark)) for mark in _MARKS)
            )

        paths: list[str] = []
        waiting = [entry.rstrip("/") for entry in ignored_on_disk(repo)]
        for path in filterfalse(is_remade, waiting):
            if os.path.islink(full := repo.absolute(path)) or not os.path.isdir(full):
                paths.append(path)
            else:
                with suppress(OSError):
                    waiting += [f"{path}/{name}" for name in os.listdir(full)]
        return self._workspace.scanner.stamps(paths)

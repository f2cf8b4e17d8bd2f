"""Keeps what a check overwrites during `doctor --run`, when nobody yet knows what the checks write."""

import os
from contextlib import suppress
from functools import cache
from itertools import filterfalse
from typing import NamedTuple

from epicgate.config.model import Check
from epicgate.ecosystems import is_cache, is_installed
from epicgate.epic.access import open_board
from epicgate.epic.ownership import holders
from epicgate.history import snapshots
from epicgate.history.log import Kind
from epicgate.history.operations import Backup, back_up
from epicgate.history.rewrite import obstacle, write
from epicgate.state.workspace import Workspace
from epicgate.tree.content import SUBMODULE, differing, mode_of, only
from epicgate.tree.listing import ignored_on_disk
from epicgate.tree.stamps import Stamps
from epicgate.wording import some

_MOST_COPIED = 256 << 20  # bytes of ignored files, the smallest first
_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")


class FoundWrites(NamedTuple):
    undeclared: list[str]  # what the check wrote or deleted outside its `writes`
    notes: list[str]  # what became of the bytes that it replaced


class Safekeeping:
    """Saves the tree, with the files that git ignores, before each check."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._ignored = self._ignored_now()
        self._theirs = set(self._ignored)  # the ignored files that no check has written yet
        self._stamps: Stamps = {}  # of the files that git sees, before the check

    def before(self) -> Backup:
        scan = self._workspace.scanner.scan()
        self._stamps = scan.stamps
        theirs = {path: stamp for path, stamp in self._ignored.items() if path in self._theirs}
        return back_up(self._workspace, "doctor", scan.content, theirs, _MOST_COPIED)

    def after(self, check: Check, backup: Backup) -> FoundWrites:
        """Puts back what the check should not have touched, and says where the other old bytes are."""
        workspace, saved = self._workspace, backup.snapshot
        scan, before, self._ignored = workspace.scanner.scan(), self._ignored, self._ignored_now()
        listed = {path: entry for path, entry in saved.content.items() if path not in before}
        written, hidden = differing(listed, scan.content), differing(before, self._ignored)
        # The boundary goes by stamps, so a generator that writes the same bytes again stops a seal too.
        moved = sorted({*written, *differing(self._stamps, scan.stamps)})
        undeclared = [path for path in (*moved, *hidden) if not check.writes.matches(path)]
        replaced = [path for path in written if path in listed and mode_of(listed[path]) != SUBMODULE]
        # A card's worker may be the writer, so its files stay as they are.
        held = holders(board, replaced) if (board := open_board(workspace)) else {}
        back = [p for p in replaced if not (check.writes.matches(p) or p in held or obstacle(workspace, p))]
        notes = ["No boundary in which it does so can seal."] if scan.content.keys() & undeclared else []
        if left := write(workspace, {**only(listed, back)}, Kind.RESTORE) if back else None:
            notes.append(f"Put back as before: {some(back)}. What the check left is in {left.commit[:12]}.")
        storage = workspace.config.storage.paths
        lost = [
            p for p in hidden if p in self._theirs and (storage.matches(p) or not check.writes.matches(p))
        ]
        self._theirs.difference_update(hidden)
        if others := [path for path in (*replaced, *lost) if path not in back and path in saved.content]:
            line = workspace.line("restore", "--source", saved.commit[:12], *workspace.path_flags(others[:5]))
            notes.append(f"The old bytes of {some(others)} are saved: {line}")
        else:
            snapshots.release(workspace.repo, [saved.ref])
        if unsaved := [path for path in lost if path not in saved.content]:
            notes.append(f"These were too large to save, or unreadable: {some(unsaved)}.")
        return FoundWrites(undeclared, notes)

    def _ignored_now(self) -> Stamps:
        """Returns the ignored files, less installed packages and caches, which tools make again."""
        repo, state = self._workspace.repo, self._workspace.state.path

        @cache
        def is_remade(path: str) -> bool:
            full = repo.absolute(path)
            return bool(path) and (
                is_remade(os.path.dirname(path))
                or is_cache(path, of_builds=True)
                or is_installed(path)
                or path.endswith("/.git")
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

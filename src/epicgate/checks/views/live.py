"""The live view is the working tree itself, which siblings may edit at any moment."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from epicgate.checks.inputs import Inputs
from epicgate.checks.jobs import Job
from epicgate.checks.outcomes import UndeclaredWrite
from epicgate.checks.views.protocol import ChangesDuringRun, Checkout
from epicgate.ecosystems import is_cache
from epicgate.state.workspace import Workspace
from epicgate.system.reads.trace import mark_of
from epicgate.tree.content import LINK, Content, blob_of, differing, file_blob_id
from epicgate.tree.scan import Scan
from epicgate.tree.stamps import Stamps, unpack

# An older scan is safe too: whatever changed since counts as having moved during the run.
_RECENT_SECONDS = 0.1


class LiveView:
    private = False
    ignored_digest = ""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._scanning = threading.Lock()
        self._last: Scan | None = None
        self._began = self._ended = 0.0  # of the last scan

    def label(self, job: Job) -> str:
        return job.label

    def scan(self, *, recent: bool = False) -> Scan:
        """Checks that ask together share one scan, which began after they asked unless `recent` is set."""
        asked = time.monotonic()
        with self._scanning:
            serves = self._began > asked or (recent and asked - self._ended < _RECENT_SECONDS)
            if not (self._last and serves):
                began = time.monotonic()
                self._last = self._workspace.scanner.scan()
                self._began, self._ended = began, time.monotonic()
            return self._last

    def checkout(self) -> AbstractContextManager[Checkout]:
        return nullcontext(Checkout(self._workspace.repo.root))

    def watch(self, job: Job, inputs: Inputs) -> Callable[[], ChangesDuringRun]:
        protected, folders = ProtectedWatch(self._workspace, job), FolderWatch(self._workspace, job, inputs)
        return lambda: ChangesDuringRun(folders.disturbed(), protected.undeclared_writes(), folders.git_ran())


class ProtectedWatch:
    """Compares generated and storage files on disk, whether git ignores them or not."""

    def __init__(self, workspace: Workspace, job: Job) -> None:
        self._workspace = workspace
        self._writes = job.check.writes
        self._stamps, self._content = self._look()

    def undeclared_writes(self) -> tuple[UndeclaredWrite, ...]:
        _, now = self._look()
        found = []
        for path in differing(self._content, now):
            verb = "created" if path not in self._content else "changed" if path in now else "deleted"
            if not self._writes.matches(path):
                found.append(UndeclaredWrite(path, f"{verb}, and is not in the check's `writes`"))
            elif verb == "deleted" or (verb == "changed" and not self._grew(path, now[path])):
                found.append(
                    UndeclaredWrite(
                        path, f"{verb.replace('changed', 'rewritten')}, and storage may only grow"
                    )
                )
        return tuple(found)

    def _look(self) -> tuple[Stamps, Content]:
        config, scanner = self._workspace.config, self._workspace.scanner
        # Merely importing a generated module writes its bytecode.
        stamps = {p: stamp for p, stamp in scanner.on_disk(config.protected).items() if not is_cache(p)}
        for path in self._writes.select(stamps):
            if not config.storage.paths.matches(path):
                del stamps[path]
        return stamps, scanner.entries(stamps)

    def _grew(self, path: str, entry: str) -> bool:
        if entry.startswith(LINK) or self._content[path].startswith(LINK):
            return False
        full, old_size = self._workspace.repo.absolute(path), unpack(self._stamps[path]).size
        return file_blob_id(full, self._workspace.scanner.algorithm, old_size) == blob_of(self._content[path])


class FolderWatch:
    """Notices an input that was created and removed again during a run: only its folder's time shows it."""

    def __init__(self, workspace: Workspace, job: Job, inputs: Inputs) -> None:
        self._repo = workspace.repo
        folders = {path.rpartition("/")[0] for path in inputs.content}
        for folder in list(folders):
            while folder and (folder := folder.rpartition("/")[0]) not in folders:
                folders.add(folder)
        if job.inputs is not None:
            roots = [f"{root}/" if root else "" for root in job.inputs.roots()]
            folders = {folder for folder in folders if f"{folder}/".startswith(tuple(roots))}
        self._times = {folder: self._ctime(folder) for folder in folders}
        self._git_marks = self._marks_of_git()
        self._began = time.time_ns() - 10_000_000  # file times lag the clock by up to a tick

    def disturbed(self) -> list[str]:
        """Returns the folders whose time changed although none of their entries is new."""
        changed = (folder for folder, ctime in self._times.items() if self._ctime(folder) != ctime)
        return [f"{folder or '.'}/" for folder in changed if not self._has_recent_entry(folder)]

    def git_ran(self) -> bool:
        """Says whether git may have swapped files in and out, as a stash and pop does."""
        moved = any(self._ctime(folder) != ctime for folder, ctime in self._times.items())
        return moved and self._marks_of_git() != self._git_marks

    def _marks_of_git(self) -> list[bytes]:
        return [mark_of(f"{self._repo.git_dir}/{name}") for name in ("ORIG_HEAD", "HEAD")]

    def _ctime(self, folder: str) -> int:
        try:
            return os.lstat(self._repo.absolute(folder)).st_ctime_ns
        except OSError:
            return 0

    def _has_recent_entry(self, folder: str) -> bool:
        with contextlib.suppress(OSError), os.scandir(self._repo.absolute(folder)) as entries:
            times = [e.stat(follow_symlinks=False).st_ctime_ns for e in entries if e.name != ".git"]
            # After the clock was set back, old files have times from the future.
            return any(self._began <= ctime <= time.time_ns() for ctime in times)
        return False

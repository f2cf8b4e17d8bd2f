"""A private view holds chosen content in a copy outside the tree, where no sibling can edit it.

This module has what its two kinds share: mounted.py lays the copy over the repository's own path, and
copied.py uses it where it lies.
"""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Self

from epicgate.checks.inputs import Inputs
from epicgate.checks.jobs import Job
from epicgate.checks.views.ignored import IgnoredEntry, folders_of, ignored_beside
from epicgate.checks.views.pool import borrow_copy
from epicgate.checks.views.protocol import Checkout, Disturbance
from epicgate.state.workspace import Workspace
from epicgate.tree.content import SUBMODULE, Content
from epicgate.tree.copies import Copy
from epicgate.tree.scan import Scan
from epicgate.tree.stamps import unpack

_SECOND = 1_000_000_000


class PrivateView(ABC):
    """Use it as a context. It is put on disk once, so a command there sees what earlier ones built."""

    private = True

    def __init__(self, workspace: Workspace, content: Content, name: str, ambient: str) -> None:
        """The live tree or git must have each file of `content`."""
        self.workspace = workspace
        self.content = content
        self.ambient = ambient
        self._name = name
        # The content cannot move, so each entry serves as its own stamp.
        self._scan = Scan(content, {path: entry.encode() for path, entry in content.items()}, {}, {})
        self._held = ExitStack()
        self._ready: tuple[Copy, Checkout, set[str]] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ready = None
        self._held.close()

    def label(self, job: Job) -> str:
        return f"{job.label} ({self._name})"

    def scan(self, *, recent: bool = False) -> Scan:
        return self._scan

    def checkout(self) -> AbstractContextManager[Checkout]:
        if self._ready is None:
            copy, lock = self._held.enter_context(borrow_copy(self.workspace, type(self).__name__.lower()))
            ignored = ignored_beside(self.workspace, self.content)
            spare = {".git", *(entry.path for entry in ignored)}
            self._ready = copy, self.lay_out(copy, ignored, spare)._replace(keep=[lock.fd]), spare
        return nullcontext(self._ready[1])

    def watch(self, job: Job, inputs: Inputs) -> Callable[[], Disturbance]:
        return Disturbance

    def has_folder(self, path: str) -> bool:
        """Says whether the view, once on disk, has this folder of the live tree."""
        assert self._ready
        copy, _, spare = self._ready
        return os.path.isdir(f"{copy.root}/{path}") or not spare.isdisjoint(folders_of(path))

    def written(self) -> dict[str, str]:
        """Returns the files that commands have made or changed here, each with the place where it lies."""
        if self._ready is None:
            return {}
        copy, _, spare = self._ready
        return {path: os.path.join(copy.root, path) for path in copy.touched(spare)}

    @abstractmethod
    def lay_out(self, copy: Copy, ignored: list[IgnoredEntry], spare: set[str]) -> Checkout:
        """Fills the copy, and puts the ignored entries beside its files. `spare` holds their paths."""

    def date_files(self, copy: Copy, renewed: Collection[str] | None) -> None:
        """Sets the files' times so that no tool's cache passes bytes that it has not read.

        A file that is unlike the live one is newer than any cache. One that is like it has its time, so that
        the live tree's caches are warm. If the copy keeps caches of its own, `renewed` has the files that
        have changed since, and no time goes back. Call this once the caches are in place.
        """
        live, fresh, times = self.workspace.scanner.scan(), _fresh_time(copy), {}
        for path, entry in self.content.items():
            if entry.startswith(SUBMODULE):
                continue
            wanted = fresh
            has = os.lstat(f"{copy.root}/{path}").st_mtime_ns
            if live.content.get(path) == entry and path in live.stamps:
                theirs = _modified(self.workspace.repo.absolute(path), unpack(live.stamps[path]).ctime_ns)
                if theirs is not None and renewed is None:
                    wanted = theirs
                elif theirs is not None and path not in (renewed or ()) and has >= theirs:
                    wanted = has
            if wanted != has:
                times[path] = wanted
        copy.set_times(times)


def _modified(path: str, ctime_ns: int) -> int | None:
    """Returns when a file got its bytes, or None if it has changed since it had this change time."""
    try:
        st = os.lstat(path)
    except OSError:
        return None
    # `mv` and `cp -p` bring an old time, by which a cache of the bytes before would still look good.
    return max(st.st_mtime_ns, ctime_ns) if st.st_ctime_ns == ctime_ns else None


def _fresh_time(copy: Copy) -> int:
    """Returns a whole second that is not yet past and that no file of this copy has had.

    Python's bytecode caches keep only a source's size and the second at which it was written.
    """
    with open(os.path.join(copy.folder, "clock"), "a") as clock:
        fresh = (max(time.time_ns(), os.fstat(clock.fileno()).st_mtime_ns) // _SECOND + 1) * _SECOND
        os.utime(clock.fileno(), ns=(fresh, fresh))
    return fresh

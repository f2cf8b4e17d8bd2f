"""A private view holds chosen content in a copy outside the tree, where no sibling can edit it.

Nothing that a command writes in one reaches the live tree. `PrivateViews` gives the best kind that the
machine supports.
"""

import os
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cached_property
from typing import Self

from epicgate.checks.inputs import Inputs
from epicgate.checks.jobs import Job
from epicgate.checks.views.copies import Copy, make_private_git
from epicgate.checks.views.ignored import IgnoredEntry, IgnoredKind, folders_of, ignored_beside, mirror
from epicgate.checks.views.pool import borrow_copy
from epicgate.checks.views.protocol import ChangesDuringRun, Checkout
from epicgate.ecosystems.relocation import Relocation, outside_builds
from epicgate.ecosystems.runners import saved_results
from epicgate.state.workspace import Workspace
from epicgate.system import mounts
from epicgate.tree.content import SUBMODULE, Content
from epicgate.tree.files import remove_tree
from epicgate.tree.scan import Scan
from epicgate.tree.stamps import unpack

_SECOND = 1_000_000_000


class PrivateView(ABC):
    """Use it as a context. It is put on disk once, so a command there sees what earlier ones built."""

    private = True
    _POOL: str  # names the copies that this kind of view uses

    def __init__(self, workspace: Workspace, content: Content, name: str, ignored_digest: str) -> None:
        """The live tree or git must have each file of `content`."""
        self.workspace = workspace
        self.content = content
        self.ignored_digest = ignored_digest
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
            copy, lock = self._held.enter_context(borrow_copy(self.workspace, self._POOL))
            ignored = ignored_beside(self.workspace, self.content)
            spare = {".git", *(entry.path for entry in ignored)}
            self._ready = copy, self.lay_out(copy, ignored, spare)._replace(keep=[lock.fd]), spare
        for path in saved_results(self._ready[0].root, self.content, cold=True):
            if path.startswith(self._ready[0].root):
                os.unlink(path)
        return nullcontext(self._ready[1])

    def watch(self, job: Job, inputs: Inputs) -> Callable[[], ChangesDuringRun]:
        return ChangesDuringRun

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
    """Returns a future whole second, in nanoseconds, that no file of this copy has had as its time.

    Python's bytecode caches keep only a source's size and the second at which it was written.
    """
    with open(os.path.join(copy.folder, "clock"), "a") as clock:
        fresh = (max(time.time_ns(), os.fstat(clock.fileno()).st_mtime_ns) // _SECOND + 1) * _SECOND
        os.utime(clock.fileno(), ns=(fresh, fresh))
    return fresh


class MountedView(PrivateView):
    """Mounts the copy at the repository's own path, so absolute paths and editable installs lead into it."""

    _POOL = "m"

    def lay_out(self, copy: Copy, ignored: list[IgnoredEntry], spare: set[str]) -> Checkout:
        repo, layers = self.workspace.repo, os.path.join(copy.folder, "layers")
        remove_tree(layers)
        copy.fill(self.content, spare=spare, live=self.workspace.scanner.scan().content)
        lent = [entry.path for entry in ignored if entry.files is None]
        if repo.common_dir.startswith(repo.root + os.sep):
            lent.append(".git")
        else:
            make_private_git(repo, copy.root)
        for entry in ignored:
            os.makedirs(os.path.dirname(f"{copy.root}/{entry.path}"), exist_ok=True)
            if entry.files is not None:
                mirror(entry, repo.root, copy.root, lambda path: None)
        for path in lent:
            _make_mount_point(f"{copy.root}/{path}", folder=os.path.isdir(repo.absolute(path)))
        self.date_files(copy, renewed=None)

        def enter(argv: list[str], env: dict[str, str], cwd: str) -> tuple[list[str], dict[str, str]]:
            return [*mounts.entering(repo.root, copy.root, layers, lent, cwd), *argv], env

        return Checkout(repo.root, enter=enter)


def can_mount(workspace: Workspace) -> bool:
    """Says whether this machine lets a view be mounted over this repository."""
    trial = tempfile.mkdtemp(dir=workspace.scratch("trials"))
    try:
        return mounts.can_mount(workspace.repo.root, trial)
    finally:
        remove_tree(trial)


def _make_mount_point(path: str, folder: bool) -> None:
    remove_tree(path)
    if folder:
        os.mkdir(path)
    else:
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))


class CopyView(PrivateView):
    """Uses the copy where it lies, and redirects whatever leads to the live tree. It needs no mounts."""

    _POOL = "c"
    builds: Sequence[str] = ()  # the variables that send builds beside the copy

    def lay_out(self, copy: Copy, ignored: list[IgnoredEntry], spare: set[str]) -> Checkout:
        repo = self.workspace.repo
        relocation = Relocation(repo.root, copy.root, self.builds)
        live = self.workspace.scanner.scan().content
        renewed = copy.fill(self.content, spare=spare, live=live, adapt=relocation.adapt)
        make_private_git(repo, copy.root)
        # Caches stay the copy's own: the live ones name other paths, and a build here would spoil them.
        for entry in ignored:
            os.makedirs(os.path.dirname(f"{copy.root}/{entry.path}"), exist_ok=True)
            if entry.kind == IgnoredKind.INSTALL:
                relocation.share_install(entry.path)
            elif entry.kind == IgnoredKind.OTHER and entry.files is not None:
                mirror(entry, repo.root, copy.root, relocation.adapt)
            elif entry.kind == IgnoredKind.OTHER:
                remove_tree(f"{copy.root}/{entry.path}")
        self.date_files(copy, set(renewed))
        return Checkout(copy.root, enter=relocation.enter)


class PrivateViews:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @cached_property
    def mounted(self) -> bool:
        return not self._outside_builds and can_mount(self._workspace)

    @cached_property
    def _outside_builds(self) -> list[str]:
        """With any, a view needs a folder of its own to build in, and only a copy keeps one between runs."""
        workspace = self._workspace
        environments = [os.environ, *(check.env for check in workspace.config.checks.values())]
        root, files = workspace.repo.root, workspace.scanner.scan().content
        return outside_builds(root, files, environments)

    def of(self, content: Content, name: str, ignored_digest: str = "") -> PrivateView:
        """Returns a view of `content`. `ignored_digest` becomes part of the key of its receipts."""
        absent = self._workspace.scanner.scan().absent  # a sparse checkout shows a check none of these
        present = (
            {path: entry for path, entry in content.items() if path not in absent} if absent else content
        )
        if self.mounted:
            return MountedView(self._workspace, present, name, ignored_digest)
        view = CopyView(self._workspace, present, name, ignored_digest)
        view.builds = self._outside_builds
        return view

"""Brings a private copy of a tree to any content, by writing only what differs."""

import contextlib
import marshal
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping

from epicgate.ecosystems import install_folders
from epicgate.ecosystems.relocation import Relocation
from epicgate.history.store import Store
from epicgate.tree.content import (
    FILE,
    LINK,
    SUBMODULE,
    Content,
    algorithm_of,
    blob_of,
    file_blob_id,
    mode_of,
    raw_config,
)
from epicgate.tree.files import remove_tree, replace_file
from epicgate.tree.listing import ignored_on_disk
from epicgate.tree.repo import Repo

_GIT_FILES = ("packed-refs", "shallow", "info", "reftable", "refs/heads", "refs/tags", "refs/remotes")


class Copy:
    """One process at a time uses this folder. The caller holds the lock."""

    def __init__(self, repo: Repo, folder: str) -> None:
        self.repo = repo
        self.folder = folder
        self.root = os.path.join(folder, "tree")
        self._manifest = os.path.join(folder, "manifest")
        self._written: dict[str, tuple[str, tuple[int, int]]] = {}

    def fill(
        self,
        content: Content,
        *,
        spare: Collection[str] = (),
        live: Mapping[str, str] = {},
        adapt: Callable[[str], None] = lambda path: None,
    ) -> list[str]:
        """Makes the copy hold exactly `content`, less its submodules, and returns the paths that it wrote.

        spare: files and folders of the copy to leave as they are.
        live: what the working tree is thought to hold. git must have the blob of every other file.
        adapt: called with the full path of each file just after it is written.
        """
        os.makedirs(self.root, exist_ok=True)
        self._written = self._keep_only(content, spare)
        wanted = [p for p, entry in content.items() if p not in self._written and mode_of(entry) != SUBMODULE]
        algorithm = algorithm_of(self.repo)
        stored = [p for p in wanted if live.get(p) != content[p] or not self._take(p, content[p], algorithm)]
        blobs = Store(self.repo).read_many([blob_of(content[path]) for path in stored]) if stored else ()
        for path, data in zip(stored, blobs, strict=True):
            replace_file(os.path.join(self.root, path), mode_of(content[path]), data)
        for path in wanted:
            adapt(os.path.join(self.root, path))
        self._remember({path: content[path] for path in wanted})
        return wanted

    def set_times(self, times: Mapping[str, int]) -> None:
        """Gives files of the last fill these modification times, in nanoseconds."""
        for path, time in times.items():
            os.utime(os.path.join(self.root, path), ns=(time, time), follow_symlinks=False)
        self._remember({path: self._written[path][0] for path in times})

    def touched(self, spare: Collection[str]) -> list[str]:
        """Returns the files, outside `spare`, that were made or written since the last fill."""
        found = self._files(spare)
        return sorted(p for p in found if p not in self._written or self._written[p][1] != self._stamp(p))

    def link(self, paths: Iterable[str]) -> None:
        """Makes these paths of the copy lead to the live tree's own."""
        for path in paths:
            live, private = self.repo.absolute(path), os.path.join(self.root, path)
            parent = os.path.dirname(private)
            if os.path.lexists(private) or not os.path.isdir(parent) or os.path.realpath(parent) != parent:
                continue
            if os.path.basename(path) in install_folders():  # a workspace's own packages must be the copy's
                Relocation(self.repo.root, self.root).share_install(path, only_links=True)
            else:
                os.symlink(live, private)

    def _take(self, path: str, entry: str, algorithm: str) -> bool:
        """Copies a file from the working tree, and says whether it still held the wanted bytes."""
        source, target = self.repo.absolute(path), os.path.join(self.root, path)
        if mode_of(entry) == LINK:
            return False
        try:
            os.makedirs(os.path.dirname(target), exist_ok=True)
            shutil.copy(source, target)
        except OSError:
            return False
        return file_blob_id(target, algorithm) == blob_of(entry)

    def _remember(self, files: Content) -> None:
        self._written |= {path: (entry, self._stamp(path)) for path, entry in files.items()}
        replace_file(self._manifest, FILE, marshal.dumps(self._written))

    def _keep_only(self, content: Content, spare: Collection[str]) -> dict[str, tuple[str, tuple[int, int]]]:
        """Removes all that is not wanted or that the last user changed, and returns what remains."""
        try:
            with open(self._manifest, "rb") as file:
                written = marshal.load(file)
        except (OSError, EOFError, ValueError, TypeError):
            written = {}
        kept = {}
        folders: list[str] = []
        for path in self._files(spare, folders):
            if written.get(path) == (content.get(path), self._stamp(path)):
                kept[path] = written[path]
            else:
                remove_tree(os.path.join(self.root, path))
        for folder in reversed(folders[1:]):
            with contextlib.suppress(OSError):  # it is not empty
                os.rmdir(os.path.join(self.root, folder))
        return kept

    def _files(self, spare: Collection[str], folders: list[str] | None = None) -> list[str]:
        """Lists the copy's files and links outside `spare`, and adds its folders to `folders`, top down."""
        files: list[str] = []
        folders = [] if folders is None else folders
        folders.append("")
        for folder in folders:
            if not os.access(full := os.path.join(self.root, folder), os.R_OK | os.W_OK | os.X_OK):
                os.chmod(full, 0o700)
            with os.scandir(full) as entries:
                for entry in entries:
                    if (path := os.path.join(folder, entry.name)) not in spare:
                        (folders if entry.is_dir(follow_symlinks=False) else files).append(path)
        return files

    def _stamp(self, path: str) -> tuple[int, int]:
        st = os.lstat(os.path.join(self.root, path))
        return st.st_ctime_ns, st.st_size


def ignored_entries(repo: Repo) -> list[str]:
    """Returns the topmost files and folders that git ignores."""
    return [path.rstrip("/") for path in ignored_on_disk(repo)]


def make_private_git(repo: Repo, root: str) -> None:
    """Gives a copy its own .git, with the repository's refs, index and settings, and borrowed objects."""
    private = os.path.join(root, ".git")
    remove_tree(private)
    os.makedirs(os.path.join(private, "refs"))
    own = [name for name in os.listdir(repo.git_dir) if name.startswith("sharedindex.")]
    for folder, names in ((repo.common_dir, _GIT_FILES), (repo.git_dir, ("HEAD", "index", *own))):
        for name in names:
            source, target = os.path.join(folder, name), os.path.join(private, name)
            with contextlib.suppress(FileNotFoundError, shutil.Error):  # a sibling's git may move them
                if os.path.isdir(source):
                    shutil.copytree(source, target)
                else:
                    shutil.copy2(source, target)
    settings = b"\n[core]\nbare = false\nworktree = ..\nfsmonitor = false\n"
    replace_file(os.path.join(private, "config"), FILE, raw_config(repo) + settings)
    objects = os.fsencode(os.path.join(repo.common_dir, "objects"))
    replace_file(os.path.join(private, "objects", "info", "alternates"), FILE, objects + b"\n")

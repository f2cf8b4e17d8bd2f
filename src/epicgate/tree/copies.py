"""Brings a private copy of a tree to any content, by writing only what differs."""

import marshal
import os
from collections.abc import Iterable

from epicgate.tree.content import FILE, SUBMODULE, Content, blob_of, mode_of
from epicgate.tree.files import remove_file, replace_file
from epicgate.tree.listing import ignored_on_disk
from epicgate.tree.repo import Repo
from epicgate.tree.snapshots import read_blobs

_INSTALLED = ("node_modules", ".venv", "venv")
# Of the dot-names in node_modules only these are the install. The rest are caches that builds write to.
_INSTALL_DOT_NAMES = (".bin", ".pnpm", ".bun", ".store", ".modules.yaml", ".package-lock.json")


class Copy:
    """One process at a time uses this folder. The caller holds the lock."""

    def __init__(self, repo: Repo, folder: str) -> None:
        self.repo = repo
        self.folder = folder
        self.root = os.path.join(folder, "tree")
        self._manifest = os.path.join(folder, "manifest")

    def fill(self, content: Content, links: Iterable[str] = ()) -> None:
        """Makes the copy hold exactly `content`, whose blobs git must have, and the live tree's `links`."""
        os.makedirs(self.root, exist_ok=True)
        written = self._keep_only(content)
        wanted = [
            path for path, entry in content.items() if path not in written and mode_of(entry) != SUBMODULE
        ]
        for path, data in zip(
            wanted, read_blobs(self.repo, [blob_of(content[p]) for p in wanted]), strict=True
        ):
            replace_file(os.path.join(self.root, path), mode_of(content[path]), data)
            written[path] = (content[path], self._stamp(path))
        replace_file(self._manifest, FILE, marshal.dumps(written))
        for path in (*links, *(path for path, entry in content.items() if mode_of(entry) == SUBMODULE)):
            self._link(path)

    def _keep_only(self, content: Content) -> dict[str, tuple[str, tuple[int, int]]]:
        """Removes all that is not wanted or that the last user changed, and returns what remains."""
        try:
            with open(self._manifest, "rb") as file:
                written = marshal.load(file)
        except (OSError, EOFError, ValueError, TypeError):
            written = {}
        kept = {}
        for folder, folders, names in os.walk(self.root, topdown=False):
            links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
            for name in (*names, *links):
                path = os.path.join(folder, name)[len(self.root) + 1 :]
                if written.get(path) == (content.get(path), self._stamp(path)):
                    kept[path] = written[path]
                else:
                    remove_file(folder, name)
            if folder != self.root and not os.listdir(folder):
                os.rmdir(folder)
        return kept

    def _stamp(self, path: str) -> tuple[int, int]:
        st = os.lstat(os.path.join(self.root, path))
        return st.st_ctime_ns, st.st_size

    def _link(self, path: str) -> None:
        live, private = self.repo.absolute(path), os.path.join(self.root, path)
        parent = os.path.dirname(private)
        if os.path.lexists(private) or not os.path.isdir(parent) or os.path.realpath(parent) != parent:
            return
        name = os.path.basename(path)
        if name == "node_modules" or (name.startswith("@") and "node_modules/" in path):
            os.mkdir(private)
            for package in os.listdir(live):
                if not package.startswith(".") or package in _INSTALL_DOT_NAMES:
                    self._link(f"{path}/{package}")
            return
        # A workspace package links back into the live tree. In the copy it must lead to the copy.
        target = self.repo.relative(os.path.realpath(live), "") if "node_modules/" in path else None
        in_workspace = target is not None and "node_modules" not in target.split("/")
        os.symlink(os.path.join(self.root, target or "") if in_workspace else live, private)


def ignored_entries(repo: Repo) -> list[str]:
    """Returns the topmost files and folders that git ignores."""
    return [path.rstrip("/") for path in ignored_on_disk(repo)]


def installed_folders(repo: Repo) -> list[str]:
    """Returns the ignored folders that hold installed dependencies."""
    return [path for path in ignored_entries(repo) if os.path.basename(path) in _INSTALLED]

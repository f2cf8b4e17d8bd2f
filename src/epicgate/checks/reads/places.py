"""Tells sources from caches, installed packages and outside files, which count differently.

A pass does not depend on what its check rewrites in a cache folder or in node_modules, nor on the listing
of a folder above the repository.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import StrEnum

from epicgate.checks.reads.reading import Reading
from epicgate.ecosystems import ecosystems, install_folders, is_cache
from epicgate.ecosystems.relocation import is_install
from epicgate.state.workspace import Workspace
from epicgate.system.reads.trace import hash_of, is_file, mark_of, times_of
from epicgate.tree.scan import Scan


def _any_of(names: Iterable[str]) -> re.Pattern[str]:
    return re.compile(f"/({'|'.join(names)})(/|$)")


# Every run changes what the next one finds here, and none of it decides a result.
_SCRATCH = _any_of(
    [r"\.git/(objects|epicgate-history)", *(name for each in ecosystems() for name in each.scratch_names)]
)
_SCRATCH_OUTSIDE = _any_of(name for each in ecosystems() for name in each.outside_scratch_names)
_INSTALLED = _any_of([r"\.git", *install_folders()])
_LARGEST_HASHED = 8 << 20


class PlaceKind(StrEnum):
    SCRATCH = "scratch"  # nothing here is an input
    OUTSIDE = "outside"
    MANAGED = "managed"  # in the tree, but a tool's own: installed packages, git's folder
    TAGGED = "tagged"  # under a CACHEDIR.TAG
    TREE = "tree"


class Places:
    def __init__(self, root: str, ours: Sequence[str] = ()) -> None:
        """`ours` are epicgate's own folders."""
        self.root = root
        self._inside = f"{root}/"
        self._above = [self._inside[: slash.end()] for slash in re.finditer("/", self._inside)][::-1]
        self._ours = tuple(f"{folder}/" for folder in ours)
        self._real: dict[str, str] = {"": ""}
        self._tagged: dict[str, bool] = {root: False}

    def real(self, path: str) -> str:
        """Resolves the links in a path's folders, but not in its last name."""
        folder, _, name = path.rpartition("/")
        if name in ("", ".", ".."):
            return os.path.realpath(path)
        if (real := self._real.get(folder)) is None:
            real = self.real(folder)
            real = self._real[folder] = (os.path.realpath(real) if os.path.islink(real) else real).rstrip("/")
        return f"{real}/{name}"

    def kind(self, real: str) -> PlaceKind:
        # Only the part that it does not share with the root, which may itself lie in a scratch folder.
        shared = next(folder for folder in self._above if f"{real}/".startswith(folder))
        tail = real[len(shared) - 1 :]
        if is_cache(tail) or _SCRATCH.search(tail) or f"{real}/".startswith(self._ours):
            return PlaceKind.SCRATCH
        if shared != self._inside:
            return PlaceKind.SCRATCH if _SCRATCH_OUTSIDE.search(tail) else PlaceKind.OUTSIDE
        if _INSTALLED.search(tail):
            return PlaceKind.MANAGED
        return PlaceKind.TAGGED if tail and self._is_tagged(real.rpartition("/")[0]) else PlaceKind.TREE

    def shown(self, path: str) -> str:
        """Returns the path relative to the repository root, or absolute if it is outside."""
        path = path.replace("/./", "/")
        if path.endswith("/.") and not os.path.islink(path[:-2]):  # a link has another mark than its folder
            path = path[:-2]
        return (
            (path[len(self._inside) :].lstrip("/") or ".")
            if f"{path}/".startswith(self._inside)
            else path or "/"
        )

    def _is_tagged(self, folder: str) -> bool:
        if folder not in self._tagged:
            above = self._is_tagged(folder.rpartition("/")[0])
            self._tagged[folder] = above or os.path.exists(f"{folder}/CACHEDIR.TAG")
        return self._tagged[folder]


class FilesRead:
    """Says whether a change could have mattered to an observed run, whatever links it was read through."""

    def __init__(self, root: str, reading: Reading) -> None:
        places = Places(root)

        def resolved(names: Iterable[str]) -> Iterator[str]:
            for name in names:
                real = places.real(os.path.join(root, name))
                yield from map(
                    places.shown, [real, os.path.realpath(real)] if os.path.islink(real) else [real]
                )

        self._files = {*reading.paths(), *resolved([*reading.opened, *reading.looked]), *reading.moved}
        self._listed = set(resolved(reading.listings))

    def any_of(self, edited: Iterable[str], came_or_went: Collection[str]) -> bool:
        """`came_or_went` has the files and folders that were added or removed."""
        parents = (os.path.dirname(path) or "." for path in came_or_went)
        return not (self._files.isdisjoint([*edited, *came_or_went]) and self._listed.isdisjoint(parents))


class Footprints:
    """Fingerprints the tree on disk, ignored files too, to show what a step wrote when it is not observed."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._hashes: dict[bytes, bytes] = {}  # by mark

    def take(self, scan: Scan) -> dict[str, object]:
        root = self._workspace.repo.root
        found: dict[str, object] = dict(scan.content)
        for path in files_on_disk(self._workspace):
            if path not in scan.content:
                found[path] = mark = mark_of(f"{root}/{path}")
                installed = _INSTALLED.search(f"/{path}")
                if not installed and is_file(mark) and times_of(mark)[2] <= _LARGEST_HASHED:
                    found[path] = self._hashes[mark] = self._hashes.get(mark) or hash_of(f"{root}/{path}")
        return found


def files_on_disk(workspace: Workspace, without: tuple[str, ...] = ()) -> Iterator[str]:
    """Yields the tree's files, ignored or not, less tools' caches and the folders with these endings."""
    root, skipped = workspace.repo.root, ("/.git/", *without)
    for folder, folders, names in os.walk(root):
        inside = f"{folder}/"[len(root) + 1 :]
        tagged = "CACHEDIR.TAG" in names and not is_install(folder)
        cached = tagged and not workspace.config.written.matches(f"{inside}CACHEDIR.TAG")
        cached = cached or is_cache(inside, of_builds=True)
        if inside and (cached or folder == workspace.state.path or f"/{inside}".endswith(skipped)):
            folders.clear()
        else:
            yield from (inside + name for name in names if not is_cache(name))

"""Lists and copies the files that git ignores. They are in no card's change, but a check may need them."""

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import NamedTuple

from epicgate.checks.views.copies import ignored_entries
from epicgate.config.globs import Globs
from epicgate.ecosystems import is_cache
from epicgate.ecosystems.relocation import BYPRODUCT, is_install
from epicgate.state.workspace import Workspace
from epicgate.tree.content import SUBMODULE, Content
from epicgate.tree.files import remove_tree

MOST_FILES, MOST_CACHE_FILES, MOST_BYTES = 5_000, 300, 200_000_000  # to copy of one ignored folder
_MOST_SETTINGS, _LARGEST_SETTING = 50, 256_000  # files in one ignored folder, and bytes in one file
_CACHE_NAME = re.compile(r"\.[\w.-]*cache|.*\.pyc")  # of tools that we do not know
_BUILD_FOLDER = re.compile(r"(.*/)?(_?build(-[\w.-]+|dir)?|dist|out|target|\.next)")


class IgnoredKind(StrEnum):
    INSTALL = "install"  # installed dependencies
    CACHE = "cache"  # a tool makes it again
    OTHER = "other"  # such as .env, built output, data, or a submodule


class IgnoredEntry(NamedTuple):
    """A topmost ignored file or folder of the live tree."""

    path: str
    kind: IgnoredKind
    files: dict[str, os.stat_result] | None  # all in it, folders too; None if that is too much to copy


def ignored_beside(workspace: Workspace, content: Content) -> list[IgnoredEntry]:
    """Returns the live tree's ignored entries, and its submodules, that have a place beside `content`."""
    root, written = workspace.repo.root, workspace.config.written
    folders = {"", *(folder for path in content for folder in folders_of(path))}
    submodules = [path for path, entry in content.items() if entry.startswith(SUBMODULE)]
    paths = ignored_entries(workspace.repo)
    for path in paths:  # a folder may hold only ignored files in the live tree, and others in `content`
        if path in folders:
            with contextlib.suppress(OSError):
                paths += [f"{path}/{name}" for name in os.listdir(f"{root}/{path}")]
    found = []
    for path in sorted({*(p for p in paths if p not in content and p not in folders), *submodules}):
        if os.path.dirname(path) in folders and f"{root}/{path}" != workspace.state.path:
            kind = _kind(f"{root}/{path}")
            # A build may remove its output folder, which it could not do to a mounted one.
            most = None if kind == IgnoredKind.OTHER and _is_output(path, written) else _MOST[kind]
            if kind != IgnoredKind.INSTALL and _links_to_outside_build(root, path, written):
                # The view gets a folder in its place: a copy, or an empty one if that is too much.
                files = _listing(root, path, most, os.stat) or {path: os.stat(f"{root}/{path}")}
                found.append(IgnoredEntry(path, kind, files))
            else:
                found.append(IgnoredEntry(path, kind, _listing(root, path, most)))
    return found


def ignored_file_stamps(entries: list[IgnoredEntry], rebuilt: Globs) -> dict[str, tuple[int, int]]:
    """Returns the change time and size of each ignored file that a result may rest on, less `rebuilt`."""
    files = {
        path: (st.st_ctime_ns, st.st_size)
        for entry in entries
        if entry.kind == IgnoredKind.OTHER
        for path, st in (entry.files or {}).items()
        if not stat.S_ISDIR(st.st_mode) and not BYPRODUCT.fullmatch(os.path.basename(path))
        if not any(map(_is_cache_name, path.split("/")))
    }
    for path in rebuilt.select(files):
        del files[path]
    return files


def small_ignored_files(workspace: Workspace) -> list[str]:
    """Returns the ignored files that look like settings or fixtures, such as .env."""
    root, found = workspace.repo.root, []
    for top in ignored_entries(workspace.repo):
        # Editors and agents rewrite their hidden folders all the time.
        hidden = "/." in "/" + (top if os.path.isdir(f"{root}/{top}") else os.path.dirname(top))
        if not hidden and _kind(f"{root}/{top}") == IgnoredKind.OTHER:
            found.append(IgnoredEntry(top, IgnoredKind.OTHER, _listing(root, top, _MOST_SETTINGS)))
    files = ignored_file_stamps(found, workspace.config.written)
    state = f"{workspace.state.path}/"
    for report in workspace.events.read(kind="report.write") if files else ():
        files.pop(report.data["path"], None)
    return [
        p
        for p, (_, size) in files.items()
        if size <= _LARGEST_SETTING and not f"{root}/{p}".startswith(state)
    ]


def mirror(entry: IgnoredEntry, live: str, copy: str, adapt: Callable[[str], None]) -> None:
    """Makes the entry in the tree at `copy` like that at `live`, times included, by copying what differs."""
    wanted, there = entry.files or {}, _listing(copy, entry.path, None) or {}
    kept = {path for path, st in there.items() if path in wanted and _still_like(st, wanted[path])}
    for path in there.keys() - kept:
        remove_tree(f"{copy}/{path}")
    for path, st in wanted.items():
        if path not in kept:
            with contextlib.suppress(FileNotFoundError, PermissionError):  # gone since, or not ours to read
                if stat.S_ISDIR(st.st_mode):
                    os.mkdir(f"{copy}/{path}")
                else:
                    shutil.copy2(f"{live}/{path}", f"{copy}/{path}", follow_symlinks=False)
                    adapt(f"{copy}/{path}")


def folders_of(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


_MOST = {IgnoredKind.INSTALL: 0, IgnoredKind.CACHE: MOST_CACHE_FILES, IgnoredKind.OTHER: MOST_FILES}


def _is_cache_name(name: str) -> bool:
    return is_cache(name, of_builds=True) or bool(_CACHE_NAME.fullmatch(name))


def _kind(full: str) -> IgnoredKind:
    name = os.path.basename(full)
    if is_install(full):
        return IgnoredKind.INSTALL
    cached = _is_cache_name(name) or os.path.exists(f"{full}/CACHEDIR.TAG")
    return IgnoredKind.CACHE if cached else IgnoredKind.OTHER


def _is_output(path: str, written: Globs) -> bool:
    return written.matches(path) or written.matches(f"{path}/output")


def _links_to_outside_build(root: str, path: str, written: Globs) -> bool:
    full = f"{root}/{path}"
    is_build = _BUILD_FOLDER.fullmatch(path) or _is_output(path, written)
    return bool(is_build) and os.path.isdir(full) and not f"{os.path.realpath(full)}/".startswith(f"{root}/")


def _still_like(copied: os.stat_result, live: os.stat_result) -> bool:
    if stat.S_ISDIR(live.st_mode):
        return stat.S_ISDIR(copied.st_mode)
    same = all(getattr(copied, name) == getattr(live, name) for name in ("st_mode", "st_size", "st_mtime_ns"))
    return same and copied.st_ctime_ns > live.st_ctime_ns


def _listing(
    root: str, top: str, most: int | None, stat_top: Callable[[str], os.stat_result] = os.lstat
) -> dict[str, os.stat_result] | None:
    """Returns each file, link and folder from `top` down, or None if there are more than `most`."""
    found, paths, size = {}, [top], 0
    for path in paths:
        with contextlib.suppress(OSError):
            st = (stat_top if path == top else os.lstat)(f"{root}/{path}")
            if stat.S_IFMT(st.st_mode) in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR):
                found[path], size = st, size + st.st_size
            if stat.S_ISDIR(st.st_mode):
                paths += [f"{path}/{name}" for name in os.listdir(f"{root}/{path}")]
        if most is not None and (len(paths) > most + 1 or size > MOST_BYTES):
            return None
    return found

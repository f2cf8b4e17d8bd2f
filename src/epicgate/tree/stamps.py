"""Tells whether a file has been written, without reading it.

A stamp holds ctime and the inode, which no program can set back, so it shows even an edit that was made and
reverted.
"""

import os
import stat
import time
from collections.abc import Iterable
from struct import Struct
from typing import NamedTuple

from epicgate.errors import Unavailable
from epicgate.tree.content import digest

Stamp = bytes  # packed, since a large tree's would otherwise be most of the objects that a run loads
Stamps = dict[str, Stamp]


class StampFields(NamedTuple):
    """Holds the values of `lstat` that a stamp is packed from."""

    ctime_ns: int
    mtime: float  # anyone can set this one, beyond what 64 bits of nanoseconds hold
    size: int
    inode: int
    mode: int


_LAYOUT = Struct("qdqQI")
_FILE_OR_LINK = (stat.S_IFREG, stat.S_IFLNK)

# File times tick every few milliseconds, and on some file systems every two seconds. Two writes within
# one tick get one stamp, so a stamp is believed only once its tick is over.
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000


def stamps_of(root: str, paths: Iterable[str]) -> Stamps:
    """Returns the stamps of those paths that are files or links."""
    found: Stamps = {}
    real_folders = {"": True}
    opened = os.open(root, os.O_RDONLY)
    try:
        for path in paths:
            folder = path.rpartition("/")[0]
            if not (real_folders.get(folder) or _is_real_folder(root, folder, real_folders)):
                continue
            try:
                st = os.lstat(path, dir_fd=opened)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                raise unreadable(path, error) from error
            if st.st_mode & 0o170000 in _FILE_OR_LINK:
                found[path] = _LAYOUT.pack(st.st_ctime_ns, st.st_mtime, st.st_size, st.st_ino, st.st_mode)
    finally:
        os.close(opened)
    return found


def unpack(stamp: Stamp) -> StampFields:
    return StampFields(*_LAYOUT.unpack(stamp))


def folder_stamp(inside: Stamps) -> Stamp:
    """Returns one stamp for a whole nested repository, which changes if any stamp inside it does."""
    return _LAYOUT.pack(0, 0, 0, int(digest(inside)[:15], 16), stat.S_IFDIR)


def wait_for_tick(stamps: Iterable[Stamp]) -> None:
    """Sleeps until another write to any of these files would give it a different stamp."""
    now = time.time_ns()
    ctimes = (unpack(stamp).ctime_ns for stamp in stamps)
    ticks = ((ctime, _TICK_NS if ctime % 1_000_000_000 else _COARSE_TICK_NS) for ctime in ctimes)
    # A time from the future (the clock was set back) waits one tick, like any other.
    time.sleep(max(0, *(min(ctime + tick - now, tick) for ctime, tick in ticks)) / 1e9)


def unreadable(path: str, error: OSError) -> Unavailable:
    return Unavailable(
        f"Cannot read {path}: {error.strerror}.",
        "Make it readable, or add it to .gitignore if it is no source.",
    )


def _is_real_folder(root: str, folder: str, known: dict[str, bool]) -> bool:
    """Returns whether no part of the folder's path is a link.

    To git, a tracked file behind a link that replaced its folder is deleted.
    """
    if folder not in known:
        parent_is_real = _is_real_folder(root, folder.rpartition("/")[0], known)
        known[folder] = parent_is_real and not os.path.islink(f"{root}/{folder}")
    return known[folder]

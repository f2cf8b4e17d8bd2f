"""A trace says what a command did to each path, and what the path was like just before."""

import os
import time
from stat import S_ISDIR, S_ISLNK, S_ISREG
from struct import Struct

# These bits say what a command did to a path.
LOOKED = 1  # it asked about the path, as stat does
OPENED = 2  # it read the file, listed the folder or started the program, or tried to
WROTE = 4  # it changed the path, or may have
REPLACED = 8  # what it found there from then on was its own work
STARTED = 16  # it ran the program, whose first line the kernel reads unseen
RENAMED = 32  # all that is below the path moved with it
ADJUSTED = 64  # it set the path's mode, owner, times or size, which fails if there is no such path
APPENDED = 128  # it opened the file only to add to its end

ABSENT = b""
_STAMP = Struct("=cqdqQI")
_LINK = b"l"


def mark_of(path: str | bytes) -> bytes:
    """Returns bytes that differ once a file is written, a link is moved or a path changes its kind.

    A folder's mark leaves out its times, which change with every entry.
    """
    try:
        found, link = os.lstat(path), b""
    except OSError:
        return ABSENT
    if S_ISLNK(found.st_mode):
        try:
            link = _LINK + os.readlink(os.fsencode(path))
            found = os.stat(path)
        except OSError:
            return link
    mode = found.st_mode
    if S_ISREG(mode):
        return _STAMP.pack(b"f", found.st_ctime_ns, found.st_mtime, found.st_size, found.st_ino, mode) + link
    return (b"d%o" if S_ISDIR(mode) else b"s%o") % mode + link


def is_file(mark: bytes) -> bool:
    return mark[:1] == b"f"


def is_folder(mark: bytes) -> bool:
    return mark[:1] == b"d"


def is_special(mark: bytes) -> bool:
    """Says whether the mark is of a pipe, a socket or a device."""
    return mark[:1] == b"s"


def times_of(mark: bytes) -> tuple[int, float, int]:
    """Returns a file's ctime in nanoseconds, its mtime and its size."""
    _, ctime_ns, mtime, size, _, _ = _STAMP.unpack_from(mark)
    return ctime_ns, mtime, size


def without_ctime(mark: bytes) -> bytes:
    return mark[:1] + mark[9:] if is_file(mark) else mark


def timeless(mark: bytes) -> bytes:
    """Returns the part of a mark that stays when a file is written: its kind, its mode and its link."""
    return mark[:1] + mark[_STAMP.size - 4 :] if is_file(mark) else mark


def names_in(folder: str | bytes) -> list[str]:
    """Returns a folder's entries, with a slash after each that is a folder."""
    try:
        with os.scandir(os.fsdecode(folder)) as entries:
            return [f"{each.name}/" if each.is_dir(follow_symlinks=False) else each.name for each in entries]
    except OSError:
        return []


def hash_of(path: str | bytes) -> bytes:
    """Returns a hash of a file's bytes, which is empty if they cannot be read."""
    import hashlib

    if not os.path.isfile(path):  # a pipe might never end
        return b""
    try:
        with open(path, "rb", buffering=0) as file:
            return hashlib.file_digest(file, "sha256").digest()[:16]
    except OSError:
        return b""


class Trace:
    """Collects the touches of one command. Each is noted while the command still waits to make it."""

    def __init__(self, root: str = "") -> None:
        self.root = root
        self._inside = os.fsencode(root) + b"/"
        self.began_ns = time.time_ns()
        self.touches: dict[bytes, int] = {}
        self.marks: dict[bytes, bytes] = {}  # at the first touch
        self.polled: dict[bytes, bytes] = {}  # at the last, for an outside path that changed meanwhile
        self.listings: dict[bytes, list[str]] = {}
        self.hashes: dict[bytes, bytes] = {}  # of the tree's files that it read and then wrote
        self.seconds = 0.0  # for which the listener kept the command waiting
        self.gap = ""  # why it may have read more than this
        self.service = ""  # the address of a server that it called and had not started
        self.interference = ""  # how observing may have made it fail
        self.altered = False  # whether that puts even a pass in doubt

    def note(self, path: bytes, touch: int) -> None:
        earlier = self.touches.get(path)
        if earlier is None:
            earlier, self.marks[path] = 0, mark_of(path)
            if touch & ADJUSTED:
                touch |= LOOKED
        elif earlier & REPLACED:
            touch &= ~(LOOKED | OPENED)
        elif earlier == touch == LOOKED and (not path.startswith(self._inside) or b"/../" in path):
            mark = mark_of(path)
            if mark != self.marks[path] or path in self.polled:
                self.polled[path] = mark
        self.touches[path] = now = earlier | touch
        if now == earlier or not now & OPENED:
            return
        mark = self.marks[path]
        if is_folder(mark) and not earlier & OPENED:
            self.listings[path] = names_in(path)
        elif (
            now & WROTE
            and is_file(mark)
            and path not in self.hashes
            and os.path.realpath(path).startswith(self._inside)
        ):
            self.hashes[path] = hash_of(path)

    def add(self, later: "dict[str, object]") -> None:
        """Adds the fields of a later command's trace, as for another batch of files."""
        for name, theirs in later.items():
            ours = getattr(self, name)
            if not isinstance(theirs, dict):
                setattr(self, name, ours or theirs)
            elif name == "touches":
                ours.update({path: touch | ours.get(path, 0) for path, touch in theirs.items()})
            else:
                setattr(self, name, theirs | ours)

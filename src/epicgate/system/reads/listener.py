"""Answers the filter: it notes the path of each call that a command has stopped at, and lets the call go on.

It fails closed. Whatever it cannot follow becomes the trace's `gap`, and the command still runs.
"""

import _thread
import ctypes
import errno
import os
import select
import stat
import time
from fcntl import ioctl
from struct import Struct

from epicgate.system.reads.calls import ARCHITECTURES, BY_FLAGS, calls_of
from epicgate.system.reads.sockets import UNIX, Sockets
from epicgate.system.reads.start import NEW_LISTENER
from epicgate.system.reads.trace import APPENDED, LOOKED, OPENED, REPLACED, STARTED, WROTE, Trace

_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_REQUEST, _ANSWER = Struct("QIIiIQ6Q"), Struct("QqiI")
_GO_ON = _WAKE_ON_THIS_CPU = 1
_WORKING_FOLDER = -100 & 0xFFFFFFFF
_SHORT_PATH, _LONGEST_PATH = 256, 4096
_MAKE_LINKS = ("symlink", "symlinkat")
_WRITE_THROUGH_LINKS = ("creat", "truncate", "chmod", "fchmodat", "chown")

# These fall back to plain calls when io_uring is refused, and every one of their processes asks for it.
_DO_WITHOUT_IO_URING = (b"node", b"nodejs")
_KERNEL_FILES = (b"/proc/", b"/sys/", b"/dev/")
_MOST_LINKS = 40  # the kernel's own limit
_PER_PROCESS = (b"/proc/", b"/dev/fd", b"/dev/std")  # these would lead to the listener's own files


class Listener:
    """Serves one filter from a thread of its own, until the command's last process is gone."""

    def __init__(self, descriptor: int, root: str) -> None:
        self.trace = Trace(root)
        self._descriptor = descriptor
        self._architecture = ARCHITECTURES[os.uname().machine]
        self._calls = calls_of(os.uname().machine)
        self._copy = ctypes.CDLL(None, use_errno=True).process_vm_readv
        self._buffer = ctypes.create_string_buffer(_LONGEST_PATH)
        self._local = (ctypes.c_uint64 * 2)(ctypes.addressof(self._buffer), _LONGEST_PATH)
        self._remote = (ctypes.c_uint64 * 2)()
        self._one, self._none = ctypes.c_ulong(1), ctypes.c_ulong(0)
        self._sockets = Sockets()
        self._links = OwnLinks()
        self._noting = _thread.allocate_lock()
        _thread.start_new_thread(self._serve, ())

    def finish(self) -> Trace:
        """Returns the trace, to which nothing is added afterwards."""
        self._noting.acquire()
        self.trace.service = self._sockets.service()
        return self.trace

    def _serve(self) -> None:
        descriptor, blank = self._descriptor, bytes(_REQUEST.size)
        ctypes.CDLL(None).ioctl(descriptor, ctypes.c_ulong(_SET_FLAGS), _WAKE_ON_THIS_CPU)  # since Linux 6.6
        while True:
            try:
                request, process, _, number, architecture, _, *arguments = _REQUEST.unpack(
                    ioctl(descriptor, _RECEIVE, blank)
                )
                began = time.monotonic()
                with self._noting:
                    error = self._note(process, architecture, number, arguments)
                self.trace.seconds += time.monotonic() - began
                ioctl(descriptor, _SEND, _ANSWER.pack(request, 0, -error, 0 if error else _GO_ON))
            except OSError:  # the caller was interrupted or has ended
                poll = select.poll()
                poll.register(descriptor)
                if any(events & select.POLLHUP for _, events in poll.poll(0)):
                    return

    def _note(self, process: int, architecture: int, number: int, arguments: list[int]) -> int:
        """Notes one call, and returns the error to answer it with, or 0."""
        try:
            if architecture != self._architecture or number not in self._calls:
                self.trace.gap = "it ran a program for another architecture"
                return 0
            name, paths = self._calls[number]
            makes_link = name in _MAKE_LINKS
            for folder, at, touch in paths:
                follows = name in _WRITE_THROUGH_LINKS or not touch & WROTE
                if touch == BY_FLAGS:
                    flags = arguments[at + 1]
                    if name == "openat2":
                        flags = int.from_bytes(self._memory(process, flags, 8), "little")
                    touch, follows = _touch_of(flags), not flags & (os.O_EXCL | os.O_NOFOLLOW)
                start = _WORKING_FOLDER if folder is None else arguments[folder] & 0xFFFFFFFF
                if path := self._path(process, start, arguments[at]):
                    for each in self._links.follow(path, touch, to_the_end=follows):
                        self._touch(process, *each)
                    # A rename or a hard link gives a link a second name.
                    if makes_link := makes_link or (len(paths) == 2 and os.path.islink(path)):
                        self._links.names.add(os.path.basename(path))
            return 0 if paths else self._note_other(process, name, arguments)
        except (ProcessLookupError, FileNotFoundError):  # the process is gone, or the call is bound to fail
            return 0
        except Exception as error:  # an unanswered call would hang the command
            self.trace.gap = f"one of its processes could not be followed ({error})"
            return 0

    def _touch(self, process: int, path: bytes, touch: int) -> None:
        if path.startswith(_KERNEL_FILES) and not path.startswith(b"/dev/shm/"):
            if path == b"/proc/self/status":
                self.trace.interference = "it read /proc/self/status, which shows the filter"
            if not (path := _behind_proc(process, path)):
                return
        if touch & STARTED and not self.trace.touches.get(path, 0) & STARTED and _gains_privilege(path):
            self.trace.interference = f"{os.fsdecode(path)} cannot gain its privileges under the filter"
            self.trace.altered = True
        self.trace.note(path, touch)

    def _note_other(self, process: int, name: str, arguments: list[int]) -> int:
        if name == "seccomp":
            if arguments[1] & NEW_LISTENER:
                self.trace.interference = "it asked for a seccomp listener of its own"
        elif name in ("bind", "connect"):
            address = self._memory(process, arguments[1], min(arguments[2] & 0xFFFFFFFF, 110))
            if address[:2] == UNIX and address[2:3].strip(b"\0"):
                address = UNIX + self._path(process, _WORKING_FOLDER, arguments[1] + 2)
                if name == "bind":
                    self.trace.note(address[2:], WROTE | REPLACED)
            note = self._sockets.bind if name == "bind" else self._sockets.connect
            note(process, arguments[0] & 0xFFFFFFFF, address)
        elif name == "io_uring_setup":
            if os.path.basename(os.readlink(b"/proc/%d/exe" % process)) in _DO_WITHOUT_IO_URING:
                return errno.ENOSYS
            self.trace.gap = "it used io_uring"
        else:
            self.trace.gap = f"it called {name}, after which a path may mean another file"
        return 0

    def _path(self, process: int, folder: int, address: int) -> bytes:
        """Returns the absolute path that a call names, which is empty if it names none."""
        name, ended, _ = self._memory(process, address, _SHORT_PATH).partition(b"\0")
        if name and not ended:
            name = self._memory(process, address, _LONGEST_PATH).partition(b"\0")[0]
        if not name or name[:1] == b"/":
            return name
        link = (
            b"/proc/%d/cwd" % process if folder == _WORKING_FOLDER else b"/proc/%d/fd/%d" % (process, folder)
        )
        return os.path.join(os.readlink(link), name)

    def _memory(self, process: int, address: int, size: int) -> bytes:
        self._remote[0], self._remote[1] = address, size
        count = self._copy(process, self._local, self._one, self._remote, self._one, self._none)
        if count >= 0:
            return self._buffer[:count]  # type: ignore[return-value]
        if (code := ctypes.get_errno()) == errno.EFAULT:  # a null path, which the kernel cannot read either
            return b""
        raise OSError(code, os.strerror(code))


def _touch_of(flags: int) -> int:
    """Says what opening a path with these flags does to it."""
    access = flags & os.O_ACCMODE
    if flags & os.O_PATH or flags & os.O_TMPFILE == os.O_TMPFILE:
        return LOOKED
    if flags & os.O_TRUNC:
        return WROTE | REPLACED
    if flags & os.O_EXCL and flags & os.O_CREAT:
        return WROTE
    if access == os.O_WRONLY:
        return WROTE | APPENDED if flags & os.O_APPEND else WROTE
    return OPENED | WROTE if access == os.O_RDWR or flags & os.O_CREAT else OPENED


def _behind_proc(process: int, path: bytes) -> bytes:
    """Returns the file that a path such as /proc/self/cwd/a leads to. It is empty for the kernel's own."""
    parts = path.replace(b"/dev/fd/", b"/proc/self/fd/").split(b"/")[1:]
    length = 4 if parts[2:3] == [b"fd"] else 3
    if parts[0] != b"proc" or len(parts) <= length or parts[2] not in (b"cwd", b"root", b"fd"):
        return b""
    owner = parts[1] if parts[1].isdigit() else b"%d" % process
    return os.path.join(os.readlink(b"/".join([b"/proc", owner, *parts[2:length]])), *parts[length:])


def _gains_privilege(program: bytes) -> bool:
    """Says whether starting the program would, without the filter, change the user or the capabilities."""
    try:
        found = os.stat(program)
        if found.st_mode & stat.S_ISUID and found.st_uid != os.geteuid():
            return True
        if found.st_mode & stat.S_ISGID and found.st_gid != os.getegid():
            return True
        return os.geteuid() != 0 and "security.capability" in os.listxattr(program)
    except OSError:
        return False


class OwnLinks:
    """Resolves paths through the links that the command makes, before it removes them again.

    Links are known by their base names, which stay the same when a folder is renamed.
    """

    def __init__(self) -> None:
        self.names: set[bytes] = set()

    def follow(self, path: bytes, touch: int, *, to_the_end: bool) -> list[tuple[bytes, int]]:
        """Returns what to record for a touch: a look at each link on the path, and then its target."""
        if self.names:  # any path may lead to one, through a link that was already there
            links, end = _resolve(path, to_the_end)
            if not self.names.isdisjoint(map(os.path.basename, links)):
                return [*((link, LOOKED) for link in links), (end, touch)]
        return [(path, touch)]


def _resolve(path: bytes, to_the_end: bool) -> tuple[list[bytes], bytes]:
    """Returns the links on a path's way, and where it leads."""
    links: list[bytes] = []
    reached, ahead = b"", path.split(b"/")
    while ahead:
        name = ahead.pop(0)
        here = b"%s/%s" % (reached, name)
        may_follow = (ahead or to_the_end) and len(links) < _MOST_LINKS and not here.startswith(_PER_PROCESS)
        if name == b"..":
            reached = reached.rpartition(b"/")[0]
        elif name in (b"", b"."):
            continue
        elif may_follow and os.path.islink(here):
            links.append(here)
            target = os.readlink(here)
            ahead[:0] = target.split(b"/")
            reached = b"" if target.startswith(b"/") else reached
        else:
            reached = here
    return links, reached or b"/"

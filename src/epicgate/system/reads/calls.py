"""Lists the system calls that name a file, and builds the seccomp filter that stops at them."""

from struct import pack

from epicgate.system.reads.trace import ADJUSTED, LOOKED, OPENED, RENAMED, REPLACED, STARTED, WROTE

# The kernel's id of each architecture, in the order of the numbers below.
ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
FOREIGN_CALLS = 0x40000000  # from this number on, they are x32's

_RUNS = OPENED | STARTED
_MAKES = WROTE | REPLACED
_TAKES = OPENED | _MAKES | RENAMED
_GIVES = _MAKES | RENAMED
_ADJUSTS = WROTE | ADJUSTED
BY_FLAGS = 0  # the argument after the path says how it is opened

# Each call has its numbers and its paths. A path is the argument that holds its folder's descriptor, if
# there is one; the argument that holds its name; and what the call does to it.
Paths = tuple[tuple[int | None, int, int], ...]
_CALLS: dict[str, tuple[int, int | None, Paths]] = {
    "open": (2, None, ((None, 0, BY_FLAGS),)),
    "openat": (257, 56, ((0, 1, BY_FLAGS),)),
    "openat2": (437, 437, ((0, 1, BY_FLAGS),)),
    "creat": (85, None, ((None, 0, _MAKES),)),
    "stat": (4, None, ((None, 0, LOOKED),)),
    "lstat": (6, None, ((None, 0, LOOKED),)),
    "newfstatat": (262, 79, ((0, 1, LOOKED),)),
    "statx": (332, 291, ((0, 1, LOOKED),)),
    "access": (21, None, ((None, 0, LOOKED),)),
    "faccessat": (269, 48, ((0, 1, LOOKED),)),
    "faccessat2": (439, 439, ((0, 1, LOOKED),)),
    "readlink": (89, None, ((None, 0, LOOKED),)),
    "readlinkat": (267, 78, ((0, 1, LOOKED),)),
    "chdir": (80, 49, ((None, 0, LOOKED),)),
    "statfs": (137, 43, ((None, 0, LOOKED),)),
    "getxattr": (191, 8, ((None, 0, LOOKED),)),
    "lgetxattr": (192, 9, ((None, 0, LOOKED),)),
    "listxattr": (194, 11, ((None, 0, LOOKED),)),
    "llistxattr": (195, 12, ((None, 0, LOOKED),)),
    "inotify_add_watch": (254, 27, ((None, 1, LOOKED),)),
    "name_to_handle_at": (303, 264, ((0, 1, LOOKED),)),
    "execve": (59, 221, ((None, 0, _RUNS),)),
    "execveat": (322, 281, ((0, 1, _RUNS),)),
    "mkdir": (83, None, ((None, 0, WROTE),)),
    "mkdirat": (258, 34, ((0, 1, WROTE),)),
    "mknod": (133, None, ((None, 0, WROTE),)),
    "mknodat": (259, 33, ((0, 1, WROTE),)),
    "symlink": (88, None, ((None, 1, WROTE),)),
    "symlinkat": (266, 36, ((1, 2, WROTE),)),
    "link": (86, None, ((None, 0, OPENED | WROTE), (None, 1, WROTE))),
    "linkat": (265, 37, ((0, 1, OPENED | WROTE), (2, 3, WROTE))),
    "rename": (82, None, ((None, 0, _TAKES), (None, 1, _GIVES))),
    "renameat": (264, 38, ((0, 1, _TAKES), (2, 3, _GIVES))),
    "renameat2": (316, 276, ((0, 1, _TAKES), (2, 3, _GIVES))),
    "unlink": (87, None, ((None, 0, _MAKES),)),
    "unlinkat": (263, 35, ((0, 1, _MAKES),)),
    "rmdir": (84, None, ((None, 0, WROTE),)),
    "truncate": (76, 45, ((None, 0, _ADJUSTS),)),
    "chmod": (90, None, ((None, 0, _ADJUSTS),)),
    "fchmodat": (268, 53, ((0, 1, _ADJUSTS),)),
    "fchmodat2": (452, 452, ((0, 1, _ADJUSTS),)),
    "chown": (92, None, ((None, 0, _ADJUSTS),)),
    "lchown": (94, None, ((None, 0, _ADJUSTS),)),
    "fchownat": (260, 54, ((0, 1, _ADJUSTS),)),
    "utime": (132, None, ((None, 0, _ADJUSTS),)),
    "utimes": (235, None, ((None, 0, _ADJUSTS),)),
    "futimesat": (261, None, ((0, 1, _ADJUSTS),)),
    "utimensat": (280, 88, ((0, 1, _ADJUSTS),)),
    "setxattr": (188, 5, ((None, 0, _ADJUSTS),)),
    "removexattr": (197, 14, ((None, 0, _ADJUSTS),)),
    # These name no file, but can put reads out of sight.
    "io_uring_setup": (425, 425, ()),
    "seccomp": (317, 277, ()),
    "bind": (49, 200, ()),
    "connect": (42, 203, ()),
    "chroot": (161, 51, ()),
    "pivot_root": (155, 41, ()),
    "mount": (165, 40, ()),
    "move_mount": (429, 429, ()),
    "setns": (308, 268, ()),
    "open_by_handle_at": (304, 265, ()),
}
# With AT_EMPTY_PATH in this argument, the call is the C library's fstat of a file that is already open.
_FSTAT_FLAGS = {"newfstatat": 3, "statx": 2}
_AT_EMPTY_PATH = 0x1000

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000


def calls_of(machine: str) -> dict[int, tuple[str, Paths]]:
    """Returns each call's name and paths by its number."""
    column = list(ARCHITECTURES).index(machine)
    numbered = (((first, second)[column], name, paths) for name, (first, second, paths) in _CALLS.items())
    return {number: (name, paths) for number, name, paths in numbered if number is not None}


def filter_for(machine: str) -> bytes:
    """Returns the BPF program that asks the listener about these calls, and about any of another machine."""
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, ARCHITECTURES[machine]), notify]
    program += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, FOREIGN_CALLS), notify]
    for number, (name, _) in calls_of(machine).items():
        body = [notify]
        if name in _FSTAT_FLAGS:
            body[:0] = [
                (_LOAD, 0, 0, 16 + 8 * _FSTAT_FLAGS[name]),
                (_IF_ANY_BIT, 0, 1, _AT_EMPTY_PATH),
                allow,
            ]
        program += [(_IF_EQUAL, 0, len(body), number), *body]
    return b"".join(pack("HBBI", *instruction) for instruction in [*program, allow])

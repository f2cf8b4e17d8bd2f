"""Starts a command in a mount namespace of its own, where a private copy lies at the repository's path.

It runs as a script between the supervisor and the command, so it imports little. It needs Linux 5.11 or
later, and no privilege.
"""

import os
import sys

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_BIND, _MS_REC, _MS_PRIVATE = 0x1000, 0x4000, 0x40000
_NOT_STARTED = 127


def entering(live: str, copy: str, layers: str, lent: "list[str]", cwd: str) -> "list[str]":
    """Returns the words that make the command after them see `copy` at the path `live`.

    The paths in `lent` still show what `live` holds, and what is written to them goes to the folder `layers`.
    Each must exist in `copy`, to be mounted on.
    """
    return [sys.executable, "-I", "-S", __file__, live, copy, layers, cwd, *(f"./{p}" for p in lent), "--"]


def can_mount(live: str, scratch: str) -> bool:
    """Tries it, with `scratch` as an empty folder. Containers and some distributions refuse namespaces."""
    if sys.platform != "linux" or os.environ.get("EPICGATE_PORTABLE") or not os.path.exists("/proc/self"):
        return False
    import subprocess

    with open("/proc/self/mounts", "rb") as file:  # an overlay would not show what is mounted inside the tree
        if b" %s/" % os.fsencode(live).replace(b" ", rb"\040") in file.read():
            return False
    trial = entering(live, scratch, os.path.join(scratch, "layers"), [], live)
    return subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


def _enter(live: str, copy: str, layers: str, lent: "list[str]") -> None:
    import ctypes

    libc = ctypes.CDLL(None, use_errno=True)

    def mount(source: str, target: str, flags: int, kind: bytes = b"", options: str = "") -> None:
        if libc.mount(*map(os.fsencode, (source, target)), kind, ctypes.c_ulong(flags), options.encode()):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), target)

    user, group = os.geteuid(), os.getegid()
    # root needs no user namespace, in which it would lose its rights to other users' files.
    if libc.unshare(_CLONE_NEWNS):
        if libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), "unshare")
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    mount("", "/", _MS_REC | _MS_PRIVATE)

    # A volatile overlay never waits for the disk, and its work folder serves only once.
    upper, work, merged = (f"{layers}/{name}" for name in ("upper", os.urandom(8).hex(), "merged"))
    for folder in (upper, work, merged):
        os.makedirs(folder, exist_ok=True)
    # By descriptor, since a comma or a colon in a path would be read as part of the options.
    folders = {"lowerdir": live, "upperdir": upper, "workdir": work}
    options = [f"{name}=/proc/self/fd/{os.open(path, os.O_PATH)}" for name, path in folders.items()]
    mount("overlay", merged, 0, b"overlay", ",".join([*options, "userxattr", "volatile"]))
    for path in lent:
        mount(os.path.join(merged, path), os.path.join(copy, path), _MS_BIND)
    mount(copy, live, _MS_BIND | _MS_REC)


def _become(command: "list[str]") -> None:
    """Replaces this process, and undoes what Python changed at its start: two signals and the locale."""
    import signal

    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as file:
        variables = (each.partition(b"=") for each in file.read().split(b"\0"))
    os.execvpe(command[0], command, {name: value for name, _, value in variables if name})


def _main() -> None:
    end = sys.argv.index("--")
    live, copy, layers, cwd, *lent = sys.argv[1:end]
    command = sys.argv[end + 1 :]
    try:
        _enter(live, copy, layers, lent)
        os.chdir(cwd)
    except OSError as error:
        print(f"The private view could not be mounted: {error}", file=sys.stderr)
        sys.exit(_NOT_STARTED)
    try:
        if command:
            _become(command)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(_NOT_STARTED if isinstance(error, FileNotFoundError) else 126)


if __name__ == "__main__":
    _main()

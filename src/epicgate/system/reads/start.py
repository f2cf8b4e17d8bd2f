"""Starts a command under the seccomp filter. That needs no privilege, and nothing compiled."""

from __future__ import annotations

import _socket
import ctypes
import os
from struct import pack, unpack

from epicgate.system.reads.calls import ARCHITECTURES, calls_of, filter_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Mapping, Sequence
else:
    import _signal as signal

NEW_LISTENER = 8
_SET_MODE_FILTER = 1
_SPECULATION_AS_BEFORE = 4  # else older kernels slow the command with a mitigation meant for sandboxes
_IGNORE_SIGNALS_ONCE_RECEIVED = 32  # since Linux 5.19
_PR_SET_NO_NEW_PRIVS = 38
_OLDEST_KERNEL = (5, 5)  # the first on which a listener can let a call go on


def can_listen() -> bool:
    """Says whether this machine has what a listener needs. Another listener may still be in the way."""
    system = os.uname()
    major, minor, *_ = [*system.release.replace("-", ".").split("."), ""]
    try:
        recent = (int(major), int(minor)) >= _OLDEST_KERNEL
        own_proc = os.readlink("/proc/self") == str(os.getpid())
    except (OSError, ValueError):
        return False
    return recent and own_proc and system.machine in ARCHITECTURES and ctypes.sizeof(ctypes.c_void_p) == 8


def start_filtered(
    argv: Sequence[str], environment: Mapping[str, str], output: int, restored: Sequence[int]
) -> tuple[int, int] | None:
    """Returns the command's process and the listener's descriptor, or None if nothing was started."""
    ours, theirs = _socket.socketpair()
    child = os.fork()
    if child == 0:
        code = 126
        try:
            os.setpgid(0, 0)
            os.dup2(output, 1)
            os.dup2(output, 2)
            for number in restored:
                signal.signal(number, signal.SIG_DFL)
            if (listener := _install()) >= 0:
                theirs.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, pack("i", listener))])
                _execute(argv, environment)
        except OSError as error:
            code = 127 if isinstance(error, FileNotFoundError) else 126
            os.write(2, f"{argv[0]}: {error.strerror}\n".encode(errors="replace"))
        finally:
            os._exit(code)
    theirs.close()
    rights = ours.recvmsg(1, _socket.CMSG_SPACE(4))[1]
    ours.close()
    if not rights:
        os.waitpid(child, 0)
        return None
    return child, unpack("i", rights[0][2][:4])[0]


def _install() -> int:
    """Returns the new listener's descriptor, or -1 where the kernel refuses, as under another listener."""
    machine, libc = os.uname().machine, ctypes.CDLL(None)
    seccomp = next(number for number, (name, _) in calls_of(machine).items() if name == "seccomp")
    code = ctypes.create_string_buffer(program := filter_for(machine))
    header = pack("HP", len(program) // 8, ctypes.addressof(code))

    def attempt() -> int:
        flags = NEW_LISTENER | _SPECULATION_AS_BEFORE
        listener: int = libc.syscall(seccomp, _SET_MODE_FILTER, flags | _IGNORE_SIGNALS_ONCE_RECEIVED, header)
        return listener if listener >= 0 else libc.syscall(seccomp, _SET_MODE_FILTER, flags, header)

    if (listener := attempt()) >= 0:  # an administrator need not give up setuid programs
        return listener
    libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    return attempt()


def _execute(argv: Sequence[str], environment: Mapping[str, str]) -> None:
    """Does what os.execvpe does, without the imports that would be taken for the command's own reads."""
    folders = [""] if "/" in argv[0] else environment.get("PATH", os.defpath).split(":")
    failure: OSError = FileNotFoundError(2, os.strerror(2))
    for folder in folders:
        try:
            os.execve(os.path.join(folder, argv[0]), list(argv), environment)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            failure = error
    raise failure

"""Runs a command that a person may talk to, such as a debugger."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence

from epicgate.errors import Terminated
from epicgate.system.process import supervise

_SECONDS_TO_END = 5


def run_in_foreground(
    argv: Sequence[str], *, cwd: str, env: Mapping[str, str], keep: Sequence[int], stdout: int | None
) -> int:
    """Returns the command's exit code as a shell gives it. It has our streams, and our terminal if any."""
    try:
        if not _has_terminal():
            return _supervised(argv, cwd, env, keep, stdout)
        # A supervisor has a session of its own, where Ctrl-C, Ctrl-Z and /dev/tty would not reach.
        child = subprocess.Popen(argv, cwd=cwd, env=env, pass_fds=keep, stdout=stdout)
    except (FileNotFoundError, PermissionError) as error:
        os.write(sys.stderr.fileno(), os.fsencode(f"{argv[0]}: {error.strerror}\n"))
        return 127 if isinstance(error, FileNotFoundError) else 126
    while child.returncode is None:
        try:
            child.wait()
        except Terminated:
            child.terminate()
            try:
                child.wait(_SECONDS_TO_END)
            finally:
                child.kill()
                raise Terminated from None
        except KeyboardInterrupt:
            pass  # the command got it too, and a debugger goes on after it
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def _supervised(
    argv: Sequence[str], cwd: str, env: Mapping[str, str], keep: Sequence[int], stdout: int | None
) -> int:
    ended = supervise(argv, cwd=cwd, env=env, log=None, keep=keep, stdout=stdout)
    if ended.exit_code in (126, 127) and not ended.seconds:  # it never started
        code = 2 if ended.exit_code == 127 else 13
        raise OSError(code, os.strerror(code))
    return ended.exit_code


def _has_terminal() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False

"""Runs a command that a person may talk to, such as a debugger."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from epicgate.system.family import Family
from epicgate.system.process import marked, supervise


def run_in_foreground(
    argv: Sequence[str], *, cwd: str, env: Mapping[str, str], keep: Sequence[int], stdout: int | None
) -> int:
    """Returns the command's exit code as a shell gives it. It has our streams, and our terminal if any."""
    try:
        if not _has_terminal():
            return _supervised(argv, cwd, env, keep, stdout)
        # A supervisor has a session of its own, where Ctrl-C, Ctrl-Z and /dev/tty would not reach.
        marker, env = marked(env)
        child = subprocess.Popen(argv, cwd=cwd, env=env, pass_fds=keep, stdout=stdout)
    except (FileNotFoundError, PermissionError) as error:
        os.write(sys.stderr.fileno(), os.fsencode(f"{argv[0]}: {error.strerror}\n"))
        return 127 if isinstance(error, FileNotFoundError) else 126
    try:
        with _deaf_to_ctrl_c():
            child.wait()
    finally:  # a daemon that stayed in a private view would answer the live tree's commands from there
        Family(ancestor=child.pid if child.returncode is None else 0, marker=marker).end(child.poll)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Leaves Ctrl-C to the command, which may be a debugger. It would also make `wait` lose the exit code."""
    ours = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGINT, signal.SIG_IGN) if ours else None
    try:
        yield
    finally:
        if before is not None:
            signal.signal(signal.SIGINT, before)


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

"""Runs the `epicgate` program inside the test's own process, which saves most of its cost."""

import os
import signal
import sys
import tempfile
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from unittest import mock

from epicgate.cli import argv


def run_here(words, cwd, env, patience):
    """Returns the exit code, standard output and standard error. Child processes' output is included."""
    with ExitStack() as stack:
        out, err = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
        with (
            open(os.devnull) as nothing,
            _descriptor(0, nothing),
            _descriptor(1, out),
            _descriptor(2, err),
            open(1, "w", errors="surrogateescape", closefd=False) as stdout,
            open(2, "w", buffering=1, errors="backslashreplace", closefd=False) as stderr,
            redirect_stdout(stdout),
            redirect_stderr(stderr),
            mock.patch.object(sys, "stdin", nothing),
            mock.patch.object(tempfile, "tempdir", None),  # it remembers an earlier test's TMPDIR
            mock.patch.dict(os.environ, env),
            chdir(cwd),
            _deadline(patience),
        ):
            code = argv.run(words)
        return code, _text(out), _text(err)


@contextmanager
def _descriptor(number, file):
    earlier = os.dup(number)
    os.dup2(file.fileno(), number)
    try:
        yield
    finally:
        os.dup2(earlier, number)
        os.close(earlier)


@contextmanager
def _deadline(seconds):
    def give_up(*_):
        raise SystemExit("the command never ended")  # the program would catch an Exception

    earlier = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


def _text(file):
    file.seek(0)
    return file.read().decode(errors="surrogateescape")

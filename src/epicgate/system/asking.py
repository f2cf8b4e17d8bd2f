"""Asks a program one question, such as its version."""

import subprocess
from collections.abc import Mapping, Sequence


class NoAnswer(Exception):
    """The program is missing, failed or hung. The message is its error output, or else the cause."""


def ask(
    argv: Sequence[str],
    cwd: str,
    environment: Mapping[str, str] | None = None,
    *,
    given: bytes = b"",
    seconds: float = 30,
) -> subprocess.CompletedProcess[bytes]:
    """Runs the program with `given` as its input. Returns the run if it exits 0, or raises NoAnswer."""
    try:
        done = subprocess.run(
            argv, cwd=cwd, env=environment, input=given, capture_output=True, timeout=seconds
        )
    except subprocess.TimeoutExpired as error:
        raise NoAnswer(f"it took more than {seconds:g} s") from error
    except OSError as error:
        raise NoAnswer(str(error)) from error
    if done.returncode:
        raise NoAnswer(done.stderr.decode(errors="replace"))
    return done

"""Asks a program one short question, such as its version."""

import subprocess
from collections.abc import Mapping, Sequence

_PATIENCE = 30  # seconds


def answer_of(
    argv: Sequence[str], cwd: str, environment: Mapping[str, str] | None
) -> subprocess.CompletedProcess[bytes] | None:
    """Returns the ended run, or None if the program is missing, fails or hangs."""
    try:
        done = subprocess.run(
            argv, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done if done.returncode == 0 else None

"""Starts the `epicgate` program, and holds what starting under Invoke has in common with that."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


def exit_on_windows() -> None:
    """Says in one line that WSL is needed, before any import that would fail there."""
    if sys.platform == "win32":
        print("error: epicgate does not run on native Windows. Run it inside WSL.", file=sys.stderr)
        sys.exit(3)


def collect_garbage_rarely() -> None:
    """Modules and scans make many objects and no cycles. Searching them would take a fifth of a narrow."""
    import atexit
    import gc

    gc.freeze()
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def main() -> None:
    exit_on_windows()
    words = sys.argv[1:]
    # The guard runs on every tool call of every agent, so it goes before all other imports.
    if words[:1] == ["guard"]:
        from epicgate.cli.guard import main as guard

        guard(words[1:])

    collect_garbage_rarely()
    from epicgate.cli.argv import run

    sys.exit(run(words))


@contextmanager
def keeping_bytecode() -> Iterator[None]:
    """Lets Python keep our compiled modules under Invoke, which turns that off for the sake of tasks.py.

    uv and editable installs compile nothing beforehand, so every `inv narrow` would compile all it imports.
    """
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, bool(sys.flags.dont_write_bytecode)
    try:
        yield
    finally:
        sys.dont_write_bytecode = before

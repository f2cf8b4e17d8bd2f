"""Starts the `epicgate` program, and holds what starting under Invoke has in common with that."""

import sys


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

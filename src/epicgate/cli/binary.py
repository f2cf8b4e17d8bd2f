"""Starts the `epicgate` program."""

import sys


def main() -> None:
    words = sys.argv[1:]
    # The guard runs on every tool call of every agent, so it goes before all other imports.
    if words[:1] == ["guard"]:
        from epicgate.cli.guard import main as guard

        sys.exit(guard(words[1:]))

    from epicgate.cli.argv import run

    sys.exit(run(words))

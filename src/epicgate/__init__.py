"""Lets several AI agents share one git working tree."""

from __future__ import annotations

# The guard starts on every tool call of every agent, so this file imports nothing, not even typing.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from os import PathLike

    from invoke.collection import Collection

    from epicgate.cli.gate import Gate
    from epicgate.errors import Failed, GateError, Incomplete, Invalid, Refused, TimedOut, Unavailable

__version__ = "0.3.0"
# `open` is public too. It is left out so that `import *` does not hide the built-in.
__all__ = [
    "Failed",
    "Gate",
    "GateError",
    "Incomplete",
    "Invalid",
    "Refused",
    "TimedOut",
    "Unavailable",
    "namespace",
]


def open(path: str | PathLike[str] = ".", *, on_note: Callable[[str], object] | None = None) -> Gate:
    """Returns the API for the working tree that holds `path`. `on_note` gets the lines of progress."""
    from importlib import import_module

    from epicgate.errors import require_unix

    require_unix()
    # By name, since the lower layers import this file for its version and must not depend on the API.
    gate: Gate = import_module("epicgate.cli.gate").Gate(path, on_note)
    return gate


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports a public class on first use."""
        if name not in __all__:
            raise AttributeError(f"module 'epicgate' has no attribute '{name}'")
        from importlib import import_module

        return getattr(import_module("epicgate.cli.gate" if name == "Gate" else "epicgate.errors"), name)


def namespace(scope: Mapping[str, object] | None = None, prefix: str | None = None) -> Collection:
    """epicgate's tasks, beside those in `scope`. End tasks.py with `ns = epicgate.namespace(globals())`."""
    from epicgate.cli.binary import exit_on_windows, keeping_bytecode

    exit_on_windows()
    with keeping_bytecode():
        from epicgate.cli.tasks import build_namespace

        return build_namespace(scope or {}, prefix)

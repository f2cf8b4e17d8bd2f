"""Lets Python keep epicgate's compiled modules under Invoke, which turns that off for the sake of tasks.py.

uv and editable installs compile nothing beforehand, so every `inv narrow` would compile all that it imports.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def keeping_bytecode() -> Iterator[None]:
    """Goes by -B and PYTHONDONTWRITEBYTECODE alone, as the `epicgate` program does."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, bool(sys.flags.dont_write_bytecode)
    try:
        yield
    finally:
        sys.dont_write_bytecode = before

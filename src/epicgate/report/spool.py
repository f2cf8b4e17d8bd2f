"""Holds a long answer on disk, so that printing it takes flat memory and keeps no database waiting."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, TypeVar

Item = TypeVar("Item")


def spooled(items: Iterable[Item]) -> Iterator[Item]:
    """Reads all of the items now, so that any error is raised before the first is printed."""
    file = tempfile.SpooledTemporaryFile(1 << 20)  # noqa: SIM115  # the iterator closes it
    for item in items:
        pickle.dump(item, file)
    return _replayed(file)


def _replayed(file: IO[bytes]) -> Iterator[Item]:
    with file:
        end = file.tell()
        file.seek(0)
        while file.tell() < end:
            yield pickle.load(file)

"""Keeps files' bytes outside git's object store, as plain files that are named by their blob ids.

The hook saves edits here, since it has no time to run git and cannot know which files are secret. Snapshots
keep here what must not enter the object store. No push sends any of it.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from epicgate.system.names import unique_name
from epicgate.tree.content import LINK, Entry, algorithm_of, mode_from
from epicgate.tree.repo import Repo

_CHUNK = 1 << 20


class Shelf:
    """A shelf is one folder of blobs."""

    def __init__(self, repo: Repo, name: str) -> None:
        self._repo = repo
        self.folder = os.path.join(repo.common_dir, "epicgate", "shelf", name)

    @classmethod
    def of_edits(cls, repo: Repo) -> "Shelf":
        """Returns the shelf for the journal of this worktree's epic."""
        return cls(repo, f"edits/{repo.worktree}")

    @classmethod
    def of_snapshots(cls, repo: Repo) -> "Shelf":
        """Returns the shelf for the bytes that snapshots name and git does not hold."""
        return cls(repo, "snapshots")

    def path(self, blob: str) -> str:
        return os.path.join(self.folder, blob)

    def put(self, data: bytes) -> str:
        """Stores the bytes, and returns their blob id."""
        return self._put([data], len(data))

    def put_file(self, path: str) -> Entry:
        """Stores the file or link at an absolute path, and returns the entry of what was read."""
        mode = mode_from(os.lstat(path).st_mode)
        if mode == LINK:
            return f"{mode} {self.put(os.readlink(os.fsencode(path)))}"
        with open(path, "rb") as file:
            return (
                f"{mode} {self._put(iter(lambda: file.read(_CHUNK), b''), os.fstat(file.fileno()).st_size)}"
            )

    def blobs(self) -> Iterator[os.DirEntry[str]]:
        """Yields each file on the shelf."""
        with suppress(FileNotFoundError), os.scandir(self.folder) as found:
            yield from found

    def _put(self, chunks: Iterable[bytes], size: int) -> str:
        os.makedirs(self.folder, exist_ok=True)
        partial = self.path(f"partial-{unique_name()}")
        hashed = hashlib.new(algorithm_of(self._repo), b"blob %d\0" % size)
        try:
            with open(partial, "wb") as file:
                for chunk in chunks:
                    hashed.update(chunk)
                    file.write(chunk)
                written = file.tell()
            if written != size:  # the file grew or shrank, so the hash began with the wrong size
                with open(partial, "rb") as copy:
                    start = hashlib.new(hashed.name, b"blob %d\0" % written)
                    hashed = hashlib.file_digest(copy, lambda: start)
            os.replace(partial, self.path(hashed.hexdigest()))
        finally:
            with suppress(FileNotFoundError):
                os.unlink(partial)
        return hashed.hexdigest()


def shelved(repo: Repo, blob: str) -> str | None:
    """Returns the file on either shelf that holds this blob, or None."""
    places = (Shelf.of_edits(repo).path(blob), Shelf.of_snapshots(repo).path(blob))
    return next(filter(os.path.exists, places), None)

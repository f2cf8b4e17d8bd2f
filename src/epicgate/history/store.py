"""Saves files of the tree, and gives back their exact bytes and modes. The guard loads this module."""

import os
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from io import BufferedReader

from epicgate.config.text import read_or_empty
from epicgate.errors import Unavailable
from epicgate.history.filters import cleaned_form, smudged
from epicgate.history.objects import CHUNK, Objects, inflate
from epicgate.tree.content import (
    EXECUTABLE,
    FILE,
    LINK,
    Content,
    Entry,
    blob_of,
    file_blob_id,
    mode_from,
    mode_of,
)
from epicgate.tree.files import GONE, replace_file
from epicgate.tree.repo import HISTORY_GIT, Repo

CACHES = "caches"
_ATTEMPTS = 5  # at a file that shrinks while it is read


class Store:
    """Holds every saved version of a file. Reading also finds the blobs of the user's repository."""

    def __init__(self, repo: Repo, compress: bool = True) -> None:
        self.repo = repo
        self.objects = Objects(repo, compress)

    def save(self, path: str, is_new: bool = False) -> Entry | None:
        """Saves a file or link with its mode, and returns its entry, or None if there is none.

        It runs no git, and takes constant memory. `is_new` spares it reading the file to see if it is held.
        """
        full = self.repo.absolute(path)
        for _ in range(_ATTEMPTS):
            try:
                mode = os.lstat(full).st_mode
                if not (stat.S_ISLNK(mode) or stat.S_ISREG(mode)):
                    return None
                entry = f"{mode_from(mode)} {self._copy(full, mode, self.objects.area_for(path), is_new)}"
            except GONE:
                return None
            except EOFError:
                continue
            self.set_permissions(path, entry, stat.S_IMODE(mode))
            return entry
        raise Unavailable(f"{path} keeps changing, so it cannot be saved.", "Stop what is writing it.")

    def put(self, path: str, data: bytes, like: Entry | None = None, mode: str | None = None) -> Entry:
        """Saves computed bytes for a path, and returns their entry.

        They get the mode and the privacy of the saved version `like`, or else of the file on disk.
        """
        objects, full = self.objects, self.repo.absolute(path)
        secret = like and objects.is_private(blob_of(like))
        if mode is None:
            on_disk = mode_from(os.lstat(full).st_mode) if os.path.isfile(full) else FILE
            mode = mode_of(like) if like else on_disk
        entry = f"{mode} {objects.add(objects.private if secret else objects.area_for(path), data)}"
        if like and self.permissions(path, entry) is None and (bits := self.permissions(path, like)):
            self.set_permissions(path, entry, bits)
        return entry

    def write(self, path: str, entry: Entry, before_replace: Callable[[], object] = lambda: None) -> None:
        """Puts a saved version in the tree in one step, with the mode that it had, in constant memory.

        `before_replace` runs once the new file is ready. If it raises, the tree is untouched.
        """
        full, mode, bits = self.repo.absolute(path), mode_of(entry), self.permissions(path, entry)
        if bits is None and os.path.isfile(full) and not os.path.islink(full):
            # This version was never seen on disk, so the file gets no more readers than it has.
            mask = os.umask(0o077)
            os.umask(mask)
            now = os.stat(full).st_mode & ~mask & 0o666 | stat.S_IWUSR
            bits = now | (now & 0o444) >> 2 if mode == EXECUTABLE else now
        if bits and bits & stat.S_IROTH and self.objects.is_private(blob_of(entry)):
            os.makedirs(os.path.dirname(full), 0o700, exist_ok=True)  # it was a folder that hid this file
        replace_file(full, mode, lambda: self.chunks(blob_of(entry)), self.repo.git_dir, bits, before_replace)

    def cached(self, name: str) -> bytes:
        """Returns what `cache` stored under this name, or nothing."""
        return read_or_empty(os.path.join(self.objects.private, CACHES, name))

    def cache(self, name: str, data: bytes) -> None:
        """Stores data that holds files' text, for this user alone, until the next pruning."""
        with suppress(OSError):
            self.objects.prepare(self.objects.private)
            replace_file(os.path.join(self.objects.private, CACHES, name), FILE, data)

    def permissions(self, path: str, entry: Entry) -> int | None:
        """Returns the permission bits with which a version was last saved, if they are known."""
        noted = self.objects.text("notes", mode_note(path, entry))
        return int(noted, 8) if noted else None

    def set_permissions(self, path: str, entry: Entry, bits: int) -> None:
        if mode_of(entry) != LINK:
            self.objects.set_text(f"{bits:o}", "notes", mode_note(path, entry))

    def read(self, blob: str) -> bytes:
        return b"".join(self.chunks(blob))

    def read_many(self, blobs: list[str]) -> Iterator[bytes]:
        """Yields the bytes of each blob in order, with only one in memory at a time."""
        ours = {blob for blob in blobs if self.objects.file_of(blob) or cleaned_form(self.objects, blob)}
        from_git = _git_blobs(self.repo, [blob for blob in blobs if blob not in ours])
        for blob in blobs:
            yield self.read(blob) if blob in ours else b"".join(next(from_git))

    def read_files(self, files: Content) -> Iterator[tuple[str, str, bytes]]:
        """Yields each file's path, mode and bytes."""
        blobs = self.read_many([blob_of(entry) for entry in files.values()])
        for (path, entry), data in zip(files.items(), blobs, strict=True):
            yield path, mode_of(entry), data

    def read_small(self, blobs: Iterable[str], most_bytes: int) -> dict[str, bytes]:
        """Returns the bytes of those blobs that are held and are no larger than `most_bytes`."""
        small = [blob for blob, size in self.sizes(blobs).items() if size <= most_bytes]
        return dict(zip(small, self.read_many(small), strict=True))

    def chunks(self, blob: str) -> Iterator[bytes]:
        """Yields a blob's bytes a little at a time. Raises Unavailable if they are not held."""
        if file := self.objects.file_of(blob):
            next(parts := inflate(file))
            yield from parts
        elif form := cleaned_form(self.objects, blob):
            yield smudged(self.objects, blob, form)
        else:
            for parts in _git_blobs(self.repo, [blob]):
                yield from parts

    def sizes(self, blobs: Iterable[str]) -> dict[str, int]:
        """Returns the size of each of the blobs that is held."""
        sizes, rest = {}, []
        for blob in blobs:
            if file := self.objects.file_of(blob):
                with suppress(Unavailable):
                    sizes[blob] = int(next(inflate(file)).split()[1])
            elif form := cleaned_form(self.objects, blob):
                sizes[blob] = form.size
            else:
                rest.append(blob)
        return sizes | self.objects.sizes(rest, borrow=True)

    def _copy(self, full: str, mode: int, area: str, is_new: bool) -> str:
        if stat.S_ISLNK(mode):
            return self.objects.add(area, os.readlink(os.fsencode(full)))
        if not is_new and self.objects.refresh(area, blob := file_blob_id(full, self.objects.algorithm)):
            return blob
        with open(full, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            return self.objects.add_stream(area, chunks_of(file, size), size)


def mode_note(path: str, entry: Entry) -> str:
    """Returns the name of the note that holds a version's permission bits."""
    return f"{blob_of(entry)}.{zlib.crc32(os.fsencode(mode_of(entry) + path)):08x}"


def chunks_of(file: BufferedReader, size: int) -> Iterator[bytes]:
    """Yields the next `size` bytes of a file. Raises EOFError if it has fewer."""
    while size:
        if not (chunk := file.read(min(size, CHUNK))):
            raise EOFError
        size -= len(chunk)
        yield chunk


def _git_blobs(repo: Repo, blobs: list[str]) -> Iterator[Iterator[bytes]]:
    """Yields the chunks of each blob, which must be used up before the next blob is asked for."""
    import subprocess

    streaming = ("-c", "core.packedGitWindowSize=8m", "-c", "core.packedGitLimit=32m")
    command, env = ["git", *streaming, "cat-file", "--batch"], repo.environment() | repo.with_history()
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, cwd=repo.root, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
    ) as git:
        assert git.stdin
        assert isinstance(git.stdout, BufferedReader)
        for blob in blobs:
            os.write(git.stdin.fileno(), f"{blob}\n".encode())
            if len(header := git.stdout.readline().split()) != 3:
                raise Unavailable(
                    f"The bytes of blob {blob[:12]} are missing. They were never saved, were pruned, "
                    "or are another user's private file.",
                    f"Take the file from another commit or snapshot: {HISTORY_GIT} log --all --no-walk",
                )
            yield chunks_of(git.stdout, int(header[2]))
            git.stdout.read(1)

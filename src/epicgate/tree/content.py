"""Describes the content of a tree: for each path, its mode and the blob id of its raw bytes."""

import contextlib
import marshal
import os
import stat
import sys
import zlib
from collections.abc import Callable, Iterable, Mapping
from itertools import filterfalse
from typing import Any

from epicgate.config.text import read_or_empty
from epicgate.tree.repo import Repo

Entry = str  # "100644 <blob id>", as git writes it
Content = dict[str, Entry]
Changes = dict[str, Entry | None]  # None: deleted

FILE, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"
_WORTH_OPENSSL = 1 << 18  # bytes; it hashes faster than Python's own SHA-1, but loading it slows the guard


def mode_of(entry: Entry) -> str:
    return entry[:6]


def blob_of(entry: Entry) -> str:
    return entry[7:]


def mode_from(st_mode: int) -> str:
    """Returns git's mode for a file with this `st_mode`."""
    return LINK if stat.S_ISLNK(st_mode) else EXECUTABLE if st_mode & stat.S_IXUSR else FILE


def digest(content: Mapping[str, object]) -> str:
    """Returns one SHA-256 hash of all the paths and their values, whatever their order."""
    lines = "".join(sorted([f"{path}\0{value}\0" for path, value in content.items()]))
    from hashlib import sha256

    return sha256(os.fsencode(lines)).hexdigest()


def differing(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    """Returns the sorted paths that were added, removed or changed."""
    if before is after or before == after:  # the usual case, and far quicker to tell
        return []
    changed = [path for path, entry in after.items() if before.get(path) != entry]
    all_kept = len(after) - sum(path not in before for path in changed) == len(before)
    return sorted(changed if all_kept else [*changed, *filterfalse(after.__contains__, before)])


def only(content: Content, paths: Iterable[str]) -> Content:
    """Returns the part of `content` that has these paths."""
    return {path: content[path] for path in paths if path in content}


def overlay(content: Content, changes: Mapping[str, Entry | None]) -> Content:
    """Returns `content` with the changes applied. None deletes a path."""
    return {path: entry for path, entry in {**content, **changes}.items() if entry is not None}


def content_at(repo: Repo, commit: str | None) -> Content:
    """Returns what a commit or snapshot holds. None stands for the time before the first commit."""
    if commit is None:
        return {}
    answer = repo.git("ls-tree", "-r", "-z", "--full-tree", commit)
    listed = (record.partition("\t") for record in answer.split("\0")[:-1])
    return {path: head[:7] + head.rpartition(" ")[2] for head, _, path in listed}


def cached_content(
    repo: Repo, commit: str | None, cached: bytes | None, keep: Callable[[bytes], None]
) -> Content:
    """Returns what a commit holds, from a cache if possible, which loads far faster than git lists it.

    `cached` is what an earlier call gave to `keep`.
    """
    with contextlib.suppress(EOFError, ValueError, TypeError):  # a damaged cache is only a slower start
        listed, checksum, listing = marshal.loads(cached or b"")
        if listed == commit and checksum == zlib.crc32(listing):
            kept: Content = marshal.loads(listing)
            return kept
    content = content_at(repo, commit)
    listing = marshal.dumps(content)
    keep(marshal.dumps((commit, zlib.crc32(listing), listing)))
    return content


def raw_config(repo: Repo) -> bytes:
    """Returns the bytes of the repository's config file, to rule a setting out without running git."""
    return read_or_empty(os.path.join(repo.common_dir, "config"))


def algorithm_of(repo: Repo) -> str:
    """Returns the name of the repository's hash function: "sha1" or "sha256"."""
    maybe = b"sha256" in raw_config(repo)
    return repo.git("rev-parse", "--show-object-format").strip() if maybe else "sha1"


def object_hash(algorithm: str, kind: bytes, size: int) -> Any:
    """Returns the hash of a git object's header, to be fed the object's bytes."""
    header = b"%s %d\0" % (kind, size)
    if algorithm == "sha1" and size < _WORTH_OPENSSL and "hashlib" not in sys.modules:
        with contextlib.suppress(ImportError):
            return __import__("_sha1").sha1(header)
    import hashlib

    return hashlib.new(algorithm, header)


def blob_id(data: bytes, algorithm: str, kind: bytes = b"blob") -> str:
    """Returns the id that git would give to a blob of these bytes."""
    hashed = object_hash(algorithm, kind, len(data))
    hashed.update(data)
    return str(hashed.hexdigest())


def file_blob_id(path: str, algorithm: str, length: int | None = None) -> str:
    """Returns the blob id of a file's raw bytes, or of the first `length` of them."""
    with open(path, "rb", buffering=0) as file:
        left = os.fstat(file.fileno()).st_size if length is None else length
        hashed = object_hash(algorithm, b"blob", left)
        while left and (chunk := file.read(min(left, 1 << 20))):
            hashed.update(chunk)
            left -= len(chunk)
    return str(hashed.hexdigest())


def file_entry(path: str, algorithm: str) -> Entry:
    """Returns the entry of the file or link at an absolute path."""
    mode = mode_from(os.lstat(path).st_mode)
    blob = (
        blob_id(os.readlink(os.fsencode(path)), algorithm) if mode == LINK else file_blob_id(path, algorithm)
    )
    return f"{mode} {blob}"


def read_raw(path: str) -> tuple[str, bytes]:
    """Returns the mode and bytes of a file. For a link, the bytes are the name that it points to."""
    mode = mode_from(os.lstat(path).st_mode)
    if mode == LINK:
        return mode, os.readlink(os.fsencode(path))
    with open(path, "rb") as file:
        return mode, file.read()


def quoted(path: str) -> bytes:
    """Quotes a path in git's C style, for the commands that have no `-z`."""
    raw = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    return b'"' + raw.replace(b"\n", b"\\n").replace(b"\r", b"\\r") + b'"'


def nul_joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)

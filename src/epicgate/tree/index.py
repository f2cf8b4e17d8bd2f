"""Changes git's shared index. The caller holds index.lock, so each change is made in a copy and moved in."""

import glob
import hashlib
import os
import shutil
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from epicgate.tree.content import Content, Entry, algorithm_of, nul_joined
from epicgate.tree.repo import Repo

_MODES = (0o100644, 0o100755, 0o120000, 0o160000)


def index_path(repo: Repo) -> str:
    return os.path.join(repo.git_dir, "index")


def copy_index(source: str, target: str) -> None:
    """Copies an index, if it exists, with its modification time.

    git uses that time to tell which entries have cached file times that it cannot trust.
    """
    with suppress(FileNotFoundError):
        shutil.copy2(source, target)


def write_entries(repo: Repo, entries: Mapping[str, Entry | None], env: Mapping[str, str]) -> None:
    """Sets these entries in the index that `env` names. None removes a path.

    Unlike with pathspecs, the time is linear and no name is read as a pattern.
    """
    absent = "0 " + "0" * 2 * hashlib.new(algorithm_of(repo)).digest_size
    ordered = sorted(entries.items(), key=lambda item: item[1] is not None)
    lines = nul_joined(f"{entry or absent}\t{path}" for path, entry in ordered)
    repo.git("update-index", "-z", "--index-info", stdin=lines, env=env)


def update_shared(repo: Repo, entries: Mapping[str, Entry | None]) -> None:
    """Sets these entries in the shared index. Every other path stays staged as it was."""
    with _next_index(repo) as env:
        copy_index(index_path(repo), env["GIT_INDEX_FILE"])
        write_entries(repo, entries, env)


def damage(repo: Repo) -> str | None:
    """Returns what is wrong with the index, or None if it is sound."""
    try:
        with open(index_path(repo), "rb") as file:
            data = file.read()
    except FileNotFoundError:
        return "it is missing" if repo.head() and repo.git("ls-tree", "HEAD") else None
    read = repo.attempt("ls-files", "--unmerged")
    if read.returncode:
        repo.git("rev-parse", "--git-dir")  # raises if the trouble is not the index
        said = read.stderr.decode(errors="replace").partition("\n")[0]
        return said.rpartition(": ")[2] or "git cannot read it"
    # git itself checks the sum only in fsck. With index.skipHash it is all zeros.
    algorithm = algorithm_of(repo)
    size = hashlib.new(algorithm).digest_size
    sound = data[-size:] in (bytes(size), hashlib.new(algorithm, data[:-size]).digest())
    return None if sound else "its checksum is wrong"


def rebuild(repo: Repo, keep_as: str) -> str | None:
    """Rebuilds the index from HEAD. Returns where the old one is kept, if there was one."""
    kept = f"{index_path(repo)}.{keep_as}"
    with _next_index(repo) as env:
        repo.git("read-tree", repo.head() or "--empty", env=env)
        if repo.attempt("config", "--type=bool", "core.sparseCheckout").stdout.strip() == b"true":
            # Otherwise all that the checkout leaves out would look deleted.
            absent = nul_joined(repo.records("ls-files", "-z", "--deleted", env=env))
            repo.git("update-index", "--skip-worktree", "-z", "--stdin", stdin=absent, env=env)
        copy_index(index_path(repo), kept)
    return kept if os.path.exists(kept) else None


def salvage(data: bytes, algorithm: str) -> tuple[Content, bool]:
    """Returns the readable entries of a damaged index of version 2 or 3, and whether that is all."""
    layout = struct.Struct(f">24xI12x{hashlib.new(algorithm).digest_size}sH")
    entries: Content = {}
    at = 12
    while at + layout.size < len(data):
        mode, blob, flags = layout.unpack_from(data, at)
        start = at + layout.size + (2 if flags & 0x4000 else 0)
        end = data.find(b"\0", start)
        if mode not in _MODES or end <= start or min(end - start, 0xFFF) != flags & 0xFFF:
            break
        entries[os.fsdecode(data[start:end])] = f"{mode:o} {blob.hex()}"
        at += (end - at + 8) // 8 * 8
    return entries, bool(entries) and len(entries) == int.from_bytes(data[8:12])


def remove_partials(repo: Repo) -> None:
    """Removes the half-written copies of the index that a killed command left behind."""
    for path in glob.glob(f"{glob.escape(index_path(repo))}.epicgate-*"):
        with suppress(FileNotFoundError):
            os.unlink(path)


def identity(repo: Repo) -> tuple[int, int] | None:
    """Returns a value that changes whenever the index is replaced, or None if there is no index."""
    try:
        st = os.stat(index_path(repo))
    except FileNotFoundError:
        return None
    return st.st_ino, st.st_ctime_ns


@contextmanager
def _next_index(repo: Repo) -> Iterator[dict[str, str]]:
    """Yields the environment for a new index file, which replaces the shared one if the block succeeds."""
    path = f"{index_path(repo)}.epicgate-{os.urandom(6).hex()}"
    env = {"GIT_INDEX_FILE": path}
    try:
        yield env
        # New entries have no file times, so plumbing would call their files modified.
        repo.attempt("update-index", "-q", "--unmerged", "--refresh", env=env)
        os.replace(path, index_path(repo))
    finally:
        with suppress(FileNotFoundError):
            os.unlink(path)

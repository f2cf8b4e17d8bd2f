"""Decides how a snapshot holds each file that git lacks, and stores those that are big or filtered."""

import os
from collections.abc import Callable
from contextlib import suppress

from epicgate.tree.blobs import sizes_in_git
from epicgate.tree.content import LINK, SUBMODULE, Content, blob_of, mode_of, stand_in
from epicgate.tree.filters import LFS, clean, cleaned_form, filters_of
from epicgate.tree.repo import Repo, git_error
from epicgate.tree.shelf import Shelf, shelved

BIG = 1 << 20  # bytes; a larger file is streamed
GONE = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
_SNIFFED = 8000  # git too calls a file binary if there is a NUL among these first bytes
_STREAMING = ("-c", f"core.bigFileThreshold={BIG}", "-c", "pack.compression=1")


def prepare(repo: Repo, content: Content, needs: Callable[[str], bool] | None) -> tuple[Content, list[str]]:
    """Returns the entries of a snapshot's tree that are ready, and the small files that are still to read."""
    files = {path: entry for path, entry in content.items() if mode_of(entry) != SUBMODULE}
    held = sizes_in_git(repo, set(map(blob_of, files.values())))
    missing = {path: entry for path, entry in files.items() if blob_of(entry) not in held}
    tree = {path: entry for path, entry in content.items() if path not in missing}
    named = {
        path: entry for path, entry in missing.items() if needs and not needs(path) and _bulky(repo, path)
    }
    wanted = {path: entry for path, entry in missing.items() if path not in named}

    filters = filters_of(repo, [path for path, entry in wanted.items() if mode_of(entry) != LINK])
    cleaned = _cleaned(repo, {path: blob_of(wanted[path]) for path in filters}, filters)
    unread = []
    for path, entry in wanted.items():
        source = shelved(repo, blob_of(entry))
        with suppress(*GONE):
            if path in cleaned:
                tree[path], named[path] = f"{mode_of(entry)} {cleaned[path]}", entry
            elif filters.get(path, LFS) != LFS:  # it may be secret, and its filter does not give it back
                kept = Shelf.of_snapshots(repo).put_file(source or repo.absolute(path))
                named[path] = entry if source else kept
            elif source or os.lstat(repo.absolute(path)).st_size > BIG:
                tree[path] = f"{mode_of(entry)} {_stream(repo, source or repo.absolute(path))}"
            else:
                unread.append(path)

    # fast-import refuses a stand-in for a blob that it is writing, which then needs none.
    written = {blob_of(wanted[path]) for path in unread}
    for path, entry in named.items():
        if blob_of(entry) in written:
            unread.append(path)
        elif tree.get(path) != entry:
            tree |= stand_in(path, entry)
    return tree, unread


def _cleaned(repo: Repo, raws: dict[str, str], filters: dict[str, str]) -> dict[str, str]:
    """Returns the cleaned blob of each file whose filter gives it back. Only new bytes go through it."""
    forms = {path: form.blob for path, raw in raws.items() if (form := cleaned_form(repo, raw))}
    held = sizes_in_git(repo, set(forms.values()))
    known = {path: blob for path, blob in forms.items() if blob in held}
    new = {
        path: raw for path, raw in raws.items() if path not in known and os.path.isfile(repo.absolute(path))
    }
    return known | clean(repo, new, filters)


def _stream(repo: Repo, file: str) -> str:
    """Stores a file of any size in constant memory, and returns its blob id."""
    command = ("hash-object", "-w", "--no-filters", "--", file)
    done = repo.attempt(*_STREAMING, *command)
    if done.returncode:  # git gives up on a file that shrinks, or goes, while it reads
        os.lstat(file)
        done = repo.attempt(*_STREAMING, *command)
    if done.returncode:
        raise git_error(command, done.stderr)
    return done.stdout.decode().strip()


def _bulky(repo: Repo, path: str) -> bool:
    """Says whether a file is big or binary."""
    full = repo.absolute(path)
    if os.path.islink(full) or not os.path.isfile(full):
        return False
    with suppress(*GONE), open(full, "rb") as file:
        return os.fstat(file.fileno()).st_size > BIG or b"\0" in file.read(_SNIFFED)
    return False

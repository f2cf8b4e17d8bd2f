"""Saves sets of files as commits in the history. Read one with `content_at`, and its bytes with a `Store`.

A snapshot's tree names each file's raw bytes, whether or not the history holds a blob of that id.
"""

import fcntl
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from epicgate.history.filters import NOTE, clean
from epicgate.history.objects import CHUNK, Objects
from epicgate.history.store import Store, mode_note
from epicgate.system.names import unique_name
from epicgate.tree.content import LINK, SUBMODULE, Content, blob_of, content_at, file_entry, mode_of, overlay
from epicgate.tree.files import GONE
from epicgate.tree.repo import Repo
from epicgate.tree.stamps import stamps_of, unpack

_AUTHOR = "epicgate <snapshot@epicgate.invalid>"
_USUAL_MODES = (0o644, 0o664, 0o755, 0o775)  # what a checkout gives, so they need no note
_HUGE = 32 << 20  # bytes; git would map a larger object into memory to copy it
_SNIFFED = 8000  # git too calls a file binary if there is a NUL among these first bytes
_ANCESTORS = 1000  # of a pinned commit, which let git tell what it shares with a rebased branch


class Snapshot(NamedTuple):
    """Names a snapshot's commit and ref, and lists what was really saved in it."""

    commit: str
    content: Content
    ref: str


def take(
    repo: Repo, content: Content, folder: str, message: str, needs: Callable[[str], bool] | None = None
) -> Snapshot:
    """Saves `content` under a new ref in `folder`. See `keep` for how its files are saved."""
    objects, ref = Objects(repo), f"{ref_folder(repo, folder)}/{time.time_ns()}-{unique_name()}"
    with locked(objects):
        kept = keep(repo, content, needs)
        commit = write_commit(objects, kept, message, int(time.time()))
        objects.set_text(f"{commit}\n", ref)
    return Snapshot(commit, kept, ref)


def keep(repo: Repo, content: Content, needs: Callable[[str], bool] | None = None) -> Content:
    """Makes the history hold these files, whatever the user's gc removes, and returns what it holds.

    A blob that neither repository has is read from the tree. If that file has changed or gone since it was
    scanned, the result says so. A big or binary one is only named if `needs` rejects its path.
    """
    store = Store(repo)
    objects = store.objects
    files = {path: entry for path, entry in content.items() if mode_of(entry) != SUBMODULE}
    blobs = set(map(blob_of, files.values()))
    just_saved = all(objects.refresh(objects.private, blob) for blob in blobs)  # so git need not be asked
    held = blobs if just_saved else set(objects.sizes(blobs))
    in_git = objects.sizes(blobs - held, borrow=True)
    objects.create()
    notes = set(os.listdir(objects.path("notes")))
    noted = {name.partition(".")[0] for name in notes}
    cleaned = {name.removesuffix(NOTE) for name in notes if name.endswith(NOTE)}

    def is_new(blob: str) -> bool:
        return blob not in cleaned and blob not in in_git and (blob not in held or blob in noted)

    named = {p for p, e in files.items() if needs and is_new(blob_of(e)) and not needs(p) and _bulky(repo, p)}
    files = {path: entry for path, entry in files.items() if path not in named}
    raws = {p: blob_of(entry) for p, entry in files.items() if mode_of(entry) != LINK}
    cleaned |= clean(objects, {path: raw for path, raw in raws.items() if is_new(raw)})

    stamps, saved = stamps_of(repo.root, files), {}
    for path, entry in files.items():
        blob, bits = blob_of(entry), stat.S_IMODE(unpack(stamps[path]).mode) if path in stamps else None
        has_note = blob in noted and mode_note(path, entry) in notes
        known = (store.permissions(path, entry),) if has_note else _USUAL_MODES
        new_mode = path in raws and bits is not None and bits not in known
        if blob in cleaned:
            with suppress(*GONE):
                if bits and new_mode and file_entry(repo.absolute(path), objects.algorithm) == entry:
                    store.set_permissions(path, entry, bits)
        elif blob not in held and blob not in in_git:
            saved[path] = store.save(path, is_new=True) if path in stamps else None
        elif new_mode or in_git.get(blob, 0) > _HUGE or (blob in noted and _hidden(objects, path, blob)):
            store.save(path)
    objects.pack((blob for blob in in_git if not objects.file_of(blob)), borrow=True)
    if None in saved.values():  # a sparse partial clone has not fetched all its committed files
        head = content_at(repo, repo.head())
        saved = {path: entry for path, entry in saved.items() if entry or head.get(path) != content[path]}
    return overlay(content, saved)


def write_commit(objects: Objects, content: Content, message: str, at: int) -> str:
    """Writes the trees of `content` and a commit with no parent, and returns the commit's id."""
    folders: dict[str, dict[bytes, bytes]] = {"": {}}  # each folder's lines, by git's key for sorting them
    for path, entry in content.items():
        folder, _, name = path.rpartition("/")
        above = folder
        while above not in folders:
            folders[above], above = {}, above.rpartition("/")[0]
        folders[folder][os.fsencode(name)] = _tree_line(mode_of(entry), name, blob_of(entry))
    for folder in sorted(folders, reverse=True):  # so that each comes before its parent
        tree = objects.add(objects.shared, b"".join(v for _, v in sorted(folders[folder].items())), b"tree")
        above, _, name = folder.rpartition("/")
        folders[above].pop(os.fsencode(name), None)  # a name cannot be both a file and a folder
        folders[above][os.fsencode(f"{name}/")] = _tree_line("40000", name, tree)
    text = f"tree {tree}\nauthor {_AUTHOR} {at} +0000\ncommitter {_AUTHOR} {at} +0000\n\n{message}"
    return objects.add(objects.shared, text.encode(errors="replace"), b"commit")


def pin(repo: Repo, commit: str, folder: str) -> None:
    """Keeps a snapshot or a commit of the user's in the history, with a ref in `folder`."""
    objects = Objects(repo)
    with locked(objects):
        if not objects.file_of(commit):
            listing = ("--objects", "--no-object-names", "--no-walk", "--missing=allow-any", commit)
            names = {*objects.git("rev-list", *listing, borrow=True)}
            names.update(repo.attempt("rev-list", f"-{_ANCESTORS}", commit, "--").stdout.decode().split())
            objects.pack(names - objects.sizes(names).keys(), borrow=True)
        objects.set_text(f"{commit}\n", ref_folder(repo, folder), commit)


def release(repo: Repo, refs: Iterable[str]) -> None:
    """Deletes these refs, so that pruning may remove what only they held."""
    for ref in refs:
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(repo.history, ref))


def refs_in(repo: Repo, folder: str) -> list[str]:
    """Returns this worktree's refs in a folder, oldest snapshot first."""
    return Objects(repo).git("for-each-ref", "--format=%(refname)", f"{ref_folder(repo, folder)}/")


def ref_folder(repo: Repo, folder: str) -> str:
    return f"refs/{repo.worktree}/{folder}"


def is_snapshot(repo: Repo, commit: str) -> bool:
    return f"\ncommitter {_AUTHOR}" in repo.git("cat-file", "commit", commit).partition("\n\n")[0]


@contextmanager
def locked(objects: Objects, alone: bool = False) -> Iterator[None]:
    """Keeps pruning, which runs `alone`, from removing an object that is about to get a ref."""
    objects.create()
    folder = os.open(objects.path(), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield
    finally:
        os.close(folder)


def _tree_line(mode: str, name: str, object_id: str) -> bytes:
    return os.fsencode(f"{mode} {name}\0") + bytes.fromhex(object_id)


def _hidden(objects: Objects, path: str, blob: str) -> bool:
    """Says whether a file that others can read is held only where they cannot."""
    return objects.is_private(blob) and objects.area_for(path) == objects.shared


def _bulky(repo: Repo, path: str) -> bool:
    """Says whether a file is big or binary."""
    full = repo.absolute(path)
    if os.path.islink(full) or not os.path.isfile(full):
        return False
    with suppress(*GONE), open(full, "rb") as file:
        return os.fstat(file.fileno()).st_size > CHUNK or b"\0" in file.read(_SNIFFED)
    return False

"""Removes from the history what nothing names any more."""

import glob
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from epicgate.history.filters import NOTE, cleaned_form
from epicgate.history.objects import Objects
from epicgate.history.snapshots import locked, ref_folder
from epicgate.history.store import CACHES
from epicgate.tree.repo import Repo

_MOST_PACKS = 20
_GRACE = 3600  # seconds for the row that names a saved file to follow it


def older(repo: Repo, folders: Iterable[str], cutoff: float) -> list[tuple[str, str]]:
    """Returns each ref in these folders whose commit was made before `cutoff`, with that commit."""
    shape = "--format=%(refname) %(objectname) %(committerdate:unix)"
    listed = Objects(repo).git("for-each-ref", shape, *(f"{ref_folder(repo, each)}/" for each in folders))
    found = (line.split(" ") for line in listed)
    return [(ref, commit) for ref, commit, made in found if made and int(made) < cutoff]


def sweep(repo: Repo, logged: Callable[[], set[str]], is_idle: Callable[[], bool]) -> None:
    """Deletes the objects and notes that no ref reaches and no row names.

    `logged` returns the blobs that rows name. `is_idle` says whether no epic is open in any worktree, so that
    nobody is between saving a file and writing its row.
    """
    objects = Objects(repo)
    with locked(objects, alone=True):
        cutoff = float("inf") if is_idle() else time.time() - _GRACE
        listing = ("--objects", "--no-object-names", "--no-walk", "--missing=print")
        reached = objects.git("rev-list", *listing, "--exclude=refs/replace/*", "--all")
        named = logged() | {name.lstrip("?") for name in reached}
        top = glob.escape(repo.history)

        notes = glob.glob(f"{top}/refs/replace/*") + glob.glob(f"{top}/notes/*")
        unused = [file for file in notes if os.path.basename(file).partition(".")[0] not in named]
        raws = [name.removesuffix(NOTE) for name in os.listdir(objects.path("notes")) if name.endswith(NOTE)]
        forms = {raw: form.blob for raw in raws if raw in named and (form := cleaned_form(objects, raw))}
        needed = named - forms.keys() | set(forms.values())  # plain text goes where its cleaned form stays
        files = {
            file: "".join(file.split(os.sep)[-2:])
            for area in (objects.shared, objects.private)
            for file in glob.glob(f"{glob.escape(area)}/??/*")
        }
        unused += [file for file, name in files.items() if name not in needed]
        unused += glob.glob(f"{glob.escape(objects.private)}/{CACHES}/*")
        _remove(unused, cutoff)
        left_by_kills = [
            f"{top}/{each}" for each in ("objects/partial-*", "private/*/partial-*", "*/pack/tmp_*")
        ]
        _remove((file for each in left_by_kills for file in glob.glob(each)), time.time() - _GRACE)
        _repack(objects, needed, cutoff)


def _repack(objects: Objects, needed: set[str], cutoff: float) -> None:
    """Makes one pack of what is needed, once the packs are many or hold mostly what is not."""
    indexes = glob.glob(f"{glob.escape(objects.shared)}/pack/*.idx")
    shape = "--batch-check=%(objectname) %(objecttype) %(objectsize:disk)"
    packed = [line.split() for line in objects.git("cat-file", shape, stdin=_packed(objects, indexes))]
    # Commits are small, and those that no ref names are the ancestors of pinned ones.
    kept = {name: int(size) for name, kind, size in packed if name in needed or kind == "commit"}
    if len(indexes) > _MOST_PACKS or 2 * sum(kept.values()) < sum(int(size) for _, _, size in packed):
        new = objects.pack(kept)
        old = [index.removesuffix("idx") for index in indexes if not any(name in index for name in new)]
        _remove((stem + ending for stem in old for ending in ("idx", "pack", "rev")), cutoff)


def _packed(objects: Objects, indexes: list[str]) -> set[str]:
    """Returns the objects in these packs. A private one must never be taken for one of them."""
    names = set()
    for index in indexes:
        with open(index, "rb") as file:
            names |= {
                line.split()[1] for line in objects.repo.git("show-index", stdin=file.read()).splitlines()
            }
    return names


def _remove(files: Iterable[str], cutoff: float) -> None:
    for file in files:
        with suppress(FileNotFoundError):
            if os.lstat(file).st_mtime < cutoff:
                os.unlink(file)

"""Stores a file that has a git filter as git would: encrypted by git-crypt, or as a pointer by Git LFS.

A note on the shelf leads from the id of the raw bytes to that cleaned form. It is written only once the form
is known to give those exact bytes back.
"""

import json
import os
from typing import NamedTuple

from epicgate.errors import Unavailable
from epicgate.tree.content import FILE, algorithm_of, blob_id, file_blob_id, nul_joined, quoted
from epicgate.tree.files import replace_file
from epicgate.tree.repo import Repo
from epicgate.tree.shelf import Shelf

LFS = "lfs"
NOTE = ".cleaned"


class CleanedForm(NamedTuple):
    """Names the blob from which a path's filter makes some raw bytes."""

    blob: str
    path: str
    size: int  # of the raw bytes


def filters_of(repo: Repo, paths: list[str]) -> dict[str, str]:
    """Returns the name of the filter for each of the paths that has one."""
    said = repo.records("check-attr", "-z", "--stdin", "filter", stdin=nul_joined(paths)) if paths else []
    named = zip(said[::3], said[2::3], strict=True)
    return {path: name for path, name in named if name not in ("unspecified", "unset", "set")}


def cleaned_form(repo: Repo, raw: str) -> CleanedForm | None:
    """Returns the form that gives back the raw bytes with this id, if one is known."""
    try:
        with open(Shelf.of_snapshots(repo).path(raw + NOTE), "rb") as file:
            return CleanedForm(*json.load(file))
    except (FileNotFoundError, ValueError):
        return None


def smudged(repo: Repo, raw: str) -> bytes:
    """Returns the raw bytes with this id, by running the filter on their cleaned form."""
    form = cleaned_form(repo, raw)
    data = _smudge(repo, form.blob, form.path, raw) if form else None
    if data is None:
        raise Unavailable(
            f"git's filter no longer gives back the saved bytes of {form.path if form else raw}.",
            "Set the filter up as it was, for example with `git-crypt unlock` or `git lfs fetch`.",
        )
    return data


def clean(repo: Repo, raws: dict[str, str], filters: dict[str, str]) -> dict[str, str]:
    """Stores the cleaned form of each file, and returns the blobs of those that give back their raw bytes.

    `raws` has the id of each path's raw bytes. A changed LFS file is left out: no commit would keep
    `git lfs prune` from deleting it.
    """
    if not raws:
        return {}
    asked = b"".join(quoted(path) + b"\n" for path in raws)
    answer = repo.attempt("hash-object", "-w", "--stdin-paths", stdin=asked).stdout.decode().split()
    staged = set(repo.records("ls-files", "-z", "--stage")) if LFS in filters.values() else set()
    staged_blobs = {record.split(" ")[1] for record in staged}
    exact = {}
    for (path, raw), blob in zip(raws.items(), answer, strict=False):
        try:
            size = os.path.getsize(repo.absolute(path))
            if filters[path] == LFS:  # which loses nothing, and whose files are too large to read back
                gives_back = (
                    blob in staged_blobs and file_blob_id(repo.absolute(path), algorithm_of(repo)) == raw
                )
            else:
                gives_back = blob == raw or _smudge(repo, blob, path, raw) is not None
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            continue
        if gives_back:
            exact[path] = blob
        if gives_back and blob != raw:
            note = json.dumps(CleanedForm(blob, path, size)).encode()
            replace_file(Shelf.of_snapshots(repo).path(raw + NOTE), FILE, note)
    return exact


def _smudge(repo: Repo, blob: str, path: str, raw: str) -> bytes | None:
    data = repo.attempt("cat-file", "--filters", f"--path={path}", blob).stdout
    return data if blob_id(data, algorithm_of(repo)) == raw else None

"""Holds a file that has a git filter as git would: encrypted by git-crypt, or as a pointer by Git LFS.

A note leads from the id of the raw bytes to that cleaned form. It is written only once the form is known to
give those exact bytes back.
"""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from epicgate.errors import Unavailable
from epicgate.history.objects import Objects
from epicgate.tree.content import blob_id, file_blob_id, nul_joined, quoted
from epicgate.tree.files import GONE

NOTE = ".cleaned"
_LFS = "lfs"


class CleanedForm(NamedTuple):
    """Names the blob from which a path's filter makes some raw bytes."""

    blob: str
    path: str
    size: int  # of the raw bytes


def cleaned_form(objects: Objects, raw: str) -> CleanedForm | None:
    """Returns the form that gives back the raw bytes with this id, if one is held."""
    noted = objects.text("notes", raw + NOTE)
    return CleanedForm(*json.loads(noted)) if noted else None


def set_cleaned_form(objects: Objects, raw: str, form: CleanedForm) -> None:
    objects.set_text(f"{form.blob}\n", "refs", "replace", raw)  # so that `git show` finds the file
    objects.set_text(json.dumps(form), "notes", raw + NOTE)


def smudged(objects: Objects, raw: str, form: CleanedForm) -> bytes:
    """Returns the raw bytes with this id, by running the filter on their cleaned form."""
    if (data := _smudge(objects, raw, form)) is None:
        raise Unavailable(
            f"git's filter no longer gives back the saved bytes of {form.path}.",
            "Set the filter up as it was, for example with `git-crypt unlock` or `git lfs fetch`.",
        )
    return data


def clean(objects: Objects, raws: dict[str, str]) -> set[str]:
    """Stores the cleaned form of each file that has a filter, and returns the raw ids that those give back.

    `raws` has the id of each path's raw bytes. A changed LFS file is left out, since no commit would keep
    `git lfs prune` from deleting it.
    """
    repo, exact = objects.repo, set()
    said = repo.records("check-attr", "-z", "--stdin", "filter", stdin=nul_joined(raws)) if raws else []
    filters = {
        path: name
        for path, name in zip(said[::3], said[2::3], strict=True)
        if name not in ("unspecified", "unset", "set") and os.path.isfile(repo.absolute(path))
    }
    listed = repo.records("ls-files", "-z", "--stage") if _LFS in filters.values() else []
    staged = {record.split(" ")[1] for record in listed}
    areas = {path: objects.area_for(path) for path in filters}
    for area in set(areas.values()):
        objects.prepare(area)
        paths = [path for path in filters if areas[path] == area]
        asked, env = b"".join(quoted(path) + b"\n" for path in paths), {"GIT_OBJECT_DIRECTORY": area}
        answer = repo.attempt("hash-object", "-w", "--stdin-paths", stdin=asked, env=env).stdout.decode()
        for path, blob in zip(paths, answer.split(), strict=False):
            raw, full = raws[path], repo.absolute(path)
            with suppress(*GONE):
                form = CleanedForm(blob, path, os.path.getsize(full))
                if filters[path] == _LFS:  # which loses nothing, and whose files are too large to read back
                    gives_back = blob in staged and file_blob_id(full, objects.algorithm) == raw
                else:
                    gives_back = _smudge(objects, raw, form) is not None
                if gives_back and blob != raw:
                    set_cleaned_form(objects, raw, form)
                    exact.add(raw)
    return exact


def _smudge(objects: Objects, raw: str, form: CleanedForm) -> bytes | None:
    data = objects.repo.attempt("cat-file", "--filters", f"--path={form.path}", form.blob).stdout
    return data if blob_id(data, objects.algorithm) == raw else None

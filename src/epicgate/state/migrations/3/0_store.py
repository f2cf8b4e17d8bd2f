"""Moves the snapshots out of the user's refs, and the two shelves, into the private history."""

import glob
import json
import os
import re
import shutil
import stat
from contextlib import suppress

from epicgate.history.filters import CleanedForm, set_cleaned_form
from epicgate.history.objects import Objects
from epicgate.history.snapshots import locked, write_commit
from epicgate.history.store import Store, chunks_of
from epicgate.state.database import Database
from epicgate.tree.content import SUBMODULE, Content, blob_of, content_at, mode_of
from epicgate.tree.repo import Repo

_REFS = "refs/epicgate/"
# A snapshot named raw bytes that git did not hold with a submodule entry at .epicgate-raw/MODE/PATH.
_STAND_INS = ".epicgate-raw/"
_NAMING_SNAPSHOTS = {
    "epics": "snapshot",
    "cards": "fields",
    "events": "data",
    "passes": "snapshot",
    "restores": "fields",
}


def migrate(db: Database) -> None:
    repo = db.folder.repo
    store = Store(repo)
    refs = dict(
        map(str.split, repo.git("for-each-ref", "--format=%(refname) %(objectname)", _REFS).splitlines())
    )
    if not refs:
        return
    with locked(store.objects):
        commits = set(refs.values())
        private = _copy_objects(store, commits, _journal(db))
        _copy_shelves(store.objects, private)
        renamed = {old: new for old in commits if (new := _without_stand_ins(store.objects, old))}
        for ref, commit in refs.items():
            store.objects.set_text(f"{renamed.get(commit, commit)}\n", "refs", ref.removeprefix(_REFS))
    _rename_in_rows(db, renamed | {old[:12]: new[:12] for old, new in renamed.items()})


def tidy(db: Database) -> None:
    """Removes the old copies. Their objects go with the user's next gc."""
    repo = db.folder.repo
    refs = repo.git("for-each-ref", "--format=%(refname)", _REFS).split()
    moved = [ref for ref in refs if Objects(repo).text("refs", ref.removeprefix(_REFS))]
    if moved:
        repo.git("update-ref", "--stdin", stdin=os.fsencode("".join(f"delete {ref}\n" for ref in moved)))
    if moved == refs:
        shutil.rmtree(_shelves(repo), ignore_errors=True)


def _shelves(repo: Repo) -> str:
    return os.path.join(repo.common_dir, "epicgate", "shelf")


def _journal(db: Database) -> list[tuple[str, str]]:
    """Returns the path and the blob of each version that the hook or a command noted."""
    rows = db.rows("SELECT DISTINCT path, entry FROM journal WHERE entry IS NOT NULL")
    return [(json.loads(path), blob_of(entry)) for path, entry in rows]


def _copy_objects(store: Store, commits: set[str], noted: list[tuple[str, str]]) -> set[str]:
    """Copies all that the commits hold, and returns the blobs of this user's private files.

    No mode was saved, so each version of a file is taken to be as private as the file is now.
    """
    repo, objects, asked = store.repo, store.objects, "".join(f"{each}\n" for each in commits).encode()
    listed = repo.git("rev-list", "--objects", "--no-walk", "--missing=allow-any", "--stdin", stdin=asked)
    versions = [(path, name) for name, _, path in (line.partition(" ") for line in listed.split("\n")[:-1])]
    private = set()
    for path, blob in (*versions, *noted):
        with suppress(OSError):
            st = os.lstat(repo.absolute(path))
            is_ours = stat.S_ISREG(st.st_mode) and st.st_uid == os.geteuid()
            if is_ours and not st.st_mode & stat.S_IROTH:
                mode = "100755" if st.st_mode & stat.S_IXUSR else "100644"
                store.set_permissions(path, f"{mode} {blob}", stat.S_IMODE(st.st_mode))
                if objects.area_for(path) == objects.private:
                    private.add(blob)
    shape = "--batch-check=%(objectname) %(objecttype) %(objectsize)"
    for blob, kind, *size in map(str.split, objects.git("cat-file", shape, stdin=private, borrow=True)):
        if kind == "blob":
            objects.add_stream(objects.private, store.chunks(blob), int(size[0]))
    ancestors = repo.git("rev-list", f"-{len(commits) + 1000}", "--stdin", stdin=asked).split()
    names = {name for _, name in versions}.union(ancestors)
    objects.pack(names - objects.sizes(names).keys(), borrow=True)
    return private


def _copy_shelves(objects: Objects, private: set[str]) -> None:
    for path in glob.glob(f"{glob.escape(_shelves(objects.repo))}/**", recursive=True):
        name = os.path.basename(path)
        if not re.fullmatch(r"[0-9a-f]{40,}(\.cleaned)?", name) or not os.path.isfile(path):
            continue
        with open(path, "rb") as file, suppress(ValueError):  # a note that a crash cut short
            if name.endswith(".cleaned"):
                form = CleanedForm(*json.load(file))
                if objects.sizes([form.blob]):
                    set_cleaned_form(objects, name.removesuffix(".cleaned"), form)
            else:
                area, size = objects.private if name in private else objects.shared, os.path.getsize(path)
                objects.add_stream(area, chunks_of(file, size), size)


def _without_stand_ins(objects: Objects, commit: str) -> str | None:
    """Writes a snapshot that has stand-ins again without them, and returns the new commit."""
    repo = objects.repo
    if not repo.attempt("ls-tree", "--full-tree", commit, _STAND_INS).stdout:
        return None
    content: Content = {}
    raw: Content = {}
    for path, entry in content_at(repo, commit).items():
        if path.startswith(_STAND_INS) and mode_of(entry) == SUBMODULE:
            _, mode, real = path.split("/", 2)
            raw[real] = f"{mode} {blob_of(entry)}"
        else:
            content[path] = entry
    head, _, message = repo.git("cat-file", "commit", commit).partition("\n\n")
    return write_commit(objects, content | raw, message, int(head.split()[-2]))


def _rename_in_rows(db: Database, renamed: dict[str, str]) -> None:
    for table, column in _NAMING_SNAPSHOTS.items() if renamed else ():
        for row, text in db.rows(f"SELECT rowid, {column} FROM {table} WHERE {column} IS NOT NULL"):
            new = re.sub(r"\b[0-9a-f]{12,}\b", lambda found: renamed.get(found[0], found[0]), text)
            if new != text:
                db.write(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", new, row)

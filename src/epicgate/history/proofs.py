"""Keeps restore proofs, which show that a file is, and still is, exactly what was restored."""

import json
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from epicgate.errors import Invalid
from epicgate.history.log import REWRITES, TOOLS, Kind
from epicgate.history.operations import open_recorder
from epicgate.state.workspace import Workspace
from epicgate.tree.changes import hash_objects
from epicgate.tree.content import EXECUTABLE, FILE, LINK, Changes, blob_of, mode_of
from epicgate.tree.files import is_spelled_so
from epicgate.wording import some

NO_COPY = f"{FILE} {40 * '0'}"  # stands for bytes that were too large to save, which no file can match
_KINDS = {FILE: "a file", EXECUTABLE: "an executable file", LINK: "a link"}


class RestoreOrigin(StrEnum):
    """Says why a file is expected to match an original."""

    RESTORE = "restore"  # the restore command put it back
    UNDO = "undo"  # card.undo put it back, or took that undo back
    RECOVER = "recover"  # card.recover brought it back
    CHECK = "check"  # restore --check compared it, and stored nothing
    STEP = "step"  # a boundary step overwrote it without declaring the write


class Original(NamedTuple):
    """An original says what a path should hold, and where that content came from."""

    path: str
    source: str  # as the user named it
    commit: str  # a commit or snapshot that has it at this path
    blob: str | None  # `git rev-parse COMMIT:PATH`; None if the file should not exist
    raw: str | None  # its mode and raw bytes on disk, as an entry
    filtered: bool = False  # whether line endings and filters stand between `blob` and `raw`
    origin: RestoreOrigin = RestoreOrigin.RESTORE


class Proof(NamedTuple):
    """A proof is the result of comparing a file on disk with its original."""

    path: str
    source: str
    expected: str | None  # git rev-parse
    actual: str | None  # git hash-object
    ok: bool  # by type, mode and raw bytes, since the two hashes can agree or differ wrongly
    problem: str
    commit: str
    filtered: bool
    mode: str | None
    raw: str | None
    origin: RestoreOrigin


def originals_in(snapshot: str, files: Changes, source: str, origin: RestoreOrigin) -> list[Original]:
    blobs = {path: blob_of(entry) for path, entry in files.items() if entry and entry != NO_COPY}
    return [Original(path, source, snapshot, blobs.get(path), files[path], origin=origin) for path in files]


def at_or_below(paths: list[str], known: list[str]) -> tuple[list[str], list[str]]:
    """Returns the `known` files that the paths name, and the paths that name none."""
    below = {path: [p for p in known if not path or f"{p}/".startswith(f"{path}/")] for path in paths}
    return sorted({p for found in below.values() for p in found}), [p or "." for p in paths if not below[p]]


def prove(workspace: Workspace, originals: list[Original]) -> list[Proof]:
    """Compares each original with the file on disk, by type, mode and raw bytes."""
    scanner = workspace.scanner
    now = scanner.entries(scanner.stamps(each.path for each in originals))
    for each in originals:  # where letter case is ignored, a removed name finds the file that was renamed
        if each.raw is None and each.path in now and not is_spelled_so(workspace.repo.root, each.path):
            del now[each.path]
    through_git = [
        each.path for each in originals if each.filtered and mode_of(now.get(each.path, LINK)) != LINK
    ]
    hashed = {path: blob_of(entry) for path, entry in now.items()} | hash_objects(workspace.repo, through_git)
    return [
        Proof(
            each.path,
            each.source,
            each.blob,
            hashed.get(each.path),
            now.get(each.path) == each.raw,
            _problem(each.raw, now.get(each.path)),
            each.commit,
            each.filtered,
            each.raw and mode_of(each.raw),
            each.raw and blob_of(each.raw),
            each.origin,
        )
        for each in originals
    ]


def current_proofs(workspace: Workspace) -> list[Proof]:
    """Compares every watched file with its original again."""
    return prove(workspace, [each for each in watched(workspace) if _still_matters(workspace, each)])


def _still_matters(workspace: Workspace, original: Original) -> bool:
    """Says whether the file must still match its original.

    When a step overwrote it, declaring the write in epic.toml also mends that, unless it spoiled storage.
    """
    config, path = workspace.config, original.path
    # With no planned card there is no coordinator to release the file.
    informal = original.origin == RestoreOrigin.RESTORE and _is_all_automatic(workspace)
    if informal or original.origin in (RestoreOrigin.UNDO, RestoreOrigin.RECOVER):
        return not _worked_on_since(workspace, path)
    declared = config.written.matches(path) and not (original.raw and config.storage.paths.matches(path))
    return original.origin != RestoreOrigin.STEP or (config.protected.matches(path) and not declared)


def _is_all_automatic(workspace: Workspace) -> bool:
    recorder = open_recorder(workspace)
    return recorder is not None and {bool(card.agent) for card in recorder.board.cards()} == {True}


def _worked_on_since(workspace: Workspace, path: str) -> bool:
    """Says whether the file is shared, or a card, a tool or a pull has changed it since it was put back."""
    if (recorder := open_recorder(workspace)) is None:
        return False
    for version in reversed(recorder.log.versions([path]).get(path, ())):
        if version.kind in REWRITES:
            break
        if version.cards or version.kind in (*TOOLS, Kind.PULL, Kind.FORGET):
            return True
    return recorder.board.shared.matches(path)


def watched(workspace: Workspace) -> list[Original]:
    """Returns the originals that every boundary in this worktree checks."""
    rows = workspace.db.rows("SELECT fields FROM restores WHERE worktree = ?", workspace.repo.worktree)
    stored = (Original(**json.loads(row["fields"])) for row in rows)
    return [each._replace(origin=RestoreOrigin(each.origin)) for each in stored]


def watch(workspace: Workspace, originals: Iterable[Original]) -> None:
    """Stores the originals, so that every later boundary checks their files."""
    with workspace.db.transaction():
        for each in originals:
            workspace.db.write(
                "INSERT OR REPLACE INTO restores VALUES (?, ?, ?)",
                *(workspace.repo.worktree, json.dumps(each.path), json.dumps(each._asdict())),
            )


def require_restore(workspace: Workspace, snapshot: str, files: Changes) -> None:
    """Makes the boundary fail until these files, which a step overwrote, are as in the snapshot again."""
    # A file that an earlier step overwrote is not an original.
    unrestored = {proof.path for proof in current_proofs(workspace) if not proof.ok}
    files = {path: entry for path, entry in files.items() if path not in unrestored}
    originals = originals_in(snapshot, files, snapshot[:12], RestoreOrigin.STEP)
    if originals := [each for each in originals if _still_matters(workspace, each)]:
        paths = [each.path for each in originals]
        with workspace.db.transaction():
            watch(workspace, originals)
            workspace.events.record("restore.owed", some(paths), snapshot=snapshot, files=paths)


def forget(workspace: Workspace, paths: list[str], reason: str | None) -> list[str]:
    """Stops watching the restored files at or below these paths, and returns them."""
    if not (reason and reason.strip()):
        raise Invalid("--forget needs a reason.", "Add: --reason 'why the file may differ now'")
    known = [each.path for each in watched(workspace)]
    forgotten, unknown = at_or_below(paths, known)
    if unknown:
        raise Invalid(f"No restore of {some(unknown)} is on record.", f"On record: {some(known) or 'none'}")
    with workspace.db.transaction():
        for path in forgotten:
            sql = "DELETE FROM restores WHERE worktree = ? AND path = ?"
            workspace.db.write(sql, workspace.repo.worktree, json.dumps(path))
        workspace.events.record(
            "restore.forget", f"{some(forgotten)}: {reason}", files=forgotten, reason=reason
        )
    return forgotten


def release_all(workspace: Workspace) -> None:
    """Stops watching every restored file in this worktree."""
    workspace.db.write("DELETE FROM restores WHERE worktree = ?", workspace.repo.worktree)


def _problem(expected: str | None, actual: str | None) -> str:
    if expected == actual:
        return ""
    if expected is None or actual is None:
        return "it is missing" if expected else "it should not exist"
    if mode_of(expected) != mode_of(actual):
        return f"it is {_KINDS[mode_of(actual)]}, not {_KINDS[mode_of(expected)]}"
    return "its raw bytes differ"

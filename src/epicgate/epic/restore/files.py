"""This module puts exact files back, after saving what they replace."""

import os
import shlex
from collections.abc import Iterable
from typing import NamedTuple

from epicgate.epic.restore.proofs import Original, Proof, RestoreOrigin, prove, watch
from epicgate.errors import Incomplete, Invalid, did_you_mean, some
from epicgate.history import snapshots
from epicgate.history.store import Store
from epicgate.state.journal import How
from epicgate.state.workspace import Workspace
from epicgate.state.writes import writing
from epicgate.tree.checkout import checked_out, object_type
from epicgate.tree.content import FILE, LINK, SUBMODULE, blob_id, blob_of, content_at, mode_of, only, read_raw
from epicgate.tree.files import remove_file, replace_file
from epicgate.tree.stamps import Stamps


class FileToRestore(NamedTuple):
    """Pairs an original with the bytes to write for it."""

    original: Original
    data: bytes = b""


class RestoreResult(NamedTuple):
    """Holds the proofs of a restore, and says what it replaced."""

    proofs: list[Proof]
    saved: str | None  # the snapshot of what was replaced
    replaced: list[str]

    def plus(self, workspace: Workspace, later: "RestoreResult") -> "RestoreResult":
        """Adds a second restore, so that one snapshot holds what both replaced."""
        repo, saved = workspace.repo, self.saved or later.saved
        if self.saved and later.saved:
            both = content_at(repo, self.saved) | content_at(repo, later.saved)
            saved = snapshots.take(repo, both, "replaced", "What a restore replaced").commit
        return RestoreResult(self.proofs + later.proofs, saved, self.replaced + later.replaced)


def from_revision(workspace: Workspace, revision: str, paths: list[str]) -> list[FileToRestore]:
    """Reads the files to restore from a commit, a snapshot or a blob. A folder means the files in it."""
    repo = workspace.repo
    found = repo.resolve(revision)
    if found and repo.resolve(f"{found}^{{blob}}") and object_type(repo, found) == "blob":
        path = _only_path(paths, "A blob")
        data = Store(repo).read(found)
        return [_preserved(workspace, path, revision, _mode_for(workspace, path, found, revision), data)]
    commit = repo.commit_of(revision)
    content = {path: entry for path, entry in content_at(repo, commit).items() if mode_of(entry) != SUBMODULE}
    chosen: dict[str, None] = {}
    for path in paths:
        below = (
            [path]
            if path in content
            else [each for each in content if not path or each.startswith(f"{path}/")]
        )
        if not below:
            raise Invalid(
                f"{revision} has no file {path}.{did_you_mean(path, list(content)[:5000])}",
                f"Find a commit that has it: git log --all --oneline -- {shlex.quote(workspace.typed(path))}",
            )
        chosen |= dict.fromkeys(below)
    return from_commit(workspace, commit, revision, list(chosen))


def from_commit(
    workspace: Workspace,
    commit: str,
    source: str,
    paths: list[str],
    origin: RestoreOrigin = RestoreOrigin.RESTORE,
) -> list[FileToRestore]:
    """Reads these files from a commit or snapshot. A path that it lacks is marked for deletion."""
    repo, algorithm = workspace.repo, workspace.scanner.algorithm
    held = {
        path: entry
        for path, entry in only(content_at(repo, commit), paths).items()
        if mode_of(entry) != SUBMODULE
    }
    filtered = not snapshots.is_snapshot(repo, commit)
    files = checked_out(repo, commit, list(held)) if filtered else Store(repo).read_files(held)
    gone = [
        FileToRestore(Original(path, source, commit, None, None, origin=origin))
        for path in paths
        if path not in held
    ]
    return gone + [
        FileToRestore(
            Original(
                path,
                source,
                commit,
                blob_of(held[path]),
                f"{mode} {blob_id(data, algorithm)}",
                filtered,
                origin,
            ),
            data,
        )
        for path, mode, data in files
    ]


def from_copy(workspace: Workspace, copy: str, paths: list[str]) -> list[FileToRestore]:
    """Reads the one file to restore from a copy on disk."""
    try:
        full = os.path.join(workspace.cwd, copy)
        if not (os.path.isfile(full) or os.path.islink(full)):
            raise Invalid(f"{copy} is not a file.", "Give --copy the path of the preserved file.")
        mode, data = read_raw(full)
    except OSError as error:
        raise Invalid(f"Cannot read {copy}: {error.strerror}.", "Check its permissions.") from error
    return [_preserved(workspace, _only_path(paths, "--copy"), copy, mode, data)]


def put_back(workspace: Workspace, wanted: list[FileToRestore], card: str | None = None) -> RestoreResult:
    """Snapshots what will be replaced, writes the files, and proves that each matches its original."""
    repo, scanner = workspace.repo, workspace.scanner
    originals = [each.original for each in wanted]
    refuse_obstacles(workspace, originals)
    stamps = scanner.stamps(each.path for each in originals)
    present = scanner.entries(stamps)
    # Where letter case is ignored, removing one spelling of a name removes the file under the other too.
    removed = {each.path.casefold() for each in originals if each.raw is None and each.path in present}
    differing = [
        each
        for each in wanted
        if present.get(each.original.path) != each.original.raw or each.original.path.casefold() in removed
    ]
    replaced = only(present, (each.original.path for each in differing))
    saved = snapshots.take(repo, replaced, "replaced", "What a restore replaced") if differing else None
    for commit in {each.commit for each in originals}:
        snapshots.pin(repo, commit, "restored")
    with workspace.db.transaction():
        # Before the files change, so that a crash leaves a record of where the old bytes are.
        watch(workspace, originals)
        workspace.events.record(
            "restore",
            f"{some(each.path for each in originals)} from {originals[0].source}"
            + (f"; what it replaced is in {saved.commit}" if saved else ""),
            card,
            originals=originals,
            saved=saved and saved.commit,
        )
    with writing(workspace, {each.path for each in originals}.__contains__, How.RESTORED, card):
        _write(workspace, differing, stamps)
    return RestoreResult(prove(workspace, originals), saved.commit if saved else None, list(replaced))


def _write(workspace: Workspace, files: list[FileToRestore], stamps: Stamps) -> None:
    """Removes and then writes the files, unless one has moved since it had its stamp."""
    repo = workspace.repo
    for original, data in sorted(files, key=lambda each: each.original.raw is not None):
        path = original.path
        # A file that has gone has nothing to lose. It may have gone under a name in another letter case.
        if workspace.scanner.stamps([path]).get(path) not in (None, stamps.get(path)):
            raise Incomplete(
                f"Someone changed {path} just now, so it was left as it is.",
                "Run the command again once they stop.",
            )
        if original.raw is None:
            remove_file(repo.root, path)
        else:
            bits = Store(repo).permissions(path, original.raw)
            replace_file(repo.absolute(path), mode_of(original.raw), data, repo.git_dir, bits)


def refuse_obstacles(workspace: Workspace, originals: Iterable[Original]) -> None:
    """Raises Invalid if a folder stands where a file must go, or a file where a folder must."""
    listed = list(originals)
    removed = {each.path for each in listed if each.raw is None}
    for path in (each.path for each in listed if each.raw):
        full = workspace.repo.absolute(path)
        if os.path.isdir(full) and not os.path.islink(full):
            inside = (os.path.join(folder, name) for folder, _, names in os.walk(full) for name in names)
            if not removed or any(workspace.repo.relative(each, "") not in removed for each in inside):
                raise Invalid(f"{path} is now a folder.", "Move that folder aside, then restore again.")
        folder = path
        while folder := os.path.dirname(folder):
            full = workspace.repo.absolute(folder)
            if folder not in removed and (os.path.islink(full) or os.path.isfile(full)):
                raise Invalid(f"{folder} is no longer a folder.", "Move it aside, then restore again.")


def _mode_for(workspace: Workspace, path: str, blob: str, revision: str) -> str:
    """Chooses a mode for a bare blob, which has none.

    It takes the mode from a commit that has the blob at this path, or else from the file on disk, unless that
    is a link.
    """
    repo = workspace.repo
    named = revision.rpartition(":")[0]
    for commit in (repo.resolve(f"{named}^{{commit}}") if named else None, repo.head()):
        if (entry := content_at(repo, commit).get(path)) and blob_of(entry) == blob:
            return mode_of(entry)
    present = mode_of(workspace.scanner.entries(workspace.scanner.stamps([path])).get(path, FILE))
    return FILE if present == LINK else present


def _preserved(workspace: Workspace, path: str, source: str, mode: str, data: bytes) -> FileToRestore:
    """Stores the bytes in a snapshot, so that the original has a commit to refer to."""
    blob = blob_of(Store(workspace.repo).put(path, data, mode=mode))
    saved = snapshots.take(workspace.repo, {path: f"{mode} {blob}"}, "restored", f"Preserved from {source}")
    return FileToRestore(Original(path, source, saved.commit, blob, f"{mode} {blob}"), data)


def _only_path(paths: list[str], what: str) -> str:
    if len(paths) != 1 or not paths[0]:
        raise Invalid(f"{what} is the content of one file.", "Give exactly one path, to a file.")
    return paths[0]

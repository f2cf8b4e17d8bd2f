"""The one way in which epicgate changes files of the tree: after saving the very bytes that it replaces."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any, NamedTuple

from epicgate.errors import Incomplete, Invalid
from epicgate.history import snapshots
from epicgate.history.log import REWRITES, Kind
from epicgate.history.operations import open_recorder
from epicgate.history.proofs import Original, Proof, RestoreOrigin, originals_in, prove, watch
from epicgate.history.store import Store
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Changes, only, overlay
from epicgate.tree.files import is_spelled_so, remove_file
from epicgate.tree.stamps import Stamps
from epicgate.wording import some


class RestoreResult(NamedTuple):
    """Holds the proofs of a restore, and says what it replaced."""

    proofs: list[Proof]
    saved: str | None  # the snapshot of what was replaced
    replaced: list[str]


def write(
    workspace: Workspace,
    wanted: Changes,
    kind: Kind,
    card: str | None = None,
    expected: Changes | None = None,
    announce: Callable[[str | None], object] = lambda _: None,
    **data: object,
) -> snapshots.Snapshot | None:
    """Makes the files hold these saved versions, as one operation, and returns a snapshot of what they held.

    expected: what the files held when `wanted` was worked out. If one has changed since, nothing is written.
    announce: gets that snapshot's id, in the transaction that begins the operation.
    """
    repo, store = workspace.repo, Store(workspace.repo)
    removed = {path for path, entry in wanted.items() if entry is None}
    for path in wanted.keys() - removed:
        if problem := obstacle(workspace, path, removed):
            raise Invalid(problem, "Move it aside, then try again.")
    stamps = workspace.scanner.stamps(wanted)
    present = workspace.scanner.entries(stamps)
    # Where letter case is ignored, another spelling of a name finds the same file.
    spellings = Counter(map(str.casefold, wanted))
    spelled = (path for path in present if spellings[path.casefold()] == 1 or is_spelled_so(repo.root, path))
    present = only(present, spelled)
    changing = {path: entry for path, entry in wanted.items() if entry != present.get(path)}
    saved = (
        snapshots.take(repo, only(present, changing), "replaced", "What was replaced") if changing else None
    )
    if recorder := open_recorder(workspace):
        recorder.record(changing)
    if expected is not None:
        _refuse_changed(path for path in changing if present.get(path) != expected.get(path))
    _refuse_changed(path for path in changing if saved and saved.content.get(path) != present.get(path))
    # Before any file changes, so that after a kill the log says what was meant and where the old bytes are.
    with workspace.db.transaction():
        for killed in recorder.log.operations(*REWRITES, ended=False) if recorder else ():
            if recorder and wanted.keys() & killed.data["files"]:  # what it still meant to write is void
                recorder.log.end(killed)
        running = recorder and recorder.log.begin(kind, card, False, files=wanted, **data)
        announce(saved and saved.commit)
    for path, entry in sorted(changing.items(), key=lambda item: item[1] is not None):
        unchanged = partial(_require_unchanged, workspace, path, stamps)
        if entry is None:
            unchanged()
            remove_file(repo.root, path)
        else:
            store.write(path, entry, unchanged)
    if recorder and running:
        with workspace.db.transaction():
            # What was written, not what is there: a change that came right after it is someone else's.
            logged = recorder.log.versions(changing)
            unseen = [path for path in changing if path not in logged or logged[path][-1].id <= running.since]
            recorder.add({path: changing[path] for path in unseen}, running)
            recorder.end(running)
    return saved


def restore(
    workspace: Workspace,
    originals: list[Original],
    kind: Kind = Kind.RESTORE,
    card: str | None = None,
    announce: Callable[[], object] = lambda: None,
    **options: Any,
) -> RestoreResult:
    """Writes the files, proves that each matches its original, and has every later boundary check that."""
    for commit in {each.commit for each in originals}:
        snapshots.pin(workspace.repo, commit, "restored")

    def begin(saved: str | None) -> None:
        announce()
        watch(workspace, originals)
        where = f"; what it replaced is in {saved}" if saved else ""
        message = f"{some(each.path for each in originals)} from {originals[0].source}{where}"
        workspace.events.record("restore", message, card, originals=originals, saved=saved)

    saved = write(
        workspace, {each.path: each.raw for each in originals}, kind, card, announce=begin, **options
    )
    replaced = list(saved.content) if saved else []
    return RestoreResult(prove(workspace, originals), saved and saved.commit, replaced)


def originals_of(workspace: Workspace, files: Changes, source: str, origin: RestoreOrigin) -> list[Original]:
    """Snapshots versions that are in the store, so that each proof has a commit to refer to."""
    commit = snapshots.take(workspace.repo, overlay({}, files), "restored", source).commit
    return originals_in(commit, files, source, origin)


def obstacle(workspace: Workspace, path: str, removed: Collection[str] = ()) -> str | None:
    """Says what stands where a file must go, once the `removed` files have gone, or returns None."""
    full = workspace.repo.absolute(path)
    if os.path.isdir(full) and not os.path.islink(full):
        inside = (os.path.join(folder, name) for folder, _, names in os.walk(full) for name in names)
        if not removed or any(workspace.repo.relative(each, "") not in removed for each in inside):
            return f"{path} is now a folder."
    while path := os.path.dirname(path):
        full = workspace.repo.absolute(path)
        if path not in removed and (os.path.islink(full) or os.path.isfile(full)):
            return f"{path} is no longer a folder."
    return None


def _require_unchanged(workspace: Workspace, path: str, stamps: Stamps) -> None:
    # A file that has gone has nothing to lose. It may have gone under a name in another letter case.
    if workspace.scanner.stamps([path]).get(path) not in (None, stamps.get(path)):
        _refuse_changed([path])


def _refuse_changed(paths: Iterable[str]) -> None:
    if changed := list(paths):
        raise Incomplete(
            f"Someone changed {some(changed)} just now, so it was left as it is.",
            "Run the command again once they stop.",
        )

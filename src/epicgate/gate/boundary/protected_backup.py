"""Keeps generated and storage files from a step that overwrites them.

Run again, such a step would find nothing left to change, and the damage would be sealed. So the old bytes
are saved first, and the boundary fails until they are back.
"""

from contextlib import AbstractContextManager, nullcontext

from epicgate.checks.outcomes import UndeclaredWrite
from epicgate.history.operations import Backup, back_up, guarded_by, interrupted
from epicgate.history.proofs import NO_COPY, require_restore
from epicgate.history.store import Store
from epicgate.state.workspace import Workspace
from epicgate.tree.content import (
    LINK,
    SUBMODULE,
    Changes,
    Content,
    blob_of,
    content_at,
    differing,
    file_blob_id,
    mode_of,
    only,
)
from epicgate.wording import some

_MOST_COPIED = 2 << 30  # bytes of the storage that git ignores


class ProtectedBackup:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._backup: Backup | None = None
        self._backed_up: object = None

    def around_step(self, content: Content) -> AbstractContextManager[None]:
        """Saves the files before a step, unless the last backup still holds them."""
        workspace, config = self._workspace, self._workspace.config
        if not config.protected:
            return nullcontext()
        listed = only(content, config.protected.select(content))
        stored = workspace.scanner.on_disk(config.storage.paths) if config.storage.paths else {}
        ignored = {path: stamp for path, stamp in stored.items() if path not in content}
        if self._backup is None or self._backed_up != (listed, ignored):
            self._backup = back_up(workspace, "steps", listed, ignored, _MOST_COPIED)
            self._backed_up = listed, ignored
        return guarded_by(workspace, self._backup)

    def demand_back(self, writes: tuple[UndeclaredWrite, ...], content: Content) -> str:
        """Says what the step did, and how to undo it. `content` is the tree as the step left it."""
        workspace = self._workspace
        lines = ["it touched generated or storage files"]
        lines += [f"{each.path} was {each.what}" for each in writes[:10]]
        if self._backup:
            saved, paths = self._backup.snapshot, [each.path for each in writes]
            files: Changes = {p: saved.content.get(p) for p in paths if p in saved.content or p in content}
            unsaved = sorted(set(paths).intersection(self._backup.unsaved))
            require_restore(workspace, saved.commit, files | dict.fromkeys(unsaved, NO_COPY))
            if lost := [path for path in paths if path in saved.content]:
                line = workspace.line("restore", "--source", saved.commit[:12], *workspace.path_flags(lost))
                lines.append(f"Get the old bytes back: {line}")
            if unsaved:
                lines.append(f"These were too large to save, or unreadable: {some(unsaved)}")
        return "\n".join(lines)


def recover(workspace: Workspace, content: Content) -> None:
    """Judges each step that an earlier boundary did not see to its end. Storage may have grown."""
    repo, scanner = workspace.repo, workspace.scanner
    for commit in filter(repo.resolve, interrupted(workspace)):
        before = {
            path: entry for path, entry in content_at(repo, commit).items() if mode_of(entry) != SUBMODULE
        }
        now = scanner.entries(scanner.stamps(before)) | only(content, before)
        changed = only(before, differing(before, now))
        grown = only(changed, workspace.config.storage.paths.select(only(now, changed)))
        sizes = Store(repo).sizes(map(blob_of, grown.values()))
        for path, old in grown.items():
            full, length = repo.absolute(path), sizes.get(blob_of(old))
            is_file = mode_of(now[path]) not in (LINK, SUBMODULE)
            if is_file and file_blob_id(full, scanner.algorithm, length) == blob_of(old):
                del changed[path]
        require_restore(workspace, commit, {**changed})

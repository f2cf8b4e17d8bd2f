"""Keeps generated and storage files from a step that overwrites them.

Run again, such a step would find nothing left to change, and the damage would be sealed. So the old bytes
are saved first, and the boundary fails until they are back.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from epicgate.checks.outcomes import UndeclaredWrite
from epicgate.epic.restore.proofs import require_restore
from epicgate.history import snapshots
from epicgate.history.store import Store
from epicgate.state.workspace import Workspace
from epicgate.tree.content import (
    FILE,
    LINK,
    SUBMODULE,
    Content,
    content_at,
    differing,
    mode_of,
    only,
    read_raw,
)
from epicgate.tree.files import replace_file

_MARKER = "step-running"  # names the snapshot from before a step, for as long as that step is unjudged


class ProtectedBackup:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._saved: snapshots.Snapshot | None = None

    @contextmanager
    def around_step(self, content: Content) -> Iterator[None]:
        """Saves the files before a step. If we are interrupted or killed, a marker stays for `recover`."""
        workspace = self._workspace
        if not workspace.config.protected:
            yield
            return
        protected = only(content, workspace.config.protected.select(content))
        if self._saved is None or self._saved.content != protected:
            message = "Generated and storage files before a boundary step"
            self._saved = snapshots.take(workspace.repo, protected, "steps", message)
        replace_file(workspace.state.local(_MARKER), FILE, self._saved.commit.encode())
        yield
        os.unlink(workspace.state.local(_MARKER))

    def demand_back(self, writes: tuple[UndeclaredWrite, ...], content: Content) -> str:
        """Says what the step did, and how to undo it. `content` is the tree as the step left it."""
        workspace, saved = self._workspace, self._saved
        lines = ["it touched generated or storage files"]
        lines += [f"{each.path} was {each.what}" for each in writes[:10]]
        if saved:
            paths = [each.path for each in writes if each.path in saved.content or each.path in content]
            require_restore(workspace, saved.commit, {path: saved.content.get(path) for path in paths})
            if lost := [path for path in paths if path in saved.content]:
                line = workspace.line("restore", "--source", saved.commit[:12], *workspace.path_flags(lost))
                lines.append(f"Get the old bytes back: {line}")
        return "\n".join(lines)


def recover(workspace: Workspace, content: Content) -> None:
    """Judges the step that an earlier boundary did not see to its end."""
    marker = workspace.state.peek(_MARKER)
    if not os.path.exists(marker):
        return
    if commit := workspace.repo.resolve(f"{read_raw(marker)[1].decode(errors='replace')}^{{commit}}"):
        saved = content_at(workspace.repo, commit)
        before = {path: entry for path, entry in saved.items() if mode_of(entry) != SUBMODULE}
        changed = only(before, differing(before, only(content, before)))
        storage = only(changed, workspace.config.storage.paths.select(only(content, changed)))
        for path, _, old in Store(workspace.repo).read_files(storage):
            if mode_of(content[path]) not in (LINK, SUBMODULE) and _starts_with(
                workspace.repo.absolute(path), old
            ):
                del changed[path]
        require_restore(workspace, commit, {**changed})
    os.unlink(marker)


def _starts_with(path: str, data: bytes) -> bool:
    with open(path, "rb") as file:
        return file.read(len(data)) == data

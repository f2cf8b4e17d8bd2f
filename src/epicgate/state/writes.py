"""Tells the journal what our own commands write, so that it never passes for lost work."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from epicgate.config.globs import Globs
from epicgate.state.journal import How, Journal
from epicgate.state.workspace import Workspace


def open_journal(workspace: Workspace) -> Journal | None:
    """Returns the journal of this worktree's open epic, or None if no epic is open."""
    sql = "SELECT id FROM epics WHERE worktree = ? AND outcome IS NULL"
    row = workspace.db.row(sql, workspace.repo.worktree)
    return Journal(workspace.repo, workspace.db, row["id"]) if row else None


@contextmanager
def writing(
    workspace: Workspace, may_write: Callable[[str], bool], how: How = How.GENERATED, card: str | None = None
) -> Iterator[None]:
    """Notes the files that have a history and may be written, before the block and after it."""
    journal = open_journal(workspace)
    paths = list(filter(may_write, journal.paths())) if journal else []
    if not (journal and paths):
        yield
        return
    journal.note(paths, How.FOUND)
    before = workspace.scanner.stamps(paths)
    try:
        yield
    finally:
        after = workspace.scanner.stamps(paths)
        if written := [path for path in paths if before.get(path) != after.get(path)]:
            journal.note(written, how, card, committed=workspace.committed() if how == How.GENERATED else {})


def declared_writes(workspace: Workspace, writes: Globs | None) -> AbstractContextManager[None]:
    """Notes what a check that runs in the block writes, among the paths that it declares."""
    return writing(workspace, writes.matches) if writes else nullcontext()

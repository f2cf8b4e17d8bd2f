"""Brings the upstream branch in under everyone's uncommitted work, or changes nothing."""

import os
from typing import NamedTuple

from epicgate.checks.slots import installing
from epicgate.ecosystems import ecosystems
from epicgate.epic.access import boundary_is_running, branch_of, open_board
from epicgate.epic.commits.index_turn import IndexTurn
from epicgate.epic.installs import Installed, install
from epicgate.errors import Invalid
from epicgate.gate.boundary.blockers import refuse_unfinished_merge
from epicgate.history import rewrite
from epicgate.history.log import Kind
from epicgate.history.operations import open_recorder
from epicgate.history.work import History
from epicgate.ship.merger import Merger
from epicgate.ship.start import move_start
from epicgate.state.workspace import Workspace
from epicgate.tree.branches import current_branch, reach_remote, remote_head, remote_of, remotes, setting
from epicgate.tree.content import SUBMODULE, content_at, differing
from epicgate.tree.history import descends_from
from epicgate.tree.private_index import Draft
from epicgate.wording import count, some


class Synced(NamedTuple):
    upstream: str
    commit: str  # HEAD now
    merged: bool = False  # local commits were kept by a merge commit
    files: tuple[str, ...] = ()
    install: Installed | None = None
    warnings: tuple[str, ...] = ()


def sync(workspace: Workspace, named: str | None) -> Synced:
    name, theirs = _fetch(workspace, named)
    workspace.wait_until(lambda: not boundary_is_running(workspace), "Waiting for the boundary to end.")
    with installing(workspace) as held:  # which also keeps checks from running meanwhile
        with IndexTurn(workspace, None, None).taken():
            synced = _merge(workspace, name, theirs)
        if board := open_board(workspace):
            move_start(workspace, board, theirs)
        names = {name for each in ecosystems() for name in each.lockfiles}
        if not (lockfiles := some(path for path in synced.files if os.path.basename(path) in names)):
            return synced
        if not workspace.config.epic.install:
            warning = f"{lockfiles} changed, and epic.toml names no install command. Install the packages."
            return synced._replace(warnings=(*synced.warnings, warning))
        return synced._replace(install=install(workspace, f"{name} changed {lockfiles}", held))


def _fetch(workspace: Workspace, named: str | None) -> tuple[str, str]:
    """Returns the name and the commit of what to bring in, after fetching it if it is a remote's branch."""
    repo, board = workspace.repo, open_board(workspace)
    if named:
        remote, _, branch = named.partition("/")
        if remote in remotes(repo):
            reach_remote(repo, "fetch", "--quiet", "--", remote)
        return named, repo.commit_of(named)
    # After a ship, the branch tracks its own copy. What the work has to keep up with is where it began.
    local = (board and branch_of(workspace, board.epic, at_start=True)) or current_branch(repo)
    if setting(repo, f"branch.{local}.remote") == ".":
        return _fetch(workspace, setting(repo, f"branch.{local}.merge"))
    if (source := remote_of(repo, local)) is None:
        raise Invalid(
            "There is no remote to fetch from.", f"Name a revision: {workspace.line('sync', '--from', 'REV')}"
        )
    reach_remote(repo, "fetch", "--quiet", "--", source)
    tracked = setting(repo, f"branch.{local}.merge").removeprefix("refs/heads/")
    for branch in filter(None, [tracked, remote_head(repo, source), "main", "master"]):
        if commit := repo.resolve(f"refs/remotes/{source}/{branch}"):
            return f"{source}/{branch}", commit
    raise Invalid(
        f"{local} has no upstream branch.",
        f"Name one: {workspace.line('sync', '--from', f'{source}/BRANCH')}",
    )


def _merge(workspace: Workspace, name: str, theirs: str) -> Synced:
    repo, scan, board = workspace.repo, workspace.scanner.scan(), open_board(workspace)
    refuse_unfinished_merge(workspace, scan)
    head = repo.head()
    if head and descends_from(repo, theirs, head):
        return Synced(name, head)
    merger = Merger(workspace, scan, History(workspace, board, scan.content) if board else None, name)
    if recorder := open_recorder(workspace):
        recorder.record_pulls()
    tip = merger.commit(head, theirs) if head and not descends_from(repo, head, theirs) else theirs
    before, after = content_at(repo, head), content_at(repo, tip)
    paths = differing(before, after)
    modules = [path for path in paths if SUBMODULE in (before.get(path, "")[:6], after.get(path, "")[:6])]
    wanted, found = merger.files(head, tip, sorted(set(paths).difference(modules)))
    # The files come first. After a kill the next sync finds them merged, and nothing looks reverted.
    rewrite.write(workspace, wanted, Kind.PULL, expected=found)
    Draft.begin(repo).land(current_branch(repo), head, tip, paths, f"sync: {name}")
    if recorder:
        recorder.log.begin(Kind.PULL, ended=True, head=tip)
    workspace.events.record("sync", f"{name} at {theirs[:10]}: {count(len(paths), 'file')}", commit=tip)
    warnings = [f"The submodule {path} has moved. Update it: git submodule update" for path in modules]
    return Synced(name, tip, tip != theirs, tuple(paths), warnings=tuple(warnings))

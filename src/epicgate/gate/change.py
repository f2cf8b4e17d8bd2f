"""Finds the files that a narrow run is about, and those that a boundary must answer for."""

import os
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from epicgate.epic.work import history_of
from epicgate.errors import Invalid, Unavailable, did_you_mean
from epicgate.state.records import Card, Epic
from epicgate.state.workspace import Workspace
from epicgate.tree.changes import changed_from, default_branch_base
from epicgate.tree.content import Content, content_at, differing
from epicgate.tree.scan import Scan

_LAST_SEAL = "the last seal"


class Scope(NamedTuple):
    """What narrow is asked about: a card, some paths, or else all that is not committed."""

    card: Card | None = None
    paths: tuple[str, ...] = ()
    base: str | None = None  # a commit


class Base(NamedTuple):
    """The commit that a boundary compares the tree with, to find the changed files."""

    kind: str
    commit: str | None

    def __str__(self) -> str:
        return f"{self.kind} ({self.commit[:12] if self.commit else 'before the first commit'})"


def find_change(workspace: Workspace, scope: Scope, scan: Scan, head: Content) -> list[str]:
    """Returns the files of a worker's change."""
    base = content_at(workspace.repo, scope.base)
    if scope.paths:
        return _named(workspace, scope.paths, scan, [head, base] if scope.base else [head])
    found = changed_from(workspace.scanner, scan.content, base) if scope.base else []
    if scope.card:
        work = history_of(workspace, scan.content).files_of(scope.card.id)
        return sorted({*scope.card.globs.select(found), *work})
    return sorted({*found, *uncommitted(workspace, scan, head), *differing(head, scan.staged)})


def uncommitted(workspace: Workspace, scan: Scan, head: Content | None = None) -> list[str]:
    """Returns the files that differ from HEAD."""
    return changed_from(workspace.scanner, scan.content, workspace.committed() if head is None else head)


def choose_bases(workspace: Workspace, flag: str | None, epic: Epic | None, seal: str | None) -> list[Base]:
    """Returns the commits to compare with. In an epic, --base is added to the epic's own base."""
    repo = workspace.repo
    bases = [Base("--base", repo.commit_of(flag))] if flag else []
    if epic and epic.base and not repo.resolve(f"{epic.base}^{{commit}}"):
        raise Unavailable(
            f"The epic's base, {epic.base[:12]}, is gone: the history was rewritten and git has pruned it.",
            f"Fetch it, or {workspace.line('finish', '--abandon')} and then "
            + workspace.line("boundary", "--base", "REF"),
        )
    if epic:
        return [*bases, Base("the epic's base", epic.base)]
    if bases:
        return bases
    if seal:
        return [Base(_LAST_SEAL, seal)]
    if found := default_branch_base(repo):
        return [Base(f"the merge base with {found[0]}", found[1])]
    return [Base("HEAD", repo.head())]


def touched_since(workspace: Workspace, bases: Iterable[Base], scan: Scan) -> set[str]:
    touched: set[str] = set()
    for base in bases:
        then = content_at(workspace.repo, base.commit)
        if base.kind == _LAST_SEAL:  # it holds raw bytes, so even what git would convert away is an edit
            touched.update(differing(then, scan.content))
        else:
            touched.update(changed_from(workspace.scanner, scan.content, then))
    return touched


def _named(workspace: Workspace, paths: Collection[str], scan: Scan, former: Sequence[Content]) -> list[str]:
    """Returns the files that the paths name, even unchanged or ignored. A folder stands for all in it."""
    trees = (scan.content, scan.staged, *former)
    found = {path for path in paths if all(path in tree for tree in trees)}
    rest = [path for path in paths if path not in found]
    known = sorted(chain(*trees)) if rest else []
    for path in rest:
        # A name is both where a file became a folder, or a folder a file. "0" sorts just after "/".
        named = known[bisect_left(known, f"{path}/") : bisect_left(known, f"{path}0")] if path else known[:]
        if any(path in tree for tree in trees) or os.path.isfile(workspace.repo.absolute(path)):
            named.append(path)
        if not named:
            raise _unknown(workspace, path, scan)
        found.update(named)
    return sorted(found)


def _unknown(workspace: Workspace, path: str, scan: Scan) -> Invalid:
    if os.path.isdir(workspace.repo.absolute(path)):
        return Invalid(
            f"git lists no file in {path or '.'}: it is empty, ignored, or part of another repository.",
            "Name each file by itself.",
        )
    neighbours = [each for each in scan.content if os.path.dirname(each) == os.path.dirname(path)]
    return Invalid(
        f"{path} is not in the working tree or in HEAD.{did_you_mean(path, neighbours[:2000])}",
        "Give paths relative to the folder that you are in.",
    )

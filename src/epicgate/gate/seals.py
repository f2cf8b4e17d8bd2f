"""A seal records that the whole boundary passed on exactly this tree content."""

import json
import os
import time
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from epicgate.checks.history import newest_run, standing_failures
from epicgate.checks.inputs import Inputs, find_inputs
from epicgate.checks.logs import test_summary
from epicgate.checks.packages import installed_digest
from epicgate.config.source import FILE_NAME
from epicgate.epic.access import open_board
from epicgate.epic.losses import lost_work
from epicgate.gate.change import uncommitted
from epicgate.gate.deferred import Deferred, DeferredStore
from epicgate.gate.judge.records import Review
from epicgate.state.workspace import Workspace
from epicgate.system.reads.trace import hash_of
from epicgate.tree.content import content_at, differing, digest
from epicgate.tree.scan import Scan
from epicgate.wording import some


class TreeVerdict(StrEnum):
    """How a boundary run ended on one tree."""

    SEALED = "sealed"
    DEFERRED = "deferred"  # all passed but the steps that were left out
    FAILED = "failed"


class SealScope(NamedTuple):
    """What a seal does not cover, and what it rests on besides the files that git sees."""

    left_to_ci: Sequence[str] = ()
    unchecked: Sequence[str] = ()  # changed source files that no step read
    ignored: Mapping[str, str] = {}  # the hash of each ignored file that a step read


class BoundaryRecord(NamedTuple):
    """A row of the table `passes`: a boundary run that reached a verdict."""

    at: float
    verdict: TreeVerdict
    snapshot: str | None  # of a sealed tree
    deferred: list[str]
    # These tell what has happened since.
    packages: str
    run: int
    event: int
    scope: SealScope


class SealStatus(NamedTuple):
    sealed: bool
    last: BoundaryRecord | None  # the newest boundary run on exactly this content
    deferred: list[Deferred]
    uncommitted: list[str]  # sealed paths that differ from HEAD
    edited: list[str]  # since the last seal
    withdrawn: str = ""  # why a boundary run on this very content no longer counts
    review: Review = Review()  # of the seal

    @property
    def scope(self) -> SealScope:
        return self.last.scope if self.last else SealScope()

    @property
    def why_unsealed(self) -> str:
        if self.last:
            failed = self.last.verdict == TreeVerdict.FAILED
            return "the last boundary on this tree failed" if failed else "a step was deferred"
        if self.edited and not self.withdrawn:
            return f"{some(self.edited, 3)} changed since the last seal"
        return self.withdrawn or "no boundary has passed on this tree"


def sealable(workspace: Workspace, scan: Scan) -> Inputs:
    """Returns what a seal covers: all that git sees, epic.toml, and the ignored files that checks name."""
    named = [
        path
        for check in workspace.config.checks.values()
        for path in (check.inputs.literals() if check.inputs else ())
    ]
    return find_inputs(workspace, scan, None, also=[FILE_NAME, *named])


def record_boundary(
    workspace: Workspace,
    tree: str,
    verdict: TreeVerdict,
    snapshot: str | None,
    deferred: list[str],
    scope: SealScope,
) -> None:
    workspace.db.write(
        "INSERT INTO passes (worktree, at, digest, verdict, snapshot, deferred, packages, run, event, scope) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(workspace.repo.worktree, time.time(), tree, verdict, snapshot, json.dumps(deferred)),
        *(installed_digest(workspace), newest_run(workspace), workspace.events.newest()),
        json.dumps(scope._asdict()),
    )


def last_seal(workspace: Workspace) -> str | None:
    """Returns the last seal's snapshot, unless someone has deleted that."""
    found = _newest(workspace, "verdict = ?", TreeVerdict.SEALED)
    return workspace.repo.resolve(f"{found.snapshot}^{{commit}}") if found else None


def last_scope(workspace: Workspace) -> SealScope:
    found = _newest(workspace, "verdict = ?", TreeVerdict.SEALED)
    return found.scope if found else SealScope()


def is_sealed(workspace: Workspace, scan: Scan) -> bool:
    last = _last_boundary_on(workspace, scan)
    return last is not None and last.verdict == TreeVerdict.SEALED and not _withdrawn(workspace, last, scan)


def standing(workspace: Workspace, scan: Scan | None = None) -> SealStatus:
    """Says whether the tree as it is now is sealed, and if not, what is deferred and what was edited."""
    scan = scan or workspace.scanner.scan()
    last = _last_boundary_on(workspace, scan)
    if withdrawn := _withdrawn(workspace, last, scan) if last else "":
        last = None
    if last and last.verdict == TreeVerdict.SEALED:
        return SealStatus(True, last, [], uncommitted(workspace, scan), [], review=review_of(workspace, last))
    deferred = {each.check: each for each in DeferredStore(workspace).checks()}
    if last is None:
        steps = (
            name for name in workspace.config.boundary.steps if workspace.config.checks[name].when is None
        )
        deferred = {name: Deferred(name, "a boundary step") for name in steps} | deferred
    else:
        deferred = {
            name: Deferred(name, "deferred by the last boundary") for name in last.deferred
        } | deferred
    seal = last_seal(workspace)
    edited = differing(content_at(workspace.repo, seal), scan.content) if seal else []
    return SealStatus(False, last, list(deferred.values()), [], edited, withdrawn)


def review_of(workspace: Workspace, record: BoundaryRecord) -> Review:
    """Returns what that boundary run listed for the reviewer."""
    events = workspace.events.read(kind="boundary", after=record.event, most=1)
    return Review.stored(events[0].data if events else {})


def _only_accepted(workspace: Workspace, record: BoundaryRecord, log: str) -> bool:
    """Says whether the run with this log failed only by tests whose failure that boundary accepted."""
    failed = {each.id for each in test_summary(os.path.join(workspace.repo.root, log))[1]}
    return bool(failed) and failed <= {each.id for each in review_of(workspace, record).accepted_failures}


def _withdrawn(workspace: Workspace, record: BoundaryRecord, scan: Scan) -> str:
    """Returns why a boundary run no longer counts although no file has changed, or an empty string."""
    if record.verdict == TreeVerdict.FAILED:
        return ""
    config = workspace.config
    steps = set(config.in_order(config.boundary.steps)).difference(record.deferred)
    for failure in standing_failures(workspace, scan.content, after=record.run):
        if failure.check in steps and not _only_accepted(workspace, record, failure.log):
            return (
                f"{failure.check} has since failed on these very bytes, in {failure.purpose} ({failure.log})"
            )
    if lost := lost_work(workspace, open_board(workspace), scan.content):
        return f"card {lost[0].card}'s work in {lost[0].path} is lost"
    if workspace.events.read(kind="install.start", after=record.event):
        return "the install has run since the boundary"
    if record.packages != installed_digest(workspace):
        return "the installed packages have changed since the boundary"
    read = record.scope.ignored
    if changed := [path for path in read if hash_of(workspace.repo.absolute(path)).hex() != read[path]]:
        return f"{some(changed, 3)}, which git ignores and a step read, has changed since the boundary"
    return ""


def _last_boundary_on(workspace: Workspace, scan: Scan) -> BoundaryRecord | None:
    return _newest(workspace, "digest = ?", digest(sealable(workspace, scan).content))


def _newest(workspace: Workspace, clause: str, value: str) -> BoundaryRecord | None:
    sql = f"SELECT * FROM passes WHERE worktree = ? AND {clause} ORDER BY id DESC LIMIT 1"
    row = workspace.db.row(sql, workspace.repo.worktree, value)
    if row is None:
        return None
    record = BoundaryRecord(*(row[name] for name in BoundaryRecord._fields))
    return record._replace(
        verdict=TreeVerdict(row["verdict"]),
        deferred=json.loads(row["deferred"]),
        scope=SealScope(**json.loads(row["scope"])),
    )

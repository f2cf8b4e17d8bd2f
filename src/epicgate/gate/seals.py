"""Seals: the record that the whole boundary passed on exactly this tree content."""

import json
import time
from typing import NamedTuple

from epicgate.checks.inputs import Inputs, observe
from epicgate.config.source import FILE_NAME
from epicgate.gate.change import uncommitted
from epicgate.gate.deferred import Deferred, DeferredStore
from epicgate.state.workspace import Workspace
from epicgate.tree.content import content_at, differing, digest
from epicgate.tree.scan import Scan


class BoundaryRecord(NamedTuple):
    at: float
    verdict: str  # sealed; deferred (all else passed); failed
    snapshot: str | None  # of a sealed tree
    deferred: list[str]


class SealStatus(NamedTuple):
    sealed: bool
    last: BoundaryRecord | None  # the newest pass on exactly this content
    deferred: list[Deferred]
    uncommitted: list[str]  # sealed paths that differ from HEAD
    edited: list[str]  # since the last seal


def sealable(workspace: Workspace, scan: Scan) -> Inputs:
    """All that git does not ignore, with epic.toml and the ignored files that checks name."""
    named = [
        path
        for check in workspace.config.checks.values()
        for path in (check.inputs.literals() if check.inputs else ())
    ]
    return observe(workspace, scan, None, also=[FILE_NAME, *named])


def record_pass(
    workspace: Workspace, tree: str, verdict: str, snapshot: str | None, deferred: list[str]
) -> None:
    workspace.db.write(
        "INSERT INTO passes (worktree, at, digest, verdict, snapshot, deferred) VALUES (?, ?, ?, ?, ?, ?)",
        *(workspace.repo.worktree, time.time(), tree, verdict, snapshot, json.dumps(deferred)),
    )


def last_seal(workspace: Workspace) -> str | None:
    """Its snapshot, unless someone has deleted that."""
    found = _newest(workspace, "verdict = ?", "sealed")
    return workspace.repo.resolve(f"{found.snapshot}^{{commit}}") if found else None


def is_sealed(workspace: Workspace, scan: Scan) -> bool:
    last = _last_pass_on(workspace, scan)
    return last is not None and last.verdict == "sealed"


def standing(workspace: Workspace, scan: Scan | None = None) -> SealStatus:
    scan = scan or workspace.scanner.scan()
    last = _last_pass_on(workspace, scan)
    if last and last.verdict == "sealed":
        return SealStatus(True, last, [], uncommitted(workspace, scan), [])
    owed = {each.check: each for each in DeferredStore(workspace).checks()}
    if last is None:
        steps = (
            name for name in workspace.config.boundary.steps if workspace.config.checks[name].when is None
        )
        owed = {name: Deferred(name, "a boundary step") for name in steps} | owed
    else:
        owed = {name: Deferred(name, "deferred by the last boundary") for name in last.deferred} | owed
    seal = last_seal(workspace)
    edited = differing(content_at(workspace.repo, seal), scan.content) if seal else []
    return SealStatus(False, last, list(owed.values()), [], edited)


def _last_pass_on(workspace: Workspace, scan: Scan) -> BoundaryRecord | None:
    return _newest(workspace, "digest = ?", digest(sealable(workspace, scan).content))


def _newest(workspace: Workspace, clause: str, value: str) -> BoundaryRecord | None:
    sql = f"SELECT * FROM passes WHERE worktree = ? AND {clause} ORDER BY id DESC LIMIT 1"
    row = workspace.db.row(sql, workspace.repo.worktree, value)
    return (
        BoundaryRecord(row["at"], row["verdict"], row["snapshot"], json.loads(row["deferred"]))
        if row
        else None
    )

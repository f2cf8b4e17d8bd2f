"""Decides what narrow runs for a change, how each file is accounted for, and what stays deferred."""

import os
from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from epicgate.checks.jobs import Job, unrun
from epicgate.checks.outcomes import Outcome, Status
from epicgate.errors import some
from epicgate.gate.deferred import Deferred
from epicgate.gate.needs import with_needs
from epicgate.gate.selection import jobs_for, passed_over, select, why_skipped
from epicgate.state.workspace import Workspace


class FileStatus(StrEnum):
    CHECKED = "checked"
    DEFERRED = "deferred"  # its type has no check that can run now
    UNMAPPED = "unmapped"  # no change type matches it


class FileAccount(NamedTuple):
    """Says which checks covered a changed file, or why none did."""

    path: str
    status: FileStatus
    checks: list[str]
    types: list[str]
    reason: str


class NarrowPlan(NamedTuple):
    jobs: list[Job]
    unrun: list[Outcome]
    files: list[FileAccount]


def plan_for(
    workspace: Workspace, changed: list[str], present: set[str], defer: Mapping[str, str]
) -> NarrowPlan:
    config = workspace.config
    selection = select(config, changed)
    jobs: list[Job] = []
    unrun_checks = []
    covered: dict[str, list[str]] = {path: [] for path in changed}
    reasons: dict[str, str] = {}
    for name, files in selection.files.items():
        check = config.checks[name]
        cold = check.warm and not os.path.exists(workspace.repo.absolute(check.warm))
        waits = next(
            (f"it needs {each}, which is deferred" for each in config.needed_by([name]) if each in defer),
            None,
        )
        if reason := defer.get(name) or waits or (cold and f"{check.warm} does not exist yet"):
            unrun_checks.append(unrun(Job(name, check), Status.DEFERRED, reason))
            reasons |= dict.fromkeys(files, f"{name} is deferred")
            continue
        unchecked = passed_over(workspace, check, [path for path in files if path in present])
        made = jobs_for(name, check, [path for path in files if path not in unchecked], present)
        if not made:
            unrun_checks.append(unrun(Job(name, check), Status.SKIPPED, why_skipped(check, files)))
        jobs += made
        reasons |= {
            path: "deleted, so it is no argument" for path in files if path not in present
        } | unchecked
        for job in made:
            for path in job.selected_by:
                if not job.files or path in present:
                    covered[path].append(name)

    def account(path: str) -> FileAccount:
        types = selection.types[path]
        if covered[path]:
            return FileAccount(path, FileStatus.CHECKED, covered[path], types, f"matches {', '.join(types)}")
        if types:
            return FileAccount(
                path, FileStatus.DEFERRED, [], types, reasons.get(path, "its type has no narrow check for it")
            )
        return FileAccount(path, FileStatus.UNMAPPED, [], [], "no change type matches it")

    return NarrowPlan(with_needs(config, jobs), unrun_checks, list(map(account, changed)))


def left_unchecked(file: FileAccount) -> FileAccount:
    return (
        file._replace(status=FileStatus.DEFERRED, checks=[], reason="a tool is missing")
        if file.checks
        else file
    )


def still_deferred(
    workspace: Workspace, changed: list[str], checks: list[Outcome], defer: Mapping[str, str]
) -> list[Deferred]:
    """Returns the validation that these outcomes leave to the boundary."""
    config = workspace.config
    found = {}
    for name in config.boundary.steps:
        when = config.checks[name].when
        touched = when.select(changed) if when is not None else []
        if when is None or touched:
            found[name] = Deferred(name, f"{some(touched, 2)} changed" if touched else "a boundary step")
    for outcome in checks:
        if outcome.status in (Status.PASSED, Status.PLANNED):
            found.pop(outcome.name, None)
    for outcome in checks:
        if outcome.status == Status.PASSED_ALONE:
            found[outcome.name] = Deferred(outcome.name, "passed alone, not on the shared tree")
        elif outcome.status in (Status.DEFERRED, Status.UNAVAILABLE, Status.NOT_RUN):
            found[outcome.name] = Deferred(outcome.name, outcome.reason, chosen=outcome.name in defer)
    return list(found.values())

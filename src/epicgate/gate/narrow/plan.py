"""Decides what narrow runs for a change, how each file is accounted for, and what stays deferred."""

import os
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from epicgate.checks.inquiries import Inquirer
from epicgate.checks.jobs import Job, unrun
from epicgate.checks.outcomes import Outcome, Status
from epicgate.checks.toolchain import Toolchain
from epicgate.errors import some
from epicgate.gate.deferred import Deferred
from epicgate.gate.narrow.forms import Form, FormChooser
from epicgate.gate.needs import with_needs
from epicgate.gate.selection import Selection, existing, select
from epicgate.state.workspace import Workspace
from epicgate.tree.scan import Scan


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
    forms: dict[str, Form]  # by the name of each check that the change selects


def plan_for(
    toolchain: Toolchain, scan: Scan, changed: list[str], defer: Mapping[str, str], also: Sequence[str] = ()
) -> NarrowPlan:
    """`also` names checks to run whole, whether or not the change selects them."""
    workspace = toolchain.workspace
    config, present = workspace.config, existing(workspace, changed, scan)
    selection = select(config, changed)
    selecting = _with_dependents(workspace, selection, scan)
    chooser = FormChooser(workspace, Inquirer(toolchain, scan), scan, present)
    needed = config.needed_by([*selecting, *also])
    forms: dict[str, Form] = {}
    unrun_checks = []
    for name in (each for each in config.checks if each in selecting or each in also):
        check, files = config.checks[name], selecting.get(name, [])
        if name in also and name not in defer:
            form = chooser.asked_for(name, files, changed)
        elif reason := _why_deferred(workspace, name, defer):
            unrun_checks.append(unrun(Job(name, check), Status.DEFERRED, reason))
            forms[name] = Form([], reason, dict.fromkeys(files, f"{name} is deferred"))
            continue
        else:
            form = chooser.whole(name, files) if name in needed else chooser.smallest(name, files)
        if not form.jobs:
            unrun_checks.append(unrun(Job(name, check), Status.SKIPPED, form.note))
        forms[name] = form
    jobs = with_needs(config, [job for form in forms.values() for job in form.jobs])
    return NarrowPlan(jobs, unrun_checks, _accounts(selection, forms, present), forms)


def _with_dependents(workspace: Workspace, selection: Selection, scan: Scan) -> dict[str, list[str]]:
    """Adds, to each check with `select`, the mapped files of the packages that its own depends on."""
    config, selecting = workspace.config, dict(selection.files)
    members = {name: check.cwd for name, check in config.checks.items() if check.select and check.cwd}
    if members:
        from epicgate.ecosystems.node.dependents import PackageGraph

        packages = PackageGraph(workspace.repo.root, scan.content)
        used = {path: packages.dependents(path) for files in selection.files.values() for path in files}
        for name, folder in members.items():
            if files := {path for path, dependents in used.items() if folder in dependents}:
                selecting[name] = sorted(files.union(selecting.get(name, ())))
    return selecting


def _why_deferred(workspace: Workspace, name: str, defer: Mapping[str, str]) -> str | None:
    config = workspace.config
    warm = config.checks[name].warm
    reasons = [
        *([defer[name]] if name in defer else []),
        *(f"it needs {each}, which is deferred" for each in config.needed_by([name]) if each in defer),
        *(
            [f"{warm} does not exist yet"]
            if warm and not os.path.exists(workspace.repo.absolute(warm))
            else []
        ),
    ]
    return next(iter(reasons), None)


def _accounts(selection: Selection, forms: Mapping[str, Form], present: set[str]) -> list[FileAccount]:
    covered: dict[str, list[str]] = {path: [] for path in selection.types}
    reasons: dict[str, str] = {}
    for name, form in forms.items():
        selecting = set(selection.files.get(name, ()))
        reasons |= {**dict.fromkeys(selecting - present, "deleted, so it is no argument"), **form.left_out}
        for job in form.jobs:
            # A selection's arguments are tests or packages, which a deletion can break too.
            by_name = job.files and not job.spelled
            for path in selecting.intersection(job.selected_by).difference(form.left_out):
                if path in present or not by_name:
                    covered[path].append(name)

    def account(path: str) -> FileAccount:
        types, checks = selection.types[path], list(dict.fromkeys(covered[path]))
        if checks:
            reason = f"matches {', '.join(types)}" if types else "it is a check's `config`"
            return FileAccount(path, FileStatus.CHECKED, checks, types, reason)
        if types or path in reasons:
            reason = reasons.get(path, "its type has no narrow check for it")
            return FileAccount(path, FileStatus.DEFERRED, [], types, reason)
        return FileAccount(path, FileStatus.UNMAPPED, [], [], "no change type matches it")

    return list(map(account, selection.types))


def with_extent(plan: NarrowPlan, outcome: Outcome) -> Outcome:
    """Adds to an outcome's reason how much of its check ran."""
    form = plan.forms.get(outcome.name)
    if form and form.note and outcome.status in (Status.PASSED, Status.FAILED, Status.PLANNED):
        return outcome._replace(reason=", ".join(filter(None, [outcome.reason, form.note])))
    return outcome


def less_skipped(file: FileAccount, outcomes: list[Outcome]) -> FileAccount:
    """Takes from a file's account the checks that turned out not to run."""
    idle = {each.name: each for each in outcomes if each.status in (Status.SKIPPED, Status.NOT_RUN)}
    if checks := [name for name in file.checks if name not in idle]:
        return file._replace(checks=checks)
    if not file.checks:
        return file
    return file._replace(status=FileStatus.DEFERRED, checks=[], reason=idle[file.checks[0]].reason)


def left_unchecked(file: FileAccount) -> FileAccount:
    return (
        file._replace(status=FileStatus.DEFERRED, checks=[], reason="a tool is missing")
        if file.checks
        else file
    )


def still_deferred(
    workspace: Workspace, plan: NarrowPlan, checks: list[Outcome], defer: Mapping[str, str]
) -> list[Deferred]:
    """Returns the validation that these outcomes leave to the boundary."""
    config, changed = workspace.config, [file.path for file in plan.files]
    partial = [name for name, form in plan.forms.items() if form.partial]
    found = {
        name: Deferred(name, "narrow ran a part of it") for name in partial if not config.checks[name].part_of
    }
    for name in config.boundary.steps:
        when = config.checks[name].when
        touched = when.select(changed) if when is not None else []
        if when is None or touched:
            found[name] = Deferred(name, f"{some(touched, 2)} changed" if touched else "a boundary step")
    for outcome in checks:
        if outcome.status in (Status.PASSED, Status.PLANNED) and outcome.name not in partial:
            found.pop(outcome.name, None)
    for outcome in checks:
        if outcome.status == Status.PASSED_ALONE:
            found[outcome.name] = Deferred(outcome.name, "passed alone, not on the shared tree")
        elif outcome.status in (Status.DEFERRED, Status.UNAVAILABLE, Status.NOT_RUN):
            found[outcome.name] = Deferred(outcome.name, outcome.reason, chosen=outcome.name in defer)
    return list(found.values())

"""Decides what narrow runs for a change, how each file is accounted for, and what stays deferred."""

import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from epicgate.checks.inquiries import Inquirer
from epicgate.checks.jobs import Job, unrun
from epicgate.checks.outcomes import Outcome, Status
from epicgate.checks.toolchain import Toolchain
from epicgate.config import commands
from epicgate.config.model import Check
from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.related import Untrusted
from epicgate.gate.deferred import Deferred
from epicgate.gate.needs import with_needs
from epicgate.gate.selection import (
    Selection,
    all_files_of,
    existing,
    jobs_for,
    passed_over,
    select,
    why_skipped,
)
from epicgate.state.workspace import Workspace
from epicgate.tree.scan import Scan
from epicgate.wording import some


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


class Share(NamedTuple):
    """How many of a suite's tests, test files or packages are selected."""

    size: int
    total: int
    unit: str

    def after(self, outcome: Outcome) -> str:
        """Returns it in words, with the tests that are newer than the record, which only a run counts."""
        new = max(outcome.tests.total - self.size, 0) if outcome.tests and self.unit == "test" else 0
        return f"{self.size + new:,} of {self.total + new:,} {self.unit}s"


class Form(NamedTuple):
    """The jobs that narrow runs for one check."""

    jobs: list[Job]
    note: str = ""  # how much of the check they are, or why there is none
    left_out: Mapping[str, str] = {}  # the files that selected it and that it does not look at
    partial: bool = False  # if so, the whole check stays deferred
    provisional: bool = False  # it has a budget, or a warm checker answered, so it closes no card
    share: Share | None = None  # of a selection


class NarrowPlan(NamedTuple):
    jobs: list[Job]
    unrun: list[Outcome]
    files: list[FileAccount]
    forms: dict[str, Form]  # by the name of each check that the change selects


def plan_for(
    toolchain: Toolchain,
    scan: Scan,
    changed: list[str],
    defer: Mapping[str, str],
    also: Sequence[str],
    quick: bool,
    recorded: bool = True,
) -> NarrowPlan:
    """`also` names checks to run whole, whether or not the change selects them. `quick` sets a budget.

    Without `recorded`, tests are chosen by imports alone, since they will run on other files than the scan's.
    """
    workspace = toolchain.workspace
    config, present = workspace.config, existing(workspace, changed, scan)
    selection = select(config, changed)
    selecting = _with_dependents(workspace, selection, scan)
    chooser = _FormChooser(workspace, Inquirer(toolchain, scan, recorded), scan, present, quick)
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


class _FormChooser:
    """Chooses how much of a check to run: a selection, the changed files, or all of it."""

    def __init__(
        self, workspace: Workspace, inquirer: Inquirer, scan: Scan, present: Container[str], quick: bool
    ) -> None:
        self._quick = quick
        self._workspace = workspace
        self._inquirer = inquirer
        self._scan = scan
        self._present = present

    def smallest(self, name: str, files: list[str]) -> Form:
        """Returns the smallest form of the check that covers these changed files."""
        check = self._workspace.config.checks[name]
        if settings := check.config.select(files):
            return self.whole(name, files, f"all of it, since {some(settings, 1)} changed")
        if check.narrow is None:
            return self.whole(name, files)
        small = replace(check, run=commands.selected_as_files(check.narrow))
        if small.run == check.narrow:
            return self._on_files(name, small, files, self._present)._replace(partial=True)
        if not (wanted := check.when.select(files) if check.when is not None else files):
            return Form([], why_skipped(check, files))
        try:
            return self._selection(name, check, small, wanted)
        except Untrusted as why:
            return self.whole(name, files, f"all of it, since {why}")

    def whole(self, name: str, files: list[str], note: str = "") -> Form:
        """Returns the check as the boundary runs it."""
        config = self._workspace.config
        check = config.checks[name]
        if (everything := all_files_of(config, name, files, self._scan)) is None:
            form = self._on_files(name, check, files, self._present)
        else:
            # The other arguments are no part of this worker's change, and siblings may be editing them.
            form = self._on_files(name, check, everything, existing(self._workspace, everything, self._scan))
            form = form._replace(jobs=[job._replace(selected_by=tuple(files)) for job in form.jobs])
        return form._replace(note=note) if form.jobs else form

    def asked_for(self, name: str, files: list[str], changed: list[str]) -> Form:
        """Returns the whole check, whatever its `when` says. If it takes files, it gets the worker's."""
        config = self._workspace.config
        if not commands.placeholders(config.checks[name].run):
            return Form(
                [Job(name, config.checks[name], (), tuple(files))], "", self.whole(name, files).left_out
            )
        typed = any(name in change.run for change in config.changes.values())
        return self.whole(name, files if typed else changed)

    def _selection(self, name: str, check: Check, small: Check, files: list[str]) -> Form:
        related = self._inquirer.related(name, check, files, budgeted=self._quick)
        size = related.size or len({argument or path for path, argument in related.arguments.items()})
        left_out = self._left_out(name, check, files) | related.unreached
        if not related.arguments:
            return Form([], f"the change affects no {related.unit}", left_out, partial=True)
        # One run of the whole serves every worker who waits, and the boundary too.
        if 6 * size > 5 * related.total:
            most = "every" if size >= related.total else "nearly every"
            note = _joined(f"all of it, since the change affects {most} {related.unit}", related.basis)
            return Form([Job(name, check, (), tuple(files))], note, left_out)
        job = Job(name, small, tuple(related.arguments), tuple(files), related.arguments, related.empty_exit)
        note, share = related.basis, Share(size, related.total, related.unit)
        if related.left_for_done:
            note += f"; card.done runs {related.left_for_done:,} more"
        job = job._replace(options=related.options, skip=related.skip)
        return Form([job], note, left_out, partial=True, provisional=bool(related.left_for_done), share=share)

    def _on_files(self, name: str, check: Check, files: list[str], present: Container[str]) -> Form:
        skipped = passed_over(self._workspace, check, [path for path in files if path in present])
        jobs = jobs_for(name, check, [path for path in files if path not in skipped], present)
        if not jobs:
            return Form([], why_skipped(check, files), skipped)
        return Form(jobs, "", self._left_out(name, check, files) | skipped)

    def _left_out(self, name: str, check: Check, files: list[str]) -> dict[str, str]:
        """Returns the check's own files that its tools do not look at, each with the reason."""
        typed = [each.paths for each in self._workspace.config.changes.values() if name in each.run]
        own = sorted({path for globs in typed for path in globs.select(files)})
        sources = [path for path in own if path in self._present and not check.config.matches(path)]
        return self._inquirer.left_out(name, check, sources) if sources else {}


def _with_dependents(workspace: Workspace, selection: Selection, scan: Scan) -> dict[str, list[str]]:
    """Adds, to each check with `select`, the mapped files of the packages that its own depends on."""
    config, selecting = workspace.config, dict(selection.files)
    members = {name: check.cwd for name, check in config.checks.items() if check.select and check.cwd}
    if members:
        changed = {path for files in selection.files.values() for path in files}
        for ecosystem in ecosystems():
            used = ecosystem.dependents(workspace.repo.root, scan.content, changed)
            for name, folder in members.items():
                if files := {path for path, dependents in used.items() if folder in dependents}:
                    selecting[name] = sorted(files.union(selecting.get(name, ())))
    return selecting


def _why_deferred(workspace: Workspace, name: str, defer: Mapping[str, str]) -> str | None:
    config = workspace.config
    if name in defer:
        return defer[name]
    if needed := next((each for each in config.needed_by([name]) if each in defer), None):
        return f"it needs {needed}, which is deferred"
    if (warm := config.checks[name].warm) and not os.path.exists(workspace.repo.absolute(warm)):
        return f"{warm} does not exist yet"
    return None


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
    if form and outcome.status in (Status.PASSED, Status.FAILED, Status.PLANNED):
        share = form.share.after(outcome) if form.share else ""
        return outcome._replace(reason=_joined(outcome.reason, share, form.note))
    return outcome


def _joined(*phrases: str) -> str:
    return ", ".join(filter(None, phrases))


def less_skipped(file: FileAccount, outcomes: list[Outcome]) -> FileAccount:
    """Returns the file's account without the checks that did not run after all."""
    unrun_statuses = (Status.SKIPPED, Status.NOT_RUN, Status.UNAVAILABLE)
    idle = {each.name: each for each in outcomes if each.status in unrun_statuses or each.ran_no_test}
    if checks := [name for name in file.checks if name not in idle]:
        return file._replace(checks=checks)
    if not file.checks:
        return file
    return file._replace(status=FileStatus.DEFERRED, checks=[], reason=idle[file.checks[0]].reason)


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

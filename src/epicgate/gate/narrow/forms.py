"""Chooses how much of one check narrow runs: a selection, the changed files, or all of it."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import NamedTuple

from epicgate.checks.inquiries import Inquirer
from epicgate.checks.jobs import Job
from epicgate.config import commands
from epicgate.config.model import Check
from epicgate.ecosystems.related import Untrusted
from epicgate.errors import count, some
from epicgate.gate.selection import all_files_of, existing, jobs_for, passed_over, why_skipped
from epicgate.state.workspace import Workspace
from epicgate.tree.scan import Scan


class Form(NamedTuple):
    """This is one check as narrow runs it."""

    jobs: list[Job]
    note: str = ""  # how much of the check they are, or why there is none
    left_out: Mapping[str, str] = {}  # the files that selected it and that it does not look at
    partial: bool = False  # if so, the whole check stays deferred


class FormChooser:
    def __init__(self, workspace: Workspace, inquirer: Inquirer, scan: Scan, present: Container[str]) -> None:
        self._workspace = workspace
        self._inquirer = inquirer
        self._scan = scan
        self._present = present

    def smallest(self, name: str, files: list[str]) -> Form:
        """Returns the least that can be trusted to catch a mistake in the files that selected the check."""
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
        related = self._inquirer.related(name, check, files)
        size = len({argument or path for path, argument in related.arguments.items()})
        left_out = self._left_out(name, check, files) | related.unreached
        if not size:
            return Form([], f"the change affects no {related.unit}", left_out, partial=True)
        # One run of the whole serves every worker who waits, and the boundary too.
        if 6 * size > 5 * related.total:
            most = "every" if size >= related.total else "nearly every"
            note = f"all of it, since the change affects {most} {related.unit}"
            return Form([Job(name, check, (), tuple(files))], note, left_out)
        job = Job(name, small, tuple(related.arguments), tuple(files), related.arguments, related.empty_exit)
        return Form([job], f"{size} of {count(related.total, related.unit)}", left_out, partial=True)

    def _on_files(self, name: str, check: Check, files: list[str], present: Container[str]) -> Form:
        skipped = passed_over(self._workspace, check, [path for path in files if path in present])
        jobs = jobs_for(name, check, [path for path in files if path not in skipped], present)
        if not jobs:
            return Form([], why_skipped(check, files), skipped)
        return Form(jobs, "", self._left_out(name, check, files) | skipped)

    def _left_out(self, name: str, check: Check, files: list[str]) -> dict[str, str]:
        """Leaves out the files of other packages, since their own checks account for them."""
        typed = [each.paths for each in self._workspace.config.changes.values() if name in each.run]
        own = sorted({path for globs in typed for path in globs.select(files)})
        sources = [path for path in own if path in self._present and not check.config.matches(path)]
        return self._inquirer.left_out(name, check, sources) if sources else {}

"""Runs an exclusive tool once, so that many cards can read what it wrote."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from epicgate.checks import logs
from epicgate.checks.command import CommandResult, ConfiguredCommand
from epicgate.checks.freshness import moved_under_tool
from epicgate.checks.inputs import Inputs
from epicgate.checks.leases import holding
from epicgate.checks.outcomes import Source, Status
from epicgate.checks.toolchain import Toolchain
from epicgate.config.commands import Run
from epicgate.config.globs import Globs, escape, example, is_wild, literal_prefix
from epicgate.config.model import Resource
from epicgate.epic.access import open_board
from epicgate.epic.waves.artifacts import (
    Dump,
    DumpState,
    DumpStatus,
    dump_status,
    inputs_of,
    recipe_of,
    save_dump,
)
from epicgate.epic.waves.resources import dump_line, readers_and_writers
from epicgate.errors import Incomplete, Invalid, Refused, did_you_mean
from epicgate.state.records import CardStatus
from epicgate.state.workspace import Workspace
from epicgate.system.names import unique_name
from epicgate.tree.content import Content
from epicgate.tree.listing import ignored
from epicgate.tree.scan import Scan
from epicgate.tree.stamps import Stamps
from epicgate.wording import count, some

# Ghidra, Taskwarrior, SQLite, Liquibase, Flyway, DuckDB and their like.
_LOCK_ERROR = re.compile(
    r"LockException|\b(?:unable to|could not|couldn't|cannot|can't|failed to) "
    r"(?:(?:acquire|obtain|get|set|take) (?:[\w-]+ ){0,3})?lock\b|\b(?:is|already) locked\b|\block is held\b",
    re.IGNORECASE,
)


class Dumped(NamedTuple):
    name: str
    source: Source  # shared: another's run ended while this one waited
    dump: Dump
    log: str | None = None
    warnings: tuple[str, ...] = ()


def dump(workspace: Workspace, name: str, force: bool, wait: float | None) -> Dumped:
    """Returns a fresh dump of the resource, and runs its tool under a lease if there is none."""
    resource, run = _configured(workspace, name)
    _refuse_unless_ignored(workspace, name, resource.artifacts)
    if not force and (before := _status(workspace, name)).fresh and before.dump:
        return Dumped(name, Source.CACHED, before.dump)
    command = ConfiguredCommand(Toolchain(workspace), run, f"The dump of {name}", resource.timeout)
    wait = resource.timeout if wait is None else wait
    with holding(workspace, [name], owner=f"dump-{unique_name()}", wait=wait, local=False) as lease:
        before = _status(workspace, name)
        if not force and before.fresh and before.dump:
            return Dumped(name, Source.SHARED, before.dump)
        # This is judged under the lease, when no run is rewriting them.
        if not force and before.status == DumpState.EDITED:
            raise Refused(
                f"The dump of {name} {before.why}. Artifacts are read-only.",
                f"Make it again, which keeps the edited files aside: {dump_line(workspace, name, before)}",
                fields={"edited": before.edited},
            )
        log = logs.new_log(workspace, f"dump-{name}", command.line)
        attempt = DumpAttempt(workspace, name, before, log)
        attempt.begin()
        try:
            result = command.execute(f"dump {name}", log, lease.permit)
            if lease.lost():
                raise Refused(f"The lease on {name} was lost, so its dump was stopped.", attempt.again)
            return attempt.finish(result)
        except BaseException:
            attempt.abandon()
            raise


def _configured(workspace: Workspace, name: str) -> tuple[Resource, Run]:
    resources = workspace.require_config().resources
    if name not in resources:
        raise Invalid(
            f"epic.toml has no [resources.{name}].{did_you_mean(name, resources)}",
            "Add it, with `dump`, `inputs` and `artifacts`.",
        )
    resource = resources[name]
    if not resource.dump or not resource.artifacts:
        raise Invalid(
            f"[resources.{name}] has no `{'artifacts' if resource.dump else 'dump'}`.",
            "Give it `dump`, the command to run, and `artifacts`, the files that the command writes.",
        )
    return resource, resource.dump


def _status(workspace: Workspace, name: str) -> DumpStatus:
    board = open_board(workspace)
    return dump_status(
        workspace, name, readers_and_writers(name, board.cards(CardStatus.DONE) if board else [])[1]
    )


def _refuse_unless_ignored(workspace: Workspace, name: str, artifacts: Globs) -> None:
    # A plain name may yet turn out to be a folder, which is all that `name/` in .gitignore covers.
    spellings = [
        (path, path if is_wild(segments[-1]) else f"{path}/x")
        for segments in artifacts.included
        if artifacts.matches(path := example(segments))
    ]
    hidden = ignored(workspace.repo, [path for pair in spellings for path in pair])
    refuse_visible(
        name, artifacts, workspace.scanner.scan(), (pair[0] for pair in spellings if not hidden & set(pair))
    )


def refuse_visible(name: str, artifacts: Globs, scan: Scan, unborn: Iterable[str] = ()) -> None:
    """Raises Invalid if git can see an artifact, or would see one of the `unborn` paths."""
    if visible := sorted({*artifacts.select([*scan.content, *scan.staged])}) or list(unborn):
        raise Invalid(
            f"git does not ignore {some(visible)}, so the dump of {name} could be committed.",
            "Add it to .gitignore (if it is tracked, also: git rm --cached), or change `artifacts`.",
        )


class DumpAttempt:
    """Tracks one run of the tool, so that however it ends, no half-written artifact stays in place."""

    def __init__(self, workspace: Workspace, name: str, before: DumpStatus, log: str) -> None:
        self.workspace = workspace
        self.name = name
        self.resource = workspace.config.resources[name]
        self.before = before
        self.log = log
        self.shown = logs.shown(workspace, log)
        self.aside = workspace.state.peek("dumps", os.path.basename(log).removesuffix(".log"))
        self.again = f"Run it again: {workspace.line('dump', name)}"
        self.inputs = Inputs({}, {}, {})
        self.already_there: Stamps = {}

    def begin(self) -> None:
        """Clears the last run's files, or a tool that appends would pass old bytes off as new."""
        workspace, artifacts = self.workspace, self.resource.artifacts
        last = self.before.dump or Dump("", {}, {}, None, 0)
        present = workspace.scanner.on_disk(artifacts)
        # A run that was killed could not say what it wrote.
        old = present.keys() & last.artifacts if last.whole else present.keys() - last.strangers
        self.already_there = {path: stamp for path, stamp in present.items() if path not in old}
        with workspace.db.transaction():
            why = "was forced" if self.before.fresh else self.before.why
            workspace.events.record("dump.start", f"The dump of {self.name} {why}.", resource=self.name)
            save_dump(workspace, self.name, last._replace(whole=False, strangers=list(self.already_there)))
        self._set_aside(old & set(self.before.edited), "edited")
        self._set_aside(old - set(self.before.edited), "previous" if last.whole else "partial")
        for segments in artifacts.included:
            os.makedirs(workspace.repo.absolute(literal_prefix(segments[:-1])), exist_ok=True)
        self.inputs = inputs_of(workspace, self.resource, workspace.scanner.scan())

    def finish(self, result: CommandResult) -> Dumped:
        workspace = self.workspace
        artifacts = workspace.scanner.entries(self._written())
        self._raise_unless_whole(result, artifacts)
        scan = workspace.scanner.scan()
        refuse_visible(self.name, self.resource.artifacts, scan)
        self._raise_if_inputs_moved(scan)
        with workspace.db.transaction():
            message = f"{self.name}: {count(len(artifacts), 'artifact')} in {result.seconds:.1f} s"
            event = workspace.events.record("dump", message, resource=self.name, seconds=result.seconds)
            made = Dump(recipe_of(self.resource), self.inputs.content, artifacts, result.seconds, event)
            save_dump(workspace, self.name, made)
        shutil.rmtree(os.path.join(self.aside, "previous"), ignore_errors=True)
        with suppress(OSError):
            os.rmdir(self.aside)
        warnings = []
        if os.path.isdir(kept := os.path.join(self.aside, "edited")):
            warnings.append(
                f"{some(self.before.edited)} had been edited. Kept in {logs.shown(workspace, kept)}"
            )
        if os.path.isdir(kept := os.path.join(self.aside, "partial")):
            warnings.append(f"What an unfinished run left is kept in {logs.shown(workspace, kept)}")
        if not self.inputs.content:
            warnings.append(f"The `inputs` of {self.name} match no file, so only --force will run it again.")
        return Dumped(self.name, Source.RAN, made, self.shown, tuple(warnings))

    def abandon(self) -> None:
        self._set_aside(ignored(self.workspace.repo, list(self._written())), "partial")
        self.workspace.events.record("dump.failed", f"{self.name}; log: {self.shown}", resource=self.name)
        if os.path.isdir(self.aside):
            self.workspace.progress.note(
                f"Its files are set aside in {logs.shown(self.workspace, self.aside)}"
            )

    def _written(self) -> Stamps:
        present = self.workspace.scanner.on_disk(self.resource.artifacts)
        return {path: stamp for path, stamp in present.items() if self.already_there.get(path) != stamp}

    def _set_aside(self, paths: Iterable[str], kind: str) -> None:
        for path in paths:
            os.makedirs(os.path.dirname(kept := os.path.join(self.aside, kind, path)), exist_ok=True)
            shutil.move(self.workspace.repo.absolute(path), kept)

    def _raise_unless_whole(self, result: CommandResult, artifacts: Content) -> None:
        name, missing = self.name, _missing(self.resource.artifacts, artifacts)
        if result.passed and not missing:
            return
        with open(self.log, errors="replace") as log:
            next(log, "")  # the command
            locked = next((line.strip()[:300] for line in log if _LOCK_ERROR.search(line)), None)
        if locked:
            raise Refused(
                f"{name} says that it is locked, though this dump held its lease. So something runs it "
                f"without lock.run, or it crashed earlier. It was not retried. Log: {self.shown}\n  {locked}",
                f"Close what has it open, and do not delete its lock file. {self.again}",
            )
        how = (
            f"exited {result.exit_code}"
            if result.exit_code
            else f"exited 0 but did not write {some(missing)}"
        )
        if result.status == Status.TIMEOUT:
            how = f"ran past its `timeout` of {self.resource.timeout:g} s"
        raise result.error(
            "\n  ".join([f"The dump of {name} {how}. Log: {self.shown}", *logs.failing_lines(self.log)]),
            f"Mend that. {self.again}",
        )

    def _raise_if_inputs_moved(self, scan: Scan) -> None:
        now = inputs_of(self.workspace, self.resource, scan)
        if moved := moved_under_tool(self.inputs, now, scan):
            raise Incomplete(
                f"{some(moved)} changed while {self.name} was dumped, so the dump does not count.",
                f"If the dump does not depend on that, leave it out of `inputs`. {self.again}",
            )


def _missing(wanted: Globs, artifacts: Content) -> list[str]:
    """Returns the artifacts not written. `{a,b}.txt` needs both names; a wildcard needs one match."""
    missing = []
    for pattern in wanted.patterns:
        globs = Globs([pattern])
        names = [escape(name) for name in globs.literals()] or ([pattern] if globs else [])
        missing += [name for name in names if not Globs([name]).select(artifacts)]
    return missing

"""Runs a job's command while recording what it reads.

It runs the command a second time if observing may have caused its failure, or if a tool's cache let it skip
a file that has changed.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress

from epicgate.checks import logs
from epicgate.checks.command import CommandResult
from epicgate.checks.jobs import PreparedJob
from epicgate.checks.outcomes import Status
from epicgate.checks.reads.classify import Classifier, beside_view
from epicgate.checks.reads.places import PlaceKind, Places
from epicgate.checks.reads.reading import LinkedFiles, Reading, ReadingStore
from epicgate.checks.reads.rule import why_unobserved
from epicgate.checks.tool_caches import CacheKeeper, state_of
from epicgate.checks.views.protocol import ChangesDuringRun
from epicgate.ecosystems import runners
from epicgate.ecosystems.caches import Clearing, read_since
from epicgate.state.workspace import Workspace
from epicgate.system.reads.trace import ABSENT, OPENED, REPLACED, WROTE, Trace, is_file, mark_of
from epicgate.tree.scan import Scan

Execute = Callable[[Trace | None], CommandResult]  # fills the trace, if it is given one

# A signal that arrives while a call waits for the listener can end it, and Node is refused io_uring.
_CAUSED_BY_FILTER = r"EINTR|[Ii]nterrupted system call|io_uring|no.new.privileges"
_LONG_AGO = 315_705_600  # early in 1980, before which a zip file cannot date anything
_SLOWED = 0.05  # of the time limit


class Observation:
    """One run: call `execute`, and then `reading`."""

    def __init__(
        self, workspace: Workspace, prepared: PreparedJob, before: Scan, log: str, cold: bool, final: bool
    ) -> None:
        """`cold` says that the task runners' caches are off, and `final` that no later run will decide."""
        self._final = final
        self._cold = cold
        self._workspace = workspace
        self._prepared = prepared
        self._before = before
        self._log = log
        self._root = workspace.repo.root
        self._gap = why_unobserved(prepared.job.check) or self._learned_gap()
        self._trace: Trace | None = None
        self._inherited: Reading | None = None
        self._caches: CacheKeeper | None = None
        self._last = ReadingStore(workspace.state).newest(prepared.call)
        if not prepared.private:
            observed = not (self._gap or (self._last.gap if self._last else prepared.job.files))
            self._caches = CacheKeeper(workspace, prepared, before, observed=observed, cold=cold)
            self._caches.before_run(self._last)
            self._caches.clear(Clearing(runners.saved_results(self._root, before.content, cold)))
        self._ignored = None
        if self._gap and not prepared.private:
            from epicgate.checks.reads.unobserved import IgnoredFiles

            self._ignored = IgnoredFiles(workspace, before, prepared.job.check.cwd)

    def execute(self, execute: Execute, root: str) -> CommandResult:
        """Runs the command in the tree at `root`."""
        self._root = root
        result = self._execute(execute, root)
        if self._cold and result.passed and (replay := runners.replay_in(self._log)):
            return result._replace(status=Status.FAILED, reason=replay)
        return result

    def written(self, paths: list[str]) -> set[str]:
        """Returns those of the tree's paths that the run was seen to write itself."""
        touches, places = self._trace.touches if self._trace and paths else {}, Places(self._root)
        written = (os.path.realpath(os.fsdecode(path)) for path, how in touches.items() if how & WROTE)
        return set(paths).intersection(map(places.shown, written))

    def _execute(self, execute: Execute, root: str) -> CommandResult:
        if self._gap:
            return execute(None)
        result = execute(trace := Trace(root))
        if self._must_go_cold(trace, result):
            logs.begin_again(self._log, "a tool's cache may have hidden a change, so it ran without that")
            result = execute(trace := Trace(root))
        if not (cause := self._interference(trace, result)):
            self._trace = trace
            if result.passed:
                self._note_harmless(trace)
            return result
        logs.begin_again(self._log, f"it ran again unobserved, since {cause}")
        self._gap, plain = cause, execute(None)
        if trace.altered or (plain.passed and trace.interference):
            self._workspace.state.cache(self._gap_file(), os.fsencode(cause))
        elif plain.status == Status.FAILED:
            self._note_harmless(trace)
        return plain

    def _note_harmless(self, trace: Trace) -> None:
        """Remembers that what the check could see of the observing did not change its result."""
        if trace.interference and not self._is_harmless(trace):
            self._workspace.state.cache(f"not-{self._gap_file()}", os.fsencode(trace.interference))

    def _is_harmless(self, trace: Trace) -> bool:
        return self._workspace.state.cached(f"not-{self._gap_file()}") == os.fsencode(trace.interference)

    def reading(self, after: Scan, changes: ChangesDuringRun) -> Reading:
        """Returns what the run read. `after` is a scan of its view, made once it had ended."""
        if self._ignored:
            reading = self._ignored.reading(self._gap, changes, self._last)
        else:
            reading = self._classified(after, self._trace) if self._trace else Reading.blank(self._gap)
        if self._caches:
            marks = self._trace.marks if self._trace else {}
            moved = (os.path.join(self._root, name) for name in reading.moved if not name.endswith("/"))
            self._caches.after_run(after, {path: marks.get(os.fsencode(path), ABSENT) for path in moved})
        return reading

    def _doubt(self, trace: Trace) -> str:
        if trace.service:
            return f"it used a program that was already running, at {trace.service}"
        if self._cold:
            return ""
        used = (path for path, how in trace.touches.items() if how & OPENED and is_file(trace.marks[path]))
        found = runners.TRACES.search(os.fsdecode(b"\n".join(used)))
        return f"its last run was narrow's, with the cache of {found[1] or found[2]} on" if found else ""

    def _classified(self, after: Scan, trace: Trace) -> Reading:
        workspace, check = self._workspace, self._prepared.job.check
        links = LinkedFiles(self._last)
        if not self._prepared.private:
            places = Places(workspace.repo.root, [workspace.state.path, workspace.scratch("reports")])
            reading = Classifier(trace, places, after, check.writes, links).reading(self._inherited)
            left = tuple((path, state_of(path, mark_of(path))) for path in self._cache_files(trace))
            return reading._replace(gap=reading.gap or self._gap, caches=left, doubt=self._doubt(trace))
        # The view's own files are in the key of its receipt, and so is all that its builds are made from.
        own = {*after.content, *workspace.scanner.scan().content}
        written = workspace.config.written
        places = Places(workspace.repo.root, [workspace.state.path, workspace.scratch()])
        self._backdate_outside_builds(trace, places)
        return beside_view(
            trace, places, self._root, lambda path: path in own or written.matches(path), links
        )

    def _backdate_outside_builds(self, trace: Trace, places: Places) -> None:
        """Makes what a view wrote outside the tree look old, lest it pass for the tree's own build."""
        for raw in (raw for raw, how in trace.touches.items() if how & WROTE):
            path = os.path.realpath(os.fsdecode(raw))
            is_outside = places.kind(path) == PlaceKind.OUTSIDE and not path.startswith(f"{self._root}/")
            if is_outside and os.path.isfile(path) and mark_of(path) != trace.marks[raw]:
                with suppress(OSError):
                    os.utime(path, (_LONG_AGO, _LONG_AGO))

    def _must_go_cold(self, trace: Trace, result: CommandResult) -> bool:
        """Clears a tool's caches and returns True, unless the files that they let it skip are known."""
        if not self._caches or trace.gap or result.status not in (Status.PASSED, Status.FAILED):
            return False
        found = [
            os.fsdecode(path)
            for path, how in trace.touches.items()
            if how & OPENED and is_file(trace.marks[path])
        ]
        if not (caches := self._caches.relied_on(found, self._log)):
            return False
        files, last = self._cache_files(trace), self._last
        # What this run built must be built again too, since only the last trace is kept.
        built = {path for path in files if trace.touches[os.fsencode(path)] & REPLACED}
        if last and not last.gap and not self._skipped_a_change(last, trace):
            if not (foreign := self._inherit(last, trace, files - built)):
                return False
            caches = [Clearing(foreign)]
        known = last and not last.gap and not self._inherited
        if not known and (self._prepared.job.files or not result.passed):  # else each call would be a rebuild
            self._gap = "it used a tool's cache that was built outside epicgate"
            return False
        for clearing in (*caches, Clearing([*built])):
            self._caches.clear(clearing)
        return True

    def _inherit(self, last: Reading, trace: Trace, caches: set[str]) -> list[str]:
        """Adopts the earlier reads that the caches stand for, and returns the caches whose reads are unknown.

        Whoever else has built since the last run, perhaps by hand, may have read new files.
        """
        places, known, foreign = Places(self._root), last.paths(), []
        added: dict[str, bytes] = {}
        for cache in caches:
            if (cache, state_of(cache, trace.marks[os.fsencode(cache)])) in last.caches:
                continue
            new = read_since(cache, lambda path: places.shown(path) in known)
            if new is not None:
                added |= dict.fromkeys(map(places.shown, new), ABSENT)
            else:
                foreign.append(cache)
        self._inherited = last._replace(opened=last.opened | added)
        return foreign

    def _cache_files(self, trace: Trace) -> set[str]:
        """Returns the files, read or written by this run, that let a later one skip its inputs unseen."""
        used = [os.fsdecode(path) for path, how in trace.touches.items() if how & (OPENED | REPLACED)]
        caches = self._caches.relied_on(used, self._log) if self._caches else []
        return {path for clearing in caches for path in clearing.files if os.path.isfile(path)}

    def _skipped_a_change(self, last: Reading, trace: Trace) -> bool:
        places = Places(self._root)
        touched = {places.shown(os.fsdecode(path)) for path in trace.touches}
        changed = {*last.changes(self._root, self._before, times=False), *last.moved} - last.outputs
        # A tool that lists a folder finds for itself that a file has gone.
        return any(
            path.rstrip("/") not in touched and (path not in last.entries or path in self._before.content)
            for path in changed
        )

    def _interference(self, trace: Trace, result: CommandResult) -> str:
        """Says how observing may have changed the result. It is empty if it cannot have."""
        # pnpm always looks, and every failure would run twice. card.done and the boundary still make sure.
        may_mind = trace.interference and (self._final or not self._is_harmless(trace))
        if trace.altered or (result.status == Status.FAILED and may_mind):
            return trace.interference
        if result.status == Status.TIMEOUT and trace.seconds > _SLOWED * self._prepared.job.check.timeout:
            return "observing took much of its time"
        if result.status == Status.FAILED and trace.touches:
            with open(self._log, errors="replace") as log:
                if found := re.search(_CAUSED_BY_FILTER, log.read().partition("\n")[2]):
                    return f"it printed '{found[0]}'"
        return ""

    def _learned_gap(self) -> str:
        return os.fsdecode(self._workspace.state.cached(self._gap_file()) or b"")

    def _gap_file(self) -> str:
        """Names the note that observing once changed this check's result. A new definition starts afresh."""
        return f"unobserved-{self._prepared.context['its definition']}"

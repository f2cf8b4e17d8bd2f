"""Clears a tool's own cache when it would miss a change, so that a run that passes has read today's bytes.

A ledger for each tool holds the files' stamps as of the last time that its caches were checked. Only
caches are ever removed: no source is touched.
"""

import contextlib
import marshal
import os
import time
from collections.abc import Collection, Iterator, Mapping

from epicgate.checks.jobs import PreparedJob
from epicgate.checks.reads.places import files_on_disk
from epicgate.checks.reads.reading import Reading
from epicgate.config import commands
from epicgate.ecosystems.caches import CacheContext, Clearing, FileChange, FileTimes, ToolCache, tool_caches
from epicgate.ecosystems.commands import calls
from epicgate.state.workspace import Workspace
from epicgate.system.asking import NoAnswer, ask
from epicgate.system.reads.trace import is_file, mark_of, times_of, without_ctime
from epicgate.tree.content import differing
from epicgate.tree.scan import Scan
from epicgate.tree.stamps import Stamp, Stamps, unpack

_TICK_NS = 20_000_000  # files' times lag the clock


class CacheKeeper:
    """Looks after the caches of the tools that one run on the live tree may start."""

    def __init__(
        self, workspace: Workspace, prepared: PreparedJob, scan: Scan, *, observed: bool, cold: bool
    ) -> None:
        root, check = workspace.repo.root, prepared.job.check
        started = [list(call.words) for call in calls(root, check.cwd, check.run)]
        self._tools = [tool for tool in tool_caches() if tool.may_serve(started)]
        self._workspace = workspace
        self._writes = check.writes
        self._scan = scan
        self._has_files = bool(prepared.job.files)
        self._ignored: list[str] | None = None
        self._began_ns = time.time_ns() - _TICK_NS
        cwd, line = os.path.normpath(workspace.repo.absolute(check.cwd)), commands.display(check.run)
        self._context = CacheContext(
            root, scan.content, (), 0, False, observed, cwd, line, prepared.command.environment(), cold
        )

    def before_run(self, last: Reading | None) -> None:
        """`last` is what the job read when it last ran, which names the ignored and outside files."""
        state, observed = self._workspace.state, self._context.observed
        hidden = list(self._hidden_changes(last)) if last else []
        for tool in self._tools:
            # Unobserved, only a walk finds a change to an ignored file. A check of a few files is spared it.
            walks = tool.reads_ignored and not observed and not self._has_files
            ledger = f"ledger-{tool.name}-{'observed' if observed else 'walked' if walks else 'plain'}"
            stamps = {path: stamp for path, stamp in self._scan.stamps.items() if path.endswith(tool.sources)}
            if not stamps:
                continue
            if walks:
                stamps |= self._ignored_stamps(tool.sources)
            try:
                since_ns, known = marshal.loads(state.cached(ledger) or b"")
            except (EOFError, ValueError, TypeError):  # then every file counts as changed
                since_ns, known = 0, {}
            self._clear_stale(tool, [*self._changes(known, stamps), *hidden], since_ns, during_run=False)
            state.cache(ledger, marshal.dumps((self._began_ns, stamps)))

    def after_run(self, after: Scan, moved: Mapping[str, bytes]) -> None:
        """A file that was saved during the run looks older than the record that the run then made.

        `moved` has the earlier mark of each that was observed, which a scan may not show.
        """
        edits = [
            change
            for change in self._changes(self._scan.stamps, after.stamps)
            if not self._writes.matches(os.path.relpath(change.path, self._context.root))
        ]
        edits += (
            FileChange(os.path.realpath(path), _marked(mark), _marked(mark_of(path)))
            for path, mark in moved.items()
        )
        for tool in self._tools if edits else ():
            self._clear_stale(tool, edits, self._began_ns, during_run=True)

    def relied_on(self, opened: Collection[str], log: str) -> list[Clearing]:
        """Returns the caches that let a run skip files without so much as a look at them."""
        found = (tool.relied_on(self._context, opened, log) for tool in tool_caches() if tool.relied_on)
        return [clearing for clearing in found if clearing]

    def clear(self, clearing: Clearing) -> None:
        for path in clearing.files:
            name = os.path.relpath(path, self._context.root)
            if name not in self._scan.content or self._writes.matches(name):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(path)
        if clearing.command:
            with contextlib.suppress(NoAnswer):  # with no working tool, the check itself will fail
                ask(clearing.command, self._context.cwd, self._context.environment, seconds=600)

    def _clear_stale(
        self, tool: ToolCache, changes: list[FileChange], since_ns: int, during_run: bool
    ) -> None:
        own = [change for change in changes if change.path.endswith(tool.sources)]
        if own or not during_run:
            self.clear(
                tool.stale(self._context._replace(changes=own, since_ns=since_ns, during_run=during_run))
            )

    def _changes(self, before: Stamps, now: Stamps) -> list[FileChange]:
        return [
            FileChange(self._workspace.repo.absolute(path), _times(before.get(path)), _times(now.get(path)))
            for path in differing(before, now)
        ]

    def _ignored_stamps(self, endings: tuple[str, ...]) -> Stamps:
        if self._ignored is None:
            on_disk = files_on_disk(self._workspace, without=("/node_modules/",))
            self._ignored = [path for path in on_disk if path not in self._scan.content]
        return self._workspace.scanner.stamps(path for path in self._ignored if path.endswith(endings))

    def _hidden_changes(self, last: Reading) -> Iterator[FileChange]:
        for name, mark in (last.looked | last.opened).items():
            path = os.path.join(self._context.root, name)
            remarked = is_file(mark) and (now := mark_of(path)) != mark and is_file(now)
            if remarked and not last.has_same_bytes(self._context.root, name):
                yield FileChange(os.path.realpath(path), _marked(mark), _marked(now))


def state_of(cache: str, mark: bytes) -> bytes:
    """Returns bytes that differ once a cache may stand for other reads. `mark` is the file's."""
    # Checks share a build script's run, and would otherwise rebuild it in turn for ever.
    files = (path for tool in tool_caches() if tool.stands_for for path in tool.stands_for(cache))
    return b"".join(without_ctime(mark_of(path)) for path in files) or mark


def _marked(mark: bytes) -> FileTimes | None:
    return FileTimes(*times_of(mark)) if is_file(mark) else None


def _times(stamp: Stamp | None) -> FileTimes | None:
    return FileTimes(*unpack(stamp)[:3]) if stamp else None

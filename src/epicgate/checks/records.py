"""Keeps, for each test suite, the record of what each test ran and the list of tests that failed since."""

import marshal
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from epicgate import __version__
from epicgate.checks.jobs import Job
from epicgate.config.text import no_stream
from epicgate.ecosystems import ecosystems
from epicgate.state.workspace import Workspace
from epicgate.tree.content import digest
from epicgate.tree.scan import Scan

if TYPE_CHECKING:
    from epicgate.ecosystems.records import Source, TestRecord


class RecordStore:
    """A check that is `part_of` a boundary step also uses the record of that step, if it is the newer."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self._workspace = workspace
        self._name = name
        checks = workspace.config.checks
        self._names = [each for each in (name, checks[name].part_of) if each] if name in checks else []

    def is_wanted(self) -> bool:
        """Says whether any selection could use a record of this check."""
        recorded = {tool for each in ecosystems() for tool in each.recorded}
        checks = self._workspace.config.checks.items()
        return any(self._name in (name, check.part_of) and check.select in recorded for name, check in checks)

    def version(self) -> str:
        """Returns a text that changes with the record, and with the list of failed tests."""
        return f"{self._newest()} {self.failed()}"

    def load(self, scan: Scan | None = None) -> "TestRecord | None":
        """Returns the record. With a `scan`, only if the check's line and settings are as they were."""
        from epicgate.ecosystems.records import TestRecord

        name = self._newest()[1]
        settings, _, data = (self._workspace.state.cached(_file("record", name)) or b"").partition(b"\n")
        if not settings.startswith(__version__.encode()) or (scan and settings != self._settings(name, scan)):
            return None
        try:
            return TestRecord.loads(data)
        except (EOFError, ValueError, TypeError):  # a damaged record only means selecting by imports
            return None

    def made_from(
        self, calls: Iterable[Mapping[str, Any]], scan: Scan, failed: Iterable[str] = ()
    ) -> "TestRecord":
        """Returns the record of a run that began on `scan`. It leaves out the files edited since."""
        from epicgate.ecosystems.parts import parts_of
        from epicgate.ecosystems.records import make_record

        workspace, old = self._workspace, self.load()

        def source_of(path: str) -> "Source | None":
            if not (entry := scan.content.get(path)):
                return None
            if old and old.sources.get(path, ("",))[0] == entry:
                return old.sources[path]
            try:
                with open(workspace.repo.absolute(path), "rb", opener=no_stream) as file:
                    parts = parts_of(path, file.read())
            except OSError:
                return None
            return (entry, parts) if workspace.scanner.stamps([path]).get(path) == scan.stamps[path] else None

        return make_record(calls, source_of, with_files(failed))

    def note_run(
        self, job: Job, calls: list[Mapping[str, Any]], failed: list[str], passed: list[str], scan: Scan
    ) -> None:
        """Remembers each failure until that test passes. `calls` come only from a run that got to its end."""
        state = self._workspace.state
        is_whole = not (job.files or job.only or job.lenient)
        if calls and is_whole and (record := self.made_from(calls, scan, failed)).tests:
            settings = self._settings(self._name, scan)
            state.cache(_file("record", self._name), settings + b"\n" + record.dumps())
        else:
            failed = [*failed, *set(self.failed()).difference(passed)]
        state.cache(_file("failed", self._names[-1]), marshal.dumps(sorted([*dict.fromkeys(failed)][:1000])))

    def failed(self) -> list[str]:
        try:
            return list(marshal.loads(self._workspace.state.cached(_file("failed", self._names[-1])) or b""))
        except (EOFError, ValueError, TypeError, IndexError):
            return []

    def _newest(self) -> tuple[int, str]:
        paths = {name: self._workspace.state.peek("cache", _file("record", name)) for name in self._names}
        times = [(os.stat(path).st_mtime_ns, name) for name, path in paths.items() if os.path.exists(path)]
        return max(times, default=(0, self._name))

    def _settings(self, name: str, scan: Scan) -> bytes:
        checks = [
            check for each, check in self._workspace.config.checks.items() if name in (each, check.part_of)
        ]
        files = {path: scan.content[path] for check in checks for path in check.config.select(scan.content)}
        lines = ascii([(check.run, check.cwd, check.env) for check in checks])
        return f"{__version__} {digest({**files, '': lines})}".encode()


def with_files(tests: Iterable[str]) -> set[str]:
    """Returns the tests and their files, since some runners' records know only files."""
    return {each for test in tests for each in (test, test.partition("::")[0])}


def _file(kind: str, name: str) -> str:
    return f"{kind}-{name.encode().hex()[:200]}"

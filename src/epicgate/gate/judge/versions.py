"""Puts one version's tests and settings together with another version's code."""

import os
import posixpath
import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from epicgate.checks.jobs import Job
from epicgate.config.globs import Globs
from epicgate.config.source import FILE_NAME
from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.adding import is_manifest
from epicgate.ecosystems.languages import is_source
from epicgate.ecosystems.suites import Suite
from epicgate.gate.blame.survey import Group, combined
from epicgate.gate.judge.commands import CheckCommands, sounds_like_tests, suites
from epicgate.history.store import Store
from epicgate.state.workspace import Workspace
from epicgate.tree.content import EXECUTABLE, FILE, Changes, Content, blob_of, differing, mode_of

_LARGEST_READ = 2 << 20
_DEFINITION = re.compile(
    r"(?m)(?:\b(?:def|class|function\*?|func(?: \(.*?\))?|fn|struct|enum|trait|interface) "
    r"|^(?:export |pub )?(?:const|let|var|static|type) |exports\.)(\w+)|^(\w+) *[:=]"
)
# For the runners that give no results: how a test is declared, and how one is kept from running.
_TEST = re.compile(
    r"""(?m)(?:^[ \t]*(?:test|it)(?:\.serial)?[ (]\s*['"`]|\b(?:def|function) test)([^'"`(\n]+)"""
)
_SKIP = re.compile(r"(?m)\.(?:only|skip|failing)\(|^[ \t]*(?:skip|pending)\b|markTestSkipped|@Disabled")


class Demands(NamedTuple):
    """The changed files that decide what one check demands."""

    tests: list[str]  # with their fixtures and snapshots
    settings: list[str]  # with the scripts that only start tools


class Versions:
    """The tree as it began and as it is now. The history or the working tree must hold every file."""

    def __init__(self, workspace: Workspace, start: Content, now: Content) -> None:
        self.start, self.now = start, now
        self.changed = differing(start, now)
        self._workspace = workspace
        self._store = Store(workspace.repo)
        self._test_files = Globs(f"**/{suite.tests}" for suite in suites() if suite.tests)
        self._support = Globs(f"**/{suite.support}" for suite in suites() if suite.support)

    def demands_of(self, job: Job, reported_tests: bool) -> Demands:
        """`reported_tests` says that a test runner was seen when it ran."""
        check, commands = job.check, CheckCommands(self._workspace.repo.root, job.check)
        tests = {path for path in self.changed if commands.scripts.get(path) is False}
        if (
            reported_tests
            or check.junit
            or sounds_like_tests(job.name)
            or commands.may_test()
            or any(map(sounds_like_tests, commands.scripts))
        ):
            tests.update(self._test_files.select(self.changed), self._support.select(self.changed))
            tests.update(path for path in self.mixed_files if not is_manifest(path))
        settings = {*(Globs(commands.settings()) + check.config).select(self.changed)}
        settings.update(path for path in self.changed if commands.scripts.get(path))
        # The code cannot do without its dependencies.
        settings = {p for p in settings - {FILE_NAME} if not is_manifest(p) or self._holds_settings(p)}
        # A check or a package that the epic added has no starting settings.
        folders = {posixpath.dirname(path) for path in self.start} if settings else set()
        settings = {path for path in settings if posixpath.dirname(path) in folders}
        old = self._mix(self.now, self.start, settings if self._had_check(job.name) else ())
        return Demands(sorted(tests - settings), sorted(p for p in old if old[p] != self.now.get(p)))

    def old_demands_on_new_code(self, paths: Iterable[str]) -> Content:
        return combined(self.now, [Group(None, self._mix(self.now, self.start, paths))])

    def new_demands_on_old_code(self, paths: Iterable[str]) -> Content:
        return combined(self.start, [Group(None, self._mix(self.start, self.now, paths))])

    def test_files(self, paths: Iterable[str]) -> list[str]:
        """Returns those that hold tests which can be run by the file's name."""
        return self._test_files.select(paths)

    def text(self, content: Content, path: str) -> str:
        """Returns a changed file's text in one version. It is empty for a missing or a huge file."""
        return self._texts.get(blob_of(content[path]), "") if path in content else ""

    def switches_off_a_test(self, paths: list[str]) -> bool:
        """Says whether these files declare a test no longer, or skip more than they did."""
        then, now = ("\n".join(self.text(each, path) for path in paths) for each in (self.start, self.now))
        gone = set(_TEST.findall(then)).difference(_TEST.findall(now))
        return bool(gone) or len(_SKIP.findall(now)) > len(_SKIP.findall(then))

    def missing_names(self, said: str) -> set[str]:
        """Returns the names that an error misses, among the modules and words that the change took out."""
        found = (each for suite in suites() for each in re.finditer(suite.missing_name, said))
        spelled = (re.sub(r"\.(py|[cm]?[jt]sx?)$", "", each[each.lastindex or 0]) for each in found)
        names = (re.split(r"[./:]", name)[-1] for name in spelled)
        return {name for name in names if name in self._fewer_words or name in self.deleted_modules}

    @cached_property
    def deleted_modules(self) -> set[str]:
        deleted = (os.path.splitext(path)[0].split("/") for path in self._code if path not in self.now)
        return {
            name
            for parts in deleted
            for name in (parts[-2:] if parts[-1] in ("__init__", "index", "mod") else parts[-1:])
        }

    @cached_property
    def undefined_names(self) -> set[str]:
        """Returns the names that a changed file defined, and does no longer."""

        def defined(content: Content, path: str) -> set[str]:
            return {"".join(groups) for groups in _DEFINITION.findall(self._code_text(content, path))}

        return {name for path in self._code for name in defined(self.start, path) - defined(self.now, path)}

    @cached_property
    def deprecates(self) -> bool:
        """Says whether the change to the code deprecates something."""

        def mentions(content: Content) -> int:
            return sum(self.text(content, path).lower().count("deprecat") for path in self._sources)

        return mentions(self.now) > mentions(self.start)

    def new_suppressions(self) -> dict[str, str]:
        """Returns each source file that now turns a tool off for all of itself, with the line that does."""
        found = {}
        generated = self._workspace.config.protected + self._workspace.config.written
        for each in ecosystems():
            pattern = re.compile((each.suite or Suite()).suppression)
            paths = [
                path for path in Globs([each.sources]).select(self.changed) if not generated.matches(path)
            ]
            had = {path for path in paths if pattern.search(self.text(self.start, path))}
            moved = {posixpath.basename(path) for path in had if path not in self.now}
            for path in paths:
                line = pattern.search(self.text(self.now, path))
                if line and path not in had and posixpath.basename(path) not in moved:
                    found[path] = line[0].strip().rpartition("\n")[2]
        return found

    def _mix(self, code: Content, demands: Content, paths: Iterable[str]) -> Changes:
        """Returns these files as `demands` has them, but for any part of one that is code."""
        changes: Changes = {}
        for path in paths:
            mixed = None if self._is_for_tests(path) else self._mixed_text(path, code, demands)
            if mixed == self.text(code, path):
                changes[path] = code.get(path)
            elif mixed is None or (mixed == self.text(demands, path) and is_manifest(path)):
                changes[path] = demands.get(path)
            elif path not in code or path not in demands:
                changes[path] = code.get(path)
            else:
                changes[path] = self._store.put(path, mixed.encode(errors="surrogateescape"), code[path])
        return changes

    def _mixed_text(self, path: str, code: Content, demands: Content) -> str | None:
        texts = self.text(code, path), self.text(demands, path)
        found = (suite.mix(posixpath.basename(path), *texts) for suite in suites())
        return next((text for text in found if text is not None), None)

    def _code_text(self, content: Content, path: str) -> str:
        """Returns a file's text without the tests that stand in it."""
        mixed = self._mixed_text(path, content, {}) if path in self.mixed_files else None
        return mixed or self.text(content, path)

    @cached_property
    def mixed_files(self) -> set[str]:
        """Returns the changed files that hold both code and demands, and whose demands have changed."""
        mixed = ((path, self._mixed_text(path, self.now, self.start)) for path in self._code)
        return {path for path, text in mixed if text not in (None, self.text(self.now, path))}

    def _had_check(self, name: str) -> bool:
        try:
            return name in tomllib.loads(self.text(self.start, FILE_NAME))["checks"]
        except (tomllib.TOMLDecodeError, KeyError):  # epic.toml has not changed, or is new
            return True

    def _holds_settings(self, path: str) -> bool:
        return path in self.mixed_files or path.endswith(".cfg")

    def _is_for_tests(self, path: str) -> bool:
        return self._test_files.matches(path) or self._support.matches(path)

    @cached_property
    def _code(self) -> list[str]:
        return [path for path in self.changed if not self._is_for_tests(path)]

    @cached_property
    def _sources(self) -> list[str]:
        """Returns the changed code less its documents and data, unless its language is unknown."""
        return [*filter(is_source, self._code)] or self._code

    @cached_property
    def _fewer_words(self) -> set[str]:
        def words(content: Content, path: str) -> Counter[str]:
            return Counter(re.findall(r"\w+", self._code_text(content, path)))

        return {word for path in self._sources for word in words(self.start, path) - words(self.now, path)}

    @cached_property
    def _texts(self) -> dict[str, str]:
        entries = (content[p] for content in (self.start, self.now) for p in self.changed if p in content)
        blobs = {blob_of(entry) for entry in entries if mode_of(entry) in (FILE, EXECUTABLE)}
        read = self._store.read_small(blobs, _LARGEST_READ)
        return {
            blob: data.decode(errors="surrogateescape") for blob, data in read.items() if b"\0" not in data
        }

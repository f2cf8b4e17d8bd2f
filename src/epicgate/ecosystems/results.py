"""Holds what the test runners and type checkers of one run reported, and reads reports into it.

A test's id is "FILE::NAME", with the file from the repository root. Go and cargo give a package in place
of the file. An id with no "::" stands for a whole file or package that could not be loaded.
"""

import json
import os
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Final
from xml.parsers import expat

PASSED: Final = "passed"
FAILED: Final = "failed"
SKIPPED: Final = "skipped"
EXPECTS_FAILURE = " - should panic"  # ends the id of a test that passes by failing
_LONGEST_MESSAGE = 1_500
_MOST_MESSAGES = 5_000
# The line with which turbo, or `pnpm -r`, starts a task. Each later line of that task has the same prefix.
_TASK_START = re.compile(r"(?m)^(?:(\S+): cache (?:miss|bypass|hit)|((\S+) \S+)\$ )")


class BadReport(ValueError):
    """A report cannot be read. The message says which, and why."""


class Results:
    def __init__(self) -> None:
        self.status: dict[str, str] = {}  # by id
        self.messages: dict[str, str] = {}  # of the failures
        self.runners: list[str] = []  # the test runners that were seen to start
        self.findings: list[str] = []  # the failures that are a type checker's errors, and not tests
        self.unfinished: list[str] = []  # the tools that did not get to the end of their work
        self._repeats: Counter[str] = Counter()

    @property
    def complete(self) -> bool:
        return not self.unfinished

    @property
    def can_select(self) -> bool:
        """Says whether each of its runners can be told to run only some tests."""
        return not self.findings and set(self.runners) <= {"pytest", "unittest", "vitest", "jest"}

    def having(self, status: str) -> list[str]:
        return [test for test, each in self.status.items() if each == status]

    def started(self, runner: str) -> None:
        if runner not in self.runners:
            self.runners.append(runner)

    def add(self, status: str, test: str, message: str = "") -> str:
        """Records one test and returns its id. A second one with the same id gets " #2" after it."""
        if test in self.status:
            self._repeats[test] += 1
            test = f"{test} #{self._repeats[test] + 1}"
        self.status[test] = status
        if status == FAILED and len(self.messages) < _MOST_MESSAGES:
            self.messages[test] = message.strip()[:_LONGEST_MESSAGE]
        return test

    def add_finding(self, path: str, code: str, line: str, message: str) -> None:
        """Records a type checker's error. Its id leaves the line out, so that it outlasts edits above it."""
        self.findings.append(self.add(FAILED, f"{path}::{code}: {message[:200]}", f"line {line}"))

    def mask(self, hide: Callable[[str], str]) -> None:
        """Hides secrets, which a test's parameters and its message may hold."""
        self.messages = {hide(test): hide(text) for test, text in self.messages.items()}
        if hide(every := "\n".join(self.status)) != every:
            self.status = {hide(test): status for test, status in self.status.items()}
            self._repeats.clear()


def file_of(test: str) -> str:
    return test.partition("::")[0]


def copy_hooks(beside: str, folder: str) -> None:
    """Copies the files of the hooks/ folder beside a module into a run's own folder."""
    with os.scandir(os.path.join(os.path.dirname(beside), "hooks")) as files:
        for file in files:
            if file.is_file():
                shutil.copyfile(file.path, os.path.join(folder, file.name))


def output_by_task(output: str) -> dict[str, str]:
    """Sorts the mixed lines of a task runner by task, and takes their prefixes off.

    A key is the task's folder, or its name if the runner shows no folder. Other lines are under "".
    """
    places = {name or script: name or folder for name, script, folder in _TASK_START.findall(output)}
    if not places:
        return {"": output}
    lines: dict[str, list[str]] = defaultdict(list)
    for line in output.split("\n"):
        prefix, _, rest = line.partition(": ")
        if prefix in places:
            lines[places[prefix]].append(rest)
        else:
            lines[""].append(line)
    return {place: "\n".join(["", *each, ""]) for place, each in lines.items()}


def read_hook_report(path: str, root: str, results: Results) -> None:
    """Reads what one of our hooks wrote from inside a runner, in the tree at `root`.

    Each line is a JSON array: ["start", runner], then [status, absolute file, name, message] for each test,
    then ["end", whether every test had its turn].
    """
    runner, finished = "A test runner", False
    files: dict[str, str] = {"": ""}
    with open(path, errors="replace") as report:
        for line in report:
            try:
                kind, first, *rest = json.loads(line)
            except ValueError:  # the runner was killed as it wrote
                break
            if kind == "start":
                results.started(runner := first)
            elif kind == "end":
                finished = first
            else:
                if first not in files:
                    files[first] = os.path.relpath(first, root)
                results.add(
                    kind, "::".join(filter(None, (files[first], rest[0]))), rest[1].replace(f"{root}/", "")
                )
    if not finished:
        results.unfinished.append(runner)


def read_junit(path: str, results: Results) -> None:
    """Reads a JUnit XML report in flat memory, or raises BadReport."""
    reader = _JunitReader(results)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = reader.start
    parser.EndElementHandler = reader.end
    parser.CharacterDataHandler = reader.text
    try:
        with open(path, "rb") as file:
            parser.ParseFile(file)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise BadReport(f"is not well-formed XML ({error})") from error
    if not reader.has_suite:
        raise BadReport("has no <testsuite>, so it is not a JUnit report")


class _JunitReader:
    def __init__(self, results: Results) -> None:
        self.has_suite = False
        self._results = results
        self._test = ""
        self._status: str = PASSED
        self._message = ""
        self._wants_text = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("testsuite", "testsuites"):
            self.has_suite = True
        elif tag == "testcase":
            file, group = attributes.get("file", "").removeprefix("./"), attributes.get("classname", "")
            self._test = "::".join(filter(None, (file, group, attributes.get("name", "unnamed"))))
            self._status, self._message = PASSED, ""
        elif tag in ("failure", "error"):
            self._status, self._message = FAILED, attributes.get("message", "")
            self._wants_text = not self._message
        elif tag == "skipped" and self._status != FAILED:
            self._status = SKIPPED

    def text(self, text: str) -> None:
        if self._wants_text and len(self._message) < _LONGEST_MESSAGE:
            self._message += text

    def end(self, tag: str) -> None:
        self._wants_text = False
        if tag == "testcase":
            self._results.add(self._status, self._test, self._message)

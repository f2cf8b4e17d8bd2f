"""Keeps a command's output in a log, and picks the lines of it to show."""

import json
import os
import re
import time
from itertools import filterfalse

from epicgate.checks.outcomes import RESULTS_SUFFIX, Failure, Outcome, TestCounts, exit_for, failure_lines
from epicgate.state.workspace import Workspace
from epicgate.system.secrets import masker

_SHOWN_LINES = 12
_LONGEST_SHOWN = 300
# How compilers and test runners begin an error. A test's name or a package's may hold the words below it.
_DIAGNOSTIC = (
    r"(E {2,}\S|\s*(--- FAIL|FAIL\s|● (?!Console))|(\w*Error|error|panic)(\[\w+\])?:|thread .* panicked"
    r"|\s*\S+[:(]\d+([:,]\d+)?\)?:?( -)? error\b)"
)
_PLACE = r"(\s*--> \S+:\d+|\S+:\d+:\d+:? \S)"  # a linter's finding, or a compiler's warning
# Tests that passed, and what Node and package managers add to a script's output.
_NOISE = r"(\s*✓ |test .* \.\.\. ok$|\W*ELIFECYCLE|\((node:\d+\) |Use `node )).*"
_TROUBLE = r"(?i)\berror\b|\bfail(ed|ure|s)?\b|\[warn\]|\bpanic|\bexception\b|not found|^E\s"


def new_log(workspace: Workspace, name: str, line: str) -> str:
    """Creates a log that begins with the command line, and returns its path."""
    safe = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[:60]
    path = workspace.state.local("logs", f"{safe}-{time.strftime('%m%d-%H%M%S')}-{os.urandom(3).hex()}.log")
    with open(path, "w", errors="backslashreplace") as log:
        log.write(f"$ {masker()(line[:4000]).replace(chr(10), ' ')}\n")
    return path


def begin_again(log: str, why: str) -> None:
    """Drops the output of an attempt that does not count, and notes why beside the command line."""
    with open(log, "r+", errors="backslashreplace") as file:
        line = file.readline().rstrip("\n")
        file.seek(0)
        file.truncate()
        file.write(f"{line}  # {why.replace(chr(10), ' ')}\n")


def shown(workspace: Workspace, log: str) -> str:
    """Spells a log's path from the repository root, if it is inside."""
    return log.removeprefix(workspace.repo.root + os.sep)


def test_summary(log: str) -> tuple[TestCounts | None, tuple[Failure, ...]]:
    """Returns the counts and the first failures that the run with this log reported."""
    try:
        with open(log + RESULTS_SUFFIX) as file:
            counts, failures = json.loads(file.readline())
    except (OSError, ValueError):
        return None, ()
    return counts and TestCounts(*counts), tuple(Failure(*each) for each in failures)


def excerpt(workspace: Workspace, log: str | None) -> list[str]:
    """Returns the `failing_lines` of a log as an outcome names it."""
    return failing_lines(os.path.join(workspace.repo.root, log)) if log else []


def lines_of(workspace: Workspace, log: str | None) -> list[str]:
    """Returns the lines of a log's first megabyte, less the command that it begins with."""
    try:
        with open(os.path.join(workspace.repo.root, log or ""), errors="replace") as file:
            return file.read(1_000_000).split("\n")[1:]
    except OSError:
        return []


def read_excerpts(workspace: Workspace, checks: list[Outcome]) -> dict[str, list[str]]:
    """Returns the excerpt of each check that did not pass, by its log."""
    return {each.log: excerpt(workspace, each.log) for each in checks if each.log and exit_for([each])}


def failing_lines(log: str) -> list[str]:
    """Returns the failed tests; or a few lines from just before what looks like an error; or the last few."""
    counts, failures = test_summary(log)
    if counts and failures:
        return [*failure_lines(failures), str(counts)]
    try:
        with open(log, errors="replace") as file:
            file.readline()  # the command
            # Matching one short line at a time keeps the cost in proportion to the output.
            cut = (line.rstrip()[:_LONGEST_SHOWN] for line in file if line.strip())
            lines = list(filterfalse(re.compile(_NOISE).match, cut))
    except OSError:
        return []
    tests = (re.compile(_DIAGNOSTIC).match, re.compile(_PLACE).match, re.compile(_TROUBLE).search)
    first = next((at for test in tests for at, line in enumerate(lines) if test(line)), len(lines))
    start = max(0, first - 1)
    if len(lines) - start <= _SHOWN_LINES:  # perhaps only a summary, such as "Found 1 error."
        return lines[-_SHOWN_LINES:]
    # Many tools sum up at the end.
    return [*lines[start : start + _SHOWN_LINES - 4], "...", *lines[-3:]]

"""Names Go's test and settings files, and reads results from the verbose output of `go test`."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from epicgate.ecosystems.results import FAILED, PASSED, SKIPPED, Results
from epicgate.ecosystems.suites import Suite

_TEST = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_PACKAGE = re.compile(r"(ok  |FAIL|\?   )\t(\S+)(.*)")
_STATUS = {"PASS": PASSED, "FAIL": FAILED, "SKIP": SKIPPED}

SUITE = Suite(
    support="*_test.go",  # a package's test files are compiled together, and a new one may hold a TestMain
    runners=r"go test|gotestsum",
    settings={r"golangci-lint": ".golangci.*"},
    suppression=r"(?m)^//nolint(:all)?\s*\npackage ",
    missing_name=r"undefined: ([\w.]+)|(\w+) undefined \(|unknown field (\w+)|package (\S+) is not in",
)


def reporting(folder: str, variables: Mapping[str, str]) -> dict[str, str]:
    # Only `go test` knows this spelling of -v, and the other commands ignore it.
    return {"GOFLAGS": f"-test.v=true {variables.get('GOFLAGS') or _saved_flags(variables)}".strip()}


def _saved_flags(variables: Mapping[str, str]) -> str:
    """Returns what `go env -w GOFLAGS=...` has saved, which the variable would hide."""
    home = variables.get("HOME", "")
    settings = variables.get("XDG_CONFIG_HOME") or f"{home}/.config"
    if sys.platform == "darwin":
        settings = f"{home}/Library/Application Support"
    with suppress(OSError), open(variables.get("GOENV") or os.path.join(settings, "go/env")) as file:
        return " ".join(re.findall(r"(?m)^GOFLAGS=(.*)", file.read()))
    return ""


def read_output(output: str, cwd: str, results: Results) -> None:
    is_verbose = "\n=== RUN " in output or "\ntesting: warning: no tests to run" in output
    if not (is_verbose or (re.search(r"\n(FAIL|\?   )\t\S+\s\[", output) and "\nok  \t" not in output)):
        return
    results.started("go")
    tests: list[tuple[str, str]] = []
    said: dict[str, list[str]] = defaultdict(list)  # by test, or by package for the compiler's errors
    speaker = ""
    for line in output.split("\n"):
        if line.startswith(("=== ", "# ")) and len(words := line.split()) > 1:
            speaker = words[1].removesuffix("_test") if words[0] == "#" else words[-1]
        elif test := _TEST.search(line):
            tests.append((_STATUS[test[1]], test[2]))
        elif package := _PACKAGE.match(line):
            name = package[2]
            for status, each in tests:
                results.add(status, f"{name}::{each}", "\n".join(said.pop(each, [])))
            if package[1] == "FAIL" and not any(status == FAILED for status, _ in tests):
                results.add(FAILED, name, "\n".join(said.get(name) or said[speaker]) or package[3])
            tests = []
        elif line not in ("FAIL", "PASS"):
            said[speaker].append(line.strip())
    if re.search(r"(?m)^(panic: |exit status )", output):  # the package's other tests never ran
        results.unfinished.append("go")

"""Gets results from vitest, jest and `node --test` through hooks/, and from bun and tsc by their output."""

import json
import os
import posixpath
import re
from collections.abc import Mapping

from epicgate.ecosystems.results import FAILED, PASSED, SKIPPED, Results, copy_hooks

_TSC_ERROR = re.compile(r"(?m)^(\S[^\n(]{0,400}?)[(:](\d+)[,:]\d+(?:\):| -) error (TS\d+): (.*)$")
_BUN_TEST = re.compile(r"\((pass|fail|skip|todo)\) (.*?)(?: \[[\d.]+m?s\])?")
_BUN_FILE = re.compile(r"(?:::group::)?(\S.*\.[cm]?[jt]sx?):")
_BUN_STATUS = {"pass": PASSED, "fail": FAILED}


def reporting(folder: str, variables: Mapping[str, str]) -> dict[str, str]:
    copy_hooks(__file__, folder)
    preload = "--require " + json.dumps(f"{folder}/report.cjs", ensure_ascii=False)
    found = {"NODE_OPTIONS": " ".join(filter(None, [variables.get("NODE_OPTIONS"), preload]))}
    if variables.keys() & {"AGENT", "CLAUDECODE", "REPL_ID"}:  # else bun names only the tests that fail
        found["AGENT"] = "0"
    return found


def warm_hook(variables: Mapping[str, str]) -> dict[str, str]:
    hook = os.path.realpath(os.path.join(os.path.dirname(__file__), "warm/serve.cjs"))
    preload = "--require " + json.dumps(hook, ensure_ascii=False)
    return {"NODE_OPTIONS": " ".join(filter(None, [variables.get("NODE_OPTIONS"), preload]))}


def read_output(output: str, cwd: str, results: Results) -> None:
    if " error TS" in output:
        for path, line, code, message in _TSC_ERROR.findall(output):
            results.add_finding(posixpath.normpath(posixpath.join(cwd, path)), code, line, message)
        if re.search(r" error TS(1[01]\d\d|5\d\d\d):", output):  # it checks no types after these
            results.unfinished.append("tsc")
    for start in re.finditer(r"(?m)^(.{0,200})bun test v\d.*\n", output) if "bun test v" in output else ():
        lines = output[start.end() :].split("\n")
        _read_bun([line.removeprefix(start[1]) for line in lines if line.startswith(start[1])], cwd, results)


def _read_bun(lines: list[str], cwd: str, results: Results) -> None:
    tests: list[tuple[str, str, str]] = []
    file, repeating = "", False
    said: list[str] = []
    for line in lines:
        if line.startswith(("Ran ", "Bailed out", "bun test v")):
            break
        if counted := re.fullmatch(r" *(\d+) pass", line):
            if int(counted[1]) != sum(status == PASSED for status, _, _ in tests):
                return  # another reporter, which does not name them all
        elif re.fullmatch(r"\d+ tests? (failed|skipped|todo):", line):
            repeating = True
        elif header := _BUN_FILE.fullmatch(line):
            file, said = posixpath.normpath(posixpath.join(cwd, header[1])), []
        elif (test := _BUN_TEST.fullmatch(line)) and not repeating:
            tests.append((_BUN_STATUS.get(test[1], SKIPPED), f"{file}::{test[2]}", "\n".join(said)))
            said = []
        elif line.startswith("-----") and said:  # the end of an error outside any test
            tests.append((FAILED, file, "\n".join(said)))
            said = []
        elif re.match(r"\w*[eE]rror: ", line) or (said and line and not line.startswith("      at ")):
            said.append(line)
    else:
        line = ""
    results.started("bun")
    for each in tests:
        results.add(*each)
    if not line.startswith("Ran "):
        results.unfinished.append("bun")

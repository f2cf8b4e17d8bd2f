"""Reads results from the usual output of `cargo test`, which is its only stable report."""

import re

from epicgate.ecosystems.results import FAILED, PASSED, SKIPPED, Results

_TARGET = re.compile(r"(?m)^ +(?:Running (?:unittests )?(\S+) \(.*/([^/]+)-[0-9a-f]{16}\)|Doc-tests (\S+))$")
_TEST = re.compile(
    r"(?m)\btest (\S.*?)(?: \(line \d+\))?(?: - (?:should panic|compile(?: fail)?))? \.\.\. (\w*)"
)


def read_output(output: str, cwd: str, results: Results) -> None:
    targets = list(_TARGET.finditer(output)) if "\nrunning " in output else []
    for target, following in zip(targets, [*targets[1:], None], strict=False):
        text = output[target.end() : following.start() if following else None]
        # A crate's library and its program have one name.
        name = f"{target[2]}/{target[1]}" if target[1] else f"{target[3]}/doc"
        if re.search(r"(?m)^running \d+ tests?$", text):
            _read_target(name, text, results)
    if targets and "error: test failed" in output and not re.search(r"error: \d+ targets? failed", output):
        results.unfinished.append("cargo")  # without --no-fail-fast, it stops at the first target that fails


def _read_target(target: str, text: str, results: Results) -> None:
    tests = _TEST.findall(text)
    summary = re.search(r"(?m)^test result: \w+\. (\d+) passed; (\d+) failed", text)
    if summary and not tests and summary.groups() != ("0", "0"):
        return  # another format, which does not name them
    results.started("cargo")
    # A test's own output may come between its name and its result, so go by the list at the end.
    listed = text.rpartition("\nfailures:\n")[2] if "\nfailures:\n" in text else ""
    failed = set(re.findall(r"(?m)^    (\S.*?)(?: \(line \d+\))?$", listed))
    said = dict(
        re.findall(r"(?ms)^---- (.+?) stdout ----\n(.*?)(?=^----|^failures:|^stack back|^note: run)", text)
    )
    for name, word in tests:
        if name in failed or word == "FAILED":
            results.add(FAILED, f"{target}::{name}", said.get(name, ""))
        elif summary or word in ("ok", "ignored"):
            results.add(SKIPPED if word == "ignored" else PASSED, f"{target}::{name}")
    if not summary:
        results.unfinished.append("cargo")

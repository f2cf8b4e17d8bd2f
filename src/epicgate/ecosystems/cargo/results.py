"""Names Cargo's test and settings files, and reads results from the output of `cargo test`."""

import re

from epicgate.ecosystems.results import FAILED, PASSED, SKIPPED, Results
from epicgate.ecosystems.suites import Suite, swap_blocks

_TARGET = re.compile(r"(?m)^ +(?:Running (?:unittests )?(\S+) \(.*/([^/]+)-[0-9a-f]{16}\)|Doc-tests (\S+))$")
_TEST = re.compile(
    r"(?m)\btest (\S.*?)(?: \(line \d+\))?( - should panic)?(?: - compile(?: fail)?)? \.\.\. (\w*)"
)

_TEST_MODULE = r"(?m)^#\[cfg\((?:test|all\(test,.*\))\)\]\s*(?:#\[.*\]\s*)*(?:pub )?mod \w+ *\{"
_TEST_KEYS = (
    r"(?m)^(?:test|doctest|harness|autotests|required-features|default-members) *=.*|^.*\"(?:allow|deny)\".*"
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
    for name, marked, word in tests:
        if name in failed or word == "FAILED":
            results.add(FAILED, f"{target}::{name}{marked}", said.get(name, ""))
        elif summary or word in ("ok", "ignored"):
            results.add(SKIPPED if word == "ignored" else PASSED, f"{target}::{name}{marked}")
    if not summary:
        results.unfinished.append("cargo")


def _mix(name: str, code: str, demands: str) -> str | None:
    if name == "Cargo.toml":  # the code needs its own dependencies
        same = re.findall(_TEST_KEYS, code) == re.findall(_TEST_KEYS, demands)
        return code if same or not (code and demands) else demands
    return swap_blocks(_TEST_MODULE, code, demands) if name.endswith(".rs") else None


SUITE = Suite(
    support="{tests.rs,*_tests.rs}",
    runners=r"cargo (\+\S+ )?(test|nextest)",
    settings={r"cargo": "{Cargo.toml,.cargo/config.toml,{,.}clippy.toml,.config/nextest.toml}"},
    suppression=r"(?m)^#!\[allow\((warnings|clippy::all)\)\]",
    missing_name=r"(?:cannot find [\w ,]+|unresolved imports?|no [\w ]+ named"
    r"|no field|undeclared type) `([\w:]+)`",
    mix=_mix,
)

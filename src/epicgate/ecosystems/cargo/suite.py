"""Names the files that decide what cargo demands."""

import re

from epicgate.ecosystems.suites import Suite, swap_blocks

_TEST_MODULE = r"(?m)^#\[cfg\((?:test|all\(test,.*\))\)\]\s*(?:#\[.*\]\s*)*(?:pub )?mod \w+ *\{"
_TEST_KEYS = (
    r"(?m)^(?:test|doctest|harness|autotests|required-features|default-members) *=.*|^.*\"(?:allow|deny)\".*"
)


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

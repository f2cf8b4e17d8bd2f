"""Reads npm's version ranges, such as `^20.3 || >=22`, which are not those of PEP 440."""

import re
from collections.abc import Callable

_VERSION = re.compile(r"(?<![\d.])(\d+)\.(\d+)(?:\.(\d+))?")


def parse_range(text: str) -> Callable[[str], bool]:
    """Returns a test for versions such as `22.23.0`, or raises ValueError if the range cannot be read."""
    from semantic_version import NpmSpec, Version

    # npm accepts `>= v18`, and people write `>=1, <2`; the parser takes neither.
    tidy = re.sub(r"([<>=~^])\s*v?(?=\d)", r"\1", " ".join(text.replace(",", " ").split())).replace("==", "=")
    try:
        spec = NpmSpec(tidy)
    except (ValueError, AttributeError) as error:
        raise ValueError(f'\'{text}\' is not a version range, such as ">=22.12" or "^20 || >=22"') from error
    return lambda version: bool(spec.match(Version(version)))


def find_version(output: str) -> str | None:
    """Returns the first version in a program's output, as three numbers."""
    found = _VERSION.search(output)
    return ".".join(str(int(part or 0)) for part in found.groups()) if found else None

"""Reads package.json."""

import json
import os
from typing import Any

from epicgate.config.text import read_text
from epicgate.errors import Invalid

_SIZE_LIMIT = 16 << 20


def read_package(folder: str) -> dict[str, Any]:
    """Returns the folder's package.json, or an empty table if it is missing or broken.

    A sibling may have half written it, and then the tools will say so themselves.
    """
    try:
        package = json.loads(read_text(os.path.join(folder, "package.json"), _SIZE_LIMIT))
    except (Invalid, ValueError, RecursionError):
        return {}
    return package if isinstance(package, dict) else {}


def section(table: dict[str, Any], name: str) -> dict[str, Any]:
    """Returns the table under that name, or an empty one if anything else is there."""
    value = table.get(name)
    return value if isinstance(value, dict) else {}


def installed_packages(folder: str) -> dict[str, dict[str, Any]]:
    """Returns the package.json of each direct dependency. It is empty for one that is not installed."""
    package = read_package(folder)
    names = [*section(package, "dependencies"), *section(package, "devDependencies")]
    return {name: read_package(os.path.join(folder, "node_modules", name)) for name in names}

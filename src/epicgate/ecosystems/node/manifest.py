"""Reads package.json, and says what is installed in node_modules, cheaply enough for every run."""

import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from epicgate.config.text import read_text
from epicgate.errors import Invalid

if TYPE_CHECKING:
    from epicgate.state.workspace import Workspace

_SIZE_LIMIT = 16 << 20
# npm, pnpm and Yarn each list the whole install, for every member of a workspace, in one of these.
_RECORDS = (
    "node_modules/.pnpm/lock.yaml",
    "node_modules/.package-lock.json",
    "node_modules/.yarn-integrity",
    "node_modules/.yarn-state.yml",
    ".pnp.cjs",
)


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


def installed(workspace: "Workspace", folder: str, variables: Mapping[str, str] | None) -> dict[str, str]:
    """Returns the version of each direct dependency, and a digest of the rest of the install."""
    full, where = workspace.repo.absolute(folder), f" in {folder}" if folder else ""
    packages = installed_packages(full)
    found = {f"package {name}{where}": str(package.get("version")) for name, package in packages.items()}
    if unrecorded := _unrecorded_install(full):
        found[f"node_modules{where}"] = unrecorded
    records = [os.path.join(folder, name) for name in _RECORDS]
    return found | workspace.scanner.entries(workspace.scanner.stamps(records))


def _unrecorded_install(folder: str) -> str | None:
    """Returns a digest of an install by bun, which keeps no list: every package's manifest stands for it."""
    if not any(os.path.exists(os.path.join(folder, name)) for name in ("bun.lock", "bun.lockb")):
        return None
    import glob
    from hashlib import sha256

    listed = read_package(folder).get("workspaces")
    members = listed.get("packages") if isinstance(listed, dict) else listed
    places = (
        [".", *(each for each in members if isinstance(each, str))] if isinstance(members, list) else ["."]
    )
    patterns = (f"{place}/node_modules/{scope}*/package.json" for place in places for scope in ("", "@*/"))
    paths = sorted(path for pattern in patterns for path in glob.glob(pattern, root_dir=folder))
    found = [
        (path, read_package(os.path.join(folder, os.path.dirname(path))).get("version")) for path in paths
    ]
    store = sorted(glob.glob("node_modules/.bun/*", root_dir=folder))
    return sha256(ascii((found, store)).encode()).hexdigest()

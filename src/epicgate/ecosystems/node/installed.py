"""Says what is installed in node_modules, cheaply enough for every run."""

import os
from hashlib import sha256

from epicgate.ecosystems.node.manifest import installed_packages, read_package

# npm, pnpm and Yarn each list the whole install, for every member of a workspace, in one of these.
_RECORDS = (
    "node_modules/.pnpm/lock.yaml",
    "node_modules/.package-lock.json",
    "node_modules/.yarn-integrity",
    "node_modules/.yarn-state.yml",
    ".pnp.cjs",
)


def direct_dependencies(folder: str) -> dict[str, str]:
    """Returns the installed version of each package that this folder's package.json names."""
    return {name: str(package.get("version")) for name, package in installed_packages(folder).items()}


def install_records(folder: str) -> list[str]:
    """Returns the paths of the files in which a package manager may list what it installed here."""
    return [os.path.join(folder, name) for name in _RECORDS]


def unrecorded_install(folder: str) -> str | None:
    """Returns a digest of an install by bun, which keeps no list: every package's manifest stands for it."""
    if not any(os.path.exists(os.path.join(folder, name)) for name in ("bun.lock", "bun.lockb")):
        return None
    import glob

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

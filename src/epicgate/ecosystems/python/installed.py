"""Finds a project's Python environments, and compares what they hold with its lockfile. Nothing is run."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from epicgate.ecosystems.project import ProjectFiles
    from epicgate.state.workspace import Workspace

_IN_PROJECT = (".venv", "venv")
_LOCKFILES = ("uv.lock", "poetry.lock", "pdm.lock")


def installed(workspace: "Workspace", folder: str, variables: Mapping[str, str] | None) -> dict[str, str]:
    full, where = workspace.repo.absolute(folder), f" in {folder}" if folder else ""
    packages = in_project(full) if variables is None else in_use(full, variables)
    return {f"Python package {name}{where}": version for name, version in packages.items()}


def installed_beside(program: str) -> dict[str, str]:
    packages = packages_under(os.path.dirname(os.path.dirname(program)))
    return {f"Python package {name}": version for name, version in packages.items()}


def packages_under(prefix: str) -> dict[str, str]:
    """Returns the version of each distribution that is installed under this prefix."""
    libraries = os.path.join(prefix, "lib")
    sites = (os.path.join(libraries, name, "site-packages") for name in _names(libraries, "py"))
    folders = (name for site in sites for name in _names(site) if name.endswith(".dist-info"))
    parts = (name.removesuffix(".dist-info").rpartition("-") for name in folders)
    return {normalised(name): version for name, _, version in parts}


def in_project(folder: str) -> dict[str, str]:
    """Returns the packages in the environment that lies in the project's own folder."""
    return next(filter(None, (packages_under(os.path.join(folder, name)) for name in _IN_PROJECT)), {})


def in_use(folder: str, variables: Mapping[str, str]) -> dict[str, str]:
    """Returns the packages that `uv run`, `poetry run` and their like would use in this folder."""
    if chosen := variables.get("UV_PROJECT_ENVIRONMENT"):
        return packages_under(os.path.join(folder, chosen))
    if packages := in_project(folder):
        return packages
    if not os.path.exists(os.path.join(folder, "poetry.lock")):
        return {}
    active = variables.get("VIRTUAL_ENV")  # Poetry prefers it to its own
    prefixes = [active] if active else poetry_environments(folder, variables)
    return {name: version for prefix in prefixes for name, version in packages_under(prefix).items()}


def behind_lockfile(project: "ProjectFiles") -> Iterator[str]:
    """Says of each package that an install would change how it differs from the lockfile."""
    lockfile = next(filter(project.has, _LOCKFILES), None)
    if lockfile is None or not (installed := in_use(project.root, os.environ)):
        return
    locked = _locked_packages(os.path.join(project.root, lockfile))
    # A project's own version may be computed, and its code is read from the tree whatever it says.
    own = [each for each in locked if {"editable", "virtual", "directory"} & set(each.get("source", ()))]
    versions: dict[str, list[str]] = {}
    for package in (each for each in locked if each not in own and "version" in each):
        versions.setdefault(normalised(package["name"]), []).append(package["version"])
    for name in sorted(versions.keys() & installed.keys()):
        if not any(_same_version(installed[name], each) for each in versions[name]):
            yield f"{name} is {installed[name]} ({lockfile} has {versions[name][0]})"
    # Groups, extras and markers are choices, so only what an installed member always needs must be there.
    for member in (each for each in own if normalised(each["name"]) in installed or len(own) == 1):
        for wanted in member.get("dependencies", ()):
            if "marker" not in wanted and normalised(wanted["name"]) in versions.keys() - installed.keys():
                yield f"{wanted['name']} is in {lockfile} and not installed"


def _locked_packages(path: str) -> list[dict[str, Any]]:
    import tomllib

    from epicgate.config.text import no_stream

    try:
        with open(path, "rb", opener=no_stream) as file:
            packages = tomllib.load(file).get("package", [])
    except (OSError, ValueError):  # the package manager will say what is wrong with it
        return []
    return [each for each in packages if isinstance(each, dict) and "name" in each]


def _same_version(installed: str, locked: str) -> bool:
    from packaging.utils import canonicalize_version

    return canonicalize_version(installed) == canonicalize_version(locked)


def poetry_environments(folder: str, variables: Mapping[str, str]) -> list[str]:
    """Poetry names each environment for a hash of the project's path. Asking it would take a second."""
    from base64 import urlsafe_b64encode
    from hashlib import sha256

    caches = "~/Library/Caches" if sys.platform == "darwin" else variables.get("XDG_CACHE_HOME") or "~/.cache"
    cache = variables.get("POETRY_CACHE_DIR") or os.path.expanduser(f"{caches}/pypoetry")
    top = variables.get("POETRY_VIRTUALENVS_PATH") or os.path.join(cache, "virtualenvs")
    hashed = urlsafe_b64encode(sha256(os.fsencode(os.path.realpath(folder))).digest()).decode()[:8]
    return [os.path.join(top, name) for name in sorted(_names(top)) if f"-{hashed}-py" in name]


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _names(folder: str, start: str = "") -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name.startswith(start)]
    except OSError:
        return []

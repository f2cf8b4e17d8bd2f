"""Finds out whether node_modules holds what package.json and the lockfile ask for, running nothing."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from epicgate.config.versions import parse_range
from epicgate.ecosystems.node.managers import manager_of, members_of
from epicgate.ecosystems.node.manifest import section
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.runtime import PackageProblem
from epicgate.wording import some

_KINDS = ("dependencies", "devDependencies")
_LOCKFILES = ("pnpm-lock.yaml", "npm-shrinkwrap.json", "package-lock.json", "yarn.lock", "bun.lock")
_LOCKED_VERSION = {
    "yarn.lock": r'^"?(@?[^@\s"]+)@.*:\r?\n +version:? "?(\d[^\s"]*)',
    "bun.lock": r'^ +"([^"]+)": \["\1@(\d[^"]*)"',
}


class Drift(NamedTuple):
    uninstalled: list[str]  # an install mends these
    unlocked: list[str]  # a frozen install refuses these


class Locked(NamedTuple):
    range: str
    version: str


def drift_of(project: ProjectFiles) -> Drift:
    """Compares what is asked for with what is installed, for a package and its workspace's members."""
    drift = Drift([], [])
    folders = ["", *members_of(project, "")]
    locked = _locked(project, folders)
    for folder in folders:
        # Of a package that is listed twice, pnpm takes the dependency and npm the development one.
        kinds = _KINDS[::-1] if project.has("pnpm-lock.yaml") else _KINDS
        for name, wanted in project.package_table(*kinds, folder=folder).items():
            label = f"{name} in {folder}" if folder else name
            pinned = locked.get((folder, name)) if locked is not None else None
            if (
                locked is not None
                and (pinned is None or pinned.range != wanted)
                and not _overridden(project, name)
            ):
                drift.unlocked.append(label)
            if project.has(".pnp.cjs"):  # no node_modules to look in; yarn itself refuses to run on drift
                continue
            package = next(filter(None, (project.package(place) for place in _places(folder, name))), None)
            version = str((package or {}).get("version", ""))
            if package is None:
                drift.uninstalled.append(f"{label} is not installed")
            elif not _satisfies(version, wanted) and not _overridden(project, name):
                drift.uninstalled.append(f"{label} is {version} (package.json wants {wanted})")
            elif pinned and pinned.version[:1].isdigit() and pinned.version != version:
                drift.uninstalled.append(f"{label} is {version} (the lockfile has {pinned.version})")
    installed = project.yaml("node_modules/.pnpm/lock.yaml") if not drift.uninstalled else {}
    if (
        extra := section(installed, "packages").keys()
        - section(project.yaml("pnpm-lock.yaml"), "packages").keys()
    ):
        drift.uninstalled.append(f"{min(extra)} is installed but not in pnpm-lock.yaml")
    return drift


def package_problems(project: ProjectFiles, folder: str) -> list[PackageProblem]:
    project, manifest = project.within(folder), posixpath.join(folder, "package.json")
    drift, manager = drift_of(project), manager_of(project)
    if drift.unlocked:
        problem = f"The lockfile disagrees with {manifest} about {some(drift.unlocked)}."
        return [
            PackageProblem(problem, f"Update it while no worker is active: {manager.name} install", False)
        ]
    if drift.uninstalled:
        problem = f"The dependencies of {manifest} have drifted: {some(drift.uninstalled, 3)}."
        return [PackageProblem(problem, manager.install, True)]
    return []


def behind_lockfile(project: ProjectFiles) -> list[str]:
    """Says of each package that an install would change how it differs from the lockfile."""
    lockfile = next((name for name in _LOCKFILES if project.has(name)), None)
    if lockfile is None or not project.has("node_modules"):  # then a check that needs them fails by itself
        return []
    return drift_of(project).uninstalled or list(_unlike_lockfile(project, lockfile))


def _unlike_lockfile(project: ProjectFiles, lockfile: str) -> Iterator[str]:
    """Yields what `drift_of` misses: npm's indirect packages, and the versions that Yarn and bun lock."""
    if lockfile.endswith(".json"):
        packages = section(project.json(lockfile), "packages")
        # Code that still imports a package which was dropped from the lockfile would pass only here.
        for place, entry in section(project.json("node_modules/.package-lock.json"), "packages").items():
            fetched = place.startswith("node_modules/") and isinstance(entry, dict) and "version" in entry
            if fetched and packages and place not in packages and project.package(place):
                yield f"{place} is installed but not in {lockfile}"
        for place, entry in packages.items():
            found = project.package(place).get("version") if "node_modules/" in place else None
            if found and isinstance(entry, dict) and entry.get("version", found) != found:
                yield f"{place} is {found} (the lockfile has {entry['version']})"
    elif lockfile in _LOCKED_VERSION:
        versions: dict[str, list[str]] = {}
        for name, version in re.findall(_LOCKED_VERSION[lockfile], project.text(lockfile), re.MULTILINE):
            versions.setdefault(name, []).append(version)
        for name, locked in versions.items():
            found = project.package(f"node_modules/{name}").get("version")
            if found and found not in locked and not any("use.local" in each for each in locked):
                yield f"{name} is {found} (the lockfile has {locked[0]})"


def _places(folder: str, name: str) -> Iterator[str]:
    """Yields the folders in which Node looks for a package, nearest first."""
    yield posixpath.join(folder, "node_modules", name)
    if folder:
        yield from _places(posixpath.dirname(folder), name)


def _satisfies(version: str, wanted: str) -> bool:
    try:
        return wanted in ("", "*") or parse_range(wanted)(version)
    except ValueError:  # a tag, a path or a URL
        return True


def _overridden(project: ProjectFiles, name: str) -> bool:
    package = project.package()
    tables = (package, section(package, "pnpm"), project.yaml("pnpm-workspace.yaml"))
    keys = [key for table in tables for kind in ("overrides", "resolutions") for key in section(table, kind)]
    return any(name in key for key in keys)


def _locked(project: ProjectFiles, folders: list[str]) -> dict[tuple[str, str], Locked] | None:
    """Returns the locked packages by folder and name.

    It returns None unless the lockfile is pnpm's or npm's, in a format since 2023.
    """
    if importers := section(project.yaml("pnpm-lock.yaml"), "importers"):
        return {
            (folder, name): Locked(str(entry.get("specifier")), str(entry.get("version")).partition("(")[0])
            for folder in folders
            for kind in (*_KINDS, "optionalDependencies")
            for name, entry in section(section(importers, folder or "."), kind).items()
            if isinstance(entry, dict)
        }
    if packages := section(project.json("package-lock.json"), "packages"):

        def version(folder: str, name: str) -> str:
            entries = (section(packages, place) for place in _places(folder, name))
            return str(next(filter(None, entries), {}).get("version", ""))

        return {
            (folder, name): Locked(str(wanted), version(folder, name))
            for folder in folders
            for kind in (*_KINDS, "optionalDependencies")
            for name, wanted in section(section(packages, folder), kind).items()
        }
    return None

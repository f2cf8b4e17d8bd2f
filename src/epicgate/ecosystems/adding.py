"""Finds the package manager that a folder belongs to, and says how it adds a dependency."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from epicgate.ecosystems.node.managers import manager_of, top_of
from epicgate.ecosystems.project import ProjectFiles
from epicgate.errors import Invalid, some

_MANIFESTS = (
    "package.json",
    "pyproject.toml",
    "setup.py",
    "requirements.txt",
    "Pipfile",
    "Cargo.toml",
    "go.mod",
)
_LOCK = re.compile(r"\.lockb?$|-lock\.(json|yaml)$")
# By lockfile: the command, and its flags for a dependency of development only.
_PYTHON = {
    "uv.lock": ("uv add", "--dev"),
    "poetry.lock": ("poetry add", "--group dev"),
    "pdm.lock": ("pdm add", "--dev"),
    "Pipfile": ("pipenv install", "--dev"),
}


class Adder(NamedTuple):
    """Says how one package manager adds packages to the project in one folder."""

    manager: str
    folder: str
    words: list[str]  # the packages follow these
    records: bool = True  # pip installs a package, and writes it down nowhere


def adder_for(project: ProjectFiles, cwd: str, manager: str | None, dev: bool) -> Adder:
    """Chooses the nearest project at or above `cwd`, or else the only one. It raises Invalid if in doubt."""
    above = ([up] for up in project.upwards(cwd))
    others: list[Adder] = []
    for folders in (*above, project.outermost(_MANIFESTS)):
        found = [adder for folder in folders for adder in _adders(project, folder, dev)]
        others += found
        found = [adder for adder in found if manager in (None, adder.manager)]
        if len(found) == 1:
            return found[0]
        if found:
            raise Invalid(
                f"The package could be for {some(map(_named, found))}.",
                "Run this in that project's folder, or say which: --manager NAME",
            )
    if others:
        known = some(dict.fromkeys(map(_named, others)))
        raise Invalid(f"No project here uses {manager}.", f"Leave --manager out, or choose from: {known}")
    raise Invalid(
        "There is no package.json, pyproject.toml, requirements.txt, Cargo.toml or go.mod here or above.",
        "Run this in the folder of the project that needs the package.",
    )


def is_manifest(path: str) -> bool:
    """Says whether a package manager may write this file."""
    name = posixpath.basename(path)
    return name in (*_MANIFESTS, "go.sum", "pnpm-workspace.yaml", "requirements-dev.txt") or bool(
        _LOCK.search(name)
    )


def _named(adder: Adder) -> str:
    return f"{adder.manager} in {adder.folder or '.'}"


def _adders(project: ProjectFiles, folder: str, dev: bool) -> Iterator[Adder]:
    here = project.within(folder)
    if here.has("package.json"):
        yield _node(project, folder, dev)
    if python := _python(project, folder, dev):
        yield python
    if here.has("Cargo.toml"):
        yield Adder("cargo", folder, ["cargo", "add", *["--dev"] * dev])
    if here.has("go.mod"):
        yield Adder("go", folder, ["go", "get"])


def _node(project: ProjectFiles, folder: str, dev: bool) -> Adder:
    top = top_of(project, folder)
    manager = manager_of(project.within(top))
    words = [manager.name, "install" if manager.name == "npm" else "add", *["-D"] * dev]
    # These two refuse to add to a workspace's own package.json unless they are told to.
    if manager.name == "pnpm" and folder == top and project.within(top).members():
        words.append("--workspace-root")
    if manager.name == "yarn" and folder == top and not manager.execute:
        words.append("--ignore-workspace-root-check")
    return Adder(manager.name, folder, words)


def _python(project: ProjectFiles, folder: str, dev: bool) -> Adder | None:
    here = project.within(folder)
    manifest = here.toml("pyproject.toml")
    tools = manifest.get("tool", {})
    # A pyproject.toml that only configures tools makes no project.
    declared = manifest.keys() & {"project", "build-system", "dependency-groups"} or "poetry" in tools
    if not (declared or here.has("setup.py", "requirements.txt", "Pipfile")):
        return None
    for lockfile, (command, flags) in _PYTHON.items():
        name = command.split()[0]
        if project.nearest(folder, lockfile) is not None or name in tools:
            return Adder(name, folder, [*command.split(), *flags.split() * dev])
    pythons = (
        posixpath.join(up, venv, "bin/python") for up in project.upwards(folder) for venv in (".venv", "venv")
    )
    python = next(filter(project.has, pythons), posixpath.join(folder, ".venv/bin/python"))
    words = [posixpath.join(".", posixpath.relpath(python, folder or ".")), "-m", "pip", "install"]
    return Adder("pip", folder, words, records=False)

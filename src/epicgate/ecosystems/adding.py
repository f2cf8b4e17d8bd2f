"""Finds the package manager that a folder belongs to, and says how it adds a dependency."""

import posixpath
from typing import NamedTuple

from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.project import ProjectFiles
from epicgate.errors import Invalid
from epicgate.wording import some


class Adder(NamedTuple):
    """How one package manager adds packages to the project in one folder."""

    manager: str
    folder: str
    words: list[str]  # the packages follow these
    records: bool = True  # pip installs a package, and writes it down nowhere


def adder_for(project: ProjectFiles, cwd: str, manager: str | None, dev: bool) -> Adder:
    """Chooses the nearest project at or above `cwd`, or else the only one. It raises Invalid if in doubt."""
    above = ([up] for up in project.upwards(cwd))
    manifests = tuple(name for each in ecosystems() for name in each.manifests)
    others: list[Adder] = []
    for folders in (*above, project.outermost(manifests)):
        adders = (each.adder(project, folder, dev) for folder in folders for each in ecosystems())
        found = list(filter(None, adders))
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
    return any(posixpath.basename(path) in (*each.manifests, *each.lockfiles) for each in ecosystems())


def _named(adder: Adder) -> str:
    return f"{adder.manager} in {adder.folder or '.'}"

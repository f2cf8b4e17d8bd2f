"""Finds the packages that a project no longer requires, but that are still installed and in use."""

import os
import re
import shutil
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from glob import glob
from importlib.metadata import Distribution, distributions

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion

from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.python.installed import in_use, normalised, packages_under, poetry_environments

_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|Pipfile|[^/]*requirements([^/]*|/[^/]+)\.(txt|in))$"
)
_NAME = r"[A-Za-z0-9][\w.-]*"


def removed_but_used(project: ProjectFiles, former: Mapping[str, str], commands: str) -> Iterator[str]:
    changed = list(filter(_MANIFEST.search, former))
    removed = {name for path in changed for name in _named(path, former[path])}
    yield from _replaced_versions(project, {path: former[path] for path in changed})
    if not removed:
        return
    kept = {
        name for path in filter(_MANIFEST.search, project.files) for name in _named(path, project.text(path))
    }
    installed = _installed(project.root, changed) if removed - kept else {}
    needed = [*kept]
    for name in needed:  # with all that they bring in, extras too
        requires = installed[name].requires if name in installed else None
        needed += {normalised(re.split(r"[^\w.-]", each)[0]) for each in requires or ()}.difference(needed)
    for name in sorted(removed.difference(needed).intersection(installed)):
        if user := _user(installed[name], project, commands):
            yield f"{name}, which {user}"


def _replaced_versions(project: ProjectFiles, former: Mapping[str, str]) -> Iterator[str]:
    """Yields the installed versions that a changed requirement rules out."""
    for path, text in former.items():
        lines = _requirements if path.endswith(".toml") else str.splitlines
        folder = os.path.dirname(f"{project.root}/{path}")
        installed = in_use(folder, os.environ) or in_use(project.root, os.environ)
        installed = installed or packages_under(os.environ.get("VIRTUAL_ENV") or f"{folder}/.venv")
        for line in sorted(set(lines(project.text(path))).difference(lines(text))):
            with suppress(InvalidRequirement, InvalidVersion):
                wanted = Requirement(re.split(r"\s+(#|\\|--)", line)[0])
                version = installed.get(normalised(wanted.name))
                # A marker is about the project's Python, which may not be ours.
                if version and not wanted.marker and not wanted.specifier.contains(version, prereleases=True):
                    yield f"{wanted.name} {version}, which is still installed"


def _named(path: str, text: str) -> set[str]:
    """Returns the packages that a manifest may name. Other words do no harm: none is installed."""
    text = re.sub(r"(?m)(^|\s)#(?!egg=).*", "", text)
    if path.endswith(".toml"):
        text = "\n".join(_requirements(text))
    return set(map(normalised, re.findall(rf"""(?m)(?:^\s*|["']|egg=|=\s+)({_NAME})""", text)))


def _requirements(pyproject: str) -> Iterator[str]:
    """Yields the project's name, and every string or key under a table or key of dependencies."""
    try:
        items: list[tuple[str, object]] = [("", tomllib.loads(pyproject))]
    except ValueError:
        return
    for place, value in items:
        if isinstance(value, dict):
            items += ((f"{place}.{key}", each) for key, each in value.items())
            yield from value if place.endswith("dependencies") else ()
        elif isinstance(value, list):
            items += ((place, each) for each in value)
        elif isinstance(value, str) and re.search(r"dependenc|requires|deps|(project|poetry)\.name$", place):
            yield value


def _installed(root: str, manifests: list[str]) -> dict[str, Distribution]:
    python = shutil.which("python") or shutil.which("python3") or ""
    prefixes = [os.environ.get("VIRTUAL_ENV"), os.path.dirname(os.path.dirname(python))]
    for folder in {root, *(os.path.dirname(f"{root}/{path}") for path in manifests)}:
        prefixes += [f"{folder}/.venv", f"{folder}/venv", *poetry_environments(folder, os.environ)]
    sites = [
        f"{top}/{site}" for top in prefixes if top for site in glob("lib/py*/site-packages", root_dir=top)
    ]
    return {normalised(each.name): each for each in distributions(path=sites) if each.name}


def _user(package: Distribution, project: ProjectFiles, commands: str) -> str:
    """Says what still uses the package. It is empty if nothing is known to."""
    if package.entry_points.select(group="pytest11"):
        return "pytest still loads"
    tops = {path.parts[0].partition(".")[0] for path in package.files or () if path.suffix in (".py", ".so")}
    programs = [each.name for each in package.entry_points.select(group="console_scripts")]
    if set(commands.split()) & {normalised(package.name), *programs}:
        return "a check still runs"
    modules = "|".join(filter(str.isidentifier, tops)) or "(?!)"
    imports = re.compile(
        rf"""(?m)(^\s*(from |import ([\w., ]+, *)?)|import(_module|__)\(["'])({modules})\b"""
    )
    sources = (path for path in project.files if path.endswith(".py"))
    return next((f"{path} still imports" for path in sources if imports.search(project.text(path))), "")

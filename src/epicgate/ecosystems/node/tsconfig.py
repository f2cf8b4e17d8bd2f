"""Reads which files a tsconfig names, so that init has each one type-checked, and only once."""

import posixpath
import re
from typing import Any

from epicgate.config.globs import BadGlob
from epicgate.ecosystems.node.manifest import section
from epicgate.ecosystems.project import ProjectFiles

TYPED = "**/*.{ts,tsx,mts,cts}"


def options_of(project: ProjectFiles, path: str) -> dict[str, Any]:
    chain = reversed(_chain(project, path))
    return {key: value for _, each in chain for key, value in section(each, "compilerOptions").items()}


def has_references(project: ProjectFiles, path: str) -> bool:
    return bool(project.json(path, comments=True).get("references"))


def settings_of(project: ProjectFiles, path: str) -> list[str]:
    """Returns the tsconfig, and those in the repository that it extends."""
    return [file for file, _ in _chain(project, path) if file in project.files]


def named_files(project: ProjectFiles, path: str) -> set[str]:
    """Returns the TypeScript files that the tsconfig names itself. What they import is checked too."""
    chain = _chain(project, path)

    def listed(key: str) -> list[str] | None:
        for file, config in chain:
            if isinstance(config.get(key), list):
                folder = posixpath.dirname(file)
                joined = (posixpath.normpath(posixpath.join(folder, str(each))) for each in config[key])
                return [each for each in joined if not re.match(r"/|\.\.", each)]
        return None

    files, include = listed("files"), listed("include")
    if files is None and include is None:
        include = [posixpath.dirname(path) or "."]
    try:
        patterns = [*(include or []), *(f"!{each}" for each in listed("exclude") or [])]
        found = {*project.matching(*patterns), *(files or [])}
    except BadGlob:
        return set()
    return found.intersection(project.matching(TYPED))


def _chain(project: ProjectFiles, path: str, seen: tuple[str, ...] = ()) -> list[tuple[str, dict[str, Any]]]:
    """Returns the tsconfig, and then each that it extends by a relative path."""
    config = project.json(path, comments=True)
    bases = config.get("extends", [])
    chain = [(path, config)]
    for base in reversed(bases if isinstance(bases, list) else [bases]):
        file = posixpath.normpath(posixpath.join(posixpath.dirname(path), str(base).removesuffix(".json")))
        if str(base).startswith(".") and f"{file}.json" not in (*seen, path):
            chain += _chain(project, f"{file}.json", (*seen, path))
    return chain

"""Finds the packages that a project no longer requires, but that are still installed and in use."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping

from epicgate.ecosystems.node import ECOSYSTEM
from epicgate.ecosystems.project import ProjectFiles


def removed_but_used(project: ProjectFiles, former: Mapping[str, str], commands: str) -> Iterator[str]:
    changed = [path for path in former if posixpath.basename(path) == "package.json"]
    manifests = project.text(*project.matching("**/package.json")) if changed else ""
    # A lockfile that was brought up to date and still has it shows that another package brings it in.
    locked = project.text(*(path for path in former if posixpath.basename(path) in ECOSYSTEM.lockfiles))
    for path in changed:
        for name in _required(former[path]):
            quoted = re.escape(name)
            if re.search(rf'"{quoted}"\s*:\s*"|"name"\s*:\s*"{quoted}"', manifests):
                continue
            is_installed = project.nearest(posixpath.dirname(path), f"node_modules/{name}") is not None
            if not is_installed or re.search(rf"""(?m)(node_modules/|^\s*["']?/?){quoted}["@]""", locked):
                continue
            imports = re.compile(rf"""\b(from|import|require)\s*\(?\s*["']{quoted}["'/]""")
            sources = (
                each for each in project.matching(ECOSYSTEM.sources) if imports.search(project.text(each))
            )
            if user := next(sources, None):
                yield f"{name}, which {user} still imports"
            elif name in commands.split():
                yield f"{name}, which a check still runs"


def _required(manifest: str) -> list[str]:
    try:
        tables = json.loads(manifest)
        return [name for key in tables if key.lower().endswith("dependencies") for name in tables[key]]
    except (ValueError, TypeError, AttributeError):
        return []

"""Follows a package manager's command to the scripts that it runs, in one package or in several."""

import os
import posixpath
import re
from fnmatch import fnmatchcase

from epicgate.ecosystems.node.builds import dependencies_first
from epicgate.ecosystems.node.managers import manager_of, members_of, top_of
from epicgate.ecosystems.node.scripts import PACKAGE_MANAGERS, expand
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.protocol import RUN_SCRIPT
from epicgate.ecosystems.steps import (
    ProjectCall,
    without,
)
from epicgate.shell.arguments import Arguments

_FILTERS = "-F --filter --workspace --scope --include"
_EVERY_MEMBER = ("-r", "--recursive", "--workspaces", "-ws", "workspaces", "recursive")
_VALUED = "--concurrency --workspace-concurrency --exclude --jobs --reporter --cache-dir --root-turbo-json"
_ORCHESTRATORS = ("turbo", "lerna", "nx")


def unfold(project: ProjectFiles, command: ProjectCall) -> list[ProjectCall] | None:
    if spread := _in_members(project, command):
        return spread
    here = os.path.join(project.root, command.cwd)
    step = expand(command.words, lambda folder: os.path.normpath(os.path.join(here, folder)))
    if step is None or step.words[:2] != RUN_SCRIPT:
        return None
    placed, name = command.within(os.path.relpath(step.cwd, here)), step.words[2]
    manager = manager_of(project.within(top_of(project, placed.cwd))).name
    if step.runs and isinstance(body := step.runs[0], str):
        scripts = project.package_table("scripts", folder=placed.cwd)
        before, after = (
            [placed.running(manager, "run", hook)] if hook in scripts else []
            for hook in (f"pre{name}", f"post{name}")
        )
        return [*before, placed.script(body, name), *after]
    return [
        placed.running(manager, "run", each) for each in _matching_scripts(project, placed.cwd, name)
    ] or None


def _matching_scripts(project: ProjectFiles, cwd: str, name: str) -> list[str]:
    """pnpm takes a /regex/ for the name of a script."""
    scripts = project.package_table("scripts", folder=cwd) if re.fullmatch("/.+/", name) else {}
    try:
        return [script for script in scripts if re.search(name[1:-1], script)]
    except re.error:
        return []


def _in_members(project: ProjectFiles, call: ProjectCall) -> list[ProjectCall]:
    """Returns each member's share of a command that runs in several, if it is such a command."""
    program, *rest = call.words
    if program not in (*PACKAGE_MANAGERS, *_ORCHESTRATORS):
        return []
    if program == "yarn" and rest[:1] == ["workspace"]:
        rest = ["--filter", *rest[1:]]
    rest = ["--workspace" if word == "-w" and program == "npm" else word for word in rest]
    valued = f"{_FILTERS} -t --target --targets {_VALUED}"
    given = Arguments(without(rest, "-ws"), valued)
    filters = given.values(_FILTERS)
    if not (
        filters
        or program in _ORCHESTRATORS
        or set(_EVERY_MEMBER) & {*rest[: given.dashes and rest.index("--")]}
    ):
        return []
    top = top_of(project, call.cwd)
    manager = manager_of(project.within(top)).name
    words = [
        w for w in given.operands[: given.dashes] if w not in (*_EVERY_MEMBER, "foreach", "run", "run-many")
    ]
    words += [name for value in given.values("-t --target --targets") for name in value.split(",")]
    members = [
        member
        for member in dependencies_first(project, members_of(project, top))
        if _is_chosen(project, top, member, filters)
    ]
    if words[:1] == ["exec"] and "exec" in rest:
        inner = call.running(*(word for word in rest[rest.index("exec") + 1 :] if word != "--"))
        return [inner._replace(cwd=member) for member in members]
    names = words if program in _ORCHESTRATORS else words[:1]
    passed = [] if program in _ORCHESTRATORS else words[1:]
    if given.dashes is not None:
        passed += ["--", *given.operands[given.dashes :]]
    return [
        call.running(manager, "run", name, *passed)._replace(cwd=member)
        for name in names
        for member in members
        if name in project.package_table("scripts", folder=member)
    ]


def _is_chosen(project: ProjectFiles, top: str, member: str, filters: list[str]) -> bool:
    name = str(project.package(member).get("name", ""))
    spellings = (name, name.rpartition("/")[2], posixpath.relpath(member, top or "."))

    def matches(pattern: str) -> bool:
        plain = pattern.removeprefix("!").replace("...", "").strip("{}^").removeprefix("./").rstrip("/")
        return any(fnmatchcase(each, plain) or fnmatchcase(each, f"{plain}/*") for each in spellings)

    wanted = [each for each in filters if not each.startswith("!")]
    refused = any(matches(each) for each in filters if each.startswith("!"))
    return not refused and (not wanted or any(map(matches, wanted)))

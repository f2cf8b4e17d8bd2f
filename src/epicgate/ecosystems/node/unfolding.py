"""Follows a package manager's command to the scripts that it runs, in one package or in several."""

import os
import posixpath
import re
import shlex
from fnmatch import fnmatchcase

from epicgate.ecosystems.lines import ProjectCall, commands_in, without
from epicgate.ecosystems.node.builds import dependencies_first
from epicgate.ecosystems.node.managers import manager_of, members_of, top_of
from epicgate.ecosystems.node.scripts import PACKAGE_MANAGERS, expand
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.protocol import RUN_SCRIPT
from epicgate.ecosystems.steps import LeftOut, Unfolded
from epicgate.shell.arguments import Arguments

_FILTERS = "-F --filter --workspace --scope --include"
_EVERY_MEMBER = ("-r", "--recursive", "--workspaces", "-ws", "workspaces", "recursive")
_ORCHESTRATORS = ("turbo", "lerna", "nx")


def unfold(project: ProjectFiles, call: ProjectCall) -> Unfolded | LeftOut | None:
    program, *rest = call.words
    if program in ("cross-env", "env"):
        return Unfolded(list(commands_in(call._replace(text=call.text.partition(" ")[2]))))
    if program in ("npx", "bunx", "pnpx"):
        return _program(call, Arguments(rest, "-p --package", until_operand=True).operands)
    if (spread := _in_members(project, call)) is not None:
        return spread
    here = os.path.join(project.root, call.cwd)
    step = expand(call.words, lambda folder: os.path.normpath(os.path.join(here, folder)))
    if step is None:
        return None
    placed = call.within(os.path.relpath(step.cwd, here))
    manager = manager_of(project.within(top_of(project, placed.cwd))).name
    if step.words[:2] == RUN_SCRIPT and step.runs and isinstance(step.runs[0], str):
        return _script(project, placed, step.words[2], step.runs[0], manager)
    if step.words[:2] == RUN_SCRIPT and (names := _matching_scripts(project, placed.cwd, step.words[2])):
        return Unfolded([placed.running(manager, "run", name) for name in names])
    if step.words[:2] == RUN_SCRIPT and not step.runs:
        missing = LeftOut(call.text, "package.json has no such script")
        return Unfolded([]) if "--if-present" in rest else missing
    if not step.runs:  # the manager's own command, such as an install
        return LeftOut(call.text, "it needs the network") if "audit" in rest else Unfolded([], usable=False)
    if step.runs[0][:2] == RUN_SCRIPT:
        return Unfolded([placed.running(manager, *run[1:]) for run in step.runs])
    run = step.runs[0]
    return _program(placed, shlex.split(run) if isinstance(run, str) else [w for w in run if w != "-T"])


def _matching_scripts(project: ProjectFiles, cwd: str, name: str) -> list[str]:
    """pnpm takes a /regex/ for the name of a script."""
    scripts = project.package_table("scripts", folder=cwd) if re.fullmatch("/.+/", name) else {}
    try:
        return [script for script in scripts if re.search(name[1:-1], script)]
    except re.error:
        return []


def _program(call: ProjectCall, words: list[str]) -> Unfolded:
    if not words:
        return Unfolded([])
    name = re.sub(r"(?<=.)@.*", "", words[0]).replace("@biomejs/", "")
    # The name marks it as a dependency's program, which a bare word in a workflow is not.
    return Unfolded([call.running(name, *words[1:])._replace(name=call.name or name)])


def _script(
    project: ProjectFiles, call: ProjectCall, name: str, body: str, manager: str
) -> Unfolded | LeftOut:
    if "no test specified" in body:
        return Unfolded([], usable=False)
    scripts = project.package_table("scripts", folder=call.cwd)
    before, after = (
        [call.running(manager, "run", hook)] if hook in scripts else []
        for hook in (f"pre{name}", f"post{name}")
    )
    return Unfolded([*before, *commands_in(call._replace(text=body, name=name)), *after])


def _in_members(project: ProjectFiles, call: ProjectCall) -> Unfolded | None:
    """Returns each member's share of a command that runs in several, or None for any other command."""
    program, *rest = call.words
    if program not in (*PACKAGE_MANAGERS, *_ORCHESTRATORS):
        return None
    if program == "yarn" and rest[:1] == ["workspace"]:
        rest = ["--filter", *rest[1:]]
    rest = ["--workspace" if word == "-w" and program == "npm" else word for word in rest]
    valued = f"{_FILTERS} --concurrency --workspace-concurrency --exclude --jobs --reporter --cache-dir"
    given = Arguments(without(rest, "-ws"), valued)
    filters = given.values(_FILTERS)
    if not (
        filters
        or program in _ORCHESTRATORS
        or set(_EVERY_MEMBER) & {*rest[: given.dashes and rest.index("--")]}
    ):
        return None
    top = top_of(project, call.cwd)
    manager = manager_of(project.within(top)).name
    words = [
        w for w in given.operands[: given.dashes] if w not in (*_EVERY_MEMBER, "foreach", "run", "run-many")
    ]
    words += given.values("--target --targets")
    members = [
        member
        for member in dependencies_first(project, members_of(project, top))
        if _is_chosen(project, top, member, filters)
    ]
    if words[:1] == ["exec"] and "exec" in rest:
        inner = call.running(*(word for word in rest[rest.index("exec") + 1 :] if word != "--"))
        return Unfolded([inner._replace(cwd=member, name=call.name or "exec") for member in members])
    if words[:1] in (["install"], ["ci"], ["i"], ["add"], ["focus"]):
        return Unfolded([], usable=False)
    names = words if program in _ORCHESTRATORS else words[:1]
    passed = [] if program in _ORCHESTRATORS else words[1:]
    calls = [
        call.running(manager, "run", name, *passed)._replace(cwd=member)
        for name in names
        for member in members
        if name in project.package_table("scripts", folder=member)
    ]
    return Unfolded(calls) if calls or program not in _ORCHESTRATORS else None


def _is_chosen(project: ProjectFiles, top: str, member: str, filters: list[str]) -> bool:
    name = str(project.package(member).get("name", ""))
    spellings = (name, name.rpartition("/")[2], posixpath.relpath(member, top or "."))

    def matches(pattern: str) -> bool:
        plain = pattern.removeprefix("!").replace("...", "").strip("{}^").removeprefix("./").rstrip("/")
        return any(fnmatchcase(each, plain) or fnmatchcase(each, f"{plain}/*") for each in spellings)

    wanted = [each for each in filters if not each.startswith("!")]
    refused = any(matches(each) for each in filters if each.startswith("!"))
    return not refused and (not wanted or any(map(matches, wanted)))

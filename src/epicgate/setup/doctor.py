"""Looks for all that would stop a command, or make its answer mean less. Runs no check."""

import os
import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from epicgate.agents.diagnosis import agent_findings
from epicgate.checks.formatters import formatters_in_use, ignore_problems
from epicgate.checks.toolchain import Toolchain
from epicgate.config.commands import Run
from epicgate.config.versions import find_version, parse_range
from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.commands import missing_scripts
from epicgate.ecosystems.project import ProjectFiles
from epicgate.errors import GateError
from epicgate.setup import gaps
from epicgate.setup.findings import Finding, FindingStatus, error_on
from epicgate.setup.tasks_file import tasks_file, tasks_problem
from epicgate.state.workspace import Workspace
from epicgate.tree.listing import ignoring_file, listed_files, tracked_files
from epicgate.wording import count, some

_OLDEST_GIT = "2.31"


class CommandUse(NamedTuple):
    """Describes one command in epic.toml, and what it is for."""

    purpose: str
    run: Run
    cwd: str
    env: dict[str, str]


def examine(workspace: Workspace) -> list[Finding]:
    """Returns the findings on every topic. An error in one topic does not hide the others.

    A bad epic.toml is raised instead, since most topics depend on it.
    """
    workspace.require_config()
    findings: list[Finding] = []
    for topic, part in {
        "git": _git,
        "config": _config,
        "state": _state,
        "tasks": _tasks,
        "packages": _packages,
        "tools": _tools,
        "ignores": _ignores,
        "agents": _agents,
        "ci": _left_to_ci,
    }.items():
        try:
            findings += part(workspace)
        except GateError as error:
            findings.append(error_on(topic if topic in ("git", "state") else "tools", error))
    # One cause, such as an old Node, stops several parts.
    return list({finding.message: finding for finding in findings}.values())


def _git(workspace: Workspace) -> Iterator[Finding]:
    version = find_version(workspace.repo.git_version()) or "0.0.0"
    if parse_range(f">={_OLDEST_GIT}")(version):
        yield Finding("git", FindingStatus.OK, version)
    else:
        yield Finding(
            "git", FindingStatus.ERROR, f"git {version} is too old.", f"Install git {_OLDEST_GIT} or later."
        )
    listed_files(workspace.repo)  # raises if the index is damaged


def _config(workspace: Workspace) -> Iterator[Finding]:
    config, files = workspace.config, listed_files(workspace.repo)
    sizes = f"{count(len(config.checks), 'check')}, {count(len(config.boundary.steps), 'boundary step')}"
    yield from list(gaps.idle_settings(workspace)) or [Finding("config", FindingStatus.OK, sizes)]
    covered = Finding("patterns", FindingStatus.OK, gaps.coverage(config, files))
    yield from list(gaps.idle_patterns(workspace, files)) or [covered]


def _state(workspace: Workspace) -> Iterator[Finding]:
    repo, path = workspace.repo, workspace.state.path
    inside = repo.relative(path, "")
    in_tree = inside and ".git" not in inside.split("/")
    if in_tree and (tracked := [file for file in tracked_files(repo) if file.startswith(f"{inside}/")]):
        problem = f"The state folder {inside} holds files that git tracks: {some(tracked, 3)}."
        yield Finding(
            "config", FindingStatus.ERROR, problem, "Give `state` a folder of its own, which git ignores."
        )
    # A formatter may read no nested .gitignore, so the folder's own is not enough.
    elif in_tree and ignoring_file(repo, f"{inside}/x") != ".gitignore":
        problem = f"The state folder {inside} is inside the tree, and the root .gitignore does not name it."
        yield Finding("state", FindingStatus.WARNING, problem, f"Add to .gitignore: /{inside}/")
    nearest = path
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK):
        raise workspace.state.unwritable(OSError(0, f"{nearest} is not a writable folder"))
    if workspace.db.exists():
        workspace.db.check()
    yield Finding("state", FindingStatus.OK, inside or path)


def _tasks(workspace: Workspace) -> Iterator[Finding]:
    if unloaded := tasks_problem(workspace.repo):
        yield Finding("tasks", FindingStatus.WARNING, *unloaded)
    elif (name := tasks_file(workspace.repo)) is None:
        yield Finding("tasks", FindingStatus.OK, "there is no tasks.py, so use `epicgate` in place of `inv`")
    elif not ignoring_file(workspace.repo, "__pycache__/tasks.pyc"):
        problem = "git does not ignore __pycache__, which `inv` writes, so it will count as a change."
        yield Finding("tasks", FindingStatus.WARNING, problem, "Add to .gitignore: __pycache__/")
    else:
        yield Finding("tasks", FindingStatus.OK, f"{name} loads epicgate")


def _tools(workspace: Workspace) -> Iterator[Finding]:
    toolchain, uses = Toolchain(workspace), _uses(workspace)
    problems: dict[str, Finding] = {}
    for use in uses:
        try:
            tools = toolchain.tools(use.run, use.cwd, use.env, use.purpose)
            for name, version in filter(None, (each.describe(tools) for each in toolchain.runtimes)):
                yield Finding(name, FindingStatus.OK, version)
            toolchain.argv(use.run)
        except GateError as error:
            problems.setdefault(error.message.removeprefix(use.purpose), error_on("tools", error))
        for script in missing_scripts(workspace.repo.root, use.cwd, use.run):
            problem = f"{use.purpose} runs the script '{script}', which package.json does not have."
            problems[problem] = Finding(
                "config", FindingStatus.ERROR, problem, "Add the script, or mend epic.toml."
            )
    yield from problems.values() or [
        Finding("tools", FindingStatus.OK, f"found for {count(len(uses), 'command')}")
    ]


def _packages(workspace: Workspace) -> Iterator[Finding]:
    tree = ProjectFiles(workspace.repo.root, listed_files(workspace.repo))
    places = {use.cwd for use in _uses(workspace)}
    install = workspace.config.epic.install and workspace.line("install", "--reason", "dependencies drifted")
    for ecosystem in ecosystems():
        for folder in ecosystem.projects(tree):
            is_used = not folder or any(f"{place}/".startswith(f"{folder}/") for place in places)
            problems = ecosystem.package_problems(tree, folder) if is_used else None
            for message, mend, by_install in problems or ():
                yield Finding("packages", FindingStatus.ERROR, message, (by_install and install) or mend)
            if problems == []:
                manifest = posixpath.join(folder, ecosystem.manifests[0])
                yield Finding("packages", FindingStatus.OK, f"what {manifest} asks for is installed")


def _ignores(workspace: Workspace) -> Iterator[Finding]:
    if problems := ignore_problems(workspace, workspace.scanner.scan()):
        yield from (
            Finding("ignores", FindingStatus.ERROR, problem.message, problem.mend) for problem in problems
        )
    elif workspace.config.generated.paths and (formatter := formatters_in_use(workspace)):
        yield Finding(
            "ignores", FindingStatus.OK, f"{formatter} skips all that is generated, and no source with it"
        )


def _agents(workspace: Workspace) -> Iterator[Finding]:
    for message, step in agent_findings(workspace):
        yield Finding("agents", FindingStatus.WARNING if step else FindingStatus.OK, message, step)


def _left_to_ci(workspace: Workspace) -> Iterator[Finding]:
    if left := workspace.config.boundary.left_to_ci:
        lines = (f"| {line}" for each in left for line in each.split("\n"))
        yield Finding("ci", FindingStatus.OK, "\n".join(["Left to CI, and so no part of a seal:", *lines]))


def _uses(workspace: Workspace) -> list[CommandUse]:
    config = workspace.config
    others = {"The install": config.epic.install}
    for name, resource in config.resources.items():
        others |= {f"The dump of {name}": resource.dump, f"The recovery of {name}": resource.recover}
    return [
        *(
            CommandUse(f"The check {name}", check.run, check.cwd, check.env)
            for name, check in config.checks.items()
        ),
        *(
            CommandUse(f"The check {name}", check.narrow, check.cwd, check.env)
            for name, check in config.checks.items()
            if check.narrow
        ),
        *(CommandUse(purpose, run, "", {}) for purpose, run in others.items() if run),
    ]

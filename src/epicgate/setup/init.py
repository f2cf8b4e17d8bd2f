"""Sets a repository up. No file of the project is ever overwritten."""

import os
import posixpath
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from epicgate.agents.diagnosis import steps_left
from epicgate.agents.install import install_agent
from epicgate.agents.profiles import AGENTS, PROFILES
from epicgate.checks.toolchain import Toolchain
from epicgate.config.globs import Globs
from epicgate.config.schema import schema_text
from epicgate.config.source import FILE_NAME
from epicgate.ecosystems import check_environment
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import Recipe
from epicgate.errors import GateError, Invalid, did_you_mean
from epicgate.setup.presets import check_preset, recipe_for
from epicgate.setup.render import render
from epicgate.setup.shared_paths import propose_shared
from epicgate.setup.tasks_file import TASKS, UNTYPED_TASKS, tasks_file, tasks_problem
from epicgate.state.workspace import Workspace
from epicgate.system.asking import NoAnswer, ask
from epicgate.tree.content import FILE
from epicgate.tree.files import replace_file
from epicgate.tree.listing import exclude_locally, ignored, listed_files

_SCHEMA = "epic.schema.json"
_SECONDS = 60  # for a formatter


class WrittenStatus(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"  # it already says what init would write
    KEPT = "kept"  # it is the project's own, so init leaves it alone


class Written(NamedTuple):
    path: str
    status: WrittenStatus


class Initialised(NamedTuple):
    files: list[Written]
    recipe: Recipe | None  # None if there was an epic.toml already
    warnings: list[str]


def initialise_with(workspace: Workspace, preset: str | None, agents: list[str]) -> Initialised:
    """Writes epic.toml and tasks.py if they are missing, and then sets up each of the agents."""
    _check_agents(agents)
    check_preset(preset)
    done = _set_up_project(workspace, preset)
    statuses = dict(done.files)
    for name in agents:
        for path, status in install_agent(workspace, name):
            # Several agents may need one file; the first change to it is the one to report.
            if statuses.get(path) not in (WrittenStatus.CREATED, WrittenStatus.UPDATED):
                statuses[path] = WrittenStatus(status)
    if created := [path for path, status in statuses.items() if status == WrittenStatus.CREATED]:
        _tidy(workspace, done.recipe or recipe_for(_project(workspace), None), created)
    left = [
        " ".join(step) for name in dict.fromkeys(agents) for step in steps_left(workspace, PROFILES[name])
    ]
    return done._replace(files=[Written(*file) for file in statuses.items()], warnings=done.warnings + left)


def _project(workspace: Workspace) -> ProjectFiles:
    return ProjectFiles(workspace.repo.root, listed_files(workspace.repo))


def _check_agents(names: list[str]) -> None:
    for name in names:
        if name not in AGENTS:
            raise Invalid(
                f"There is no agent '{name}'.{did_you_mean(name, AGENTS)}",
                f"Choose from: {', '.join(AGENTS)}",
            )


def _set_up_project(workspace: Workspace, preset: str | None) -> Initialised:
    repo = workspace.repo
    schema = _write_schema(workspace)
    recipe = None
    if not os.path.lexists(repo.absolute(FILE_NAME)):
        recipe = recipe_for(project := _project(workspace), preset)
        owned_by_tools = Globs(recipe.generated) + Globs(recipe.storage)
        recipe.shared += propose_shared(
            repo, [path for path in project.files if not owned_by_tools.matches(path)]
        )
        if not _create(repo.absolute(FILE_NAME), render(recipe, schema)):
            recipe = None
    files = [Written(FILE_NAME, WrittenStatus.CREATED if recipe else WrittenStatus.KEPT)]
    warnings = list(recipe.notes) if recipe else []
    if preset and not recipe:
        warnings.append(f"The preset was not applied. To start again from it, move {FILE_NAME} away first.")

    existing = tasks_file(repo)
    # The project's own type checker or linter will read tasks.py if it has other Python files.
    is_python = bool(_project(workspace).matching("**/*.py", "pyproject.toml"))
    created = existing is None and _create(repo.absolute("tasks.py"), UNTYPED_TASKS if is_python else TASKS)
    files.append(Written(existing or "tasks.py", WrittenStatus.CREATED if created else WrittenStatus.KEPT))
    if problem := tasks_problem(repo):
        warnings.append(" ".join(problem))
    # inv compiles tasks.py, and the result would count as a changed file.
    if not ignored(repo, ["__pycache__/tasks.pyc"]):
        with suppress(OSError):
            exclude_locally(repo, "__pycache__/")
    return Initialised(files, recipe, warnings)


def _write_schema(workspace: Workspace) -> str | None:
    """Writes the JSON Schema, and returns the path by which epic.toml can name it.

    It goes in git's folder, where it is nobody's change and no formatter's business.
    """
    folder = workspace.repo.common_dir
    if os.path.basename(folder) != ".git":
        return None
    try:
        replace_file(os.path.join(folder, _SCHEMA), FILE, schema_text().encode())
    except OSError:  # an agent's sandbox may keep that folder read-only
        return None
    return f"./.git/{_SCHEMA}"


def _create(path: str, text: str) -> bool:
    """Creates the file, or returns False if the name is taken, even by a dangling link or another init."""
    data = text.encode(errors="backslashreplace")
    try:
        with open(path, "xb", buffering=0) as file:
            try:
                while data:
                    data = data[file.write(data) :]
            except BaseException:  # half a file would be kept by the next init
                os.unlink(path)
                raise
    except FileExistsError:
        return False
    return True


def _tidy(workspace: Workspace, recipe: Recipe, created: list[str]) -> None:
    """Runs the project's formatters on the new files. If one fails, the boundary will say so."""
    uses = {use.mend: use for each in recipe.uses.values() for use in each if use.mend and not use.call.cwd}
    toolchain = Toolchain(Workspace(workspace.cwd, workspace.program))
    # A linter's own comments go in first, since they can make a line too long.
    for line, use in sorted(uses.items(), key=lambda pair: pair[1].purpose == "format"):
        if chosen := Globs([use.mendable]).select(created):
            with suppress(GateError, NoAnswer):
                argv = toolchain.argv(line, [posixpath.join(".", path) for path in chosen])
                environment = toolchain.tools(line).environment(workspace) | check_environment()
                ask(argv, workspace.repo.root, environment, seconds=_SECONDS)

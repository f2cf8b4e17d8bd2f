"""Finds a Python project's tools: how to run one, whether it has one, and what installs them."""

import os
import posixpath
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Sequence
from typing import Any

from epicgate.ecosystems.adding import Adder
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.steps import ProjectCall
from epicgate.shell.arguments import Arguments

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
# By lockfile: what runs a tool without installing anything, and what installs without removing anything.
_MANAGERS = {
    "uv.lock": ("uv run --no-sync", "uv sync --locked --inexact"),
    "poetry.lock": ("poetry run", "poetry install"),
    "pdm.lock": ("pdm run", "pdm sync"),
}
# By lockfile: the command, and its flags for a dependency of development only.
_ADDING = {
    "uv.lock": ("uv add", "--dev"),
    "poetry.lock": ("poetry add", "--group dev"),
    "pdm.lock": ("pdm add", "--dev"),
    "Pipfile": ("pipenv install", "--dev"),
}
# The flags of CI's install that choose what the checks need.
_ADDING_FLAGS = "--group -G --extra --extras -E --with"
_CHOOSING = f"{_ADDING_FLAGS} --all-extras --all-groups --no-root --no-self --no-install-project"
_DECLARING = ("{pyproject.toml,setup.cfg,setup.py,Pipfile}", "*requirements*.{txt,in}", "requirements/*")


def launcher(project: ProjectFiles, cwd: str, name: str) -> list[str]:
    """Returns the words that run one of the project's programs."""
    if lockfile := _lockfile(project, cwd):
        return [*_MANAGERS[posixpath.basename(lockfile)][0].split(), name]
    return [_in_virtual_environment(project, cwd, name) or ("python3" if name == "python" else name)]


def is_managed(project: ProjectFiles, cwd: str) -> bool:
    return bool(_lockfile(project, cwd))


def mentions(project: ProjectFiles, cwd: str, tool: str) -> bool:
    """Says whether the project's manifests name the tool, as a dependency or by a table of settings."""
    return _names(settings_text(project, cwd), tool)


def settings_text(project: ProjectFiles, cwd: str, *more: str) -> str:
    files = project.matching(*project.settings(cwd, *_DECLARING, *more))
    return re.sub(r"(?m)^\s*#.*", "", project.text(*files))


def is_dependency(project: ProjectFiles, cwd: str, name: str) -> bool:
    """Says whether the project's environment has the program, or will once its install has run."""
    package = name.removesuffix("-build")
    locked = re.search(rf'(?m)^name = "{re.escape(package)}"', project.text(_lockfile(project, cwd)))
    return bool(locked or _in_virtual_environment(project, cwd, name))


def can_run(project: ProjectFiles, cwd: str, name: str) -> bool:
    path = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    return is_dependency(project, cwd, name) or bool(shutil.which(name, path=path))


def install_line(
    project: ProjectFiles, folder: str, tools: Collection[str], set_up: Sequence[ProjectCall]
) -> str:
    """Returns the install, with CI's choices and the groups that hold these tools. It needs a lockfile."""
    lockfile = _lockfile(project, folder)
    if not lockfile or posixpath.dirname(lockfile) != folder:
        return ""
    manager = posixpath.basename(lockfile)
    manifest = project.toml(posixpath.join(folder, "pyproject.toml"))
    groups, extras = table(manifest, "dependency-groups"), table(manifest, "project", "optional-dependencies")
    uv = table(manifest, "tool", "uv")
    default = uv.get("default-groups", ["dev"]) if manager == "uv.lock" else "all"
    present = [table(manifest, "project").get("dependencies"), uv.get("dev-dependencies")]
    present += [listed for name, listed in groups.items() if default == "all" or name in default]
    present += [table(manifest, "tool", "poetry", "group"), table(manifest, "tool", "pdm")]
    extra = {"uv.lock": "--extra", "poetry.lock": "--extras", "pdm.lock": "--group"}[manager]
    offered = [("--group", *each) for each in groups.items()] + [(extra, *each) for each in extras.items()]
    flags = ["--all-packages"] if "workspace" in uv else []
    for command in set_up:
        if command.words[:1] == [manager.removesuffix(".lock")] and command.cwd == folder:
            options = Arguments(command.words, _ADDING_FLAGS).options
            flags += (shlex.join(filter(None, each)) for each in options if each[0] in _CHOOSING.split())
    for tool in tools:
        holding = (
            each for each in offered if re.fullmatch(r"[\w.-]+", each[1]) and _names(str(each[2]), tool)
        )
        if not _names(str(present), tool) and (found := next(holding, None)):
            flags.append(" ".join(found[:2]))
            present.append(found[2])
    return " ".join([_MANAGERS[manager][1], *dict.fromkeys(flags)])


def table(parent: dict[str, Any], *names: str) -> dict[str, Any]:
    """Returns the table at that path, or an empty one if anything else is there."""
    for name in names:
        parent = value if isinstance(value := parent.get(name), dict) else {}
    return parent


def _names(text: str, tool: str) -> bool:
    return re.search(rf"(?<![\w-]){re.escape(tool.removesuffix('-build'))}(?![\w-])", text) is not None


def _lockfile(project: ProjectFiles, cwd: str) -> str:
    found = (posixpath.join(up, name) for up in project.upwards(cwd) for name in _MANAGERS)
    return next(filter(project.has, found), "")


def _in_virtual_environment(project: ProjectFiles, cwd: str, name: str) -> str:
    found = (
        posixpath.join(up, venv, "bin", name) for up in project.upwards(cwd) for venv in (".venv", "venv")
    )
    path = next(filter(project.has, found), "")
    return path and posixpath.relpath(path, cwd or ".")


def adder(project: ProjectFiles, folder: str, dev: bool) -> Adder | None:
    here = project.within(folder)
    manifest = here.toml("pyproject.toml")
    tools = manifest.get("tool", {})
    # A pyproject.toml that only configures tools makes no project.
    declared = manifest.keys() & {"project", "build-system", "dependency-groups"} or "poetry" in tools
    if not (declared or here.has("setup.py", "requirements.txt", "Pipfile")):
        return None
    for lockfile, (command, flags) in _ADDING.items():
        name = command.split()[0]
        if project.nearest(folder, lockfile) is not None or name in tools:
            return Adder(name, folder, f"{command} {flags if dev else ''}".split())
    python = _in_virtual_environment(project, folder, "python") or ".venv/bin/python"
    return Adder("pip", folder, [f"./{python}", "-m", "pip", "install"], records=False)

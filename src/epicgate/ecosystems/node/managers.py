"""Finds a project's package manager, and says how it spells each job."""

import posixpath
from functools import lru_cache
from typing import NamedTuple

from epicgate.ecosystems.adding import Adder
from epicgate.ecosystems.node.scripts import PACKAGE_MANAGERS
from epicgate.ecosystems.node.tsconfig import Tsconfigs
from epicgate.ecosystems.node.workspace import member_folders
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.steps import ProjectCall

PACKAGES = {"tsc": "typescript", "biome": "@biomejs/biome"}  # of the programs that are named otherwise
_LOCKFILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}


class Manager(NamedTuple):
    name: str
    install: str
    in_members: str  # runs the script {} in each workspace member that has it
    is_sorted: bool = True  # whether that puts each member after those that it depends on
    execute: str = ""  # node_modules/.bin is on a check's PATH, but Plug'n'Play has no such folder


def manager_of(project: ProjectFiles) -> Manager:
    locked = [name for file, name in _LOCKFILES.items() if project.has(file)]
    declared = str(project.package().get("packageManager", "")).partition("@")[0]
    guess = "pnpm" if project.has("pnpm-workspace.yaml") else "npm"
    name = next(name for name in (declared, *locked, guess) if name in PACKAGE_MANAGERS)
    by_npm = "npm run {} --workspaces --if-present"
    frozen = f"{name} install --frozen-lockfile"
    manager = {
        "npm": Manager(name, "npm ci", by_npm, is_sorted=False),
        "pnpm": Manager(name, frozen, "pnpm --recursive run {}"),
        "bun": Manager(name, frozen, "bun run --filter '*' {}"),
        # Version 1 fails in a member that lacks the script.
        "yarn": Manager(name, frozen, by_npm, is_sorted=False),
    }[name]
    if name == "yarn" and (project.has(".yarnrc.yml") or "__metadata:" in project.text("yarn.lock")):
        members = "yarn workspaces foreach --all --topological run {}"
        manager = Manager(name, "yarn install --immutable", members, execute="yarn run ")
    return manager if name in locked else manager._replace(install=f"{name} install")


def top_of(project: ProjectFiles, cwd: str) -> str:
    """Returns the folder of the workspace, or of the lone package, that holds this folder."""
    packages = [up for up in project.upwards(cwd) if project.has(posixpath.join(up, "package.json"))]
    locked = project.nearest(cwd, *_LOCKFILES)
    return locked if locked is not None else packages[-1] if packages else cwd


@lru_cache(maxsize=64)
def members_of(project: ProjectFiles, top: str) -> list[str]:
    """Returns the folders of the workspace's other packages."""
    here = project.within(top)
    by_pnpm = here.yaml("pnpm-workspace.yaml").get("packages")
    listed = by_pnpm or here.package().get("workspaces")
    patterns = listed.get("packages") if isinstance(listed, dict) else listed
    members = (
        member_folders(patterns, here.files, last_wins=not by_pnpm) if isinstance(patterns, list) else []
    )
    return [posixpath.join(top, member) for member in members]


@lru_cache(maxsize=1)
def tsconfigs(project: ProjectFiles) -> Tsconfigs:
    return Tsconfigs(project.files, lambda path: project.text(path).encode())


def depends_on(project: ProjectFiles, cwd: str, package: str) -> bool:
    return any(project.depends_on(package, up) for up in project.upwards(cwd))


def located(project: ProjectFiles, command: ProjectCall) -> ProjectCall:
    """Under Plug'n'Play, only Yarn finds a dependency's program."""
    program = command.words[0]
    if not depends_on(project, command.cwd, PACKAGES.get(program, program)):
        return command
    start = launcher(project, command.cwd, program)
    return command._replace(text=" ".join([*start[:-1], command.text]), words=[*start, *command.words[1:]])


def launcher(project: ProjectFiles, cwd: str, program: str) -> list[str]:
    """Returns the words that run a program of one of the project's dependencies."""
    top = top_of(project, cwd)
    start = manager_of(project.within(top)).execute.split()
    package = PACKAGES.get(program, program)
    # Yarn shows a member only the programs of its own dependencies.
    borrowed = start and project.nearest(cwd, "package.json") != top and not project.depends_on(package, cwd)
    return [*start, "-T", program] if borrowed else [*start, program]


def adder(project: ProjectFiles, folder: str, dev: bool) -> Adder | None:
    if not project.within(folder).has("package.json"):
        return None
    top = top_of(project, folder)
    manager = manager_of(project.within(top))
    words = [manager.name, "install" if manager.name == "npm" else "add"]
    if dev:
        words.append("-D")
    # These two refuse to add to a workspace's own package.json unless they are told to.
    if manager.name == "pnpm" and folder == top and members_of(project, top):
        words.append("--workspace-root")
    if manager.name == "yarn" and folder == top and not manager.execute:
        words.append("--ignore-workspace-root-check")
    return Adder(manager.name, folder, words)

"""Finds what a command needs before it runs, and says which versions a pass would depend on."""

import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from epicgate.checks.packages import installed_in, up_to_root
from epicgate.config import commands
from epicgate.config.commands import Run
from epicgate.config.versions import find_version, parse_range
from epicgate.ecosystems.node import runtime as node
from epicgate.ecosystems.python.installed import packages_under
from epicgate.ecosystems.shims import behind_shim, is_shim
from epicgate.errors import Unavailable
from epicgate.state.workspace import Workspace
from epicgate.system.asking import answer_of

LOCKFILES = (
    *("pnpm-lock.yaml", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "bun.lock", "bun.lockb"),
    *("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "requirements.txt", "Cargo.lock", "go.sum"),
    *("rust-toolchain.toml", "Gemfile.lock", "composer.lock", ".python-version", ".tool-versions"),
)
_UNKNOWN = "unknown"
CHECK_ENVIRONMENT = {
    "CI": "true",  # else `astro check` offers an install, and exits 0 when nobody answers
    "NO_COLOR": "1",
    "pnpm_config_verify_deps_before_run": "false",  # else pnpm installs by itself during run and exec
    "npm_config_yes": "false",  # else npx does
}


class Tools(NamedTuple):
    """One command runs with these folders and variables, and its pass depends on these versions."""

    first: list[str]  # folders that go before the inherited PATH
    variables: dict[str, str]  # what is set besides
    versions: dict[str, str]

    @property
    def unknown(self) -> list[str]:
        """Returns the programs whose version cannot be told, for which no pass may be reused."""
        return [name for name, version in self.versions.items() if version == _UNKNOWN]

    def environment(self, workspace: Workspace) -> dict[str, str]:
        inherited = workspace.repo.environment()
        path = [*self.first, self.variables.get("PATH") or inherited.get("PATH", os.defpath)]
        # A virtual environment that was never activated still holds the tools installed beside epicgate.
        return {
            **inherited,
            **self.variables,
            "PATH": os.pathsep.join([*path, os.path.dirname(sys.executable)]),
        }


class Toolchain:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._nodes: dict[str, node.FoundNode] = {}
        self._probed: dict[str, str] = {}
        self._shims: dict[tuple[str, str], str | None] = {}

    def tools(self, run: Run, cwd: str = "", env: Mapping[str, str] = {}, purpose: str = "") -> Tools:
        """Finds the programs that `run` starts. It raises Unavailable if one is missing or too old."""
        repo = self.workspace.repo
        if not os.path.isdir(repo.absolute(cwd)):
            raise Unavailable(
                f"{purpose} runs in {cwd}, which does not exist.", "Mend its `cwd` in epic.toml."
            )
        folders = [repo.absolute(folder) for folder in up_to_root(cwd)]
        bins = [os.path.join(folder, "node_modules", ".bin") for folder in folders if _has_package(folder)]
        tools = Tools(bins, dict(env), {})
        steps = commands.required_commands(run, os.path.normpath(folders[0]))
        if chosen := self._node(folders, bins, [step[0] for step in steps]):
            tools.first[:] = node.leading_folders(self.workspace, chosen.folder, bins)
            tools.versions["node"] = chosen.version
        environment = tools.environment(self.workspace)
        for step in steps:
            for program in _programs(step, folders, purpose):
                tools.versions.update(self._identify(program, folders[0], environment, purpose))
            if step[0] in node.OWN_PROGRAMS[1:]:
                tools.versions.update(self._manager_node(step[0], folders, environment))
        text = commands.display(run)
        for name in self.workspace.config.tools:
            if re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", text) or not self._is_named(name):
                tools.versions[f"{name} version"] = self.probe(name, environment)
        tools.versions.update(installed_in(self.workspace, up_to_root(cwd), environment))
        lockfiles = [os.path.join(folder, name) for folder in up_to_root(cwd) for name in LOCKFILES]
        tools.versions.update(self.workspace.scanner.entries(self.workspace.scanner.stamps(lockfiles)))
        return tools

    def argv(self, run: Run, files: Sequence[str] = (), timeout: float | None = None) -> list[str]:
        """Returns the arguments that start `run` on these files."""
        if isinstance(run, str):
            each = files and "files" not in commands.placeholders(run)
            values = [files[0], commands.stem(files[0])] if each else files
            # In a script of several lines, any line's failure counts.
            options = "-ec" if "\n" in run else "-c"
            words = [self._shell, "-o", "pipefail", options, commands.script(run), "epicgate", *values]
        else:
            words = commands.arguments(run, files)
        return [*self.under_timeout(timeout), *words]

    def probe(self, name: str, environment: dict[str, str]) -> str:
        """Returns the version of a [tools] entry, which must meet its floor."""
        if name not in self._probed:
            tool = self.workspace.config.tools[name]
            probe = tool.probe or (name, "--version")
            done = answer_of(self.argv(probe), self.workspace.repo.root, environment)
            version = find_version((done.stdout + done.stderr).decode(errors="replace")) if done else None
            if version is None or not parse_range(tool.version)(version):
                raise Unavailable(
                    f"{name} {tool.version} is needed, and `{commands.display(probe)}` gave "
                    f"{version or 'no version'}. The repository is not broken.",
                    f"Install or upgrade {name}.",
                )
            self._probed[name] = version
        return self._probed[name]

    @cached_property
    def _shell(self) -> str:
        shell = shutil.which("bash") or shutil.which("bash", path=os.defpath)
        if shell is None:
            raise Unavailable(
                "bash is not installed. Shell lines need it, so that a failure inside a pipeline counts.",
                "Install bash, or write `run` as a list of arguments.",
            )
        return shell

    def under_timeout(self, seconds: float | None) -> list[str]:
        """Returns the words that put a command under `timeout`, if the machine has one."""
        program = shutil.which("timeout") or shutil.which("gtimeout")
        return [program, "-k", "5", f"{seconds:g}"] if program and seconds else []

    def _is_named(self, tool: str) -> bool:
        """A tool that no command names is started by a script, so every command may depend on it."""
        config = self.workspace.config
        runs = [*(c.run for c in config.checks.values()), *(r.dump or "" for r in config.resources.values())]
        return any(
            re.search(rf"(?<![\w.-]){re.escape(tool)}(?![\w.-])", commands.display(run)) for run in runs
        )

    def _node(self, folders: list[str], bins: list[str], programs: list[str]) -> node.FoundNode | None:
        settings = self.workspace.config.node
        required = bool(settings.version) or any(
            program in node.OWN_PROGRAMS
            or "node_modules/" in program
            or any(os.path.isfile(f"{folder}/{program}") for folder in bins)
            for program in programs
        )
        if not (required or bins or settings.path):
            return None
        if folders[0] not in self._nodes:
            try:
                self._nodes[folders[0]] = node.choose(settings, node.needs(settings, folders), folders[-1])
            except Unavailable:
                if required:
                    raise
                return None
        return self._nodes[folders[0]]

    def _manager_node(self, manager: str, folders: list[str], environment: dict[str, str]) -> dict[str, str]:
        """A package manager prefers the project's own Node to PATH, so that is the one that counts."""
        pinned = [os.path.join(folder, "node_modules", ".bin", "node") for folder in folders]
        program = next(([path] for path in pinned if os.path.exists(path)), None)
        if program is None and manager == "pnpm" and _pins_node(folders[-1]):
            program = ["pnpm", "exec", "node"]
        version = program and node.version_of(program, folders[0], environment | CHECK_ENVIRONMENT)
        if not program or not version:
            return {}
        wanted = node.needs(self.workspace.config.node, folders)
        if node.unmet(version, wanted):
            raise node.wrong_node(
                [node.FoundNode(" ".join(program), version)],
                wanted,
                f"The project pins this Node, and {manager} prefers it to PATH.",
                "Raise the pinned version (the `node` dependency, or use-node-version), then install again.",
            )
        return {f"node under {manager}": version}

    def _identify(self, program: str, cwd: str, environment: dict[str, str], purpose: str) -> dict[str, str]:
        """A program's file stands for its version: asking each one would cost more than many checks do."""
        path = os.path.normpath(os.path.join(cwd, program)) if "/" in program else program
        found = shutil.which(path, path=environment["PATH"])
        inside = self.workspace.repo.relative(path, "") if "/" in program else None
        if found is None and inside is not None and self.workspace.config.written.matches(inside):
            return {}  # an earlier step builds it
        if found is None:
            raise Unavailable(
                f"{purpose} needs `{program}`, which is not installed or not executable. "
                "The repository is not broken.",
                install_hint(self.workspace, program),
            )
        if is_shim(found):
            if (found, cwd) not in self._shims:
                self._shims[found, cwd] = behind_shim(found, cwd, environment)
            if not (found := self._shims[found, cwd]):
                return {f"the shim {program}": _UNKNOWN}
        st = os.stat(found)
        packages = packages_under(os.path.dirname(os.path.dirname(found)))
        return {
            f"{program} file": f"{os.path.realpath(found)} {st.st_size} {st.st_mtime_ns}",
            **{f"Python package {name} beside {program}": version for name, version in packages.items()},
        }


def install_hint(workspace: Workspace, program: str) -> str:
    if not workspace.config.epic.install:
        return "Install it, or put its folder on PATH."
    line = workspace.line("install", "--reason", f"{program} is missing")
    return f"Install it. If it is one of the project's dependencies: {line}"


def _programs(step: list[str], folders: list[str], purpose: str) -> list[str]:
    """Returns the program, and the one that it is asked to start."""
    program, *arguments = step
    if program == "pnpm" and arguments[:1] == ["exec"]:
        arguments = arguments[1:]
    elif program != "npx":
        arguments = [] if program != "astro" else step
    started = arguments[:1] if arguments and re.fullmatch(r"\w[\w.-]*", arguments[0]) else []
    checker = (os.path.join(folder, "node_modules", "@astrojs", "check") for folder in folders)
    if arguments[:2] == ["astro", "check"] and not any(map(os.path.isdir, checker)):
        raise Unavailable(
            f"{purpose} runs `astro check`, which checks nothing without @astrojs/check.",
            "Add @astrojs/check and typescript to devDependencies, and install.",
        )
    return [program, *started]


def _pins_node(root: str) -> bool:
    for name, setting in ((".npmrc", b"use-node-version"), ("pnpm-workspace.yaml", b"useNodeVersion")):
        if os.path.isfile(path := os.path.join(root, name)):
            with open(path, "rb") as file:
                if setting in file.read():
                    return True
    return False


def _has_package(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in ("package.json", "node_modules"))

"""Defines what an ecosystem gives the code that starts checks, and finds the program behind a shim."""

import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from epicgate.system.asking import NoAnswer, ask

if TYPE_CHECKING:
    from epicgate.config.model import Check
    from epicgate.state.workspace import Workspace
    from epicgate.tree.scan import Scan

UNKNOWN_VERSION = "unknown"
# pyenv, asdf and their relatives write a script that ends in `exec MANAGER exec PROGRAM`.
_HANDS_OVER = rb'(?m)^exec "?([^"\s]+)"? exec '
# Each pins what is installed, and belongs to no ecosystem that we know.
OTHER_LOCKFILES = ("Gemfile.lock", "composer.lock", ".tool-versions")


class Tools(NamedTuple):
    """The folders and variables that one command runs with, and the versions that its pass depends on."""

    first: list[str]  # folders that go before the inherited PATH
    variables: dict[str, str]  # what is set besides
    versions: dict[str, str]

    @property
    def unknown(self) -> list[str]:
        """Returns the programs whose version cannot be told, for which no pass may be reused."""
        return [name for name, version in self.versions.items() if version == UNKNOWN_VERSION]

    def environment(self, workspace: "Workspace") -> dict[str, str]:
        inherited = workspace.repo.environment()
        path = [*self.first, self.variables.get("PATH") or inherited.get("PATH", os.defpath)]
        # A virtual environment that was never activated still holds the tools installed beside epicgate.
        return {
            **inherited,
            **self.variables,
            "PATH": os.pathsep.join([*path, os.path.dirname(sys.executable)]),
        }


class Runtime(Protocol):
    """Chooses the interpreter for commands. `folders` are absolute: the command's own, then each above it."""

    def choose(self, tools: Tools, folders: list[str], programs: Sequence[str]) -> None:
        """Adds the interpreter's folders and version to `tools`, or raises Unavailable."""

    def inspect(self, tools: Tools, folders: list[str], words: Sequence[str], purpose: str) -> list[str]:
        """Returns the other programs that a command is certain to start. It may add to the versions."""

    def describe(self, tools: Tools) -> tuple[str, str] | None:
        """Returns the interpreter's name, and its version and path, if one was chosen."""


class Host(Protocol):
    """Finds the tools for a command that an ecosystem wants to run itself."""

    workspace: "Workspace"

    def tools(
        self, run: tuple[str, ...], cwd: str = "", env: Mapping[str, str] = {}, purpose: str = ""
    ) -> Tools: ...

    def install_hint(self, program: str) -> str: ...


class IgnoreProblem(NamedTuple):
    path: str  # the first file that it affects
    message: str
    mend: str


class Formatter(Protocol):
    """A formatter that exits 0 on a file that it ignores, and that can be asked which those are."""

    name: str

    def is_run_by(self, check: "Check") -> bool: ...

    def is_used(self) -> bool:
        """Says whether the project uses it at all, if only from an editor or a hook."""

    def skipped(self, check: "Check", paths: list[str]) -> dict[str, str]:
        """Returns the paths that this check's calls of it would not look at, each with the reason."""

    def ignore_problems(self, scan: "Scan") -> list[IgnoreProblem]:
        """Returns where its ignore files expose generated files, or hide sources."""


class PackageProblem(NamedTuple):
    message: str
    mend: str
    by_install: bool  # whether the project's own install mends it


def is_shim(program: str) -> bool:
    """Says whether this is a version manager's file, which is the same for every version."""
    return os.path.basename(os.path.dirname(program)) == "shims" or _rustup_behind(program) is not None


def behind_shim(shim: str, cwd: str, environment: Mapping[str, str]) -> str | None:
    """Returns the program that the shim would start in `cwd`, or None if no manager can say."""
    if not (manager := _manager_of(shim, environment)):
        return None
    try:
        program = os.fsdecode(
            ask([manager, "which", os.path.basename(shim)], cwd, environment).stdout
        ).strip()
    except NoAnswer:
        return None
    return program if os.path.isfile(program) else None


def _manager_of(shim: str, environment: Mapping[str, str]) -> str | None:
    if rustup := _rustup_behind(shim):
        return rustup
    if os.path.basename(target := os.path.realpath(shim)) == "mise":
        return target
    with open(shim, "rb") as file:
        named = re.search(_HANDS_OVER, file.read(4096))
    return shutil.which(os.fsdecode(named[1]), path=environment["PATH"]) if named else None


def _rustup_behind(program: str) -> str | None:
    """rustup's proxies, such as cargo, are links to rustup itself."""
    rustup = os.path.join(os.path.dirname(program), "rustup")
    return (
        rustup if program != rustup and os.path.exists(rustup) and os.path.samefile(program, rustup) else None
    )

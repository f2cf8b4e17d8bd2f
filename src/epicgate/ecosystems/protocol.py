"""Defines `Ecosystem`: every question that the rest of epicgate may ask about a language's tools.

Each member has a default that knows nothing, so an ecosystem overrides only what it can answer. The guard
and a cached narrow load this file and each ecosystem's __init__.py, so those only name their members:
`related = late("related")` is the function `related` in the ecosystem's related.py, imported on first use.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from epicgate.ecosystems.adding import Adder
    from epicgate.ecosystems.caches import ToolCache
    from epicgate.ecosystems.imports import Modules
    from epicgate.ecosystems.parts import Part
    from epicgate.ecosystems.project import ProjectFiles
    from epicgate.ecosystems.recipe import Recipe
    from epicgate.ecosystems.related import Inquiry, Related
    from epicgate.ecosystems.results import Results
    from epicgate.ecosystems.runtime import Formatter, Host, PackageProblem, Runtime
    from epicgate.ecosystems.steps import ProjectCall, ToolUse
    from epicgate.ecosystems.suites import Suite
    from epicgate.shell.calls import Expansion
    from epicgate.state.workspace import Workspace

RUN_SCRIPT = ("npm", "run")  # how a package script's command is spelled, whichever manager runs it


class Ecosystem:
    """One language and its tools. Paths and folders are from the repository root unless they say not."""

    name = ""  # as `init --preset` takes it
    sources = ""  # the glob for its source files

    # Commands

    def expand(self, words: Sequence[str], locate: Callable[[str], str]) -> Expansion | None:
        """Follows a command one step, as to the package script that it names. None: it is not ours.

        `locate` gives the absolute path of a folder that the command names, or of its own folder for "".
        """
        return None

    # Packages

    manifests: Sequence[str] = ()  # the names of the files that make a folder a project
    lockfiles: Sequence[str] = ()  # the names of the files that pin what is installed
    install_folders: Sequence[str] = ()  # the names of the folders that hold installed packages
    install_marks: Sequence[str] = ()  # the files whose times move on every install

    def adder(self, project: ProjectFiles, folder: str, dev: bool) -> Adder | None:
        """Returns the command that adds a dependency to the project in this folder, if there is one."""
        return None

    def installed(
        self, workspace: Workspace, folder: str, variables: Mapping[str, str] | None
    ) -> dict[str, str]:
        """Returns a version for all that is installed for the folder. With no `variables`: in the tree."""
        return {}

    def behind_lockfile(self, project: ProjectFiles) -> Iterable[str]:
        """Says how each installed package differs from this project's lockfile."""
        return ()

    def removed_but_used(
        self, project: ProjectFiles, former: Mapping[str, str], commands: str
    ) -> Iterable[str]:
        """Names each package that left the requirements but is still installed, and says what uses it.

        `former` has the earlier text of each changed manifest and lockfile. `commands` has the checks' words.
        """
        return ()

    def package_problems(self, project: ProjectFiles, folder: str) -> list[PackageProblem] | None:
        """Returns what doctor should say of the project's dependencies. None: it cannot tell."""
        return None

    # Running a check

    check_environment: Mapping[str, str] = {}  # variables that every check gets
    check_variables = ""  # the names of those that change its tools' results, and so a worker's receipt

    def copy_environment(
        self, live: str, copy: str, cwd: str, variables: Mapping[str, str]
    ) -> dict[str, str]:
        """Returns the variables that make a command in a copy of the tree behave as in the tree itself."""
        return {}

    def runtime(self, workspace: Workspace) -> Runtime | None:
        """Returns what chooses the interpreter for commands. The caller keeps it for one workspace."""
        return None

    def installed_beside(self, program: str) -> dict[str, str]:
        """Returns the version of each package in the environment that holds this program's file."""
        return {}

    def formatter(self, host: Host) -> Formatter | None:
        """Returns the formatter that can be asked which files it ignores."""
        return None

    # Results per test

    suite: Suite | None = None  # which files hold its tests and its tools' settings

    def reporting(self, folder: str, variables: Mapping[str, str]) -> dict[str, str]:
        """Returns the variables that make our test runners report, into `folder` or in their output."""
        return {}

    def read_output(self, output: str, cwd: str, results: Results) -> None:
        """Adds the tests and the type errors that a command in the folder `cwd` has printed."""

    # Caches and builds

    cache_names: Sequence[str] = ()  # regexes for the files and folders that `is_cache` knows
    scratch_names: Sequence[str] = ()  # regexes for other paths that runs change and that decide nothing
    outside_scratch_names: Sequence[str] = ()  # the same, but only outside the tree
    build_cache_names: Sequence[str] = ()  # regexes for caches that can still decide a result
    build_folder_variables: Sequence[str] = ()  # each can send a build to another folder
    tool_caches: Sequence[ToolCache] = ()  # those that go by files' times, and so can miss a change

    def builds_outside(
        self, root: str, files: Iterable[str], environments: Iterable[Mapping[str, str]]
    ) -> bool:
        """Says whether a build goes to a folder outside `root`, which a private view must not share."""
        return False

    # narrow

    selectors: Mapping[str, str] = {}  # the values of `select`, each with the usual arguments of `narrow`
    recorded: Sequence[str] = ()  # the selectors for which our hooks record what each test ran
    selective_tools: Sequence[str] = ()  # the programs that `left_out` can answer for

    def related(self, inquiry: Inquiry) -> Related:
        """Returns the part of a check that the change can affect, or raises Untrusted."""
        raise NotImplementedError

    def parts(self, path: str, source: bytes) -> list[Part]:
        """Returns the functions and statements of a source file, or nothing if it cannot read that."""
        return []

    # The programs that can stay running, each with the placeholder that it takes. See checks/warm.py.
    warm_tools: Sequence[str] = ()

    def warm_hook(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Returns the variables under which one of the `warm_tools` prints how to start its server."""
        return {}

    def left_out(self, inquiry: Inquiry, program: list[str], arguments: list[str]) -> dict[str, str]:
        """Returns the changed files that one call of a tool does not look at, each with the reason."""
        return {}

    def dependents(self, root: str, files: Iterable[str], changed: Iterable[str]) -> dict[str, set[str]]:
        """Returns, for each changed file, the folders of the other packages that may use it."""
        return {}

    def modules(self, known: Collection[str], read: Callable[[str], bytes]) -> Modules | None:
        """Returns the reader and resolver of imports among the `known` files."""
        return None

    # init

    def projects(self, project: ProjectFiles) -> list[str]:
        """Returns the folder of each project that has checks of its own."""
        return project.outermost(tuple(self.manifests))

    def usual(self, project: ProjectFiles, folder: str) -> Iterable[ProjectCall]:
        """Returns what a project's CI would run, judging by its settings, dependencies and tests."""
        return ()

    def located(self, project: ProjectFiles, command: ProjectCall) -> ProjectCall:
        """Returns a plain command with its program spelled as this machine finds it."""
        return command

    def unfold(self, project: ProjectFiles, command: ProjectCall) -> list[ProjectCall] | None:
        """Returns the scripts that one of this ecosystem's runners would run, or None for other commands."""
        return None

    def tool_uses(self, project: ProjectFiles, command: ProjectCall) -> Sequence[ToolUse]:
        """Returns the narrow forms of a plain command, if it is one of this ecosystem's tools."""
        return ()

    presets: Sequence[str] = ()  # the names that `template` takes

    def template(self, project: ProjectFiles, preset: str | None) -> Recipe | None:
        """Returns the ready-made config of that name, or with no name the one that fits the project."""
        return None

    def complete(self, project: ProjectFiles, folder: str, recipe: Recipe) -> None:
        """Adds what no single command shows: the install, a syntax check, the builds that checks need."""


def late(place: str) -> Any:
    """Stands for a member that is defined, without `self`, at "MODULE" or "MODULE:NAME" in the ecosystem."""
    return _Late(place)


class _Late:
    def __init__(self, place: str) -> None:
        self._module, _, self._name = place.partition(":")

    def __set_name__(self, owner: type, name: str) -> None:
        self._module, self._name = f"{owner.__module__}.{self._module}", self._name or name

    def __get__(self, instance: object, owner: type) -> Any:
        return getattr(import_module(self._module), self._name)

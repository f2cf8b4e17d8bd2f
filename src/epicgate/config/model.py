"""Defines every table and key of epic.toml.

They are plain dataclasses, so that a cached config never imports pydantic; validate.py gives the
marked types their fields. The docstring under each field is its description in the JSON Schema.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse
from typing import Annotated, ClassVar, Literal

from epicgate.config.globs import Globs


class Rule:
    """Names the rule in fields.py that says how pydantic reads a type."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get_pydantic_core_schema__(self, source: object, handler: object) -> object:

        from epicgate.config import fields

        return fields.schema_of(self.name)


Paths = Annotated[Globs, Rule("paths")]
PlainPaths = Annotated[Globs, Rule("plain_paths")]
Inputs = Annotated[Globs, Rule("inputs")]
Names = Annotated[tuple[str, ...], Rule("names")]
Lines = Annotated[tuple[str, ...], Rule("lines")]
Seconds = Annotated[float, Rule("seconds")]
Command = Annotated[str | tuple[str, ...], Rule("command")]
Place = Annotated[str, Rule("place")]
Variables = Annotated[dict[str, str], Rule("variables")]
VariableNames = Annotated[tuple[str, ...], Rule("variable_names")]
NpmRange = Annotated[str, Rule("npm_range")]


class Table:
    __pydantic_config__: ClassVar = {"extra": "forbid", "use_attribute_docstrings": True}


@dataclass(eq=False, repr=False)
class Check(Table):
    """A named command."""

    run: Command
    """A bash line or script, in which every command counts, or a list of arguments run with no shell."""
    narrow: Command | None = None
    """A quicker command for narrow to run in place of `run`. It may use {files} or {selected}."""
    select: Literal["pytest", "vitest", "jest", "cargo", "go", "package"] | None = None
    """How narrow finds what a change can affect: pytest, vitest, jest, cargo, go or package."""
    config: Paths = field(default_factory=Globs)
    """The tool's own settings and manifests. If one changes, narrow runs the whole check."""
    cwd: Place = ""
    """The folder to run in, from the repository root. Patterns still start at the root."""
    inputs: Inputs | None = None
    """What a pass depends on, besides what it is seen to read. If in doubt, leave it out.

    Default: the `when` files, or else every file that git does not ignore.
    """
    when: Inputs | None = None
    """Run only if one of these files has changed."""
    writes: Paths = field(default_factory=Globs)
    """The files that the command may write. They do not count as its inputs."""
    needs: Names = ()
    """Checks that must pass before this one runs, such as a build."""
    part_of: str | None = None
    """A boundary step that does all that this check does, so that the boundary need not run both."""
    timeout: Seconds = 300
    """Seconds, or a duration such as "5m" or "1h 30m"."""
    isolate: bool | None = None
    """Whether blame may run it again. Default: true, unless it has a `when` or writes [storage]."""
    lock: str | None = None
    """Checks with the same lock never overlap."""
    warm: Place | None = None
    """narrow runs the check only if this path exists, and otherwise defers it."""
    fail_on: Names = ()
    """Text that fails the check if it is printed, even with an exit code of 0."""
    junit: Place | None = None
    """The JUnit XML report that the command writes, for any other test runner. The path may hold `*`."""
    env: Variables = field(default_factory=dict)
    """Environment variables to set."""
    key_env: VariableNames = ()
    """Environment variables whose values a pass depends on."""
    cache: bool = True
    """false: never reuse a pass."""
    observe: bool = True
    """false: never watch what this check reads. Each boundary then runs it."""

    def __post_init__(self) -> None:
        if self.junit:
            self.writes = Globs([*self.writes.patterns, *self.junit_paths()])

    def junit_paths(self) -> list[str]:
        """Returns where the report may be: `junit` from the repository root, or from `cwd`."""
        folders = dict.fromkeys(("", f"{self.cwd}/".lstrip("/")))
        return [folder + self.junit for folder in folders] if self.junit else []


@dataclass(eq=False, repr=False)
class ChangeType(Table):
    """A change type: some paths, and the narrow checks that prove a change to them."""

    paths: Paths
    """The files of this type."""
    run: Names = ()
    """Check names. Empty: nothing now, everything at the boundary."""


@dataclass(eq=False, repr=False)
class Node(Table):
    """Which Node the checks run on."""

    version: NpmRange | None = None
    """An npm range. Default: engines.node of package.json and of the installed dependencies."""
    path: Names = ()
    """Folders to try before PATH and those of nvm, fnm, mise, asdf, volta and Homebrew."""


@dataclass(eq=False, repr=False)
class Tool(Table):
    """A version floor for a program that checks run."""

    version: NpmRange
    """A range such as ">=2.8"."""
    probe: Command | None = None
    """The command that prints the version. Default: NAME --version."""


@dataclass(eq=False, repr=False)
class Boundary(Table):
    """What the boundary runs."""

    steps: Names = ()
    """Check names, in order."""
    left_to_ci: Lines = ()
    """What CI checks and the boundary does not. Every seal repeats it."""


@dataclass(eq=False, repr=False)
class Protected(Table):
    """Files that only a check that declares them may write."""

    paths: Paths = field(default_factory=Globs)
    """Globs from the repository root."""


@dataclass(eq=False, repr=False)
class Shared(Table):
    """Files that any card may edit, such as a changelog. No card owns them, so they make no cards overlap."""

    paths: PlainPaths = field(default_factory=Globs)
    """Globs from the repository root, with no exclusions."""


@dataclass(eq=False, repr=False)
class EpicSettings(Table):
    """How an epic runs."""

    install: Command | None = None
    """Run by start, and otherwise only by install."""
    install_timeout: Seconds = 900
    """Seconds, or a duration such as "15m"."""
    card_env: str | None = None
    """A variable that names the card, read after EPICGATE_CARD."""
    remove_stale_index_lock: bool = True
    """false: commit never removes an index.lock that no git process holds."""


@dataclass(eq=False, repr=False)
class Resource(Table):
    """A tool that allows one user at a time."""

    dump: Command | None = None
    """The command that writes the artifacts."""
    inputs: Inputs | None = None
    """The dump is reused until one of these changes. Default: every file that git does not ignore."""
    artifacts: Paths = field(default_factory=Globs)
    """What the dump writes. git must ignore them."""
    seconds: Seconds | None = None
    """The expected cost of one use; measured runs replace it."""
    timeout: Seconds = 3600
    """The limit for `dump` and `recover`."""
    commands: Names = ()
    """Commands that the guard allows only under lock.run or dump."""
    recover: Command | None = None
    """Run before the next grant after a holder failed or its lease expired."""


@dataclass(eq=False, repr=False)
class Guard(Table):
    """Additions to the agents' hook."""

    deny: Names = ()
    """Commands to refuse while an epic is open."""
    automatic: bool = True
    """false: make no card, and open no epic, for an agent that edits without one."""


@dataclass(eq=False, repr=False)
class Config(Table):
    """epicgate's configuration."""

    requires: str | None = None
    """The versions of epicgate that this file needs, such as ">=0.1"."""
    state: str | None = None
    """The state folder. Default: epicgate/ in git's common directory. EPICGATE_STATE overrides it."""
    node: Node = field(default_factory=Node)
    tools: dict[str, Tool] = field(default_factory=dict)
    checks: dict[str, Check] = field(default_factory=dict)
    changes: dict[str, ChangeType] = field(default_factory=dict)
    boundary: Boundary = field(default_factory=Boundary)
    generated: Protected = field(default_factory=Protected)
    """Files that a tool owns. Only a check that lists them in `writes` may change them."""
    storage: Protected = field(default_factory=Protected)
    """Data that is expensive to produce. It may only grow, by a check that lists it in `writes`."""
    shared: Shared = field(default_factory=Shared)
    epic: EpicSettings = field(default_factory=EpicSettings)
    resources: dict[str, Resource] = field(default_factory=dict)
    guard: Guard = field(default_factory=Guard)

    @cached_property
    def protected(self) -> Globs:
        return self.generated.paths + self.storage.paths

    @cached_property
    def written(self) -> Globs:
        """Returns the paths that any check declares in `writes`."""
        return sum((check.writes for check in self.checks.values()), Globs())

    @cached_property
    def boundary_only(self) -> tuple[str, ...]:
        """Returns the steps that narrow never selects."""
        typed = (name for change in self.changes.values() for name in change.run)
        narrow = self.in_order([*typed, *(name for name, check in self.checks.items() if check.config)])
        return tuple(name for name in self.in_order(self.boundary.steps) if name not in narrow)

    def isolates(self, name: str) -> bool:
        """Says whether blame may run this check, and all that it needs, in private views."""
        if (chosen := self.checks[name].isolate) is not None:
            return chosen
        from epicgate.config.overlap import shared_path

        check = self.checks[name]
        stores = shared_path(check.writes, self.storage.paths) is not None
        return check.when is None and not stores and all(map(self.isolates, check.needs))

    def shared_apart_from(self, name: str, paths: Iterable[str]) -> list[str]:
        """Returns those of the paths that are [shared], and whose change does not select this check."""
        shared = self.shared.paths.select(paths)
        return list(filterfalse(self.selecting([name]).matches, shared)) if shared else []

    def selecting(self, names: Collection[str]) -> Globs:
        """Returns the paths whose change selects any of these checks."""
        typed = (change.paths for change in self.changes.values() if set(change.run).intersection(names))
        return sum([*typed, *(self.checks[name].config for name in names)], Globs())

    def in_order(self, names: Iterable[str]) -> list[str]:
        """Returns these checks, each after all that it needs."""
        ordered: dict[str, None] = {}

        def visit(name: str) -> None:
            if name not in ordered:
                for needed in self.checks[name].needs:
                    visit(needed)
                ordered[name] = None

        for name in names:
            visit(name)
        return list(ordered)

    def needed_by(self, names: Iterable[str]) -> list[str]:
        """Returns all that these checks need, in the order to run them."""
        return self.in_order(needed for name in names for needed in self.checks[name].needs)

"""Defines what init asks of an ecosystem. To add one, fill in `Ecosystem` and list it in known.py.

What narrow asks is in questions.py, apart from this so that narrow need not import all that init does.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from epicgate.ecosystems.lines import ProjectCall
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import Recipe


class ToolKind(StrEnum):
    TYPES = "types"
    LINT = "lint"
    FORMAT = "format"
    BUILD = "build"
    TEST = "test"
    OTHER = "check"  # narrow leaves it to the boundary


_NAMED = {
    ToolKind.OTHER: "e2e|integration|browser|smoke|bench|benchmark|docs?",
    ToolKind.BUILD: "(pre|post)?build|compile|bundle",
    ToolKind.TYPES: "types?|typing|type-?check|tsc",
    ToolKind.FORMAT: "format|fmt",
    ToolKind.LINT: "lint|style",
    ToolKind.TEST: "tests?|spec|unit",
}


def purpose_of(name: str) -> ToolKind:
    """Guesses what a script or target is for from its name."""
    found = (each for each, words in _NAMED.items() if re.search(rf"(?<![a-z])({words})(?![a-z])", name))
    return next(found, ToolKind.OTHER)


class ToolUse(NamedTuple):
    """Says how one call of a tool becomes a check."""

    tool: str
    purpose: ToolKind
    call: ProjectCall  # runs the tool by itself, and rewrites no source
    paths: Sequence[str] = ()  # the changes for which narrow runs it, from the root
    keys: Mapping[str, Any] = {}  # more keys of the check, such as `narrow` and `writes`
    mend: str = ""  # makes {files} pass, where the tool can
    amended: bool = False  # the project's own spelling will not do, and so neither will a script around it
    mendable: str = "**"  # the files that `mend` may be given
    name: str = ""  # the check's name, if not its purpose


class Unfolded(NamedTuple):
    """Holds the commands that a script, a target or a wrapper stands for."""

    calls: list[ProjectCall]
    usable: bool = True  # false: it would install or rewrite something, so only its commands can be steps


NOT_INSTALLED = "its program is not installed here"


class LeftOut(NamedTuple):
    what: str
    why: str


class Ecosystem(NamedTuple):
    """Holds what init knows of one language. Every path and folder is from the repository root."""

    name: str
    sources: str  # the pattern for its source files
    projects: Callable[[ProjectFiles], list[str]]
    """Returns the folder of each project that has checks of its own."""
    usual: Callable[[ProjectFiles, str], Iterable[ProjectCall | LeftOut]]
    """Returns what a project's CI would run, judging by what it configures, depends on and has tests for."""
    recognise: Callable[[ProjectFiles, ProjectCall], Unfolded | Sequence[ToolUse] | LeftOut | None]
    """Says what a command is, or returns None if it is none of this ecosystem's."""
    complete: Callable[[ProjectFiles, str, Recipe], None]
    """Adds what no single command shows: the install, a syntax check, the builds that checks need."""

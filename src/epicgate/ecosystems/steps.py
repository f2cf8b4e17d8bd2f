"""Describes what init learns of one command."""

import re
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from epicgate.ecosystems.lines import ProjectCall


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

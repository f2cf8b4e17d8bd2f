"""Describes a project's own commands for init, and what a known tool adds to one."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from enum import StrEnum
from itertools import takewhile
from typing import Any, NamedTuple

from epicgate.config.globs import escape
from epicgate.ecosystems.project import ProjectFiles
from epicgate.shell.calls import Pattern

# The value of such an option may look like a file to check.
_VALUED = re.compile(
    r"-[cprkmo]|--(deselect|cov|ext|settings-path|output-file|toml)|--(?!force-|no-)[\w-]*"
    r"(config|ignore|exclude|include|plugin|rcfile|dir|location|project|skip|root|src)"
    r"(-(path|patterns?|file|glob|words))?"
)


class ProjectCall(NamedTuple):
    """A shell line, and where it runs."""

    text: str
    cwd: str = ""  # from the repository root
    env: Mapping[str, str] = {}
    name: str = ""  # of the script or target that it stands in
    words: Sequence[str] = ()  # if it is one plain command
    isolated: bool = False  # it runs in an environment that its runner makes, as tox does
    is_last: bool = True  # no command follows it in the script that `name` names

    def running(self, *words: str) -> "ProjectCall":
        """Returns another command in the same place."""
        return self._replace(text=joined(words), words=list(words))

    def script(self, text: str, name: str = "") -> "ProjectCall":
        """Returns a script that this command runs."""
        return self._replace(text=text, name=name or self.name, words=())

    def within(self, folder: str) -> "ProjectCall":
        moved = posixpath.normpath(posixpath.join(self.cwd, folder))
        return self._replace(cwd="" if moved == "." else moved)


class ToolKind(StrEnum):
    TYPES = "types"
    LINT = "lint"
    FORMAT = "format"
    BUILD = "build"
    TEST = "test"
    OTHER = "check"  # narrow leaves it to the boundary


_NAMED = {
    ToolKind.OTHER: "e2e|integration|browser|smoke|docs?|playwright|cypress",
    ToolKind.TYPES: "types?|typing|type-?check|tsc|phpstan|psalm",
    ToolKind.FORMAT: "format|fmt",
    ToolKind.LINT: r"\w*lint|style|rubocop|shellcheck",
    ToolKind.TEST: r"\w?tests?|r?spec|\w*unit|pest|verify|rake",
    ToolKind.BUILD: "(pre|post)?build|compile",
}


class ToolUse(NamedTuple):
    """How one call of a tool becomes a check that narrow can run."""

    tool: str
    purpose: ToolKind
    call: ProjectCall  # runs the tool by itself, and rewrites no source
    paths: Sequence[str] = ()  # the changes for which narrow runs it, from the root
    keys: Mapping[str, Any] = {}  # more keys of the check, such as `narrow` and `writes`
    mend: str = ""  # makes {files} pass, where the tool can
    rewrites: bool = False  # as the project calls it, it would change sources
    mendable: str = "**"  # the files that `mend` may be given
    name: str = ""  # the check's name, if not its purpose
    reads_own_line: bool = False  # its selector takes what to test from `run`, which a script would hide
    guessed: bool = False  # the tool is unknown, and only a script's name says what it is for
    available: bool = True  # the tool can be run here
    is_dependency: bool = True  # and it is the project's own copy


class LeftOut(NamedTuple):
    what: str
    why: str


class Aimed(NamedTuple):
    options: list[str]
    targets: list[str]  # as typed


def purpose_of(name: str) -> ToolKind:
    """Guesses what a script or a command is for from its words."""
    found = (each for each, words in _NAMED.items() if re.search(rf"(?<![a-z])({words})(?![a-z])", name))
    return next(found, ToolKind.OTHER)


def verbs_of(command: ProjectCall) -> list[str]:
    """Returns the first words that say what a plain command does: its program, verbs and script."""
    words = command.words[2:] if command.text.startswith("bundle exec ") else command.words
    # What follows a quoted program or pattern is only its data.
    plain = takewhile(lambda word: " " not in word, words[1:])
    operands = [word for word in plain if not re.search("^-|=", word)]
    return list(map(posixpath.basename, [*words[:1], *operands[:3]]))


def joined(words: Sequence[str], placeholder: str = "") -> str:
    """Spells words as a shell line. A pattern stays bare, so that the shell still expands it."""
    spelled = (word if isinstance(word, Pattern) else shlex.quote(word) for word in words)
    return " ".join([*spelled, placeholder]).strip()


def without(words: Sequence[str], flags: str, valued: str = "") -> list[str]:
    """Drops the options that match the regex `flags`, and those that match `valued` with their values."""
    kept = []
    remaining = iter(words)
    for word in remaining:
        name, equals, _ = word.partition("=")
        if valued and re.fullmatch(valued, name):
            if not equals:
                next(remaining, None)
        elif not re.fullmatch(flags, name):
            kept.append(word)
    return kept


def aimed(project: ProjectFiles, cwd: str, arguments: Sequence[str]) -> Aimed:
    """Tells a tool's options from the files that it is pointed at."""
    found = Aimed([], [])
    for before, word in zip(["", *arguments], arguments, strict=False):
        is_path = re.search(r"[*{]", word) or project.has(posixpath.join(cwd, word))
        is_target = word and is_path and not word.startswith("-") and not _VALUED.fullmatch(before)
        if word != "--":
            (found.targets if is_target else found.options).append(word)
    return found


def patterns_for(project: ProjectFiles, cwd: str, targets: Sequence[str], sources: str) -> list[str] | None:
    """Returns the globs for the files that the targets stand for, or None if ours cannot express them."""
    patterns = []
    for target in targets or ["."]:
        sign, path = ("!", target[1:]) if target.startswith("!") else ("", target)
        path = posixpath.normpath(path)
        if re.search(r"[\[(\\]|^/|\.\./|^\.\.$", path) or path.count("{") != path.count("}"):
            return None
        if path == ".":
            path = sources
        elif not re.search(r"[*{?]", path):
            is_file = posixpath.join(cwd, path) in project.files
            path = escape(path) if is_file else below(path, sources)
        patterns.append(below(cwd, sign + path))
    return patterns


def below(folder: str, pattern: str) -> str:
    """Rewrites a glob that is relative to `folder` as one from the folder that holds it."""
    sign = "!" if pattern.startswith("!") else ""
    return sign + posixpath.join(escape(folder), pattern.removeprefix(sign))


def is_inside(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")

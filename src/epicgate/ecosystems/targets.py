"""Tells a tool's options from the files that it is pointed at, so that narrow can point it at others."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from epicgate.config.globs import escape
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import below

# The value of such an option may look like a target.
_VALUED = re.compile(
    r"-[cprkmo]|--[\w-]*(config|ignore|exclude|include|plugin|rcfile|dir|location|project|skip|root|src)"
    r"(-(path|patterns?|file|glob|words))?|--(deselect|cov|ext|settings-path|output-file|toml)"
)


class Aimed(NamedTuple):
    options: list[str]
    targets: list[str]  # as typed


def aimed(project: ProjectFiles, cwd: str, arguments: Sequence[str]) -> Aimed:
    found = Aimed([], [])
    for before, word in zip(["", *arguments], arguments, strict=False):
        is_path = re.search(r"[*{]", word) or project.has(posixpath.join(cwd, word))
        is_target = word and is_path and not word.startswith("-") and not _VALUED.fullmatch(before)
        if word != "--":
            (found.targets if is_target else found.options).append(word)
    return found


def patterns_for(project: ProjectFiles, cwd: str, targets: Sequence[str], sources: str) -> list[str] | None:
    """Returns the patterns for the files that the targets stand for, or None if ours cannot express them."""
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


def with_placeholder(words: Sequence[str], placeholder: str = "{files}") -> str:
    return f"{shlex.join(words)} {placeholder}"

"""Lists the programs that a configured command really starts, behind package scripts and nested shells."""

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from epicgate.config.commands import Run, simple_commands
from epicgate.ecosystems.node.scripts import expand


class ScriptCall(NamedTuple):
    cwd: str  # from the repository root
    words: list[str]


def calls(root: str, cwd: str, run: Run) -> Iterator[ScriptCall]:
    """Yields each program that `run` may start, when it is run in the folder `cwd` of the repository."""
    for folder, words in _follow(_below(root, cwd), run, ()):
        relative = os.path.relpath(folder, root)
        yield ScriptCall("" if relative == "." else relative, words)


def missing_scripts(root: str, cwd: str, run: Run) -> list[str]:
    """Returns the scripts that are asked for with a plain `npm run NAME`, and do not exist."""
    # A script that exists has been replaced by its commands. yarn and bun also run programs this way.
    return [
        words[2]
        for _, words in calls(root, cwd, run)
        if len(words) == 3 and words[0] in ("npm", "pnpm") and words[1] == "run" and words[2][:1].isalnum()
    ]


def option_values(words: list[str], *names: str) -> list[str]:
    """Returns the value of each `NAME VALUE` or `NAME=VALUE`."""
    values = []
    for word, following in zip(words, [*words[1:], ""], strict=True):
        name, equals, value = word.partition("=")
        if name in names:
            values.append(value if equals else following)
    return values


def _follow(
    cwd: str, run: Run, callers: tuple[tuple[str, tuple[str, ...]], ...]
) -> Iterator[tuple[str, list[str]]]:
    """Skips a script that is among its own `callers`, whatever its arguments, so that a loop ends."""
    for words in simple_commands(run):
        if words[0] == "cd" and words[1:]:
            cwd = _below(cwd, words[1])
        elif os.path.basename(words[0]) in ("sh", "bash") and words[2:] and re.fullmatch(r"-\w*c", words[1]):
            yield from _follow(cwd, words[2], callers)
        elif (step := expand(words, partial(_below, cwd))) is None or not step.runs:
            yield (step.cwd if step else cwd), words
        elif not step.words or (step.cwd, step.words[:3]) not in callers:
            for inner in step.runs:
                yield from _follow(step.cwd, inner, (*callers, (step.cwd, step.words[:3])))


def _below(cwd: str, folder: str) -> str:
    """Joins the two, but stays in `cwd` if the folder is absolute, since that may leave the repository."""
    return cwd if os.path.isabs(folder) else os.path.normpath(os.path.join(cwd, folder))

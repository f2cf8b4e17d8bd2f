"""Follows a command through package.json scripts and nested shells, to the programs that it really starts."""

import os
import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from epicgate.config.commands import Run, simple_commands
from epicgate.ecosystems.node.runtime import read_package, section

_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_RUNNERS = ("run-s", "run-p", "npm-run-all")
_FOLDER_OPTIONS = ("-C", "--dir", "--prefix", "--cwd")


class ScriptCall(NamedTuple):
    cwd: str  # from the repository root
    words: list[str]


def calls(root: str, cwd: str, run: Run, inside: tuple[tuple[str, str], ...] = ()) -> Iterator[ScriptCall]:
    """`inside` is the scripts that led here, so that one that calls itself ends."""
    for words in simple_commands(run):
        if words[0] == "cd" and words[1:]:
            cwd = _below(cwd, words[1])
        elif os.path.basename(words[0]) in ("sh", "bash") and words[2:] and re.fullmatch(r"-\w*c", words[1]):
            yield from calls(root, cwd, words[2], inside)
        else:
            yield from _through_scripts(root, ScriptCall(cwd, words), inside)


def missing_scripts(root: str, cwd: str, run: Run) -> list[str]:
    """The scripts that are asked for with a plain `npm run NAME`, and do not exist."""
    # A script that exists has been replaced by its commands. yarn and bun also run programs this way.
    return [
        words[2]
        for _, words in calls(root, cwd, run)
        if len(words) == 3 and words[0] in ("npm", "pnpm") and words[1] == "run" and words[2][:1].isalnum()
    ]


def option_values(words: list[str], *names: str) -> list[str]:
    """What follows each `NAME VALUE` or `NAME=VALUE`."""
    values = []
    for word, following in zip(words, [*words[1:], ""], strict=True):
        name, equals, value = word.partition("=")
        if name in names:
            values.append(value if equals else following)
    return values


def _through_scripts(
    root: str, call: ScriptCall, inside: tuple[tuple[str, str], ...]
) -> Iterator[ScriptCall]:
    program, *words = call.words
    if program not in (*_MANAGERS, *_RUNNERS) and call.words[:2] != ["node", "--run"]:
        yield call
        return
    moves = option_values(words, *_FOLDER_OPTIONS)
    cwd = _below(call.cwd, moves[-1]) if moves else call.cwd
    named = [word for word in words if word[:1] != "-" and word not in (*moves, "run", "run-script")]
    folder = _package_folder(root, cwd)
    scripts = section(read_package(os.path.join(root, folder)), "scripts")
    if program in _RUNNERS:
        chosen = [name for name in scripts if any(fnmatchcase(name, pattern) for pattern in named)]
    else:
        chosen = [name for name in named[:1] if name in scripts and name != "exec"]
    if not chosen:
        yield ScriptCall(cwd, call.words)
    for name in chosen:
        if (folder, name) not in inside:
            found = list(calls(root, folder, str(scripts[name]), (*inside, (folder, name))))
            if found and program not in _RUNNERS:  # what follows the name goes to the script's last command
                found[-1].words.extend(words[words.index(name) + 1 :])
            yield from found


def _package_folder(root: str, folder: str) -> str:
    while folder and not os.path.exists(os.path.join(root, folder, "package.json")):
        folder = posixpath.dirname(folder)
    return folder


def _below(cwd: str, folder: str) -> str:
    joined = posixpath.normpath(posixpath.join(cwd, folder))
    return cwd if joined.startswith("/") else "" if joined == "." else joined

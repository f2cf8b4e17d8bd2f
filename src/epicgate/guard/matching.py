"""Decides whether a call is one of the commands that epic.toml names, however each is spelled."""

import os
from typing import TYPE_CHECKING

from epicgate.ecosystems.commands import RUN_SCRIPT, launch, runs_tests, selects_part
from epicgate.guard.programs import is_help_or_dry_run
from epicgate.shell.calls import SOME_FILES, UNKNOWN, Call, has_wildcard
from epicgate.shell.reader import read_calls

if TYPE_CHECKING:
    from epicgate.config.model import Config

_PLACEHOLDERS = ("{files}", "{file}", "{stem}")
# A check's line may use these on the way. They are not what makes it slow.
_PLUMBING = (
    ": > awk cat cmp cp cut date diff echo exit false find git grep head ls mkdir mv printf pwd rg rm sed "
    "set sleep sort tail tee test touch tr true wc"
)
_COSMETIC = ("-q", "-v", "-x", "--quiet", "--silent", "--verbose", "--color", "--no-color")


class ConfiguredCommands:
    def __init__(self, config: "Config", root: str) -> None:
        narrow = {name for change in config.changes.values() for name in change.run}
        # Each row is a command's kind, name, line and folder.
        self._rows = [
            ("narrow" if name in narrow else "boundary", name, check.run, check.cwd)
            for name, check in config.checks.items()
            if name in narrow or name in config.boundary_only
        ]
        self._rows += [("deny", line, line, "") for line in config.guard.deny]
        for name, resource in config.resources.items():
            self._rows += [("resource", name, line, "") for line in resource.commands]
        if config.epic.install:
            self._rows.append(("install", "", config.epic.install, ""))
        self._root = root
        self._read: dict[str, list[tuple[str, Call]]] = {}

    def matching(self, kind: str, call: Call) -> list[str]:
        """Returns the names of the configured commands of this kind that the call would run."""
        if is_help_or_dry_run(call) and not (kind == "resource" and "--dry-run" in call.words):
            return []
        matched = [(name, known) for name, known in self._known(kind, call) if _covers(known, call)]
        if kind == "boundary" and matched:
            # A narrow check may be the same program with more said, such as its dry run.
            narrow = [_weight(known) for _, known in self._known("narrow", call) if _covers(known, call)]
            matched = [
                (name, known)
                for name, known in matched
                if _weight(known) > max(narrow, default=-1) and not _is_narrower(call, known)
            ]
        return [name for name, _ in matched]

    def _known(self, kind: str, call: Call) -> list[tuple[str, Call]]:
        """Returns the calls to the same program that the configured commands of this kind make."""
        if call.words[0] in _PLUMBING.split() and kind not in ("deny", "resource"):
            return []
        if kind not in self._read:  # not cached on disk, since package.json may change
            self._read[kind] = [
                (row[1], each) for row in self._rows if row[0] == kind for each in self._calls(*row)
            ]
        return [(name, known) for name, known in self._read[kind] if known.program == call.program]

    def _calls(self, kind: str, _: str, run: str | tuple[str, ...], folder: str) -> list[Call]:
        calls = read_calls(run, os.path.normpath(os.path.join(self._root, folder)), launch, live=True)
        telling = [call for call in calls if not call.wraps and call.words[0] not in _PLUMBING.split()]
        if not telling and kind in ("deny", "resource"):
            return calls[-1:]  # such as `git push`, or `sudo`
        return telling


def _covers(known: Call, call: Call) -> bool:
    """Says whether the call has the known command's subcommands and all of its other arguments."""
    if known.words[:2] == RUN_SCRIPT and not _same_file(known, ".", call, "."):
        return False
    script = known.words[0]
    is_own_script = "/" in script and "bin/" not in script and not os.path.isabs(script)
    if is_own_script and not _same_file(known, script, call, call.words[0]):
        return False
    wanted, given = _split(known), _split(call)
    position = 0
    while wanted and not wanted[0].startswith("-"):
        word = wanted.pop(0)
        while position < len(given) and not _same(known, word, call, given[position]):
            if not _is_option_or_value(given, position):
                return False
            position += 1
        if position == len(given):
            return False
        position += 1
    return all(any(_same(known, word, call, other) for other in given) for word in wanted)


def _is_narrower(call: Call, known: Call) -> bool:
    """Says whether the call picks out files or tests that the check does not, as `pytest one.py` does."""
    wanted, given = _split(known), _split(call)
    for before, word in zip(["", *given], given, strict=False):
        if not any(_same(known, other, call, word) for other in wanted):
            path = word.partition("::")[0]
            inside = call.path(path).startswith(known.cwd + os.sep)
            if selects_part(call.program, word) or word == SOME_FILES:
                return True
            # To a test runner any bare word is a filter, or a file that the same line is about to write.
            bare = (
                runs_tests(known) and word != "run" and not (word.startswith("-") or before.startswith("-"))
            )
            if inside and (bare or call.exists(path) or has_wildcard(path)):
                return True
    return False


def _same(known: Call, word: str, call: Call, other: str) -> bool:
    if _is_open(word):
        return not other.startswith("-")
    if other != SOME_FILES and known.exists(word) and (word in (".", "./") or "/" in word + other):
        return _same_file(known, word, call, other)
    return word == other


def _same_file(known: Call, word: str, call: Call, other: str) -> bool:
    if UNKNOWN in word + other:
        return False
    return os.path.realpath(known.path(word)) == os.path.realpath(call.path(other))


def _is_open(word: str) -> bool:
    return UNKNOWN in word or has_wildcard(word) or any(name in word for name in _PLACEHOLDERS)


def _is_option_or_value(words: list[str], position: int) -> bool:
    return any(word.startswith("-") for word in words[max(position - 1, 0) : position + 1])


def _weight(known: Call) -> int:
    return sum(not _is_open(word) for word in _split(known))


def _split(call: Call) -> list[str]:
    """Returns the arguments that are not cosmetic, with `--name=value` as two."""
    words = [word for word in call.words[1:] if word not in _COSMETIC]
    return [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]

"""Describes how a tool's own cache can miss a change, and how to clear it.

Each ecosystem's caches.py holds what is known of its tools.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from epicgate.config.text import decode, read_or_empty
from epicgate.ecosystems import ecosystems

_SAVING_SECONDS = 0.05  # an editor writes a new file and then renames it, which moves only its ctime
# What these start cannot be told from the command line.
_WRAPPERS = (
    r"(ba|z|da)?sh|g?make|just|task|mise|turbo|nx|lerna|wireit|tox|nox|inv|npm|pnpm|yarn|bun|node|python.*"
)


class FileTimes(NamedTuple):
    ctime_ns: int
    mtime: float
    size: int


class FileChange(NamedTuple):
    """A file that has changed since the tool's caches were last checked."""

    path: str  # absolute
    before: FileTimes | None  # None: it is new
    now: FileTimes | None  # None: it is gone

    @property
    def looks_unchanged(self) -> bool:
        """Says whether a tool that goes by time and size could take it for a file that it has seen."""
        if self.now is None:
            return False
        # Someone may have run the tool by hand, so any time that was set back is suspect.
        if self.now.ctime_ns / 1e9 - self.now.mtime > _SAVING_SECONDS:
            return True
        if self.before is None:
            return False
        same_second = int(self.now.mtime) == int(self.before.mtime) and self.now.size == self.before.size
        return same_second or self.now.mtime <= self.before.mtime


class CacheContext(NamedTuple):
    """The inputs for deciding whether a tool's cache is stale."""

    root: str
    files: Collection[str]  # all that git lists, from the root
    changes: Sequence[FileChange]
    since_ns: int  # when the caches were last checked; 0 if never
    during_run: bool  # whether the changes came while the tool may have been reading
    observed: bool  # whether changes to ignored and outside files are known
    cwd: str
    line: str
    environment: dict[str, str]
    cold: bool = False  # whether the run must not replay any earlier result, as for a seal

    def folders_with(self, *names: str) -> list[str]:
        """Returns the absolute folders in which git lists a file with one of these names."""
        found = (path for path in self.files if path.endswith(names) and os.path.basename(path) in names)
        return sorted({os.path.dirname(os.path.join(self.root, path)) for path in found})


class Clearing(NamedTuple):
    """What to remove or run so that a tool's next run has no cache."""

    files: Sequence[str] = ()  # to remove
    command: Sequence[str] = ()  # to run

    def __bool__(self) -> bool:
        return bool(self.files or self.command)


class ToolCache(NamedTuple):
    name: str
    sources: tuple[str, ...]  # the endings of the files that it trusts by their times
    # Returns what must be cleared, so that the cache does not miss one of the changes.
    stale: Callable[[CacheContext], Clearing]
    # Says whether a command, as a list of words, starts the tool. None stands for any command.
    started_by: Callable[[list[str]], bool] | None = None
    # For a tool that, when warm, does not even look at some of its inputs: takes the files that a run
    # found and opened, and its log, and returns what would make that run a cold one.
    relied_on: Callable[[CacheContext, Collection[str], str], Clearing] | None = None
    reads_ignored: bool = False  # whether its sources include installed packages, outside node_modules
    # Takes a cache file that someone else wrote, and a test for the files that our last run read. Returns
    # the other files that it was built from, or None if that is unknown or if one of them has changed.
    read_since: Callable[[str, Callable[[str], bool]], list[str] | None] | None = None
    # Returns the files whose state says more than this cache file's own.
    stands_for: Callable[[str], list[str]] | None = None

    def may_serve(self, commands: Sequence[list[str]]) -> bool:
        return self.started_by is None or any(
            self.started_by(words) or _is_wrapper(words) for words in commands
        )


def tool_caches() -> list[ToolCache]:
    return [cache for each in ecosystems() for cache in each.tool_caches]


def read_since(cache: str, is_known: Callable[[str], bool]) -> list[str] | None:
    """Asks each tool's `read_since`, and returns the answer of the one whose cache this is."""
    answers = (tool.read_since(cache, is_known) for tool in tool_caches() if tool.read_since)
    return next((answer for answer in answers if answer is not None), None)


def names_program(words: list[str], *programs: str) -> bool:
    return any(os.path.basename(word) in programs for word in words)


def files_under(*folders: str) -> Iterator[str]:
    for top in folders:
        for folder, _, names in os.walk(top):
            yield from (os.path.join(folder, name) for name in names)


def text_of(path: str) -> str:
    """Returns a file's text as tsc hashes it, which is empty if there is no such file."""
    return decode(read_or_empty(path))


def _is_wrapper(words: list[str]) -> bool:
    script = "/" in words[0] and "bin/" not in words[0]
    return script or re.fullmatch(_WRAPPERS, os.path.basename(words[0])) is not None

"""Describes one run of one program, with its words as the shell would expand them."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

UNKNOWN = "\0"  # stands in a word for a part that only running the command would tell
SOME_FILES = "./."  # stands for a list that may hold any file below the working folder
REDIRECTION = ">"  # the program of a call `> FILE [--append]`, which stands for a redirection

_BUILTINS = (
    ": . [ > alias builtin command echo eval exec exit false hash printf pwd read return set shift shopt "
    "source test time trap true type ulimit umask unset wait"
)
_MOST_BRACES = 256


class Pattern(str):
    """Marks a word whose wildcards will be expanded."""


class Call(NamedTuple):
    """Describes one run of one program."""

    words: tuple[str, ...]
    cwd: str
    env: Mapping[str, str] = {}  # the variables that the line sets for it
    certain: bool = True  # the line cannot succeed unless this runs and succeeds
    wraps: bool = False  # it only leads to other calls, which are listed too
    depth: int = 0  # how many wrappers and scripts stand around it
    text: str = ""  # the command as it was written; only `split_commands` fills this in
    stdin: str = ""  # if it is known
    locks: tuple[str, ...] = ()  # the resources that a lock.run around it holds

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]

    @property
    def is_builtin(self) -> bool:
        return self.words[0] in _BUILTINS.split()

    def running(self, words: Sequence[str], folder: str = "") -> "list[Call | Script]":
        """Returns the call that this one makes with these words, or nothing if there are none."""
        cwd = self.path(folder.replace(UNKNOWN, "")) if folder else self.cwd
        return [self._replace(words=tuple(words), cwd=cwd)] if words else []

    def path(self, word: str) -> str:
        return os.path.normpath(os.path.join(self.cwd, word))

    def paths(self, word: str) -> list[str]:
        """Returns the paths that a pattern matches now, or the one path that any other word names."""
        if not isinstance(word, Pattern) or UNKNOWN in word:
            return [self.path(word)]
        from glob import glob

        # Square brackets are far more often part of a name, as in [slug].astro, than a wildcard.
        found = glob(word.replace("[", "[[]"), root_dir=self.cwd, recursive=True)
        return [self.path(path) for path in sorted(found) if "node_modules/" not in path]

    def exists(self, word: str) -> bool:
        return os.path.lexists(self.path(word))


class Script(NamedTuple):
    """A line that `caller` gives to another shell."""

    line: str
    caller: Call


class Expansion(NamedTuple):
    """A command in its usual spelling, and the commands that it runs in turn."""

    words: tuple[str, ...]  # empty if the command does nothing but run the others
    cwd: str  # absolute; where all of them run
    runs: Sequence[str | tuple[str, ...]] = ()  # each is a shell line, or a program and its arguments


# A call in its usual spelling, or None if it is only a wrapper, and what it runs in turn.
Unwrapped = tuple[Call | None, list[Call | Script]]
Launcher = Callable[[Call], Unwrapped | None]  # gives None for a call that it does not know


def expand_braces(word: str) -> list[str]:
    """Expands `a.{js,ts}` into two words. Braces that give too many words become a wildcard."""
    start, end = word.find("{"), word.rfind("}")
    if not 0 <= start < end or not any(mark in word[start:end] for mark in (",", "..")):
        return [word]
    import bracex

    if word.count("{") <= 16:
        try:
            return list(dict.fromkeys(bracex.expand(word, keep_escapes=True, limit=_MOST_BRACES)))
        except (bracex.ExpansionLimitException, OverflowError, ValueError):
            pass
    return [f"{word[:start]}*{word[end + 1 :]}"]


def project_top(folder: str) -> str:
    """Returns the top of the git working tree that holds the folder, or else the folder."""
    top = folder
    while not os.path.exists(os.path.join(top, ".git")):
        if top == (top := os.path.dirname(top)):
            return folder
    return top


def has_wildcard(word: str) -> bool:
    return "*" in word or "?" in word


def pathspec_pattern(word: str) -> str:
    """Turns a git pathspec, whose star also matches slashes, into a Pattern."""
    folder, name = os.path.split(word)
    return Pattern(os.path.join(folder, "**", name)) if has_wildcard(word) else word


def listed_words(text: str) -> list[str]:
    """Splits a list of names that one program prints for another."""
    return [Pattern(name) if has_wildcard(name) else name for name in text.split()]

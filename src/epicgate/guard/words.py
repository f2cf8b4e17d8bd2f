"""Represents a command's words after the shell has expanded them."""

import os
from typing import NamedTuple

UNKNOWN = "\0"  # stands in a word for a part that only running the command would tell
SOME_FILES = "./."  # stands for a list that may hold any file below the working folder


class Pattern(str):
    """Marks a word whose wildcards will be expanded."""


class Call(NamedTuple):
    """Describes one run of one program."""

    words: tuple[str, ...]
    cwd: str
    stdin: str = ""  # if it is known
    locks: tuple[str, ...] = ()  # the resources that a lock.run around it holds
    wraps: bool = False  # it only leads to other calls, which are listed after it

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]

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


def expand_braces(word: str, most: int = 256) -> list[str]:
    """Expands `a.{js,ts}` into two words. Past `most` words, the rest stay as they are."""
    done, pending = list[str](), [word]
    while pending and len(done) + len(pending) < most:
        word = pending.pop()
        opened: list[int] = []
        for index, character in enumerate(word if "," in word else ""):
            if character == "{":
                opened.append(index)
            elif character == "}" and opened and "," in word[(start := opened.pop()) : index]:
                options = word[start + 1 : index].split(",")
                pending += [word[:start] + option + word[index + 1 :] for option in reversed(options)]
                break
        else:
            done.append(word)
    return list(dict.fromkeys(done + pending))


def has_wildcard(word: str) -> bool:
    return "*" in word or "?" in word


def pathspec_pattern(word: str) -> str:
    """Turns a git pathspec, whose star also matches slashes, into a Pattern."""
    folder, name = os.path.split(word)
    return Pattern(os.path.join(folder, "**", name)) if has_wildcard(word) else word


def listed_words(text: str) -> list[str]:
    """Splits a list of names that one program prints for another."""
    return [Pattern(name) if has_wildcard(name) else name for name in text.split()]

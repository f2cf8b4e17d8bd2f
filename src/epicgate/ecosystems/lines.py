"""Splits a project's own shell lines into commands, and rewrites a command's arguments."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

UNKNOWN = "<expression>"  # stands for a value that only CI, make or tox can work out

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_PIECE = re.compile(rf"{_QUOTED}|(?<!\S)#[^\n]*|&&|[;\n]|.", re.DOTALL)
_BLOCK = re.compile(r"(?m)(^|[;&|])\s*(if|for|while|until|case|function|\w+\(\))\s|<<|[({|]\s*$")
_ASSIGNMENT = re.compile(rf"""([A-Za-z_]\w*)=((?:{_QUOTED}|[^\s'"\\])*)\s*""")


class ProjectCall(NamedTuple):
    """Holds one of a project's commands, and where it runs."""

    text: str
    cwd: str = ""  # from the repository root
    env: Mapping[str, str] = {}
    name: str = ""  # of the script or target that it stands in
    spare: bool = False  # it is wanted only if no other step runs its tool

    @property
    def words(self) -> list[str]:
        """Returns the program and its arguments, or nothing if only a shell can tell what they are."""
        try:
            return shlex.split(self.text) if is_plain(self.text) else []
        except ValueError:
            return []

    def running(self, *words: str) -> "ProjectCall":
        """Returns another command in the same place."""
        return self._replace(text=shlex.join(words))

    def within(self, folder: str) -> "ProjectCall":
        moved = posixpath.normpath(posixpath.join(self.cwd, folder))
        return self._replace(cwd="" if moved == "." else moved)


def is_plain(text: str) -> bool:
    """Says whether the text has no pipe, redirection, variable or other work for the shell but globs."""
    text = text.replace(UNKNOWN, "")
    expands = re.search(r"[$`]", re.sub(r"'[^']*'", "", text))
    return not (expands or re.search(r"[|&;<>()\n]|^!", re.sub(_QUOTED, "", text)))


def commands_in(script: ProjectCall) -> Iterator[ProjectCall]:
    """Yields the commands of a script, each in the folder and with the variables that the script gives it.

    A line that needs the shell stays whole, and so does a script with a block such as `if`.
    """
    text = script.text.replace("\\\n", " ").strip()
    pieces = [piece for piece in _PIECE.findall(text) if not piece.startswith("#")]
    if _BLOCK.search(re.sub(_QUOTED, "", "".join(pieces)).replace(UNKNOWN, "")):
        yield script._replace(text=text)
        return
    for line in _cut(pieces, ("\n",)):
        parts = ["".join(part).strip() for part in _cut(line, ("&&", ";"))]
        tangled = any(piece in "|(){}" for piece in line) and not all(map(is_plain, parts))
        for part in filter(None, ["".join(line).strip()] if tangled else parts):
            call = _with_variables(script._replace(text=part.removeprefix("export ")))
            if not call.text:
                script = script._replace(env=call.env)
            elif call.words[:1] == ["cd"] and call.words[1:]:
                script = script.within(call.words[1])
            else:
                yield call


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


def _cut(pieces: list[str], marks: tuple[str, ...]) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for piece in pieces:
        if piece in marks:
            parts.append([])
        else:
            parts[-1].append(piece)
    return parts


def _with_variables(call: ProjectCall) -> ProjectCall:
    while (found := _ASSIGNMENT.match(call.text)) and is_plain(found[2]):
        value = "".join(shlex.split(found[2]))
        call = call._replace(text=call.text[found.end() :], env={**call.env, found[1]: value})
    return call

"""Seeds one-line bugs in a project's sources, by rule."""

import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|astro|rs|go)$")
_NOT_THE_PRODUCT = re.compile(
    r"(^|/)([._].*/|(tests?|examples?|docs?|benches|scripts|fixtures|testdata)/|test_)|[._](test|spec|config|d)\.|^tasks\.py"
)
_COMMENT = re.compile(r"\s*(#|//|/?\*)")
_SWAPS = {
    " == ": " != ",
    " != ": " == ",
    " === ": " !== ",
    " !== ": " === ",
    " < ": " >= ",
    " > ": " <= ",
    " && ": " || ",
    " || ": " && ",
    " + 1": " + 2",
    " - 1": " - 2",
    " is None": " is not None",
    " is not None": " is None",
    "if not ": "if ",
    "if (!": "if (",
    "return True": "return False",
    "return true": "return false",
}
_ATTRIBUTE = re.compile(r"(?:=|return) [a-z]\w*\.[a-z]\w+")  # a misspelt name, which a type checker can see


class Mutant(NamedTuple):
    path: str
    number: int  # of the line, from 1
    line: str  # what it becomes

    def applied_to(self, text: str) -> str:
        lines = text.split("\n")
        return "\n".join([*lines[: self.number - 1], self.line, *lines[self.number :]])


def mutants(root: Path, files: list[str], seed: int) -> list[Mutant]:
    """Returns every possible bug, in an order that depends only on the seed and the sources."""
    paths = sorted(path for path in files if SOURCE.search(path) and not _NOT_THE_PRODUCT.search(path))
    found = [each for path in paths for each in _in_file(path, (root / path).read_bytes().decode())]
    random.Random(seed).shuffle(found)
    return found


def _in_file(path: str, text: str) -> Iterator[Mutant]:
    for number, line in enumerate(text.partition("#[cfg(test)]")[0].split("\n"), 1):
        if not _COMMENT.match(line):
            yield from (Mutant(path, number, line.replace(a, b, 1)) for a, b in _SWAPS.items() if a in line)
            if found := _ATTRIBUTE.search(line):
                yield Mutant(path, number, f"{line[: found.end()]}x{line[found.end() :]}")

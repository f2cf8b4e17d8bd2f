"""Splits a source file into functions and statements, so that two versions of it can be compared."""

import re
from collections.abc import Iterable
from hashlib import blake2b
from typing import Final, NamedTuple

from epicgate.ecosystems import ecosystems

FUNCTION: Final = "function"
STATEFUL: Final = "stateful"  # a function that keeps a result, so that only its first caller runs all of it
STATEMENT: Final = "statement"  # runs when the file is loaded
IMPORT: Final = "import"  # one name that a statement imports


class Part(NamedTuple):
    """An outermost function or method, or a statement outside any function."""

    kind: str
    owner: str  # its class, or ""
    name: str  # what it defines, or "" if it is run only for its effect
    lines: tuple[int, int]  # the first and the last, from 1
    digest: bytes
    head_digest: bytes  # of a function's decorators, signature and docstring
    words: frozenset[str]  # every name in its text
    decorated: bool = False

    @property
    def key(self) -> str:
        """Identifies it within its file, across edits."""
        return f"{self.owner}.{self.name}"

    @property
    def runs(self) -> bool:
        """Says whether a test's record shows if the test ran it."""
        return self.kind in (FUNCTION, STATEFUL)


def parts_of(path: str, source: bytes) -> list[Part]:
    """Returns a file's parts, in order. A file in no language that we read is one statement."""
    if not source:
        return []
    known = next(filter(None, (each.parts(path, source) for each in ecosystems())), None)
    return known or [
        Part(STATEMENT, "", "", (1, source.count(b"\n") + 1), digest_of(source), b"", frozenset())
    ]


def digest_of(text: bytes) -> bytes:
    return blake2b(text, digest_size=8).digest()


def words_in(text: bytes) -> frozenset[str]:
    return frozenset(re.findall(r"(?<![\w$])(?!\d)[\w$]+", text.decode(errors="replace")))


def changed_parts(before: Iterable[Part], after: Iterable[Part]) -> list[tuple[Part, bool]]:
    """Returns the parts that changed or act in a new order, and if more than a function's body did."""
    old, new = ({(part.key, part.digest): part for part in parts} for parts in (before, after))
    heads = set.intersection(*({(p.key, p.head_digest) for p in parts.values()} for parts in (old, new)))
    changed = [part for key, part in (old | new).items() if (key in old) != (key in new)]
    acting = (key for key, part in old.items() if not part.runs or (part.decorated and not part.owner))
    kept = new.keys() & acting
    orders = ([key for key in parts if key in kept] for parts in (old, new))
    moved = [(new[now], True) for was, now in zip(*orders, strict=True) if was != now]
    return [(part, not part.runs or (part.key, part.head_digest) not in heads) for part in changed] + moved

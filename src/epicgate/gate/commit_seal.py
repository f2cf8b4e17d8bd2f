"""Records a seal as trailers of a commit's message, and reads it back in any clone."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from epicgate.tree.repo import Repo

_TREE = "Epic-Seal"
# What a seal says besides its tree, by the JSON's field.
_NOTES = {
    "passed": "Epic-Passed",
    "silenced": "Epic-Silenced",
    "changed_expectations": "Epic-Changed-Expectation",
    "accepted_failures": "Epic-Accepted-Failure",
    "unchecked": "Epic-Unchecked",
    "left_to_ci": "Epic-Left-To-CI",
}
_MOST_NOTES = 20  # of each kind


class CommitSeal(NamedTuple):
    commit: str
    tree: str
    sealed_trees: list[str]  # as its message names them; a squashed commit may name several
    notes: dict[str, list[str]]

    @property
    def holds(self) -> bool:
        return self.tree in self.sealed_trees


def seal_trailers(tree: str, notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Returns the lines that record a seal of this tree. They are folded, since linters limit a line."""
    lines = []
    for field, key in _NOTES.items():
        given = notes.get(field, ())
        more = [f"and {len(given) - _MOST_NOTES} more"] if len(given) > _MOST_NOTES else []
        for note in (*given[:_MOST_NOTES], *more):
            lines += textwrap.wrap(
                f"{key}: {' '.join(note.split())}",
                99,
                subsequent_indent=" ",
                break_long_words=False,
                break_on_hyphens=False,
            )
    return [*lines, f"{_TREE}: {tree}"]


def read_seal(repo: Repo, commit: str) -> CommitSeal:
    shown = ("--no-walk", "--no-show-signature", "--format=%T%n%(trailers:only,unfold)", commit, "--")
    # A replacement ref could show another tree than the one that the commit's id stands for.
    tree, *trailers = repo.git("log", *shown, env={"GIT_NO_REPLACE_OBJECTS": "1"}).split("\n")
    pairs = [line.partition(": ") for line in trailers]

    def values(key: str) -> list[str]:
        return [value for name, _, value in pairs if name == key]

    return CommitSeal(commit, tree, values(_TREE), {field: values(key) for field, key in _NOTES.items()})

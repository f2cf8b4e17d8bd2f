"""Defines what a call can do to a working tree, and turns its words and patches into written paths."""

import os
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import NamedTuple

from epicgate.config.text import decode
from epicgate.shell.calls import UNKNOWN, Call

EDIT, REMOVE, FORMAT, REVERT, STAGE = "edit", "remove", "format", "revert", "stage"
MAY_EDIT = "may edit"  # this is saved and credited like an edit, but never refused
RESTORE = "restore"  # by epicgate, which keeps a copy


class Write(NamedTuple):
    path: str  # absolute; a folder means all below it
    how: str = EDIT
    content: bytes | None = None  # what replaces the whole file, or b"" if that is not known


class Harm(Enum):
    """Says whom a hazard harms, which decides whether to refuse it when all cards are automatic."""

    DISTURBS = "any other agent that is still at work on uncommitted lines"
    DESTROYS = "any other agent that has uncommitted lines"
    ALWAYS = "everyone"


class Hazard(NamedTuple):
    """Describes harm to the whole tree. `instead` may name the lines in refusals.py, such as {commit}."""

    reason: str
    instead: str
    harm: Harm = Harm.DISTURBS


Effect = Write | Hazard

INSTALL = Hazard(
    "would change the packages under every other agent's checks",
    "To add a dependency: {add}. For any other change to them, the coordinator runs: {install}",
)
INDEX_LOCK = Hazard(
    "would remove index.lock, which another agent's git may hold, and that corrupts the index",
    "Commit with the command that waits for the lock, and clears one that is stale: {commit}",
)
BLIND_REVERSAL = Hazard(
    "would take back a patch that may hold other agents' work",
    "Put back files of your own by name: {restore}",
    Harm.DESTROYS,
)
SNAPSHOTS = Hazard(
    "would destroy the saved copies of every agent's work",
    "Leave them: old ones are pruned by {finish}. If the index is damaged, run: epicgate repair",
    Harm.ALWAYS,
)

_PATCH_LIMIT = 1 << 22


def writes(call: Call, words: Iterable[str], how: str, whole: bool = False) -> Iterator[Effect]:
    """Yields a write for each file that the words name. A `whole` edit keeps nothing of the old text."""
    from epicgate.ecosystems.commands import is_package_folder

    for word in words:
        *folders, name = word.rstrip("/").split("/")
        if how == REMOVE and (name == "index.lock" or (name.endswith("*.lock") and ".git" in folders)):
            yield INDEX_LOCK
        elif how == REMOVE and word.endswith("/*") and is_package_folder(word[:-2]):
            yield Write(call.path(word[:-2]), how)
        elif word and UNKNOWN not in word:
            for path in call.paths(word):
                yield Write(path, how, b"" if whole or how == REMOVE else None)


def holds(folder: str, path: str) -> bool:
    """Says whether the path is the folder, or lies below it. The folder "" is the whole tree."""
    return not folder or path == folder or path.startswith(f"{folder.rstrip('/')}/")


def patch_text(call: Call, files: list[str]) -> str:
    """Returns the patch in the named files, or else on standard input, which may itself be a file."""
    text = call.stdin
    for name in files or ([text[1:]] if text.startswith(UNKNOWN) else []):
        if os.path.isfile(call.path(name)) and os.access(call.path(name), os.R_OK):
            with open(call.path(name), "rb") as file:
                text += "\n" + decode(file.read(_PATCH_LIMIT))
    return text

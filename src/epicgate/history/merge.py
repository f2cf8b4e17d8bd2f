"""Compares and merges versions of a file with git's own machinery."""

import os
import re
import tempfile
from collections.abc import Sequence

from epicgate.history.store import Store
from epicgate.tree.content import LINK, SUBMODULE, Entry, blob_of, mode_of
from epicgate.tree.repo import Repo, git_error

_LARGEST = 64 << 20  # bytes
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_PLAIN = ("--no-ext-diff", "--no-textconv", "--no-color", "--text", "--unified=0", "--inter-hunk-context=0")


def lines_of(data: bytes) -> list[bytes]:
    """Splits a file into lines, each with its ending. A binary file is one line."""
    return [data] if b"\0" in data else re.findall(rb"[^\n]*\n|[^\n]+", data)


def common_lines(repo: Repo, old: Sequence[bytes], new: Sequence[bytes]) -> dict[int, int]:
    """Maps the index of each line of `new` that was kept to its index in `old`."""
    # Most edits leave only one way to line the two up, and need no run of git.
    both = set(old).intersection(new)
    here, there = ([at for at, line in enumerate(lines) if line in both] for lines in (new, old))
    if [new[at] for at in here] == [old[at] for at in there]:
        return dict(zip(here, there, strict=True))
    with tempfile.TemporaryDirectory() as folder:
        files = [os.path.join(folder, name) for name in ("old", "new")]
        for path, lines in zip(files, (old, new), strict=True):
            with open(path, "wb") as file:
                file.writelines(lines)
        command = ("diff", "--no-index", *_PLAIN, "--histogram", "--indent-heuristic", *files)
        done = repo.attempt(*command, env={"GIT_DIFF_OPTS": ""})
    if done.returncode > 1:
        raise git_error(command, done.stderr)
    removed: set[int] = set()
    added: set[int] = set()
    for hunk in _HUNK.finditer(done.stdout):
        for side, start, length in ((removed, hunk[1], hunk[2]), (added, hunk[3], hunk[4])):
            side.update(range(int(start) - 1, int(start) - 1 + int(length or 1)))
    pairs = zip(
        (index for index in range(len(new)) if index not in added),
        (index for index in range(len(old)) if index not in removed),
        strict=False,
    )
    return {at: was for at, was in pairs if new[at] == old[was]}  # git may convert line endings


def merged(repo: Repo, base: bytes, ours: bytes, theirs: bytes, union: bool = False) -> bytes | None:
    """Returns `ours` with the change from `base` to `theirs`, or None if they conflict or are binary.

    With `union`, a conflict keeps the new lines of both sides, ours first, and none that either removed.
    """
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    if union:
        base, ours, theirs = _less_removed(repo, base, ours, theirs)
    with tempfile.TemporaryDirectory() as folder:
        files = [os.path.join(folder, name) for name in ("ours", "base", "theirs")]
        for path, data in zip(files, (ours, base, theirs), strict=True):
            with open(path, "wb") as file:
                file.write(data)
        done = repo.attempt("merge-file", "--stdout", "--quiet", *(["--union"] if union else []), *files)
    return None if done.returncode else done.stdout


def _less_removed(repo: Repo, base: bytes, *sides: bytes) -> list[bytes]:
    """Returns the base and the sides without the lines that any side removed, which a union would revive."""
    versions = list(map(lines_of, (base, *sides)))
    origins = [common_lines(repo, versions[0], lines) for lines in versions]
    kept = {None, *set.intersection(*(set(each.values()) for each in origins))}
    return [
        b"".join(line for at, line in enumerate(lines) if origin.get(at) in kept)
        for lines, origin in zip(versions, origins, strict=True)
    ]


def merged_entry(
    repo: Repo, path: str, base: Entry | None, ours: Entry | None, theirs: Entry | None, union: bool = False
) -> tuple[bool, Entry | None]:
    """Says whether three versions merge, and returns the result, whose bytes are in the store."""
    if theirs in (base, ours):
        return True, ours
    if ours == base:
        return True, theirs
    sides = [entry for entry in (base, ours, theirs) if entry]
    if ours is None or theirs is None or {LINK, SUBMODULE} & set(map(mode_of, sides)):
        return False, None
    texts = Store(repo).read_small(map(blob_of, sides), _LARGEST)
    if not all(blob_of(entry) in texts for entry in sides):
        return False, None
    old = texts[blob_of(base)] if base else b""
    data = merged(repo, old, texts[blob_of(ours)], texts[blob_of(theirs)], union)
    mode = mode_of(theirs if base and mode_of(ours) == mode_of(base) else ours)
    return (False, None) if data is None else (True, Store(repo).put(path, data, theirs, mode))

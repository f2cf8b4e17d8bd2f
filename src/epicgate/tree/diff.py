"""Lines up two versions of a file with git's own diff."""

import os
import re
import tempfile
from collections.abc import Sequence

from epicgate.tree.repo import Repo, git_error

_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_PLAIN = ("--no-ext-diff", "--no-textconv", "--no-color", "--text", "--unified=0", "--inter-hunk-context=0")


def lines_of(data: bytes) -> list[bytes]:
    """Splits a file into lines, each with its ending. A binary file is one line."""
    return [data] if b"\0" in data else re.findall(rb"[^\n]*\n|[^\n]+", data)


def common_lines(repo: Repo, old: Sequence[bytes], new: Sequence[bytes]) -> dict[int, int]:
    """Maps the index of each line of `new` that was kept to its index in `old`."""
    if old == new:
        return {index: index for index in range(len(new))}
    if set(old).isdisjoint(new):
        return {}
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
    return {here: there for here, there in pairs if new[here] == old[there]}  # git may convert line endings

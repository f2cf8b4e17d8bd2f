"""Lists the commits between two points, and the files that each changed."""

import re
from typing import NamedTuple

from epicgate.tree.repo import Repo

_FORMAT = "%H%x00%ct%x00%(trailers:key=Epic-Card,valueonly,unfold)%x00%s"
_MADE = re.compile(r"commit|revert|(rebase|pull)[^:]*\((pick|reword|edit|squash|fixup|continue)\)")


class Commit(NamedTuple):
    """Describes one commit, with the card that it was made for and the files that it changed."""

    id: str
    at: int
    cards: list[str]  # its Epic-Card trailers
    subject: str
    files: dict[str, str]  # git's letter for each path: A, D, M or T

    def __str__(self) -> str:
        return f"{self.id[:10]} (card {', '.join(self.cards)})" if self.cards else self.id[:10]


def commits_between(repo: Repo, base: str | None, tip: str) -> list[Commit]:
    """Returns the commits after `base` up to `tip`, oldest first.

    A merge is left out, but the commits that it brings are included.
    """
    span = f"{base}..{tip}" if base else tip
    listed = repo.git("rev-list", "--reverse", "--topo-order", "--no-merges", span, "--")
    # Plumbing, so that none of the user's log.* and diff.* settings applies.
    flags = ("--stdin", "-r", "-z", "--root", "--always", "--name-status", "--no-renames")
    words = iter(repo.records("diff-tree", *flags, f"--format={_FORMAT}", stdin=listed.encode()))
    commits: list[Commit] = []
    for word in map(str.strip, words):
        if len(word) == 1:
            commits[-1].files[next(words)] = word
        else:
            at, cards, subject = int(next(words)), next(words).split(), next(words)
            commits.append(Commit(word, at, cards, subject, {}))
    return commits


def made_here(repo: Repo) -> set[str]:
    """Returns the commits that HEAD's reflog shows to have been made in this worktree, and not fetched."""
    answer = repo.attempt("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--")
    entries = (line.partition(" ") for line in answer.stdout.decode(errors="replace").splitlines())
    return {commit for commit, _, action in entries if _MADE.match(action)}


def deletes_files(repo: Repo, parent: str, commit: str) -> bool:
    return bool(repo.git("diff-tree", "-r", "--name-only", "--diff-filter=D", parent, commit))


def descends_from(repo: Repo, base: str, tip: str) -> bool:
    """Returns whether `tip` is `base` or one of its descendants."""
    return repo.attempt("merge-base", "--is-ancestor", base, tip).returncode == 0

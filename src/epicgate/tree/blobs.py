"""Reads the raw bytes that a blob id names, which are in git, on a shelf, or behind a filter."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator

from epicgate.errors import Unavailable
from epicgate.tree.content import raw_config
from epicgate.tree.filters import NOTE, cleaned_form, smudged
from epicgate.tree.repo import Repo, git_error
from epicgate.tree.shelf import Shelf, shelved


def read_blobs(repo: Repo, blobs: list[str]) -> Iterator[bytes]:
    """Yields the bytes of each blob in order, with only one in memory at a time."""
    # Those that may not be in git are never asked of it, since a partial clone would try to fetch them.
    elsewhere = _on_shelves(repo).intersection(blobs)
    in_git = _read_from_git(repo, [blob for blob in blobs if blob not in elsewhere])
    for blob in blobs:
        yield _read_elsewhere(repo, blob) if blob in elsewhere else next(in_git)


def read_small(repo: Repo, blobs: Iterable[str], most_bytes: int) -> dict[str, bytes]:
    """Returns the bytes of those blobs that are kept and are no larger than `most_bytes`."""
    small = [blob for blob, size in sizes_of(repo, blobs).items() if size <= most_bytes]
    return dict(zip(small, read_blobs(repo, small), strict=True))


def sizes_of(repo: Repo, blobs: Iterable[str]) -> dict[str, int]:
    """Returns the size of each of the blobs that is kept anywhere."""
    sizes, rest = {}, set()
    for blob in blobs:
        if file := shelved(repo, blob):
            sizes[blob] = os.path.getsize(file)
        elif form := cleaned_form(repo, blob):
            sizes[blob] = form.size
        else:
            rest.add(blob)
    return sizes | sizes_in_git(repo, rest)


def sizes_in_git(repo: Repo, blobs: set[str]) -> dict[str, int]:
    """Returns the size of each of the blobs that is in git's object store."""
    if not blobs:
        return {}
    command = ("cat-file", "--batch-check=%(objectname) %(objectsize)")
    if is_partial_clone(repo):  # asking for a blob by name would start a fetch, or fail if fetches are off
        answer = repo.git(*command, "--batch-all-objects", "--unordered")
    else:
        answer = repo.git(*command, stdin="".join(f"{blob}\n" for blob in blobs).encode())
    found = map(str.split, answer.splitlines())
    return {blob: int(size) for blob, size in found if size != "missing" and blob in blobs}


def is_partial_clone(repo: Repo) -> bool:
    return b"promisor" in raw_config(repo)


def _on_shelves(repo: Repo) -> set[str]:
    """Returns the blobs whose bytes, or whose cleaned forms, the shelves know."""
    shelves = (Shelf.of_edits(repo), Shelf.of_snapshots(repo))
    return {file.name.removesuffix(NOTE) for shelf in shelves for file in shelf.blobs()}


def _read_elsewhere(repo: Repo, blob: str) -> bytes:
    if file := shelved(repo, blob):
        with open(file, "rb") as opened:
            return opened.read()
    return smudged(repo, blob)


def _read_from_git(repo: Repo, blobs: list[str]) -> Iterator[bytes]:
    with tempfile.TemporaryFile() as asked:
        asked.write("".join(f"{blob}\n" for blob in blobs).encode())
        asked.seek(0)
        command = ["git", "cat-file", "--batch"]
        with subprocess.Popen(
            command, cwd=repo.root, env=repo.environment(), stdin=asked, stdout=subprocess.PIPE
        ) as git:
            assert git.stdout
            for blob in blobs:
                header = git.stdout.readline()
                if header.endswith(b" missing\n"):
                    raise Unavailable(
                        f"The bytes of blob {blob[:12]} are missing: they were never saved, or were pruned.",
                        "Take the file from another commit or snapshot: git for-each-ref refs/epicgate",
                    )
                if len(header.split()) != 3:
                    raise git_error(("cat-file",), header)
                yield git.stdout.read(int(header.split()[2]))
                git.stdout.read(1)

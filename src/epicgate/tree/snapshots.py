"""Saves files as commits under refs/epicgate/, which gc keeps and from which their exact bytes come back."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from typing import IO, NamedTuple

from epicgate.system.names import unique_name
from epicgate.tree.blobs import is_partial_clone
from epicgate.tree.content import (
    STAND_INS,
    Content,
    algorithm_of,
    blob_id,
    content_at,
    nul_joined,
    quoted,
    read_raw,
    with_stand_ins,
)
from epicgate.tree.repo import PLAIN_INDEX, Repo, git_error
from epicgate.tree.storing import GONE, prepare

AUTHOR = "snapshot@epicgate.invalid"


class Snapshot(NamedTuple):
    """Names a snapshot's commit and ref, and lists what was really saved in it."""

    commit: str
    content: Content
    ref: str


def take(
    repo: Repo, content: Content, folder: str, message: str, needs: Callable[[str], bool] | None = None
) -> Snapshot:
    """Saves `content` under a new ref in `folder`. A blob that git lacks is read from the working tree.

    A file that changed since it was scanned is saved as it is now, and the result says so. If `needs` is
    given, a big or binary file whose path it rejects is named and not copied.
    """
    ref = f"{ref_folder(repo, folder)}/{time.time_ns()}-{unique_name()}"
    tree, unread = prepare(repo, content, needs)
    algorithm = algorithm_of(repo)
    with tempfile.TemporaryFile() as script:
        script.write(os.fsencode(f"commit {ref}\nmark :1\n"))
        script.write(f"committer epicgate <{AUTHOR}> {int(time.time())} +0000\n".encode())
        _write_data(script, message.encode(errors="replace"))
        script.writelines(b"M %s %s\n" % (entry.encode(), quoted(path)) for path, entry in tree.items())
        for path in unread:
            try:
                mode, data = read_raw(repo.absolute(path))
            except GONE:
                continue
            script.write(b"M %s inline %s\n" % (mode.encode(), quoted(path)))
            _write_data(script, data)
            tree[path] = f"{mode} {blob_id(data, algorithm)}"
        script.write(b"\nget-mark :1\ndone\n")
        script.seek(0)
        command = ("fast-import", "--quiet", "--done")
        done = subprocess.run(
            ["git", *command],
            cwd=repo.root,
            env=repo.environment(),
            stdin=script,
            capture_output=True,
            start_new_session=True,  # see Repo.attempt
        )
    if done.returncode:
        raise git_error(command, done.stderr)
    taken = Snapshot(done.stdout.decode().strip(), with_stand_ins(tree), ref)
    if len(taken.content) < len(content) and is_partial_clone(repo):
        return _with_unfetched(repo, taken, tree, content, message)
    return taken


def pin(repo: Repo, object_id: str, folder: str) -> None:
    """Keeps an object safe from gc, with a ref in `folder`."""
    repo.git("update-ref", f"{ref_folder(repo, folder)}/{object_id}", object_id)


def release(repo: Repo, refs: Iterable[str]) -> None:
    """Deletes these refs, so that gc may remove what only they held."""
    repo.git("update-ref", "--stdin", stdin=os.fsencode("".join(f"delete {ref}\n" for ref in refs)))


def refs_in(repo: Repo, folder: str) -> list[str]:
    return repo.git("for-each-ref", "--format=%(refname)", f"{ref_folder(repo, folder)}/").split()


def older(repo: Repo, folders: Iterable[str], cutoff: float) -> list[tuple[str, str]]:
    """Returns each ref in these folders whose commit was made before `cutoff`, with that commit."""
    shape = "--format=%(refname) %(objectname) %(committerdate:unix)"
    listed = repo.git("for-each-ref", shape, *(f"{ref_folder(repo, folder)}/" for folder in folders))
    found = (line.split(" ") for line in listed.splitlines())
    return [(ref, commit) for ref, commit, made in found if made and int(made) < cutoff]


def stood_in_for(repo: Repo) -> set[str]:
    """Returns the blobs that any worktree's snapshots name without holding them."""
    commits = repo.git("for-each-ref", "--format=%(objectname)", "refs/epicgate/").encode()
    flags = ("--stdin", "-r", "--root", "--no-commit-id", "--ignore-submodules=none")
    return {
        line.split()[3] for line in repo.git("diff-tree", *flags, "--", STAND_INS, stdin=commits).splitlines()
    }


def ref_folder(repo: Repo, folder: str) -> str:
    """Returns the prefix of this worktree's refs in `folder`."""
    return f"refs/epicgate/{repo.worktree}/{folder}"


def is_snapshot(repo: Repo, commit: str) -> bool:
    return f"\ncommitter epicgate <{AUTHOR}>" in repo.git("cat-file", "commit", commit).partition("\n\n")[0]


def _with_unfetched(repo: Repo, taken: Snapshot, stored: Content, content: Content, message: str) -> Snapshot:
    """Adds the committed files that a sparse partial clone has not fetched, which fast-import cannot name."""
    head = content_at(repo, repo.head())
    unfetched = {p: entry for p, entry in content.items() if p not in taken.content and head.get(p) == entry}
    whole = stored | unfetched
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": os.path.join(folder, "index")}
        listed = nul_joined(f"{entry}\t{path}" for path, entry in whole.items())
        repo.git(*PLAIN_INDEX, "update-index", "-z", "--index-info", stdin=listed, env=env)
        tree = repo.git(*PLAIN_INDEX, "write-tree", "--missing-ok", env=env).strip()
    signed = f"epicgate <{AUTHOR}> {int(time.time())} +0000"
    text = f"tree {tree}\nauthor {signed}\ncommitter {signed}\n\n{message}".encode(errors="replace")
    commit = repo.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=text).strip()
    repo.git("update-ref", taken.ref, commit)
    return Snapshot(commit, taken.content | unfetched, taken.ref)


def _write_data(script: IO[bytes], data: bytes) -> None:
    script.write(b"data %d\n" % len(data))
    script.write(data)
    script.write(b"\n")

"""Makes a commit by running `git commit` on a private index that holds HEAD and our paths.

`git commit --only` does the same inside, but it takes pathspecs, which cost time by the square of their
number, cannot swap a file for a folder, and need `add -N` in the shared index. The caller holds index.lock
from start to end, as git would, so no plain commit sees a shared index that is behind HEAD.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from epicgate.tree.content import FILE, Content, blob_of, content_at, differing, mode_of, nul_joined, only
from epicgate.tree.files import replace_file
from epicgate.tree.index import copy_index, index_path, update_shared, write_entries
from epicgate.tree.repo import GitError, Repo, git_error

_UNFINISHED = {
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "rebase-merge": "rebase",
    "MERGE_HEAD": "merge",
    "REVERT_HEAD": "revert",
    "CHERRY_PICK_HEAD": "cherry-pick",
}
# A gc that inherited the private index would take what others have staged for garbage.
_NO_HOUSEKEEPING = ("-c", "maintenance.auto=false", "-c", "gc.auto=0")
# Its arguments: the branch's ref or nothing, the old commit or nothing, the new one, and the reflog's words.
_LAND = """
if [ -n "$1" ] && [ "$(git symbolic-ref -q HEAD)" != "$1" ]; then
  [ -z "$2" ] || [ "$(git rev-parse -q --verify "$1")" = "$2" ] || git update-ref -m "$4" "$1" "$2" ""
  git symbolic-ref -m "$4" HEAD "$1"
fi
git update-ref -m "$4" HEAD "$3" "$2"
"""
_SUMMARY = re.compile(rb"^\[.*? ([0-9a-f]{4,})\] ", re.MULTILINE)


class CommitLocation(NamedTuple):
    """Says in which folder `git commit` and its hooks run, and with which options and variables."""

    root: str
    options: tuple[str, ...] = ()
    env: Mapping[str, str] = {}


class CommitAttempt(NamedTuple):
    """Says how one run of `git commit` ended, and which commit it made, if any."""

    exit_code: int
    output: str  # what git and its hooks said
    commit: str | None


class ExtraChanges(NamedTuple):
    """Lists the paths that a commit changed although its draft did not name them."""

    commit: str
    parent: str | None
    paths: list[str]


class Draft:
    """Holds the private index, message and journal of one commit that is being made.

    Its folder outlives a crash, so that the next command can bring the shared index up to date.
    """

    def __init__(self, repo: Repo, folder: str) -> None:
        self.repo = repo
        self.folder = folder
        self.index = os.path.join(folder, "index")
        self._message = os.path.join(folder, "message")
        self._journal = os.path.join(folder, "journal")
        self._env = {"GIT_INDEX_FILE": self.index}

    @classmethod
    def begin(cls, repo: Repo) -> "Draft":
        return cls(repo, tempfile.mkdtemp(prefix="draft-", dir=drafts_folder(repo)))

    @classmethod
    def left_over(cls, repo: Repo) -> list["Draft"]:
        """Returns the drafts that were neither closed nor discarded, as after a crash."""
        with os.scandir(drafts_folder(repo)) as entries:
            return [cls(repo, entry.path) for entry in entries if entry.name.startswith("draft-")]

    def stage(
        self,
        parent: str | None,
        head: Content,
        present: Content,
        paths: list[str],
        seed: str | None,
        given: Content,
        read: Callable[[str], bytes],
    ) -> list[str]:
        """Fills the private index with `parent` and our paths, and returns those that differ from `parent`.

        `seed` is an index whose cached file times are reused. The `given` files are not read from the tree:
        `read` returns the bytes of their blobs.
        """
        copy_index(seed or index_path(self.repo), self.index)
        try:
            self._git("read-tree", *(("--reset", parent) if parent else ("--empty",)))
        except GitError:  # the seed is only a cache
            with suppress(FileNotFoundError):
                os.unlink(self.index)
            self._git("read-tree", parent or "--empty")
        # Written afresh, so that neither assume-unchanged nor a restored time hides an edit.
        write_entries(self.repo, {p: head.get(p) if p in present else None for p in paths}, self._env)
        existing = nul_joined(path for path in only(present, paths) if path not in given)
        self._git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=existing)
        for path, entry in given.items():
            mode, data = mode_of(entry), read(blob_of(entry))
            blob = self.repo.git("hash-object", "-w", "--stdin", f"--path={path}", stdin=data).strip()
            write_entries(self.repo, {path: f"{mode} {blob}"}, self._env)
        replace_file(self._journal, FILE, json.dumps([parent, paths]).encode())
        if parent is None:
            return self.repo.records("ls-files", "-z", env=self._env)
        listing = ("--cached", "--name-only", "-z", "--ignore-submodules=none")
        return self.repo.records("diff-index", *listing, parent, "--", env=self._env)

    def commit(self, message: bytes, location: CommitLocation, *flags: str) -> CommitAttempt:
        """Runs `git commit` on the private index. If it is interrupted, it stops git and its hooks."""
        replace_file(self._message, FILE, message)
        # Files, not pipes: a hook's background job would keep a pipe open.
        with tempfile.TemporaryFile() as summary, tempfile.TemporaryFile() as output:
            git = subprocess.Popen(
                ["git", *_NO_HOUSEKEEPING, *location.options, "commit", *flags, "--file", self._message],
                cwd=location.root,
                env={**self.repo.environment(), **location.env, **self._env},
                stdin=subprocess.DEVNULL,
                stdout=summary,
                stderr=output,
            )
            try:
                replace_file(f"{self._message}.pid", FILE, b"%d" % git.pid)
                git.wait()
            finally:
                if git.returncode is None:
                    from epicgate.system.family import Family

                    Family(ancestor=git.pid).end(git.poll)
            summary.seek(0)
            output.seek(0)
            made = _SUMMARY.search(summary.read()) if git.returncode == 0 else None
            said = output.read().decode(errors="replace").strip()
        commit = self.repo.resolve(f"{made[1].decode()}^{{commit}}") if made else None
        return CommitAttempt(git.returncode, said, commit)

    def land(self, branch: str | None, parent: str | None, tip: str, paths: list[str], why: str) -> None:
        """Moves HEAD from `parent` to a commit that is already made, on this branch, and closes the draft.

        The branch is made if need be. `paths` are those that differ between the two commits.
        """
        replace_file(self._journal, FILE, json.dumps([parent, paths]).encode())
        # In one process and a session of its own, so that a kill of ours cannot stop it half-way.
        git = subprocess.Popen(
            [
                "sh",
                "-ec",
                _LAND,
                self._message,
                f"refs/heads/{branch}" if branch else "",
                parent or "",
                tip,
                why,
            ],
            cwd=self.repo.root,
            env=self.repo.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        replace_file(f"{self._message}.pid", FILE, b"%d" % git.pid)
        said = git.communicate()[1]
        self.close()
        if git.returncode:
            raise git_error(("update-ref",), said)

    def is_committing(self) -> bool:
        """Returns whether this draft's git is still running, though the command that began it is dead."""
        from epicgate.system.family import all_processes, arguments_of

        if (processes := all_processes()) is None:
            with suppress(OSError, ValueError), open(f"{self._message}.pid") as file:
                os.kill(int(file.read()), 0)
                return True
            return False
        return any(self._message in arguments_of(each) for each in processes)

    def extra_changes(self) -> ExtraChanges | None:
        """Returns what HEAD changed besides our paths, if HEAD is this draft's commit.

        This is for a command that died before it could check its own commit.
        """
        tip = self.repo.head()
        if tip is None or not os.path.exists(self._message):
            return None
        began, paths = self._read_journal()
        tree = self.repo.attempt("write-tree", env=self._env).stdout.decode().strip()
        if tip == began or tree != self.repo.resolve(f"{tip}^{{tree}}"):
            return None
        parent = self.repo.resolve(f"{tip}^")
        beyond = set(differing(content_at(self.repo, parent), content_at(self.repo, tip))).difference(paths)
        return ExtraChanges(tip, parent, sorted(beyond)) if beyond else None

    def close(self, also: tuple[str, ...] = ()) -> list[str]:
        """Updates the shared index for those of our paths, and of `also`, that HEAD changed.

        It then discards the draft, and returns the updated paths.
        """
        landed: list[str] = []
        if os.path.exists(self._journal):
            parent, paths = self._read_journal()
            if (tip := self.repo.head()) != parent:
                before, after = content_at(self.repo, parent), content_at(self.repo, tip)
                landed = [path for path in sorted({*paths, *also}) if before.get(path) != after.get(path)]
                if landed:
                    update_shared(self.repo, {path: after.get(path) for path in landed})
        self.discard()
        return landed

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _read_journal(self) -> tuple[str | None, list[str]]:
        """Returns the parent commit and the paths that `stage` recorded."""
        with open(self._journal, "rb") as file:
            parent, paths = json.load(file)
        return parent, paths

    def _git(self, *args: str, stdin: bytes = b"") -> None:
        self.repo.git(*args, stdin=stdin, env=self._env)


def drafts_folder(repo: Repo) -> str:
    """Returns the folder that holds drafts, and makes it if needed.

    It lies beside the index, not in the state, so that every command agrees on it whatever its settings.
    """
    folder = os.path.join(repo.git_dir, "epicgate-commit")
    os.makedirs(folder, exist_ok=True)
    return folder


def unfinished_operation(repo: Repo) -> str | None:
    """Returns the git command that waits to be continued or aborted, such as "rebase", or None."""
    in_reftable = os.path.isdir(os.path.join(repo.common_dir, "reftable"))
    for name, command in _UNFINISHED.items():
        if os.path.exists(os.path.join(repo.git_dir, name)):
            return command
        if in_reftable and name.endswith("_HEAD") and repo.resolve(name):
            return command
    with suppress(FileNotFoundError), open(os.path.join(repo.git_dir, "sequencer", "todo"), "rb") as todo:
        return "revert" if todo.read(6) == b"revert" else "cherry-pick"
    return None


def with_trailer(repo: Repo, message: bytes, trailer: str) -> bytes:
    """Returns the message with this trailer, which replaces any with the same key."""
    options = ("--no-divider", "--if-exists", "replace", "--if-missing", "add", "--trailer", trailer)
    return os.fsencode(repo.git("interpret-trailers", *options, stdin=message))


def take_back(repo: Repo, commit: str, parent: str | None) -> bool:
    """Moves HEAD back to `parent` if it is still at `commit`, and returns whether it did."""
    change = ("HEAD", parent, commit) if parent else ("-d", "HEAD", commit)
    return repo.attempt("update-ref", "-m", "epicgate: take back a commit", *change).returncode == 0

"""Finds the repository, and runs git in it."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping

from epicgate.config.text import read_or_empty
from epicgate.errors import Invalid, Unavailable

TYPE_CHECKING = False  # typing is too slow an import for the guard
if TYPE_CHECKING:
    from subprocess import CompletedProcess

# Set by git for its hooks, or by users. Each would change what our commands mean.
_LEAKING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
# For a private index, which must be one file with an entry for every path.
PLAIN_INDEX = ("-c", "core.splitIndex=false", "-c", "index.sparse=false")
HISTORY = "epicgate-history"  # in git's common directory: see history/objects.py
HISTORY_GIT = f'git --git-dir="$(git rev-parse --git-common-dir)/{HISTORY}"'  # for a user to run
# These see the history's objects too. A command that writes objects must not, or it would skip those.
_READERS = ("cat-file", "diff-tree", "log", "ls-tree", "merge-base", "rev-list", "rev-parse")


class GitError(Unavailable):
    """Reports that a git command failed."""


class Repo:
    """Runs git in one working tree.

    Paths are from `root`, with forward slashes, unless a name says otherwise.
    """

    def __init__(self, root: str, git_dir: str, common_dir: str) -> None:
        self.root = root
        self.git_dir = git_dir
        self.common_dir = common_dir
        self.history = os.path.join(common_dir, HISTORY)
        self.worktree = "main" if git_dir == common_dir else f"linked/{os.path.basename(git_dir)}"

    @classmethod
    def find(cls, start: str) -> Repo:
        """Returns the repository that holds the folder `start`.

        It reads git's own files rather than asking git, which would cost the guard a fifth of its time.
        """
        if "GIT_DIR" in os.environ and "GIT_WORK_TREE" in os.environ:
            root = os.path.realpath(os.environ["GIT_WORK_TREE"])
            return cls.at(root, os.path.realpath(os.environ["GIT_DIR"]))
        root = os.path.realpath(start)
        while not os.path.exists(git_dir := os.path.join(root, ".git")):
            if root == os.path.dirname(root):
                raise Invalid(
                    f"{start} is not inside a git working tree.", "Change to the project, or run: git init"
                )
            root = os.path.dirname(root)
        return cls.at(root, git_dir)

    @classmethod
    def at(cls, root: str, git_dir: str) -> Repo:
        """Returns the repository with this root and git directory.

        `git_dir` may be a file that names the directory, as in a linked worktree or a submodule.
        """
        if os.path.isfile(git_dir):
            git_dir = _follow(git_dir, "gitdir: ")
        git_dir = os.path.realpath(git_dir)
        if not os.path.exists(os.path.join(git_dir, "HEAD")):
            raise Unavailable(
                f"{git_dir} is not a git directory.",
                f"If it was moved, run: git worktree repair. Else mend or remove {root}/.git",
            )
        common = os.path.join(git_dir, "commondir")
        return cls(root, git_dir, _follow(common) if os.path.exists(common) else git_dir)

    def absolute(self, path: str) -> str:
        return os.path.join(self.root, path) if path else self.root

    def relative(self, path: str, start: str) -> str | None:
        """Turns a path as typed in the folder `start` into one from the root, or None if it lies outside.

        A link in the last name is not followed.
        """
        folder, name = os.path.split(os.path.abspath(os.path.join(start, path)))
        full = os.path.join(os.path.realpath(folder), name)
        if full.startswith(self.root + os.sep):
            return self._as_git_spells(full[len(self.root) + 1 :])
        return "" if os.path.realpath(full) == self.root else None

    def _as_git_spells(self, path: str) -> str:
        """A Mac's shell completes accents decomposed, and git there lists them composed."""
        if path.isascii() or (sys.platform != "darwin" and os.path.lexists(self.absolute(path))):
            return path
        from unicodedata import normalize

        composed = normalize("NFC", path)
        return composed if sys.platform == "darwin" or os.path.lexists(self.absolute(composed)) else path

    def environment(self) -> dict[str, str]:
        """Returns the environment for git, without the variables that would change what a command means."""
        env = {n: v for n, v in os.environ.items() if n not in _LEAKING and not n.endswith("_PATHSPECS")}
        if not os.path.exists(os.path.join(self.root, ".git")):
            env |= {"GIT_DIR": self.git_dir, "GIT_WORK_TREE": self.root}
        # Without this, even `git status` takes index.lock from under a sibling's commit.
        return env | {"GIT_OPTIONAL_LOCKS": "0"}

    def with_history(self) -> dict[str, str]:
        """Returns the variables with which a git command that only reads also finds snapshots."""
        objects = os.path.join(self.history, "objects")
        return alternates(objects) if os.access(objects, os.R_OK) else {}

    def attempt(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> CompletedProcess[bytes]:
        """Runs git and returns the finished process, whether it succeeded or not."""
        import subprocess

        try:
            return subprocess.run(
                ["git", *args],
                cwd=self.root,
                env={**self.environment(), **(self.with_history() if args[0] in _READERS else {}), **env},
                input=stdin,
                capture_output=True,
                # A kill -9 of our process group would leave its locks, which stop everyone's git.
                start_new_session=args[0] == "update-ref",
            )
        except FileNotFoundError as error:
            raise _no_git() from error

    def glance(self, *args: str) -> str:
        """Returns git's output, whether it succeeded or not, without the guard paying for `subprocess`."""
        output, sink = os.pipe()
        streams = [(os.POSIX_SPAWN_DUP2, sink, 1), (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
        with open(output, "rb") as pipe:
            try:
                argv = ["git", "-C", self.root, *args]
                child = os.posix_spawnp("git", argv, self.environment(), file_actions=streams)
            except FileNotFoundError as error:
                raise _no_git() from error
            finally:
                os.close(sink)
            said = pipe.read()
        os.waitpid(child, 0)
        return os.fsdecode(said)

    def git(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> str:
        """Runs git and returns its output. Raises GitError if it fails."""
        done = self.attempt(*args, stdin=stdin, env=env)
        if done.returncode:
            raise git_error(args, done.stderr)
        return os.fsdecode(done.stdout)

    def records(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> list[str]:
        """Runs a git command that was given `-z`, and returns its NUL-terminated records."""
        return self.git(*args, stdin=stdin, env=env).split("\0")[:-1]

    def user_name(self) -> str:
        """Returns the name that git would put on a commit, or nothing if none is set."""
        return os.fsdecode(self.attempt("config", "user.name").stdout).strip()

    def git_version(self) -> str:
        return self.git("--version")

    def resolve(self, revision: str) -> str | None:
        """Returns the id of the object that a revision names, or None."""
        done = self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
        if done.returncode > 1 and self.attempt("rev-parse", "--git-dir").returncode:
            raise git_error(("rev-parse",), done.stderr)
        return done.stdout.decode().strip() if done.returncode == 0 else None

    def is_blob(self, name: str) -> bool:
        return self.attempt("cat-file", "-t", name).stdout == b"blob\n"

    def head(self) -> str | None:
        """Returns the id of HEAD, or None before the first commit."""
        named = _read(os.path.join(self.git_dir, "HEAD"))
        if named.startswith("ref: refs/heads/"):
            named = _read(os.path.join(self.common_dir, named.removeprefix("ref: ")))
        # A command asks several times, so git is run only for a branch that is packed, or has no commit.
        return named if len(named) in (40, 64) and named.isalnum() else self.resolve("HEAD")

    def first_commit(self) -> str | None:
        """Returns the root commit, which all full clones of a project share.

        A shallow or empty clone has none.
        """
        if self.head() is None or os.path.exists(os.path.join(self.common_dir, "shallow")):
            return None
        return self.git("rev-list", "--first-parent", "--max-parents=0", "HEAD", "--").strip()

    def commit_of(self, revision: str) -> str:
        """Returns the id of the commit that a user's revision names. Raises Invalid if there is none."""
        found = self.resolve(revision)  # on its own first: a suffix would change what `:/text` means
        commit = found and self.resolve(f"{found}^{{commit}}")
        if not commit:
            raise Invalid(f"'{revision}' is not a commit in this repository.", "See: git log --oneline")
        return commit


def alternates(objects: str) -> dict[str, str]:
    """Returns the variable that makes git also look for objects in this folder."""
    escaped = objects.replace("\\", "\\\\").replace('"', '\\"')
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{escaped}"'}  # quoted, since it may hold a colon


def git_error(args: tuple[str, ...], stderr: bytes) -> GitError:
    """Returns the error for a failed git command, with a next step that fits what git said."""
    said = stderr.decode(errors="replace").strip()
    next_step = "Mend what git reports, and run the command again."
    if any(sign in said for sign in ("index file", "bad signature", "bad index", "index uses")):
        next_step = "The index is damaged. Rebuild it, with no working file touched: epicgate repair"
    return GitError(f"git {args[0]} failed: {said}", next_step)


def _follow(pointer: str, prefix: str = "") -> str:
    """Returns the real path that a pointer file, such as `.git` or `commondir`, names."""
    return os.path.realpath(os.path.join(os.path.dirname(pointer), _read(pointer).removeprefix(prefix)))


def _read(path: str) -> str:
    return os.fsdecode(read_or_empty(path)).strip()


def _no_git() -> Unavailable:
    return Unavailable("git is not on PATH.", "Install git 2.31 or later.")

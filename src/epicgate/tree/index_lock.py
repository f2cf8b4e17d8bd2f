"""Takes git's index.lock, and finds out who else may hold it."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from epicgate.config.text import read_or_empty
from epicgate.system.names import unique_name
from epicgate.tree.repo import Repo

if TYPE_CHECKING:
    import psutil

_SIGNATURE = b"Held by epicgate, process "
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_HOST_NAMESPACE = "pid:[4026531836]"  # the kernel fixes this number
_NEVER_LOCK = {"fsmonitor--daemon", "credential-cache--daemon"}


class LockStat(NamedTuple):
    """Identifies a lock file. It stays equal for as long as the file is neither replaced nor written to."""

    inode: int
    modified: float
    size: int
    uid: int


class Holder(NamedTuple):
    """Names a process that may be holding a lock."""

    pid: int
    command: str

    def __str__(self) -> str:
        if self == UNSEEN:
            return self.command
        return f"process {self.pid} ({self.command if len(self.command) <= 70 else self.command[:69] + '…'})"


UNSEEN = Holder(0, "a process that cannot be seen from this sandbox or container, if by any")


class IndexLock:
    """Takes and inspects index.lock. With `path`, it inspects or removes another of git's lock files."""

    def __init__(self, repo: Repo, path: str | None = None) -> None:
        self.repo = repo
        self.path = path or os.path.join(repo.git_dir, "index.lock")
        self._ours = b"%s%s\n" % (_SIGNATURE, unique_name().encode())

    def take(self) -> bool:
        """Takes the lock if it is free, without waiting, and returns whether it did.

        The file appears with our signature already in it, so neither a kill nor a full disk leaves one that
        is unsigned.
        """
        if os.path.lexists(self.path):
            return False
        try:
            os.link(self._signed(), self.path)
        except FileExistsError:
            return False
        return True

    def take_over(self, seen: LockStat) -> bool:
        """Takes the lock from a dead holder if it is still as `seen`, and returns whether it did.

        The file is replaced in one step, so there is no instant in which a plain git could take it.
        """
        signed = self._signed()
        if self.stat() != seen:
            return False
        os.replace(signed, self.path)
        return True

    def is_ours(self) -> bool:
        """Returns whether this object holds the lock."""
        return read_or_empty(self.path, 64) == self._ours

    def is_epicgates(self) -> bool:
        """Returns whether an epicgate process, alive or dead, made the lock file."""
        return read_or_empty(self.path, 64).startswith(_SIGNATURE)

    def release(self) -> None:
        if self.is_ours():
            os.unlink(self.path)

    def stat(self) -> LockStat | None:
        """Identifies the lock file as it is now, or returns None if there is none."""
        try:
            st = os.lstat(self.path)
        except FileNotFoundError:
            return None
        return LockStat(st.st_ino, st.st_mtime, st.st_size, st.st_uid)

    def remove_if_still(self, seen: LockStat) -> bool:
        """Removes the lock file if it is still as `seen`, and returns whether it did."""
        with suppress(FileNotFoundError):
            if self.stat() == seen:
                os.unlink(self.path)
                return True
        return False

    def possible_holders(self, seen: LockStat) -> list[Holder]:
        """Returns the processes that may hold the lock, oldest first.

        A live commit that waits in a hook has closed the file, so any git in this repository counts.
        The list ends with UNSEEN unless every process that could have made the lock is visible.
        """
        from epicgate.system.family import UNREADABLE, all_processes, arguments_of

        found, processes = [], all_processes()
        for process in processes or ():
            with suppress(*UNREADABLE):
                if process.status() != "zombie" and self._may_hold(process, seen):
                    command = " ".join(arguments_of(process)) or process.name()
                    found.append((process.create_time(), Holder(process.pid, command)))
        unseen = [] if processes and _sees_every_user_of(self.repo.git_dir, seen.uid) else [UNSEEN]
        return [holder for _, holder in sorted(found)] + unseen

    def plain_commits(self) -> list[psutil.Process]:
        """Returns each `git commit` process that may be running in this repository."""
        from epicgate.system.family import UNREADABLE, all_processes

        found, seen = [], self.stat()
        for process in all_processes() or ():
            with suppress(*UNREADABLE):
                committing = process.name() == "git" and "commit" in process.cmdline()
                if seen and committing and self._may_hold(process, seen):
                    found.append(process)
        return found

    def _signed(self) -> str:
        """Writes a file with this process's signature, ready to become the lock, and returns its path."""
        path = os.path.join(self.repo.git_dir, "epicgate-signed")
        with suppress(FileNotFoundError):
            os.unlink(path)  # it may still be a second name of the lock
        with open(path, "xb") as file:
            file.write(self._ours)
        return path

    def _may_hold(self, process: psutil.Process, seen: LockStat) -> bool:
        import psutil

        if process.name().partition("-")[0] != "git":  # an editor may have git built in
            return any(file.path == self.path for file in process.open_files())
        try:
            words, cwd, env = process.cmdline(), process.cwd(), process.environ()
            opened = [file.path for file in process.open_files()]
        except (psutil.AccessDenied, SystemError):
            return process.uids().effective == seen.uid
        named = [word.rpartition("=")[2] for word in words[1:]] + [env.get(name, "") for name in _LOCATING]
        places = (os.path.realpath(os.path.join(cwd, place)) + os.sep for place in (*named, *opened))
        ours = (self.repo.root + os.sep, self.repo.git_dir + os.sep)
        here = any(place.startswith(ours) for place in places) or self._works_here(process.pid)
        return here and _NEVER_LOCK.isdisjoint(words)

    def _works_here(self, pid: int) -> bool:
        """Says whether a git is in this tree, even if a container shows it the tree under another path."""
        try:
            return os.path.samefile(f"/proc/{pid}/cwd", self.repo.root)
        except OSError:
            return False


def _sees_every_user_of(folder: str, uid: int) -> bool:
    """Says whether every process of a user that can reach a folder is listed here. Linux can hide some."""
    if sys.platform != "linux":
        return True
    try:
        if uid != os.geteuid() and not os.path.exists("/proc/1"):  # /proc is mounted with hidepid
            return False
        if os.readlink("/proc/self/ns/pid") == _HOST_NAMESPACE:
            return True
        with open("/proc/self/mounts", errors="replace") as file:
            mounts = [line.split()[1:3] for line in file]
    except OSError:
        return False
    # Only a container's own file system is out of reach from outside. A second /proc is a sandbox within it.
    mounted_in = any(f"{folder}/".startswith(point.replace(r"\040", " ") + "/") for point, _ in mounts)
    return not mounted_in and ["/", "overlay"] in mounts and mounts.count(["/proc", "proc"]) == 1


def ref_locks(repo: Repo) -> list[IndexLock]:
    """Returns the locks that `git commit` takes to move HEAD."""
    branch = os.fsdecode(repo.attempt("symbolic-ref", "--quiet", "HEAD").stdout).splitlines()
    own = [os.path.join(repo.git_dir, name) for name in ("HEAD", "AUTO_MERGE")]
    common = [os.path.join(repo.common_dir, n) for n in (*branch, "packed-refs", "reftable/tables.list")]
    return [IndexLock(repo, f"{path}.lock") for path in (*own, *common)]

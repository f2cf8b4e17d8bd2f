"""Lets one command at a time write git's index.

A command first waits in a queue among epicgate's own commands, and then takes git's index.lock.
"""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from epicgate.epic.commits.recovery import recover
from epicgate.errors import Refused, Unavailable
from epicgate.state.events import GIT_CONCURRENCY
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock
from epicgate.system.names import unique_name
from epicgate.system.process import DeathWatcher
from epicgate.tree import index
from epicgate.tree.index_lock import UNSEEN, Holder, IndexLock, LockStat
from epicgate.tree.private_index import Draft, drafts_folder
from epicgate.tree.repo import Repo
from epicgate.wording import some

DEFAULT_WAIT = 100.0  # under the two minutes after which agents cut a command off
STALE_SECONDS = 30
_LINGER_SECONDS = 5
_LOOK_EVERY = 1.0  # listing processes costs far more than trying the lock
_SILENT_SECONDS = 3  # a waiter that was killed or suspended loses its place


class IndexTurn:
    """Gives one command sole use of git's index. `notes` tells the user what it repaired on the way."""

    def __init__(self, workspace: Workspace, wait: float | None, card: str | None) -> None:
        self.notes: list[str] = []
        self._workspace = workspace
        self._card = card
        self._wait = DEFAULT_WAIT if wait is None else wait
        self._deadline = time.monotonic() + self._wait
        self._lock = IndexLock(workspace.repo)

    @contextmanager
    def taken(self) -> Iterator[None]:
        """Waits for the turn, cleans up after killed commits, and holds index.lock for the block."""
        repo = self._workspace.repo
        with FileLock(os.path.join(drafts_folder(repo), "queue.lock")) as queue:
            self._wait_in_queue(queue)
            left_over = Draft.left_over(repo)
            self._wait_for_killed_commits(left_over)
            with _repair_if_killed(repo):
                inherited, before = self._lock.is_epicgates(), index.identity(repo)
                try:
                    self.lock_index()
                    for mended in recover(self._workspace, left_over, inherited) if left_over else ():
                        self.report(mended)
                    yield
                finally:
                    # While a draft is open the index may be behind HEAD, and a plain commit would undo ours.
                    if not Draft.left_over(repo):
                        self._release(changed=inherited or index.identity(repo) != before)

    def lock_index(self) -> None:
        """Takes index.lock unless we hold it already, so it also retakes one that somebody removed."""
        seen: LockStat | None = None
        since = looked = time.monotonic()
        delay, announced, changes = 0.002, False, 0
        while not (self._lock.is_ours() or self._lock.take()):
            now, latest = time.monotonic(), self._lock.stat()
            if latest is None:
                continue
            first = seen is None
            if latest != seen:
                seen, since, changes = latest, now, changes + (not first)
            age = max(time.time() - latest.modified, now - since)
            abandoned = age > STALE_SECONDS or self._lock.is_epicgates()
            out_of_time = now >= self._deadline
            if (first and abandoned) or out_of_time or now - looked >= _LOOK_EVERY:
                holders, looked = self._holders(latest), time.monotonic()
                if self._lock.stat() != latest and not out_of_time:
                    continue
                if abandoned and not holders and self._remove(latest, age):
                    continue
                if out_of_time:
                    raise self._still_locked(holders, age, stuck=not changes or now - since > STALE_SECONDS)
                if not announced:
                    self._workspace.progress.note(f"Waiting for index.lock, {_held_by(holders)}.")
                    announced = True
            self._workspace.pause(delay)
            delay = min(delay * 1.5, 0.25)

    def report(self, message: str, kind: str = "index.recovered", **data: object) -> None:
        """Logs a repair, and adds it to `notes`."""
        with suppress(Unavailable):  # git must be mended even when the state cannot be written
            self._workspace.events.record(kind, message, self._card, GIT_CONCURRENCY, **data)
        self.notes.append(message)

    def _release(self, changed: bool) -> None:
        """Releases index.lock, after waiting for any plain `git commit` that has just begun.

        Such a commit reads the index before it locks it, so it may have the old one, and would commit that
        over ours. While we keep the lock, it fails instead.
        """
        try:
            plain = self._lock.plain_commits() if changed else []
            young = {each for each in plain if time.time() - each.create_time() < _LINGER_SECONDS}
            self._workspace.wait_until(
                lambda: not young or young.isdisjoint(self._lock.plain_commits()),
                "Waiting for a plain git commit that began meanwhile.",
                _LINGER_SECONDS,
            )
        finally:
            self._lock.release()

    def _wait_in_queue(self, queue: FileLock) -> None:
        def holder() -> str:
            return f"epicgate {os.pread(queue.fd, 200, 0).decode(errors='replace') or 'in another process'}"

        announce_at = time.monotonic() + 1
        with Ticket(os.path.join(drafts_folder(self._workspace.repo), "waiting")) as ticket:
            while (ahead := ticket.ahead()) or not queue.take():
                if not self._seconds_left():
                    if queue.take():
                        break
                    seen = None if self._lock.is_epicgates() else self._lock.stat()
                    behind = f" It waits for index.lock, {_held_by(self._holders(seen))}." if seen else ""
                    raise self._refusal(f"After {self._wait:g} s, {holder()} still has the turn.{behind}")
                if time.monotonic() > announce_at:
                    self._workspace.progress.note(f"Waiting for {holder()}, with {ahead} more ahead.")
                    announce_at = math.inf
                self._workspace.pause(min(0.005 + 0.02 * ahead, 0.25))
        os.ftruncate(queue.fd, 0)
        card = f" (card {self._card})" if self._card else ""
        os.pwrite(queue.fd, os.fsencode(f"in process {os.getpid()}{card}"), 0)

    def _wait_for_killed_commits(self, drafts: list[Draft]) -> None:
        what = "the git process of a commit that was killed"
        if not self._workspace.wait_until(
            lambda: not any(draft.is_committing() for draft in drafts),
            f"Waiting for {what}.",
            self._seconds_left(),
        ):
            seen = self._lock.stat()
            running = some(map(str, self._lock.possible_holders(seen))) if seen else "see ps"
            raise self._refusal(f"After {self._wait:g} s, {what} is still running: {running}.")

    def _holders(self, seen: LockStat) -> list[Holder]:
        if self._lock.is_epicgates():  # we are first in the queue, so whoever left it is dead
            return []
        # Whoever holds it is there both times. A poller's short-lived `git status` is not.
        earlier = {holder.pid for holder in self._lock.possible_holders(seen)}
        if not earlier:
            return []
        self._workspace.pause(0.1)
        return [holder for holder in self._lock.possible_holders(seen) if holder.pid in earlier]

    def _remove(self, seen: LockStat, age: float) -> bool:
        if not self._workspace.config.epic.remove_stale_index_lock or not self._lock.take_over(seen):
            return False
        self.report(
            f"Removed a stale index.lock, {age:.0f} s old, that no git process held.", "index.unlocked"
        )
        return True

    def _still_locked(self, holders: list[Holder], age: float, stuck: bool) -> Refused:
        if not stuck:
            return self._refusal(f"index.lock stayed busy for {self._wait:g} s, now {_held_by(holders)}.")
        message = f"index.lock is unchanged for {age:.0f} s, {_held_by(holders)}."
        pids = [holder.pid for holder in holders]
        self._workspace.events.record("incident", message, self._card, GIT_CONCURRENCY, pids=pids)
        if holders == [UNSEEN]:
            way_on = f"Run `epicgate repair` outside it. Or, if no git is running, delete {self._lock.path}"
        elif holders:
            way_on = "Leave the lock in place. Tell the coordinator, and run this again once that has ended."
        elif self._workspace.config.epic.remove_stale_index_lock:
            way_on = f"Run this again: a lock that nobody holds is removed once it is {STALE_SECONDS} s old."
        else:
            way_on = f"remove_stale_index_lock is off. If no git is running, delete {self._lock.path}"
        return self._refusal(message, way_on)

    def _refusal(self, message: str, way_on: str = "Run this again, or give it a longer --wait.") -> Refused:
        return Refused(message, way_on, card=self._card, tag=GIT_CONCURRENCY)

    def _seconds_left(self) -> float:
        return max(0, self._deadline - time.monotonic())


class Ticket:
    """A ticket is a place in a queue. It only orders the waiters; a lock must still keep them apart."""

    def __init__(self, folder: str) -> None:
        os.makedirs(folder, exist_ok=True)
        self._folder = folder
        self._name = f"{time.time_ns():020}-{unique_name()}"

    def ahead(self) -> int:
        """Counts those who came earlier and are still waiting. Calling it also keeps our own place."""
        with open(os.path.join(self._folder, self._name), "wb"):
            pass
        waiting = 0
        for name in os.listdir(self._folder):
            if name < self._name:
                path = os.path.join(self._folder, name)
                with suppress(FileNotFoundError):
                    if abs(time.time() - os.stat(path).st_mtime) < _SILENT_SECONDS:
                        waiting += 1
                    else:
                        os.unlink(path)
        return waiting

    def __enter__(self) -> "Ticket":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(self._folder, self._name))


def _held_by(holders: list[Holder]) -> str:
    return (
        f"held by {' or '.join(map(str, holders[:3]))}" if holders else "held by no process that is visible"
    )


@contextmanager
def _repair_if_killed(repo: Repo) -> Iterator[None]:
    """Runs `repair` if this process is killed inside the block.

    After `kill -9`, our index.lock would otherwise stop plain git until the next commit.
    """
    watcher = DeathWatcher(["repair"], repo.root)
    cut_short = False  # if so, the watcher wakes when we exit
    try:
        yield
    except KeyboardInterrupt:
        cut_short = bool(Draft.left_over(repo))
        raise
    finally:
        if not cut_short:
            watcher.cancel()

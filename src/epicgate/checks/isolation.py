"""Runs a check on some other content than the tree's, in a private copy."""

import itertools
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256

from epicgate.checks import logs
from epicgate.checks.execute import execute, turn_for
from epicgate.checks.inputs import Inputs
from epicgate.checks.jobs import PreparedJob
from epicgate.checks.outcomes import Status
from epicgate.checks.runner import Runner
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock
from epicgate.tree.content import SUBMODULE, Content, digest
from epicgate.tree.copies import Copy, installed_folders

_UNUSED_SECONDS = 24 * 3600


class Undecided(Exception):
    """The copy cannot say whether the check passes."""


class Isolation:
    def __init__(self, runner: Runner, ready: PreparedJob) -> None:
        self._runner = runner
        self._workspace = runner.workspace
        self._ready = ready
        self._scan = runner.scan(recent=True)
        self._results: dict[str, tuple[bool, str | None]] = {}

    def fails(self, content: Content, label: str) -> bool:
        """git must have every blob of `content`."""
        key = digest(content)
        if key not in self._results:
            self._results[key] = self._run(content, label)
        return self._results[key][0]

    def log_of(self, content: Content) -> str | None:
        return self._results.get(digest(content), (False, None))[1]

    def _run(self, content: Content, label: str) -> tuple[bool, str | None]:
        workspace, job = self._workspace, self._ready.job
        files = tuple(path for path in job.files if path in content or path in self._links)
        if job.files and not files:
            return False, None  # none of the files that it checks exists yet
        for path, entry in self._inputs.content.items():
            if entry.startswith(SUBMODULE) and content.get(path, entry) != entry:
                raise Undecided(f"the submodule {path} has changed, and a private copy can only link to it")
        ready = self._ready._replace(job=job._replace(files=files))
        label = f"{job.label} ({label})"
        with _free_copy(workspace) as (copy, fd), turn_for(workspace, job, [fd]) as turn:
            copy.fill(content, [path for path in self._links if path not in content])
            log = logs.new_log(
                workspace, f"{job.label}-isolated", f"{ready.line}  # in a private copy: {label}"
            )
            verdict = execute(self._runner.toolchain, ready, turn, copy.root, log, label)
        log = logs.shown(workspace, log)
        workspace.events.record(
            "check.isolated", f"{label}: {verdict.status}", check=job.name, seconds=verdict.seconds, log=log
        )
        if verdict.status not in (Status.PASSED, Status.FAILED):
            raise Undecided(f"in a private copy, {verdict.reason}; see {log}")
        return verdict.status == Status.FAILED, log

    @cached_property
    def _inputs(self) -> Inputs:
        return self._runner.inputs(self._ready.job, self._scan)

    @cached_property
    def _links(self) -> list[str]:
        """Installed dependencies, and the ignored files that the check names."""
        named = [path for path in self._inputs.stamps if path not in self._scan.content]
        return [
            *installed_folders(self._workspace.repo),
            *(path for path in named if not os.path.isabs(path)),
        ]


def remove_copies(workspace: Workspace) -> None:
    """This worktree's copies that are not in use, and any repository's that were not used for a day."""
    top = workspace.scratch("isolated")
    for name in os.listdir(top):
        folder = os.path.join(top, name)
        for lock in (os.path.join(folder, each) for each in os.listdir(folder) if each.endswith(".lock")):
            with FileLock(lock) as turn:
                unused = time.time() - os.fstat(turn.fd).st_mtime > _UNUSED_SECONDS
                if (name == _name(workspace) or unused) and turn.take():
                    shutil.rmtree(lock.removesuffix(".lock"), ignore_errors=True)


def copies_folder(workspace: Workspace) -> str:
    """Whoever uses the copy NAME in it holds and touches NAME.lock."""
    # Outside the repository, or Node would find the live tree's packages by walking up.
    return workspace.scratch("isolated", _name(workspace))


@contextmanager
def _free_copy(workspace: Workspace) -> Iterator[tuple[Copy, int]]:
    top = copies_folder(workspace)
    for number in itertools.count():
        with FileLock(os.path.join(top, f"{number}.lock")) as lock:
            if lock.take():
                os.utime(lock.fd)
                yield Copy(workspace.repo, os.path.join(top, str(number))), lock.fd
                return


def _name(workspace: Workspace) -> str:
    return sha256(os.fsencode(workspace.repo.root)).hexdigest()[:16]

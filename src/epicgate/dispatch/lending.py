"""Puts in the tree the files that an agent reads from nowhere else, for just as long as its workers run."""

import json
import os
import sys
from collections.abc import Mapping

from epicgate.agents.launch import may_lend
from epicgate.state.records import DISPATCH_LOCK
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock
from epicgate.system.process import DeathWatcher
from epicgate.tree.content import FILE
from epicgate.tree.files import remove_file, replace_file


class LentFiles:
    """Holds the lent files' text by path. They are removed even if this process is killed."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._watchers: list[DeathWatcher] = []
        self._files: dict[str, str] = {}

    def lend(self, files: Mapping[str, str]) -> None:
        repo = self._workspace.repo
        if files.keys() - self._files.keys():
            self._watchers.append(DeathWatcher([json.dumps(files)], repo.root, module=__name__))
        self._files |= files
        for path, text in files.items():
            replace_file(repo.absolute(path), FILE, text.encode(), via=self._workspace.state.path)

    def take_back(self) -> None:
        _remove(self._workspace, self._files)
        self._files = {}
        while self._watchers:
            self._watchers.pop().cancel()


def _remove(workspace: Workspace, files: Mapping[str, str]) -> None:
    """Removes the files, but for those that someone has changed or committed."""
    for path, text in files.items():
        if may_lend(workspace, path, text):
            remove_file(workspace.repo.root, path)


def _remove_after_kill(files: Mapping[str, str]) -> None:
    workspace = Workspace(os.getcwd())
    with FileLock(workspace.state.local(DISPATCH_LOCK)) as lock:
        if workspace.wait_until(lock.take, seconds=1):  # else a new dispatch has lent them again
            _remove(workspace, files)


if __name__ == "__main__":
    _remove_after_kill(json.loads(sys.argv[1]))

"""Runs a commit's hooks in a private copy, where there is nobody else's edit to hide or to lose."""

import os
from collections.abc import Iterable
from contextlib import ExitStack, suppress

from epicgate.checks.views.copies import ignored_entries
from epicgate.checks.views.pool import borrow_copy
from epicgate.state.workspace import Workspace
from epicgate.tree.content import FILE, SUBMODULE, Content, blob_id, mode_of, only, read_raw
from epicgate.tree.files import replace_file
from epicgate.tree.index import copy_index
from epicgate.tree.private_index import CommitLocation, Draft


class HookCopy:
    """A private copy holds the commit's content, and is borrowed until `release`."""

    def __init__(self, workspace: Workspace, hooks: str, git_dir: str | None = None) -> None:
        self._workspace = workspace
        self._hooks = hooks
        self._git_dir = git_dir or workspace.repo.git_dir
        self._borrowed = ExitStack()
        self._copy, _ = self._borrowed.enter_context(borrow_copy(workspace, "commit"))
        self.index = os.path.join(self._copy.folder, "index")  # spares git from reading every file again
        self._given: Content = {}
        self._stamps: dict[str, tuple[int, int, int] | None] = {}

    def release(self) -> None:
        self._borrowed.close()

    def prepare(self, content: Content, untracked: Iterable[str]) -> CommitLocation:
        """Fills the copy. It links `untracked` and ignored files in, since hooks may need them."""
        repo, root = self._workspace.repo, self._copy.root
        submodules = {path for path, entry in content.items() if mode_of(entry) == SUBMODULE}
        files = {path: entry for path, entry in content.items() if path not in submodules}
        self._copy.fill(files)
        self._copy.link(ignored_entries(repo))
        for path in submodules:  # git takes an empty folder for one that is not checked out, but not a link
            os.makedirs(os.path.join(root, path), exist_ok=True)
        for path in untracked:
            with suppress(FileExistsError, NotADirectoryError):
                os.makedirs(os.path.join(root, os.path.dirname(path)), exist_ok=True)
                os.symlink(repo.absolute(path), os.path.join(root, path))
        # lint-staged unsets GIT_DIR and GIT_WORK_TREE, and looks for this.
        replace_file(os.path.join(root, ".git"), FILE, os.fsencode(f"gitdir: {self._git_dir}\n"))
        env = {
            "GIT_DIR": self._git_dir,
            "GIT_WORK_TREE": root,
            "PWD": root,
            "pnpm_config_verify_deps_before_run": "false",  # or pnpm would install into the copy
        }
        self._given, self._stamps = files, {path: self._stamp(path) for path in files}
        # A file monitor would answer for the live tree.
        return CommitLocation(root, ("-c", f"core.hooksPath={self._hooks}", "-c", "core.fsmonitor="), env)

    def touched(self) -> list[str]:
        """Returns the files that were written since `prepare`."""
        return [path for path, stamp in self._stamps.items() if self._stamp(path) != stamp]

    def bring_back(self, draft: Draft, paths: Iterable[str]) -> list[str]:
        """Carries fixes to the live files that are still as the hooks got them. Returns the others."""
        copy_index(draft.index, self.index)
        repo, moved = self._workspace.repo, []
        for path, entry in only(self._given, paths).items():
            fixed = _read(os.path.join(self._copy.root, path))
            if fixed is None or self._entry(fixed) == entry:
                continue
            live = _read(repo.absolute(path))
            if live and self._entry(live) == entry:
                permissions = os.lstat(repo.absolute(path)).st_mode
                replace_file(repo.absolute(path), *fixed, via=repo.git_dir)
                if fixed[0] == live[0] and not os.path.islink(repo.absolute(path)):
                    os.chmod(repo.absolute(path), permissions)
            else:
                moved.append(path)
        return moved

    def _stamp(self, path: str) -> tuple[int, int, int] | None:
        try:
            st = os.lstat(os.path.join(self._copy.root, path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        return st.st_ctime_ns, st.st_size, st.st_ino

    def _entry(self, file: tuple[str, bytes]) -> str:
        return f"{file[0]} {blob_id(file[1], self._workspace.scanner.algorithm)}"


def _read(path: str) -> tuple[str, bytes] | None:
    try:
        return read_raw(path)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None

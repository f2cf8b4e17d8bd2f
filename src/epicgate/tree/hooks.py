"""Finds the repository's commit hooks, and whether they would hide other people's unstaged edits."""

import os
import re
from collections.abc import Iterable

from epicgate.config.text import read_or_empty
from epicgate.tree.repo import Repo

_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_MANAGERS = re.compile(
    rb"pre_commit|pre-commit(\.com| run| hook-impl)|\bprek\b|(lint|nano)-staged|lefthook|overcommit|git stash"
)
_MANAGERS_FILES = (".pre-commit-config.", "prek.toml", ".lintstagedrc", "lint-staged.config.")


def hooks_folder(repo: Repo) -> str:
    return os.path.join(repo.root, repo.git("rev-parse", "--git-path", "hooks").removesuffix("\n"))


def has_commit_hooks(repo: Repo, folder: str) -> bool:
    return any(_commit_hooks(repo, folder))


def hides_unstaged_edits(repo: Repo, folder: str, files: Iterable[str]) -> bool:
    """Returns whether the commit hooks may stash unstaged edits, as pre-commit and lint-staged do.

    It errs towards yes, since a hook can reach its manager through any number of scripts.
    """
    hooks, configured = _commit_hooks(repo, folder)
    if not hooks and not configured:
        return False
    # husky's hooks only call the scripts of the same names one folder up.
    scripts = [*hooks, *(os.path.join(os.path.dirname(folder), name) for name in _COMMIT_HOOKS)]
    for path in files:
        name = path.rpartition("/")[2]
        if name.startswith(_MANAGERS_FILES):
            return True
        if name == "package.json":
            scripts.append(repo.absolute(path))
    return bool(_MANAGERS.search(configured)) or any(
        _MANAGERS.search(read_or_empty(path, 1 << 20)) for path in scripts
    )


def _commit_hooks(repo: Repo, folder: str) -> tuple[list[str], bytes]:
    """Returns the hooks that are files, and the commands of those that git's config defines."""
    hooks = [path for name in _COMMIT_HOOKS if os.access(path := os.path.join(folder, name), os.X_OK)]
    return hooks, repo.attempt("config", "--get-regexp", r"^hook\..*\.command$").stdout

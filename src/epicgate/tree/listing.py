"""Lists the working tree's files as git sees them: tracked, untracked or ignored."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from epicgate.errors import Unavailable
from epicgate.tree.content import Content, raw_config
from epicgate.tree.repo import Repo


class FileListing(NamedTuple):
    """Holds the paths that git does not ignore, and what its index has for them."""

    paths: list[str]
    staged: Content  # a conflicted path has the entry "unmerged"
    sparse: list[str]  # those that git may have left out of the working tree
    answer: str  # git's raw output, by which the next listing sees that nothing changed


def list_files(repo: Repo, skip: str, last: FileListing | None) -> FileListing:
    """Lists the files that git does not ignore, except those that are untracked in the folder `skip`.

    It returns `last` itself if nothing is different.
    """
    answer = repo.git("ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard")
    folds_case = _wrongly_folds_case(repo)
    if last and answer == last.answer and not folds_case:
        return last
    staged, untracked, sparse = _parse(answer)
    untracked = [path.rstrip("/") for path in untracked if not _is_other_worktree(repo, path)]
    if folds_case:
        untracked += _hidden_by_case(repo, staged)
    if skip:
        untracked = [path for path in untracked if not path.startswith(f"{skip}/")]
    return FileListing([*staged, *untracked], staged, sparse, answer)


def listed_files(repo: Repo) -> list[str]:
    """Returns the sorted names of the existing files that git does not ignore.

    Unlike a scan, it needs no state.
    """
    names = repo.records("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    ours = (name for name in set(names) if not _is_other_worktree(repo, name))
    return sorted(name for name in ours if os.path.lexists(repo.absolute(name)))


def tracked_files(repo: Repo) -> list[str]:
    return repo.records("ls-files", "-z")


def submodule_paths(repo: Repo) -> list[str]:
    """Returns the folders that .gitmodules names."""
    found = repo.attempt("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    return [record.partition("\n")[2] for record in os.fsdecode(found.stdout).split("\0")[:-1]]


def ignored(repo: Repo, paths: list[str]) -> set[str]:
    """Returns those of the paths that git ignores, whether they exist or not."""
    # "./" keeps a name such as ":x" from being read as pathspec magic.
    asked = b"".join(b"./" + path.encode(errors="surrogateescape") + b"\0" for path in paths)
    answer = repo.attempt("check-ignore", "-z", "--stdin", stdin=asked).stdout
    return {path.decode(errors="surrogateescape").removeprefix("./") for path in answer.split(b"\0") if path}


def ignored_on_disk(repo: Repo, roots: Sequence[str] = ()) -> list[str]:
    """Returns the untracked files that git ignores, in the whole tree or at and below `roots`.

    A folder that is ignored whole is one entry, which ends in a slash.
    """
    # By their top folders, since git cannot look for a path below one that is ignored whole.
    within = [] if "" in roots else {f":(literal){root.partition('/')[0]}" for root in roots}
    return repo.records(
        "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", "--", *within
    )


def ignoring_file(repo: Repo, path: str) -> str | None:
    """Returns the ignore file that hides this path, or None. The path need not exist."""
    asked = os.fsencode(f"./{path}\0")
    said = repo.attempt("check-ignore", "-z", "--stdin", "--verbose", "--no-index", stdin=asked).stdout
    file, _, pattern, *_ = [*os.fsdecode(said).split("\0"), "", ""]
    return file if file and not pattern.startswith("!") else None


def exclude_locally(repo: Repo, rule: str) -> None:
    """Adds an ignore rule to this clone alone, with no change to the tree, unless it is there."""
    folder = os.path.join(repo.common_dir, "info")
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, "exclude"), "a+b") as file:
        file.seek(0)
        if os.fsencode(rule) not in file.read().splitlines():
            file.write(os.fsencode(f"\n{rule}\n"))


def rule_for(path: str) -> str:
    """Returns the ignore rule that matches exactly this path from the root."""
    return "/" + "".join(f"\\{char}" if char in "[]*?\\ " else char for char in path)


def _is_other_worktree(repo: Repo, listed: str) -> bool:
    """Says whether an untracked entry is another worktree of this repository, and so no part of this one."""
    if not listed.endswith("/") or not os.path.isfile(link := os.path.join(repo.absolute(listed), ".git")):
        return False
    try:
        return Repo.at(repo.absolute(listed), link).common_dir == repo.common_dir
    except Unavailable:
        return False


def ignores_case(repo: Repo) -> bool:
    """Returns whether the working tree's file system ignores letter case, as macOS's does by default."""
    return os.path.exists(repo.absolute(".GIT"))


def _parse(answer: str) -> tuple[Content, list[str], list[str]]:
    """Splits the output of `git ls-files` into the staged entries, the untracked paths and the sparse ones.

    Each record is "? PATH" or "TAG MODE BLOB STAGE\\tPATH". Fixed widths are the quickest to cut.
    """
    records = answer.split("\0")[:-1]
    tab = next((record.index("\t") for record in records if record[0] != "?"), 0)
    entry, stage, path = slice(2, tab - 2), tab - 1, slice(tab + 1, None)
    staged = {
        record[path]: record[entry] if record[stage] == "0" else "unmerged"
        for record in records
        if record[0] != "?"
    }
    unusual = [record for record in records if record[0] != "H"]
    untracked = [record[2:] for record in unusual if record[0] == "?"]
    return staged, untracked, [record[path] for record in unusual if record[0] == "S"]


def _wrongly_folds_case(repo: Repo) -> bool:
    """Returns whether git ignores letter case although the file system does not.

    A repository copied from a Mac keeps core.ignorecase, so git takes a new `A` for the tracked `a`.
    """
    return b"ignorecase = true" in raw_config(repo).lower() and not ignores_case(repo)


def _hidden_by_case(repo: Repo, staged: Content) -> list[str]:
    """Returns the untracked files whose names differ from a tracked one only in letter case."""
    tracked = set(map(str.lower, staged))
    listed = repo.records("-c", "core.ignorecase=false", "ls-files", "-z", "--others", "--exclude-standard")
    return [path for path in listed if path.lower() in tracked]

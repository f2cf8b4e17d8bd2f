"""Makes the planned commits out of sight, with the repository's hooks, and then moves HEAD to the last."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from epicgate.checks.views.copies import make_private_git
from epicgate.epic.commits.hook_copy import HookCopy
from epicgate.errors import Failed, Unavailable
from epicgate.gate.commit_seal import read_seal
from epicgate.history.store import Store
from epicgate.ship.plan import PlannedCommit, ShipPlan
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content, content_at, differing, only
from epicgate.tree.files import remove_tree
from epicgate.tree.hooks import has_commit_hooks, hooks_folder
from epicgate.tree.private_index import CommitAttempt, CommitLocation, Draft, drafts_folder
from epicgate.tree.repo import Repo
from epicgate.wording import some

_UNCHANGED = "Nothing was committed."


def make_commits(
    workspace: Workspace, plan: ShipPlan, branch: str, sealed: Content, seal: Callable[[str], list[str]]
) -> list[PlannedCommit]:
    """Returns the commits with their ids. No ref leads to them yet. `seal` gives a tree's trailers."""
    repo, hooks, made = workspace.repo, hooks_folder(workspace.repo), list[PlannedCommit]()
    # A new folder each time, since the git of a ship that was killed may still be writing to the last one.
    for stale in Path(drafts_folder(repo)).glob("ship-*"):
        shutil.rmtree(stale, ignore_errors=True)
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ship-", dir=drafts_folder(repo)))
        git_dir = _git_dir_on(repo, folder, branch, plan.parent)
        copy = HookCopy(workspace, hooks, git_dir) if has_commit_hooks(repo, hooks) else None
        if copy:
            cleanup.callback(copy.release)
        draft, parent, seed = Draft(repo, folder), plan.parent, None
        for planned in plan.commits:
            content, is_last = planned.content, planned is plan.commits[-1]
            given = only(content, (path for path in planned.files if content.get(path) != sealed.get(path)))
            draft.stage(
                parent, content_at(repo, parent), content, planned.files, seed, given, Store(repo).read
            )
            tree = repo.git("write-tree", env={"GIT_INDEX_FILE": draft.index}).strip()
            location = CommitLocation(repo.root, (), {"GIT_DIR": git_dir, "GIT_WORK_TREE": repo.root})
            if copy:
                location = copy.prepare(content, only(sealed, plan.left_out).keys() - content.keys())
            attempt = draft.commit(
                _message(planned, seal(tree) if is_last else []), location, "--allow-empty"
            )
            _require_made(workspace, attempt, planned)
            parent = repo.git("rev-parse", "HEAD", env={"GIT_DIR": git_dir}).strip()
            _require_as_proven(workspace, parent, tree, is_last)
            os.replace(draft.index, seed := os.path.join(folder, "seed"))
            made.append(planned._replace(commit=parent))
    return made


def _git_dir_on(repo: Repo, folder: str, branch: str, parent: str | None) -> str:
    """Makes a git directory that is on the branch. Its refs are its own, and all else is the repository's."""
    make_private_git(repo, folder)
    git_dir = os.path.join(folder, ".git")
    remove_tree(os.path.join(git_dir, "objects"))
    for name in ("objects", "lfs", "git-crypt", "modules"):
        if os.path.exists(shared := os.path.join(repo.common_dir, name)):
            os.symlink(shared, os.path.join(git_dir, name))
    git = partial(repo.git, env={"GIT_DIR": git_dir})
    git("config", "--unset-all", "core.worktree")
    git("config", "gc.pruneExpire", "never")  # it does not know all that the repository still needs
    # An include may depend on the git directory's path, and it may say who commits and how they sign.
    listed = repo.attempt("config", "-z", "--get-regexp", r"^(user|author|committer|commit|gpg|hook)\.")
    for key, has_value, value in (
        each.partition("\n") for each in os.fsdecode(listed.stdout).split("\0")[:-1]
    ):
        git("config", "--add", key, value if has_value else "true")
    git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    if parent:
        git("-c", f"core.hooksPath={os.devnull}", "update-ref", "HEAD", parent)
    return git_dir


def _require_made(workspace: Workspace, attempt: CommitAttempt, planned: PlannedCommit) -> None:
    said = "".join(f"\n  {line}" for line in attempt.output.splitlines()[-60:])
    if attempt.exit_code == 1:
        raise Failed(
            f"A commit hook refused '{planned.subject}'. {_UNCHANGED}{said}",
            "Mend what it reports, and ship again. A subject comes from its card's title: "
            + workspace.line("card.amend", "ID", "--title", "TEXT"),
        )
    if attempt.exit_code:
        raise Unavailable(f"git could not commit.{said}", "Mend what git reports, and ship again.")


def _message(planned: PlannedCommit, seal: list[str]) -> bytes:
    trailers = [f"Epic-Card: {card}" for card in planned.cards]
    if planned.files and not trailers:
        trailers.append("Epic-Unclaimed: no card made these changes")
    text = "\n\n".join([planned.subject, *planned.paragraphs, "\n".join([*trailers, *seal])])
    return f"{text}\n".encode(errors="replace")


def _require_as_proven(workspace: Workspace, commit: str, tree: str, is_last: bool) -> None:
    repo = workspace.repo
    recorded = read_seal(repo, commit)
    if recorded.tree != tree:
        changed = differing(content_at(repo, tree), content_at(repo, commit))
        raise Failed(
            f"A commit hook changed {some(changed)}, so the commit is not what was checked. {_UNCHANGED}",
            f"Make the hook's change in the tree, run {workspace.line('boundary')}, and ship again.",
        )
    if is_last and not recorded.holds:
        raise Failed(
            f"A commit hook took the seal out of the message. {_UNCHANGED}",
            "Have the hook keep the trailers that start with Epic- as the last paragraph.",
        )

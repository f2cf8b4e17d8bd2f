"""Reads branches and remotes, and runs the git commands that reach a remote."""

import os

from epicgate.errors import Unavailable
from epicgate.tree.repo import Repo


def current_branch(repo: Repo) -> str | None:
    """Returns the branch that HEAD is on, or None if HEAD is detached."""
    return _said(repo, "symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/") or None


def branch_tip(repo: Repo, branch: str) -> str | None:
    return repo.resolve(f"refs/heads/{branch}")


def is_default_branch(repo: Repo, branch: str) -> bool:
    names = (
        "main",
        "master",
        setting(repo, "init.defaultBranch"),
        remote_head(repo, remote_of(repo, branch)),
    )
    return branch in names


def remotes(repo: Repo) -> list[str]:
    return repo.git("remote").split()


def remote_of(repo: Repo, branch: str | None, pushing: bool = False) -> str | None:
    """Returns the remote that git would use for a branch, or the only one."""
    keys = [f"branch.{branch}.pushRemote", "remote.pushDefault"] if pushing else []
    known = remotes(repo)
    names = [*(setting(repo, key) for key in (*keys, f"branch.{branch}.remote")), "origin"]
    return next((name for name in names if name in known), known[0] if len(known) == 1 else None)


def remote_head(repo: Repo, remote: str | None) -> str:
    """Returns the remote's default branch as the last fetch knew it, or an empty string."""
    folder = f"refs/remotes/{remote}/"
    return _said(repo, "symbolic-ref", "--quiet", f"{folder}HEAD").removeprefix(folder)


def setting(repo: Repo, *key: str) -> str:
    return _said(repo, "config", *key)


def reach_remote(repo: Repo, *args: str) -> None:
    """Runs a fetch or a push. Raises Unavailable with all that git and its hooks said."""
    done = repo.attempt(*args)
    if done.returncode:
        said = (done.stdout + done.stderr).decode(errors="replace").splitlines()[-30:]
        raise Unavailable("\n  ".join([f"git {args[0]} failed:", *said]), "Mend that, and run this again.")


def _said(repo: Repo, *args: str) -> str:
    return os.fsdecode(repo.attempt(*args).stdout).strip()

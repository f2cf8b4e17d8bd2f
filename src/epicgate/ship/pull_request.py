"""Pushes a shipped branch, and opens or updates its pull request with `gh`."""

import json
import shlex
import shutil
from contextlib import suppress
from typing import NamedTuple

from epicgate.errors import Unavailable
from epicgate.state.workspace import Workspace
from epicgate.system.asking import NoAnswer, ask
from epicgate.tree.branches import is_default_branch, reach_remote, remote_of, remotes
from epicgate.tree.content import FILE
from epicgate.tree.files import replace_file

_LONGEST_BODY = 65_000  # characters; GitHub refuses more than 65,536
_SECONDS = 120


class PullRequest(NamedTuple):
    url: str | None  # None: there is no gh, so nothing was sent
    updated: bool = False  # it was open already
    commands: tuple[str, ...] = ()  # for the user to run, if there is no gh


def open_pull_request(
    workspace: Workspace, branch: str, onto: str | None, title: str, body: str
) -> PullRequest:
    """Targets the branch `onto` if the remote has that, and else the default branch."""
    repo, file = workspace.repo, workspace.state.local("pull-request.md")
    if len(body) > _LONGEST_BODY:
        body = body[:_LONGEST_BODY].rpartition("\n")[0]
        body += "\n\nThe rest is cut. `epicgate report` has it all.\n"
    replace_file(file, FILE, body.encode(errors="replace"))
    remote, ref = remote_of(repo, branch, pushing=True), f"refs/heads/{branch}"
    push = ["push", "--no-follow-tags", "--set-upstream", remote or "origin", f"{ref}:{ref}"]
    create = ["pr", "create", "--title", title, "--body-file", file]
    if len(remotes(repo)) < 2:  # with a fork, gh must work out whose branch it is
        create += ["--head", branch]
    is_known = onto != branch and repo.resolve(f"refs/remotes/{remote}/{onto}")
    if onto and is_known and not is_default_branch(repo, onto):
        create += ["--base", onto]
    if not shutil.which("gh"):
        return PullRequest(None, commands=(shlex.join(["git", *push]), shlex.join(["gh", *create])))
    if remote is None:
        raise Unavailable(
            "There is no remote to push to.", "Add one, and ship again: git remote add origin URL"
        )
    reach_remote(repo, *push)

    def gh(*words: str) -> str:
        return ask(["gh", *words], repo.root, repo.environment(), seconds=_SECONDS).stdout.decode().strip()

    url = None
    with suppress(NoAnswer, ValueError, LookupError):  # `create` will report any real trouble
        found = json.loads(gh("pr", "view", "--json", "url,state"))
        url = found["url"] if found["state"] == "OPEN" else None
    try:
        said = gh("pr", "edit", url, "--body-file", file) if url else gh(*create)
    except NoAnswer as error:
        raise Unavailable(
            f"{branch} is pushed, but gh failed: {str(error).strip()}", "Mend that, and run this again."
        ) from error
    return PullRequest(url or said.rpartition("\n")[2], updated=url is not None)

"""Prepares and writes the file that a report goes to."""

import os
from contextlib import suppress

from epicgate.config.model import Config
from epicgate.errors import GateError, Invalid
from epicgate.state.workspace import Workspace
from epicgate.tree.listing import exclude_locally, ignored, rule_for, tracked_files


def prepare(workspace: Workspace, flag: str, typed: str) -> str:
    """Returns the file's full path. Git is made to ignore a new file, which would break the seal."""
    repo, full = workspace.repo, os.path.join(workspace.cwd, typed)
    if not typed or typed.endswith("/") or os.path.isdir(full) or "\n" in typed:
        raise Invalid(f"{flag} takes a file, not '{typed}'.", "Give a file's name.")
    path = repo.relative(os.path.realpath(full), "")
    config = Config()
    with suppress(GateError):  # a bad epic.toml or state is for the report to tell of
        config = workspace.config
    if path and config.protected.matches(path):
        raise Invalid(
            f"{flag} would write {path}, among generated files or storage.", "Choose another place."
        )
    seen = path is not None and ".git" not in path.split("/") and not ignored(repo, [path])
    if seen and (os.path.exists(full) or path in tracked_files(repo)):
        raise Invalid(f"{flag} would overwrite {path}, which git does not ignore.", "Choose another name.")
    try:
        os.makedirs(os.path.dirname(full), exist_ok=True)
        open(full, "a").close()
    except OSError as error:
        raise Invalid(f"{flag} cannot write {typed}: {error.strerror}.", "Choose another place.") from error
    if path and seen:
        exclude_locally(repo, rule_for(path))
        workspace.progress.note(f"Added {path} to .git/info/exclude, so that it is no change to the tree.")
    if path:  # so that it is taken neither for a build by hand nor for a step's input
        with suppress(GateError):
            workspace.events.record("report.write", path, path=path)
    return full


def write(path: str, content: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)  # a step may have cleared it
    with open(path, "w", encoding="utf-8", errors="backslashreplace") as file:
        file.write(content)

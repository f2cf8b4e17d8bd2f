"""Decides which checks a set of changed files calls for."""

import stat
from collections.abc import Container, Sequence
from typing import NamedTuple

from epicgate.checks.jobs import Job
from epicgate.config import commands
from epicgate.config.globs import Globs
from epicgate.config.model import Check, Config
from epicgate.errors import Invalid, did_you_mean
from epicgate.state.workspace import Workspace
from epicgate.tree.scan import Scan
from epicgate.tree.stamps import unpack
from epicgate.wording import some


class Selection(NamedTuple):
    types: dict[str, list[str]]  # for each file, its change types
    files: dict[str, list[str]]  # for each check, in the order of epic.toml, the files that select it


def select(config: Config, changed: Sequence[str]) -> Selection:
    """Matches the changed files against the change types."""
    types: dict[str, list[str]] = {path: [] for path in changed}
    selecting: dict[str, set[str]] = {}
    for name, change in config.changes.items():
        matching = change.paths.select(changed)
        for path in matching:
            types[path].append(name)
        for check in change.run if matching else ():
            selecting.setdefault(check, set()).update(matching)
    for name, each in config.checks.items():
        if settings := each.config.select(changed) if each.config else []:
            selecting.setdefault(name, set()).update(settings)
    return Selection(types, {name: sorted(selecting[name]) for name in config.checks if name in selecting})


def all_files_of(config: Config, name: str, selecting: Sequence[str], scan: Scan) -> list[str] | None:
    """Returns every file of the check's change types, if it takes files and its settings have changed."""
    check = config.checks[name]
    if not (check.config and check.config.select(selecting) and commands.placeholders(check.run)):
        return None
    globs = [change.paths for change in config.changes.values() if name in change.run]
    known = [*scan.content, *selecting]
    return sorted({path for each in globs or [check.when or Globs()] for path in each.select(known)})


def jobs_for(name: str, check: Check, files: Sequence[str], present: Container[str]) -> list[Job]:
    """Returns no job if `when` is not met, or if the check takes files and all of them were deleted."""
    if check.when is not None:
        files = check.when.select(files)
        if not files:
            return []
    used = commands.placeholders(check.run)
    existing = tuple(path for path in files if path in present)
    if not used:
        return [Job(name, check, (), tuple(files))]
    if "files" in used:
        return [Job(name, check, existing, tuple(files))] if existing else []
    calls: dict[str, list[str]] = {}
    for path in existing:
        calls.setdefault(path if "file" in used else commands.stem(path), []).append(path)
    return [Job(name, check, (paths[0],), tuple(paths)) for paths in calls.values()]


def why_skipped(check: Check, files: Sequence[str]) -> str:
    """Says why `jobs_for` made no job."""
    if check.when is not None and not check.when.select(files):
        return f"nothing in {', '.join(check.when.patterns)} was touched"
    return "it takes files, and there is none for it to check"


def passed_over(workspace: Workspace, check: Check, files: list[str]) -> dict[str, str]:
    """Returns the files that the check would accept as arguments and not look at, each with the reason."""
    if not files or not commands.placeholders(check.run):
        return {}

    from epicgate.checks.formatters import skipped_files

    return skipped_files(workspace, check, files)


def boundary_jobs(
    workspace: Workspace, name: str, touched: list[str], selection: Selection, scan: Scan
) -> list[Job]:
    """Returns a check's jobs at the boundary.

    It gets the changed files that select it. With a `when`, or with no change type, it gets them all.
    """
    config = workspace.config
    check = config.checks[name]
    takes_files = check.when is not None or commands.placeholders(check.run)
    named = any(name in change.run for change in config.changes.values())
    whole = name in config.boundary.steps and check.when is not None
    files = touched if whole or (takes_files and not named) else selection.files.get(name, [])
    files = all_files_of(config, name, touched, scan) or files
    present = existing(workspace, files, scan)
    unchecked = passed_over(workspace, check, sorted(present))
    return jobs_for(name, check, [path for path in files if path not in unchecked], present)


def existing(workspace: Workspace, paths: list[str], scan: Scan) -> set[str]:
    """Returns the paths that can be arguments, which are the files and links on disk."""
    stamps = workspace.scanner.stamps(path for path in paths if path not in scan.stamps)
    return {
        *stamps,
        *(path for path in paths if path in scan.stamps and not stat.S_ISDIR(unpack(scan.stamps[path]).mode)),
    }


def known_checks(config: Config, names: Sequence[str]) -> None:
    """Raises Invalid unless epic.toml has each of these checks."""
    for name in names:
        if name not in config.checks:
            raise Invalid(
                f"epic.toml has no check '{name}'.{did_you_mean(name, config.checks)}",
                f"Use one of: {some(config.checks, 20)}",
            )

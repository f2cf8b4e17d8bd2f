"""Finds the files that a pass depends on."""

import os
from collections.abc import Collection
from typing import NamedTuple

from epicgate.checks.jobs import Job
from epicgate.config.globs import Globs
from epicgate.state.workspace import Workspace
from epicgate.tree.content import LINK, SUBMODULE, Content
from epicgate.tree.scan import Scan
from epicgate.tree.stamps import Stamps

_OPAQUE = (SUBMODULE, LINK)


class Inputs(NamedTuple):
    content: Content
    stamps: Stamps
    rewritable: Stamps  # files that would be inputs if the check did not write them, as a fixer does


def inputs_of_job(workspace: Workspace, job: Job, scan: Scan) -> Inputs:
    """Returns a job's declared inputs and the files that selected it, less what it writes.

    It reads what the checks that it needs have built, so their inputs are its own too.
    """
    inputs = find_inputs(workspace, scan, job.inputs, job.check.writes, also=(*job.selected_by, *job.files))
    for name in workspace.config.needed_by([job.name]) if job.check.needs else ():
        needed = Job(name, workspace.config.checks[name])
        theirs = find_inputs(workspace, scan, needed.inputs, needed.check.writes + job.check.writes)
        inputs = inputs._replace(
            content=theirs.content | inputs.content, stamps=theirs.stamps | inputs.stamps
        )
    return inputs


def find_inputs(
    workspace: Workspace,
    scan: Scan,
    globs: Globs | None,
    without: Globs | None = None,
    also: Collection[str] = (),
) -> Inputs:
    """Returns the files in `globs` (None: all that git does not ignore) and `also`, less those in `without`.

    An ignored file counts only if it is named exactly, or if a link among the inputs leads to it.
    """
    if globs is None:
        content = dict(scan.content)
    else:
        content = {path: scan.content[path] for path in globs.select(scan.content)}
        content |= _entered(workspace, scan.content, globs)
    named = {*also, *(globs.select(globs.literals()) if globs else ())}
    stamps = scan.stamps
    links = [path for path, entry in content.items() if entry.startswith(LINK)]
    while named or links:
        unlisted = workspace.scanner.stamps(named.difference(scan.content))
        stamps = stamps | unlisted if unlisted else stamps
        found = {path: scan.content[path] for path in named if path in scan.content}
        found |= workspace.scanner.entries(unlisted)
        links += [path for path, entry in found.items() if entry.startswith(LINK) and path not in content]
        content |= found
        named = {path for link in links for path in _behind(workspace, scan, link)} - content.keys()
        links = []
    content |= {path: entry for path, entry in scan.absent.items() if path in content}
    if globs is not None:
        # Else a deletion outside `globs` would look like no change at all.
        content |= {path: "deleted" for path in also if path not in content and not globs.matches(path)}
    written = without.select(content) if without else []
    for path in written:
        del content[path]
    return Inputs(content, _stamps_of(content, stamps), _stamps_of(written, stamps))


def _stamps_of(paths: Collection[str], stamps: Stamps) -> Stamps:
    if len(paths) == len(stamps) and list(paths) == list(stamps):  # the whole tree, which needs no copy
        return stamps
    return {path: stamps[path] for path in paths if path in stamps}


def _entered(workspace: Workspace, content: Content, globs: Globs) -> Content:
    """Returns the submodules and linked folders that a pattern may reach inside. Each counts whole."""
    folders = [
        path
        for path, entry in content.items()
        if entry.startswith(_OPAQUE) and os.path.isdir(workspace.repo.absolute(path))
    ]
    if not folders:
        return {}

    from epicgate.config.globs import escape
    from epicgate.config.overlap import shared_path

    return {path: content[path] for path in folders if shared_path(globs, Globs([f"{escape(path)}/"]))}


def _behind(workspace: Workspace, scan: Scan, link: str) -> list[str]:
    """Returns what a link leads to, since a check that reads through it depends on that too."""
    full = os.path.realpath(workspace.repo.absolute(link))
    target = workspace.repo.relative(full, "")
    if target is None:
        return [full]
    if not os.path.isdir(full):
        return [target]
    # An entry at or above a folder is the submodule that holds it.
    within = f"{target}/" if target else ""
    return [path for path in scan.content if path.startswith(within) or within.startswith(f"{path}/")]

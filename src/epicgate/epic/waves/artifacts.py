"""Stores what a resource's last dump wrote, and says whether that is still up to date."""

from __future__ import annotations

import json
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from epicgate.checks.inputs import Inputs, find_inputs
from epicgate.config.globs import Globs
from epicgate.state.records import Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content, differing
from epicgate.tree.stamps import unpack
from epicgate.wording import some

if TYPE_CHECKING:
    from epicgate.config.model import Resource
    from epicgate.tree.scan import Scan


class DumpState(StrEnum):
    """Says whether a resource's dump can be read in place of the resource."""

    ABSENT = "absent"  # no dump has run to its end
    STALE = "stale"  # its inputs or its command changed, or an artifact is gone
    EDITED = "edited"  # someone changed an artifact
    FRESH = "fresh"


class Dump(NamedTuple):
    """Records one run of a resource's dump command: what it read, and what it wrote."""

    recipe: str
    inputs: Content
    artifacts: Content
    seconds: float | None  # None until a run has finished
    event: int  # orders it among cards' events, even if the clock jumps
    strangers: Sequence[str] = ()  # files that matched `artifacts` before any run wrote them
    whole: bool = True  # false from the start of a run until it has succeeded


class DumpStatus(NamedTuple):
    """Says whether a resource's dump is up to date, and if not, why."""

    status: DumpState
    why: str = ""  # completes "The dump …"
    dump: Dump | None = None
    edited: tuple[str, ...] = ()

    @property
    def fresh(self) -> bool:
        return self.status == DumpState.FRESH


def last_dump(workspace: Workspace, name: str) -> Dump | None:
    row = workspace.db.row(
        "SELECT * FROM dumps WHERE worktree = ? AND resource = ?", workspace.repo.worktree, name
    )
    return Dump(**json.loads(row["fields"]))._replace(whole=bool(row["whole"])) if row else None


def save_dump(workspace: Workspace, name: str, dump: Dump) -> None:
    fields = {key: value for key, value in dump._asdict().items() if key != "whole"}
    workspace.db.write(
        "INSERT OR REPLACE INTO dumps VALUES (?, ?, ?, ?)",
        workspace.repo.worktree,
        name,
        dump.whole,
        json.dumps(fields),
    )


def recipe_of(resource: Resource) -> str:
    """Returns the settings of a resource which, if changed, make its dump stale."""
    return json.dumps([resource.dump, resource.artifacts.patterns])


def inputs_of(workspace: Workspace, resource: Resource, scan: Scan) -> Inputs:
    """Returns the files that a resource's dump depends on.

    A tool's own data is usually ignored by git, so a pattern that finds nothing else looks there too.
    """
    ignored: list[str] = []
    if resource.inputs:
        for globs in (Globs([pattern]) for pattern in resource.inputs.patterns):
            if not globs.select(scan.content):
                found = workspace.scanner.on_disk(globs)
                # Taskwarrior creates empty files just by reading.
                ignored += resource.inputs.select(path for path in found if unpack(found[path]).size)
    return find_inputs(workspace, scan, resource.inputs, without=resource.artifacts, also=ignored)


def dump_status(
    workspace: Workspace, name: str, writers: Sequence[Card], readers: Sequence[Card] = ()
) -> DumpStatus:
    """Says whether the resource's dump is up to date. It writes no state, and waits for no lease.

    With no `inputs` every file is one, and the first reader to edit its own would shut out the rest. So the
    files of `readers` then do not count.
    """
    resource, dump = workspace.config.resources[name], last_dump(workspace, name)
    if dump is None:
        return DumpStatus(DumpState.ABSENT, "has not been made")
    if not dump.whole:
        return DumpStatus(DumpState.ABSENT, "did not finish, or is still running", dump)
    present = workspace.scanner.entries(workspace.scanner.stamps(dump.artifacts))
    edited = tuple(path for path, entry in present.items() if entry != dump.artifacts[path])
    if dump.recipe != recipe_of(resource):
        return DumpStatus(
            DumpState.STALE, "is stale: its command or artifacts changed in epic.toml", dump, edited
        )
    if wrote := [card.id for card in writers if card.status == CardStatus.DONE and card.closed > dump.event]:
        return DumpStatus(DumpState.STALE, f"is stale: {some(wrote)} wrote to {name} since", dump, edited)
    changed = differing(dump.inputs, inputs_of(workspace, resource, workspace.scanner.scan()).content)
    if resource.inputs is None:
        changed = [path for path in changed if not any(card.globs.matches(path) for card in readers)]
    if changed:
        return DumpStatus(DumpState.STALE, f"is stale: {some(changed)} changed", dump, edited)
    if edited:
        return DumpStatus(DumpState.EDITED, f"was edited after it was made: {some(edited)}", dump, edited)
    if missing := sorted(dump.artifacts.keys() - present.keys()):
        return DumpStatus(DumpState.STALE, f"has lost {some(missing)}", dump)
    return DumpStatus(DumpState.FRESH, "is up to date", dump)

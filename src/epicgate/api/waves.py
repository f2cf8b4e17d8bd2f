"""Plans waves, briefs workers, and dumps what an exclusive tool knows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from epicgate.api.answer import Answer, values_of
from epicgate.checks.outcomes import Source
from epicgate.epic.access import require_board
from epicgate.state.workspace import Workspace
from epicgate.system.secrets import masker
from epicgate.tree.content import blob_of

if TYPE_CHECKING:
    from epicgate.epic.waves.dump import Dumped
    from epicgate.epic.waves.plan import WavePlan
    from epicgate.overview.brief import ResourceUse


class PlannedResource(NamedTuple):
    name: str
    strategy: str
    reason: str
    readers: tuple[str, ...]
    writers: tuple[str, ...]
    dump: str | None  # the status of its dump


class BriefedCard(NamedTuple):
    id: str
    title: str
    body: str
    status: str
    records: tuple[str, ...]
    owns: tuple[str, ...]
    after: tuple[str, ...]
    needs: tuple[str, ...]


class DumpedFile(NamedTuple):
    path: str
    hash: str


class WavesAnswer(Answer):
    waves: Sequence[Sequence[str]]
    resources: list[PlannedResource]
    warnings: list[str]
    detail: WavePlan


class BriefAnswer(Answer):
    card: BriefedCard
    commands: dict[str, str]
    resources: list[ResourceUse]
    forbidden: list[str]
    text: str  # Markdown, for the worker's prompt


class DumpAnswer(Answer):
    resource: str
    source: Source
    seconds: float
    artifacts: list[DumpedFile]
    log: str | None
    warnings: Sequence[str]
    detail: Dumped


def waves(workspace: Workspace) -> WavesAnswer:
    """Plans the open cards into waves that can run at once."""
    from epicgate.epic.waves.plan import plan

    planned = plan(workspace, require_board(workspace))
    resources = [
        PlannedResource(**values_of(each, each._fields, dump=each.dump.status if each.dump else None))
        for each in planned.resources
    ]
    return WavesAnswer(waves=planned.waves, resources=resources, warnings=planned.warnings, detail=planned)


def brief(workspace: Workspace, card: str) -> BriefAnswer:
    """Returns what to hand a card's worker."""
    from epicgate.documents.brief import brief_markdown
    from epicgate.overview.brief import brief

    made = brief(workspace, require_board(workspace), card)
    return BriefAnswer(
        card=BriefedCard(**values_of(made.card, BriefedCard._fields)),
        commands=made.commands,
        resources=made.uses,
        forbidden=made.forbidden,
        text=masker()(brief_markdown(made)),
    )


def dump(
    workspace: Workspace, resource: str, *, force: bool = False, wait: float | None = None
) -> DumpAnswer:
    """Runs an exclusive tool once, for many cards to read."""
    from epicgate.epic.waves.dump import dump

    dumped = dump(workspace, resource, force, wait)
    return DumpAnswer(
        resource=dumped.name,
        source=dumped.source,
        seconds=round(dumped.dump.seconds or 0.0, 2),
        artifacts=[DumpedFile(path, blob_of(entry)) for path, entry in sorted(dumped.dump.artifacts.items())],
        log=dumped.log,
        warnings=dumped.warnings,
        detail=dumped,
    )

"""Declares waves, brief and dump."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from epicgate.checks.outcomes import Source
from epicgate.commands.answer import Answer
from epicgate.commands.spec import Force, Help
from epicgate.dispatch import brief as briefs
from epicgate.epic.access import require_board
from epicgate.epic.waves.plan import DUMP, WavePlan, plan
from epicgate.epic.waves.resources import dump_line
from epicgate.output.brief import brief_markdown
from epicgate.output.text import (
    Cell,
    Line,
    Spelling,
    Verbatim,
    capped,
    dim,
    heading,
    next_line,
    paragraph,
    status,
    table,
    warnings,
)
from epicgate.state.records import Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.system.secrets import masker
from epicgate.tree.content import blob_of
from epicgate.wording import count


class PlannedResource(NamedTuple):
    name: str
    strategy: str
    reason: str
    readers: tuple[str, ...]
    writers: tuple[str, ...]
    dump: str | None  # the status of its dump


class DumpedFile(NamedTuple):
    path: str
    hash: str


class WavesAnswer(Answer):
    waves: Sequence[Sequence[str]]
    resources: list[PlannedResource]
    warnings: list[str]
    cycle: Sequence[str] = ()  # cards that wait for each other, if that stopped it
    next: str
    _plan: WavePlan
    _dumps: dict[str, str]  # the command line of each dump:RESOURCE

    def render(self, spell: Spelling) -> list[Line]:
        rows = iter(table([self._row(step) for wave in self.waves for step in wave]))
        title = f"{count(len(self._plan.cards), 'open card')} in {count(len(self.waves), 'wave')}"
        lines: list[Line] = [heading(title)]
        for number, wave in enumerate(self.waves, 1):
            lines += ["", heading(f"Wave {number}"), *(next(rows) for _ in wave)]
        for shared in self._plan.resources:
            reason = f"{shared.reason[0].upper()}{shared.reason[1:]}."
            if shared.dump and shared.dump_readers and not shared.dump.fresh:
                reason += f" The dump {shared.dump.why}."
            lines += ["", [heading(shared.name), f": {shared.strategy}"], *paragraph(reason, "  ")]
        return [*lines, "", *capped(warnings(self.warnings)), next_line(self.next)]

    def _row(self, step: str) -> list[Cell]:
        card = self._plan.cards.get(step)
        return [step, status(card.status), card.title] if card else [step, dim("alone"), self._dumps[step]]


class BriefAnswer(Answer):
    card: Card
    commands: dict[str, str]
    resources: list[briefs.ResourceUse]
    forbidden: list[str]
    text: str  # Markdown, for the worker's prompt

    def render(self, spell: Spelling) -> list[Line]:
        return list(map(Verbatim, self.text.replace("\r\n", "\n").split("\n")))


class DumpAnswer(Answer):
    resource: str
    source: Source
    seconds: float
    artifacts: list[DumpedFile]
    log: str | None
    warnings: Sequence[str]
    edited: Sequence[str] = ()  # artifacts that someone changed, if that stopped it

    def render(self, spell: Spelling) -> list[Line]:
        title = {
            Source.RAN: f"Dumped {self.resource} in {self.seconds:.1f} s.",
            Source.SHARED: f"Another process has just dumped {self.resource}, so it was not run again.",
            Source.CACHED: f"The dump of {self.resource} is up to date, so it was not run again.",
        }[self.source]
        listed = capped(table([[dim(each.hash[:12]), each.path] for each in self.artifacts]))
        return [heading(title), *listed, *warnings(self.warnings)]


def waves(workspace: Workspace) -> WavesAnswer:
    """Plan the open cards into waves that can run at once.

    No wave holds two cards that own one path or contend for one tool.
    """
    planned = plan(workspace, require_board(workspace))
    dumps = {DUMP + each.name: dump_line(workspace, each.name, each.dump) for each in planned.resources}
    return WavesAnswer(
        waves=planned.waves,
        resources=[
            PlannedResource(
                r.name, r.strategy, r.reason, r.readers, r.writers, r.dump.status if r.dump else None
            )
            for r in planned.resources
        ],
        warnings=planned.warnings,
        next=_next_step(workspace, planned, dumps),
        _plan=planned,
        _dumps=dumps,
    )


def brief(
    workspace: Workspace, card: Annotated[str, Help("The card's id.", "CARD", "parser")]
) -> BriefAnswer:
    """Print what to hand a card's worker.

    The card, its paths, its commands, what not to run, and the artifacts to read.
    """
    made = briefs.brief(workspace, require_board(workspace), card)
    return BriefAnswer(
        card=made.card,
        commands=made.commands,
        resources=made.uses,
        forbidden=made.forbidden,
        text=masker()(brief_markdown(made)),
    )


def dump(
    workspace: Workspace,
    resource: Annotated[str, Help("A name under [resources] in epic.toml.", "RESOURCE", "ghidra")],
    *,
    force: Force = False,
    wait: Annotated[
        float | None,
        Help("How long to wait for the lease. Default: the resource's timeout.", "SECONDS", "60"),
    ] = None,
) -> DumpAnswer:
    """Run an exclusive tool once, for many cards to read.

    It does not run again until one of its inputs changes.
    """
    from epicgate.epic.waves.dump import dump

    dumped = dump(workspace, resource, force, wait)
    return DumpAnswer(
        resource=dumped.name,
        source=dumped.source,
        seconds=round(dumped.dump.seconds or 0.0, 2),
        artifacts=[DumpedFile(path, blob_of(entry)) for path, entry in sorted(dumped.dump.artifacts.items())],
        log=dumped.log,
        warnings=dumped.warnings,
    )


def _next_step(workspace: Workspace, plan: WavePlan, dumps: dict[str, str]) -> str:
    if not plan.waves:
        return workspace.line("boundary")
    for step in plan.waves[0]:
        if step not in plan.cards:
            return dumps[step]
        if plan.cards[step].status == CardStatus.TODO:
            return f"Give each worker of wave 1 its brief: {workspace.line('brief', step)}"
    return f"Wait for wave 1: {workspace.line('status')}"

"""Shows what waves and dump answer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from epicgate.checks.outcomes import Source
from epicgate.documents.words import paragraph
from epicgate.epic.records import CardStatus
from epicgate.epic.waves.plan import DUMP, WavePlan
from epicgate.epic.waves.resources import dump_line
from epicgate.errors import count
from epicgate.report.reply import Cell, Line, Reply, capped, dim, heading, next_line, status, table, warnings
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.api.waves import DumpAnswer, WavesAnswer


def plan_reply(workspace: Workspace, answer: WavesAnswer) -> Reply:
    plan = answer.detail
    dumps = {DUMP + shared.name: dump_line(workspace, shared.name, shared.dump) for shared in plan.resources}

    def row(step: str) -> list[Cell]:
        card = plan.cards.get(step)
        return [step, status(card.status), card.title] if card else [step, dim("alone"), dumps[step]]

    rows = iter(table([row(step) for wave in plan.waves for step in wave]))
    lines: list[Line] = [
        heading(f"{count(len(plan.cards), 'open card')} in {count(len(plan.waves), 'wave')}")
    ]
    for number, wave in enumerate(plan.waves, 1):
        lines += ["", heading(f"Wave {number}"), *(next(rows) for _ in wave)]
    for shared in plan.resources:
        state = (
            f" The dump {shared.dump.why}."
            if shared.dump and shared.dump_readers and not shared.dump.fresh
            else ""
        )
        reason = f"{shared.reason[0].upper()}{shared.reason[1:]}.{state}"
        lines += ["", [heading(shared.name), f": {shared.strategy}"], *paragraph(reason, "  ")]
    lines += ["", *capped(warnings(plan.warnings)), next_line(_next_step(workspace, plan, dumps))]
    return Reply(answer, lines)


def _next_step(workspace: Workspace, plan: WavePlan, dumps: dict[str, str]) -> str:
    if not plan.waves:
        return workspace.line("boundary")
    for step in plan.waves[0]:
        if step not in plan.cards:
            return dumps[step]
        if plan.cards[step].status == CardStatus.TODO:
            return f"Give each worker of wave 1 its brief: {workspace.line('brief', step)}"
    return f"Wait for wave 1: {workspace.line('status')}"


def dump_reply(answer: DumpAnswer) -> Reply:
    dumped = answer.detail
    name, seconds = dumped.name, dumped.dump.seconds or 0.0
    title = {
        Source.RAN: f"Dumped {name} in {seconds:.1f} s.",
        Source.SHARED: f"Another process has just dumped {name}, so it was not run again.",
        Source.CACHED: f"The dump of {name} is up to date, so it was not run again.",
    }[dumped.source]
    listed = capped(table([[dim(each.hash[:12]), each.path] for each in answer.artifacts]))
    return Reply(answer, [heading(title), *listed, *warnings(dumped.warnings)])

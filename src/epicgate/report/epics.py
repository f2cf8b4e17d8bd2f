"""What start, install, finish and log answer."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING

from epicgate.errors import some
from epicgate.report.reply import Cell, Line, Reply, clock, dim, heading, next_line, table, warnings
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.epic.installs import Installed
    from epicgate.epic.records import Epic
    from epicgate.gate.finish import FinishedEpic
    from epicgate.state.events import Event


def started_reply(workspace: Workspace, epic: Epic, installed: Installed | None) -> Reply:
    base = f"at {epic.base[:12]}" if epic.base else "before the first commit"
    lines: list[Line] = [
        f"Started epic '{epic.name}' {base}.",
        f"The working tree is saved in {epic.snapshot[:12]}.",
    ]
    lines += installed_reply(installed).lines if installed else []
    lines.append(next_line(workspace.line("card.add", "ID", "--owns", "PATH", "--body", "TEXT")))
    return Reply({"epic": epic, "install": installed}, lines)


def installed_reply(installed: Installed) -> Reply:
    return Reply(
        {"install": installed}, [f"Installed in {installed.seconds:.1f} s.", dim(f"  $ {installed.command}")]
    )


def finished_reply(finished: FinishedEpic) -> Reply:
    name, standing = finished.epic.name, finished.standing
    lines: list[Line] = [
        {
            "sealed": f"Finished epic '{name}': sealed.",
            "waived": f"Finished epic '{name}' without {some(finished.waived)}. The tree is not sealed.",
            "abandoned": f"Abandoned epic '{name}'. It is not validated; its files are as they were.",
        }[finished.outcome]
    ]
    if standing and standing.uncommitted:
        lines.append(f"Sealed but not committed: {some(standing.uncommitted, 10)}")
    if finished.broken:
        lines += warnings([f"the audit found broken claims: {some(finished.broken, 10)}"])
    fields = {
        "epic": name,
        "broken": finished.broken,
        "outcome": finished.outcome,
        "waived": finished.waived,
        "sealed": bool(standing and standing.sealed),
        "deferred": standing.deferred if standing else [],
    }
    return Reply(fields, lines)


def log_reply(events: list[Event], missing: list[str]) -> Reply:
    rows: list[list[Cell]] = [
        [
            dim(clock(e.at).partition(" ")[2]),
            e.kind,
            e.card or "-",
            " ".join(e.message.split()) + (f" [{e.tag}]" if e.tag else ""),
        ]
        for e in events
    ]
    lines: list[Line] = []
    dated = zip((clock(e.at).partition(" ")[0] for e in events), table(rows, indent=""), strict=True)
    for day, listed in groupby(dated, key=lambda pair: pair[0]):
        lines += [heading(day), *(line for _, line in listed)]
    return Reply({"events": events, "warnings": missing}, [*(lines or ["No events."]), *warnings(missing)])

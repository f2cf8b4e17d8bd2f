"""Shows what start, install, finish and log answer."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING

from epicgate.documents.words import clock
from epicgate.epic.records import EpicOutcome
from epicgate.errors import some
from epicgate.report.reply import Cell, Line, Reply, dim, heading, next_line, table, warnings
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.api.epics import FinishAnswer, InstallAnswer, LogAnswer, StartAnswer
    from epicgate.epic.installs import Installed


def started_reply(workspace: Workspace, answer: StartAnswer) -> Reply:
    epic, installed = answer.epic, answer.install
    base = f"at {epic.base[:12]}" if epic.base else "before the first commit"
    lines: list[Line] = [
        f"Started epic '{epic.name}' {base}.",
        f"The working tree is saved in {epic.snapshot[:12]}.",
    ]
    lines += _install_lines(installed) if installed else []
    lines.append(next_line(workspace.line("card.add", "ID", "--owns", "PATH", "--body", "TEXT")))
    return Reply(answer, lines)


def installed_reply(answer: InstallAnswer) -> Reply:
    return Reply(answer, _install_lines(answer.install))


def _install_lines(installed: Installed) -> list[Line]:
    return [f"Installed in {installed.seconds:.1f} s.", dim(f"  $ {installed.command}")]


def finished_reply(answer: FinishAnswer) -> Reply:
    finished = answer.detail
    name, standing = finished.epic.name, finished.standing
    lines: list[Line] = [
        {
            EpicOutcome.SEALED: f"Finished epic '{name}': sealed.",
            EpicOutcome.WAIVED: (
                f"Finished epic '{name}' without {some(finished.waived)}. The tree is not sealed."
            ),
            EpicOutcome.ABANDONED: (
                f"Abandoned epic '{name}'. It is not validated; its files are as they were."
            ),
        }[EpicOutcome(finished.outcome)]
    ]
    if standing and standing.uncommitted:
        lines.append(f"Sealed but not committed: {some(standing.uncommitted, 10)}")
    if finished.broken:
        lines += warnings([f"the audit found broken claims: {some(finished.broken, 10)}"])
    return Reply(answer, lines)


def log_reply(answer: LogAnswer) -> Reply:
    events, missing = answer.events, answer.warnings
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
    return Reply(answer, [*(lines or ["No events."]), *warnings(missing)])

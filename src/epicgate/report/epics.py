"""Shows what start, install, finish and log answer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING

from epicgate.documents.words import clock
from epicgate.epic.records import EpicOutcome
from epicgate.errors import some
from epicgate.report.reply import Cell, Line, Reply, dim, heading, next_line, table, warnings
from epicgate.state.events import Event
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.api.epics import FinishAnswer, InstallAnswer, LogAnswer, StartAnswer
    from epicgate.epic.installs import Installed

_ALIGNED_ROWS = 2_000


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
    changed = [f"Changed {some(answer.files)}."] if answer.files else []
    return Reply(answer, [*_install_lines(answer.install), *changed, *warnings(answer.warnings)])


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


def log_reply(answer: LogAnswer, events: Iterable[Event]) -> Reply:
    """Shows the events in place of the answer's own, without ever holding them all."""
    from epicgate.report.spool import spooled

    held = spooled(events)  # only one of the text and the JSON is printed
    return Reply(answer, chain(_log_lines(held), warnings(answer.warnings)), streamed=("events", held))


def _log_lines(events: Iterator[Event]) -> Iterator[Line]:
    last_day = None
    while page := list(islice(events, _ALIGNED_ROWS)):
        times = [clock(event.at).split(" ") for event in page]
        rows: list[list[Cell]] = [
            [dim(time), e.kind, e.card or "-", " ".join(e.message.split()) + (f" [{e.tag}]" if e.tag else "")]
            for (_, time), e in zip(times, page, strict=True)
        ]
        for (day, _), line in zip(times, table(rows, indent=""), strict=True):
            if day != last_day:
                yield heading(last_day := day)
            yield line
    if last_day is None:
        yield "No events."

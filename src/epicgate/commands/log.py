"""Declares log, which takes flat memory however many events there are."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Annotated, cast

from epicgate.commands.answer import Answer
from epicgate.commands.spec import Help
from epicgate.locks.overview import local_events, with_shared
from epicgate.output.text import Cell, Line, Spelling, clock, dim, heading, table, warnings
from epicgate.state.events import Event
from epicgate.state.workspace import Workspace

_ALIGNED_ROWS = 2_000


class LogAnswer(Answer):
    events: list[Event]
    warnings: list[str]

    def render(self, spell: Spelling) -> Iterator[Line]:
        events, last_day = iter(self.events), None
        while page := list(islice(events, _ALIGNED_ROWS)):
            times = [clock(event.at).split(" ") for event in page]
            rows = [_row(time, event) for (_, time), event in zip(times, page, strict=True)]
            for (day, _), line in zip(times, table(rows, indent=""), strict=True):
                if day != last_day:
                    yield heading(last_day := day)
                yield line
        if last_day is None:
            yield "No events."
        yield from warnings(self.warnings)


def log(
    workspace: Workspace,
    *,
    card: Annotated[str | None, Help("Only this card's events.", "ID", "parser")] = None,
    tag: Annotated[
        str | None, Help("Only events with this tag.", "TAG", "git-concurrency-discipline")
    ] = None,
) -> LogAnswer:
    """Show what happened, oldest first, refusals included."""
    events = local_events(workspace, card, tag)
    found: list[str] = []
    if not (card or tag):
        events, found = with_shared(workspace, events)
    return LogAnswer(events=cast(list[Event], _spooled(events)), warnings=found)


def _row(time: str, event: Event) -> list[Cell]:
    message = " ".join(event.message.split())
    return [dim(time), event.kind, event.card or "-", f"{message} [{event.tag}]" if event.tag else message]


def _spooled(events: Iterable[Event]) -> Iterator[Event]:
    """Copies the events to disk now, so that errors precede any output and the database is soon free."""
    file = tempfile.SpooledTemporaryFile(1 << 20)  # noqa: SIM115  # the iterator closes it
    for event in events:
        pickle.dump(event, file)
    return _replayed(file)


def _replayed(file: IO[bytes]) -> Iterator[Event]:
    with file:
        end = file.tell()
        file.seek(0)
        while file.tell() < end:
            yield pickle.load(file)

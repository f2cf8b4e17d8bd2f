"""Keeps the board of a running dispatch on a terminal."""

from __future__ import annotations

import shutil
import time
from collections import Counter
from typing import TYPE_CHECKING, TextIO

from epicgate.dispatch.progress import BoardProgress, DispatchedCard
from epicgate.documents.words import duration
from epicgate.epic.records import CardStatus
from epicgate.report.live import LiveProgress, last_line
from epicgate.report.reply import Cell, Line, capped, dim, heading, status, table
from epicgate.report.terminal import rich_text
from epicgate.state.workspace import Progress

if TYPE_CHECKING:
    from rich.text import Text

_ROWS_FOR_THE_REST = 8  # the heading, and the boundary's running steps


def with_board(progress: Progress) -> Progress:
    """Returns a progress that also draws the board, if this one draws on a terminal."""
    return LiveBoard(progress.stream) if isinstance(progress, LiveProgress) else progress


class LiveBoard(LiveProgress, BoardProgress):
    """This progress draws a row for each card, above the commands that are running."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        self._first_seen: dict[str | None, float] = {}  # by the worker's log

    def _draw(self) -> Text:
        running = super()._draw()
        cards = sorted(self.cards, key=lambda card: (not card.working, not card.reason))
        tally = ", ".join(f"{number} {name}" for name, number in Counter(map(_word, cards)).items())
        room = max(shutil.get_terminal_size().lines - _ROWS_FOR_THE_REST, 3)
        lines: list[Line] = [[heading("Cards: "), tally], *capped(table(list(map(self._row, cards))), room)]
        return running.blank_copy("\n").join([*map(rich_text, lines), running])

    def _row(self, card: DispatchedCard) -> list[Cell]:
        if not card.working:
            return [card.id, status(_word(card)), "", dim(card.reason)]
        began = self._first_seen.setdefault(card.log, time.monotonic())
        spent = f"attempt {card.attempts}, {duration(time.monotonic() - began)}"
        return [card.id, status(_word(card)), spent, dim(last_line(card.log))]


def _word(card: DispatchedCard) -> str:
    if card.working:
        return "running"
    return "waiting" if card.reason and card.status != CardStatus.BLOCKED else card.status

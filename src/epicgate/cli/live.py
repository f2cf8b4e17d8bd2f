"""Shows progress to a person at a terminal."""

import os
import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from rich.console import Console
from rich.live import Live
from rich.text import Text

from epicgate.cli.progress import PlainProgress
from epicgate.dispatch.attempts import BoardProgress, DispatchedCard
from epicgate.output.terminal import print_lines, rich_text
from epicgate.output.text import Cell, Line, capped, dim, duration, heading, status, table
from epicgate.state.records import CardStatus

_ROWS_BESIDE_THE_CARDS = 8  # the heading, and the boundary's running steps


class LiveProgress(PlainProgress, BoardProgress):
    """Draws a line for each running command, with its time and its last output, below a dispatch's cards."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        self._lock = threading.Lock()
        self._running: list[tuple[str, str | None, float]] = []
        self._live: Live | None = None
        self._first_seen: dict[str | None, float] = {}  # by the worker's log

    def note(self, text: str) -> None:
        with self._lock:
            if self._live:
                self._live.console.print(rich_text(text))
            else:
                super().note(text)

    def step(self, text: str) -> None:
        print_lines([dim(text)], self.stream)

    @contextmanager
    def running(self, label: str, log: str | None = None) -> Iterator[None]:
        row = (label, log, time.monotonic())
        with self._lock:
            self._running.append(row)
            if self._live is None:
                self._live = Live(
                    console=Console(file=self.stream), get_renderable=self._draw, transient=True
                )
                self._live.start(refresh=True)
        try:
            yield
        finally:
            with self._lock:
                self._running.remove(row)
                if self._live and not self._running:
                    self._live.stop()
                    self._live = None

    def _draw(self) -> Text:
        running: list[Line] = [
            ["  ", status("running"), f"  {label}  {time.monotonic() - began:.0f}s  ", dim(_last_line(log))]
            for label, log, began in list(self._running)
        ]
        lines = [*self._board(), *running] if self.cards else running
        return Text("\n", no_wrap=True, overflow="ellipsis").join(map(rich_text, lines))

    def _board(self) -> list[Line]:
        cards = sorted(self.cards, key=lambda card: (not card.working, not card.reason))
        tally = ", ".join(f"{number} {name}" for name, number in Counter(map(_word, cards)).items())
        room = max(shutil.get_terminal_size().lines - _ROWS_BESIDE_THE_CARDS, 3)
        return [[heading("Cards: "), tally], *capped(table(list(map(self._row, cards))), room)]

    def _row(self, card: DispatchedCard) -> list[Cell]:
        if not card.working:
            return [card.id, status(_word(card)), "", dim(card.reason)]
        began = self._first_seen.setdefault(card.log, time.monotonic())
        spent = f"attempt {card.attempts}, {duration(time.monotonic() - began)}"
        return [card.id, status(_word(card)), spent, dim(_last_line(card.log))]


def _word(card: DispatchedCard) -> str:
    if card.working:
        return "running"
    return "waiting" if card.reason and card.status != CardStatus.BLOCKED else card.status


def _last_line(log: str | None) -> str:
    try:
        with open(log or "", "rb") as file:
            command_line = file.readline()
            file.seek(max(len(command_line), os.fstat(file.fileno()).st_size - 400))
            return file.read(400).decode(errors="replace").strip().splitlines()[-1].strip()
    except (OSError, IndexError):
        return ""

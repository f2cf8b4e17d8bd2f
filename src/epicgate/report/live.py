"""Shows progress to a person at a terminal."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from epicgate.report.reply import Styled, status
from epicgate.report.terminal import PlainProgress, print_lines, rich_text

if TYPE_CHECKING:
    from rich.live import Live
    from rich.text import Text


class LiveProgress(PlainProgress):
    """This progress shows one line for each running command, with its time and the end of its log."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        self._lock = threading.Lock()
        self._running: list[tuple[str, str | None, float]] = []
        self._live: Live | None = None

    def note(self, text: str) -> None:
        with self._lock:
            if self._live:
                self._live.console.print(rich_text(text))
            else:
                super().note(text)

    def step(self, text: str) -> None:
        print_lines([Styled(text, "dim")], self.stream)

    @contextmanager
    def running(self, label: str, log: str | None = None) -> Iterator[None]:
        from rich.console import Console
        from rich.live import Live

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
        from rich.text import Text

        rows = [
            rich_text(
                [
                    "  ",
                    status("running"),
                    f"  {label}  {time.monotonic() - began:.0f}s  ",
                    Styled(last_line(log), "dim"),
                ]
            )
            for label, log, began in list(self._running)
        ]
        return Text("\n", no_wrap=True, overflow="ellipsis").join(rows)


def last_line(log: str | None) -> str:
    try:
        with open(log or "", "rb") as file:
            command_line = file.readline()
            file.seek(max(len(command_line), os.fstat(file.fileno()).st_size - 400))
            return file.read(400).decode(errors="replace").strip().splitlines()[-1].strip()
    except (OSError, IndexError):
        return ""

"""Shows progress as plain lines, for a pipe or a log."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from epicgate.output.terminal import print_lines
from epicgate.state.workspace import LONGEST_SILENCE, Progress
from epicgate.wording import some


class PlainProgress(Progress):
    """Prints notes, and names what is running after each silence: agents cancel a command that is silent."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self._changed = threading.Condition()
        self._labels: list[tuple[str, float]] = []
        self._beating = False
        self._last_note = time.monotonic()

    def note(self, text: str) -> None:
        self._last_note = time.monotonic()
        with suppress(OSError):  # the work goes on, whether or not anyone is reading
            print_lines([text], self.stream)

    @contextmanager
    def running(self, label: str, log: str | None = None) -> Iterator[None]:
        row = (label, time.monotonic())
        with self._changed:
            self._labels.append(row)
            if not self._beating:
                self._beating = True
                threading.Thread(target=self._beat, daemon=True).start()
        try:
            yield
        finally:
            with self._changed:
                self._labels.remove(row)
                self._changed.notify()

    def _beat(self) -> None:
        with self._changed:
            while self._labels:
                now = time.monotonic()
                if now - self._last_note >= LONGEST_SILENCE:
                    running = some(f"{label} ({now - began:.0f} s)" for label, began in self._labels)
                    self.note(f"Still running: {running}")
                self._changed.wait(self._last_note + LONGEST_SILENCE - now)
            self._beating = False

"""Says now and then that a long command is still at work. Agents cancel a command that stays silent."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from epicgate.errors import some
from epicgate.state.workspace import LONGEST_SILENCE


class Heartbeat:
    """Names what is running whenever nothing has been said for a while, however short each piece of it is."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._changed = threading.Condition()
        self._running: list[tuple[str, float]] = []
        self._beating = False
        self._heard = time.monotonic()

    def heard(self) -> None:
        """Notes that a line has just been printed."""
        self._heard = time.monotonic()

    @contextmanager
    def during(self, label: str) -> Iterator[None]:
        row = (label, time.monotonic())
        with self._changed:
            self._running.append(row)
            if not self._beating:
                self._beating = True
                threading.Thread(target=self._beat, daemon=True).start()
        try:
            yield
        finally:
            with self._changed:
                self._running.remove(row)
                self._changed.notify()

    def _beat(self) -> None:
        with self._changed:
            while self._running:
                now = time.monotonic()
                if now - self._heard >= LONGEST_SILENCE:
                    self._say(
                        f"Still running: {some(f'{each} ({now - at:.0f} s)' for each, at in self._running)}"
                    )
                    self.heard()
                self._changed.wait(self._heard + LONGEST_SILENCE - now)
            self._beating = False

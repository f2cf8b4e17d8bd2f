"""Keeps each pass's reading beside the database, for which it is too large. Without it a check runs again."""

import contextlib
import marshal
import os

from epicgate.checks.reads.reading import Reading
from epicgate.state.folder import StateFolder
from epicgate.tree.content import FILE
from epicgate.tree.files import replace_file

_KEPT = 8  # for each check with its arguments
_KEPT_PRIVATE = 64  # a search for a culprit tries many contents


class ReadingStore:
    def __init__(self, state: StateFolder) -> None:
        self._state = state

    def load(self, call: str, run_id: int) -> Reading | None:
        try:
            with open(self._state.peek("readings", call, str(run_id)), "rb") as file:
                return Reading(*marshal.loads(file.read()))
        except (OSError, EOFError, ValueError, TypeError):
            return None

    def newest(self, call: str) -> Reading | None:
        """Returns the reading of the job's last run, however that ended."""
        ids = self._ids(call)
        return self.load(call, ids[-1]) if ids else None

    def save(self, call: str, run_id: int, reading: Reading, *, private: bool) -> None:
        replace_file(self._state.peek("readings", call, str(run_id)), FILE, marshal.dumps(tuple(reading)))
        for old in self._ids(call)[: -(_KEPT_PRIVATE if private else _KEPT)]:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._state.peek("readings", call, str(old)))

    def _ids(self, call: str) -> list[int]:
        try:
            return sorted(map(int, filter(str.isdigit, os.listdir(self._state.peek("readings", call)))))
        except FileNotFoundError:
            return []

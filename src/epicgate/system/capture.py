"""Writes a command's output to its log in flat memory, with secrets masked and colour removed."""

from __future__ import annotations

import os

# Now, since the command may be one that reinstalls epicgate. Only the standard library is imported late.
from epicgate.system.secrets import masker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

# A longer output keeps its beginning and its end.
HEAD_BYTES = 8 << 20
TAIL_BYTES = 2 << 20
_LONGEST_LINE = 1 << 20


class Capture:
    def __init__(self, log: str, fail_on: Sequence[str], environment: Mapping[str, str]) -> None:
        self.matched: str | None = None
        self._log = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        self._room = HEAD_BYTES - os.fstat(self._log).st_size
        self._environment = environment
        self._mask: Callable[[str], str] | None = None
        self._fail_on = [text.encode() for text in fail_on]
        self._recent = b""  # so that a match may span two reads
        self._pending = bytearray()
        self._dropped = 0

    def read_from(self, fd: int) -> bool:
        """Copies one chunk to the log. It returns False at the end of the output."""
        chunk = os.read(fd, 1 << 16)
        self.feed(chunk)
        return bool(chunk)

    def feed(self, chunk: bytes) -> None:
        if self._fail_on and self.matched is None:
            window = self._recent + chunk
            plain = _without_colour(window)
            self.matched = next((text.decode() for text in self._fail_on if text in plain), None)
            self._recent = window[-max(map(len, self._fail_on)) - 1024 :]
        self._pending += chunk
        if self._room > 0:
            # Whole lines, so that a secret is never split between two writes.
            end = len(self._pending) if len(self._pending) > _LONGEST_LINE else self._pending.rfind(b"\n") + 1
            self._write(bytes(self._pending[:end]))
            self._room -= end
            del self._pending[:end]
        elif len(self._pending) > 2 * TAIL_BYTES:
            self._trim()

    def close(self) -> None:
        self._trim()
        if self._dropped:
            self._write(f"\n[epicgate left out {self._dropped:,} bytes here]\n".encode())
        self._write(bytes(self._pending))
        os.close(self._log)

    def _trim(self) -> None:
        excess = len(self._pending) - TAIL_BYTES
        if excess > 0:
            excess = self._pending.find(b"\n", excess, excess + 4096) + 1 or excess
            self._dropped += excess
            del self._pending[:excess]

    def _write(self, data: bytes) -> None:
        if not data:
            return
        from contextlib import suppress

        self._mask = self._mask or masker(self._environment)
        text = self._mask(_without_colour(data).decode(errors="replace"))
        with suppress(OSError):  # a full disk must not stop us from ending the command
            os.write(self._log, text.encode())


def _without_colour(data: bytes) -> bytes:
    import re

    return re.sub(rb"\x1b\[[0-9;?]*[A-Za-z]", b"", data) if b"\x1b" in data else data

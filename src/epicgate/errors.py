"""Defines the exit codes and the errors that users meet. Each error names its cause and the next step."""

import sys
from collections.abc import Iterable
from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    INVALID = 2
    ENVIRONMENT = 3
    REFUSED = 4
    INCOMPLETE = 5
    ERROR = 70
    TIMEOUT = 124
    INTERRUPTED = 130
    TERMINATED = 143

    @property
    def status(self) -> str:
        return "interrupted" if self is Exit.TERMINATED else self.name.lower()


class GateError(Exception):
    """This error stops a command. `card` and `tag` go to the event log, and `fields` join the JSON."""

    exit = Exit.ERROR

    def __init__(
        self,
        message: str,
        next_step: str,
        *,
        card: str | None = None,
        tag: str | None = None,
        fields: dict[str, object] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.next_step = next_step
        self.card = card
        self.tag = tag
        self.fields = fields or {}

    @property
    def next(self) -> str:
        """Says what to do about it, as `error.next` does in the JSON."""
        return self.next_step

    @property
    def exit_code(self) -> int:
        """Gives the code with which the command line would exit, as an answer's `exit_code` does."""
        return int(self.exit)

    def __reduce__(self) -> tuple[object, ...]:
        """Lets the error cross a process pool. Pickle's default would call `__init__` with too few values."""
        return _bare_error, (type(self), self.args), self.__dict__


def _bare_error(kind: type[GateError], args: tuple[object, ...]) -> GateError:
    return kind.__new__(kind, *args)


class Failed(GateError):
    exit = Exit.FAILED


class Invalid(GateError):
    exit = Exit.INVALID


class Unavailable(GateError):
    exit = Exit.ENVIRONMENT


class Refused(GateError):
    exit = Exit.REFUSED
    recorded = False  # whether whoever raised it has logged it already


class Incomplete(GateError):
    exit = Exit.INCOMPLETE


class TimedOut(GateError):
    exit = Exit.TIMEOUT


class Terminated(KeyboardInterrupt):
    """SIGTERM raises this, so that it unwinds the same way as Ctrl-C."""


def require_unix() -> None:
    """Raises Unavailable on native Windows, before any import that would fail there."""
    if sys.platform == "win32":
        raise Unavailable("epicgate does not run on native Windows.", "Run it inside WSL.")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence that suggests the nearest choice, or nothing if none is near."""
    from difflib import get_close_matches

    by_folded = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), by_folded, n=1)
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""

"""The runner asks these things of a view, and nothing else."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from epicgate.checks.command import Enter, as_it_is
from epicgate.checks.inputs import Inputs
from epicgate.checks.jobs import Job
from epicgate.checks.outcomes import UndeclaredWrite
from epicgate.tree.scan import Scan


class Checkout(NamedTuple):
    """A view's files lie on disk here, ready for a command."""

    root: str
    keep: Sequence[int] = ()  # the descriptors of locks that must last as long as the command
    enter: Enter = as_it_is


class Disturbance(NamedTuple):
    """This happened to a view during a run, and two scans alone would not show it."""

    folders: Sequence[str] = ()
    undeclared_writes: tuple[UndeclaredWrite, ...] = ()


class View(Protocol):
    @property
    def private(self) -> bool:
        """A private view's content is fixed, and what a check writes there is thrown away."""

    @property
    def ambient(self) -> str:
        """Names the ignored files that a private view holds besides its content."""

    def label(self, job: Job) -> str:
        """Returns what to call a run of this job here."""

    def scan(self, *, recent: bool = False) -> Scan:
        """Returns what the view holds. With `recent`, a scan from a moment ago will do."""

    def checkout(self) -> AbstractContextManager[Checkout]:
        """Puts the view on disk, for as long as the context lasts."""

    def watch(self, job: Job, inputs: Inputs) -> Callable[[], Disturbance]:
        """Starts watching just before a run, and returns the function to call just after it."""

"""A view is the set of files that a check runs on: the live tree, or a private copy."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from epicgate.checks.command import Enter, as_it_is
from epicgate.checks.inputs import Inputs
from epicgate.checks.jobs import Job
from epicgate.checks.outcomes import UndeclaredWrite
from epicgate.tree.scan import Scan


class Checkout(NamedTuple):
    """Where a view's files are on disk, and how to start a command there."""

    root: str
    keep: Sequence[int] = ()  # the descriptors of locks that must last as long as the command
    enter: Enter = as_it_is


class ChangesDuringRun(NamedTuple):
    """Changes that the scans before and after a run would miss."""

    folders: Sequence[str] = ()
    undeclared_writes: tuple[UndeclaredWrite, ...] = ()
    by_git: bool = False  # a stash, a checkout or the like came meanwhile


class View(Protocol):
    @property
    def private(self) -> bool:
        """A private view's content is fixed, and what a check writes there is thrown away."""

    @property
    def ignored_digest(self) -> str:
        """A digest of the ignored files that a private view holds besides its content."""

    def label(self, job: Job) -> str:
        """Returns what to call a run of this job here."""

    def scan(self, *, recent: bool = False) -> Scan:
        """Returns what the view holds. With `recent`, a scan from a moment ago will do."""

    def checkout(self) -> AbstractContextManager[Checkout]:
        """Puts the view on disk, for as long as the context lasts."""

    def watch(self, job: Job, inputs: Inputs) -> Callable[[], ChangesDuringRun]:
        """Starts watching just before a run, and returns the function to call just after it."""

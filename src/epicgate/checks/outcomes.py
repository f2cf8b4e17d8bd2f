"""An outcome is the result of one job. The values of these enums are public, as JSON and as stored state."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from epicgate.errors import Exit

MOST_FAILURES = 100  # that an outcome names
_SHOWN_FAILURES = 10
RESULTS_SUFFIX = ".results"  # after the path of a run's log


class Status(StrEnum):
    PASSED = "passed"
    PASSED_ALONE = "passed-alone"  # it fails on the shared tree, through a sibling's change
    FAILED = "failed"
    TIMEOUT = "timeout"
    UNAVAILABLE = "unavailable"  # a tool is missing, so the code is not to blame
    STALE = "stale"  # files changed under it, so the result is not about them
    DEFERRED = "deferred"
    SKIPPED = "skipped"  # its `when` was not met, or it had no file
    NOT_RUN = "not-run"  # something earlier failed
    PLANNED = "planned"
    # Only a stored run has these two.
    RUNNING = "running"
    ABANDONED = "abandoned"


class Source(StrEnum):
    """Where a result came from."""

    RAN = "ran"
    SHARED = "shared"  # from a run that a sibling started
    CACHED = "cached"  # from a receipt


class Purpose(StrEnum):
    """Which command a run was made for."""

    NARROW = "narrow"
    BOUNDARY = "boundary"
    BLAME = "blame"
    DOCTOR = "doctor"


class Verdict(StrEnum):
    """Whose failure it is."""

    YOURS = "yours"
    SIBLING = "sibling"
    BASELINE = "baseline"
    INTERACTION = "interaction"
    UNKNOWN = "unknown"


class Blame(NamedTuple):
    verdict: Verdict
    cards: tuple[str, ...] = ()
    reason: str = ""
    escalate: str | None = None
    together: tuple[str, ...] = ()  # for `sibling`, the open cards whose changes passed together


class UndeclaredWrite(NamedTuple):
    """A generated or storage file that changed during a check whose `writes` do not allow that."""

    path: str
    what: str


class TestCounts(NamedTuple):
    passed: int
    failed: int
    skipped: int
    total: int

    def __str__(self) -> str:
        counts = {"passed": self.passed, "failed": self.failed, "skipped": self.skipped}
        return ", ".join(f"{number} {word}" for word, number in counts.items() if number) or "no test"


class Since(StrEnum):
    """Says since when a test has failed."""

    EPIC = "epic"
    BEFORE = "before"  # it failed when the epic began
    FLAKY = "flaky"  # it then passed on the same files


class Failure(NamedTuple):
    """A test that failed, or an error of a type checker."""

    id: str
    message: str
    since: Since = Since.EPIC


class Outcome(NamedTuple):
    name: str
    label: str
    status: Status
    command: str
    reason: str = ""
    source: Source | None = None
    exit_code: int | None = None
    seconds: float | None = None
    log: str | None = None
    blame: Blame | None = None
    trespasses: tuple[UndeclaredWrite, ...] = ()  # the JSON fixes this name
    tests: TestCounts | None = None  # None: no test runner reported
    failures: tuple[Failure, ...] = ()  # at most MOST_FAILURES

    @property
    def ran_no_test(self) -> bool:
        """Says whether this is a pass that covers no file, since its test runner ran nothing."""
        return (
            self.status == Status.PASSED and self.tests is not None and self.tests.skipped == self.tests.total
        )


_WORST_FIRST = {
    Status.FAILED: Exit.FAILED,
    Status.TIMEOUT: Exit.TIMEOUT,
    Status.UNAVAILABLE: Exit.ENVIRONMENT,
    Status.STALE: Exit.INCOMPLETE,
}


def exit_for(outcomes: Iterable[Outcome]) -> Exit:
    """Returns the exit code of the worst outcome."""
    statuses = {outcome.status for outcome in outcomes}
    return next((code for status, code in _WORST_FIRST.items() if status in statuses), Exit.OK)


_SINCE = {
    Since.BEFORE: " (it failed before the epic began)",
    Since.FLAKY: " (flaky: it passed when tried again)",
}


def failure_lines(failures: Sequence[Failure]) -> list[str]:
    """Names the first few failures, each with the start of its message."""
    lines = []
    for failure in failures[:_SHOWN_FAILURES]:
        lines.append(failure.id[:300] + _SINCE.get(failure.since, ""))
        said = [line[:300] for line in failure.message.split("\n") if line.strip()]
        lines += (f"  {line}" for line in said[: 8 if len(failures) <= 3 else 2])
    return [*lines, "and more: the log has them all"] if len(failures) > _SHOWN_FAILURES else lines


def summary(outcome: Outcome) -> dict[str, object]:
    """Returns the part of an outcome that the event log keeps."""
    return {
        name: getattr(outcome, name)
        for name in ("name", "label", "status", "source", "seconds", "reason", "log", "tests")
    }

"""Defines what doctor reports, and the exit code that follows from it."""

from enum import StrEnum
from typing import NamedTuple

from epicgate.errors import Exit, GateError


class FindingStatus(StrEnum):
    OK = "ok"
    WARNING = "warning"
    ERROR = "error"


class Finding(NamedTuple):
    topic: str
    status: FindingStatus
    message: str
    next: str = ""


# An error on any other topic is the machine's, not the project's.
_EXITS = {"config": Exit.INVALID, "ignores": Exit.FAILED, "checks": Exit.FAILED}


def error_on(topic: str, error: GateError) -> Finding:
    return Finding(topic, FindingStatus.ERROR, error.message, error.next_step)


def exit_for(findings: list[Finding]) -> Exit:
    """Picks the exit code: a bad file before a missing tool, and that before a failure. Warnings give 0."""
    exits = {
        _EXITS.get(finding.topic, Exit.ENVIRONMENT)
        for finding in findings
        if finding.status is FindingStatus.ERROR
    }
    return next((exit for exit in (Exit.INVALID, Exit.ENVIRONMENT, Exit.FAILED) if exit in exits), Exit.OK)

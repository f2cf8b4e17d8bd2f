"""What doctor reports."""

from typing import NamedTuple

from epicgate.errors import Exit, GateError


class Finding(NamedTuple):
    topic: str
    status: str  # ok, warning or error
    message: str
    next: str = ""


# An error on any other topic is the machine's, not the project's.
_EXITS = {"config": Exit.INVALID, "ignores": Exit.FAILED}


def error_on(topic: str, error: GateError) -> Finding:
    return Finding(topic, "error", error.message, error.next_step)


def exit_for(findings: list[Finding]) -> Exit:
    """A bad file comes before a missing tool, and that before a failure. Warnings alone are no failure."""
    exits = {_EXITS.get(finding.topic, Exit.ENVIRONMENT) for finding in findings if finding.status == "error"}
    return next((exit for exit in (Exit.INVALID, Exit.ENVIRONMENT, Exit.FAILED) if exit in exits), Exit.OK)

"""Describes a failed check where its log is out of reach, as in CI."""

import os

from epicgate.checks import logs
from epicgate.checks.outcomes import Outcome
from epicgate.state.workspace import Workspace

LONGEST_COMMAND = 600


def headline(outcome: Outcome) -> str:
    reason = outcome.reason.partition("\n")[0]
    return f"{outcome.label}: {outcome.status}{f' ({reason})' if reason else ''}"


def failure_text(workspace: Workspace, outcome: Outcome) -> str:
    said = logs.failing_lines(os.path.join(workspace.repo.root, outcome.log)) if outcome.log else []
    return "\n".join(filter(None, [outcome.reason, f"$ {outcome.command[:LONGEST_COMMAND]}", *said]))

"""Reads what the text of a failed check needs from its log, since output code opens no file."""

import os

from epicgate.checks import logs
from epicgate.checks.outcomes import Outcome
from epicgate.output.checks import BAD, Excerpts
from epicgate.state.workspace import Workspace


def read_excerpts(workspace: Workspace, checks: list[Outcome]) -> Excerpts:
    paths = {check.log for check in checks if check.log and check.status in BAD}
    return {path: logs.failing_lines(os.path.join(workspace.repo.root, path)) for path in paths}

"""Turns what is known of each agent's set-up into doctor's findings."""

from collections.abc import Iterator

from epicgate.agents import diagnosis
from epicgate.setup.findings import Finding, FindingStatus
from epicgate.state.workspace import Workspace


def agent_findings(workspace: Workspace) -> Iterator[Finding]:
    for message, step in diagnosis.agent_findings(workspace):
        yield Finding("agents", FindingStatus.WARNING if step else FindingStatus.OK, message, step)

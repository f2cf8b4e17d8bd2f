"""Answers the alone command."""

import sys
from collections.abc import Sequence

from epicgate.api.answer import Answer
from epicgate.state.workspace import Workspace


class AloneAnswer(Answer):
    card: str | None
    mounted: bool  # the view lay at the repository's own path
    written: list[str]  # what the command made or changed there, other than ignored files
    kept_in: str | None  # the folder that holds those files
    warnings: list[str]


def alone(
    workspace: Workspace, *, card: str | None = None, without: Sequence[str] = (), command: Sequence[str]
) -> AloneAnswer:
    """Runs a command, with no shell, in a private view. The answer has the command's exit code."""
    from epicgate.gate.blame.alone import run_alone
    from epicgate.gate.blame.faults import fault_notices
    from epicgate.gate.narrow.run import scope_of

    chosen = scope_of(workspace, card, [], None).card
    stdout = sys.stderr.fileno() if workspace.as_json else None
    result = run_alone(workspace, chosen, [workspace.path(path) for path in without], command, stdout)
    return AloneAnswer(
        card=chosen.id if chosen else None,
        warnings=fault_notices(workspace, chosen.id) if chosen else [],
        **result._asdict(),
    )

from typing import Any

from epicgate.cli.spec import CARD, Flag, HelpGroup, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command(
    "alone",
    HelpGroup.WORKER,
    CARD,
    Flag("--without", "PATH", "Leave out the changes to this file or folder.", "src/feed.ts", repeats=True),
    Flag("--", "COMMAND", "The command and its arguments; no shell.", "pytest -x", required=True),
)
def alone(workspace: Workspace, **flags: Any) -> Reply:
    """Run any command without the other cards' edits.

    The command has your terminal, and its exit code is passed on. With no card it sees every change. What it
    writes never reaches the working tree: changed files are set aside in a folder that is named at the end.
    """
    from epicgate.api.alone import alone
    from epicgate.report.alone import alone_notes

    answer = alone(workspace, **flags)
    for note in alone_notes(answer):
        workspace.progress.note(note)
    return Reply(answer)

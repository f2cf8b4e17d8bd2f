from typing import Any

from epicgate.cli.spec import Flag, HelpGroup, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command(
    "dispatch",
    HelpGroup.COORDINATOR,
    Flag("--agent", "NAME", "The agent to start for each card: claude, codex or gemini.", "claude"),
    Flag("--command", "LINE", "A shell line to start instead. It reads the brief on its input.", "./worker"),
    Flag("--jobs", "N", "How many workers run at once. Default: 4.", "8", kind="integer"),
    Flag("--attempts", "N", "How many attempts each card gets. Default: 3.", "2", kind="integer"),
    Flag("--timeout", "SECONDS", "How long one attempt may take. Default: 3600.", "900", kind="seconds"),
    Flag("--plan", None, "Show the order and the exact lines, and start nothing."),
    Flag("--", "FLAGS", "The agent's own flags.", "--model opus"),
)
def dispatch(workspace: Workspace, **flags: Any) -> Reply:
    """Take the open cards to a seal, with a worker for each.

    It exits 0 only on a seal. After Ctrl-C, the same command goes on from there.
    """
    from epicgate.api.dispatch import dispatch
    from epicgate.report.dispatch import dispatch_plan_reply, dispatch_reply
    from epicgate.report.dispatch_board import with_board

    workspace.progress = with_board(workspace.progress)
    answer = dispatch(workspace, **flags)
    return dispatch_plan_reply(answer) if flags.get("plan") else dispatch_reply(workspace, answer)

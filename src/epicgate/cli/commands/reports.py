from typing import Any

from epicgate.cli.spec import Flag, HelpGroup, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command("audit", HelpGroup.COORDINATOR)
def audit(workspace: Workspace, **flags: Any) -> Reply:
    """Test what the epic claims, with evidence.

    Each claim holds, is broken or is unknown, going by git history, the event log and the disk. A broken
    claim is exit 1. With no epic open, this shows the last one as it stood when it finished.
    """
    from epicgate.api.reports import audit
    from epicgate.report.audit import audit_reply

    return audit_reply(audit(workspace, **flags))


@command(
    "report",
    HelpGroup.COORDINATOR,
    Flag("--html", "FILE", "Write one web page, with a timeline, instead.", "epic.html"),
)
def report(workspace: Workspace, **flags: Any) -> Reply:
    """Sum up the epic in Markdown, for a pull request.

    The boundary's steps, what was deferred or waived, escalations, restore proofs, the audit and the runs
    that sharing saved. With no epic open, this is about the last one.
    """
    from epicgate.api.reports import report

    answer = report(workspace, **flags)
    lines = [f"Wrote {answer.html}"] if answer.html else answer.markdown.split("\n")[:-1]
    return Reply(answer, lines, verbatim=True)

from epicgate.cli.spec import Flag, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command("audit")
def audit(workspace: Workspace) -> Reply:
    """Test what the epic claims, with evidence.

    Each claim holds, is broken or is unknown, going by git history, the event log and the disk. A broken
    claim is exit 1. With no epic open, this shows the last one as it stood when it finished.
    """
    from epicgate.gate.audit.run import audit
    from epicgate.report.audit import audit_reply

    return audit_reply(audit(workspace))


@command("report", Flag("--html", "FILE", "Write one web page, with a timeline, instead.", "epic.html"))
def report(workspace: Workspace, html: str | None) -> Reply:
    """Sum up the epic in Markdown, for a pull request.

    The boundary's steps, what was deferred or waived, escalations, restore proofs, the audit and the runs
    that sharing saved. With no epic open, this is about the last one.
    """
    from epicgate.overview.summary import summarise
    from epicgate.report import destination
    from epicgate.report.summary import report_reply

    summary = summarise(workspace)
    if html is not None:
        from epicgate.report.page import page

        destination.write(destination.prepare(workspace, "--html", html), page(summary))
    return report_reply(summary, html)

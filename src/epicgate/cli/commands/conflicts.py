from typing import Any

from epicgate.cli.spec import CARD, PATHS, Flag, HelpGroup, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command(
    "escalate",
    HelpGroup.MAIN,
    CARD,
    Flag("--against", "ID", "The other card.", "schema", required=True),
    PATHS._replace(help="A contested file. Default: those that both cards own."),
    Flag("--quote", "TEXT", "Your card's decision, word for word.", "Dates are UTC."),
    Flag("--against-quote", "TEXT", "The other card's decision, word for word.", "Keep local time."),
    Flag("--ours", "REV_OR_FILE", "Your version, if epicgate has not seen it.", "/tmp/mine.ts"),
    Flag("--theirs", "REV_OR_FILE", "The other card's version.", "HEAD~1"),
)
def escalate(workspace: Workspace, **flags: Any) -> Reply:
    """Report a conflict between two cards as four facts.

    Both cards become blocked, each version is pinned, and no file changes. With no quote given, a card's
    Decision section is used, or else its whole body.
    """
    from epicgate.api.conflicts import escalate
    from epicgate.report.escalations import escalation_reply

    return escalation_reply(workspace, escalate(workspace, **flags))


@command(
    "resolve",
    HelpGroup.COORDINATOR,
    Flag("ESCALATION", "ESCALATION", "Its id.", "E1"),
    Flag("--keep", "CARD", "The card whose decision stands.", "parser", required=True),
    Flag("--reason", "TEXT", "Why.", "storage is in UTC", required=True),
)
def resolve(workspace: Workspace, **flags: Any) -> Reply:
    """Rule on an escalation.

    The kept card gets the contested paths. Both go on once the other has been amended or dropped.
    """
    from epicgate.api.conflicts import resolve
    from epicgate.report.escalations import ruling_reply

    return ruling_reply(workspace, resolve(workspace, **flags))


@command(
    "restore",
    HelpGroup.WORKER,
    PATHS,
    Flag("--source", "REV", "A commit, a snapshot or a blob.", "HEAD~2"),
    Flag("--copy", "FILE", "A preserved copy of the file.", "/tmp/feed.ts"),
    Flag("--check", None, "Only prove; change nothing."),
    Flag("--forget", None, "Let a restored file differ from now on."),
    Flag("--reason", "TEXT", "Why it is forgotten.", "card feed rewrote it"),
)
def restore(workspace: Workspace, **flags: Any) -> Reply:
    """Put back the exact file, and prove it.

    What it replaces is saved first. The boundary checks every proof again, and fails if the file has changed.
    """
    from epicgate.api.restores import restore
    from epicgate.report.restores import forgotten_reply, restore_reply

    answer = restore(workspace, **flags)
    if "forget" in flags:
        return forgotten_reply(answer)
    return restore_reply(workspace, answer, "Checked" if "check" in flags else "Restored")

from typing import Any

from epicgate.cli.spec import Flag, HelpGroup, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command("start", HelpGroup.COORDINATOR, Flag("NAME", "NAME", "What to call the epic.", "parsers"))
def start(workspace: Workspace, **flags: Any) -> Reply:
    """Open an epic: record the base, save the tree, install."""
    from epicgate.api.epics import start
    from epicgate.report.epics import started_reply

    return started_reply(workspace, start(workspace, **flags))


@command(
    "install",
    HelpGroup.COORDINATOR,
    Flag("--reason", "TEXT", "Why, for the audit.", "card feed adds zod", required=True),
    Flag("--add", "PACKAGE", "Add this with the project's package manager.", "zod", repeats=True),
    Flag("--dev", None, "With --add: it is for development only."),
    Flag("--manager", "NAME", "With --add: which one, if a folder has several.", "pnpm"),
    Flag("--card", "ID", "With --add: the card that needs it.", "feed"),
)
def install(workspace: Workspace, **flags: Any) -> Reply:
    """Install again, or add a package, between checks."""
    from epicgate.api.epics import install
    from epicgate.report.epics import installed_reply

    return installed_reply(install(workspace, **flags))


@command(
    "finish",
    HelpGroup.COORDINATOR,
    Flag("--waive", "CHECK", "Close over this deferred check, if all else passed.", "module", repeats=True),
    Flag("--abandon", None, "Close the epic as unvalidated. No file is changed."),
    Flag("--reason", "TEXT", "Why. It stays in the record.", "no CLI here"),
)
def finish(workspace: Workspace, **flags: Any) -> Reply:
    """Close the epic. Needs a sealed tree."""
    from epicgate.api.epics import finish
    from epicgate.report.epics import finished_reply

    return finished_reply(finish(workspace, **flags))


@command(
    "status",
    HelpGroup.COORDINATOR,
    Flag("--watch", None, "Keep the board on screen and up to date, until Ctrl-C."),
)
def status(workspace: Workspace, **flags: Any) -> Reply:
    """Show the cards, what is owed, and the next thing to do."""
    from epicgate.api.status import status
    from epicgate.report.status import status_reply

    if flags.pop("watch", False):
        from epicgate.report.watch import watch_status

        return watch_status(workspace)
    return status_reply(workspace, status(workspace, **flags))


@command(
    "log",
    HelpGroup.COORDINATOR,
    Flag("--card", "ID", "Only this card's events.", "parser"),
    Flag("--tag", "TAG", "Only events with this tag.", "git-concurrency-discipline"),
)
def log(workspace: Workspace, **flags: Any) -> Reply:
    """Show what happened, oldest first, refusals included."""
    from epicgate.api.epics import LogAnswer, stream_log
    from epicgate.report.epics import log_reply

    events, warnings = stream_log(workspace, **flags)
    return log_reply(LogAnswer(events=[], warnings=warnings), events)

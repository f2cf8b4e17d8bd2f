from epicgate.cli.spec import Flag, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command("start", Flag("NAME", "NAME", "What to call the epic.", "parsers"))
def start(workspace: Workspace, name: str) -> Reply:
    """Open an epic: record the base, save the tree, install."""
    from epicgate.epic import installs, lifecycle
    from epicgate.report.epics import started_reply

    installable = installs.install_command(workspace)
    epic = lifecycle.start(workspace, name).epic
    return started_reply(
        workspace, epic, installs.install(workspace, "the epic's start") if installable else None
    )


@command("install", Flag("--reason", "TEXT", "Why, for the audit.", "card feed adds zod", required=True))
def install(workspace: Workspace, reason: str) -> Reply:
    """Run the install again, with no check running meanwhile."""
    from epicgate.epic import installs
    from epicgate.report.epics import installed_reply

    return installed_reply(installs.install(workspace, reason))


@command(
    "finish",
    Flag("--waive", "CHECK", "Close over this deferred check, if all else passed.", "module", repeats=True),
    Flag("--abandon", None, "Close the epic as unvalidated. No file is changed."),
    Flag("--reason", "TEXT", "Why. It stays in the record.", "no CLI here"),
)
def finish(workspace: Workspace, waive: list[str], abandon: bool, reason: str | None) -> Reply:
    """Close the epic. Needs a sealed tree."""
    from epicgate.gate.finish import finish
    from epicgate.report.epics import finished_reply

    return finished_reply(finish(workspace, waive, abandon, reason))


@command("status", Flag("--watch", None, "Keep the board on screen and up to date, until Ctrl-C."))
def status(workspace: Workspace, watch: bool) -> Reply:
    """Show the cards, what is owed, and the next thing to do."""
    from epicgate.overview.status import status
    from epicgate.report.status import status_reply

    if watch:
        from epicgate.report.watch import watch_status

        return watch_status(workspace)
    return status_reply(workspace, status(workspace))


@command(
    "log",
    Flag("--card", "ID", "Only this card's events.", "parser"),
    Flag("--tag", "TAG", "Only events with this tag.", "git-concurrency-discipline"),
)
def log(workspace: Workspace, card: str | None, tag: str | None) -> Reply:
    """Show what happened, oldest first, refusals included."""
    from epicgate.locks.overview import revealed, with_shared
    from epicgate.report.epics import log_reply

    events = revealed(workspace, workspace.events.read(card=card, tag=tag))
    return log_reply(events, []) if card or tag else log_reply(*with_shared(workspace, events))

from typing import Any

from epicgate.cli.spec import FORCE, Flag, HelpGroup, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command("waves", HelpGroup.COORDINATOR)
def waves(workspace: Workspace, **flags: Any) -> Reply:
    """Plan the open cards into waves that can run at once.

    No wave holds two cards that own one path or contend for one tool.
    """
    from epicgate.api.waves import waves
    from epicgate.report.waves import plan_reply

    return plan_reply(workspace, waves(workspace, **flags))


@command("brief", HelpGroup.COORDINATOR, Flag("CARD", "CARD", "The card's id.", "parser"))
def brief(workspace: Workspace, **flags: Any) -> Reply:
    """Print what to hand a card's worker.

    The card, its paths, its commands, what not to run, and the artifacts to read.
    """
    from epicgate.api.waves import brief

    answer = brief(workspace, **flags)
    return Reply(answer, answer.text.replace("\r\n", "\n").split("\n"), verbatim=True)


@command(
    "dump",
    HelpGroup.COORDINATOR,
    Flag("RESOURCE", "RESOURCE", "A name under [resources] in epic.toml.", "ghidra"),
    FORCE,
    Flag(
        "--wait",
        "SECONDS",
        "How long to wait for the lease. Default: the resource's timeout.",
        "60",
        kind="seconds",
    ),
)
def dump(workspace: Workspace, **flags: Any) -> Reply:
    """Run an exclusive tool once, for many cards to read.

    It does not run again until one of its inputs changes.
    """
    from epicgate.api.waves import dump
    from epicgate.report.waves import dump_reply

    return dump_reply(dump(workspace, **flags))

from epicgate.cli.spec import FORCE, Flag, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command("waves")
def waves(workspace: Workspace) -> Reply:
    """Plan the open cards into waves that can run at once.

    No wave holds two cards that own one path or contend for one tool.
    """
    from epicgate.epic.access import require_board
    from epicgate.epic.waves.plan import plan
    from epicgate.report.waves import plan_reply

    return plan_reply(workspace, plan(workspace, require_board(workspace)))


@command("brief", Flag("CARD", "CARD", "The card's id.", "parser"))
def brief(workspace: Workspace, card: str) -> Reply:
    """Print what to hand a card's worker.

    The card, its paths, its commands, what not to run, and the artifacts to read.
    """
    from epicgate.epic.access import require_board
    from epicgate.overview.brief import brief
    from epicgate.report.brief import brief_reply

    return brief_reply(brief(workspace, require_board(workspace), card))


@command(
    "dump",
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
def dump(workspace: Workspace, resource: str, force: bool, wait: float | None) -> Reply:
    """Run an exclusive tool once, for many cards to read.

    It does not run again until one of its inputs changes.
    """
    from epicgate.epic.waves.dump import dump
    from epicgate.report.waves import dump_reply

    return dump_reply(dump(workspace, resource, force, wait))

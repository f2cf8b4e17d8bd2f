"""Declares commit, repair and hold."""

from typing import Any

from epicgate.cli.spec import CARD, PATHS, WORKER, Flag, HelpGroup, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace

_WAIT = Flag("--wait", "SECONDS", "How long to wait for the index. Default: 100.", "30", kind="seconds")


@command(
    "commit",
    HelpGroup.WORKER,
    Flag("--message", "TEXT", "The commit message.", "Parse Atom feeds", required=True, short="-m"),
    CARD,
    WORKER,
    PATHS,
    _WAIT,
    Flag("--allow-split", None, "Commit what looks like part of a rename or folder move."),
)
def commit(workspace: Workspace, **flags: Any) -> Reply:
    """Commit exactly these paths, or the card's.

    What others have staged or edited stays as it is. The repository's hooks
    and signing apply, and a card's commit gets an Epic-Card trailer.
    """
    from epicgate.api.commits import commit
    from epicgate.report.commits import commit_reply

    return commit_reply(workspace, commit(workspace, **flags))


@command(
    "repair",
    HelpGroup.COORDINATOR,
    Flag("--state", None, "Set a damaged state aside and start an empty one."),
    _WAIT,
)
def repair(workspace: Workspace, **flags: Any) -> Reply:
    """Rebuild a damaged index from HEAD.

    It keeps the damaged one, touches no working file, and says what staging
    was lost. It also clears a stale index.lock. A sound index is left alone.
    """
    from epicgate.api.commits import repair
    from epicgate.report.commits import index_reply, state_reply

    answer = repair(workspace, **flags)
    return state_reply(workspace, answer) if "state" in flags else index_reply(answer)


@command(
    "hold",
    HelpGroup.COORDINATOR,
    Flag("--reason", "TEXT", "Why. Every refusal shows it.", "Rebasing onto main"),
    Flag("--lift", None, "End the hold."),
)
def hold(workspace: Workspace, **flags: Any) -> Reply:
    """Stop every commit and claim, or lift that hold."""
    from epicgate.api.commits import hold
    from epicgate.report.commits import hold_reply, lift_reply

    answer = hold(workspace, **flags)
    return lift_reply(answer) if "lift" in flags else hold_reply(workspace, answer)

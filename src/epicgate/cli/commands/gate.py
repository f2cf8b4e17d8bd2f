import os
from typing import Any

from epicgate.cli.spec import CARD, FORCE, PATHS, PLAN, Flag, HelpGroup, command
from epicgate.errors import GateError
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command(
    "narrow",
    HelpGroup.MAIN,
    CARD,
    PATHS,
    Flag("--base", "REF", "Also count what differs from this commit.", "main"),
    Flag("--check", "NAME", "Also run this check, whole.", "test", repeats=True),
    PLAN,
    Flag("--strict", None, "Exit 5 if a file matches no change type."),
    FORCE,
)
def narrow(workspace: Workspace, **flags: Any) -> Reply:
    """Run the smallest checks that prove your own change.

    The change is the paths given; or else the card's files that differ from when it was claimed; or else all
    that is not committed. Exit 0 never means that the epic is green: the boundary is still owed.
    """
    from epicgate.api.narrow import narrow
    from epicgate.report.narrow import narrow_reply, with_next_step

    answer = narrow(workspace, **flags)
    if "plan" in flags:
        return narrow_reply(workspace, answer, plan=True)
    valued = {name: flags.get(name, []) for name in ("card", "base", "check", "path")}
    again = [
        word
        for name, given in valued.items()
        for value in ([given] if isinstance(given, str) else given)
        for word in (f"--{name}", value)
    ]
    return with_next_step(workspace, narrow_reply(workspace, answer), answer, again)


@command(
    "boundary",
    HelpGroup.MAIN,
    Flag("--base", "REF", "Count what was touched since this commit. It only widens an epic.", "origin/main"),
    PLAN,
    FORCE,
    Flag("--early", None, "Run while cards are open. Never seals."),
    Flag("--keep-going", None, "Go on after a step fails."),
    Flag("--defer", "CHECK", "Leave this step out and owed; exits 5.", "module", repeats=True),
    Flag("--accept-rules", None, "Accept the changes made to its steps since the epic began."),
    Flag("--reason", "TEXT", "Why it is deferred, or why the rules changed.", "no CLI here"),
    Flag("--junit", "FILE", "Also write the result as JUnit XML.", "reports/boundary.xml"),
)
def boundary(workspace: Workspace, **flags: Any) -> Reply:
    """Run the full pass once, in order, and seal the tree.

    For the coordinator, when every card is closed. Steps that already passed on these bytes are not repeated.
    Under GitHub Actions, failures also become annotations and a step summary.
    """
    from epicgate.api.boundary import boundary
    from epicgate.report.boundary import boundary_reply

    if "plan" in flags or os.environ.get("GITHUB_ACTIONS") != "true":
        return boundary_reply(workspace, boundary(workspace, **flags), "plan" in flags)
    from epicgate.report import actions

    try:
        answer = boundary(workspace, **flags)
    except GateError as error:
        actions.publish_error(error)
        raise
    actions.publish(workspace, answer.detail)
    return boundary_reply(workspace, answer, plan=False)


@command("verify", HelpGroup.COORDINATOR)
def verify(workspace: Workspace, **flags: Any) -> Reply:
    """Exit 0 only if the tree as it is now is sealed."""
    from epicgate.api.boundary import verify
    from epicgate.report.boundary import verify_reply

    return verify_reply(workspace, verify(workspace, **flags))


@command("blame", HelpGroup.COORDINATOR, Flag("CHECK", "CHECK", "The check that fails.", "types"))
def blame(workspace: Workspace, **flags: Any) -> Reply:
    """Find the first card with which a check fails.

    Tries the cards' changes in private views. The working tree is not touched.
    """
    from epicgate.api.boundary import blame
    from epicgate.report.boundary import blame_reply

    return blame_reply(workspace, blame(workspace, **flags))

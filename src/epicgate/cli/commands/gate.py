from epicgate.cli.spec import CARD, FORCE, PATHS, PLAN, Flag, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command(
    "narrow",
    CARD,
    PATHS,
    Flag("--base", "REF", "Also count what differs from this commit.", "main"),
    PLAN,
    Flag("--strict", None, "Exit 5 if a file matches no change type."),
    FORCE,
)
def narrow(
    workspace: Workspace,
    card: str | None,
    path: list[str],
    base: str | None,
    plan: bool,
    strict: bool,
    force: bool,
) -> Reply:
    """Run the smallest checks that prove your own change.

    The change is the paths given; or else the card's files that differ from when it was claimed; or else all
    that is not committed. Exit 0 never means that the epic is green: the boundary is still owed.
    """
    from epicgate.gate.narrow import run as narrow
    from epicgate.report.narrow import narrow_reply

    scope = narrow.scope_of(workspace, card, path, base)
    return narrow_reply(
        workspace, narrow.narrow(workspace, scope, plan=plan, strict=strict, force=force), plan
    )


@command(
    "boundary",
    Flag("--base", "REF", "Count what was touched since this commit. It only widens an epic.", "origin/main"),
    PLAN,
    FORCE,
    Flag("--early", None, "Run while cards are open. Never seals."),
    Flag("--keep-going", None, "Go on after a step fails."),
    Flag("--defer", "CHECK", "Leave this step out and owed; exits 5.", "module", repeats=True),
    Flag("--reason", "TEXT", "Why it is deferred.", "no CLI here"),
    Flag("--junit", "FILE", "Also write the result as JUnit XML.", "reports/boundary.xml"),
)
def boundary(
    workspace: Workspace,
    base: str | None,
    plan: bool,
    force: bool,
    early: bool,
    keep_going: bool,
    defer: list[str],
    reason: str | None,
    junit: str | None,
) -> Reply:
    """Run the full pass once, in order, and seal the tree.

    For the coordinator, when every card is closed. Steps that already passed on these bytes are not repeated.
    Under GitHub Actions, failures also become annotations and a step summary.
    """
    from epicgate.gate.boundary import run as boundary
    from epicgate.gate.boundary.plan import BoundaryOptions
    from epicgate.report.boundary import boundary_reply
    from epicgate.report.ci import published

    options = BoundaryOptions(base, force, early, keep_going, tuple(defer), reason)
    run = boundary.plan_boundary if plan else boundary.boundary
    result = published(workspace, lambda: run(workspace, options), junit, plan)
    return boundary_reply(workspace, result, plan)


@command("verify")
def verify(workspace: Workspace) -> Reply:
    """Exit 0 only if the tree as it is now is sealed."""
    from epicgate.gate.seals import standing
    from epicgate.report.boundary import verify_reply

    return verify_reply(workspace, standing(workspace))


@command("blame", Flag("CHECK", "CHECK", "The check that fails.", "types"))
def blame(workspace: Workspace, check: str) -> Reply:
    """Find the first card with which a check fails.

    Bisects the cards' changes in private copies. The working tree is not touched.
    """
    from epicgate.gate.boundary.bisect import blame_check
    from epicgate.report.boundary import blame_reply

    return blame_reply(workspace, blame_check(workspace, check))

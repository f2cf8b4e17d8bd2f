"""commit, repair and hold."""

from epicgate.cli.spec import CARD, PATHS, WORKER, Flag, command
from epicgate.errors import Invalid
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace

_WAIT = Flag("--wait", "SECONDS", "How long to wait for the index. Default: 100.", "30", kind="seconds")


@command(
    "commit",
    Flag("--message", "TEXT", "The commit message.", "Parse Atom feeds", required=True, short="-m"),
    CARD,
    WORKER,
    PATHS,
    _WAIT,
    Flag("--allow-split", None, "Commit what looks like part of a rename or folder move."),
)
def commit(
    workspace: Workspace,
    message: str,
    card: str | None,
    worker: str | None,
    path: list[str],
    wait: float | None,
    allow_split: bool,
) -> Reply:
    """Commit exactly these paths, or the card's.

    What others have staged or edited stays as it is. The repository's hooks
    and signing apply, and a card's commit gets an Epic-Card trailer.
    """
    from epicgate.epic.access import chosen_card, open_board
    from epicgate.epic.commits.commit import commit_paths
    from epicgate.epic.commits.plan import CommitRequest
    from epicgate.report.commits import commit_reply

    # A variable left over from a finished epic must not stop a plain commit.
    card = chosen_card(workspace, card) if card or open_board(workspace) else None
    if not message.strip():
        raise Invalid("The commit message is empty.", "Say what changed: --message TEXT")
    if not path and not card:
        raise Invalid(
            "commit was given no paths and no card, and it never commits everything.",
            f"Name your files: {workspace.line('commit', '--message', message, '--path', 'FILE')}",
        )
    request = CommitRequest(
        message, card, worker, [workspace.path(typed) for typed in path], wait, allow_split
    )
    return commit_reply(workspace, commit_paths(workspace, request))


@command("repair", Flag("--state", None, "Set a damaged state aside and start an empty one."), _WAIT)
def repair(workspace: Workspace, state: bool, wait: float | None) -> Reply:
    """Rebuild a damaged index from HEAD.

    It keeps the damaged one, touches no working file, and says what staging
    was lost. It also clears a stale index.lock. A sound index is left alone.
    """
    from epicgate.epic.commits.repair import repair_index, set_state_aside
    from epicgate.report.commits import index_reply, state_reply

    if state:
        return state_reply(workspace, set_state_aside(workspace))
    return index_reply(*repair_index(workspace, wait))


@command(
    "hold",
    Flag("--reason", "TEXT", "Why. Every refusal shows it.", "Rebasing onto main"),
    Flag("--lift", None, "End the hold."),
)
def hold(workspace: Workspace, reason: str | None, lift: bool) -> Reply:
    """Stop every commit and claim, or lift that hold."""
    from epicgate.epic.lifecycle import lift_hold, place_hold
    from epicgate.report.commits import hold_reply, lift_reply

    if lift and reason is None:
        return lift_reply(lift_hold(workspace))
    if lift or not reason or not reason.strip():
        raise Invalid(
            "hold takes either a reason or --lift.",
            f"Run {workspace.line('hold', '--reason', 'TEXT')}, or {workspace.line('hold', '--lift')}",
        )
    place_hold(workspace, reason)
    return hold_reply(workspace, reason)

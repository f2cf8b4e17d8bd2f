"""Commits files, repairs the index, and holds commits and claims."""

from collections.abc import Sequence

from epicgate.api.answer import Answer
from epicgate.epic.access import chosen_card, open_board
from epicgate.errors import Invalid
from epicgate.state.workspace import Workspace


class CommitAnswer(Answer):
    commit: str
    files: list[str]
    card: str | None
    dirty: list[str]  # files that already differ from the commit
    warnings: list[str]
    hook_output: str


class RepairAnswer(Answer):
    repaired: bool
    notes: Sequence[str] = ()
    damage: str | None = None
    kept: str | None = None  # where the damaged index or state now is
    unstaged: dict[str, str | None] | None = None
    maybe_unstaged: Sequence[str] = ()


class HoldAnswer(Answer):
    hold: str | None
    lifted: str | None = None  # the reason of the hold that has ended


def commit(
    workspace: Workspace,
    *,
    message: str,
    card: str | None = None,
    worker: str | None = None,
    path: Sequence[str] = (),
    wait: float | None = None,
    allow_split: bool = False,
) -> CommitAnswer:
    """Commits exactly these paths, or the card's. What others have staged or edited stays as it is."""
    from epicgate.epic.commits.commit import commit_paths
    from epicgate.epic.commits.plan import CommitRequest
    from epicgate.gate.blame.faults import fault_notices
    from epicgate.gate.narrow.news import import_notices

    # A variable left over from a finished epic must not stop a plain commit.
    card = chosen_card(workspace, card) if card or open_board(workspace) else None
    if not message.strip():
        raise Invalid("The commit message is empty.", "Say what changed: --message TEXT")
    if not path and not card:
        raise Invalid(
            "commit was given no paths and no card, and it never commits everything.",
            f"Name your files: {workspace.line('commit', '--message', message, '--path', 'FILE')}",
        )
    request = CommitRequest(message, card, worker, list(map(workspace.path, path)), wait, allow_split)
    made = commit_paths(workspace, request)
    if card and (board := open_board(workspace)):
        made.warnings.extend(import_notices(workspace, board, board.card(card)))
        made.warnings.extend(fault_notices(workspace, card))
    return CommitAnswer(**made._asdict())


def repair(workspace: Workspace, *, state: bool = False, wait: float | None = None) -> RepairAnswer:
    """Rebuilds a damaged index from HEAD, or with `state` sets a damaged state aside."""
    from epicgate.epic.commits.repair import repair_index, set_state_aside

    of_index = ("damage", "unstaged", "maybe_unstaged")
    if state:
        return RepairAnswer(repaired=True, kept=set_state_aside(workspace), absent=("notes", *of_index))
    rebuilt, notes = repair_index(workspace, wait)
    if rebuilt is None:
        return RepairAnswer(repaired=False, notes=notes, absent=("kept", *of_index))
    return RepairAnswer(repaired=True, notes=notes, **rebuilt._asdict())


def hold(workspace: Workspace, *, reason: str | None = None, lift: bool = False) -> HoldAnswer:
    """Stops every commit and claim, or lifts that hold."""
    from epicgate.epic.lifecycle import lift_hold, place_hold

    if lift and reason is None:
        return HoldAnswer(hold=None, lifted=lift_hold(workspace))
    if lift or not reason or not reason.strip():
        raise Invalid(
            "hold takes either a reason or --lift.",
            f"Run {workspace.line('hold', '--reason', 'TEXT')}, or {workspace.line('hold', '--lift')}",
        )
    place_hold(workspace, reason)
    return HoldAnswer(hold=reason, absent=("lifted",))

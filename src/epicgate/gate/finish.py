"""Closes an epic on a seal, or says in its record what it closed without."""

from typing import NamedTuple

from epicgate.checks.warm import end_warm_checkers
from epicgate.epic import lifecycle
from epicgate.epic.access import boundary_is_running, require_board
from epicgate.epic.moves import follow_moves
from epicgate.epic.work import history_of, save_work
from epicgate.errors import Incomplete, Invalid, Refused
from epicgate.gate.audit.run import examine, record_audit
from epicgate.gate.boundary.blockers import require_sealable
from epicgate.gate.boundary.run import refuse_open_cards
from epicgate.gate.prune import UNSHIPPED, prune
from epicgate.gate.seals import SealStatus, TreeVerdict, standing
from epicgate.gate.selection import known_checks
from epicgate.history.proofs import release_all
from epicgate.history.work import History
from epicgate.state.records import HOLDING, Epic, EpicOutcome
from epicgate.state.workspace import Workspace
from epicgate.tree.content import blob_of
from epicgate.wording import some


class FinishedEpic(NamedTuple):
    epic: Epic
    outcome: str
    waived: list[str]
    standing: SealStatus | None
    broken: list[str]  # the audit's claims


def finish(workspace: Workspace, waive: list[str], abandon: bool, reason: str | None) -> FinishedEpic:
    board = require_board(workspace)
    if waive and abandon:
        raise Invalid("--waive and --abandon are different endings.", "Use one of them.")
    if waive and not (reason and reason.strip()):
        raise Invalid("--waive needs a reason.", "Add: --reason 'why it cannot run here'")
    scan, now = workspace.scanner.scan(), None
    if abandon:
        for card in board.cards(*HOLDING):
            save_work(workspace, board, card, scan.content, "epic abandoned")
    else:
        known_checks(workspace.config, waive)
        require_sealable(workspace, scan)
        now = standing(workspace, scan)
    outcome = (
        EpicOutcome.ABANDONED if now is None else EpicOutcome.SEALED if now.sealed else EpicOutcome.WAIVED
    )
    waived = now.last.deferred if now and now.last else []
    audited = examine(workspace, board, scan)
    if now:  # again, since the audit takes a while, and nothing can be recovered once the epic has ended
        require_sealable(workspace, workspace.scanner.scan())
    needed = _needed_to_ship(history_of(workspace, scan.content), now.uncommitted) if now else []
    with workspace.db.transaction():
        if boundary_is_running(workspace):
            raise Refused("The boundary is running.", "Wait for it to end, then finish.")
        if now:
            if not now.sealed:
                _require_waivers(workspace, now, waive)
            refuse_open_cards(workspace, f"To give the epic up: {workspace.line('finish', '--abandon')}")
        record_audit(workspace, audited)
        if needed:
            workspace.events.record(UNSHIPPED, "Edits of files with several authors are kept", blobs=needed)
        lifecycle.end(workspace, require_board(workspace).epic, outcome, reason, waived)
        release_all(workspace)
    end_warm_checkers(workspace)
    prune(workspace)
    return FinishedEpic(board.epic, outcome, waived, now, audited.broken)


def _needed_to_ship(history: History, uncommitted: list[str]) -> list[str]:
    """Returns the blobs of each version of the files that ship will have to divide line by line."""
    moved = follow_moves(history, uncommitted)
    drafts, needed = set(history.drafts()), list[str]()
    for path in history.versions([*uncommitted, *moved]):
        changes = history.changes(path)
        if path in drafts or len({each.likeliest for each in changes}) > 1:
            needed += (blob_of(each.entry) for each in changes if each.entry)
    return needed


def _require_waivers(workspace: Workspace, now: SealStatus, waive: list[str]) -> None:
    fields: dict[str, object] = {"sealed": False, "deferred": now.deferred}
    abandon = f"To close it as unvalidated: {workspace.line('finish', '--abandon')}"
    if now.last is None or now.last.verdict != TreeVerdict.DEFERRED:
        why = "the last boundary on it failed" if now.last else "no boundary has passed on it as it is now"
        raise Incomplete(
            f"The tree is not sealed: {now.withdrawn or why}.",
            f"Run: {workspace.line('boundary')}\n  {abandon}",
            fields=fields,
        )
    if deferred := [name for name in now.last.deferred if name not in waive]:
        flags = [word for name in now.last.deferred for word in ("--waive", name)]
        raise Incomplete(
            f"The tree is not sealed: {some(deferred)} is still owed.",
            f"Run {workspace.line('boundary')} where that can run, or close over it: "
            f"{workspace.line('finish', *flags, '--reason', 'TEXT')}",
            fields=fields,
        )

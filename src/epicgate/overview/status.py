"""This module says where the epic stands, and what to do next."""

from typing import NamedTuple

from epicgate.checks.receipts import Receipts, Run
from epicgate.epic.access import boundary_is_running, chosen_card, open_board, settle_hint
from epicgate.epic.losses.find import find_losses
from epicgate.epic.losses.judge import Loss, LossKind
from epicgate.epic.records import (
    DISPATCH_LOCK,
    DISPATCH_WORKER,
    OPEN,
    Card,
    CardStatus,
    Epic,
    Escalation,
    hold_reason,
)
from epicgate.errors import some
from epicgate.gate.blame.faults import Fault, FaultStore
from epicgate.gate.change import uncommitted
from epicgate.gate.narrow.news import import_notices
from epicgate.gate.seals import SealStatus, TreeVerdict, standing
from epicgate.locks.model import Overview
from epicgate.locks.overview import overview
from epicgate.overview.activity import Activity, activities
from epicgate.state.events import Event
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import is_held
from epicgate.tree.content import content_at, differing


class EpicOverview(NamedTuple):
    """Holds all that the status command shows."""

    epic: Epic | None
    cards: list[Card]
    escalations: list[Escalation]
    standing: SealStatus
    unowned: list[str]
    running: list[Run]
    boundary_running: bool
    hold: str | None
    locks: Overview
    incidents: list[Event]
    faults: list[Fault]
    losses: list[Loss]
    activity: dict[str, Activity]
    news: list[str]  # for the worker who asks
    next: str = ""


def status(workspace: Workspace) -> EpicOverview:
    """Gathers the present state of this worktree, with or without an open epic."""
    board, scan = open_board(workspace), workspace.scanner.scan()
    cards = board.cards() if board else []
    if board:
        changed = set(differing(content_at(workspace.repo, board.epic.snapshot), scan.content))
    else:
        changed = set(uncommitted(workspace, scan))
    activity = activities(workspace, board, cards, changed) if board else {}
    mine = board.find(chosen_card(workspace, None) or "") if board else None
    for globs in (
        workspace.config.written,
        *([board.shared] if board else []),
        *(c.globs for c in cards if c.began and c.status != CardStatus.DROPPED),
    ):
        changed.difference_update(globs.select(changed) if changed else ())
    incidents = workspace.events.read(epic=board.epic.id if board else None, kind="incident")
    found = EpicOverview(
        board.epic if board else None,
        cards,
        board.escalations(unsettled=True) if board else [],
        standing(workspace, scan),
        sorted(changed),
        Receipts(workspace).running(),
        boundary_is_running(workspace),
        hold_reason(workspace.db, workspace.repo.worktree),
        overview(workspace),
        incidents[-3:],
        FaultStore(workspace).standing(scan.content),
        find_losses(workspace, board, scan.content) if board else [],
        activity,
        import_notices(workspace, board, mine, scan.content) if board and mine else [],
    )
    return found._replace(next=_next_step(workspace, found))


def _next_step(workspace: Workspace, now: EpicOverview) -> str:
    line = workspace.line
    if workspace.config_source is None:
        return f"write epic.toml: {line('init')}"
    if now.hold:
        return f"when the cause is mended: {line('hold', '--lift')}"
    if now.boundary_running:
        return "wait for the boundary, and edit nothing"
    for escalation in now.escalations:
        return settle_hint(workspace, escalation.id, escalation.cards, escalation.loser)
    for loss in now.losses:
        if loss.kind == LossKind.LOST:
            return line("card.recover", loss.card)
    # A dispatched worker who asks is still told to close its card.
    dispatching = is_held(workspace.state.peek(DISPATCH_LOCK))
    if dispatching and not chosen_card(workspace, None):
        return "wait for the dispatch that is running"
    if waiting := [card for card in now.cards if card.status in OPEN]:
        done = {card.id for card in now.cards if card.status == CardStatus.DONE}
        active = [card for card in waiting if card.status == CardStatus.ACTIVE]
        if not dispatching and (left := [card.id for card in active if card.worker == DISPATCH_WORKER]):
            return f"no worker is at {some(left)}, since the dispatch has ended: run it again"
        if active:
            active.sort(key=lambda card: card.id != chosen_card(workspace, None))
            return f"when its worker has finished: {line('card.done', active[0].id)}"
        ready = [card for card in waiting if done.issuperset(card.after)]
        return line("card.claim", ready[0].id) if ready else f"no card can start; see why: {line('waves')}"
    last = now.standing.last
    if now.standing.sealed:
        commit = f"commit what is sealed ({line('commit', '-m', 'TEXT', '--path', workspace.typed(''))})"
        steps = [commit] * bool(now.standing.uncommitted) + [line("finish")] * bool(now.epic)
        return ", then ".join(steps) or "nothing: the tree is sealed and committed"
    if now.epic and last and last.verdict == TreeVerdict.DEFERRED:
        flags = [word for name in last.deferred for word in ("--waive", name)]
        return f"{line('boundary')} where it all can run, or {line('finish', *flags, '--reason', 'TEXT')}"
    if now.epic and not now.cards and not now.unowned:
        return line("card.add", "ID", "--owns", "PATH", "--body", "TEXT")
    return (
        f"mend what failed, then: {line('boundary')}"
        if last and last.verdict == TreeVerdict.FAILED
        else line("boundary")
    )

"""Declares status, which says where the epic stands and what to do next."""

import os
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from epicgate.checks.receipts import Receipts, Run
from epicgate.commands.answer import Answer
from epicgate.commands.locks import held_until
from epicgate.epic.access import boundary_is_running, chosen_card, open_board, settle_hint
from epicgate.epic.losses import Loss, describe, draft_warnings, losses_in, recover_line
from epicgate.gate.automatic import retire_committed
from epicgate.gate.blame.faults import Fault, FaultStore, notice_of
from epicgate.gate.change import uncommitted
from epicgate.gate.deferred import Deferred
from epicgate.gate.judge.consent import stuck_notices
from epicgate.gate.narrow.news import import_notices
from epicgate.gate.seals import SealStatus, TreeVerdict, standing
from epicgate.history.work import History
from epicgate.locks.model import Lease, Waiter
from epicgate.locks.overview import overview
from epicgate.output.seals import standing_lines
from epicgate.output.text import (
    Cell,
    Line,
    Spelling,
    Styled,
    ago,
    capped,
    dim,
    heading,
    next_line,
    table,
    warnings,
)
from epicgate.output.text import status as coloured
from epicgate.state.events import Event
from epicgate.state.records import (
    DISPATCH_LOCK,
    DISPATCH_WORKER,
    OPEN,
    Board,
    Card,
    CardStatus,
    Epic,
    Escalation,
    hold_reason,
)
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import is_held
from epicgate.tree.content import differing
from epicgate.wording import count, some

_MOST_URGENT_FIRST = (
    CardStatus.BLOCKED,
    CardStatus.ACTIVE,
    CardStatus.TODO,
    CardStatus.DONE,
    CardStatus.DROPPED,
)
# The events that are left out of `last` name a card, but are not its worker's doing.
_TIMES = """
SELECT card, min(at) AS added, max(at) FILTER (WHERE kind = 'card.claim') AS claimed,
    max(at) FILTER (WHERE kind NOT IN ('card.amend', 'card.unblock', 'blame.fault')) AS last,
    max(id) FILTER (WHERE kind = 'dispatch.attempt') AS attempt
FROM events WHERE epic = ? AND card IS NOT NULL GROUP BY card
"""


class TimedCard(Card):
    """A card with its times, in seconds since 1970."""

    added_at: float
    claimed_at: float | None
    last_activity_at: float


class StatusAnswer(Answer):
    epic: Epic | None
    cards: list[TimedCard]
    escalations: list[Escalation]
    sealed: bool
    deferred: list[Deferred]
    uncommitted: list[str]
    edited: list[str]  # since the last seal
    unowned: list[str]
    unmerged: list[str]  # the files in which git has an unresolved conflict
    running: list[Run]
    boundary_running: bool
    hold: str | None
    locks: list[Lease]
    waiting: list[Waiter]
    notices: list[str]
    incidents: list[Event]
    faults: list[Fault]
    losses: list[Loss]
    warnings: list[str]  # news for the worker who asks, and the cards that are stuck
    next: str = ""
    _seal: SealStatus
    _loss_warnings: list[str]

    def render(self, spell: Spelling) -> list[Line]:
        tally = Counter(card.status for card in self.cards)
        counts = ", ".join(f"{tally[name]} {name}" for name in _MOST_URGENT_FIRST if tally[name])
        lines: list[Line] = [heading("No epic is open.")]
        if self.epic:
            lines = [[heading(f"Epic '{self.epic.name}': "), counts or "no cards"]]
        if self.hold:
            lines.append(Styled(f"On hold: {self.hold}", "bold red"))
        # The quietest first, so that a stalled card is not among the rows that are cut.
        cards = sorted(self.cards, key=lambda c: (_MOST_URGENT_FIRST.index(c.status), c.last_activity_at))
        lines += capped(table(list(map(_card_row, cards))))
        for each in self.escalations:
            about = f"({each.status}): {' and '.join(each.cards)}, over {some(each.files, 2)}"
            lines.append([heading(f"Escalation {each.id} "), about])
            lines += each.decision_lines.splitlines()[1:]
        if self.boundary_running:
            lines.append(Styled("The boundary is running.", "cyan"))
        running: list[list[Cell]] = [
            [run.name, f"{time.time() - run.started_at:.0f} s", f"for {run.card or run.purpose}"]
            for run in self.running
        ]
        locks: list[list[Cell]] = [[lock.resource, lock.owner, held_until(lock)] for lock in self.locks]
        for title, rows in (("Running:", running), ("Locks:", locks)):
            lines += [heading(title), *capped(table(rows), 6)] if rows else []
        if self.waiting:
            lines.append(f"  {count(len(self.waiting), 'request')} waiting; see: {spell.line('lock.list')}")
        lines += warnings([*self.notices, *(event.message for event in self.incidents)])
        lines += warnings([*map(notice_of, self.faults), *self.warnings])
        lines += capped(warnings(self._loss_warnings))
        if self.unowned:
            lines.append([heading("Changed, and owned by no card: "), some(self.unowned)])
        return [*lines, *standing_lines(spell, self._seal), next_line(self.next)]


def status(workspace: Workspace) -> StatusAnswer:
    """Show the cards, the locks, the deferred checks, and the next thing to do."""
    retire_committed(workspace)
    board, scan = open_board(workspace), workspace.scanner.scan()
    cards = board.cards() if board else []
    if history := board and History(workspace, board, scan.content):
        changed = set(differing(history.start, scan.content))
    else:
        changed = set(uncommitted(workspace, scan))
    timed = list(_with_times(workspace, board, cards, changed)) if board else []
    mine = board.find(chosen_card(workspace, None) or "") if board else None
    for globs in (
        workspace.config.written,
        *([board.shared] if board else []),
        *(c.globs for c in cards if c.began and c.status != CardStatus.DROPPED),
    ):
        changed.difference_update(globs.select(changed) if changed else ())
    if history and changed:
        changed = set(history.unclaimed(changed))
    incidents = workspace.events.read(epic=board.epic.id if board else None, kind="incident")
    seal = standing(workspace, scan)
    losses = losses_in(history, cards) if history else []
    answer = StatusAnswer(
        epic=board.epic if board else None,
        cards=timed,
        escalations=board.escalations(unsettled=True) if board else [],
        sealed=seal.sealed,
        deferred=seal.deferred,
        uncommitted=seal.uncommitted,
        edited=seal.edited,
        unowned=sorted(changed),
        unmerged=[path for path, entry in scan.staged.items() if entry == "unmerged"],
        running=Receipts(workspace).running(),
        boundary_running=boundary_is_running(workspace),
        hold=hold_reason(workspace.db, workspace.repo.worktree),
        **overview(workspace)._asdict(),
        incidents=incidents[-3:],
        faults=FaultStore(workspace).standing(scan.content),
        losses=losses,
        warnings=[
            *(import_notices(workspace, board, mine, scan.content) if board and mine else []),
            *(stuck_notices(workspace, board) if board else []),
            *(draft_warnings(history) if history else []),
        ],
        _seal=seal,
        _loss_warnings=describe(workspace, losses),
    )
    answer.next = _next_step(workspace, answer)
    return answer


def _next_step(workspace: Workspace, now: StatusAnswer) -> str:
    line = workspace.line
    if workspace.config_source is None:
        return f"write epic.toml: {line('init')}"
    if now.unmerged:
        return f"resolve git's conflict in {some(now.unmerged)}, and mark each file with: git add"
    if now.hold:
        return f"when the cause is mended: {line('hold', '--lift')}"
    if now.boundary_running:
        return "wait for the boundary, and edit nothing"
    for escalation in now.escalations:
        return settle_hint(workspace, escalation.id, escalation.cards, escalation.loser)
    if recover := recover_line(workspace, now.losses):
        return recover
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
            if active[0].agent and not chosen_card(workspace, None):
                return f"wait for {active[0].id} to stop. If it is gone: {line('card.done', active[0].id)}"
            return f"when its worker has finished: {line('card.done', active[0].id)}"
        ready = [card for card in waiting if done.issuperset(card.after)]
        return line("card.claim", ready[0].id) if ready else f"no card can start; see why: {line('waves')}"
    last = now._seal.last
    if now.sealed:
        shipped = last and workspace.events.read(kind="ship", after=last.event)
        commit = f"commit what is sealed ({line('commit', '-m', 'TEXT', '--path', workspace.typed(''))})"
        steps = [line("ship") if now.epic else commit] if now.uncommitted and not shipped else []
        if now.epic:
            steps.append(line("finish"))
        if not steps and shipped:
            return f"nothing, or for a pull request: {line('ship', '--pr')}"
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


def _with_times(
    workspace: Workspace, board: Board, cards: list[Card], changed: Collection[str]
) -> Iterator[TimedCard]:
    """Adds each card's times. Commands count as activity, as do edits to `changed` and a worker's output."""
    rows = {row["card"]: row for row in workspace.db.rows(_TIMES, board.epic.id)}
    no_events: dict[str, Any] = {
        "added": board.epic.started_at,
        "claimed": None,
        "last": None,
        "attempt": None,
    }
    for card in cards:
        row = rows.get(card.id, no_events)
        times = [row["last"] or row["added"]]
        if card.working:
            files = [workspace.repo.absolute(path) for path in card.globs.select(changed)]
            for file in (*files, *_worker_log(workspace, row["attempt"])):
                with suppress(OSError):
                    times.append(os.lstat(file).st_ctime)
        timed = TimedCard(*card)
        timed.added_at, timed.claimed_at, timed.last_activity_at = row["added"], row["claimed"], max(times)
        yield timed


def _worker_log(workspace: Workspace, attempt: int | None) -> list[str]:
    sql = "SELECT json_extract(data, '$.log') FROM events WHERE id = ?"
    return [row[0] for row in workspace.db.rows(sql, attempt)] if attempt else []


def _card_row(card: TimedCard) -> list[Cell]:
    age = f"claimed {ago(card.claimed_at)}" if card.claimed_at else f"added {ago(card.added_at)}"
    last = f"last active {ago(card.last_activity_at)}" if card.claimed_at else ""
    return [
        card.id,
        coloured(card.status),
        card.worker or "-",
        card.title if card.agent else some(card.owns, 3),
        dim(age),
        dim(last),
    ]

"""Keeps workers and pre-dumps running until nothing more can start."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, nullcontext
from functools import partial
from threading import Event
from typing import Any, TypeVar

from epicgate.agents.launch import Launch
from epicgate.checks import logs
from epicgate.dispatch import attempts, launcher, worker
from epicgate.dispatch.attempts import AttemptHistory, AttemptReport, BoardProgress, Ending
from epicgate.dispatch.brief import brief
from epicgate.dispatch.launcher import Assignment, DispatchOptions
from epicgate.dispatch.lending import LentFiles
from epicgate.dispatch.schedule import Moves, next_moves
from epicgate.dispatch.situation import Scheduler
from epicgate.epic import claims
from epicgate.epic.access import require_board
from epicgate.epic.waves.dump import dump
from epicgate.errors import GateError, Refused
from epicgate.state.records import DISPATCH_WORKER, Board, Card, CardStatus
from epicgate.state.workspace import Workspace

_LOOK_SECONDS = 1.0  # how soon a card that the coordinator adds or unblocks is seen

T = TypeVar("T")


class Crew:
    """Starts what the schedule allows. Leaving its block stops every worker, and waits for them."""

    def __init__(
        self, workspace: Workspace, options: DispatchOptions, scheduler: Scheduler, keep: int
    ) -> None:
        self._workspace, self._options, self._scheduler, self._keep = workspace, options, scheduler, keep
        self._pool = ThreadPoolExecutor(options.jobs + len(workspace.config.resources))
        self._workers: dict[str, Future[AttemptReport]] = {}
        self._shifts: dict[str, worker.Shift] = {}
        self._dumps: dict[str, Future[object]] = {}
        self.warnings: dict[str, Sequence[str]] = {}  # of each card's last closing
        self._stops: list[Event] = []
        self._failed_dumps: dict[str, str] = {}
        self._unread_dumps: set[str] = set()  # made since a worker last started
        self._lent = LentFiles(workspace)

    def __enter__(self) -> "Crew":
        return self

    def __exit__(self, *_: object) -> None:
        for stop in self._stops:
            stop.set()
        self._pool.shutdown()
        self._lent.take_back()

    def equip(self, card_id: str = "", prompt: str = "") -> Launch:
        """Returns the card's launch, with its files written. It raises if no worker could be started."""
        launch = launcher.launch_for(self._workspace, self._options, card_id, prompt)
        launcher.prepare(self._workspace, launch)
        self._lent.lend(launch.lent)
        return launch

    def work(self) -> dict[str, str]:
        """Returns once nothing runs and nothing can start, with the reason why each open card is left."""
        self.equip()  # before any claim, so that a lent file is no card's work
        while True:
            seen = self._workspace.events.newest()
            waiting = self._start_what_is_ready()
            futures: list[Future[Any]] = [*self._workers.values(), *self._dumps.values()]
            if not futures:
                self._lent.take_back()  # the boundary is not to see them
                return waiting
            while not wait(futures, _LOOK_SECONDS, FIRST_COMPLETED).done:
                if self._workspace.events.newest() != seen:
                    break
            self._collect()

    def _start_what_is_ready(self) -> dict[str, str]:
        board = require_board(self._workspace)
        for card_id in self._workers:
            if self._shifts[card_id].why_stop(board):
                self._shifts[card_id].dismissed.set()
        pasts = attempts.read_histories(self._workspace, board)
        refused: dict[str, str] = {}
        claimed: list[str] = []
        # Again after each refusal, since another card may take the place.
        while True:
            moves = self._moves(board, pasts, claimed, refused)
            if not moves.start:
                break
            for card in moves.start:
                try:
                    self._claim(board, card)
                    claimed.append(card.id)
                except Refused as refusal:
                    refused[card.id] = refusal.message
        # Only now, since a worker's first edit could make the dump stale that the next claim rests on.
        for card_id in claimed:
            self._start_worker(board, card_id, pasts.get(card_id, AttemptHistory()))
        for name in moves.dump:
            self._start_dump(name)
        if isinstance(progress := self._workspace.progress, BoardProgress):
            progress.cards = attempts.dispatched_cards(self._workspace, board, self._workers, moves.waiting)
        return moves.waiting

    def _moves(
        self, board: Board, pasts: dict[str, AttemptHistory], claimed: list[str], refused: dict[str, str]
    ) -> Moves:
        now = self._scheduler.situation(board, pasts, {*self._workers, *claimed})
        now = now._replace(excluded={**now.excluded, **refused}, dumping=set(self._dumps))
        moves = next_moves(now._replace(failed_dumps=self._failed_dumps))
        if claimed or moves.start or not (futile := self._unread_dumps.intersection(moves.dump)):
            return moves
        self._failed_dumps |= {
            name: f"the dump of {name} was stale as soon as it was made" for name in futile
        }
        return next_moves(now._replace(failed_dumps=self._failed_dumps))

    def _claim(self, board: Board, card: Card) -> None:
        if card.status != CardStatus.ACTIVE:  # else it is ours from an earlier attempt
            claims.claim(self._workspace, board, card.id, DISPATCH_WORKER, take_over=False)

    def _start_worker(self, board: Board, card_id: str, past: AttemptHistory) -> None:
        workspace, options, number = self._workspace, self._options, past.next_number
        body, rulings = board.card(card_id).body, worker.rulings_on(board, card_id)
        # A worker is allowed `epicgate`, even if dispatch was started through Invoke.
        with closing(Workspace(workspace.repo.root)) as at_root:
            at_root.config = workspace.config  # a card may be halfway through epic.toml
            told = Assignment(brief(at_root, board, card_id), number, options.attempts, past.reports, rulings)
        launch = self.equip(card_id, options.prompt(told))
        log = logs.new_log(workspace, f"worker-{card_id}", launcher.shell_line(launch))
        attempts.record_attempt(workspace, card_id, number, log)
        workspace.progress.note(
            f"{card_id}: attempt {number} of {options.attempts} began. Log: {logs.shown(workspace, log)}"
        )
        shift = self._shifts[card_id] = worker.Shift(
            card_id, launch, log, self._keep, Event(), workspace.config, body, rulings
        )
        self._workers[card_id] = self._in_thread(
            card_id, partial(worker.attempt, options=options, shift=shift)
        )
        self._unread_dumps.clear()

    def _start_dump(self, name: str) -> None:
        self._workspace.progress.note(f"The dump of {name} began.")
        self._unread_dumps.add(name)
        self._dumps[name] = self._in_thread(f"dump {name}", partial(dump, name=name, force=False, wait=None))

    def _in_thread(self, label: str, act: Callable[[Workspace], T]) -> Future[T]:
        """Gives `act` a workspace of its own, which reads epic.toml afresh and can be stopped alone."""

        def run() -> T:
            progress = self._workspace.progress
            shown = nullcontext() if isinstance(progress, BoardProgress) else progress.running(label)
            with closing(workspace), shown:
                return act(workspace)

        workspace = Workspace(self._workspace.repo.root)
        self._stops.append(workspace.stopping)
        return self._pool.submit(run)

    def _collect(self) -> None:
        note = self._workspace.progress.note
        for card_id in [name for name, future in self._workers.items() if future.done()]:
            report = self._workers.pop(card_id).result()
            attempts.record_ending(self._workspace, card_id, report)
            closed = report.ending == Ending.CLOSED
            self.warnings[card_id] = report.output if closed else ()
            kept = "" if closed else " Its work is kept."
            note("\n".join([f"{card_id}: {report.reason.rstrip('.:')}.{kept}", *report.output]))
        for name in [name for name, future in self._dumps.items() if future.done()]:
            try:
                self._dumps.pop(name).result()
                note(f"The dump of {name} is made.")
            except GateError as error:
                self._failed_dumps[name] = f"{error.message} {error.next_step}"
                note(error.message)

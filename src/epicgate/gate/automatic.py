"""Opens a card for an agent that edits without one, and ends cards and epics whose work is committed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from epicgate.epic import lifecycle
from epicgate.epic.access import boundary_is_running, open_board
from epicgate.epic.work import history_of, log_of, uncommitted_work
from epicgate.history.log import EDITS, Kind
from epicgate.history.texts import LARGEST_TEXT
from epicgate.history.work import History
from epicgate.state.records import Board, Card, CardStatus, EpicOutcome
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock
from epicgate.tree.content import Entry, blob_of
from epicgate.tree.history import made_here

if TYPE_CHECKING:
    from epicgate.epic.losses import Loss


def open_card(workspace: Workspace, agent: str, program: str, title: str) -> None:
    """Makes the agent's card, or opens it again, and starts an epic if none is open."""
    with _turn(workspace):
        board = open_board(workspace)
        over = _retire(workspace, board) if board and _head_has_moved(workspace, board) else set()
        board, _ = lifecycle.ensure_board(workspace, automatic=True)
        with workspace.db.transaction():
            card = next((each for each in board.cards() if each.agent == agent), None)
            if card is None:
                card_id = next(
                    f"{program}-{n}" for n in range(1, 1 << 30) if not board.find(f"{program}-{n}")
                )
                card = Card(card_id, title or card_id, agent=agent, began=board.epic.snapshot)
                workspace.events.record("card.add", card.title, card.id, owns=())
            elif card.status in (CardStatus.ACTIVE, CardStatus.BLOCKED):
                return
            elif card.id in over:  # all that the old title described is committed
                card = card._replace(title=title or card.title)
            event = workspace.events.record(
                "card.claim", f"{program} edits", card.id, worker=None, owns=card.owns
            )
            log_of(board).begin(Kind.CLAIM, card.id, ended=True, event=event)
            board.save(card._replace(status=CardStatus.ACTIVE, claimed=event, undone=None))


def retire_committed(workspace: Workspace) -> None:
    """Closes each automatic card that has nothing left to commit, and an automatic epic once all have."""
    board = open_board(workspace) if workspace.db.exists() else None
    if board and any(card.agent for card in board.cards()):
        with _turn(workspace):
            if board := open_board(workspace):
                _retire(workspace, board)


def true_losses(history: History, cards: list[Card]) -> "list[Loss]":
    """Returns the cards' losses, less the automatic cards' work that was committed on another branch."""
    from epicgate.epic.losses import losses_in

    return [
        each for each in losses_in(history, cards) if not _left_on_a_branch(history, each.card, each.path)
    ]


def _head_has_moved(workspace: Workspace, board: Board) -> bool:
    """Until it has, no card can have come to be over since its agent stopped."""
    reflog = os.path.join(workspace.repo.git_dir, "logs", "HEAD")
    touched = os.path.exists(reflog) and os.path.getmtime(reflog) > board.epic.started_at
    return touched or workspace.repo.head() != board.epic.base


def _retire(workspace: Workspace, board: Board) -> set[str]:
    """Returns the ids of the cards that are over."""
    cards = board.cards()
    if boundary_is_running(workspace) or not any(card.agent for card in cards):
        return set()
    newest = _last_steps(board, cards)
    history = history_of(workspace)
    # Work that was wiped leaves nothing to commit either, but it must be recovered or forgotten.
    lost = {loss.card for loss in true_losses(history, cards)}
    unfinished = lost | {card.id for card in uncommitted_work(history)}
    with workspace.db.transaction():
        cards = board.cards()
        steady = {card for card, step in _last_steps(board, cards).items() if step == newest.get(card)}
        over = [card for card in cards if card.agent and card.id in steady - unfinished]
        for card in (card for card in over if card.status == CardStatus.ACTIVE):
            event = workspace.events.record(
                "card.done", "it has nothing left to commit", card.id, snapshot=card.latest
            )
            board.save(card._replace(status=CardStatus.DONE, closed=event))
        if ends := board.epic.automatic and len(over) == len(cards):
            from epicgate.gate.seals import standing

            outcome = EpicOutcome.SEALED if standing(workspace).sealed else EpicOutcome.COMMITTED
            lifecycle.end(workspace, board.epic, outcome, None, [])
    if ends:
        from epicgate.gate.prune import prune

        prune(workspace)
    return {card.id for card in over}


def _left_on_a_branch(history: History, card_id: str, path: str) -> bool:
    """Forgets an automatic card's loss if its lines were committed here before HEAD moved elsewhere."""
    card, repo = history.board.card(card_id), history.workspace.repo
    commits = made_here(repo) if card.agent else set()
    own, seen = [], set()
    for each in history.versions([path])[path]:
        # A wipe while its agent ran a program is credited to the card, but is not its work.
        wipe = each.kind not in EDITS and (each.entry in seen or each.entry == each.committed)
        if card_id in each.authors and not wipe:
            own.append(each.entry)
        seen.add(each.entry)
    if not commits or not own:
        return False
    closing = history.board.db.row("SELECT at FROM events WHERE id = ?", card.closed)
    since = f"--since=@{int(history.board.epic.started_at) - 1}"
    query = ("--literal-pathspecs", "log", "--no-walk", "--stdin", since, "--format=%H %ct", "--", path)
    for commit, at in map(str.split, repo.git(*query, stdin="\n".join(commits).encode()).splitlines()):
        later = card.status == CardStatus.DONE and closing and int(at) > closing["at"]
        entry = history.committed_in(commit).get(path)
        holds = entry == own[-1] or (later and _keeps_some_work(history, card_id, path, entry))
        refs = ("--count=1", "--contains", commit, "refs/heads", "refs/remotes", "refs/tags")
        if holds and repo.git("for-each-ref", *refs):  # a commit that was undone keeps nothing
            history.log.forget(card_id, [path])
            return True
    return False


def _keeps_some_work(history: History, card_id: str, path: str, entry: Entry | None) -> bool:
    """Says whether this version of the file has a line that the card added, or lacks one that it removed."""

    def lines(version: Entry | None) -> set[bytes]:
        held = history.store.read_small([blob_of(version)] if version else [], LARGEST_TEXT)
        return {line.strip() for data in held.values() for line in data.splitlines()}

    kept = lines(entry)
    for change in (each for each in history.changes(path) if card_id in each.authors):
        before, after = lines(history.before(path, change)), lines(change.entry)
        if any((after - before) & kept) or (not after - before and any(before - after - kept)):
            return True
    return False


def _last_steps(board: Board, cards: list[Card]) -> dict[str, int]:
    """Returns the id of each card's last edit, less the cards that are blocked or in the middle of one."""
    log, steps = log_of(board), {}
    for card in cards:
        last = log.last(*EDITS, Kind.CLAIM, card=card.id)
        editing = card.status == CardStatus.ACTIVE and last and (last.kind == Kind.CLAIM or not last.ended)
        if not editing and card.status != CardStatus.BLOCKED:
            steps[card.id] = last.id if last else 0
    return steps


@contextmanager
def _turn(workspace: Workspace) -> Iterator[None]:
    """Keeps an epic from closing itself while a card joins it, and spares a second snapshot of the tree."""
    with FileLock(workspace.state.local("automatic.lock")) as lock:
        workspace.wait_until(lock.take)
        yield

"""Reads and stores epics, cards and escalations. It imports little, since the guard loads it."""

import json
import os
import time
from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from epicgate.config.globs import Globs, excluding
from epicgate.errors import Invalid, did_you_mean
from epicgate.state.database import Database


class CardStatus(StrEnum):
    """Says where a card is in its life. The values are public, as JSON and as stored state."""

    TODO = "todo"
    ACTIVE = "active"  # a worker has claimed it
    BLOCKED = "blocked"  # it waits for an escalation to be settled
    DONE = "done"
    DROPPED = "dropped"


class EscalationStatus(StrEnum):
    """Says how far a conflict between two cards has been resolved."""

    OPEN = "open"
    RULED = "ruled"  # it waits for the losing card to be amended or dropped
    SETTLED = "settled"


class EpicOutcome(StrEnum):
    """Says how an epic ended."""

    SEALED = "sealed"
    WAIVED = "waived"  # it was finished without a seal, for a recorded reason
    ABANDONED = "abandoned"
    COMMITTED = "committed"  # an automatic epic closed itself, with all its work committed but no seal


HOLDING = (CardStatus.ACTIVE, CardStatus.BLOCKED)  # no other card may write these cards' files
OPEN = (CardStatus.TODO, *HOLDING)
SHARING = "epic.shared"  # the event that lists an epic's shared paths
MOVED = "epic.moved"  # the event that holds the base and the snapshot from which a sync moved an epic
BOUNDARY_LOCK = "boundary.lock"  # held, in the worktree's state folder, while a boundary runs
DISPATCH_LOCK = "dispatch.lock"  # likewise, while a dispatch runs
DISPATCH_WORKER = "dispatch"  # the name under which a dispatch claims cards
_CALL_SECONDS = 120  # how long the person may take to approve a command that the guard has seen


class Epic(NamedTuple):
    """An epic is one body of work on one working tree."""

    id: int
    worktree: str
    name: str
    base: str | None  # None: begun before the first commit
    snapshot: str  # the working tree at the start
    started_at: float
    finished_at: float | None
    outcome: EpicOutcome | None  # None while the epic is open
    automatic: bool = False  # an agent's edit opened it, and it closes itself

    def refs(self, folder: str) -> str:
        """Returns the ref folder for some of the epic's snapshots, so that they can be pruned together."""
        return f"epics/{self.id}/{folder}"


class Card(NamedTuple):
    """A card is one worker's share of an epic: what to do, and the paths that it may write."""

    id: str
    title: str = ""
    body: str = ""
    status: CardStatus = CardStatus.TODO
    records: tuple[str, ...] = ()
    owns: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()  # NAME, or NAME:write
    worker: str | None = None
    taken_over: bool = False
    blocked_from: CardStatus | None = None  # the status that it returns to
    began: str | None = None  # snapshot of the tree where it began
    latest: str | None = None  # its files' last snapshot
    commit: str | None = None  # its last commit
    passed_digest: str | None = None  # its card_digest when narrow last passed
    claimed: int = 0  # event ids, which order cards even if the clock jumps
    closed: int = 0
    undone: str | None = None  # snapshot of what card.undo replaced
    any_case: bool = False  # the file system ignores letter case, so its patterns do too
    agent: str | None = None  # for an automatic card, the SESSION/SUB-AGENT whose edit made it
    shared: tuple[str, ...] = ()  # the epic's shared paths, which the board fills in

    @property
    def working(self) -> bool:
        """Says whether the card's files are its worker's to write, now or once it is unblocked."""
        return CardStatus.ACTIVE in (self.status, self.blocked_from)

    @property
    def globs(self) -> Globs:
        """Returns the paths that are this card's alone: what it owns, less what is shared."""
        return _globs(self.owns, self.shared, self.any_case)

    @property
    def folded_globs(self) -> Globs:
        """Returns its paths for comparing with another card's: in lower case, where case is ignored."""
        return _globs(tuple(map(str.lower, self.globs.patterns))) if self.any_case else self.globs


class Escalation(NamedTuple):
    """An escalation is a conflict between two cards, on which the coordinator rules."""

    id: str
    status: EscalationStatus
    cards: tuple[str, ...]
    files: tuple[str, ...]
    kept: str | None = None  # None with a `reason`: both were kept
    reason: str | None = None
    decisions: tuple[str, ...] = ()  # each card's, cut to one line

    @property
    def decision_lines(self) -> str:
        """Returns an indented line for each card's decision, to follow a sentence about the escalation."""
        return "".join(f"\n  {card}: {line}" for card, line in zip(self.cards, self.decisions, strict=False))

    @property
    def loser(self) -> str | None:
        """Returns the card that the ruling went against, or None if there is no ruling."""
        return next(card for card in self.cards if card != self.kept) if self.kept else None


def open_epic(db: Database, worktree: str) -> Epic | None:
    """Returns the worktree's unfinished epic, if it has one."""
    row = db.row("SELECT * FROM epics WHERE worktree = ? AND outcome IS NULL", worktree)
    return _epic(dict(row)) if row else None


def latest_epic(db: Database, worktree: str) -> Epic | None:
    """Returns the worktree's open epic, or else the last one to finish."""
    row = db.row("SELECT * FROM epics WHERE worktree = ? ORDER BY id DESC LIMIT 1", worktree)
    return _epic(dict(row)) if row else None


def all_epics(db: Database) -> list[Epic]:
    """Returns the epics of every worktree, oldest first."""
    return [_epic(dict(row)) for row in db.rows("SELECT * FROM epics ORDER BY id")]


def hold_reason(db: Database, worktree: str) -> str | None:
    """Returns why the worktree is on hold, or None if it is not."""
    row = db.row("SELECT reason FROM holds WHERE worktree = ?", worktree)
    return row["reason"] if row else None


def named_card(card_env: str | None) -> str | None:
    """Returns the card id in EPICGATE_CARD, or else in the variable that `card_env` names."""
    return os.environ.get("EPICGATE_CARD") or (card_env and os.environ.get(card_env)) or None


def pending_calls(board: "Board", command: str) -> list[Any]:
    """Returns the guard's notes of the agents that are about to run this command with no card named."""
    sql = "SELECT rowid, agent, card FROM sightings WHERE epic = ? AND kind = ? AND abs(at - ?) < ?"
    return board.db.rows(sql, board.epic.id, f"calls {command}", time.time(), _CALL_SECONDS)


def escalate_flags(root: str, card: Card, against: Card) -> list[str]:
    """Returns flags with which `escalate` runs as printed: a card with no text is quoted by its title."""
    words = ["--card", card.id, "--against", against.id]
    for flag, quoted in (("--quote", card), ("--against-quote", against)):
        records = (os.path.join(root, record) for record in quoted.records)
        if not quoted.body.strip() and not any(os.path.isfile(r) and os.path.getsize(r) for r in records):
            words += [f"{flag}={quoted.title}"] if quoted.title.startswith("-") else [flag, quoted.title]
    return words


class Board:
    """A board reads and stores one epic's cards and escalations."""

    def __init__(self, db: Database, epic: Epic) -> None:
        self.db = db
        self.epic = epic

    @cached_property
    def shared(self) -> Globs:
        """Returns the paths that any card may edit in this epic."""
        sql = "SELECT data FROM events WHERE epic = ? AND kind = ? ORDER BY id DESC LIMIT 1"
        row = self.db.row(sql, self.epic.id, SHARING)
        return Globs(json.loads(row["data"])["paths"] if row else ())

    @cached_property
    def origin(self) -> Epic:
        """Returns the epic with the base and snapshot that it had before any sync, where its log starts."""
        sql = "SELECT data FROM events WHERE epic = ? AND kind = ? ORDER BY id LIMIT 1"
        row = self.db.row(sql, self.epic.id, MOVED)
        return self.epic._replace(**json.loads(row["data"])) if row else self.epic

    def share(self, patterns: Iterable[str]) -> bool:
        """Makes this board treat these paths as shared too, and says whether any of them is new."""
        before = self.shared.patterns
        self.shared = Globs(dict.fromkeys((*before, *patterns)))
        return self.shared.patterns != before

    def cards(self, *statuses: CardStatus) -> list[Card]:
        """Returns the cards that have one of these statuses, or all if none is given, in the order added."""
        among = f"AND status IN ({', '.join('?' * len(statuses))})" if statuses else ""
        return self._cards(among, *statuses)

    def size(self) -> int:
        """Counts the epic's cards."""
        return int(self.db.rows("SELECT count(*) FROM cards WHERE epic = ?", self.epic.id)[0][0])

    def find(self, card_id: str) -> Card | None:
        return next(iter(self._cards("AND id = ?", card_id)), None)

    def card(self, card_id: str) -> Card:
        """Returns the card, or raises Invalid with the nearest id as a suggestion."""
        card = self.find(card_id)
        if card is None:
            nearest = did_you_mean(card_id, (card.id for card in self.cards()))
            raise Invalid(
                f"Epic '{self.epic.name}' has no card '{card_id}'.{nearest}",
                "See the cards with card.list, or add it with card.add.",
            )
        return card

    def save(self, card: Card) -> Card:
        apart = ("id", "status", "body", "shared")
        fields = {name: value for name, value in card._asdict().items() if name not in apart}
        self.db.write(
            "INSERT INTO cards VALUES (?1, ?2, ?3, ?4, ?5) "
            "ON CONFLICT (epic, id) DO UPDATE SET status = ?3, body = ?4, fields = ?5",
            self.epic.id,
            card.id,
            card.status,
            card.body,
            json.dumps(fields),
        )
        return card

    def escalations(self, *, unsettled: bool = False) -> list[Escalation]:
        among = "AND status != 'settled'" if unsettled else ""
        rows = self.db.rows(f"SELECT * FROM escalations WHERE epic = ? {among} ORDER BY rowid", self.epic.id)
        return [
            Escalation(row["id"], EscalationStatus(row["status"]), **_decode(row["fields"])) for row in rows
        ]

    def save_escalation(self, escalation: Escalation) -> Escalation:
        fields = {name: value for name, value in escalation._asdict().items() if name not in ("id", "status")}
        self.db.write(
            "INSERT INTO escalations VALUES (?1, ?2, ?3, ?4) "
            "ON CONFLICT (epic, id) DO UPDATE SET status = ?3, fields = ?4",
            self.epic.id,
            escalation.id,
            escalation.status,
            json.dumps(fields),
        )
        return escalation

    def _cards(self, clause: str, *values: str) -> list[Card]:
        rows = self.db.rows(
            f"SELECT * FROM cards WHERE epic = ? {clause} ORDER BY rowid", self.epic.id, *values
        )
        shared = self.shared.patterns
        return [_card(row["id"], row["status"], row["body"], row["fields"], shared) for row in rows]


def _epic(row: dict[str, Any]) -> Epic:
    epic = Epic(**row)._replace(automatic=bool(row.get("automatic")))
    return epic._replace(outcome=EpicOutcome(epic.outcome)) if epic.outcome else epic


def _card(card_id: str, status: str, body: str, fields: str, shared: tuple[str, ...]) -> Card:
    card = Card(card_id, body=body, status=CardStatus(status), shared=shared, **_decode(fields))
    return card._replace(blocked_from=CardStatus(card.blocked_from)) if card.blocked_from else card


def _decode(fields: str) -> Any:
    return json.loads(fields, object_hook=_tuples)


def _tuples(fields: dict[str, object]) -> dict[str, object]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}


@lru_cache(maxsize=4096)
def _globs(owns: tuple[str, ...], shared: tuple[str, ...] = (), any_case: bool = False) -> Globs:
    return Globs(excluding(owns, _globs(shared)) if shared else owns, any_case)

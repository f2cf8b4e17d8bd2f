"""Remembers which changes were shown to break a check, so that nobody has to find that out again."""

import json
from collections.abc import Collection
from typing import NamedTuple

from epicgate.checks.jobs import PreparedJob
from epicgate.epic.access import open_board
from epicgate.epic.work import card_digest
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content

# A later pass on the live tree ends a fault: of that very job, or of the boundary's step.
_OPEN = """
SELECT * FROM faults WHERE worktree = ?1
AND epic IS (SELECT id FROM epics WHERE worktree = ?1 AND outcome IS NULL)
AND NOT EXISTS (
    SELECT 1 FROM runs WHERE runs.id > faults.last_run AND runs.worktree = ?1 AND status = 'passed'
    AND (runs.call = faults.call OR (runs.name = faults.name AND purpose = 'boundary'))
) ORDER BY id
"""


class Fault(NamedTuple):
    """A change that blame has shown to break a check."""

    card: str | None  # None if nobody owns the change, or if it takes several cards
    check: str
    reason: str
    log: str | None  # of the run that failed with this change
    files: list[str]
    members: list[str]  # the planner's names for the change; empty if it does not fail by itself
    digest: str | None  # the card's `card_digest` at the time
    job: str = ""  # the identity of the job that it breaks
    id: int = 0


class FaultStore:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._db = workspace.db

    def open(self) -> list[Fault]:
        """Returns this epic's faults that no pass has ended, oldest first."""
        rows = self._db.rows(_OPEN, self._workspace.repo.worktree)
        return [
            Fault(row["card"], row["name"], **json.loads(row["fields"]), job=row["job"], id=row["id"])
            for row in rows
        ]

    def named(self, card_id: str | None = None) -> list[Fault]:
        """Returns the newest fault for each card and check, even if the card has been edited since."""
        newest = {(f.card, f.check): f for f in self.open() if f.card and card_id in (None, f.card)}
        return list(newest.values())

    def standing(self, present: Content, card_id: str | None = None) -> list[Fault]:
        """Returns the faults of cards that have not been edited since."""
        named = self.named(card_id)
        board = open_board(self._workspace) if named else None
        return [
            fault
            for fault in named
            if board and fault.digest == card_digest(self._workspace, board.card(fault.card or ""), present)
        ]

    def add(self, prepared: PreparedJob, fault: Fault) -> None:
        """Records a fault. It replaces any earlier one of the same change, or card, and job."""
        workspace, board = self._workspace, open_board(self._workspace)
        fields = {name: getattr(fault, name) for name in ("reason", "log", "files", "members", "digest")}
        with self._db.transaction():
            ours = [old for old in self.open() if old.job == prepared.identity and old.card == fault.card]
            self._delete([old for old in ours if old.card or old.members == fault.members])
            self._db.write(
                "INSERT INTO faults (worktree, epic, name, call, job, card, fields, last_run) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, (SELECT coalesce(max(id), 0) FROM runs))",
                *(workspace.repo.worktree, board.epic.id if board else None, fault.check),
                *(prepared.call, prepared.identity, fault.card, json.dumps(fields)),
            )
            if fault.card and not any(old.digest == fault.digest for old in ours):
                message = f"{fault.check}: {fault.reason}"
                workspace.events.record("blame.fault", message, fault.card, check=fault.check, log=fault.log)

    def acquit(self, prepared: PreparedJob, passed: Collection[str]) -> None:
        """Forgets the faults of changes with which the job has now passed in a private view."""
        ours = (fault for fault in self.open() if fault.job == prepared.identity and fault.members)
        self._delete([fault for fault in ours if set(fault.members).issubset(passed)])

    def clear(self, card_id: str, check: str) -> None:
        """Forgets that this card broke this check."""
        self._delete([fault for fault in self.open() if (fault.card, fault.check) == (card_id, check)])

    def _delete(self, faults: list[Fault]) -> None:
        for fault in faults:
            self._db.write("DELETE FROM faults WHERE id = ?", fault.id)


def fault_notices(
    workspace: Workspace, card_id: str | None = None, besides: Collection[str] = ()
) -> list[str]:
    """Returns a sentence for each check that this card, or any card, is known to break as it is now."""
    store = FaultStore(workspace)
    faults = store.standing(workspace.scanner.scan().content, card_id) if store.named(card_id) else []
    return [notice_of(fault) for fault in faults if fault.check not in besides]


def notice_of(fault: Fault) -> str:
    where = f" See {fault.log}" if fault.log else ""
    return f"Card {fault.card} breaks {fault.check}: {fault.reason}.{where}"

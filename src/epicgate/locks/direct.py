"""Applies the lease rules to a database that this process can reach directly."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from epicgate.locks import rules
from epicgate.locks.cipher import Cipher
from epicgate.locks.granting import live_waiters, whose_turn
from epicgate.locks.model import (
    Lease,
    LockEntry,
    LockRefused,
    Notice,
    Overview,
    Queued,
    RecordKind,
    RefusalReason,
    utc_time,
)
from epicgate.locks.requests import Request, Withdraw, checked, verb
from epicgate.locks.transaction import LockRecords, LockStore, LockTransaction
from epicgate.system.secrets import masker

HISTORY_PAGE = 1_000
_SHOW_DEADLOCK_FOR = 3_600
_PRUNE_EVERY = 3_600


class Locks(Protocol):
    """Answers lock requests, either from a database (DirectLocks) or from a lock service (RemoteLocks)."""

    def send(self, request: Request) -> list[Lease] | Queued:
        """Returns the leases that the request affected, or its place in the queue. Raises LockRefused."""

    def overview(self) -> Overview:
        """Returns the current leases, waiters and notices."""

    def history(self, after: int) -> list[tuple[int, LockEntry]]:
        """Returns one page of the entries whose numbers are above `after`, oldest first."""

    def close(self) -> None:
        """Closes the connections."""


class DirectLocks:
    """Implements Locks by running each request in one transaction of the store."""

    def __init__(self, store: LockStore, cipher: Cipher, keep_days: float | None = None) -> None:
        """History older than `keep_days` is deleted. With None, all of it is kept."""
        self._keep_days = keep_days
        self._pruned_at = 0.0
        self.store = store
        self.cipher = cipher
        self._mask = masker()

    def send(self, request: Request) -> list[Lease] | Queued:
        request = checked(request)
        with self.transaction() as transaction:
            try:
                return rules.decide(transaction, request)
            except LockRefused as error:
                refusal = error  # raised after the commit, which keeps its record and the sweep
                _log_refusal(transaction, request, refusal)
        raise refusal

    def record_refusal(self, request: Request, refusal: LockRefused) -> None:
        """Logs a request that the service refused before the rules saw it."""
        with self.transaction() as transaction:
            _log_refusal(transaction, request, refusal)

    def ready(self) -> set[str]:
        """Returns the ids of the waiting operations that would be granted if they asked now."""
        with self.transaction() as transaction:
            return whose_turn(transaction)

    def overview(self) -> Overview:
        with self.transaction() as transaction:
            notices = [
                f"{notice.subject} needs recovery: {notice.text}."
                for notice in sorted(transaction.all(RecordKind.RECOVERY, Notice))
            ]
            for notice in sorted(transaction.all(RecordKind.DEADLOCK, Notice), key=lambda notice: notice.at):
                if transaction.now - notice.at > _SHOW_DEADLOCK_FOR:
                    transaction.delete(RecordKind.DEADLOCK, notice.subject)
                else:
                    notices.append(f"A deadlock was refused at {utc_time(notice.at)}: {notice.text}.")
            leases = [transaction.leases[name] for name in sorted(transaction.leases)]
            return Overview(leases, live_waiters(transaction), notices)

    def history(self, after: int) -> list[tuple[int, LockEntry]]:
        """Returns one page of numbered entries, oldest first."""
        with self.store.reading() as rows:
            LockRecords(rows, self.cipher, rows.get(RecordKind.HEADER, ""))  # checks the key
            return [(number, self.cipher.reveal(each)) for number, each in rows.entries(after, HISTORY_PAGE)]

    def close(self) -> None:
        self.store.close()

    @contextmanager
    def transaction(self) -> Iterator[LockTransaction]:
        """Opens a write transaction, in which lapsed leases and waiters are already removed."""
        with self.store.writing() as rows:
            transaction = LockTransaction(rows, self.cipher, self._mask)
            rules.sweep(transaction, self.store.is_alive)
            if self._keep_days and rows.now - self._pruned_at > _PRUNE_EVERY:
                rows.forget_entries(rows.now - self._keep_days * 86_400)
                self._pruned_at = rows.now
            yield transaction

    @contextmanager
    def reading(self) -> Iterator[LockRecords]:
        """Opens the records for reading, without taking the store's write lock."""
        with self.store.reading() as rows:
            yield LockRecords(rows, self.cipher, rows.get(RecordKind.HEADER, ""))


def _log_refusal(transaction: LockTransaction, request: Request, refusal: LockRefused) -> None:
    resources = [] if isinstance(request, Withdraw) else list(request.resources)
    transaction.log(
        "lock.deadlock" if refusal.reason == RefusalReason.DEADLOCK else "lock.refused",
        f"{request.owner} could not {verb(request)} {', '.join(resources)}. {refusal.message}",
        resource=", ".join(resources),
        owner=request.owner,
        fence=None,
        reason=refusal.reason,
    )

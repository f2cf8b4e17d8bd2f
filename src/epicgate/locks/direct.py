"""The lease rules, applied to a database that we can reach directly."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from epicgate.locks import rules
from epicgate.locks.cipher import Cipher
from epicgate.locks.granting import live_waiters, whose_turn
from epicgate.locks.model import Lease, LockEntry, LockRefused, Notice, Overview, Queued, utc_time
from epicgate.locks.requests import Request, Withdraw, checked, verb
from epicgate.locks.transaction import LockRecords, LockTransaction, Store
from epicgate.system.secrets import masker

HISTORY_PAGE = 1_000
_SHOW_DEADLOCK_FOR = 3_600


class Locks(Protocol):
    """A Ledger, or a lock service that has one."""

    def send(self, request: Request) -> list[Lease] | Queued: ...
    def overview(self) -> Overview: ...
    def history(self, after: int) -> list[tuple[int, LockEntry]]: ...
    def close(self) -> None: ...


class DirectLocks:
    def __init__(self, store: Store, cipher: Cipher) -> None:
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
        """For a request that the service turned away before the rules saw it."""
        with self.transaction() as transaction:
            _log_refusal(transaction, request, refusal)

    def ready(self) -> set[str]:
        with self.transaction() as transaction:
            return whose_turn(transaction)

    def overview(self) -> Overview:
        with self.transaction() as transaction:
            notices = [
                f"{notice.subject} needs recovery: {notice.text}."
                for notice in sorted(transaction.all("recovery", Notice))
            ]
            for notice in sorted(transaction.all("deadlock", Notice), key=lambda notice: notice.at):
                if transaction.now - notice.at > _SHOW_DEADLOCK_FOR:
                    transaction.delete("deadlock", notice.subject)
                else:
                    notices.append(f"A deadlock was refused at {utc_time(notice.at)}: {notice.text}.")
            leases = [transaction.leases[name] for name in sorted(transaction.leases)]
            return Overview(leases, live_waiters(transaction), notices)

    def history(self, after: int) -> list[tuple[int, LockEntry]]:
        """One page of numbered entries, oldest first."""
        with self.store.reading() as rows:
            LockRecords(rows, self.cipher, rows.get("header", ""))  # checks the key
            return [(number, self.cipher.reveal(each)) for number, each in rows.entries(after, HISTORY_PAGE)]

    def close(self) -> None:
        self.store.close()

    @contextmanager
    def transaction(self) -> Iterator[LockTransaction]:
        with self.store.writing() as rows:
            transaction = LockTransaction(rows, self.cipher, self._mask)
            rules.sweep(transaction, self.store.is_alive)
            yield transaction

    @contextmanager
    def reading(self) -> Iterator[LockRecords]:
        """For reading, without waiting for a turn."""
        with self.store.reading() as rows:
            yield LockRecords(rows, self.cipher, rows.get("header", ""))


def _log_refusal(transaction: LockTransaction, request: Request, refusal: LockRefused) -> None:
    resources = [] if isinstance(request, Withdraw) else list(request.resources)
    transaction.log(
        "lock.deadlock" if refusal.reason == "deadlock" else "lock.refused",
        f"{request.owner} could not {verb(request)} {', '.join(resources)}. {refusal.message}",
        resource=", ".join(resources),
        owner=request.owner,
        fence=None,
        reason=refusal.reason,
    )

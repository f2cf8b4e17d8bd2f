"""Reads and writes typed lock records over a store's rows of text, encrypted if there is a key."""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, TypeVar

from epicgate.locks.cipher import Cipher, check_key
from epicgate.locks.model import Lease, LockEntry, RecordKind, Waiter
from epicgate.system.secrets import mask_all

Record = TypeVar("Record")


class Rows(Protocol):
    """Reads and writes a store's rows of text and its history, at the store's time `now`."""

    now: float

    @property
    def lowest_fence(self) -> int:
        """Returns the least value of a new fence, so that fences still rise if the counter was lost."""

    def read(self, *kinds: str) -> Sequence[tuple[str, str, str]]:
        """Returns the kind, name and body of each row of these kinds."""

    def get(self, kind: str, name: str) -> str | None: ...
    def put(self, kind: str, name: str, body: str) -> None: ...
    def delete(self, kind: str, name: str) -> None: ...
    def append(self, entry: LockEntry) -> None:
        """Adds an entry to the history."""

    def forget_entries(self, before: float) -> None:
        """Deletes the history that is older than this time."""

    def entries(self, after: int, most: int) -> list[tuple[int, LockEntry]]:
        """Returns up to `most` history entries whose numbers are above `after`, oldest first."""


class LockStore(Protocol):
    """Opens transactions on a database of locks."""

    def writing(self) -> AbstractContextManager[Rows]:
        """Opens a write transaction, one at a time for the whole project.

        Its `now` is read after the wait for earlier writers.
        """

    def reading(self) -> AbstractContextManager[Rows]:
        """Opens the rows for reading, without taking the write lock."""

    def is_alive(self, operation: str) -> bool:
        """Returns whether some process still holds this operation's liveness lock."""

    def close(self) -> None: ...


class LockRecords:
    """Stores records by kind and name, through the cipher. It refuses a cipher with the wrong key."""

    def __init__(self, rows: Rows, cipher: Cipher, header: str | None) -> None:
        self.now = rows.now
        self._rows = rows
        self._cipher = cipher
        self._header: dict[str, Any] = json.loads(header) if header else {}
        if self._header:
            check_key(cipher, self._header["key"])

    def get(self, kind: RecordKind, name: str, record: Callable[..., Record]) -> Record | None:
        index = self._cipher.index(name)
        body = self._rows.get(kind, index)
        return None if body is None else self._decode(kind, index, body, record)

    def all(self, kind: RecordKind, record: Callable[..., Record]) -> list[Record]:
        return [self._decode(*row, record) for row in self._rows.read(kind)]

    def put(self, kind: RecordKind, name: str, record: NamedTuple) -> None:
        self._ensure_header()
        index = self._cipher.index(name)
        self._rows.put(kind, index, self._cipher.encrypt(json.dumps(record._asdict()), f"{kind}/{index}"))

    def delete(self, kind: RecordKind, name: str) -> None:
        self._rows.delete(kind, self._cipher.index(name))

    def next_fence(self) -> int:
        """Returns a new fence. All resources share one counter, so that a grant of several has one fence."""
        fence: int = max(self._header.get("fence", 0) + 1, self._rows.lowest_fence)
        self._write_header(fence)
        return fence

    def _ensure_header(self) -> None:
        """Writes the header before the first record, which ties the store to this key."""
        if not self._header:
            self._write_header(0)

    def _write_header(self, fence: int) -> None:
        self._header = {"fence": fence, "key": self._cipher.fingerprint}
        self._rows.put(RecordKind.HEADER, "", json.dumps(self._header))

    def _decode(self, kind: str, index: str, body: str, record: Callable[..., Record]) -> Record:
        return record(**json.loads(self._cipher.decrypt(body, f"{kind}/{index}")))


class LockTransaction(LockRecords):
    """Adds the leases and the queue to LockRecords. It loads them once, and writes each change through."""

    def __init__(self, rows: Rows, cipher: Cipher, mask: Callable[[str], str]) -> None:
        live = rows.read(RecordKind.HEADER, RecordKind.LEASE, RecordKind.WAITER)
        header = next((body for kind, _, body in live if kind == RecordKind.HEADER), None)
        super().__init__(rows, cipher, header)
        self._mask = mask
        leases = [self._decode(*row, Lease) for row in live if row[0] == RecordKind.LEASE]
        waiters = [self._decode(*row, Waiter) for row in live if row[0] == RecordKind.WAITER]
        self.leases = {lease.resource: lease for lease in leases}
        self.waiters = {waiter.operation: waiter for waiter in waiters}

    def hold(self, lease: Lease) -> Lease:
        """Stores a new or changed lease, and returns it."""
        self.leases[lease.resource] = lease
        self.put(RecordKind.LEASE, lease.resource, lease)
        return lease

    def free(self, lease: Lease) -> None:
        del self.leases[lease.resource]
        self.delete(RecordKind.LEASE, lease.resource)

    def enqueue(self, waiter: Waiter) -> None:
        self.waiters[waiter.operation] = waiter
        self.put(RecordKind.WAITER, waiter.operation, waiter)

    def dequeue(self, operation: str) -> None:
        if self.waiters.pop(operation, None):
            self.delete(RecordKind.WAITER, operation)

    def log(self, kind: str, message: str, **data: object) -> None:
        """Adds an entry to the history, with secrets masked."""
        self._ensure_header()
        masked: Any = mask_all(data, self._mask)
        self._rows.append(self._cipher.conceal(LockEntry(self.now, kind, self._mask(message), masked)))

    def log_lease(self, kind: str, message: str, lease: Lease, **data: object) -> None:
        self.log(kind, message, resource=lease.resource, owner=lease.owner, fence=lease.fence, **data)

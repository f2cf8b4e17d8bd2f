"""One transaction's view of a lock store: typed records over rows of text, encrypted if there is a key."""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, TypeVar

from epicgate.locks.cipher import Cipher
from epicgate.locks.keys import check_key
from epicgate.locks.model import Lease, LockEntry, Waiter
from epicgate.system.secrets import mask_all

Record = TypeVar("Record")


class Rows(Protocol):
    """A database transaction."""

    now: float

    @property
    def lowest_fence(self) -> int: ...

    def read(self, *kinds: str) -> Sequence[tuple[str, str, str]]:
        """The kind, name and body of each row."""

    def get(self, kind: str, name: str) -> str | None: ...
    def put(self, kind: str, name: str, body: str) -> None: ...
    def delete(self, kind: str, name: str) -> None: ...
    def append(self, entry: LockEntry) -> None: ...
    def entries(self, after: int, most: int) -> list[tuple[int, LockEntry]]: ...


class Store(Protocol):
    def writing(self) -> AbstractContextManager[Rows]:
        """One at a time for the whole project. `now` is read once it is our turn."""

    def reading(self) -> AbstractContextManager[Rows]: ...
    def is_alive(self, operation: str) -> bool: ...
    def close(self) -> None: ...


class LockRecords:
    """Records by kind and name."""

    def __init__(self, rows: Rows, cipher: Cipher, header: str | None) -> None:
        self.now = rows.now
        self._rows = rows
        self._cipher = cipher
        self._header: dict[str, Any] = json.loads(header) if header else {}
        if self._header:
            check_key(cipher, self._header["key"])

    def get(self, kind: str, name: str, record: Callable[..., Record]) -> Record | None:
        index = self._cipher.index(name)
        body = self._rows.get(kind, index)
        return None if body is None else self._decode(kind, index, body, record)

    def all(self, kind: str, record: Callable[..., Record]) -> list[Record]:
        return [self._decode(*row, record) for row in self._rows.read(kind)]

    def put(self, kind: str, name: str, record: NamedTuple) -> None:
        self._begin()
        index = self._cipher.index(name)
        self._rows.put(kind, index, self._cipher.encrypt(json.dumps(record._asdict()), f"{kind}/{index}"))

    def delete(self, kind: str, name: str) -> None:
        self._rows.delete(kind, self._cipher.index(name))

    def next_fence(self) -> int:
        """One counter for all resources, so that a grant of several has one fence."""
        fence: int = max(self._header.get("fence", 0) + 1, self._rows.lowest_fence)
        self._write_header(fence)
        return fence

    def _begin(self) -> None:
        if not self._header:
            self._write_header(0)

    def _write_header(self, fence: int) -> None:
        self._header = {"fence": fence, "key": self._cipher.fingerprint}
        self._rows.put("header", "", json.dumps(self._header))

    def _decode(self, kind: str, index: str, body: str, record: Callable[..., Record]) -> Record:
        return record(**json.loads(self._cipher.decrypt(body, f"{kind}/{index}")))


class LockTransaction(LockRecords):
    """With the live leases and the queue at hand."""

    def __init__(self, rows: Rows, cipher: Cipher, mask: Callable[[str], str]) -> None:
        live = rows.read("header", "lease", "waiter")
        super().__init__(rows, cipher, next((body for kind, _, body in live if kind == "header"), None))
        self._mask = mask
        leases = [self._decode(*row, Lease) for row in live if row[0] == "lease"]
        waiters = [self._decode(*row, Waiter) for row in live if row[0] == "waiter"]
        self.leases = {lease.resource: lease for lease in leases}
        self.waiters = {waiter.operation: waiter for waiter in waiters}

    def hold(self, lease: Lease) -> Lease:
        self.leases[lease.resource] = lease
        self.put("lease", lease.resource, lease)
        return lease

    def free(self, lease: Lease) -> None:
        del self.leases[lease.resource]
        self.delete("lease", lease.resource)

    def enqueue(self, waiter: Waiter) -> None:
        self.waiters[waiter.operation] = waiter
        self.put("waiter", waiter.operation, waiter)

    def dequeue(self, operation: str) -> None:
        if self.waiters.pop(operation, None):
            self.delete("waiter", operation)

    def log(self, kind: str, message: str, **data: object) -> None:
        self._begin()
        masked: Any = mask_all(data, self._mask)
        self._rows.append(self._cipher.conceal(LockEntry(self.now, kind, self._mask(message), masked)))

    def log_lease(self, kind: str, message: str, lease: Lease, **data: object) -> None:
        self.log(kind, message, resource=lease.resource, owner=lease.owner, fence=lease.fence, **data)

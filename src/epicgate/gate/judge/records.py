"""What a reviewer is told about an epic's tests. The field names are public, as JSON."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple


class Objection(NamedTuple):
    """A test that does not hold as it did when the epic began."""

    check: str
    id: str  # the test's; or the changed files, if the check gives no results per test
    reason: str
    message: str  # how its starting version fails
    digest: str  # consent is given to this, so it lapses if the test changes again
    accepted: str | None = None  # the coordinator's reason

    @classmethod
    def of(cls, check: str, id: str, reason: str, message: str, state: object = None) -> "Objection":
        return cls(check, id, reason, message, digest_of((check, id, reason, state)))

    def __str__(self) -> str:
        return f"{self.id}{f' ({self.check})' if self.check else ''}: {self.reason}"


class Review(NamedTuple):
    silenced: Sequence[Objection] = ()
    changed_expectations: Sequence[Objection] = ()
    accepted_failures: Sequence[Objection] = ()
    flaky: Sequence[Objection] = ()
    unowned: Sequence[str] = ()  # the files that no card changed

    @property
    def unaccepted(self) -> list[Objection]:
        return [each for each in self.silenced if each.accepted is None]

    @classmethod
    def stored(cls, fields: dict[str, Any]) -> "Review":
        """Rebuilds one from an event's data."""
        lists = ([Objection(**each) for each in fields.get(name, ())] for name in cls._fields[:-1])
        silenced, changed, accepted, flaky = lists
        return cls(silenced, changed, accepted, flaky, fields.get("unowned", ()))


def digest_of(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()[:16]

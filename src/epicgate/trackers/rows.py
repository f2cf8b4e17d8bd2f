"""Defines one record of a tracker's export, both as a raw row and as the card that it stands for."""

from collections.abc import Mapping
from typing import NamedTuple

from epicgate.epic.cards import Fields
from epicgate.errors import Invalid
from epicgate.state.records import CardStatus

MEND = "Mend that and import again. Nothing was imported."
_KINDS = {dict: "a table", list: "a list", bool: "true or false", str: "text", type(None): "null"}


class TrackerCard(NamedTuple):
    """Holds a card as a tracker describes it. `where` is its place in the export, for messages."""

    where: str
    id: str
    status: CardStatus | None  # todo, done or dropped; None if the export does not say
    fields: Fields  # None for each that the export does not hold
    warnings: tuple[str, ...] = ()
    loose_id: bool = False  # its tracker may respell the id, as task-1 or TASK-001


class Row:
    """Reads the fields of one exported record, with keys in any letter case. Each error names the row."""

    def __init__(self, where: str, value: object) -> None:
        self.where = where
        if not isinstance(value, Mapping):
            raise self.bad(f"expected a card with named fields, and found {_kind(value)}")
        self.values = {str(key).strip().lower(): each for key, each in value.items()}

    def has(self, *keys: str) -> bool:
        """Returns whether the row has any of these keys."""
        return any(key in self.values for key in keys)

    def bad(self, cause: str, next_step: str = MEND) -> Invalid:
        """Returns an error that names this row and the cause."""
        return Invalid(f"{self.where}: {cause}.", next_step)

    def text(self, key: str) -> str | None:
        """Returns the value as text, or None if the key is missing. A null is empty text."""
        return self._text(key, self.values[key]) if key in self.values else None

    def required(self, key: str) -> str:
        if not (text := (self.text(key) or "").strip()):
            raise self.bad(f"`{key}` is {'empty' if self.has(key) else 'missing'}")
        return text

    def texts(self, key: str) -> tuple[str, ...] | None:
        """Returns the texts in a list, or None if the key is missing. A single value counts as a list."""
        if key not in self.values:
            return None
        return tuple(filter(None, (self._text(key, item).strip() for item in self._items(key))))

    def rows(self, key: str) -> list["Row"]:
        """Returns the records that are nested under this key."""
        return [Row(f"{self.where}, in `{key}`", item) for item in self._items(key)]

    def _items(self, key: str) -> list[object]:
        value = self.values.get(key)
        return value if isinstance(value, list) else [] if value in (None, "") else [value]

    def _text(self, key: str, value: object) -> str:
        if isinstance(value, float) and value.is_integer():  # as a spreadsheet exports a whole number
            value = int(value)
        if value is not None and type(value) not in (str, int):
            raise self.bad(f"`{key}` must be text, not {_kind(value)}")
        return "" if value is None else str(value)


def _kind(value: object) -> str:
    return _KINDS.get(type(value), f"{value}"[:40])

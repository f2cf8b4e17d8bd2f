"""One record of a tracker's export, before and after it is understood."""

from collections.abc import Mapping
from typing import NamedTuple

from epicgate.epic.cards import Fields
from epicgate.epic.records import CardStatus
from epicgate.errors import Invalid

MEND = "Mend that and import again. Nothing was imported."
_KINDS = {dict: "a table", list: "a list", bool: "true or false", str: "text", type(None): "null"}


class TrackerCard(NamedTuple):
    where: str
    id: str
    status: CardStatus | None  # todo, done or dropped; None if the export does not say
    fields: Fields  # None for each that the export does not hold
    warnings: tuple[str, ...] = ()


class Row:
    """Keys are read in any letter case. Each mistake names the row."""

    def __init__(self, where: str, value: object) -> None:
        self.where = where
        if not isinstance(value, Mapping):
            raise self.bad(f"expected a card with named fields, and found {_kind(value)}")
        self.values = {str(key).strip().lower(): each for key, each in value.items()}

    def has(self, *keys: str) -> bool:
        return any(key in self.values for key in keys)

    def bad(self, cause: str, next_step: str = MEND) -> Invalid:
        return Invalid(f"{self.where}: {cause}.", next_step)

    def text(self, key: str) -> str | None:
        return self._text(key, self.values[key]) if key in self.values else None

    def required(self, key: str) -> str:
        if not (text := (self.text(key) or "").strip()):
            raise self.bad(f"`{key}` is {'empty' if self.has(key) else 'missing'}")
        return text

    def texts(self, key: str) -> tuple[str, ...] | None:
        """A list, or one item in its place."""
        if key not in self.values:
            return None
        return tuple(filter(None, (self._text(key, item).strip() for item in self._items(key))))

    def rows(self, key: str) -> list["Row"]:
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

"""Turns records into JSON."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TextIO

from epicgate.system.secrets import mask_all

SCHEMA = 1

_CARD = ("id", "title", "body", "status", "worker", "owns", "after", "needs", "records", "began", "latest")
# A record's JSON has all of its fields, unless it is listed here. These also hold our own bookkeeping, or
# show a property. They go by class name, so that none has to be imported.
_PUBLIC = {
    "Card": _CARD,
    "TimedCard": (*_CARD, "added_at", "claimed_at", "last_activity_at"),
    "CardVersion": ("card", "path", "blob", "commit", "origin", "show"),
    "Fault": ("card", "check", "reason", "log"),
    "PlannedCommit": ("commit", "subject", "cards", "files", "reason"),
    "Run": ("name", "card", "started_at", "log"),
    "Token": ("owner", "role", "expires_at"),
}


def public_names(record: Any) -> tuple[str, ...]:
    """Returns the keys of a named tuple class's JSON."""
    names: tuple[str, ...] = _PUBLIC.get(record.__name__) or record._fields
    return names


def plain(value: object) -> Any:
    """Returns the value as dicts, lists and scalars. An iterator stays one."""
    if isinstance(value, str):
        return str(value)  # an enum's member becomes its text
    if hasattr(value, "_fields"):
        return {name: plain(getattr(value, name)) for name in public_names(type(value))}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return map(plain, value) if isinstance(value, Iterator) else value


def write_json(fields: Mapping[str, object], stream: TextIO, mask: Callable[[str], str]) -> None:
    """Writes one object on one line. A field that is an iterator is written item by item."""
    streamed = {name: value for name, value in fields.items() if isinstance(value, Iterator)}
    whole = {name: value for name, value in fields.items() if name not in streamed}
    stream.write(json.dumps(mask_all(whole, mask)).removesuffix("}"))
    for name, items in streamed.items():
        stream.write(f', "{name}": [')
        for number, item in enumerate(items):
            stream.write((", " if number else "") + json.dumps(mask_all(item, mask)))
        stream.write("]")
    stream.write("}\n")
    stream.flush()

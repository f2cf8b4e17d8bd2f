"""Loads epic.toml, validating it once for each content: importing pydantic would double a cached narrow."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from epicgate import __version__
from epicgate.config.globs import Globs
from epicgate.config.source import FILE_NAME
from epicgate.config.text import decode

if TYPE_CHECKING:
    from epicgate.config.model import Config

_CLASS = "\0class"  # the key under which the cache names an object's class


def load(source: bytes | None, cached: bytes | None, keep: Callable[[bytes], None]) -> "Config":
    """Returns the config in `source`. `cached` is what an earlier call gave to `keep`, if anything."""
    from epicgate.config import model

    if source is None:
        return model.Config()
    tables = {kind.__name__: kind for kind in model.Table.__subclasses__()}
    if config := _from_cache(cached, source, lambda name, fields: _table(tables[name], fields)):
        return config

    from epicgate.config.validate import validate

    config = validate(decode(source, FILE_NAME))
    config.boundary_only  # noqa: B018 (this puts it among the fields, for `peek`)
    keep(_key(source) + json.dumps(config, default=_fields).encode())
    return config


def peek(source: bytes | None, cached: bytes | None) -> "Config | None":
    """Returns the cached config of `source`, or with None, of whichever file was last valid.

    It has a Config's fields and `boundary_only`, but no methods: the guard cannot wait for dataclasses.
    """
    return _from_cache(cached, source, lambda _, fields: SimpleNamespace(**fields))


def _from_cache(
    cached: bytes | None, source: bytes | None, table: Callable[[str, dict[str, Any]], object]
) -> "Config | None":
    def restore(fields: dict[str, Any]) -> object:
        if not isinstance(name := fields.pop(_CLASS, None), str):
            return fields
        if name == "Globs":
            return Globs(fields["patterns"], checked=True)
        return table(name, {key: tuple(each) if type(each) is list else each for key, each in fields.items()})

    if cached and cached.startswith(_key(source)):
        with suppress(ValueError, KeyError, TypeError):  # a damaged cache is only a slower start
            config: Config = json.loads(cached.split(b"\n", 2)[-1], object_hook=restore)
            return config if hasattr(config, "checks") else None
    return None


def _key(source: bytes | None) -> bytes:
    """Returns the cache's first lines: one for our own code, and one for the source if it is given."""
    # An editable install changes the model without changing the version, and some installers fix all times.
    with os.scandir(os.path.dirname(__file__)) as files:
        stats = sorted((file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file())
    return (f"{__version__} {stats}\n" + ("" if source is None else f"{source!r}\n")).encode()


def _fields(value: object) -> dict[str, object]:
    fields = {"patterns": value.patterns} if isinstance(value, Globs) else vars(value)
    return {_CLASS: type(value).__name__, **fields}


def _table(kind: type, fields: dict[str, Any]) -> object:
    table: object = object.__new__(kind)
    vars(table).update(fields)
    return table

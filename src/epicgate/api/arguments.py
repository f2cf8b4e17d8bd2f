"""Checks a caller's arguments against a function's annotations, as the command line checks its flags."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, get_args, get_type_hints

from epicgate.errors import Invalid


def checked_arguments(
    function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> dict[str, Any]:
    """Returns the arguments by name. The function's first parameter, the workspace, is not among them."""
    method, signature, hints = function.__name__, inspect.signature(function), get_type_hints(function)
    usage = f"See: help(epicgate.Gate.{method})"
    try:
        _, *given = signature.bind(None, *args, **kwargs).arguments.items()
    except TypeError as error:
        raise Invalid(f"{method}: {error}.", usage) from None
    checked = {}
    for name, value in given:
        default, hint = signature.parameters[name].default, hints[name]
        required = default is inspect.Parameter.empty
        if value is None and not required:
            continue
        (kind,) = set(get_args(hint)) - {NoneType} if isinstance(hint, UnionType) else {hint}
        try:
            checked[name] = _CONVERTERS[kind](value)
        except _WrongKind as wanted:
            raise Invalid(f"{method}: {name} takes {wanted}, not {value!r:.100}.", usage) from None
        if required and checked[name] in ("", []):
            raise Invalid(f"{method} needs {name}.", usage)
    return checked


class _WrongKind(Exception):
    """An argument is of the wrong type. The error's text says what was wanted."""


def _text(value: object) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or "\0" in text:
        raise _WrongKind("text without NUL characters")
    return text


def _texts(value: object) -> list[str]:
    """A bare string or path counts as a list of one."""
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        return [_text(value)]
    return [_text(each) for each in value]


def _switch(value: object) -> bool:
    if not isinstance(value, bool):  # or "false" would switch it on
        raise _WrongKind("True or False")
    return value


def _integer(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value < 2**63:
        raise _WrongKind("a whole number, 0 or more")
    return value


def _seconds(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 2**63:
        raise _WrongKind("a number of seconds, 0 or more")
    return float(value)


_CONVERTERS: dict[object, Callable[[object], object]] = {
    str: _text,
    Sequence[str]: _texts,
    bool: _switch,
    int: _integer,
    float: _seconds,
    object: lambda value: value,
}

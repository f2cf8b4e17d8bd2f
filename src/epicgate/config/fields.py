"""Tells pydantic how to read each marked type in model.py, forgiving what can mean only one thing."""

import math
import posixpath
import re
from collections.abc import Callable
from typing import Any

from pydantic_core import CoreSchema, core_schema

from epicgate.config import commands
from epicgate.config.globs import Globs
from epicgate.config.text import ODD_SPACE
from epicgate.config.versions import parse_range

_UNITS = {
    "ms": 0.001,
    "s": 1,
    "sec": 1,
    "second": 1,
    "m": 60,
    "min": 60,
    "minute": 60,
    "h": 3600,
    "hour": 3600,
}
_LONGEST_WAIT = 30 * 24 * 3600
_TEXT = core_schema.str_schema()
_TEXTS = core_schema.union_schema([core_schema.list_schema(_TEXT), _TEXT])


def _read_strings(value: object) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise ValueError('expected a list of strings, such as ["a", "b"]')
    if any(not item.strip() or "\0" in item for item in items):
        raise ValueError("an item is empty or holds a NUL character")
    return tuple(items)


def _read_names(value: object) -> tuple[str, ...]:
    items = _read_strings(value)
    for item in items:
        _refuse_odd_spaces(item)
    return items


def _read_variable_names(value: object) -> tuple[str, ...]:
    items = _read_strings(value)
    for item in items:
        if re.search(r"[\s,=$*]", item):
            raise ValueError(
                f'\'{item}\' is not the name of one variable; write a list, such as ["MODE", "TZ"]'
            )
    return items


def _refuse_odd_spaces(text: str) -> None:
    # Pasted from a web page, it looks like a space and splits nothing.
    if found := re.search(ODD_SPACE, text):
        raise ValueError(f"it holds U+{ord(found[0]):04X}, which only looks like a space; type a plain one")


def _read_inputs(value: object) -> Globs:
    if value == []:  # no edit would ever make the command run again
        raise ValueError("an empty list matches no file; name some, or leave the key out")
    return _read_globs(value)


def _read_globs(value: object) -> Globs:
    patterns = _read_strings(value)
    if isinstance(value, str) and "," in re.sub(r"\{.*\}", "", value):
        raise ValueError(f'\'{value}\' could be one path or several; write a list, such as ["a", "b"]')
    for pattern in patterns:
        _refuse_escapes(pattern)
    if patterns and all(pattern.startswith("!") for pattern in patterns):
        raise ValueError('exclusions alone match nothing; add what to include, such as "**"')
    return Globs(patterns)


def _read_plain_globs(value: object) -> Globs:
    globs = _read_globs(value)
    if globs.excluded:
        raise ValueError("this list takes no ! pattern; name just the files and folders that are meant")
    return globs


def _refuse_escapes(path: str) -> None:
    # TOML reads "src\tools" as src, a tab, and ools.
    if re.search(r"[\x00-\x1f]", path):
        raise ValueError(f"{path!r} holds a control character; write folders with / rather than \\")


def _read_seconds(value: object) -> float:
    total = math.nan
    if isinstance(value, int | float) and not isinstance(value, bool):
        total = min(value, _LONGEST_WAIT + 1)
    elif isinstance(value, str):
        part = rf"(\d+(?:\.\d+)?)\s*(?:({'|'.join(_UNITS)})s?(?![a-z])|$)\s*"
        text = value.strip().lower()
        if len(text) < 40 and re.fullmatch(f"(?:{part})+", text):
            total = sum(float(number) * _UNITS[unit or "s"] for number, unit in re.findall(part, text))
    if not 0 < total <= _LONGEST_WAIT:
        raise ValueError(f'expected seconds above 0 and up to 30 days, such as 300 or "5m", not {value!r}')
    return total


def _read_command(value: object) -> str | tuple[str, ...]:
    words = [value] if isinstance(value, str) else value
    if not isinstance(words, list) or not all(isinstance(word, str) and "\0" not in word for word in words):
        raise ValueError("expected a shell line, or a list of strings")
    if not words or not words[0].strip():
        raise ValueError("the command is empty")
    if isinstance(value, str):
        _refuse_odd_spaces(value)
    run = value.strip() if isinstance(value, str) else tuple(words)
    commands.check_placeholders(commands.selected_as_files(run))
    return run


def _read_place(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("expected a path in quotes")
    _refuse_escapes(value)
    path = posixpath.normpath(value.strip().replace("\\", "/"))
    if re.match(r"/|[A-Za-z]:/|\.\.(/|$)", path):
        raise ValueError(f"'{value}' is outside the repository; write it from the repository root")
    return "" if path == "." else path


def _read_variables(value: object) -> dict[str, str]:
    if not isinstance(value, dict) or any(not isinstance(item, str | int | float) for item in value.values()):
        raise ValueError('expected a table of strings, such as { MODE = "test" }')
    table = {name: str(item).lower() if isinstance(item, bool) else str(item) for name, item in value.items()}
    if any(not name or "=" in name or "\0" in name + item for name, item in table.items()):
        raise ValueError("a variable's name is empty or holds '=', or it holds a NUL character")
    return table


def _read_range(value: object) -> str:
    # Not a float: TOML reads 3.10 as 3.1.
    if not isinstance(value, str | int):
        raise ValueError('expected a version range in quotes, such as ">=2.10"')
    parse_range(str(value))
    return str(value)


# For each `Rule` in model.py: the function that reads it, and what the JSON Schema says that it accepts.
_RULES: dict[str, tuple[Callable[[Any], object], CoreSchema]] = {
    "paths": (_read_globs, _TEXTS),
    "plain_paths": (_read_plain_globs, _TEXTS),
    "inputs": (_read_inputs, _TEXTS),
    "names": (_read_names, _TEXTS),
    "lines": (_read_strings, _TEXTS),
    "variable_names": (_read_variable_names, _TEXTS),
    "seconds": (_read_seconds, core_schema.union_schema([core_schema.float_schema(), _TEXT])),
    "command": (_read_command, _TEXTS),
    "place": (_read_place, _TEXT),
    "variables": (_read_variables, core_schema.dict_schema(_TEXT, core_schema.any_schema())),
    "npm_range": (_read_range, _TEXT),
}


def schema_of(rule: str) -> CoreSchema:
    read, accepts = _RULES[rule]
    return core_schema.no_info_plain_validator_function(read, json_schema_input_schema=accepts)

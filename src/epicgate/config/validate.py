"""Turns the text of epic.toml into a Config, or into all of its problems at once."""

import dataclasses
import re
import tomllib
import typing
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate, chain
from typing import Any
from unicodedata import normalize

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from epicgate import __version__
from epicgate.config.commands import placeholders, selected_as_files
from epicgate.config.model import Config
from epicgate.config.text import advice_for, line_at_fault
from epicgate.errors import Invalid, Unavailable, did_you_mean
from epicgate.wording import count

Key = tuple[str, ...]
Problem = tuple[Key, str]

NESTING_LIMIT = 32

_NAME = re.compile(r"\w[\w.:@/+-]{0,99}")
_KEY_PART = r"""\s*+(?:"[^"\n]*"|'[^'\n]*'|[\w-]+)\s*+"""
_STRING_OR_COMMENT = re.compile(
    r"""(?s)"{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*"""
)
_KEY_LINE = re.compile(rf"\s*+(\[+)?({_KEY_PART}(?:\.{_KEY_PART})*)[\]=]")
_OTHER_TOOLS_WORDS = {
    **dict.fromkeys(("command", "cmd", "script", "entry", "checks"), ("run", "steps")),
    **dict.fromkeys(("files", "glob", "globs", "include"), ("inputs", "paths")),
    **dict.fromkeys(("output", "outputs"), ("writes", "artifacts")),
    **dict.fromkeys(("dir", "directory", "working-directory", "workdir"), ("cwd",)),
}


def validate(text: str) -> Config:
    data = _parse(text)
    problems = [*_version_problems(data.get("requires")), *_reference_problems(data)]
    try:
        config = TypeAdapter(Config).validate_python(data)
    except ValidationError as error:
        problems += map(_explain, error.errors())
    if not problems:
        problems += [*_needs_problems(config), *_selection_problems(config)]
    if problems:
        lines = _key_lines(text)
        found = sorted((_line_of(key, lines), ".".join(key), message) for key, message in problems)
        raise Invalid(
            f"epic.toml has {count(len(found), 'problem')}:\n"
            + "\n".join(f"  epic.toml:{line}: {key}: {message}" for line, key, message in found),
            "Mend those lines and run the command again.",
            fields={"problems": [{"line": line, "key": key, "message": text} for line, key, text in found]},
        )
    return config


def _parse(text: str) -> dict[str, Any]:
    # The parser recurses on brackets, and takes quadratic time and memory over a dotted key.
    plain = _STRING_OR_COMMENT.sub("_", text)
    depths = accumulate(1 if mark in "[{" else -1 for mark in re.findall(r"[][{}]", plain))
    dots = (part.count(".") for part in re.split(r"[\n,=]", plain))
    if max(chain(depths, dots), default=0) > NESTING_LIMIT:
        raise Invalid(
            f"epic.toml is nested too deeply: the limit is {NESTING_LIMIT} levels.",
            "Flatten its lists and tables.",
        )
    try:
        return tomllib.loads(text)
    except ValueError as error:
        number, line = line_at_fault(text, error)
        next_step = advice_for(line) or "Mend that line and run the command again."
        problem = {"line": number, "key": "", "message": f"not valid TOML: {error}"}
        message = f"epic.toml:{number}: {problem['message']}\n  {line[:200]}"
        raise Invalid(message, next_step, fields={"problems": [problem]}) from error


def _version_problems(requires: object) -> Iterator[Problem]:
    if not isinstance(requires, str):
        return
    try:
        wanted = SpecifierSet(requires)
    except InvalidSpecifier:
        yield ("requires",), f"'{requires}' is not a version specifier, such as \">=0.1\""
        return
    # Raised alone: the other problems may be keys that the newer version knows.
    if not wanted.contains(__version__, prereleases=True):
        raise Unavailable(
            f"epic.toml requires epicgate {requires}, and this is {__version__}.", "Upgrade epicgate."
        )


def _reference_problems(data: dict[str, Any]) -> Iterator[Problem]:
    """Finds bad references in the raw tables, so that they are reported along with any wrong type."""

    def table(parent: object, name: str) -> dict[str, Any]:
        value = parent.get(name) if isinstance(parent, dict) else None
        return value if isinstance(value, dict) else {}

    checks, changes = table(data, "checks"), table(data, "changes")
    for name in checks:
        if not _NAME.fullmatch(name):
            yield ("checks", name), "a check's name is letters, digits and . : @ / + - _"
    spellings: dict[str, str] = {}
    for name in checks:
        if isinstance(lock := table(checks, name).get("lock"), str):
            first = spellings.setdefault(re.sub(r"[\W_]", "", normalize("NFKC", lock).casefold()), lock)
            if first != lock:
                yield ("checks", name, "lock"), f"'{lock}' and '{first}' are two locks; spell them the same"
    lists: dict[Key, object] = {("changes", name, "run"): table(changes, name).get("run") for name in changes}
    lists |= {("checks", name, "needs"): table(checks, name).get("needs") for name in checks}
    lists |= {("checks", name, "part_of"): table(checks, name).get("part_of") for name in checks}
    lists["boundary", "steps"] = table(data, "boundary").get("steps")
    for key, value in lists.items():
        names = value if isinstance(value, list) else [value]
        for index, named in enumerate(names):
            if isinstance(named, str) and named not in checks:
                yield key, f"there is no [checks.{named}].{did_you_mean(named, checks)}"
            elif named is not None and named in names[:index]:
                yield key, f"'{named}' is listed twice"


def _needs_problems(config: Config) -> Iterator[Problem]:
    try:
        TopologicalSorter({name: check.needs for name, check in config.checks.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        yield ("checks", cycle[0], "needs"), f"these need each other, so none can start: {' -> '.join(cycle)}"
    for name, check in config.checks.items():
        for needed in (each for each in check.needs if placeholders(config.checks[each].run)):
            yield ("checks", name, "needs"), f"'{needed}' takes files, and a needed check is given none"


def _selection_problems(config: Config) -> Iterator[Problem]:
    for name, check in config.checks.items():
        narrow = check.narrow or ""
        has_selected, fills_it = selected_as_files(narrow) != narrow, check.select not in (None, "package")
        if selected_as_files(check.run) != check.run or (check.select and placeholders(check.run)):
            yield ("checks", name, "run"), "this is the whole check; put the line for a selection in `narrow`"
        elif fills_it and (not has_selected or placeholders(narrow)):
            yield ("checks", name, "select"), "this needs a `narrow` line with {selected}, and no {files}"
        elif has_selected and not fills_it:
            yield ("checks", name, "narrow"), 'nothing fills {selected}; add a line such as select = "pytest"'


def _explain(error: ErrorDetails) -> Problem:
    key = tuple(map(str, error["loc"]))
    match error["type"]:
        case "unexpected_keyword_argument":
            return key, f"unknown key.{_hint(key)}"
        case "missing":
            return key, "this key is required"
        case "dataclass_type" | "dict_type":
            return key, f"expected a table, such as [{'.'.join(key)}]"
        case "bool_parsing" | "bool_type":
            return key, "expected true or false"
        case "string_type":
            return key, "expected text in quotes"
        case _:
            return key, error["msg"].removeprefix("Value error, ")


def _hint(key: Key) -> str:
    *table, name = key
    if table and name in ("requires", "state"):
        return " It belongs at the top of the file, before the first [table]."
    known = _known_keys(tuple(table))
    if meant := [word for word in _OTHER_TOOLS_WORDS.get(name.lower(), ()) if word in known]:
        return f" Did you mean '{meant[0]}'?"
    return did_you_mean(name, known) or f" Known: {', '.join(known)}"


def _known_keys(table: Key) -> list[str]:
    kind: Any = Config
    for part in table:
        kind = typing.get_args(kind)[1] if typing.get_origin(kind) is dict else kind.__annotations__[part]
    return [field.name for field in dataclasses.fields(kind)]


def _key_lines(text: str) -> dict[Key, int]:
    """Finds the line on which each key first appears. No TOML library for Python keeps positions."""
    lines: dict[Key, int] = {}
    table: Key = ()
    # A line inside a long string, such as a script, is no key.
    plain = _STRING_OR_COMMENT.sub(lambda found: "\n" * found[0].count("\n") or found[0], text)
    for number, line in enumerate(plain.split("\n"), 1):
        if found := _KEY_LINE.match(line):
            parts = tuple(part.strip().strip("\"'") for part in re.findall(_KEY_PART, found[2]))
            if found[1]:
                table, parts = parts, ()
            key = table + parts
            for length in range(1, len(key) + 1):
                lines.setdefault(key[:length], number)
    return lines


def _line_of(key: Key, lines: dict[Key, int]) -> int:
    return next((lines[key[:length]] for length in range(len(key), 0, -1) if key[:length] in lines), 1)

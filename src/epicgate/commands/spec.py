"""Reads a command's flags from its function's signature, and checks the arguments given for them."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, get_args

from epicgate.commands import COMMANDS
from epicgate.commands.answer import Answer
from epicgate.errors import Invalid


class Help(NamedTuple):
    """Describes a parameter, as in `Annotated[str, Help("Why.", "TEXT", "the old one is gone")]`.

    The parameter's type says how it is given: bool is a switch, Sequence[str] repeats, float is seconds and
    object is JSON. One with no default is required, and one before the `*` is positional.
    """

    text: str
    value: str = ""  # what --help calls the value
    example: str = ""
    short: str | None = None
    # How a list takes bare words and those after `--`: "only" those, those "too", or "more" after its flag.
    words: Literal["only", "too", "more"] | None = None


CardOption = Annotated[str | None, Help("The card. Default: EPICGATE_CARD.", "ID", "parser")]
CardId = Annotated[str, Help("The card's id.", "ID", "parser")]
Worker = Annotated[str | None, Help("Who holds the card.", "NAME", "agent-2")]
Paths = Annotated[
    Sequence[str], Help("A file or folder. Paths may also follow --.", "P", "src/feed.ts", words="too")
]
Force = Annotated[bool, Help("Ignore receipts and run again.")]
Plan = Annotated[bool, Help("Show what would run and why, and run nothing.")]


class Flag(NamedTuple):
    """One parameter of a command. `key` is its keyword in the API."""

    key: str
    kind: object
    help: Help
    default: object = None
    required: bool = False
    positional: bool = False

    @property
    def name(self) -> str:
        """Returns `--body-file` for body_file, `ID` for a positional, and `--` for the trailing words."""
        if self.positional:
            return self.help.value
        return "--" if self.help.words == "only" else f"--{self.key.rstrip('_').replace('_', '-')}"

    @property
    def switch(self) -> bool:
        return self.kind is bool

    @property
    def repeats(self) -> bool:
        return self.kind == Sequence[str]

    @property
    def usage(self) -> str:
        written = self.name if self.positional or self.switch else f"{self.name} {self.help.value}"
        return f"{written}..." if self.repeats else written


class Declaration(NamedTuple):
    """A command, as its function's signature declares it."""

    name: str
    function: Callable[..., Answer]
    flags: tuple[Flag, ...]

    @property
    def answer(self) -> type[Answer]:
        kind: type[Answer] = self.function.__annotations__["return"]
        return kind

    def checked(self, given: Mapping[str, object], usage: str, as_flags: bool) -> dict[str, Any]:
        """Returns the function's arguments, or raises Invalid. None counts as not given.

        An error names flags if `as_flags` is set, and keywords if not. `usage` is its next step.
        """
        title = self.name if as_flags else self.function.__name__
        arguments = {}
        for flag in self.flags:
            if (value := given.get(flag.key)) is not None:
                try:
                    arguments[flag.key] = _CONVERTERS[flag.kind](value)
                except _WrongKind as wanted:
                    name = flag.name if as_flags else f"{title}: {flag.key}"
                    raise Invalid(f"{name} takes {wanted}, not {value!r:.100}.", usage) from None
            if flag.required and arguments.get(flag.key) in (None, "", []):
                raise Invalid(f"{title} needs {flag.usage if as_flags else flag.key}.", usage)
        return arguments


def load(name: str) -> Declaration:
    """Imports the command's module, and reads its function. `inspect` is avoided, for start-up's sake."""
    module, _ = COMMANDS[name]
    function = getattr(import_module(f"epicgate.commands.{module}"), name.replace(".", "_"))
    code, defaults = function.__code__, function.__kwdefaults__ or {}
    flags = []
    for place, key in enumerate(code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount], 1):
        kind, described = get_args(function.__annotations__[key])
        if isinstance(kind, UnionType):
            (kind,) = set(get_args(kind)) - {NoneType}
        flags.append(
            Flag(key, kind, described, defaults.get(key), key not in defaults, place < code.co_argcount)
        )
    return Declaration(name, function, tuple(flags))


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


def _json(value: object) -> object:
    try:
        return json.loads(json.dumps(value))
    except (TypeError, ValueError, RecursionError):
        raise _WrongKind("what JSON can hold: dicts, lists, text and numbers") from None


_CONVERTERS: dict[object, Callable[[object], object]] = {
    str: _text,
    Sequence[str]: _texts,
    bool: _switch,
    int: _integer,
    float: _seconds,
    object: _json,
}

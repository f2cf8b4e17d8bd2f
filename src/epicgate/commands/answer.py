"""Defines the base of the record that every command returns."""

from collections.abc import Iterable, Mapping
from types import NoneType
from typing import Any, Self, dataclass_transform, get_args, get_origin, get_type_hints

from epicgate.errors import Exit, GateError
from epicgate.output.json import plain, public_names
from epicgate.output.text import Line, Spelling


@dataclass_transform(kw_only_default=True)
class _KeywordRecord:
    """Type checkers see a dataclass. Making real ones would slow the start of every command."""

    def __init__(self, **values: object) -> None:
        self.__dict__.update(values)


class Answer(_KeywordRecord):
    """A command's result. The fields that a subclass declares are its JSON, however the command ends.

    A field whose name starts with `_` serves only the text. A list that is too long to hold may be given as
    an iterator: the command line streams it, and the API reads it whole.
    """

    exit_code: int = Exit.OK
    error: GateError | None = None  # what kept checks from running, such as a missing tool

    reveals_secret = False  # if so, the output is not masked

    def render(self, spell: Spelling) -> Iterable[Line]:
        """Returns the text for standard output, from this record alone."""
        return []

    def remarks(self) -> list[str]:
        """Returns what the command line adds on standard error, with --json too."""
        return []

    @property
    def ok(self) -> bool:
        return self.exit_code == Exit.OK

    def __bool__(self) -> bool:
        """An answer is true only if it is ok, or `if gate.verify():` would pass on an unsealed tree."""
        return self.ok

    @property
    def status(self) -> str:
        """Names the exit code. An unknown one, which a user's command passed on, is "failed"."""
        return next((code for code in Exit if code == self.exit_code), Exit.FAILED).status

    @classmethod
    def field_names(cls) -> list[str]:
        kinds = (kind for kind in reversed(cls.__mro__) if kind not in Answer.__mro__)
        return [name for kind in kinds for name in kind.__annotations__ if not name.startswith("_")]

    @classmethod
    def stopped(cls, error: GateError, exit_code: int) -> Self:
        """Returns the answer of a command that this error stopped. What the error does not give is empty."""
        hints = get_type_hints(cls)
        values = {name: error.fields.get(name) or _empty(hints[name]) for name in cls.field_names()}
        return cls(exit_code=exit_code, error=error, **values)

    def as_dict(self) -> dict[str, Any]:
        """Returns the JSON's object, less `schema` and `command`, as plain dicts and lists."""
        names = self.field_names()
        fields = {name: getattr(self, name) for name in names}
        details = dict(self.error.fields) if self.error else {}
        fields["problems"] = details.pop("problems", [])  # of epic.toml, which may stop any command
        fields["error"] = self.error and {
            "message": self.error.message,
            "next": self.error.next,
            **{name: value for name, value in details.items() if name not in names},
        }
        data = {name: plain(value) for name, value in fields.items()}
        return {"status": self.status, "exit_code": int(self.exit_code), **data}

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={getattr(self, name)!r}" for name in ("status", *self.field_names()))
        return f"{type(self).__name__}({shown})"


def _empty(hint: Any) -> object:
    """Returns a type's empty value: None if it allows that, and else "", 0, False, [], {} or such fields."""
    kind = get_origin(hint) or hint
    if hint is Any or NoneType in get_args(hint):
        return None
    if hasattr(kind, "_fields"):
        hints = get_type_hints(kind)
        return {name: _empty(hints[name]) for name in public_names(kind)}
    for basic in (bool, int, float, str):
        if issubclass(kind, basic):
            return basic()
    return {} if issubclass(kind, Mapping) else []

"""Defines the base of what every command returns."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, dataclass_transform

from epicgate.errors import Exit, GateError
from epicgate.system.secrets import mask_all

_NOT_FIELDS = ("exit_code", "error", "absent", "detail")


@dataclass_transform(kw_only_default=True)
class _KeywordRecord:
    """Type checkers see a dataclass. Making real ones would slow the start of every command."""

    def __init__(self, **values: object) -> None:
        self.__dict__.update(values)


class Answer(_KeywordRecord):
    """An answer is a command's result. The attributes that a subclass declares are the fields of its JSON.

    The exception is `detail`, in which a subclass keeps what only the terminal needs. It is not public.
    """

    exit_code: int = Exit.OK
    error: GateError | None = None  # what kept checks from running, such as a missing tool
    absent: tuple[str, ...] = ()  # fields that do not apply to this form of the command; the JSON omits them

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

    def json_fields(self) -> dict[str, object]:
        """Returns the command's own fields, in the order of their declaration."""
        names = (name for kind in reversed(type(self).__mro__[:-2]) for name in kind.__annotations__)
        return {name: getattr(self, name) for name in names if name not in (*_NOT_FIELDS, *self.absent)}

    def as_dict(self) -> dict[str, Any]:
        """Returns the JSON's object, less `schema` and `command`, as plain dicts and lists."""
        fields = {"status": self.status, "exit_code": int(self.exit_code)}
        fields |= {**(self.error.fields if self.error else {}), **self.json_fields()}
        if self.error:
            fields["error"] = {"message": self.error.message, "next": self.error.next}
        return {name: mask_all(value, str) for name, value in fields.items()}

    def __repr__(self) -> str:
        shown = {"status": self.status, **self.json_fields()}
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


def values_of(source: object, names: Iterable[str], **replaced: object) -> dict[str, Any]:
    """Returns these attributes of `source`, with some replaced, from which to build its public form."""
    return {name: getattr(source, name) for name in names} | replaced

"""Collects the commands that a project's CI and its hooks run, and those that init must not take."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from epicgate.ecosystems.lines import ProjectCall, commands_in
from epicgate.ecosystems.steps import LeftOut


class Sourced(NamedTuple):
    call: ProjectCall
    source: str  # the file that has it
    is_near_release: bool = False  # its job also publishes, or holds secrets


@dataclass
class CiListing:
    calls: list[Sourced] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    refused: list[tuple[ProjectCall, str]] = field(default_factory=list)  # each with the reason
    is_partial: bool = False  # CI runs something that init cannot read

    def add(
        self, script: ProjectCall, source: str, why_not: str = "", *, is_near_release: bool = False
    ) -> None:
        for call in commands_in(script):
            if why_not:
                self.refused.append((call, why_not))
            else:
                self.calls.append(Sourced(call, source, is_near_release))


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    """Returns a YAML value that may be a list, one item, or a table of names as a list."""
    return list(value) if isinstance(value, list | dict) else [value] if value else []

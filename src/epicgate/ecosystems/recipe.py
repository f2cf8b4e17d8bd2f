"""Collects the tables of a new epic.toml."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from epicgate.ecosystems.steps import LeftOut, ProjectCall, ToolUse

Keys = dict[str, Any]


@dataclass
class Recipe:
    found: list[str] = field(default_factory=list)  # the tools, for the report
    notes: list[str] = field(default_factory=list)  # what the user still has to see to
    left_out: list[LeftOut] = field(default_factory=list)
    disabled: dict[str, tuple[str, Keys]] = field(default_factory=dict)  # checks to write commented out
    set_up: list[ProjectCall] = field(default_factory=list)  # CI's own installs
    also: list[ProjectCall] = field(default_factory=list)  # what a template leaves init to add, if it is new
    node: Keys = field(default_factory=dict)
    checks: dict[str, tuple[str, Keys]] = field(default_factory=dict)  # with a comment for each
    uses: dict[str, list[ToolUse]] = field(default_factory=dict)  # the tools that each check runs
    changes: dict[str, Keys] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)
    generated: list[str] = field(default_factory=list)
    storage: list[str] = field(default_factory=list)
    shared: list[str] = field(default_factory=list)
    install: str = ""
    deny: list[str] = field(default_factory=list)

    def check(self, name: str, comment: str, run: str | list[str], **keys: object) -> str:
        """Adds a check, less its empty keys, and returns the unused name that it got."""
        name = unused(name, self.checks)
        self.checks[name] = (comment, {"run": run} | {key: value for key, value in keys.items() if value})
        return name

    def step(self, name: str, comment: str, run: str | list[str], **keys: object) -> str:
        """Adds a check that is also the boundary's next step, and returns its name."""
        self.steps.append(self.check(name, comment, run, **keys))
        return self.steps[-1]

    def keys(self, check: str) -> Keys:
        return self.checks[check][1]

    def change(self, name: str, paths: Sequence[str], *run: str) -> None:
        """Has a change to these paths run those checks in `run` that the recipe has."""
        checks = [check for check in run if check in self.checks]
        same = next((keys for keys in self.changes.values() if keys["paths"] == list(paths)), None)
        if same is None:
            name = checks[0] if name in self.changes and checks else name
            self.changes[unused(name, self.changes)] = {"paths": list(paths), "run": checks}
        else:
            same["run"] += [check for check in checks if check not in same["run"]]

    def in_narrow(self, check: str) -> bool:
        return any(check in keys["run"] for keys in self.changes.values())

    def unselect(self, check: str) -> None:
        for name, keys in list(self.changes.items()):
            if keys["run"] == [check]:
                del self.changes[name]
            keys["run"] = [each for each in keys["run"] if each != check]

    def leave_to_boundary(self, check: str) -> None:
        """Leaves narrow a step only for a change to its settings. A part of a step goes altogether."""
        self.unselect(check)
        for key in ("narrow", "select"):
            self.keys(check).pop(key, None)
        if check not in self.steps:
            del self.checks[check], self.uses[check]

    def add_install(self, folder: str, line: str) -> None:
        placed = f"(cd {shlex.quote(f'./{folder}')} && {line})" if folder else line
        self.install = f"{self.install} && {placed}" if self.install else placed

    def add_found(self, tool: str, folder: str = "") -> None:
        if (label := f"{tool} in {folder}" if folder else tool) not in self.found:
            self.found.append(label)


def labelled(folder: str, name: str) -> str:
    return f"{posixpath.basename(folder)}-{name}" if folder else name


def unused(wanted: str, taken: Keys) -> str:
    """Returns a name like `wanted` that is not taken, and that TOML accepts without quotes."""
    name = re.sub(r"[^A-Za-z0-9_]+", "-", wanted).strip("-")[:60] or "check"
    return next(n for n in (name, *(f"{name}-{i + 2}" for i in range(len(taken)))) if n not in taken)

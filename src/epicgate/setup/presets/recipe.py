"""Collects the tables of a new epic.toml, and writes them out with comments."""

import posixpath
import re
import shlex
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import tomlkit

from epicgate import __version__
from epicgate.config.globs import escape

Keys = dict[str, Any]

_INTRODUCTION = """\
# narrow runs the checks of each change type that a changed file matches.
# boundary runs its steps in order, once, and seals the tree. doctor checks this file.
"""
_COMMENTS = {
    "node": "Checks run on the first Node that fits: in `path`, on PATH, or from a version manager.",
    "changes": "Which checks prove a change to which files. [] leaves it all to the boundary.",
    "boundary": "The full pass, in order.",
    "generated": "Bytes that a tool owns. Only a check that lists them in `writes` may change them.",
    "storage": "Append-only, and expensive to produce.",
    "epic": "Run by start, and otherwise only by install.",
    "guard": "Commands that agents may not run while an epic is open.",
}


@dataclass
class Recipe:
    found: list[str] = field(default_factory=list)  # the tools, for the report
    notes: list[str] = field(default_factory=list)  # what the user still has to see to
    node: Keys = field(default_factory=dict)
    checks: dict[str, tuple[str, Keys]] = field(default_factory=dict)  # with a comment for each
    changes: dict[str, Keys] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)
    generated: list[str] = field(default_factory=list)
    storage: list[str] = field(default_factory=list)
    install: str = ""
    deny: list[str] = field(default_factory=list)

    def check(self, name: str, comment: str, run: str | list[str], **keys: object) -> str:
        """Adds a check, less its empty keys, and returns the unused name that it got."""
        name = _unused(name, self.checks)
        self.checks[name] = (comment, {"run": run} | {key: value for key, value in keys.items() if value})
        return name

    def step(self, name: str, comment: str, run: str | list[str], **keys: object) -> str:
        """Adds a check that is also the boundary's next step, and returns its name."""
        self.steps.append(self.check(name, comment, run, **keys))
        return self.steps[-1]

    def change(self, name: str, paths: list[str], *run: str) -> None:
        """Adds a change type, which runs those checks in `run` that the recipe has."""
        checks = [check for check in run if check in self.checks]
        self.changes[_unused(name, self.changes)] = {"paths": paths, "run": checks}


def below(folder: str, pattern: str) -> str:
    """Rewrites a pattern that is relative to `folder` as one from the folder that holds it."""
    sign = "!" if pattern.startswith("!") else ""
    return sign + posixpath.join(escape(folder), pattern.removeprefix(sign))


def combine(parts: list[tuple[str, str, Recipe]]) -> Recipe:
    """Merges the recipes of several projects, each given with its toolchain and its folder."""
    whole = Recipe()
    uses = Counter(name for _, _, part in parts for name in part.checks)
    installs = []
    for toolchain, folder, part in parts:
        label = posixpath.basename(folder) or toolchain
        names = {}
        for name, (comment, keys) in part.checks.items():
            wanted = f"{label}-{name}" if uses[name] > 1 else name
            names[name] = whole.check(wanted, comment, **_moved(keys, folder))
        for name, keys in part.changes.items():
            paths = [below(folder, pattern) for pattern in keys["paths"]]
            whole.change(f"{label}-{name}" if folder else name, paths, *map(names.__getitem__, keys["run"]))
        whole.steps += map(names.__getitem__, part.steps)
        whole.found += [f"{tool} in {folder}" if folder else tool for tool in part.found]
        whole.notes += part.notes
        whole.deny += part.deny
        if part.install:
            installs.append(
                f"(cd {shlex.quote(f'./{folder}')} && {part.install})" if folder else part.install
            )
    whole.install = " && ".join(installs)
    return whole


def render(recipe: Recipe, schema: str | None) -> str:
    """Returns the text of epic.toml. `schema` is the path of the JSON Schema, for editors."""
    tables: list[tuple[str, str, Keys]] = [
        ("node", _COMMENTS["node"], recipe.node),
        *((f"checks.{name}", comment, keys) for name, (comment, keys) in recipe.checks.items()),
        *(
            (f"changes.{name}", "" if index else _COMMENTS["changes"], keys)
            for index, (name, keys) in enumerate(recipe.changes.items())
        ),
    ]
    for name, key, value in (
        ("boundary", "steps", recipe.steps),
        ("generated", "paths", recipe.generated),
        ("storage", "paths", recipe.storage),
        ("epic", "install", recipe.install),
        ("guard", "deny", recipe.deny),
    ):
        tables.append((name, _COMMENTS[name], {key: value} if value else {}))
    version = ".".join(__version__.split(".")[:2])
    blocks = [f'{_INTRODUCTION}requires = ">={version}"\n']
    if schema:
        blocks.insert(
            0, f"#:schema {schema}\n# For your editor. In a new clone, `epicgate init` writes it.\n"
        )
    for name, comment, keys in tables:
        if keys:
            lines = [f"{key} = {_toml(value)}\n" for key, value in keys.items()]
            blocks.append((f"# {comment}\n" if comment else "") + f"[{name}]\n" + "".join(lines))
    if not recipe.generated:
        blocks.append(f'# {_COMMENTS["generated"]}\n# [generated]\n# paths = ["src/generated/"]\n')
    return "\n".join(blocks)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return str(tomlkit.item(value).as_string())


def _moved(keys: Keys, folder: str) -> Keys:
    moved = {"run": keys["run"], "cwd": posixpath.join(folder, keys.get("cwd", "")).rstrip("/")}
    for key, value in keys.items():
        if key in ("inputs", "when", "writes"):
            value = [below(folder, pattern) for pattern in value]
        moved.setdefault(key, posixpath.join(folder, value) if key == "warm" else value)
    return moved


def _unused(wanted: str, taken: Keys) -> str:
    """Returns a name like `wanted` that is not taken, and that TOML accepts without quotes."""
    name = re.sub(r"[^A-Za-z0-9_]+", "-", wanted).strip("-")[:60]
    return next(n for n in (name, *(f"{name}-{i + 2}" for i in range(len(taken)))) if n not in taken)

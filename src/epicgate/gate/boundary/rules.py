"""Notices that epic.toml checks or protects less than it did when the epic began."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from epicgate.config import commands
from epicgate.config.globs import Globs
from epicgate.config.load import load
from epicgate.config.model import ChangeType, Check, Config, Resource
from epicgate.config.source import FILE_NAME
from epicgate.epic.access import open_board
from epicgate.epic.lifecycle import keep_rules
from epicgate.errors import GateError, Incomplete
from epicgate.gate.judge.consent import Consent
from epicgate.gate.judge.records import digest_of
from epicgate.state.records import Epic
from epicgate.state.workspace import Workspace

# How a key of a check may change with no consent. A change to any key that is not here needs it.
_FREE = ("timeout", "lock")
_MAY_GROW = ("config", "needs", "fail_on", "key_env")
_MAY_SHRINK = ("writes",)
_MAY_BECOME = {"cache": False, "observe": True, "isolate": True, "part_of": None, "warm": None, "when": None}


class RuleChange(NamedTuple):
    check: str  # or another table, such as "storage"
    key: str | None  # None: the step was removed
    before: str = ""
    after: str = ""

    def __str__(self) -> str:
        if self.key is None:
            return f"{self.check} is no longer a step"
        return f"{self.check}: `{self.key}` was {self.before}, and is now {self.after}"


def weakened(before: Config, after: Config) -> list[RuleChange]:
    """Returns each change that could let a check pass more easily, or that protects less."""
    steps = after.in_order(after.boundary.steps)
    changes = [RuleChange(name, None) for name in before.in_order(before.boundary.steps) if name not in steps]
    typed = (name for change in before.changes.values() for name in change.run)
    configured = (name for name, check in before.checks.items() if check.config)
    for name in before.in_order([*before.boundary.steps, *typed, *configured]):
        if name in after.checks:
            changes += _weakened_keys(name, before.checks[name], after.checks[name])
        elif RuleChange(name, None) not in changes:
            changes.append(RuleChange(name, None))
    for table, key, old, new in _lists(before, after):
        if not _includes(new, old):
            changes.append(RuleChange(table, key, _shown(old), _shown(new)))
    if not _includes(before.shared.paths, after.shared.paths):
        changes.append(RuleChange("shared", "paths", _shown(before.shared.paths), _shown(after.shared.paths)))
    for table, key, was, now in _values(before, after):
        if was and was != now:
            changes.append(RuleChange(table, key, _shown(was), _shown(now)))
    return changes


def require_agreed_rules(workspace: Workspace, accept_because: str | None) -> None:
    """Raises Incomplete if the rules were weakened, unless there is a reason to accept that."""
    board = open_board(workspace)
    if board is None or not (changes := weakened(_agreed(workspace, board.epic), workspace.config)):
        return
    with workspace.db.transaction():
        if Consent(workspace, board).ask({digest_of(each): str(each) for each in changes}, accept_because):
            keep_rules(workspace, board.epic)
            return
    since = "since the epic began" if accept_because is None else "again since they were shown"
    raise Incomplete(
        "\n  ".join([f"The boundary's rules have changed {since}:", *map(str, changes)]),
        f"Put {FILE_NAME} back as it was, or accept the change: "
        + workspace.line("boundary", "--accept-rules", "--reason", "TEXT"),
        fields={"sealed": False, "rules": changes},
    )


def _weakened_keys(name: str, before: Check, after: Check) -> Iterator[RuleChange]:
    for key, old in vars(before).items():
        new = getattr(after, key)
        if key in _MAY_GROW or (key in ("inputs", "when") and old and new):
            fine = _includes(new, old)
        elif key in _MAY_SHRINK:
            fine = _includes(old, new)
        else:
            fine = key in _FREE or _shown(old) == _shown(new) or (key, new) in _MAY_BECOME.items()
        if not fine:
            shown = commands.display if key in ("run", "narrow") and old and new else None
            yield RuleChange(
                name, key, *(repr(shown(each)) if shown else _shown(each) for each in (old, new))
            )


Listed = Globs | Collection[str]


def _lists(before: Config, after: Config) -> Iterator[tuple[str, str, Listed, Listed]]:
    """Yields the lists that may only grow, each as its table, its key, and its two values."""
    for name, old in before.changes.items():
        new = after.changes.get(name, ChangeType(Globs()))
        yield f"changes.{name}", "run", old.run, new.run
        if old.run:
            yield f"changes.{name}", "paths", old.paths, new.paths
    for name, resource in before.resources.items():
        yield (
            f"resources.{name}",
            "commands",
            resource.commands,
            after.resources.get(name, Resource()).commands,
        )
    yield "generated", "paths", before.generated.paths, after.generated.paths
    yield "storage", "paths", before.storage.paths, after.storage.paths
    yield "guard", "deny", before.guard.deny, after.guard.deny
    yield "boundary", "left_to_ci", before.boundary.left_to_ci, after.boundary.left_to_ci


def _values(before: Config, after: Config) -> Iterator[tuple[str, str, object, object]]:
    """Yields the settings that may be added or turned on, but not changed."""
    for name, tool in before.tools.items():
        for key, value in vars(tool).items():
            yield f"tools.{name}", key, value, getattr(after.tools.get(name), key, None)
    yield "node", "version", before.node.version, after.node.version
    yield "epic", "card_env", before.epic.card_env, after.epic.card_env
    for key, value in vars(before.guard).items():
        if isinstance(value, bool):
            yield "guard", key, value, getattr(after.guard, key)


def _includes(wider: Listed, narrower: Listed) -> bool:
    """Says whether one list has every entry of another, and no exclusion that the other lacks."""
    ours, theirs = (set(each.patterns if isinstance(each, Globs) else each) for each in (wider, narrower))
    excluding = {each for each in ours | theirs if each.startswith("!") and isinstance(wider, Globs)}
    return not theirs or (theirs - excluding <= ours and ours & excluding <= theirs)


def _shown(value: object) -> str:
    if isinstance(value, Globs):
        value = value.patterns
    if isinstance(value, dict):
        value = dict(sorted(value.items()))
    return "not set" if value is None else repr(list(value) if isinstance(value, tuple) else value)


def _agreed(workspace: Workspace, epic: Epic) -> Config:
    """Returns the config that the epic began with, or that was last accepted."""
    row = workspace.db.row("SELECT source FROM epic_rules WHERE epic = ?", epic.id)
    source = row["source"] if row else None  # the epic may have begun with no epic.toml
    if source == workspace.config_source:
        return workspace.config
    try:
        return load(source, None, lambda _: None)
    except GateError:  # a file that never loaded set no rules
        return Config()

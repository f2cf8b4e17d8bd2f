"""Notices that the boundary's rules were weakened since the epic began, and records who accepts that."""

import getpass
from typing import NamedTuple

from epicgate.config import commands
from epicgate.config.globs import Globs
from epicgate.config.load import load
from epicgate.config.model import Check, Config
from epicgate.config.source import FILE_NAME
from epicgate.epic.access import open_board
from epicgate.epic.lifecycle import keep_rules
from epicgate.epic.records import Epic
from epicgate.errors import GateError, Incomplete
from epicgate.state.workspace import Workspace


class RuleChange(NamedTuple):
    check: str
    key: str | None  # None: the step was removed
    before: str = ""
    after: str = ""

    def __str__(self) -> str:
        if self.key is None:
            return f"{self.check} is no longer a step"
        return f"{self.check}: `{self.key}` was {self.before}, and is now {self.after}"


def weakened(before: Config, after: Config) -> list[RuleChange]:
    """Returns each change that could let a step pass more easily. Adding a step is none."""
    steps, changes = after.in_order(after.boundary.steps), []
    for name in before.in_order(before.boundary.steps):
        if name not in steps:
            changes.append(RuleChange(name, None))
            continue
        old, new = _rules_of(before.checks[name]), _rules_of(after.checks[name])
        changes += [RuleChange(name, key, old[key], new[key]) for key in old if old[key] != new[key]]
    return changes


def require_agreed_rules(workspace: Workspace, accept_because: str | None) -> None:
    """Raises Incomplete if the rules were weakened, unless there is a reason to accept that."""
    board = open_board(workspace)
    if board is None or not (changes := weakened(_agreed(workspace, board.epic), workspace.config)):
        return
    if accept_because is None:
        raise Incomplete(
            "\n  ".join(["The boundary's rules have changed since the epic began:", *map(str, changes)]),
            f"Put {FILE_NAME} back as it was, or accept the change: "
            + workspace.line("boundary", "--accept-rules", "--reason", "TEXT"),
            fields={"sealed": False, "rules": changes},
        )
    who = workspace.repo.user_name() or getpass.getuser()
    with workspace.db.transaction():
        keep_rules(workspace, board.epic)
        message = f"{who} accepted that {'; '.join(map(str, changes))}. Reason: {accept_because}"
        workspace.events.record("rules.accepted", message, by=who, reason=accept_because, rules=changes)
    workspace.progress.note(message)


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


def _rules_of(check: Check) -> dict[str, str]:
    def patterns(globs: Globs | None) -> str:
        return "not set" if globs is None else str(list(globs.patterns))

    return {
        "run": repr(commands.display(check.run)),
        "cwd": repr(check.cwd),
        "env": str(dict(sorted(check.env.items()))),
        "fail_on": str(sorted(check.fail_on)),
        "when": patterns(check.when),
        "inputs": patterns(check.inputs),
    }

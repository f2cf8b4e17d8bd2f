"""Runs the install, which is the one time that dependencies may change under the workers."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import NamedTuple

from epicgate.checks import logs
from epicgate.checks.command import ConfiguredCommand, Permit
from epicgate.checks.slots import installing
from epicgate.checks.toolchain import Toolchain
from epicgate.ecosystems import ecosystems
from epicgate.errors import Invalid
from epicgate.history.log import Kind
from epicgate.history.operations import operation
from epicgate.state.workspace import Workspace


class Installed(NamedTuple):
    command: str
    seconds: float
    log: str


def install_marks(workspace: Workspace) -> dict[str, int]:
    """Returns the file times that move when anyone installs. Events keep them for the audit."""
    marks = {}
    for path in (mark for each in ecosystems() for mark in each.install_marks):
        with suppress(OSError):
            marks[path] = os.lstat(workspace.repo.absolute(path)).st_mtime_ns
    return marks


def install_command(workspace: Workspace) -> ConfiguredCommand | None:
    """Returns the configured install, if there is one. It raises Unavailable if that could not run."""
    settings = workspace.config.epic
    if not settings.install:
        return None
    return ConfiguredCommand(Toolchain(workspace), settings.install, "The install", settings.install_timeout)


def install(workspace: Workspace, reason: str, held: list[int] | None = None) -> Installed:
    """Runs the install once the running checks have ended. `held` is from the caller's own `installing`."""
    command = install_command(workspace)
    if command is None:
        raise Invalid("epic.toml names no install command.", 'Add one: [epic] install = "npm ci"')
    with between_checks(workspace, held) as run:
        return run(command, reason, workspace.line("install", "--reason", "the last install failed"))


@contextmanager
def between_checks(
    workspace: Workspace, held: list[int] | None = None
) -> Iterator[Callable[[ConfiguredCommand, str, str], Installed]]:
    """Holds off all checks, and yields a function that runs an install with a reason and a retry line."""
    with nullcontext(held) if held else installing(workspace) as keep, operation(workspace, Kind.INSTALL):
        yield partial(_run, workspace, Permit(keep))


def _run(
    workspace: Workspace, permit: Permit, command: ConfiguredCommand, reason: str, again: str
) -> Installed:
    log = logs.new_log(workspace, "install", command.line)
    workspace.events.record("install.start", reason, installed=install_marks(workspace))
    result = command.execute("install", log, permit)
    workspace.events.record(
        "install",
        reason,
        command=command.line,
        passed=result.passed,
        seconds=result.seconds,
        installed=install_marks(workspace),
    )
    shown = logs.shown(workspace, log)
    if not result.passed:
        raise result.error(
            "\n  ".join([f"The install {result.ending}. Log: {shown}", *logs.failing_lines(log)]),
            f"Mend that, then: {again}",
        )
    return Installed(command.line, result.seconds, shown)

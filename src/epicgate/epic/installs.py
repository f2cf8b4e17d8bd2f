"""The install: the one time that dependencies may change under the workers."""

import os
from contextlib import suppress
from typing import NamedTuple

from epicgate.checks import logs
from epicgate.checks.slots import installing
from epicgate.checks.toolchain import Toolchain, Tools
from epicgate.errors import Failed, Invalid, TimedOut
from epicgate.state.workspace import Workspace
from epicgate.system.process import supervise

# Package managers write one of these on every install that does anything.
_MARKS = (".modules.yaml", ".pnpm/lock.yaml", ".package-lock.json", ".yarn-integrity", ".yarn-state.yml")


class Installed(NamedTuple):
    command: str
    seconds: float
    log: str


def install_marks(workspace: Workspace) -> dict[str, int]:
    """Times that move when anyone installs. Events keep them for the audit."""
    marks = {}
    for path in (f"node_modules/{name}" for name in _MARKS):
        with suppress(OSError):
            marks[path] = os.lstat(workspace.repo.absolute(path)).st_mtime_ns
    return marks


def install_tools(workspace: Workspace) -> Tools | None:
    """None if no install is configured. Raises Unavailable if it could not run."""
    run = workspace.config.epic.install
    return Toolchain(workspace).tools(run, purpose="The install") if run else None


def install(workspace: Workspace, reason: str) -> Installed:
    settings, toolchain, tools = workspace.config.epic, Toolchain(workspace), install_tools(workspace)
    if not settings.install or not tools:
        raise Invalid("epic.toml names no install command.", 'Add one: [epic] install = "npm ci"')
    line = toolchain.shell_line(settings.install, (), "", tools, settings.install_timeout)
    log = logs.new_log(workspace, "install", line)
    with installing(workspace) as keep, workspace.progress.running("install", log):
        workspace.events.record("install.start", reason, installed=install_marks(workspace))
        finished = supervise(
            toolchain.argv(settings.install, timeout=settings.install_timeout),
            cwd=workspace.repo.root,
            env=tools.environment(workspace),
            log=log,
            timeout=settings.install_timeout,
            keep=keep,
        )
        workspace.events.record(
            "install",
            reason,
            passed=finished.passed,
            seconds=finished.seconds,
            installed=install_marks(workspace),
        )
    shown = logs.shown(workspace, log)
    if not finished.passed:
        how = "ran out of time" if finished.timed_out else f"exited {finished.exit_code}"
        raise (TimedOut if finished.timed_out else Failed)(
            "\n  ".join([f"The install {how}. Log: {shown}", *logs.failing_lines(log)]),
            f"Mend that, then: {workspace.line('install', '--reason', 'the last install failed')}",
        )
    return Installed(line, round(finished.seconds, 2), shown)

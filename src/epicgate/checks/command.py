"""Runs a command from epic.toml. Checks, installs, dumps and recoveries all start here."""

import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from epicgate.checks.outcomes import Status
from epicgate.checks.toolchain import Toolchain
from epicgate.config import commands
from epicgate.config.commands import Run
from epicgate.errors import Exit, Failed, GateError, TimedOut
from epicgate.system.reads.trace import Trace

# Under Linux's 128 KiB for one argument, since package managers join the files into one shell line.
_BATCH_BYTES = 60_000
_NEEDS_SHELL = r"[|&;<>\n(`$=]|\A[.!{]|\A(exit|cd|test|if|for)\b"

# Turns a command's words, variables and folder into the words and variables that start it in a view.
Enter = Callable[[list[str], dict[str, str], str], tuple[list[str], dict[str, str]]]


def as_it_is(argv: list[str], env: dict[str, str], cwd: str) -> tuple[list[str], dict[str, str]]:
    return argv, env


class Permit(NamedTuple):
    """The locks, leases and view under which a command runs."""

    keep: Sequence[int] = ()  # descriptors, held until the command's last process is gone
    environment: Mapping[str, str] = {}  # variables to add
    lost: Callable[[], bool] = lambda: False  # once this is true, the command is stopped
    enter: Enter = as_it_is
    cold: bool = False  # whether task runners' caches are off


class CommandResult(NamedTuple):
    status: Status
    exit_code: int
    seconds: float
    reason: str

    @property
    def passed(self) -> bool:
        return self.status == Status.PASSED

    @property
    def ending(self) -> str:
        """Says how a command that did not pass ended, in words that follow its name."""
        return "ran out of time" if self.status == Status.TIMEOUT else f"exited {self.exit_code}"

    def error(self, message: str, next_step: str) -> GateError:
        """Returns the error whose exit code fits this ending."""
        return (TimedOut if self.status == Status.TIMEOUT else Failed)(message, next_step)


class ConfiguredCommand:
    """A command whose tools were found. Making one raises Unavailable if a tool is missing or too old."""

    def __init__(
        self,
        toolchain: Toolchain,
        run: Run,
        purpose: str,
        timeout: float,
        *,
        cwd: str = "",
        env: Mapping[str, str] = {},
        defaults: Mapping[str, str] = {},
        arguments: Sequence[str] = (),
        fail_on: Sequence[str] = (),
        empty_exit: int | None = None,
    ) -> None:
        """`purpose` begins a sentence about it. `defaults` are variables that `env` may override."""
        self.tools = toolchain.tools(run, cwd, env, purpose)
        self._toolchain = toolchain
        self._run = run
        self._timeout = timeout
        self._cwd = cwd
        self._defaults = defaults
        self._arguments = arguments
        self._fail_on = fail_on
        self._empty_exit = empty_exit
        self.line = self._shell_line()

    def argv(self, arguments: Sequence[str]) -> list[str]:
        """Returns the words that would start it with these arguments in place of its own."""
        return self._toolchain.argv(self._run, arguments)

    def environment(self) -> dict[str, str]:
        """Returns the variables that the command starts with."""
        tools = self.tools._replace(variables={**self._defaults, **self.tools.variables})
        return tools.environment(self._toolchain.workspace)

    def execute(
        self, label: str, log: str, permit: Permit, root: str | None = None, trace: Trace | None = None
    ) -> CommandResult:
        """Runs it under a supervisor, in the tree at `root`. All of its batches share the time limit.

        With a `trace`, it is observed, and that is filled with what it touched.
        """
        from epicgate.ecosystems.runners import cold_command
        from epicgate.system.process import ProcessResult, supervise

        workspace = self._toolchain.workspace
        cwd = os.path.normpath(os.path.join(root or workspace.repo.root, self._cwd))
        workspace.find_secrets()
        last, spent, empty = ProcessResult(0, 0), 0.0, True
        with workspace.progress.running(label, log):
            for batch in batches(self._arguments):
                env = {**self.environment(), **permit.environment, "PWD": cwd}
                argv = self._toolchain.argv(self._run, batch, self._timeout)
                argv, env = permit.enter(*(cold_command(argv, env) if permit.cold else (argv, env)), cwd)
                last = supervise(
                    argv,
                    cwd=cwd,
                    env=env,
                    log=log,
                    timeout=max(self._timeout - spent, 0.001),
                    fail_on=self._fail_on,
                    keep=permit.keep,
                    cancelled=lambda: workspace.stopping.is_set() or permit.lost(),
                    trace=trace,
                )
                spent += last.seconds
                workspace.pause(0)  # raises if we were interrupted
                if last.exit_code == self._empty_exit:
                    last = last._replace(exit_code=0)
                else:
                    empty = False
                if not last.passed:
                    break
        if permit.lost():
            status, reason = Status.UNAVAILABLE, "it lost its lock and was stopped"
        elif last.timed_out:
            status, reason = Status.TIMEOUT, f"it was stopped after {self._timeout:g} s"
        elif last.exit_code == 127:
            status, reason = Status.UNAVAILABLE, "a program that it starts was not found"
        elif last.exit_code:
            status, reason = Status.FAILED, f"exit {last.exit_code}"
        elif last.matched:
            status, reason = Status.FAILED, f"it exited 0, but printed '{last.matched}' (fail_on)"
        elif empty:
            status, reason = Status.SKIPPED, "the selected files hold no test that it runs"
        else:
            status, reason = Status.PASSED, ""
        exit_code = int(Exit.TIMEOUT) if last.timed_out else last.exit_code
        return CommandResult(status, exit_code, round(spent, 2), reason)

    def _shell_line(self) -> str:
        """Returns the same run as one line to paste at the repository root."""
        command = commands.display(self._run, self._arguments)
        if isinstance(self._run, str) and re.search(_NEEDS_SHELL, self._run):
            command = f"bash -o pipefail {'-ec' if chr(10) in self._run else '-c'} {shlex.quote(command)}"
        words = [f"{name}={shlex.quote(value)}" for name, value in self.tools.variables.items()]
        if self.tools.first:
            words.insert(0, f'PATH={shlex.quote(os.pathsep.join(self.tools.first))}:"$PATH"')
        words += map(os.path.basename, self._toolchain.under_timeout(self._timeout))
        return " ".join([*([f"cd {shlex.quote(self._cwd)} &&"] if self._cwd else []), *words, command])


def batches(arguments: Sequence[str]) -> list[list[str]]:
    """Splits the arguments so that each batch fits on one command line. There is always at least one."""
    found: list[list[str]] = [[]]
    room = _BATCH_BYTES
    for argument in arguments:
        size = len(os.fsencode(argument)) + 9
        if size > room:
            found.append([])
            room = _BATCH_BYTES
        found[-1].append(argument)
        room -= size
    return found

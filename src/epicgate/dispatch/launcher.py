"""Turns dispatch's flags into the line that starts a card's worker."""

import os
import shlex
import shutil
from collections.abc import Callable, Sequence
from typing import NamedTuple

from epicgate.agents.launch import LAUNCHABLE, Launch, headless, path_with_epicgate
from epicgate.dispatch.attempts import AttemptReport
from epicgate.dispatch.brief import Brief
from epicgate.errors import Invalid, Unavailable
from epicgate.state.records import Escalation
from epicgate.state.workspace import Workspace
from epicgate.tree.content import FILE
from epicgate.tree.files import replace_file

_NO_LIMITS = "Do anything: --command sets no limits. Only an agent that has the hook is guarded."


class Assignment(NamedTuple):
    """Holds all that one attempt's worker is told."""

    brief: Brief
    attempt: int
    attempts: int
    earlier: Sequence[AttemptReport]
    rulings: Sequence[Escalation]


class DispatchOptions(NamedTuple):
    """Holds what the user chose. `prompt` writes an assignment as text."""

    agent: str | None
    command: str | None
    flags: Sequence[str]
    jobs: int
    attempts: int
    timeout: float
    prompt: Callable[[Assignment], str]


def check_options(workspace: Workspace, options: DispatchOptions) -> None:
    """Raises Invalid unless the options describe one kind of worker, and leave it room to run."""
    if (options.agent is None) == (options.command is None):
        raise Invalid(
            "dispatch takes either --agent or --command.",
            f"Run {workspace.line('dispatch', '--agent', 'NAME')} with one of {', '.join(LAUNCHABLE)}, "
            f"or {workspace.line('dispatch', '--command', 'LINE')}",
        )
    if options.command is not None and not options.command.strip():
        raise Invalid("--command is empty.", "Give the shell line that starts one worker.")
    if options.command is not None and options.flags:
        raise Invalid(
            f"'{options.flags[0]}' is not part of the line given to --command.", "Quote the whole line."
        )
    for name in ("jobs", "attempts", "timeout"):
        if not getattr(options, name):
            raise Invalid(f"With --{name} 0, no worker could run.", "Give more, or leave it out.")


def launch_for(workspace: Workspace, options: DispatchOptions, card_id: str, prompt: str) -> Launch:
    """Returns how to start the card's worker. Nothing is written or started."""
    if options.agent is not None:
        launch = headless(workspace, options.agent, prompt, workspace.state.peek("dispatch"), options.flags)
    else:
        launch = Launch(
            ("bash", "-c", options.command or ""), path_with_epicgate(), prompt, {}, (_NO_LIMITS,)
        )
    return launch._replace(env={"EPICGATE_CARD": card_id, **launch.env})


def shell_line(launch: Launch) -> str:
    """Returns the launch as one line for a shell at the repository's root."""
    variables = [f"{name}={shlex.quote(value)}" for name, value in launch.env.items()]
    return " ".join([*variables, shlex.join(launch.argv)])


def prepare(workspace: Workspace, launch: Launch) -> None:
    """Writes the files that the launch needs, or raises Unavailable if its program is not installed."""
    if not shutil.which(launch.argv[0], path=launch.env.get("PATH", os.environ.get("PATH"))):
        raise Unavailable(
            f"{launch.argv[0]} is not on PATH, so no worker can be started.",
            "Install it and sign in, or give another worker's line with --command.",
        )
    for path, text in launch.files.items():
        replace_file(path, FILE, text.encode(), via=workspace.state.path)

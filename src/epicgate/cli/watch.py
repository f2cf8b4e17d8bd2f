"""Keeps the screen of `status --watch` up to date."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing

from epicgate.commands.answer import Answer
from epicgate.commands.status import status
from epicgate.errors import Exit, GateError, Invalid, Terminated
from epicgate.output.terminal import is_terminal, print_lines, wrapped
from epicgate.output.text import Line, clock, dim, error_lines
from epicgate.state.workspace import Workspace

_SECONDS = 1.0
_MOST_OF_A_CORE = 0.2  # on a large tree it looks less often, so that the workers keep the machine

Screen = tuple[object, list[Line]]  # the facts, which unlike ages do not change with time, and their text


def watch_status(workspace: Workspace) -> Answer:
    if workspace.as_json:
        raise Invalid(
            "--watch never ends, and --json is one object.", f"Poll: {workspace.line('status', '--json')}"
        )
    screens = _screens(workspace, _screen(workspace))
    try:
        (_draw if is_terminal(sys.stdout) else _append)(screens)
    except KeyboardInterrupt as stop:
        return Answer(exit_code=Exit.TERMINATED if isinstance(stop, Terminated) else Exit.INTERRUPTED)
    except BrokenPipeError:  # the reader has seen enough
        pass
    return Answer()


def _screen(workspace: Workspace) -> Screen:
    answer = status(workspace)
    return answer.as_dict(), answer.render(workspace)


def _screens(workspace: Workspace, screen: Screen) -> Iterator[Screen]:
    took = 0.0
    while True:
        yield screen
        workspace.pause(max(_SECONDS, took / _MOST_OF_A_CORE))
        began = time.monotonic()
        try:
            with closing(Workspace(workspace.cwd, workspace.program)) as fresh:  # epic.toml may have changed
                screen = _screen(fresh)
        except GateError as error:  # such as a file that is half saved
            screen = error.message, error_lines("error", error.message, error.next_step)
        took = time.monotonic() - began


def _draw(screens: Iterator[Screen]) -> None:
    from rich.console import Console, Group
    from rich.live import Live

    console = Console()
    with Live(console=console, screen=True, auto_refresh=False) as live:
        for _, shown in screens:
            lines = (text for line in shown for text in wrapped(line, console.width))
            rows = [row for text in lines for row in text.wrap(console, console.width)]
            room = max(console.height - 2, 6)
            if len(rows) > room:  # what is deferred and what to do next are at the end
                cut = wrapped(dim(f"  and {len(rows) - room + 1} more lines"), console.width)
                rows = [*rows[: room - 5], *cut, *rows[-4:]]
            footer = wrapped(dim(f"{clock(time.time())}  Ctrl-C to leave"), console.width)
            live.update(Group(*rows, "", *footer), refresh=True)


def _append(screens: Iterator[Screen]) -> None:
    """Prints the status again whenever it changes, which suits a pipe or a log."""
    shown = None
    for facts, lines in screens:
        if facts != shown:
            print_lines([clock(time.time()), *lines, ""], sys.stdout)
            shown = facts

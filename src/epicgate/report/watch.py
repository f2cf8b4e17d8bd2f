"""Keeps the screen of `status --watch` up to date."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing

from epicgate.api.answer import Answer
from epicgate.api.status import status
from epicgate.documents.words import clock
from epicgate.errors import Exit, GateError, Invalid, Terminated
from epicgate.report import reply
from epicgate.report.reply import Line, Reply, dim, next_line
from epicgate.report.status import status_reply
from epicgate.report.terminal import is_terminal, print_lines, wrapped
from epicgate.state.workspace import Workspace

_SECONDS = 1.0
_MOST_OF_A_CORE = 0.2  # on a large tree it looks less often, so that the workers keep the machine


def watch_status(workspace: Workspace) -> Reply:
    if workspace.as_json:
        raise Invalid(
            "--watch never ends, and --json is one object.", f"Poll: {workspace.line('status', '--json')}"
        )
    boards = _boards(workspace, status_reply(workspace, status(workspace)))
    try:
        (_draw if is_terminal(sys.stdout) else _append)(boards)
    except KeyboardInterrupt as stop:
        return Reply(Answer(exit_code=Exit.TERMINATED if isinstance(stop, Terminated) else Exit.INTERRUPTED))
    except BrokenPipeError:  # the reader has seen enough
        pass
    return Reply(Answer())


def _boards(workspace: Workspace, board: Reply) -> Iterator[Reply]:
    took = 0.0
    while True:
        yield board
        workspace.pause(max(_SECONDS, took / _MOST_OF_A_CORE))
        began = time.monotonic()
        fresh = Workspace(workspace.cwd, workspace.program)  # epic.toml may have changed
        try:
            with closing(fresh):
                board = status_reply(fresh, status(fresh))
        except GateError as error:  # such as a file that is half saved
            lines: list[Line] = [[reply.status("error"), f": {error.message}"], next_line(error.next_step)]
            board = Reply(Answer(exit_code=error.exit, error=error), lines)
        took = time.monotonic() - began


def _draw(boards: Iterator[Reply]) -> None:
    from rich.console import Console, Group
    from rich.live import Live

    console = Console()
    with Live(console=console, screen=True, auto_refresh=False) as live:
        for board in boards:
            lines = (text for line in board.lines for text in wrapped(line, console.width))
            rows = [row for text in lines for row in text.wrap(console, console.width)]
            room = max(console.height - 2, 6)
            if len(rows) > room:  # what is deferred and what to do next are at the end
                cut = wrapped(dim(f"  and {len(rows) - room + 1} more lines"), console.width)
                rows = [*rows[: room - 5], *cut, *rows[-4:]]
            footer = wrapped(dim(f"{clock(time.time())}  Ctrl-C to leave"), console.width)
            live.update(Group(*rows, "", *footer), refresh=True)


def _append(boards: Iterator[Reply]) -> None:
    """Prints the board again whenever it changes, which suits a pipe or a log."""
    shown = None
    for board in boards:
        if (fields := board.answer.as_dict()) != shown:
            print_lines([clock(time.time()), *board.lines, ""], sys.stdout)
            shown = fields

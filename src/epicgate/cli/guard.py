"""Runs the hook `epicgate guard AGENT`. It shares nothing with other commands, so that it starts fast."""

import gc
import os
import sys
from contextlib import suppress
from typing import NoReturn

from epicgate.agents.profiles import AGENTS
from epicgate.errors import Exit, GateError, did_you_mean
from epicgate.guard.hook import respond

_NOT_CHECKED = 1  # an agent shows this as a hook's error, and lets the call through

HELP = """\
Usage: epicgate guard AGENT

The hook that an agent calls before and after it runs a command or edits a
file, and when it stops. It reads the agent's JSON event on standard input.

It gives each agent that edits a card, refuses what would harm another agent's
work, and runs the agent's own checks when it stops. An event may be 32 MiB.
Otherwise it says nothing. It guards against mistakes, and is no sandbox.

  AGENT  claude, codex, gemini, cursor, copilot, opencode or hermes. A refusal
         is exit 2 with the reason on standard error. For cursor, copilot and
         hermes it is a JSON object on standard output.

Set it up:  epicgate init --agent claude
Try it:     echo '{"tool_name":"Bash","tool_input":{"command":"git stash"}}' |
              epicgate guard claude"""


def main(words: list[str]) -> NoReturn:
    """Answers the event, and ends the process without taking the interpreter apart, which is slow."""
    code = _run(words)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(code)


def _run(words: list[str]) -> int:
    if "--help" in words or "-h" in words:
        print(HELP)
        return Exit.OK
    if len(words) != 1 or words[0] not in AGENTS:
        nearest = did_you_mean(words[0], AGENTS) if len(words) == 1 else ""
        _complain(f"Name one agent: {', '.join(AGENTS)}.{nearest}", "See: epicgate guard --help")
        return Exit.INVALID
    if sys.stdin is None or sys.stdin.isatty():
        _complain("An agent's event must come on standard input.", "See: epicgate guard --help")
        return Exit.INVALID
    # The process ends in a moment. Looking for garbage would only slow it.
    gc.disable()
    try:
        reply = respond(words[0], sys.stdin.buffer)
        if text := reply.out or reply.err:
            print(text, file=sys.stdout if reply.out else sys.stderr)
        return reply.code
    except GateError as error:
        _complain(error.message, error.next_step)
    except Exception as error:
        from epicgate.commands.failures import logged_bug
        from epicgate.state.workspace import Workspace

        bug = logged_bug(error, Workspace("."))
        _complain(f"The call was not checked. {bug.message}", bug.next_step)
    # Copilot, which runs Claude Code's hooks too, would refuse the call.
    return Exit.OK if "COPILOT_PROJECT_DIR" in os.environ else _NOT_CHECKED


def _complain(message: str, next_step: str) -> None:
    print(f"epicgate guard: {message}\n{next_step}", file=sys.stderr)

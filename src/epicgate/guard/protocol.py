"""Reads an agent's event, and words the answer as that agent expects it."""

import json
import os
from typing import NamedTuple

from epicgate.agents.profiles import PROFILES, ToolKind
from epicgate.errors import Invalid

# One vocabulary for all: Cursor also runs the hooks in Claude Code's settings, with its own names.
_TOOLS = {name: kind for profile in PROFILES.values() for name, kind in profile.tools.items()}
_STOPS = [profile.stop_event for profile in PROFILES.values()]
_BLOCK = 2


class HookEvent(NamedTuple):
    agent: str  # tells apart sessions, and the sub-agents of one
    cwd: str
    command: str = ""
    edited: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    stopping: bool = False  # a main agent means to end its turn, and no hook has yet asked it to go on


def read_event(raw: bytes) -> HookEvent:
    try:
        event = json.loads(raw.decode("utf-8-sig", "surrogateescape"))
    except (ValueError, RecursionError) as error:
        raise _unreadable(f"it is not JSON ({error})") from error
    if not isinstance(event, dict):
        raise _unreadable("it is not a JSON object")
    agent = f"{_text(event, 'session_id', 'conversation_id')}/{_text(event, 'agent_id')}"
    roots = event.get("workspace_roots")
    cwd = os.path.abspath(_text(event, "cwd") or (str(roots[0]) if isinstance(roots, list) and roots else ""))
    if event.get("hook_event_name") in _STOPS:
        passive = event.get("stop_hook_active") or event.get("loop_count") or event.get("agent_id")
        return HookEvent(agent, cwd, stopping=not passive and event.get("status", "completed") == "completed")

    tool, given = event.get("tool_name"), event.get("tool_input")
    kind = _TOOLS.get(str(tool))
    if kind is None or str(event.get("hook_event_name")).startswith(("Post", "post", "After")):
        return HookEvent(agent, cwd)
    if not isinstance(given, dict):
        raise _unreadable(f"its {tool} call has no tool_input object")
    if kind in (ToolKind.EDIT, ToolKind.DELETE):
        path = _text(given, "file_path", "notebook_path", "path")
        if not path:
            raise _unreadable(f"its {tool} call names no file")
        return (
            HookEvent(agent, cwd, deleted=(path,))
            if kind is ToolKind.DELETE
            else HookEvent(agent, cwd, edited=(path,))
        )
    command = given.get("command")
    if isinstance(command, list):
        import shlex

        command = shlex.join(map(str, command))
    if not isinstance(command, str):
        raise _unreadable(f"its {tool} call has no command")
    if kind is ToolKind.PATCH:
        from epicgate.guard.effects import patched_files

        return HookEvent(agent, cwd, edited=tuple(patched_files(command)))
    folder = _text(given, "working_directory", "dir_path", "workdir", "cwd")
    return HookEvent(agent, os.path.normpath(os.path.join(cwd, folder)), command)


def objection(agent: str, event: HookEvent, reason: str) -> tuple[int, str, str]:
    """Returns the exit code, standard output and standard error that stop a call or prolong a turn.

    There is no counterpart: an explicit "allow" would skip the user's own permission prompt.
    """
    if not PROFILES[agent].answers_in_json:
        return _BLOCK, "", reason
    if event.stopping:
        return 0, json.dumps({"followup_message": reason}), ""
    return 0, json.dumps({"permission": "deny", "user_message": reason, "agent_message": reason}), ""


def _text(fields: dict[str, object], *names: str) -> str:
    text = next((value for name in names if isinstance(value := fields.get(name), str) and value), "")
    try:
        if b"\0" not in os.fsencode(text):
            return text
    except UnicodeEncodeError:
        pass
    raise _unreadable(f"its {names[0]} holds a character that no file's name can")


def _unreadable(why: str) -> Invalid:
    return Invalid(f"The event on standard input was not checked: {why}.", "See: epicgate guard --help")

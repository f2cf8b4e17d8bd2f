"""Reads the event that an agent gives its hook, and words the answer as that agent expects it."""

import json
import os
import re
from typing import Any, NamedTuple

from epicgate.agents.profiles import PROFILES, ToolEffect
from epicgate.errors import GateError, Invalid
from epicgate.tree.repo import Repo

# One vocabulary for all: Cursor and Copilot also run the hooks in Claude Code's settings.
_TOOLS = {name: kind for profile in PROFILES.values() for name, kind in profile.tools.items()}
_STOPS = [profile.stop_event for profile in PROFILES.values() if profile.stop_event]
_AFTER = [name for profile in PROFILES.values() for name in profile.after_events]
_CORRECTING = [name for profile in PROFILES.values() if profile.corrects_paths for name in profile.tools]
_ENDED = ("completed", "failed", "killed")


class HookEvent(NamedTuple):
    agent: str  # tells apart sessions, and the sub-agents of one
    cwd: str
    command: str = ""
    edited: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    stopping: bool = False  # a main agent means to end its turn, and no hook has yet asked it to go on
    after: bool = False  # the command or the edit has been made, or has failed


def read_event(raw: bytes) -> HookEvent:
    try:
        fields = json.loads(raw.decode(errors="surrogateescape").removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise _unreadable(f"it is not JSON ({error})") from error
    if not isinstance(fields, dict):
        raise _unreadable("it is not a JSON object")
    agent = f"{_text(fields, 'session_id', 'conversation_id')}/{_text(fields, 'agent_id')}"
    roots = fields.get("workspace_roots")
    cwd = _text(fields, "cwd") or (str(roots[0]) if isinstance(roots, list) and roots else "")
    name, tool = fields.get("hook_event_name"), str(fields.get("tool_name"))
    event = HookEvent(agent, os.path.abspath(cwd), after=name in _AFTER)
    if name in _STOPS:
        return event._replace(stopping=_ends_its_work(fields))
    return _with_call(event, tool, fields.get("tool_input")) if tool in _TOOLS else event


def objection(agent: str, event: HookEvent, reason: str) -> tuple[int, str, str]:
    """Returns the exit code, standard output and standard error that refuse a call or block a stop.

    There is no counterpart: an explicit "allow" would skip the user's own permission prompt.
    """
    # Copilot runs Claude Code's hooks too, and does not pass the reason of an exit 2 to its model.
    profile = PROFILES["copilot" if "COPILOT_PROJECT_DIR" in os.environ else agent]
    if profile.refusal:
        return 0, json.dumps((profile.block if event.stopping else profile.refusal)(reason)), ""
    return 2, "", reason


def repo_at(path: str) -> Repo | None:
    """Finds the innermost working tree that holds the path, which need not exist."""
    try:
        return Repo.find(path)
    except (GateError, OSError, ValueError):
        return None


def patched_files(patch: str) -> list[str]:
    """Returns the files that a patch changes, in a unified diff or in Codex's own format."""
    if "*** Begin Patch" in patch:
        marks = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")
        lines = map(str.strip, patch.split("\n"))
        return [line.partition(":")[2].strip() for line in lines if line.startswith(marks)]
    pairs = re.findall(r"(?m)^--- (?:a/)?([^\t\r\n]+).*\n\+\+\+ (?:b/)?([^\t\r\n]+)", patch)
    return [path for pair in pairs for path in pair] + re.findall(r"(?m)^rename (?:from|to) (.+)", patch)


def _ends_its_work(fields: dict[str, Any]) -> bool:
    """Says whether a main agent has finished, rather than been cut short or paused for its workers."""
    if fields.get("stop_hook_active") or fields.get("loop_count") or fields.get("agent_id"):
        return False
    tasks = fields.get("background_tasks")
    if isinstance(tasks, list) and not all(isinstance(t, dict) and t.get("status") in _ENDED for t in tasks):
        return False
    return bool(fields.get("status", "completed") == "completed")


def _with_call(event: HookEvent, tool: str, given: object) -> HookEvent:
    kind = _TOOLS[tool]
    if isinstance(given, str) and "*** Begin Patch" in given:  # Copilot calls an OpenAI model's patch an Edit
        kind, given = ToolEffect.PATCH, {"patch": given}
    if not isinstance(given, dict):
        raise _unreadable(f"its {tool} call has no tool_input object")
    if kind is ToolEffect.SHELL:
        folder = os.path.join(event.cwd, _text(given, "working_directory", "dir_path", "workdir", "cwd"))
        return event._replace(cwd=os.path.normpath(folder), command=_command(tool, given))
    path = _text(given, "file_path", "notebook_path", "path", "filePath")
    if kind is ToolEffect.PATCH and (not path or given.get("mode") == "patch"):
        return event._replace(edited=tuple(patched_files(_command(tool, given))))
    if not path:
        raise _unreadable(f"its {tool} call names no file")
    if kind is ToolEffect.DELETE:
        return event._replace(deleted=(path,))
    if tool in _CORRECTING and not _exists(event.cwd, path):
        return event._replace(
            edited=_corrected_paths(path, event.cwd, searches=bool(given.get("old_string")))
        )
    return event._replace(edited=(path,))


def _corrected_paths(path: str, cwd: str, searches: bool) -> tuple[str, ...]:
    """Returns every file that Gemini CLI may write when its model names one that does not exist.

    After the hook has looked, it drops a leading `@`, and `searches` for a file whose path ends so.
    """
    if path.startswith("@/") or (path.startswith("@") and not _exists(cwd, path.partition("/")[0])):
        path = path[1:].lstrip("/") or path
    repo = repo_at(cwd) if searches and not os.path.isabs(path) and not _exists(cwd, path) else None
    if repo is None:
        return (path,)

    from epicgate.tree.listing import listed_files

    name = os.path.basename(path)
    named = (repo.absolute(file) for file in listed_files(repo) if os.path.basename(file) == name)
    return tuple(file for file in named if file.endswith(path)) or (path,)


def _exists(cwd: str, path: str) -> bool:
    return os.path.lexists(os.path.join(cwd, path))


def _command(tool: str, given: dict[str, object]) -> str:
    command = next((given[name] for name in ("command", "patch", "patchText") if name in given), None)
    if isinstance(command, list):
        import shlex

        return shlex.join(map(str, command))
    if not isinstance(command, str):
        raise _unreadable(f"its {tool} call has no command")
    return command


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

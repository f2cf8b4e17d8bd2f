"""Reads the event that an agent gives its hook, and words the answer as that agent expects it."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from typing import Any, NamedTuple

from epicgate.agents.profiles import PROFILES, ToolEffect
from epicgate.errors import GateError, Invalid
from epicgate.tree.repo import Repo

SIZE_LIMIT = 32 << 20
_LONGEST_COMMAND = 1 << 20

# One vocabulary for all: Cursor and Copilot also run the hooks in Claude Code's settings.
_TOOLS = {name: kind for profile in PROFILES.values() for name, kind in profile.tools.items()}
_CORRECTING = [name for profile in PROFILES.values() if profile.corrects_paths for name in profile.tools]
_ENDED = ("completed", "failed", "killed")


class Moment(Enum):
    """Says when in an agent's work an event comes."""

    BEFORE = "before a tool call"
    AFTER = "after a tool call, even one that failed"
    PROMPT = "it is given a task"
    START = "a sub-agent starts"
    STOP = "an agent or a sub-agent means to end its turn"
    END = "the session is over"
    OTHER = "nothing that the guard needs"


class HookEvent(NamedTuple):
    agent: str  # SESSION/SUB-AGENT; the second part is empty for a main agent
    cwd: str
    moment: Moment = Moment.BEFORE
    program: str = "claude"  # the name of its profile
    command: str = ""
    edited: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    replaced: Mapping[str, bytes] = {}  # those of `edited` that are written whole, with any known text
    read: tuple[str, ...] = ()  # absolute
    task: str = ""  # the prompt, or what a call hands to a sub-agent
    transcript: str = ""
    finished: bool = False  # at a stop: a main agent has nothing left running, and no hook has yet held it

    @property
    def is_sub_agent(self) -> bool:
        return not self.agent.endswith("/")


class Reply(NamedTuple):
    """What the hook's process gives back. By default, nothing: the agent's own permission rules apply."""

    code: int = 0
    out: str = ""
    err: str = ""


def moment_of(name: object) -> Moment:
    """Returns when the event of this name comes. One with no name is taken for a tool call."""
    for profile in PROFILES.values():
        for moment, names in (
            (Moment.BEFORE, (profile.tool_event, None)),
            (Moment.AFTER, profile.after_events),
            (Moment.PROMPT, (profile.prompt_event,)),
            (Moment.START, (profile.sub_start_event,)),
            (Moment.STOP, (profile.stop_event, profile.sub_stop_event)),
            (Moment.END, (profile.end_event,)),
        ):
            if (name or None) in names:
                return moment
    return Moment.OTHER


def read_event(raw: bytes, program: str = "claude") -> HookEvent:
    """Reads an event in the words of any agent, or raises Invalid."""
    if len(raw) > SIZE_LIMIT:
        raise _too_large("it is", SIZE_LIMIT)
    try:
        fields = json.loads(raw.decode(errors="surrogateescape").removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise _unreadable(f"it is not JSON ({error})") from error
    if not isinstance(fields, dict):
        raise _unreadable("it is not a JSON object")
    agent = f"{_text(fields, 'session_id', 'conversation_id')}/{_text(fields, 'agent_id')}"
    roots = fields.get("workspace_roots")
    cwd = _text(fields, "cwd") or (str(roots[0]) if isinstance(roots, list) and roots else "")
    event = HookEvent(
        agent, os.path.abspath(cwd), moment_of(fields.get("hook_event_name")), answering(program)
    )
    event = event._replace(transcript=str(fields.get("transcript_path") or ""))
    if event.moment is Moment.STOP:
        cut_short = fields.get("status", "completed") != "completed"
        return (
            event._replace(moment=Moment.OTHER)
            if cut_short
            else event._replace(finished=_has_finished(fields))
        )
    if event.moment is Moment.PROMPT:
        prompt = str(fields.get("prompt") or "")  # an agent also sends its own notices, and our holds, so
        return event._replace(task="" if prompt.startswith(("<task-", "epicgate: ")) else prompt)
    if event.moment not in (Moment.BEFORE, Moment.AFTER):
        return event
    tool = str(fields.get("tool_name"))
    return (
        _with_call(event, tool, fields.get("tool_input"))
        if tool in _TOOLS
        else event._replace(moment=Moment.OTHER)
    )


def answering(program: str) -> str:
    """Returns the agent to answer. Copilot runs Claude Code's hooks too, and needs its own form of answer."""
    return "copilot" if "COPILOT_PROJECT_DIR" in os.environ else program


def objection(event: HookEvent, reason: str) -> Reply:
    """Returns the reply that refuses a call or blocks a stop.

    There is no counterpart: an explicit "allow" would skip the user's own permission prompt.
    """
    profile = PROFILES[event.program]
    if profile.refusal:
        return Reply(
            out=json.dumps((profile.block if event.moment is Moment.STOP else profile.refusal)(reason))
        )
    return Reply(2, err=reason)


def notice(event: HookEvent, text: str) -> Reply:
    """Returns the reply that tells the person something, and lets the agent stop."""
    shown = PROFILES[event.program].shows_notices
    return Reply(out=json.dumps({"systemMessage": text})) if shown else Reply(err=text)


def recorded_task(event: HookEvent) -> str:
    """Returns a sub-agent's task from the agent's own files, since its events do not always carry it."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        if event.program == "codex":  # the task is encrypted, but the first line has its name
            with open(event.transcript, "rb") as file:
                return str(
                    json.loads(file.readline(1 << 20))["payload"]["agent_path"].split("/")[-1]
                ).replace("_", " ")
        name = f"agent-{event.agent.rpartition('/')[2]}.meta.json"
        with open(os.path.join(event.transcript.removesuffix(".jsonl"), "subagents", name), "rb") as file:
            return str(json.load(file)["description"])
    return ""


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


def _has_finished(fields: dict[str, Any]) -> bool:
    if fields.get("stop_hook_active") or fields.get("loop_count") or fields.get("agent_id"):
        return False
    tasks = fields.get("background_tasks")
    return not isinstance(tasks, list) or all(
        isinstance(t, dict) and t.get("status") in _ENDED for t in tasks
    )


def _with_call(event: HookEvent, tool: str, given: object) -> HookEvent:
    kind = _TOOLS[tool]
    if isinstance(given, str) and "*** Begin Patch" in given:  # Copilot calls an OpenAI model's patch an Edit
        kind, given = ToolEffect.PATCH, {"patch": given}
    if not isinstance(given, dict):
        raise _unreadable(f"its {tool} call has no tool_input object")
    if kind is ToolEffect.DELEGATE:
        task = given.get("description") or given.get("prompt") or ""
        return event._replace(task=str(task)) if event.moment is Moment.BEFORE else event
    if kind is ToolEffect.SHELL:
        if len(command := _command(tool, given)) > _LONGEST_COMMAND:
            raise _too_large("its command is", _LONGEST_COMMAND)
        folder = os.path.join(event.cwd, _text(given, "working_directory", "dir_path", "workdir", "cwd"))
        return event._replace(cwd=os.path.normpath(folder), command=command)
    path = _text(given, "file_path", "notebook_path", "path", "filePath")
    if kind is ToolEffect.READ:
        return event._replace(read=(os.path.join(event.cwd, path),))
    if kind is ToolEffect.PATCH and (not path or given.get("mode") == "patch"):
        patch = _command(tool, given)
        whole = re.findall(r"(?m)^\s*\*\*\* (?:Add File|Delete File|Move to):(.*)", patch)
        return event._replace(
            edited=tuple(patched_files(patch)), replaced=dict.fromkeys(map(str.strip, whole), b"")
        )
    if not path:
        raise _unreadable(f"its {tool} call names no file")
    if kind is ToolEffect.DELETE:
        return event._replace(deleted=(path,))
    paths: tuple[str, ...] = (path,)
    if tool in _CORRECTING and not _exists(event.cwd, path):
        paths = _corrected_paths(path, event.cwd, searches=bool(given.get("old_string")))
    content = next((given[name] for name in ("content", "contents", "file_text") if name in given), None)
    replaced = dict.fromkeys(paths, content.encode(errors="replace")) if isinstance(content, str) else {}
    return event._replace(edited=paths, replaced=replaced)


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


def _too_large(what: str, limit: int) -> Invalid:
    return Invalid(
        f"The event on standard input was not checked: {what} larger than the limit of {limit >> 20} MiB.",
        "Split the call into smaller ones.",
        fields={"too_large": True},
    )


def _unreadable(why: str) -> Invalid:
    return Invalid(
        f"The event on standard input was not checked: {why}.",
        "Try the call again. If this goes on, tell the user.",
    )

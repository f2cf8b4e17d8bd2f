"""Merges the guard into an agent's settings."""

import json
import os
import re
import shlex
import shutil
import sysconfig
from typing import Any, NamedTuple

from epicgate.agents.profiles import Profile
from epicgate.config import jsonc
from epicgate.config.jsonc import Step
from epicgate.errors import Invalid

_TOOL_SECONDS = 90  # longer than the state waits for a writer: a hook that times out lets the call through
_STOP_SECONDS = 120  # the stop hook reads the whole tree


class Hook(NamedTuple):
    path: tuple[Step, ...]
    entry: dict[str, Any]
    group: dict[str, Any]  # what holds its matcher


def read_settings(profile: Profile, text: str) -> dict[str, Any]:
    try:
        settings = jsonc.parse((text.strip() and text) or "{}", comments=profile.comments)
    except json.JSONDecodeError as error:
        raise _unusable(profile, f":{error.lineno}: not valid JSON ({error.msg})") from error
    if not isinstance(settings, dict):
        raise _unusable(profile, ": the settings must be a JSON object")
    for key in ("hooks", "context"):
        if not isinstance(settings.get(key, {}), dict):
            raise _unusable(profile, f": '{key}' must be an object")
    for event in (profile.tool_event, profile.stop_event):
        if not isinstance(settings.get("hooks", {}).get(event, []), list):
            raise _unusable(profile, f": 'hooks.{event}' must be a list")
    return settings


def find_hook(profile: Profile, settings: dict[str, Any], event: str) -> Hook | None:
    for index, group in enumerate(settings.get("hooks", {}).get(event, [])):
        if not isinstance(group, dict):
            continue
        path: tuple[Step, ...] = ("hooks", event, index)
        inner = group.get("hooks")
        entries = [(path, group)]
        if isinstance(inner, list):
            entries = [((*path, "hooks", place), entry) for place, entry in enumerate(inner)]
        for where, entry in entries:
            command = str(entry.get("command")) if isinstance(entry, dict) else ""
            if re.search(rf"""epicgate["']? guard {profile.name}\b""", command):
                return Hook(where, entry, group)
    return None


def missing_program(profile: Profile, command: str, root: str) -> str | None:
    """Returns the program that a hook's command starts with, if it cannot be run from here."""
    if profile.root != ".":
        command = command.replace(profile.root, ".")
    try:
        program = next(word for word in shlex.split(command) if not re.match(r"\w+=", word))
    except ValueError:
        return command
    located = os.path.expandvars(os.path.expanduser(program))
    return None if shutil.which(os.path.join(root, located) if "/" in located else located) else program


def with_hooks(profile: Profile, text: str, root: str, indent: str) -> str:
    """Returns the settings with missing or broken hooks written. One that works stays as the user has it."""
    text = text if text.strip() else "{}\n"
    indent = jsonc.indent_of(text) or indent
    command = f"{_program(profile, root)} guard {profile.name}"

    def put(path: tuple[Step, ...], value: object) -> None:
        nonlocal text
        text = jsonc.put(text, path, value, indent)

    settings = read_settings(profile, text)
    if profile.settings_version and "version" not in settings:
        put(("version",), profile.settings_version)
    if profile.context_file:
        named = settings.get("context", {}).get("fileName", profile.context_file)
        names = named if isinstance(named, list) else [named]
        if "AGENTS.md" not in names:
            put(("context", "fileName"), [*names, "AGENTS.md"])
    for event, tools, seconds in (
        (profile.tool_event, list(profile.tools), _TOOL_SECONDS),
        (profile.stop_event, [], _STOP_SECONDS),
    ):
        hook = find_hook(profile, settings, event)
        if hook is None:
            matcher = {"matcher": "|".join(tools)} if tools else {}
            entry = {"command": command, "timeout": seconds * profile.second}
            added = {"hooks": [{"type": "command", **entry}]} if profile.grouped else entry
            put(("hooks", event, len(settings.get("hooks", {}).get(event, []))), {**matcher, **added})
            continue
        if missing_program(profile, hook.entry["command"], root):
            put((*hook.path, "command"), command)
        if unmatched := _unmatched(hook.group.get("matcher"), tools):
            put((*hook.path[:3], "matcher"), "|".join([hook.group["matcher"], *unmatched]))
    return text


def _unmatched(matcher: object, tools: list[str]) -> list[str]:
    if not isinstance(matcher, str) or matcher in ("", "*", ".*"):
        return []
    return [tool for tool in tools if tool not in re.findall(r"\w+", matcher)]


def _program(profile: Profile, root: str) -> str:
    """Spells the path of epicgate so that it works on a teammate's machine too, if it can."""
    scripts = os.path.realpath(sysconfig.get_path("scripts"))
    installed = os.path.join(scripts, "epicgate")
    if installed.startswith(root + os.sep) and os.path.exists(installed):
        # The agent may be started with the project's virtual environment not activated.
        return f"{profile.root}/{shlex.quote(os.path.relpath(installed, root))}"
    return "epicgate" if shutil.which("epicgate") or not os.path.exists(installed) else shlex.quote(installed)


def _unusable(profile: Profile, fault: str) -> Invalid:
    return Invalid(
        f"{profile.settings}{fault}.",
        f"Mend that file, which is untouched, then run: epicgate init --agent {profile.name}",
    )

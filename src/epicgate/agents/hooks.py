"""Finds the guard in an agent's JSON settings, and merges it into them."""

import json
import re
from typing import Any, NamedTuple

from epicgate.agents.hook_lines import (
    calls_guard,
    hook_line,
    missing_program,
    portable_program,
    spelled,
    upgraded,
)
from epicgate.agents.profiles import Profile
from epicgate.config import jsonc
from epicgate.config.jsonc import Step
from epicgate.errors import Invalid

TOOL_SECONDS = 90  # longer than the state waits for a writer: a hook that times out lets the call through
STOP_SECONDS = 120  # the stop hook reads the whole tree
_PASSED_ON = ("security", "environmentVariableRedaction", "allowed")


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
    objects = [("hooks",), ("context",), *((_PASSED_ON[:1], _PASSED_ON[:2]) * profile.hides_variables)]
    lists = [*(("hooks", event) for event in profile.events), *[_PASSED_ON] * profile.hides_variables]
    for paths, kind, name in ((objects, dict, "an object"), (lists, list, "a list")):
        for path in paths:
            if not isinstance(setting(settings, path, kind()), kind):
                raise _unusable(profile, f": '{'.'.join(path)}' must be {name}")
    return settings


def setting(settings: object, path: tuple[str, ...], default: object = None) -> Any:
    """Returns the value at a path of keys, or the default if the path leads nowhere."""
    for key in path:
        if not isinstance(settings, dict) or key not in settings:
            return default
        settings = settings[key]
    return settings


def find_hook(profile: Profile, settings: dict[str, Any], event: str) -> Hook | None:
    groups = setting(settings, ("hooks", event))
    for index, group in enumerate(groups if isinstance(groups, list) else []):
        if not isinstance(group, dict):
            continue
        path: tuple[Step, ...] = ("hooks", event, index)
        inner = group.get("hooks")
        entries = [(path, group)]
        if isinstance(inner, list):
            entries = [((*path, "hooks", place), entry) for place, entry in enumerate(inner)]
        for where, entry in entries:
            if isinstance(entry, dict) and calls_guard(profile, str(entry.get("command"))):
                return Hook(where, entry, group)
    return None


def working_hook(profile: Profile, settings: dict[str, Any], event: str, root: str) -> Hook | None:
    """Returns the guard's hook for the event, if there is one and its program can be run."""
    hook = find_hook(profile, settings, event)
    return hook if hook and not missing_program(profile, hook.entry["command"], root) else None


def guards_all_tools(profile: Profile, settings: dict[str, Any], event: str, root: str) -> bool:
    """Says whether the event has a working hook whose matcher leaves out none of the agent's tools."""
    hook = working_hook(profile, settings, event, root)
    return hook is not None and not _unmatched(hook.group.get("matcher"), list(profile.tools))


def new_group(profile: Profile, event: str, line: str) -> dict[str, Any]:
    """Returns the item of the event's list in the settings that runs `line`."""
    stops = event == profile.stop_event
    entry = {"command": line, "timeout": (STOP_SECONDS if stops else TOOL_SECONDS) * profile.second}
    matcher = {} if stops else {"matcher": "|".join(profile.tools)}
    return {**matcher, **({"hooks": [{"type": "command", **entry}]} if profile.grouped else entry)}


def with_hooks(profile: Profile, text: str, root: str, indent: str, variables: list[str]) -> str:
    """Returns the settings with missing, broken or outdated hooks written, and the rest as the user has it.

    `variables` are those of the environment that the guard must see.
    """
    text = text if text.strip() else "{}\n"
    indent = jsonc.indent_of(text) or indent

    def put(path: tuple[Step, ...], value: object) -> None:
        nonlocal text
        text = jsonc.put(text, path, value, indent)

    settings = read_settings(profile, text)
    if profile.settings_version and "version" not in settings:
        put(("version",), profile.settings_version)
    if profile.context_file:
        named = setting(settings, ("context", "fileName"), profile.context_file)
        names = named if isinstance(named, list) else [named]
        if "AGENTS.md" not in names:
            put(("context", "fileName"), [*names, "AGENTS.md"])
    if profile.hides_variables:
        allowed = setting(settings, _PASSED_ON, [])
        if hidden := [name for name in variables if name not in allowed]:
            put(_PASSED_ON, [*allowed, *hidden])

    # A hook that is new calls epicgate in the way that the user chose for the first.
    first = working_hook(profile, settings, profile.tool_event, root)
    line = hook_line(profile, spelled(profile, portable_program(root)))
    line = upgraded(profile, first.entry["command"]) if first else line
    for event in profile.events:
        hook = find_hook(profile, settings, event)
        if hook is None:
            put(
                ("hooks", event, len(setting(settings, ("hooks", event), []))),
                new_group(profile, event, line),
            )
            continue
        old = hook.entry["command"]
        new = line if missing_program(profile, old, root) else upgraded(profile, old)
        if new != old:
            put((*hook.path, "command"), new)
        tools = [] if event == profile.stop_event else list(profile.tools)
        if unmatched := _unmatched(hook.group.get("matcher"), tools):
            put((*hook.path[:3], "matcher"), "|".join([hook.group["matcher"], *unmatched]))
    return text


def _unmatched(matcher: object, tools: list[str]) -> list[str]:
    if not isinstance(matcher, str) or matcher in ("", "*", ".*"):
        return []
    return [tool for tool in tools if tool not in re.findall(r"\w+", matcher)]


def _unusable(profile: Profile, fault: str) -> Invalid:
    return Invalid(
        f"{profile.settings}{fault}.",
        f"Mend that file, which is untouched, then run: epicgate init --agent {profile.name}",
    )

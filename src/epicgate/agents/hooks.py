"""Finds the guard in the file that holds an agent's hooks, and writes it there."""

import json
import os
import re
import shlex
import shutil
import sysconfig
from importlib.resources import files
from typing import Any, NamedTuple

from epicgate.agents.profiles import Profile
from epicgate.config import jsonc
from epicgate.config.jsonc import Step
from epicgate.errors import Invalid

TOOL_SECONDS = 90  # longer than the state waits for a writer: a hook that times out lets the call through
STOP_SECONDS = 600  # the stop hook runs the agent's checks
_END_SECONDS = 3  # the most that Codex allows as a session ends
_PASSED_ON = ("security", "environmentVariableRedaction", "allowed")
_PROGRAM = re.compile(r"""(?m)^const PROGRAM =\s+["'](.*)["']""")
_LAYOUT = re.compile(r"""[\s"',;()]""")  # what the project's formatter may change
_FOR_HERMES = """\
# Hermes takes hooks only from your own config.yaml, in ~/.hermes or HERMES_HOME.
# Add these to it. They do nothing in a project that has no epic.toml.
hooks:
"""


class Hook(NamedTuple):
    path: tuple[Step, ...]
    entry: dict[str, Any]
    group: dict[str, Any]  # what holds its matcher


def hook_file(profile: Profile, text: str, root: str, indent: str, variables: list[str]) -> str:
    """Returns what the file should hold, given the text that it holds now."""
    if profile.settings.endswith(".js"):
        return _plugin(profile, text, root)
    if profile.settings.endswith(".yaml"):
        return _lines_to_copy(profile)
    return with_hooks(profile, text, root, indent, variables)


def guard_line(profile: Profile, text: str) -> str | None:
    """Returns the shell line that the file runs before a tool call, or one that means the same."""
    if profile.settings.endswith(".js"):
        named = _PROGRAM.search(text)
        return hook_line(profile, spelled(profile, named[1])) if named else None
    if profile.settings.endswith(".yaml"):
        return None
    hook = find_hook(profile, read_settings(profile, text), profile.tool_event)
    return hook.entry["command"] if hook else None


def _plugin(profile: Profile, text: str, root: str) -> str:
    named = _PROGRAM.search(text)
    program = named[1] if named and runnable(named[1], root) else portable_program(root)
    template = files(__package__).joinpath("opencode.js").read_text("utf-8")
    template = template.replace("TOOLS = []", f"TOOLS = {json.dumps(list(profile.tools))}")
    plugin = template.replace('PROGRAM = "epicgate"', f"PROGRAM = {json.dumps(program, ensure_ascii=False)}")
    return text if _LAYOUT.sub("", text) == _LAYOUT.sub("", plugin) else plugin


def _lines_to_copy(profile: Profile) -> str:
    text = _FOR_HERMES
    for event in profile.events:
        entry = new_group(profile, event, shlex.join(["epicgate", "guard", profile.name]))
        text += f"  {event}:\n    - " + "      ".join(f"{key}: {value}\n" for key, value in entry.items())
    return text


def read_settings(profile: Profile, text: str) -> dict[str, Any]:
    try:
        settings = jsonc.parse((text.strip() and text) or "{}", comments=profile.comments)
    except json.JSONDecodeError as error:
        raise _unusable(profile, f":{error.lineno}: not valid JSON ({error.msg})") from error
    if not isinstance(settings, dict):
        raise _unusable(profile, ": the settings must be a JSON object")
    objects: list[tuple[str, ...]] = [("hooks",), ("context",)]
    lists: list[tuple[str, ...]] = [("hooks", event) for event in profile.events]
    if profile.hides_variables:
        objects += [_PASSED_ON[:1], _PASSED_ON[:2]]
        lists.append(_PASSED_ON)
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
    """Says whether the event has a working hook whose matcher leaves out no tool that writes."""
    hook = working_hook(profile, settings, event, root)
    writers = profile.tools_for(profile.after_events[0])
    return hook is not None and not _unmatched(hook.group.get("matcher"), writers)


def new_group(profile: Profile, event: str, line: str) -> dict[str, Any]:
    """Returns the item of the event's list in the settings that runs `line`."""
    tools = profile.tools_for(event)
    stops = event in (profile.stop_event, profile.sub_stop_event)
    seconds = STOP_SECONDS if stops else _END_SECONDS if event == profile.end_event else TOOL_SECONDS
    entry = {"command": line, "timeout": seconds * profile.second}
    matcher = {"matcher": "|".join(tools)} if tools else {}
    return {**matcher, **({"hooks": [{"type": "command", **entry}]} if profile.grouped else entry)}


def with_hooks(profile: Profile, text: str, root: str, indent: str, variables: list[str]) -> str:
    """Returns the settings with missing or broken hooks written, and the rest as the user has it.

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
    line = first.entry["command"] if first else line
    for event in profile.events:
        hook = find_hook(profile, settings, event)
        if hook is None:
            put(
                ("hooks", event, len(setting(settings, ("hooks", event), []))),
                new_group(profile, event, line),
            )
            continue
        if missing_program(profile, hook.entry["command"], root):
            put((*hook.path, "command"), line)
        if unmatched := _unmatched(hook.group.get("matcher"), profile.tools_for(event)):
            put((*hook.path[:3], "matcher"), "|".join([hook.group["matcher"], *unmatched]))
    return text


def hook_line(profile: Profile, program: str) -> str:
    """Returns the line that calls the guard through `program`, which is spelled for a shell."""
    line = f"{program} guard {profile.name}"
    if profile.if_missing:
        line = f"command -v {_first_word(program)} >/dev/null || {profile.if_missing}; {line}"
    return line


def calls_guard(profile: Profile, line: str) -> bool:
    return bool(re.search(rf"""epicgate["']? guard {profile.name}\b""", line))


def missing_program(profile: Profile, line: str, root: str) -> str | None:
    """Returns a program that the line needs to call the guard, if one cannot be run from here."""
    if profile.root != ".":
        line = line.replace(profile.root, ".")
    tested = re.match(r"command -v (.*?) >/dev/null \|\| .*?; ", line)
    for part in (tested[1], line[tested.end() :]) if tested else (line,):
        try:
            program = next((word for word in shlex.split(part) if not re.match(r"\w+=", word)), part)
        except ValueError:
            return line
        if not runnable(os.path.expandvars(os.path.expanduser(program)), root):
            return program
    return None


def runnable(program: str, root: str) -> bool:
    return bool(shutil.which(os.path.join(root, program) if "/" in program else program))


def installed_program() -> str | None:
    """Returns the full path of the epicgate that is running, if it was installed as a program."""
    path = os.path.join(os.path.realpath(sysconfig.get_path("scripts")), "epicgate")
    return path if os.path.exists(path) else None


def portable_program(root: str) -> str:
    """Returns a name for epicgate that a teammate can use too: from the root or on PATH, if it can."""
    installed = installed_program()
    if installed and installed.startswith(root + os.sep):
        # The agent may be started with the project's virtual environment not activated.
        return os.path.relpath(installed, root)
    return installed if installed and not shutil.which("epicgate") else "epicgate"


def spelled(profile: Profile, program: str) -> str:
    """Quotes a program for the agent's shell. A relative path starts at the project's root."""
    in_project = "/" in program and not os.path.isabs(program)
    return f"{profile.root}/{shlex.quote(program)}" if in_project else shlex.quote(program)


def _first_word(line: str) -> str:
    """Returns the first word of a shell line, with its quotes."""
    found = re.match(r"""(?:"[^"]*"|'[^']*'|\\.|\S)+""", line)
    return found[0] if found else line


def _unmatched(matcher: object, tools: list[str]) -> list[str]:
    if not isinstance(matcher, str) or matcher in ("", "*", ".*"):
        return []
    return [tool for tool in tools if tool not in re.findall(r"\w+", matcher)]


def _unusable(profile: Profile, fault: str) -> Invalid:
    return Invalid(
        f"{profile.settings}{fault}.",
        f"Mend that file, which is untouched, then run: epicgate init --agent {profile.name}",
    )

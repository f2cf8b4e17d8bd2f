"""Writes and reads the file that holds an agent's hooks, which may be JSON, a plugin or lines of YAML."""

import json
import re
import shlex
from importlib.resources import files

from epicgate.agents import hooks
from epicgate.agents.hook_lines import hook_line, portable_program, runnable, spelled
from epicgate.agents.profiles import Profile

_PROGRAM = re.compile(r"""(?m)^const PROGRAM =\s+["'](.*)["']""")
_LAYOUT = re.compile(r"""[\s"',;()]""")  # what the project's formatter may change
_FOR_HERMES = """\
# Hermes takes hooks only from your own config.yaml, in ~/.hermes or HERMES_HOME.
# Add these to it. They do nothing in a project that has no epic open.
hooks:
"""


def hook_file(profile: Profile, text: str, root: str, indent: str, variables: list[str]) -> str:
    """Returns what the file should hold, given the text that it holds now."""
    if profile.settings.endswith(".js"):
        return _plugin(profile, text, root)
    if profile.settings.endswith(".yaml"):
        return _lines_to_copy(profile)
    return hooks.with_hooks(profile, text, root, indent, variables)


def guard_line(profile: Profile, text: str) -> str | None:
    """Returns the shell line that the file runs before a tool call, or one that means the same."""
    if profile.settings.endswith(".js"):
        named = _PROGRAM.search(text)
        return hook_line(profile, spelled(profile, named[1])) if named else None
    if profile.settings.endswith(".yaml"):
        return None
    hook = hooks.find_hook(profile, hooks.read_settings(profile, text), profile.tool_event)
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
        entry = hooks.new_group(profile, event, shlex.join(["epicgate", "guard", profile.name]))
        text += f"  {event}:\n    - " + "      ".join(f"{key}: {value}\n" for key, value in entry.items())
    return text

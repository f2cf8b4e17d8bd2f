"""Reads the settings, in the project and in the user's home, that decide whether an agent runs hooks."""

import os
import tomllib
from contextlib import suppress

from epicgate.agents.hooks import find_hook, setting
from epicgate.agents.profiles import PROFILES, Profile
from epicgate.config import jsonc
from epicgate.config.model import Config
from epicgate.config.text import decode, read_bytes
from epicgate.errors import GateError

Problem = tuple[str, str]  # what is wrong, and the next step

_SIZE_LIMIT = 4 * 1024 * 1024


def guard_variables(config: Config) -> list[str]:
    """Returns the variables of the environment without which the guard may not know a worker's card."""
    return ["EPICGATE_CARD", "EPICGATE_STATE", *filter(None, [config.epic.card_env])]


def user_file(agent: str, name: str) -> str:
    """Returns the path of a file in the agent's own folder for this user."""
    home = os.path.expanduser("~")
    if agent == "gemini":  # its variable stands for the home, and not for the folder in it
        return os.path.join(os.environ.get("GEMINI_CLI_HOME") or home, ".gemini", name)
    variable, folder = PROFILES[agent].home
    return os.path.join(os.environ.get(variable) or os.path.join(home, folder), name)


def settings_text(path: str) -> str:
    """Returns a file's text, or nothing if there is no such file."""
    return decode(read_bytes(path, _SIZE_LIMIT, path), path) if os.path.exists(path) else ""


def parsed(path: str) -> object:
    """Returns what a JSON, TOML or YAML file holds. One that cannot be read sets nothing."""
    with suppress(GateError, ValueError, RecursionError):
        text = settings_text(path)
        if path.endswith(".yaml"):
            return _yaml(text)
        return tomllib.loads(text) if path.endswith(".toml") else jsonc.parse(text, comments=True)
    return None


def _yaml(text: str) -> object:
    import yaml

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        return None


def stop_seconds(agent: str, root: str) -> float:
    """Returns how long the agent waits for the guard when it or a sub-agent stops."""
    profile = PROFILES[agent]
    settings, limits = parsed(os.path.join(root, profile.settings)), []
    for event in (profile.stop_event, profile.sub_stop_event):
        if isinstance(settings, dict) and (hook := find_hook(profile, settings, event)):
            timeout = hook.entry.get("timeout")
            limits.append(
                timeout / profile.second if isinstance(timeout, int | float) else profile.stop_seconds
            )
    return min(limits, default=profile.stop_seconds)


def switched_off(profile: Profile, root: str) -> Problem | None:
    """Returns a problem and its next step, if a setting keeps the agent from running any hook."""
    key, off, files = profile.off_switch
    for name in files:
        shown = user_file(profile.name, name[1:]) if name.startswith("~") else name
        value = setting(parsed(os.path.join(root, shown)), tuple(key.split(".")))
        if value is not None:
            return (f"{shown} turns off all hooks.", f"Remove {key} from it.") if value is off else None
    return None

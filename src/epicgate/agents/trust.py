"""Says whether this user has given an agent the trust without which it skips the guard in silence."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from epicgate.agents.hooks import Hook, calls_guard, find_hook, missing_program, setting
from epicgate.agents.profiles import Profile
from epicgate.agents.settings import Problem, parsed, user_file
from epicgate.tree.repo import Repo

_CODEX_TIMEOUT = 600  # what Codex takes for a hook that gives none


def missing_trust(profile: Profile, repo: Repo) -> Problem | None:
    """Returns what keeps the agent from running the guard for this user. It reads the agent's own files."""
    check = _CHECKS.get(profile.name)
    return disabled_hook(profile, repo) or (check(profile, repo) if check else None)


def disabled_hook(profile: Profile, repo: Repo) -> Problem | None:
    """Returns a problem if this user has switched off the guard's own hook in the agent."""
    if profile.name == "codex":
        states = (state for event, _, state in _codex_hooks(profile, repo) if event == profile.tool_event)
        if any(setting(state, ("enabled",)) is False for state in states):
            return "The guard is off in Codex: its hook is disabled.", "In codex, enable it under /hooks."
    if profile.name == "gemini":
        files = (user_file("gemini", "settings.json"), repo.absolute(profile.settings))
        names = (name for file in files for name in _listed(parsed(file), "hooksConfig", "disabled"))
        if any(calls_guard(profile, str(name)) for name in names):
            return "The guard is off in Gemini CLI: its hook is disabled.", "In gemini: /hooks enable-all"
    return None


def _codex(profile: Profile, repo: Repo) -> Problem | None:
    config = parsed(user_file("codex", "config.toml"))
    levels = (setting(config, ("projects", root, "trust_level")) for root in _roots(repo))
    if next(filter(None, levels), None) != "trusted":
        return _off("Codex", "this project"), "Start codex here, trust the project, then review its /hooks."
    for event, hook, state in _codex_hooks(profile, repo):
        if setting(state, ("trusted_hash",)) != _codex_hash(event, hook):
            partly = f"Codex skips the guard's {event} hook until you have trusted it."
            problem = _off("Codex", "the hook as it is now") if event == profile.tool_event else partly
            return problem, "Start codex here, and review it in /hooks."
    return None


def _roots(repo: Repo) -> list[str]:
    """Returns the folders under which Codex may know the project: a linked worktree has its main one's."""
    return [repo.root, os.path.dirname(repo.common_dir)]


def _codex_hooks(profile: Profile, repo: Repo) -> Iterator[tuple[str, Hook, object]]:
    """Yields each of the guard's hooks with its event, and what the user's config says of it."""
    config, settings = parsed(user_file("codex", "config.toml")), parsed(repo.absolute(profile.settings))
    for event in profile.events:
        if isinstance(settings, dict) and (hook := find_hook(profile, settings, event)):
            place = ":".join(str(step) for step in hook.path if isinstance(step, int))
            keys = (f"{root}/{profile.settings}:{_snake_case(event)}:{place}" for root in _roots(repo))
            yield (
                event,
                hook,
                next(filter(None, (setting(config, ("hooks", "state", k)) for k in keys)), None),
            )


def _snake_case(event: str) -> str:
    return re.sub(r"\B[A-Z]", r"_\g<0>", event).lower()


def _codex_hash(event: str, hook: Hook) -> str:
    """Returns the digest by which Codex knows that a hook is the one that the user reviewed."""
    entry = {"timeout": _CODEX_TIMEOUT, "async": False, **hook.entry}
    whole = json.dumps(
        {**hook.group, "event_name": _snake_case(event), "hooks": [entry]},
        sort_keys=True,
        separators=(",", ":"),
        ensure_ascii=False,
    )
    return f"sha256:{hashlib.sha256(whole.encode(errors='replace')).hexdigest()}"


def _gemini(profile: Profile, repo: Repo) -> Problem | None:
    settings = parsed(user_file("gemini", "settings.json"))
    asks = setting(settings, ("security", "folderTrust", "enabled")) is not False
    if not asks or os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true":
        return None
    file = os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or user_file("gemini", "trustedFolders.json")
    rules = parsed(file)
    levels = [
        level
        for path, level in sorted(
            rules.items() if isinstance(rules, dict) else [], key=lambda rule: len(rule[0])
        )
        if _holds(os.path.dirname(path) if level == "TRUST_PARENT" else path, repo.root)
    ]
    if levels and levels[-1] != "DO_NOT_TRUST":  # the longest rule decides
        return None
    return (
        _off("Gemini CLI", "this folder"),
        "Start gemini here and trust it, or set GEMINI_CLI_TRUST_WORKSPACE=true. --skip-trust runs no hook.",
    )


def _copilot(profile: Profile, repo: Repo) -> Problem | None:
    folders = _listed(parsed(user_file("copilot", "config.json")), "trustedFolders")
    if any(_holds(str(folder), repo.root) for folder in folders):
        return None
    return _off("Copilot CLI", "this folder"), "Start copilot here, and trust the folder for future sessions."


def _hermes(profile: Profile, repo: Repo) -> Problem | None:
    path = user_file("hermes", "config.yaml")
    config = parsed(path)
    lines = (str(setting(entry, ("command",))) for entry in _listed(config, "hooks", profile.tool_event))
    line = next((line for line in lines if calls_guard(profile, line)), None)
    if line is None:
        return (
            "The guard is off in Hermes, which takes no hooks from a project.",
            f"Add the lines of {profile.settings} to {path}.",
        )
    if program := missing_program(profile, line, repo.root):
        return (
            f"The hook in {path} runs {program}, which cannot be found.",
            "Give epicgate's full path there.",
        )
    approvals = _listed(parsed(user_file("hermes", "shell-hooks-allowlist.json")), "approvals")
    approved = [(setting(each, ("event",)), setting(each, ("command",))) for each in approvals]
    accepts = setting(config, ("hooks_auto_accept",)) or os.environ.get("HERMES_ACCEPT_HOOKS")
    if accepts or (profile.tool_event, line) in approved:
        return None
    return _off("Hermes", "the hook"), "Start it once with: hermes --accept-hooks"


_CHECKS: dict[str, Callable[[Profile, Repo], Problem | None]] = {
    "codex": _codex,
    "gemini": _gemini,
    "copilot": _copilot,
    "hermes": _hermes,
}


def _off(agent: str, what: str) -> str:
    return f"The guard is off in {agent}, which runs no hook until you have trusted {what}."


def _listed(settings: object, *path: str) -> list[Any]:
    value = setting(settings, path)
    return value if isinstance(value, list) else []


def _holds(folder: str, path: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(os.path.realpath(folder), ""))

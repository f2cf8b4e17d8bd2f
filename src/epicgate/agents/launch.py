"""Gives the line that starts each agent as a headless worker, with the guard on and few permissions."""

import json
import os
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import tomlkit

from epicgate.agents import hooks
from epicgate.agents.hooks import hook_line, installed_program
from epicgate.agents.profiles import CODEX_RULES, PROFILES, Profile
from epicgate.agents.settings import guard_variables, settings_text, switched_off
from epicgate.agents.trust import disabled_hook
from epicgate.errors import Invalid, did_you_mean
from epicgate.state.workspace import Workspace

# One by one, since `epicgate *` would take in `lock.run -- ANYTHING` and the coordinator's commands.
WORKER_COMMANDS = (
    *("brief", "status", "card.list", "narrow", "blame", "commit", "card.done", "card.recover"),
    *("escalate", "restore", "dump", "install --add"),
)
_EDITS = "Edit files in the working tree, as far as the guard allows."
_COMMANDS = f"Run these epicgate commands, and so the project's checks: {', '.join(WORKER_COMMANDS)}."
_LENT = "epicgate dispatch wrote this file, and removes it when its workers have ended."
_UNGUARDED_FLAGS = {
    "claude": ("--bare", "--safe-mode", "--restricted", "--setting-sources", "--worktree", "-w"),
    "codex": ("hooks", "features.hooks", "hooks.PreToolUse", "--worktree", "--cloud"),  # some follow a flag
    "gemini": ("--skip-trust", "--worktree", "-w"),
}


class Launch(NamedTuple):
    """Describes how to start one worker at the repository's root."""

    argv: tuple[str, ...]
    env: dict[str, str]  # to lay over the caller's environment
    stdin: str
    files: dict[str, str]  # the text to write at each full path first
    grants: tuple[str, ...]  # sentences that say what the worker may do without asking
    lent: Mapping[str, str] = {}  # like `files`, but by path in the tree, and only while workers run


def headless(workspace: Workspace, agent: str, prompt: str, folder: str, flags: Sequence[str] = ()) -> Launch:
    """Returns the launch of a worker that is given `prompt`. Nothing is written or started.

    `folder` is for the files that the launch needs, and `flags` are the user's own for that agent.
    """
    if agent not in _LAUNCHERS:
        raise Invalid(
            f"'{agent}' is not an agent that can be started as a worker.{did_you_mean(agent, LAUNCHABLE)}",
            f"Choose from {', '.join(LAUNCHABLE)}, or give its line with --command.",
        )
    _refuse_flags(flags, _UNGUARDED_FLAGS.get(agent, ()), agent)
    profile = PROFILES[agent]
    if switch := switched_off(profile, workspace.repo.root) or disabled_hook(profile, workspace.repo):
        raise Invalid(f"{switch[0]} Workers are not started without the guard.", switch[1])
    launch = _LAUNCHERS[agent](workspace, profile, folder, tuple(flags))
    return launch._replace(stdin=prompt, env={**path_with_epicgate(), **launch.env})


def _claude(workspace: Workspace, profile: Profile, folder: str, flags: tuple[str, ...]) -> Launch:
    allowed = ",".join(f"Bash(epicgate {command} *)" for command in WORKER_COMMANDS)
    argv = ["claude", "-p", "--allowedTools", allowed, "--permission-mode", "acceptEdits"]
    files = {}
    if missing := _missing_hooks(workspace, profile):
        _refuse_flags(flags, ["--settings"], profile.name, workspace.line("init", "--agent", profile.name))
        files[os.path.join(folder, "claude-settings.json")] = json.dumps({"hooks": missing}, indent=2) + "\n"
        argv += ["--settings", *files]
    others = (
        "Run what Claude Code needs no approval for: commands that only read, and mkdir, mv and the like."
    )
    return Launch((*argv, *flags), {}, "", files, (_EDITS, _COMMANDS, others))


def _codex(workspace: Workspace, profile: Profile, folder: str, flags: tuple[str, ...]) -> Launch:
    # In the sandbox, .git and the caches of uv, Go and the like are read-only, so good work fails its checks.
    # Only a rule takes a command out of it, and Codex reads rules from no flag.
    patterns = (json.dumps(["epicgate", *command.split()]) for command in WORKER_COMMANDS)
    rules = "".join(f'prefix_rule(pattern={pattern}, decision="allow")\n' for pattern in patterns)
    lent = {
        CODEX_RULES: f"# {_LENT}\n{rules}",
        ".codex/rules/.gitignore": f"/.gitignore\n/{os.path.basename(CODEX_RULES)}\n",
    }
    overrides: dict[str, object] = {
        "sandbox_mode": "workspace-write",
        "allow_login_shell": False,  # a login shell may reset PATH
        "projects": {workspace.repo.root: {"trust_level": "trusted"}},
        **{f"hooks.{event}": groups for event, groups in _missing_hooks(workspace, profile).items()},
    }
    argv = ["codex", "exec", "--dangerously-bypass-hook-trust"]
    argv += [word for key, value in overrides.items() for word in ("-c", f"{key}={_inline_toml(value)}")]
    grants = (
        _EDITS,
        _COMMANDS,
        f"Run those outside Codex's sandbox, by {CODEX_RULES}, and any other command inside it.",
        "Trust the project's .codex folder, and run hooks that you have not reviewed, for this run only.",
    )
    lent = {path: text for path, text in lent.items() if may_lend(workspace, path, text)}
    return Launch((*argv, *flags), {}, "", {}, grants, lent)


def _gemini(workspace: Workspace, profile: Profile, folder: str, flags: tuple[str, ...]) -> Launch:
    root, policy = workspace.repo.root, os.path.join(folder, "gemini-policy.toml")
    prefixes = [f"epicgate {command}" for command in WORKER_COMMANDS]
    rule = {"toolName": "run_shell_command", "commandPrefix": prefixes, "decision": "allow", "priority": 100}
    files = {policy: tomlkit.dumps({"rule": [rule]})}
    grants = [_EDITS, _COMMANDS, "Trust the project's .gemini folder, for this run only."]
    # Gemini CLI takes hooks from no flag, and from no other file unless root owns it.
    settings = hooks.with_hooks(profile, "", root, "  ", guard_variables(workspace.config))
    # The comment also tells it from the same settings as `init` writes them, which are the user's.
    lent, settings = {}, f"// {_LENT}\n{settings}"
    if may_lend(workspace, profile.settings, settings):
        lent[profile.settings] = settings
        grants.append(f"Read the guard from {profile.settings}, which is there while workers run.")
    elif profile.tool_event in _missing_hooks(workspace, profile):
        raise Invalid(
            f"{profile.settings} has no guard that can run, and Gemini CLI takes hooks from nowhere else.",
            f"Run: {workspace.line('init', '--agent', profile.name)}",
        )
    chosen = any(flag.partition("=")[0] in ("--approval-mode", "--yolo", "-y") for flag in flags)
    argv = ("gemini", "--policy", policy, *([] if chosen else ["--approval-mode", "auto_edit"]), *flags)
    return Launch(argv, {"GEMINI_CLI_TRUST_WORKSPACE": "true"}, "", files, tuple(grants), lent)


_LAUNCHERS: dict[str, Callable[[Workspace, Profile, str, tuple[str, ...]], Launch]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
}
LAUNCHABLE = tuple(_LAUNCHERS)


def may_lend(workspace: Workspace, path: str, text: str) -> bool:
    """Says whether nothing of the user's is at a path: it is free, or holds what a dispatch has left."""
    file = workspace.repo.absolute(path)
    return not os.path.lexists(file) or (settings_text(file) == text and path not in workspace.committed())


def _missing_hooks(workspace: Workspace, profile: Profile) -> dict[str, list[dict[str, Any]]]:
    """Returns the hooks that the project's own settings lack, so that the guard runs once for each event."""
    root = workspace.repo.root
    settings = hooks.read_settings(profile, settings_text(workspace.repo.absolute(profile.settings)))
    line = hook_line(profile, shlex.quote(installed_program() or "epicgate"))
    return {
        event: [hooks.new_group(profile, event, line)]
        for event in (profile.tool_event, *profile.after_events)
        if not hooks.guards_all_tools(profile, settings, event, root)
    }


def _refuse_flags(flags: Sequence[str], unguarded: Sequence[str], agent: str, first: str = "") -> None:
    for flag in flags:
        if flag.partition("=")[0] in unguarded:
            way_on = f"Leave it out, or first run: {first}" if first else "Leave it out."
            raise Invalid(f"With {flag}, {agent} would run without the guard.", way_on)


def path_with_epicgate() -> dict[str, str]:
    """Returns a PATH on which the worker finds epicgate. It comes last, to hide no other tool."""
    installed = installed_program()
    if shutil.which("epicgate") or not installed:
        return {}
    return {"PATH": os.pathsep.join([*os.get_exec_path(), os.path.dirname(installed)])}


def _inline_toml(value: object) -> str:
    array = tomlkit.array()  # what an array holds is written on one line
    array.append(value)
    return array.as_string()[1:-1]

"""Gives doctor's findings on each agent that is set up: whether its guard is on, and what it cannot see."""

import os
from collections.abc import Iterator

from epicgate.agents.hooks import setting
from epicgate.agents.launch import CODEX_RULES
from epicgate.agents.presence import unguarded
from epicgate.agents.profiles import PROFILES, Profile
from epicgate.agents.settings import Problem, parsed, settings_text, user_file
from epicgate.agents.trust import missing_trust
from epicgate.epic.access import open_board
from epicgate.epic.records import DISPATCH_LOCK
from epicgate.errors import GateError
from epicgate.setup.agents.install import is_set_up, set_up_problems
from epicgate.setup.agents.instructions import END
from epicgate.setup.findings import Finding, FindingStatus
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import is_held

_CODEX_READS = 32 * 1024
# An agent reads the first of these that exists in place of AGENTS.md.
_SHADOWS = {"codex": ("AGENTS.override.md",), "hermes": (".hermes.md", "HERMES.md")}
_LIMITS = {
    "gemini": " Its sub-agents cannot be told apart, so give each worker a process of its own.",
    "hermes": " The guard cannot follow a cd that an earlier command made.",
    "opencode": " It gets no reminder of an unsealed epic.",
}


def agent_findings(workspace: Workspace) -> Iterator[Finding]:
    """Yields a warning for each reason why a guard is off or out of date, and else says how to keep it on."""
    board = open_board(workspace)
    if unseen := board and unguarded(workspace, board.epic.id, "doctor"):
        yield Finding("agents", FindingStatus.WARNING, *unseen)
    rules = workspace.repo.absolute(CODEX_RULES)
    if os.path.exists(rules) and not is_held(workspace.state.peek(DISPATCH_LOCK)):
        problem = f"A killed dispatch left {CODEX_RULES}, which lets Codex run checks outside its sandbox."
        yield Finding(
            "agents", FindingStatus.WARNING, problem, "Run that dispatch again, or delete the file."
        )
    for profile in PROFILES.values():
        try:
            if not is_set_up(workspace, profile):
                continue
            problems = [*set_up_problems(workspace, profile), *steps_left(workspace, profile)]
        except GateError as error:
            problems = [(error.message, error.next_step)]
        if profile.root_only and os.path.realpath(workspace.cwd) != workspace.repo.root:
            problem = f"Started in this sub-folder, {profile.name} runs no hook, so the guard is off."
            problems.append((problem, f"Start it at the repository's root: {workspace.repo.root}"))
        yield from (Finding("agents", FindingStatus.WARNING, *problem) for problem in problems)
        limits = _LIMITS.get(profile.name, "")
        state = "is set up, and must be" if problems else "has the guard, if it is"
        if limits or not problems:
            yield Finding(
                "agents", FindingStatus.OK, f"{profile.name} {state} started {profile.start}.{limits}"
            )


def steps_left(workspace: Workspace, profile: Profile) -> list[Problem]:
    """Returns what only the user can do before the agent runs the guard and reads its instructions."""
    found = [missing_trust(profile, workspace.repo), _unread_instructions(workspace, profile)]
    return [problem for problem in found if problem]


def _unread_instructions(workspace: Workspace, profile: Profile) -> Problem | None:
    repo = workspace.repo
    for name in _SHADOWS.get(profile.name, ()):
        if (text := settings_text(repo.absolute(name))).strip() and "epicgate" not in text:
            problem = (
                f"{profile.name} reads {name} in place of AGENTS.md, and so not epicgate's instructions."
            )
            return problem, f"Copy the epicgate block of AGENTS.md into {name}."
    if profile.name != "codex" or not os.path.exists(repo.absolute("AGENTS.md")):
        return None
    with open(repo.absolute("AGENTS.md"), "rb") as file:
        end = file.read().find(END.encode()) + len(END)
    configs = (repo.absolute(".codex/config.toml"), user_file("codex", "config.toml"))
    limits = (setting(parsed(path), ("project_doc_max_bytes",)) for path in configs)
    limit = next((each for each in limits if isinstance(each, int)), _CODEX_READS)
    if end <= limit:
        return None
    return (
        f"Codex reads only the first {limit / 1024:g} KiB of AGENTS.md, and epicgate's block ends past that.",
        f"Move the block to the top, or put this in .codex/config.toml: project_doc_max_bytes = {2 * end}",
    )

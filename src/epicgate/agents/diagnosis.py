"""Says of each agent that is set up whether its guard is on, and what it cannot see."""

import os
import time
from collections.abc import Iterator

from epicgate.agents.hooks import setting
from epicgate.agents.install import is_set_up, set_up_problems
from epicgate.agents.instructions import END
from epicgate.agents.profiles import CODEX_RULES, PROFILES, Profile
from epicgate.agents.settings import Problem, parsed, settings_text, user_file
from epicgate.agents.trust import missing_trust
from epicgate.config.text import read_or_empty
from epicgate.epic.access import open_board
from epicgate.errors import GateError
from epicgate.state.records import DISPATCH_LOCK
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import is_held

_CODEX_READS = 32 * 1024
_RECENT_SECONDS = 600  # the user may take this long to approve a command that the guard has seen


def agent_findings(workspace: Workspace) -> Iterator[Problem]:
    """Yields each reason why a guard is off or out of date. What is only a remark has no next step."""
    board = open_board(workspace)
    if unseen := board and unguarded(workspace, board.epic.id, "doctor"):
        yield unseen
    rules = workspace.repo.absolute(CODEX_RULES)
    if os.path.exists(rules) and not is_held(workspace.state.peek(DISPATCH_LOCK)):
        problem = f"A killed dispatch left {CODEX_RULES}, which lets Codex run checks outside its sandbox."
        yield problem, "Run that dispatch again, or delete the file."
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
        yield from problems
        state = "is set up, and must be" if problems else "has the guard, if it is"
        if profile.limits or not problems:
            yield f"{profile.name} {state} started {profile.start}. {profile.limits}".rstrip(), ""


def unguarded(workspace: Workspace, epic: int, kind: str, card: str | None = None) -> tuple[str, str] | None:
    """Returns a problem and its next step, if an agent runs this command and its guard noted no such call.

    An agent skips its hooks in silence for many reasons, but its commands' environment names it.
    """
    callers = (each for each in PROFILES.values() if each.variable in os.environ)
    profile = next((each for each in callers if _has_hooks(workspace, each)), None)
    if profile is None:
        return None
    sql = "SELECT 1 FROM sightings WHERE epic = ? AND kind = ? AND card IS ? AND at > ?"
    if workspace.db.row(sql, epic, kind, card, time.time() - _RECENT_SECONDS):
        return None
    return (
        f"The guard did not see this command, so it is probably off in this {profile.name} session.",
        f"Tell the user to start {profile.name} again, {profile.start}.",
    )


def _has_hooks(workspace: Workspace, profile: Profile) -> bool:
    return b"epicgate" in read_or_empty(workspace.repo.absolute(profile.settings))


def steps_left(workspace: Workspace, profile: Profile) -> list[Problem]:
    """Returns what only the user can do before the agent runs the guard and reads its instructions."""
    found = [missing_trust(profile, workspace.repo), _unread_instructions(workspace, profile)]
    return [problem for problem in found if problem]


def _unread_instructions(workspace: Workspace, profile: Profile) -> Problem | None:
    repo = workspace.repo
    for name in profile.shadows:
        if (text := settings_text(repo.absolute(name))).strip() and "epicgate" not in text:
            problem = (
                f"{profile.name} reads {name} in place of AGENTS.md, and so not epicgate's instructions."
            )
            return problem, f"Copy the epicgate block of AGENTS.md into {name}."
    if profile.name != "codex" or not os.path.exists(repo.absolute("AGENTS.md")):
        return None
    end = read_or_empty(repo.absolute("AGENTS.md")).find(END.encode()) + len(END)
    configs = (repo.absolute(".codex/config.toml"), user_file("codex", "config.toml"))
    limits = (setting(parsed(path), ("project_doc_max_bytes",)) for path in configs)
    limit = next((each for each in limits if isinstance(each, int)), _CODEX_READS)
    if end <= limit:
        return None
    return (
        f"Codex reads only the first {limit / 1024:g} KiB of AGENTS.md, and epicgate's block ends past that.",
        f"Move the block to the top, or put this in .codex/config.toml: project_doc_max_bytes = {2 * end}",
    )

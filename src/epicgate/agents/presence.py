"""Notices that an agent ran a command which the guard did not see.

An agent skips its hooks in silence for many reasons. It does name itself in its commands' environment, and
the guard notes each `card.claim` and `doctor` that it lets through, so those two can tell.
"""

import os
import time

from epicgate.agents.profiles import PROFILES, Profile
from epicgate.state.workspace import Workspace

_RECENT_SECONDS = 600  # the user may take this long to approve a command that the guard has seen


def unguarded(workspace: Workspace, epic: int, kind: str, card: str | None = None) -> tuple[str, str] | None:
    """Returns a problem and its next step, if an agent runs this command and its guard noted no such call."""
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
    try:
        with open(workspace.repo.absolute(profile.settings), "rb") as file:
            return b"epicgate" in file.read()
    except OSError:
        return False

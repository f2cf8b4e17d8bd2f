"""Words a refusal or a reminder as each agent expects it.

There is no counterpart: an explicit "allow" would skip the user's own permission prompt.
"""

import json
import os

from epicgate.agents.profiles import ANSWER_VARIABLE, PROFILES
from epicgate.guard.protocol import HookEvent

_BLOCK = 2


def objection(agent: str, event: HookEvent, reason: str) -> tuple[int, str, str]:
    """Returns the exit code, standard output and standard error that stop a call or prolong a turn."""
    profile = PROFILES[agent]
    if profile.answers_in_json or (profile.asks_for_json and os.environ.get(ANSWER_VARIABLE) == "json"):
        return 0, json.dumps((_reminder if event.stopping else _refusal)(agent, reason)), ""
    return _BLOCK, "", reason


def _refusal(agent: str, reason: str) -> dict[str, object]:
    decision: dict[str, object] = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    match agent:
        case "cursor":
            return {"permission": "deny", "user_message": reason, "agent_message": reason}
        case "gemini":
            return {"decision": "deny", "reason": reason}
        case "hermes":
            return {"action": "block", "message": reason}
        case "copilot":
            return decision
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def _reminder(agent: str, reason: str) -> dict[str, object]:
    return {"followup_message": reason} if agent == "cursor" else {"decision": "block", "reason": reason}

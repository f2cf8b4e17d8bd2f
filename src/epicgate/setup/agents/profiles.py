"""Where each agent keeps its settings, and what it calls things."""

from typing import NamedTuple


class Profile(NamedTuple):
    name: str
    settings: str
    tool_event: str
    tools: str  # a pattern for the tools that run commands or write files
    stop_event: str
    root: str  # how a hook's command line spells the project's folder
    skill: str = ".agents/skills/epicgate/SKILL.md"
    second: int = 1  # one second, in the unit of a hook's timeout
    grouped: bool = True  # hooks sit in groups under a matcher, rather than each with its own
    comments: bool = False  # its settings may hold comments


PROFILES = {
    profile.name: profile
    for profile in (
        Profile(
            "claude",
            ".claude/settings.json",
            "PreToolUse",
            "Bash|Write|Edit|MultiEdit|NotebookEdit",
            "Stop",
            '"$CLAUDE_PROJECT_DIR"',
            skill=".claude/skills/epicgate/SKILL.md",
        ),
        Profile(
            "codex",
            ".codex/hooks.json",
            "PreToolUse",
            "Bash|apply_patch",
            "Stop",
            '"$(git rev-parse --show-toplevel)"',
        ),
        Profile(
            "gemini",
            ".gemini/settings.json",
            "BeforeTool",
            "run_shell_command|write_file|replace",
            "AfterAgent",
            "$GEMINI_PROJECT_DIR",
            second=1000,
            comments=True,
        ),
        Profile(
            "cursor",
            ".cursor/hooks.json",
            "preToolUse",
            "Shell|Write|Delete",
            "stop",
            ".",
            grouped=False,
            comments=True,
        ),
    )
}
AGENTS = tuple(PROFILES)

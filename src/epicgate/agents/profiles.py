"""Lists the coding agents: where each keeps its settings, what it calls things, and how it hears a refusal.

The guard imports this table on every tool call, so it holds data only.
"""

from enum import StrEnum
from typing import NamedTuple

ANSWER_VARIABLE = "EPICGATE_ANSWER"  # a hook's line sets it to "json" to be answered so, and not by exit 2


class ToolKind(StrEnum):
    """Says what one of an agent's tools does."""

    SHELL = "shell"
    EDIT = "edit"
    DELETE = "delete"
    PATCH = "patch"


class Profile(NamedTuple):
    """Holds all that differs from one agent to the next."""

    name: str
    settings: str  # the file that holds its hooks
    tool_event: str
    after_events: tuple[str, ...]  # a tool call has ended
    stop_event: str
    tools: dict[str, ToolKind]  # those that run commands or write files
    root: str  # how a hook's command line spells the project's folder
    skill: str = ".agents/skills/epicgate/SKILL.md"
    second: int = 1  # one second, in the unit of a hook's timeout
    grouped: bool = True  # hooks sit in groups under a matcher, rather than each with its own
    comments: bool = False  # its settings may hold comments
    settings_version: int | None = None  # the `version` that its settings must state
    memory_file: str | None = None  # it reads this file, which must import AGENTS.md
    context_file: str | None = None  # it reads this file, unless `context.fileName` lists others
    can_write_git: bool = True  # its sandbox lets commands write in .git
    answers_in_json: bool = False  # a refusal is a JSON object on standard output, rather than exit 2
    asks_for_json: bool = False  # it takes either, and JSON serves its model or its user better
    exit_if_missing: int | None = None  # it takes exit 127 for a refusal, so a missing epicgate gives this
    hides_variables: bool = False  # in CI it passes on only the variables that its settings list

    @property
    def events(self) -> tuple[str, ...]:
        """Returns the events for which the guard is called."""
        return tuple(filter(None, (self.tool_event, *self.after_events, self.stop_event)))


PROFILES = {
    profile.name: profile
    for profile in (
        Profile(
            name="claude",
            settings=".claude/settings.json",
            tool_event="PreToolUse",
            after_events=("PostToolUse", "PostToolUseFailure"),
            stop_event="Stop",
            tools={
                "Bash": ToolKind.SHELL,
                "Write": ToolKind.EDIT,
                "Edit": ToolKind.EDIT,
                "MultiEdit": ToolKind.EDIT,
                "NotebookEdit": ToolKind.EDIT,
            },
            root='"$CLAUDE_PROJECT_DIR"',
            skill=".claude/skills/epicgate/SKILL.md",
            memory_file="CLAUDE.md",
            asks_for_json=True,
        ),
        Profile(
            name="codex",
            settings=".codex/hooks.json",
            tool_event="PreToolUse",
            after_events=("PostToolUse",),
            stop_event="Stop",
            tools={"Bash": ToolKind.SHELL, "apply_patch": ToolKind.PATCH},
            root='"$(git rev-parse --show-toplevel)"',
            can_write_git=False,
        ),
        Profile(
            name="gemini",
            settings=".gemini/settings.json",
            tool_event="BeforeTool",
            after_events=("AfterTool",),
            stop_event="AfterAgent",
            tools={
                "run_shell_command": ToolKind.SHELL,
                "write_file": ToolKind.EDIT,
                "replace": ToolKind.EDIT,
            },
            root="$GEMINI_PROJECT_DIR",
            second=1000,
            comments=True,
            context_file="GEMINI.md",
            asks_for_json=True,
            exit_if_missing=1,
            hides_variables=True,
        ),
        Profile(
            name="cursor",
            settings=".cursor/hooks.json",
            tool_event="preToolUse",
            after_events=("postToolUse",),
            stop_event="stop",
            tools={"Shell": ToolKind.SHELL, "Write": ToolKind.EDIT, "Delete": ToolKind.DELETE},
            root=".",
            grouped=False,
            comments=True,
            settings_version=1,
            answers_in_json=True,
        ),
    )
}
AGENTS = tuple(PROFILES)

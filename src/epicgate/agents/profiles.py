"""Lists the coding agents: where each keeps its settings, what it calls things, and how it hears a refusal.

The guard imports this table on every tool call, so it imports nothing of ours.
"""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple


class ToolEffect(StrEnum):
    """Says what one of an agent's tools does."""

    SHELL = "shell"
    EDIT = "edit"  # given `content`, it replaces the whole file
    DELETE = "delete"
    PATCH = "patch"
    READ = "read"
    DELEGATE = "delegate"  # it starts a sub-agent


class Profile(NamedTuple):
    """Holds all that differs from one agent to the next."""

    name: str
    settings: str  # the file that holds its hooks
    tool_event: str
    after_events: tuple[str, ...]  # a tool call has ended
    stop_event: str
    tools: dict[str, ToolEffect]
    root: str  # how a hook's command line spells the project's folder
    variable: str  # it sets this for the commands that it runs
    prompt_event: str = ""  # it carries the task, which becomes the title of the agent's card
    sub_start_event: str = ""
    sub_stop_event: str = ""
    end_event: str = ""  # the session is over
    stop_seconds: int = 60  # how long it waits for a stop hook that sets no timeout
    shows_notices: bool = False  # it shows the person a hook's `systemMessage`
    session_variable: str = ""  # in its commands' environment, this is the id of the session or sub-agent
    skill: str = ".agents/skills/epicgate/SKILL.md"
    second: int = 1  # one second, in the unit of a hook's timeout
    grouped: bool = True  # hooks sit in groups under a matcher, rather than each with its own
    comments: bool = False  # its settings may hold comments
    settings_version: int | None = None  # the `version` that its settings must state
    memory_file: str | None = None  # it reads this file, which must import AGENTS.md
    context_file: str | None = None  # it reads this file, unless `context.fileName` lists others
    can_write_git: bool = True  # its sandbox lets commands write in .git
    # The JSON, given a reason, that refuses a call and that blocks a stop. None: exit 2 does both.
    refusal: Callable[[str], dict[str, str]] | None = None
    block: Callable[[str], dict[str, str]] = lambda reason: {"decision": "block", "reason": reason}
    corrects_paths: bool = False  # it may write another file than the one that its hook was shown
    if_missing: str = ""  # what the hook does where epicgate is not installed, since exit 127 would refuse
    root_only: bool = False  # started in a sub-folder, it runs no hook
    start: str = "in this repository"  # how it must be started for its hooks to run
    hides_variables: bool = False  # in CI it passes on only the variables that its settings list
    home: tuple[str, str] = ("", "")  # the variable that moves its folder for this user, and the usual name
    # The key and value that turn its hooks off, and the files to look in, in order. ~ stands for `home`.
    off_switch: tuple[str, bool, tuple[str, ...]] = ("", False, ())
    shadows: tuple[str, ...] = ()  # it reads the first of these that exists in place of AGENTS.md
    limits: str = ""  # what doctor says that the guard cannot do under it

    @property
    def events(self) -> tuple[str, ...]:
        """Returns the events for which the guard is called."""
        turns = (
            self.stop_event,
            self.prompt_event,
            self.sub_start_event,
            self.sub_stop_event,
            self.end_event,
        )
        return (self.tool_event, *self.after_events, *filter(None, turns))

    def tools_for(self, event: str) -> list[str]:
        """Returns the tools that the event's hook must match. Only those that write matter afterwards."""
        if event in self.after_events:
            return [
                name
                for name, kind in self.tools.items()
                if kind not in (ToolEffect.READ, ToolEffect.DELEGATE)
            ]
        return list(self.tools) if event == self.tool_event else []


CODEX_RULES = ".codex/rules/epicgate-dispatch.rules"  # there only while a dispatch runs
# Claude Code quotes the whole hook line in each refusal, so this must also be true where epicgate is there.
_SAY_MISSING = """exec echo '{"systemMessage":"Unless epicgate is installed, its guard is off."}'"""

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
                "Bash": ToolEffect.SHELL,
                "Write": ToolEffect.EDIT,
                "Edit": ToolEffect.EDIT,
                "MultiEdit": ToolEffect.EDIT,
                "NotebookEdit": ToolEffect.EDIT,
                "Read": ToolEffect.READ,
                "Agent": ToolEffect.DELEGATE,
            },
            root='"$CLAUDE_PROJECT_DIR"',
            variable="CLAUDECODE",
            session_variable="CLAUDE_CODE_SESSION_ID",
            prompt_event="UserPromptSubmit",
            sub_start_event="SubagentStart",
            sub_stop_event="SubagentStop",
            end_event="SessionEnd",
            stop_seconds=600,
            shows_notices=True,
            skill=".claude/skills/epicgate/SKILL.md",
            memory_file="CLAUDE.md",
            if_missing=_SAY_MISSING,  # for Copilot, which runs these hooks too
            root_only=True,
            start="at the repository's root and without --bare or --safe-mode",
            home=("CLAUDE_CONFIG_DIR", ".claude"),
            off_switch=(
                "disableAllHooks",
                True,
                (".claude/settings.local.json", ".claude/settings.json", "~settings.json"),
            ),
        ),
        Profile(
            name="codex",
            settings=".codex/hooks.json",
            tool_event="PreToolUse",
            after_events=("PostToolUse",),
            stop_event="Stop",
            tools={"Bash": ToolEffect.SHELL, "apply_patch": ToolEffect.PATCH},
            root='"$(git rev-parse --show-toplevel)"',
            variable="CODEX_THREAD_ID",
            session_variable="CODEX_THREAD_ID",
            prompt_event="UserPromptSubmit",
            sub_stop_event="SubagentStop",
            end_event="SessionEnd",
            stop_seconds=600,
            shows_notices=True,
            can_write_git=False,
            start="with the project and its /hooks trusted",
            home=("CODEX_HOME", ".codex"),
            off_switch=("features.hooks", False, (".codex/config.toml", "~config.toml")),
            shadows=("AGENTS.override.md",),
        ),
        Profile(
            name="gemini",
            settings=".gemini/settings.json",
            tool_event="BeforeTool",
            after_events=("AfterTool",),
            stop_event="AfterAgent",
            tools={
                "run_shell_command": ToolEffect.SHELL,
                "write_file": ToolEffect.EDIT,
                "replace": ToolEffect.EDIT,
                "read_file": ToolEffect.READ,
            },
            root="$GEMINI_PROJECT_DIR",
            variable="GEMINI_CLI",
            prompt_event="BeforeAgent",
            end_event="SessionEnd",
            shows_notices=True,
            second=1000,
            comments=True,
            context_file="GEMINI.md",
            if_missing="exit 1",
            root_only=True,
            start="at the repository's root and without --skip-trust",
            hides_variables=True,
            corrects_paths=True,
            off_switch=("hooksConfig.enabled", False, (".gemini/settings.json", "~settings.json")),
            limits="Its sub-agents cannot be told apart, so give each worker a process of its own.",
        ),
        Profile(
            name="cursor",
            settings=".cursor/hooks.json",
            tool_event="preToolUse",
            after_events=("postToolUse",),
            stop_event="stop",
            tools={
                "Shell": ToolEffect.SHELL,
                "Write": ToolEffect.EDIT,
                "Delete": ToolEffect.DELETE,
                "Read": ToolEffect.READ,
            },
            root=".",
            variable="CURSOR_AGENT",
            prompt_event="beforeSubmitPrompt",
            grouped=False,
            comments=True,
            settings_version=1,
            refusal=lambda reason: {"permission": "deny", "user_message": reason, "agent_message": reason},
            block=lambda reason: {"followup_message": reason},
        ),
        Profile(
            name="copilot",
            settings=".github/hooks/epicgate.json",
            tool_event="PreToolUse",
            after_events=("PostToolUse",),
            stop_event="Stop",
            tools={
                "Bash": ToolEffect.SHELL,
                "Write": ToolEffect.EDIT,
                "Edit": ToolEffect.EDIT,
                "Read": ToolEffect.READ,
            },
            root=".",
            variable="COPILOT_CLI",
            prompt_event="UserPromptSubmit",
            sub_stop_event="SubagentStop",
            end_event="SessionEnd",
            stop_seconds=30,
            grouped=False,
            settings_version=1,
            refusal=lambda reason: {"permissionDecision": "deny", "permissionDecisionReason": reason},
            if_missing=_SAY_MISSING,
            home=("COPILOT_HOME", ".copilot"),
            off_switch=(
                "disableAllHooks",
                True,
                (".github/hooks/epicgate.json", "~settings.json", "~config.json"),
            ),
            start="in a trusted folder",
        ),
        Profile(
            name="opencode",
            settings=".opencode/plugins/epicgate.js",
            tool_event="tool.execute.before",
            after_events=("tool.execute.after",),
            stop_event="",
            tools={
                "bash": ToolEffect.SHELL,
                "edit": ToolEffect.EDIT,
                "write": ToolEffect.EDIT,
                "read": ToolEffect.READ,
                "apply_patch": ToolEffect.PATCH,
            },
            root=".",
            variable="OPENCODE",
            start="without --pure",
            limits="It has no stop hook, so its work is first checked by narrow or the boundary.",
        ),
        Profile(
            name="hermes",
            settings=".hermes/epicgate-hooks.yaml",
            tool_event="pre_tool_call",
            after_events=("post_tool_call",),
            stop_event="pre_verify",
            tools={
                "terminal": ToolEffect.SHELL,
                "write_file": ToolEffect.EDIT,
                "patch": ToolEffect.PATCH,
                "read_file": ToolEffect.READ,
            },
            root=".",
            variable="HERMES_SESSION_ID",
            grouped=False,
            refusal=lambda reason: {"action": "block", "message": reason},
            home=("HERMES_HOME", ".hermes"),
            shadows=(".hermes.md", "HERMES.md"),
            limits="The guard cannot follow a cd that an earlier command made.",
            start="with the hooks in its config.yaml accepted",
        ),
    )
}
AGENTS = tuple(PROFILES)

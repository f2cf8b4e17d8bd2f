"""Works out every file that an agent needs. `init` writes the difference, and `doctor` reports it."""

import codecs
import os
import re
import shutil

from epicgate.agents import hooks
from epicgate.agents.hook_lines import missing_program
from epicgate.agents.profiles import PROFILES, Profile
from epicgate.agents.settings import guard_variables, switched_off
from epicgate.config import jsonc
from epicgate.config.source import FILE_NAME
from epicgate.config.text import decode, read_bytes
from epicgate.errors import GateError, some
from epicgate.setup.agents import instructions
from epicgate.setup.written import Written, WrittenStatus
from epicgate.state.workspace import Workspace
from epicgate.tree.content import FILE
from epicgate.tree.files import replace_file

_STATE_IN_TREE = ".epicgate"
_SIZE_LIMIT = 4 * 1024 * 1024


def install_agent(workspace: Workspace, name: str) -> list[Written]:
    """Writes the files that the agent needs. If one cannot be merged, none is written."""
    before = Workspace(workspace.cwd, workspace.program)  # epic.toml may be newer than the caller's view
    wanted = _wanted(before, PROFILES[name])
    outcomes = [Written(path, _write(before, path, text)) for path, text in wanted.items()]
    if FILE_NAME in wanted:
        _move_state(before, Workspace(workspace.cwd))
    return outcomes


def agent_problems(workspace: Workspace) -> list[tuple[str, str]]:
    """Returns a problem and its next step for each agent that is set up but out of date or broken."""
    problems = []
    for profile in PROFILES.values():
        try:
            problems += _problems(workspace, profile)
        except GateError as error:
            problems.append((error.message, error.next_step))
    return list(dict.fromkeys(problems))


def _problems(workspace: Workspace, profile: Profile) -> list[tuple[str, str]]:
    text = _read(workspace, profile.settings)
    has_own_skill = f".{profile.name}/" in profile.skill and _read(workspace, profile.skill)
    if f"guard {profile.name}" not in text and not has_own_skill:
        return []
    again = workspace.line("init", "--agent", profile.name)
    settings = hooks.read_settings(profile, text)
    hook = hooks.find_hook(profile, settings, profile.tool_event)
    if hook and (program := missing_program(profile, hook.entry["command"], workspace.repo.root)):
        problem = (
            f"The hook in {profile.settings} runs {program}, which cannot be found, so it guards nothing."
        )
        return [(problem, f"Put it on PATH, or point the hook at this epicgate: {again}")]
    if switch := switched_off(profile, workspace.repo.root):
        return [switch]
    stale = [path for path, text in _wanted(workspace, profile).items() if text != _read(workspace, path)]
    return (
        [(f"The set-up for {profile.name} is out of date: {some(stale)}.", f"Run: {again}")] if stale else []
    )


def _wanted(workspace: Workspace, profile: Profile) -> dict[str, str]:
    config, repo = workspace.config, workspace.repo
    # A formatter treats package.json as it will treat the new file.
    indent = jsonc.indent_of(_read(workspace, "package.json")) or "  "
    settings = _read(workspace, profile.settings)
    wanted = {
        profile.settings: hooks.with_hooks(profile, settings, repo.root, indent, guard_variables(config)),
        "AGENTS.md": instructions.with_block(_read(workspace, "AGENTS.md"), config),
        profile.skill: instructions.skill(config),
    }
    if profile.memory_file and _real(workspace, profile.memory_file) != _real(workspace, "AGENTS.md"):
        memory = _read(workspace, profile.memory_file)
        imported = re.search(r"(?<!\S)@(\./)?AGENTS\.md\b", memory)
        wanted[profile.memory_file] = memory if imported else instructions.appended(memory, "@AGENTS.md")
    state = repo.relative(workspace.state.path, "")
    if not profile.can_write_git and not config.state:
        setting = f'state = "{_STATE_IN_TREE}" # {profile.name.title()}\'s sandbox cannot write in .git\n'
        wanted[FILE_NAME] = _with_top_level(_read(workspace, FILE_NAME), setting)
        state = _STATE_IN_TREE
    if state and state.split("/")[0] != ".git" and (config.state or FILE_NAME in wanted):
        # The folder has a .gitignore of its own, but prettier reads only the root one.
        ignored = _read(workspace, ".gitignore")
        listed = state in (line.strip().strip("/") for line in ignored.splitlines())
        gap = "\n" if ignored and not ignored.endswith("\n") else ""
        wanted[".gitignore"] = ignored if listed else f"{ignored}{gap}/{state}/\n"
    return wanted


def _with_top_level(toml: str, setting: str) -> str:
    """Adds a top-level setting below the `#:schema` line, which must stay first, and its comments."""
    opening = re.match(r"(?:#:.*\n(?:(?:#.*\n)*\n)?)*", toml)
    split = opening.end() if opening else 0
    return toml[:split] + setting + toml[split:]


def _move_state(before: Workspace, after: Workspace) -> None:
    """Moves the state to its new folder, and leaves a link for worktrees whose epic.toml is still old."""
    old, new = before.state.path, after.state.path
    if before.db.exists() and not os.path.lexists(new):
        shutil.move(os.path.realpath(old), new)
        if not os.path.lexists(old):
            os.symlink(os.path.relpath(new, os.path.dirname(old)), old)


def _real(workspace: Workspace, path: str) -> str:
    """Returns the path with links followed: teams often link one agent's file to another's."""
    return os.path.realpath(workspace.repo.absolute(path))


def _bytes(workspace: Workspace, path: str) -> bytes | None:
    real = _real(workspace, path)
    return read_bytes(real, _SIZE_LIMIT, path) if os.path.exists(real) else None


def _read(workspace: Workspace, path: str) -> str:
    return decode(_bytes(workspace, path) or b"", path)


def _write(workspace: Workspace, path: str, text: str) -> WrittenStatus:
    old, real = _bytes(workspace, path), _real(workspace, path)
    if old is None:
        replace_file(real, FILE, text.encode())
        return WrittenStatus.CREATED
    if decode(old, path) == text:
        return WrittenStatus.UNCHANGED
    mark = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) else b""
    mode = os.stat(real).st_mode
    replace_file(real, FILE, mark + text.replace("\n", "\r\n" if b"\r\n" in old else "\n").encode())
    os.chmod(real, mode)
    return WrittenStatus.UPDATED

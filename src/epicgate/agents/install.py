"""Works out every file that an agent needs. `init` writes the difference, and `doctor` reports it."""

import codecs
import os
import re
import shlex
import shutil
import tomllib

from epicgate.agents import instructions
from epicgate.agents.hooks import guard_line, hook_file, missing_program
from epicgate.agents.profiles import PROFILES, Profile
from epicgate.agents.settings import Problem, guard_variables, switched_off
from epicgate.config import jsonc
from epicgate.config.source import FILE_NAME
from epicgate.config.text import decode, read_bytes
from epicgate.errors import Invalid
from epicgate.state.workspace import Workspace
from epicgate.tree.content import FILE
from epicgate.tree.files import replace_file
from epicgate.wording import some

_STATE_IN_TREE = ".epicgate"
_CODEX_CONFIG = ".codex/config.toml"
_NO_LOGIN_SHELL = "allow_login_shell = false # a login shell may reset PATH, and lose epicgate\n"
_SIZE_LIMIT = 4 * 1024 * 1024


def install_agent(workspace: Workspace, name: str) -> list[tuple[str, str]]:
    """Writes the agent's files, and says of each "created", "updated" or "unchanged".

    If one cannot be merged, none is written.
    """
    before = Workspace(workspace.cwd, workspace.program)  # epic.toml may be newer than the caller's view
    wanted = _wanted(before, PROFILES[name])
    outcomes = [(path, _write(before, path, text)) for path, text in wanted.items()]
    if FILE_NAME in wanted:
        _move_state(before, Workspace(workspace.cwd))
    return outcomes


def is_set_up(workspace: Workspace, profile: Profile) -> bool:
    """Says whether `init --agent` was run for the agent, even if its hook has gone since."""
    has_own_skill = f".{profile.name}/" in profile.skill and _read(workspace, profile.skill)
    text = _read(workspace, profile.settings)
    return bool(has_own_skill or f"guard {profile.name}" in text or (text and "epicgate" in profile.settings))


def set_up_problems(workspace: Workspace, profile: Profile) -> list[Problem]:
    """Returns what is out of date or broken in the files of an agent that is set up."""
    again = workspace.line("init", "--agent", profile.name)
    line = guard_line(profile, _read(workspace, profile.settings))
    if line and (program := missing_program(profile, line, workspace.repo.root)):
        problem = (
            f"The hook in {profile.settings} runs {program}, which cannot be found, so it guards nothing."
        )
        return [(problem, f"Put it on PATH, or point the hook at this epicgate: {again}")]
    if switch := switched_off(profile, workspace.repo.root):
        return [switch]
    stale = [
        path for path, text in _wanted(workspace, profile).items() if not _same(text, _read(workspace, path))
    ]
    return (
        [(f"The set-up for {profile.name} is out of date: {some(stale)}.", f"Run: {again}")] if stale else []
    )


def _wanted(workspace: Workspace, profile: Profile) -> dict[str, str]:
    config, repo = workspace.config, workspace.repo
    # A formatter treats package.json as it will treat the new file.
    indent = jsonc.indent_of(_read(workspace, "package.json")) or "  "
    settings = _read(workspace, profile.settings)
    wanted = {
        profile.settings: hook_file(profile, settings, repo.root, indent, guard_variables(config)),
        "AGENTS.md": instructions.with_block(_read(workspace, "AGENTS.md"), config),
        profile.skill: instructions.skill(config),
    }
    if profile.memory_file and _real(workspace, profile.memory_file) != _real(workspace, "AGENTS.md"):
        memory = _read(workspace, profile.memory_file)
        imported = re.search(r"(?<!\S)@(\./)?AGENTS\.md\b", memory)
        wanted[profile.memory_file] = memory if imported else instructions.appended(memory, "@AGENTS.md")
    if profile.name == "codex":
        wanted[_CODEX_CONFIG] = _without_login_shell(_read(workspace, _CODEX_CONFIG))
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
    for path in wanted:
        _require_folders(workspace, profile, path)
    return wanted


def _require_folders(workspace: Workspace, profile: Profile, path: str) -> None:
    """Raises Invalid if a file has the name of one of the path's folders, as Codex's sandbox can leave."""
    while path := os.path.dirname(path):
        if os.path.lexists(full := workspace.repo.absolute(path)) and not os.path.isdir(full):
            empty = os.path.isfile(full) and not os.path.getsize(full)
            remove = (
                f"Remove it (rm {shlex.quote(workspace.typed(path))})" if empty else "Remove or rename it"
            )
            raise Invalid(
                f"{path} is a file, and {profile.name} needs a folder of that name.",
                f"{remove}, then run: {workspace.line('init', '--agent', profile.name)}",
            )


def _without_login_shell(toml: str) -> str:
    """Returns Codex's settings with login shells turned off, unless the user has chosen either way."""
    try:
        return toml if "allow_login_shell" in tomllib.loads(toml) else _with_top_level(toml, _NO_LOGIN_SHELL)
    except tomllib.TOMLDecodeError as error:
        raise Invalid(
            f"{_CODEX_CONFIG} is not valid TOML: {error}.",
            "Mend that file, which is untouched, then run: epicgate init --agent codex",
        ) from error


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
        if before.state.open_epics_folder():
            after.state.note_open_epic()


def _real(workspace: Workspace, path: str) -> str:
    """Returns the path with links followed: teams often link one agent's file to another's."""
    return os.path.realpath(workspace.repo.absolute(path))


def _bytes(workspace: Workspace, path: str) -> bytes | None:
    real = _real(workspace, path)
    return read_bytes(real, _SIZE_LIMIT, path) if os.path.exists(real) else None


def _read(workspace: Workspace, path: str) -> str:
    return decode(_bytes(workspace, path) or b"", path)


def _same(one: str, other: str) -> bool:
    """The project's formatter may have spaced or wrapped a file in its own way."""
    return one.split() == other.split()


def _write(workspace: Workspace, path: str, text: str) -> str:
    old, real = _bytes(workspace, path), _real(workspace, path)
    if old is None:
        replace_file(real, FILE, text.encode())
        return "created"
    if _same(decode(old, path), text):
        return "unchanged"
    mark = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) else b""
    mode = os.stat(real).st_mode
    replace_file(real, FILE, mark + text.replace("\n", "\r\n" if b"\r\n" in old else "\n").encode())
    os.chmod(real, mode)
    return "updated"

"""Writes and reads the shell line with which an agent's settings call the guard."""

import os
import re
import shlex
import shutil
import sysconfig

from epicgate.agents.profiles import ANSWER_VARIABLE, Profile


def hook_line(profile: Profile, program: str) -> str:
    """Returns the line that calls the guard through `program`, which is spelled for a shell.

    JSON is asked for by a variable, since a teammate's older epicgate would refuse every call for a new flag.
    """
    line = f"{program} guard {profile.name}"
    if profile.asks_for_json:
        line = f"{ANSWER_VARIABLE}=json {line}"
    if profile.if_missing:
        line = f"command -v {_first_word(program)} >/dev/null || {profile.if_missing}; {line}"
    return line


def upgraded(profile: Profile, line: str) -> str:
    """Returns a line that only calls the guard in today's form. Any other line stays as the user has it."""
    plain = re.fullmatch(rf"([^;&|<>=#\n]+) guard {profile.name}", line)
    return hook_line(profile, plain[1]) if plain else line


def calls_guard(profile: Profile, line: str) -> bool:
    return bool(re.search(rf"""epicgate["']? guard {profile.name}\b""", line))


def missing_program(profile: Profile, line: str, root: str) -> str | None:
    """Returns a program that the line needs to call the guard, if one cannot be run from here."""
    if profile.root != ".":
        line = line.replace(profile.root, ".")
    tested = re.match(r"command -v (.*?) >/dev/null \|\| .*?; ", line)
    for part in (tested[1], line[tested.end() :]) if tested else (line,):
        try:
            program = next((word for word in shlex.split(part) if not re.match(r"\w+=", word)), part)
        except ValueError:
            return line
        if not runnable(os.path.expandvars(os.path.expanduser(program)), root):
            return program
    return None


def runnable(program: str, root: str) -> bool:
    return bool(shutil.which(os.path.join(root, program) if "/" in program else program))


def installed_program() -> str | None:
    """Returns the full path of the epicgate that is running, if it was installed as a program."""
    path = os.path.join(os.path.realpath(sysconfig.get_path("scripts")), "epicgate")
    return path if os.path.exists(path) else None


def portable_program(root: str) -> str:
    """Returns a name for epicgate that a teammate can use too: from the root or on PATH, if it can."""
    installed = installed_program()
    if installed and installed.startswith(root + os.sep):
        # The agent may be started with the project's virtual environment not activated.
        return os.path.relpath(installed, root)
    return installed if installed and not shutil.which("epicgate") else "epicgate"


def spelled(profile: Profile, program: str) -> str:
    """Quotes a program for the agent's shell. A relative path starts at the project's root."""
    in_project = "/" in program and not os.path.isabs(program)
    return f"{profile.root}/{shlex.quote(program)}" if in_project else shlex.quote(program)


def _first_word(line: str) -> str:
    """Returns the first word of a shell line, with its quotes."""
    found = re.match(r"""(?:"[^"]*"|'[^']*'|\\.|\S)+""", line)
    return found[0] if found else line

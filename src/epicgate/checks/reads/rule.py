"""Decides when a check is observed, which variables count, and when a pass may be reused."""

import os
import re
import sys
from collections.abc import Mapping
from hashlib import sha256

from epicgate.checks.reads.reading import Reading
from epicgate.config import commands
from epicgate.config.model import Check
from epicgate.ecosystems import ecosystems
from epicgate.tree.content import differing
from epicgate.wording import some

_CHANGES_USER = r"(?<![\w.-])(sudo|doas|su|pkexec)\s"
# A worker's receipt depends on these, which change what the usual tools check. The others may differ, so
# that workers in different shells share runs.
_CHANGE_A_CHECK = frozenset(
    ["CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "BASH_ENV", "TZ"]
    + [name for each in ecosystems() for name in each.check_variables.split()]
)
# A seal depends on every variable but these, which say only which shell, window or session this is.
_NAME_A_SHELL = (
    r"_|PWD|OLDPWD|SHLVL|PS[0-4]|PROMPT_COMMAND|COLUMNS|LINES|LS_COLORS|GPG_TTY|WINDOWID|STY|WINDOW|TMUX(_PANE)?"
    r"|TERM_(SESSION_ID|PROGRAM(_VERSION)?)|(ITERM|XDG)_SESSION_ID|WT_SESSION|(KITTY|ALACRITTY)_WINDOW_ID"
    r"|SSH_(CLIENT|CONNECTION|TTY|AUTH_SOCK|AGENT_PID)|VSCODE_(IPC_HOOK_CLI|GIT_IPC_HANDLE)|WSL_INTEROP"
    r"|INVOCATION_ID|JOURNAL_STREAM|EPICGATE_(CARD|RUN|JOBS|WARM)"
)
WHOLE = "the environment"


def why_unobserved(check: Check) -> str:
    """Says why this check's reads are not to be watched. It is empty if they are."""
    if not check.observe:
        return "it sets observe = false"
    if os.environ.get("EPICGATE_PORTABLE"):
        return "EPICGATE_PORTABLE is set"
    if sys.platform != "linux":
        return "only Linux can show them"
    if found := re.search(_CHANGES_USER, commands.display(check.run)):
        return f"{found[1]} would not work"
    return ""


def why_no_seal(check: Check, reading: Reading, environment: dict[str, str]) -> str:
    """Says why a pass cannot count towards a seal, whatever its files. It is empty if it may."""
    if gap := why_unobserved(check) or reading.gap:
        return f"its reads are not known: {gap}"
    if reading.doubt:
        return reading.doubt
    if changed := differing(reading.environment, environment):
        return _changed_since([name for name in changed if name != WHOLE] or changed)
    return ""


def why_outdated(reading: Reading, changed: list[str]) -> str:
    """Says why a new run could differ from the one that made this reading. It is empty if it cannot."""
    if reading.consumed:
        return f"its last run read and then changed {some(reading.consumed)}"
    return _changed_since(changed) if changed else ""


def _changed_since(changed: list[str]) -> str:
    return f"changed since it last passed: {some(changed)}"


def counted_by_narrow(line: str, environment: Mapping[str, str]) -> list[str]:
    """Returns the variables that are set and count for a worker: the listed ones, and those in its line."""
    named = re.findall(r"\$\{?([A-Za-z_]\w*)", line) if "$" in line else ()
    counted = _CHANGE_A_CHECK.union(name for name in named if not _names_a_shell(name))
    return sorted(counted.intersection(environment))


def fingerprint(environment: Mapping[str, str], card_variable: str | None) -> dict[str, str]:
    """Returns a digest of all the variables that count for a seal, and a short one of each.

    The short digests name a variable that differs, and are too short to guess its value from.
    """
    counted = {n: v for n, v in sorted(environment.items()) if n != card_variable and not _names_a_shell(n)}
    hints = {f"${name}": _digest((name, value))[:2] for name, value in counted.items()}
    return {**hints, WHOLE: _digest(counted)}


def _names_a_shell(name: str) -> bool:
    return re.fullmatch(_NAME_A_SHELL, name) is not None


def _digest(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()

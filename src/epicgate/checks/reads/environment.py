"""Decides which environment variables a pass depends on. Only digests of their values are ever kept."""

import re
from collections.abc import Mapping
from hashlib import sha256

# A worker's receipt depends on these, which change what the usual tools check. The others may differ, so
# that workers in different shells share runs.
_CHANGE_A_CHECK = frozenset(
    """
    PYTEST_ADDOPTS PYTEST_PLUGINS PYTEST_DISABLE_PLUGIN_AUTOLOAD PYTHONPATH PYTHONHOME PYTHONOPTIMIZE
    PYTHONWARNINGS PYTHONHASHSEED PYTHONSAFEPATH PYTHONDEVMODE MYPYPATH DJANGO_SETTINGS_MODULE
    NODE_OPTIONS NODE_ENV NODE_PATH BABEL_ENV ESLINT_USE_FLAT_CONFIG
    RUSTFLAGS RUSTDOCFLAGS RUSTUP_TOOLCHAIN CARGO_ENCODED_RUSTFLAGS CARGO_BUILD_TARGET
    GOFLAGS GOOS GOARCH GOEXPERIMENT GOTOOLCHAIN GOWORK CGO_ENABLED
    CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS BASH_ENV TZ
    """.split()  # noqa: SIM905
)
# A seal depends on every variable but these, which say only which shell, window or session this is.
_NAME_A_SHELL = (
    r"_|PWD|OLDPWD|SHLVL|PS[0-4]|PROMPT_COMMAND|COLUMNS|LINES|LS_COLORS|GPG_TTY|WINDOWID|STY|WINDOW|TMUX(_PANE)?"
    r"|TERM_(SESSION_ID|PROGRAM(_VERSION)?)|(ITERM|XDG)_SESSION_ID|WT_SESSION|(KITTY|ALACRITTY)_WINDOW_ID"
    r"|SSH_(CLIENT|CONNECTION|TTY|AUTH_SOCK|AGENT_PID)|VSCODE_(IPC_HOOK_CLI|GIT_IPC_HANDLE)|WSL_INTEROP"
    r"|INVOCATION_ID|JOURNAL_STREAM|EPICGATE_(CARD|RUN|JOBS)"
)
WHOLE = "the environment"


def counted_by_narrow(line: str, environment: Mapping[str, str]) -> list[str]:
    """Returns the variables that are set and count for a worker: the listed ones, and those in its line."""
    named = re.findall(r"\$\{?([A-Za-z_]\w*)", line) if "$" in line else ()
    counted = _CHANGE_A_CHECK.union(name for name in named if not _names_a_shell(name))
    return sorted(counted.intersection(environment))


def fingerprint(environment: Mapping[str, str], card_variable: str | None) -> dict[str, str]:
    """Returns one digest of all that counts for a seal, and a hint for naming each variable that differs.

    A hint is too short to guess a value from.
    """
    counted = {n: v for n, v in sorted(environment.items()) if n != card_variable and not _names_a_shell(n)}
    hints = {f"${name}": _digest((name, value))[:2] for name, value in counted.items()}
    return {**hints, WHOLE: _digest(counted)}


def _names_a_shell(name: str) -> bool:
    return re.fullmatch(_NAME_A_SHELL, name) is not None


def _digest(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()

"""Completes words for the binary. Invoke does its own for `inv`, but knows only tasks and flags."""

from contextlib import suppress

from epicgate.cli.execute import flags_of
from epicgate.commands import COMMANDS
from epicgate.commands.spec import Flag, load
from epicgate.errors import GateError, Invalid
from epicgate.state.workspace import Workspace

# Each passes the words up to the cursor, the last perhaps empty, and offers files if nothing comes back.
# Candidates are read as lines and never expanded, since a card's id is someone else's text.
_SCRIPTS = {
    "bash": """\
_epicgate() {
    local word
    COMPREPLY=()
    while IFS= read -r word; do
        COMPREPLY+=("$(printf %q "$word")")
    done < <(epicgate --complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -F _epicgate -o default epicgate""",
    "zsh": """\
_epicgate() {
    local -a found
    found=(${(f)"$(epicgate --complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
compdef _epicgate epicgate""",
    "fish": """\
function __epicgate
    set -l current (commandline -ct)
    set -l found (epicgate --complete -- (commandline -opc)[2..] "$current" 2>/dev/null)
    string join \\n -- $found
    test -n "$found"; or __fish_complete_path "$current"
end
complete -c epicgate -f -a '(__epicgate)'""",
}


def script(shell: str) -> str:
    if shell not in _SCRIPTS:
        raise Invalid(
            f"Name a shell: {', '.join(_SCRIPTS)}.",
            "For example: source <(epicgate --print-completion-script bash)",
        )
    return _SCRIPTS[shell]


def candidates(words: list[str]) -> list[str]:
    *before, partial = words or [""]
    if partial == "=":  # bash splits --card=x in three
        before, partial = [*before, partial], ""
    with suppress(GateError):  # outside a repository, or with a bad epic.toml
        return sorted({each for each in _offered(before, partial) if each.startswith(partial)})
    return []


def _offered(before: list[str], partial: str) -> list[str]:
    before = [word for word in before if word != "="]
    if not before or before == ["help"]:
        return (
            ["--help", "--version", "--print-completion-script"]
            if partial.startswith("-")
            else [*COMMANDS, "guard"]
        )
    if before == ["--print-completion-script"]:
        return list(_SCRIPTS)
    if before == ["guard"]:
        return _agents()
    if before[0] not in COMMANDS or "--" in before:
        return []
    flags = flags_of(load(before[0]))
    flag, bare = _position(flags, before[1:])
    if flag is None and partial.startswith("-"):
        return [*(each.name for each in flags if each.name[2:] and not each.positional), "--help"]
    flag = flag or next(iter([each for each in flags if each.positional][bare:]), None)
    return _values(flag) if flag else []


def _position(flags: list[Flag], words: list[str]) -> tuple[Flag | None, int]:
    """Returns the flag that waits for its value, and how many bare words have been given."""
    taking = {name: flag for flag in flags if not flag.switch for name in (flag.name, flag.help.short)}
    waiting, bare = None, 0
    for word in words:
        if waiting or word.startswith("-"):
            waiting = None if waiting else taking.get(word)
        else:
            bare += 1
    return waiting, bare


def _values(flag: Flag) -> list[str]:
    from epicgate.epic.access import open_board

    workspace = Workspace(".")
    if flag.name == "--agent":
        return _agents()
    if flag.help.value == "CHECK":
        return list(workspace.config.checks)
    if flag.key in ("resource", "needs"):
        return list(workspace.config.resources)
    if flag.key in ("id", "card", "against", "keep", "after", "escalation") and (
        board := open_board(workspace)
    ):
        return [
            each.id
            for each in (board.escalations(unsettled=True) if flag.key == "escalation" else board.cards())
        ]
    return []


def _agents() -> list[str]:
    from epicgate.agents.profiles import AGENTS

    return list(AGENTS)

"""Works out what any call would do to a working tree, with the installers and formatters that we know."""

import os
from collections.abc import Iterator

from epicgate.config.arguments import Arguments
from epicgate.ecosystems.node.scripts import PACKAGE_MANAGERS
from epicgate.guard.effects import (
    FORMAT,
    INSTALL,
    RESTORE,
    Effect,
    Hazard,
    Write,
    writes,
)
from epicgate.guard.file_commands import file_effects
from epicgate.guard.words import Call, Pattern, expand_braces, has_wildcard
from epicgate.guard.wrappers import SHELLS, project_top

_NODE_INSTALLS = (
    "add ci clean-install dedupe i in install install-test it link ln prune rb rebuild remove rm un "
    "uninstall unlink up update upgrade"
)
_INSTALLS = {
    **dict.fromkeys(PACKAGE_MANAGERS, _NODE_INSTALLS),
    "astro": "add",
    "bundle": "install update add remove",
    "cargo": "install add remove update",
    "composer": "install update require remove",
    "conda": "install remove uninstall update",
    "deno": "install add remove",
    "go": "get install",
    "pdm": "install add remove sync update",
    "pip": "install uninstall",
    "pipenv": "install uninstall sync update",
    "poetry": "install add remove sync update",
    "uv": "sync add remove",
}

# For each formatter: the options that make it write ("" if it always does), and those that stop it.
_FORMATTERS = {
    "autopep8": ("-i --in-place", ""),
    "biome check": ("--write --fix --apply", ""),
    "biome format": ("--write --fix", ""),
    "biome lint": ("--write --fix --apply", ""),
    "black": ("", "--check --diff -c --code"),
    "cargo clippy": ("--fix", ""),
    "cargo fix": ("", ""),
    "cargo fmt": ("", "--check"),
    "clang-format": ("-i", ""),
    "deno fmt": ("", "--check"),
    "dprint fmt": ("", "--stdin"),
    "eslint": ("--fix", ""),
    "go fmt": ("", "-n"),
    "gofmt": ("-w", ""),
    "goimports": ("-w", ""),
    "isort": ("", "-c --check --check-only --diff"),
    "markdownlint": ("-f --fix", ""),
    "oxlint": ("--fix", ""),
    "prettier": ("-w --write", ""),
    "ruff check": ("--fix --fix-only", "--diff"),
    "ruff format": ("", "--check --diff --stdin-filename"),
    "rustfmt": ("", "--check"),
    "shfmt": ("-w --write", ""),
    "stylelint": ("--fix", ""),
    "yapf": ("-i --in-place", ""),
}
_FORMATTER_OPTIONS = (
    "--config --ignore-path --plugin --parser --log-level --cache-location --ext --rule --max-warnings "
    "--line-length --select --ignore --exclude --target-version --profile --edition --tab-width "
    "--print-width -c --stdin-filename"
)
_STASHING_HOOKS = Hazard(
    "would hide every agent's unstaged edits while it runs", "The hooks run on your files alone in: {commit}"
)
_UNSEEN_TYPING = Hazard(
    "would start a shell, and the guard cannot see what is then typed into it",
    "Run each command as a call of its own, or give the shell its line with -c.",
)


def effects_of(call: Call) -> list[Effect]:
    if call.wraps or is_help_or_dry_run(call):
        return []
    if call.program in SHELLS:  # one that is given commands is only a wrapper
        return [_UNSEEN_TYPING]
    if call.program == "git":
        from epicgate.guard.git import git_effects

        return list(git_effects(call))
    if call.program == "gh" and call.words[1:3] == ("pr", "checkout"):
        return effects_of(call._replace(words=("git", "switch")))
    if _installs(call):
        return [] if _installs_elsewhere(call) else [INSTALL]
    if call.program in ("pre-commit", "prek", "lint-staged"):
        return list(_running_hooks(call))
    if call.program == "epicgate":
        return list(_restoring(call))
    return [*_formatting(call), *file_effects(call)]


def is_help_or_dry_run(call: Call) -> bool:
    words = call.words[1 : call.words.index("--")] if "--" in call.words else call.words[1:]
    return "--help" in words or "--dry-run" in words or words == ("--version",) or words[-1:] == ("-h",)


def _installs(call: Call) -> bool:
    program = call.program.rstrip("0123456789.")
    if program not in _INSTALLS:
        return False
    given = Arguments(call.words[1:], "--directory --project -C --cwd")
    command, second = [*given.operands, "", ""][:2]
    if given.has("-h"):
        return False
    if program == "yarn" and not command:
        return not given.has("-v")
    if (program, command) == ("uv", "pip"):
        return second in ("install", "uninstall", "sync")
    if command == "audit":
        return second == "fix" or given.has("--fix")
    return command in _INSTALLS[program].split()


def _installs_elsewhere(call: Call) -> bool:
    """Says whether this is pip installing into a scratch folder or a scratch environment."""
    place = Arguments(call.words[1:], "-t --target").value("-t --target") or call.words[0]
    inside = call.path(place).startswith(project_top(call.cwd) + os.sep)
    return call.program.startswith("pip") and place.startswith("/tmp/") and not inside


def _running_hooks(call: Call) -> Iterator[Effect]:
    given = Arguments(call.words[1:], "-c --config --hook-stage --color")
    if call.program != "lint-staged" and given.operands[:1] not in ([], ["run"]):
        return
    if given.has("-a --all-files"):
        yield Write(project_top(call.cwd), FORMAT)
    elif "--files" in call.words:
        yield from writes(call, Arguments(call.words[call.words.index("--files") :]).operands, FORMAT)
    else:
        yield _STASHING_HOOKS


def _restoring(call: Call) -> Iterator[Effect]:
    given = Arguments(call.words[1:], "--path --source --copy --reason")
    task, *paths = given.operands or [""]
    if task.rpartition(".")[2] == "restore" and not given.has("--check --forget"):
        yield from writes(call, [*paths, *given.values("--path")], RESTORE)


def _formatting(call: Call) -> Iterator[Effect]:
    name = next(
        (n for n in (call.program, " ".join([call.program, *call.words[1:2]])) if n in _FORMATTERS), ""
    )
    if not name:
        return
    writing, checking = _FORMATTERS[name]
    given = Arguments(call.words[len(name.split()) :], _FORMATTER_OPTIONS)
    if (writing and not given.has(writing)) or given.has(checking):
        return
    for operand in given.operands or ["."]:
        # Formatters expand patterns themselves, quoted or not.
        for word in expand_braces(operand.removesuffix("...") or "."):
            if word.removeprefix("./").startswith("**"):
                word = "."
            if word != "-" and not word.startswith("!"):
                yield from writes(call, [Pattern(word) if has_wildcard(word) else word], FORMAT)

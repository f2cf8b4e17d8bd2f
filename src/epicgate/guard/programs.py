"""Works out what any call would do to a working tree."""

from collections.abc import Iterator

from epicgate.ecosystems.commands import formatted_paths, hooked_paths, installs
from epicgate.guard.effects import FORMAT, INSTALL, RESTORE, Effect, Harm, Hazard, writes
from epicgate.guard.file_commands import file_effects
from epicgate.guard.inline_scripts import script_effects
from epicgate.shell.arguments import Arguments
from epicgate.shell.calls import Call
from epicgate.shell.wrappers import SHELLS

_STASHING_HOOKS = Hazard(
    "would hide every agent's unstaged edits while it runs", "The hooks run on your files alone in: {commit}"
)
_UNSEEN_TYPING = Hazard(
    "would start a shell, and the guard cannot see what is then typed into it",
    "Run each command as a call of its own, or give the shell its line with -c.",
    Harm.DESTROYS,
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
    if installs(call):
        return [INSTALL]
    if (hooked := hooked_paths(call)) is not None:
        return list(writes(call, hooked, FORMAT)) if hooked else [_STASHING_HOOKS]
    if call.program == "epicgate":
        return list(_restoring(call))
    return [*writes(call, formatted_paths(call), FORMAT), *file_effects(call), *script_effects(call)]


def is_help_or_dry_run(call: Call) -> bool:
    words = call.words[1 : call.words.index("--")] if "--" in call.words else call.words[1:]
    return "--help" in words or "--dry-run" in words or words == ("--version",) or words[-1:] == ("-h",)


def _restoring(call: Call) -> Iterator[Effect]:
    given = Arguments(call.words[1:], "--path --source --copy --reason")
    task, *paths = given.operands or [""]
    if task.rpartition(".")[2] == "restore" and not given.has("--check --forget"):
        yield from writes(call, [*paths, *given.values("--path")], RESTORE)

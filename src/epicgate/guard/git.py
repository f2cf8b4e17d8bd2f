"""Works out which git commands sweep up or destroy other agents' work."""

import os
from collections.abc import Iterator

from epicgate.agents.events import patched_files
from epicgate.guard import effects
from epicgate.guard.effects import EDIT, REMOVE, REVERT, STAGE, Effect, Harm, Hazard
from epicgate.guard.file_commands import file_effects
from epicgate.shell.arguments import Arguments
from epicgate.shell.calls import Call, Pattern, has_wildcard, pathspec_pattern, project_top

COMMIT_STAGED = Hazard("would commit whatever any agent has staged", "Commit your own files alone: {commit}")
_COMMIT_ALL = COMMIT_STAGED._replace(reason="would commit whatever any agent has staged or edited")
_AMEND = Hazard("would rewrite a commit that may be another agent's", "Make a new commit: {commit}")
_STASH = Hazard(
    "would move every agent's uncommitted work",
    "To learn whether a failure is yours: {blame}. To keep your work: {commit}",
    Harm.DESTROYS,
)
UNSTASH = _STASH._replace(reason="would put stashed work under every agent")
_DISCARD = Hazard(
    "would destroy every agent's uncommitted work",
    "Put back files of your own by name: {restore}. Or undo your card: {undo}",
    Harm.DESTROYS,
)
_CLEAN = Hazard(
    "would delete other agents' new files", "Delete files of your own by name: rm FILE", Harm.DESTROYS
)
_SWITCH = Hazard(
    "would switch the branch under every agent",
    "Read another revision with `git show REV:FILE`, or give it a folder: git worktree add ../NAME REV",
)
_HISTORY = Hazard(
    "would move HEAD, and files with it, under every agent",
    "Leave that until the epic is finished ({finish}). To take back your own work: {undo}",
)
_PULL = Hazard(
    "would hide or refuse every agent's uncommitted work", "The coordinator merges upstream under it: {sync}"
)
_SPARSE = Hazard(
    "would take files away from every agent",
    "Give it a folder of its own: git worktree add ../NAME REV",
    Harm.DESTROYS,
)

_VALUED = {
    "checkout": "-b -B --orphan --conflict",
    "clean": "-e --exclude",
    "commit": "-m --message -F --file -C -c --author --date --fixup --squash --trailer -t --template",
    "restore": "-s --source",
}
_MOVERS = ("am", "bisect", "cherry-pick", "filter-branch", "merge", "rebase", "revert")
_OVERWRITING = {"read-tree": "-u", "checkout-index": "-a --all"}
_READING = ("list", "show", "create", "log", "view", "visualize")


def git_effects(call: Call) -> Iterator[Effect]:
    command = "".join(call.words[1:2])
    given = Arguments(call.words[2:], _VALUED.get(command, ""))
    paths = given.operands
    if given.has("-h") or (command in ("add", "clean", "rm", "mv") and given.has("-n")):
        return
    if command in ("add", "stage"):
        everything = given.has("-A --all -u --update -p --patch") and not paths
        yield from _pathspecs(call, [":/"] if everything else paths, STAGE)
    elif command == "commit":
        if given.has("--amend"):
            yield _AMEND
        elif given.has("-a --all"):
            yield _COMMIT_ALL
        elif not paths or given.has("-i --include"):
            yield COMMIT_STAGED
        yield from _pathspecs(call, paths, STAGE)
    elif command == "stash" and (not paths or paths[0] not in _READING or call.words[2].startswith("-")):
        yield UNSTASH if call.words[2:] in (("pop",), ("apply",)) else _STASH
    elif command == "reset":
        yield from _reset(call, given)
    elif command == "clean":
        whole = any(call.path(path) == project_top(call.cwd) for path in paths or ["."])
        yield from [_CLEAN] if whole else _pathspecs(call, paths or ["."], REVERT)
    elif command == "checkout":
        yield from _checkout(call, given)
    elif command == "switch" or (command == "symbolic-ref" and paths[:1] == ["HEAD"] and paths[1:]):
        yield _forced(_SWITCH, given)
    elif command == "restore" and (given.has("-W --worktree") or not given.has("-S --staged")):
        yield from _pathspecs(call, paths, REVERT)
    elif command == "rm":
        yield from _pathspecs(call, paths, STAGE if given.has("--cached") else REMOVE)
    elif command == "mv":
        yield from file_effects(call._replace(words=call.words[1:]))
    elif command == "apply" and not given.has("--check --stat --numstat --summary --cached"):
        patched = patched_files(effects.patch_text(call, paths))
        if not patched and given.has("-R --reverse"):
            yield effects.BLIND_REVERSAL
        yield from effects.writes(call._replace(cwd=project_top(call.cwd)), patched, EDIT)
    elif command == "update-ref" and paths[:1] == ["HEAD"]:
        yield _HISTORY
    elif command == "sparse-checkout" and paths[:1] in (["init"], ["set"]):
        yield _SPARSE
    elif command == "pull":
        yield _PULL
    elif command in _MOVERS and not given.has("--continue --quit --show-current-patch"):
        if not (command == "bisect" and paths[:1] and paths[0] in _READING):
            yield _forced(_HISTORY, given)
    elif given.has(_OVERWRITING.get(command, "")) and not given.has("--prefix"):
        yield _DISCARD


def _forced(hazard: Hazard, given: Arguments) -> Hazard:
    """git spares uncommitted work when it moves HEAD, unless it is told not to."""
    forced = given.has("-f --force --discard-changes --abort --skip --autostash")
    return hazard._replace(harm=Harm.DESTROYS) if forced else hazard


def _reset(call: Call, given: Arguments) -> Iterator[Effect]:
    """Lets unstaging pass: it touches no file, and `commit` does not depend on what is staged."""
    if given.has("--hard --merge --keep"):
        yield _DISCARD
    elif len(given.operands) == 1 and given.dashes != 0:
        [target] = given.operands
        if target not in ("HEAD", "@") and not _is_path(call, target):
            yield _HISTORY


def _checkout(call: Call, given: Arguments) -> Iterator[Effect]:
    operands = given.operands
    revisions = given.dashes
    if revisions is None:
        revisions = 1 if operands and not _is_path(call, operands[0]) else 0
    if given.has("-b -B --orphan --detach"):
        yield _forced(_SWITCH, given)
    elif operands[revisions:]:
        yield from _pathspecs(call, operands[revisions:], REVERT)
    elif given.has("-f --force -p --patch"):
        yield _DISCARD
    elif operands and operands != ["HEAD"]:
        yield _SWITCH


def _is_path(call: Call, word: str) -> bool:
    """Tells a path from a revision. A deleted file is known by its folder and its extension."""
    folder, name = os.path.split(word)
    deleted = bool(folder) and call.exists(folder) and os.path.splitext(name)[1][1:].isalpha()
    return deleted or call.exists(word) or has_wildcard(word)


def _pathspecs(call: Call, words: list[str], how: str) -> Iterator[Effect]:
    included = [word for word in words if not word.startswith((":!", ":^", ":(exclude"))]
    for word in included or (["."] if words else []):  # exclusions alone mean all else
        if word.startswith((":/", ":(top")):
            below = word[2:] if word[1] == "/" else word.partition(")")[2]
            word = os.path.join(project_top(call.cwd), below)
        elif word.startswith(":("):
            word = word.partition(")")[2]
        if word == "*":
            word = "."
        elif not isinstance(word, Pattern):
            word = pathspec_pattern(word)
        yield from effects.writes(call, [word], how)

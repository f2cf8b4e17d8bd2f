"""What a call would do to a working tree, whoever makes it and whatever the epic."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from epicgate.guard.programs import FORMATTER_OPTIONS, FORMATTERS, INSTALLS
from epicgate.guard.words import UNKNOWN, Arguments, Call, Pattern, expand_braces, has_wildcard
from epicgate.guard.wrappers import project_top

EDIT, REMOVE, FORMAT, REVERT, STAGE = "edit", "remove", "format", "revert", "stage"
RESTORE = "restore"  # by epicgate, which keeps a copy


class Write(NamedTuple):
    path: str  # absolute; a folder means all below it
    how: str = EDIT


class Hazard(NamedTuple):
    """Harm to the whole tree. `instead` may hold {commit}, {install} and the other lines in refusals.py."""

    reason: str
    instead: str


Effect = Write | Hazard

INSTALL = Hazard(
    "would change the packages under every other agent's checks",
    "If a dependency must change, tell the coordinator, who runs: {install}",
)
INDEX_LOCK = Hazard(
    "would remove index.lock, which another agent's git may hold, and that corrupts the index",
    "Commit with the command that waits for the lock, and clears one that is stale: {commit}",
)
BLIND_REVERSAL = Hazard(
    "would take back a patch that may hold other agents' work",
    "Put back files of your own by name: {restore}",
)
SNAPSHOTS = Hazard(
    "would destroy the saved copies of every agent's work",
    "Leave them: old ones are pruned by {finish}. If the index is damaged, run: epicgate repair",
)
_HIDING = Hazard(
    "would hide every agent's unstaged edits while it runs", "The hooks run on your files alone in: {commit}"
)

# Programs that change each operand, and their options that take a value.
_EDITORS = {"dos2unix": "", "sponge": "", "tee": "", "touch": "-d -r -t", "truncate": "-s --size -r"}
# Programs that edit in place with -i, and the options that give them their script.
_SCRIPT_OPTIONS = dict.fromkeys(("sed", "gsed"), "-e -f --expression --file") | {
    "perl": "-e -E",
    "ruby": "-e",
}
_REMOVERS = ("rm", "unlink", "shred", "trash", "rimraf")
_COPIERS = ("cp", "mv", "ln", "install", "rsync")
_PATCH_LIMIT = 1 << 22


def effects_of(call: Call) -> list[Effect]:
    if call.wraps or asks_only(call):
        return []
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


def asks_only(call: Call) -> bool:
    words = call.words[1 : call.words.index("--")] if "--" in call.words else call.words[1:]
    return "--help" in words or "--dry-run" in words or words == ("--version",) or words[-1:] == ("-h",)


def file_effects(call: Call) -> Iterator[Effect]:
    program, arguments = call.program, call.words[1:]
    if program in _EDITORS:
        yield from writes(call, Arguments(arguments, _EDITORS[program]).operands, EDIT)
    elif program in _REMOVERS:
        yield from writes(call, Arguments(arguments).operands, REMOVE)
    elif program in _COPIERS:
        yield from _copying(call)
    elif program in _SCRIPT_OPTIONS:
        given = Arguments(arguments, f"{_SCRIPT_OPTIONS[program]} -M -I")
        if given.has("-i --in-place"):
            named = [word for word in given.operands if word]  # BSD sed takes an empty suffix
            yield from writes(call, named if given.has(_SCRIPT_OPTIONS[program]) else named[1:], EDIT)
    elif program in ("awk", "gawk"):
        given = Arguments(arguments, "-i --include -f --file -e --source -v --assign -F")
        if "inplace" in given.values("-i --include"):
            named = given.operands if given.has("-f --file -e --source") else given.operands[1:]
            yield from writes(call, [word for word in named if not re.match(r"\w+=", word)], EDIT)
    elif program == "yq":
        if (given := Arguments(arguments)).has("-i --inplace --in-place"):
            yield from writes(call, filter(call.exists, given.operands[1:]), EDIT)
    elif program in ("tar", "gtar", "bsdtar", "unzip"):
        yield from _unpacking(call)
    elif program == "chmod":
        yield from writes(call, [word for word in arguments if call.exists(word) or has_wildcard(word)], EDIT)
    elif program == "dd":
        yield from writes(call, [word[3:] for word in arguments if word.startswith("of=")], EDIT)
    elif program in ("curl", "sort", "wget"):
        output = "-O --output-document" if program == "wget" else "-o --output"
        yield from writes(call, Arguments(arguments, f"{output} -X -H -d").values(output), EDIT)
    elif program == "apply_patch":
        yield from writes(call, patched_files("\n".join([*arguments, call.stdin])), EDIT)
    elif program == "patch":
        given = Arguments(arguments, "-i --input -p -d")
        named = given.operands[:1] or patched_files(patch_text(call, given.values("-i --input")))
        if not named and given.has("-R --reverse"):
            yield BLIND_REVERSAL
        yield from writes(call, named, EDIT)


def writes(call: Call, words: Iterable[str], how: str) -> Iterator[Effect]:
    for word in words:
        name = word.rstrip("/").rpartition("/")[2]
        if how == REMOVE and (
            name == "index.lock" or (name.endswith("*.lock") and ".git" in word.split("/"))
        ):
            yield INDEX_LOCK
        elif how == REMOVE and word.endswith("node_modules/*"):
            yield Write(call.path(word[:-2]), how)
        elif word and UNKNOWN not in word:
            for path in call.paths(word):
                yield Write(path, how)


def patched_files(patch: str) -> list[str]:
    """In a unified diff, or in Codex's own format."""
    if "*** Begin Patch" in patch:
        marks = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")
        lines = map(str.strip, patch.split("\n"))
        return [line.partition(":")[2].strip() for line in lines if line.startswith(marks)]
    pairs = re.findall(r"(?m)^--- (?:a/)?([^\t\r\n]+).*\n\+\+\+ (?:b/)?([^\t\r\n]+)", patch)
    return [path for pair in pairs for path in pair] + re.findall(r"(?m)^rename (?:from|to) (.+)", patch)


def patch_text(call: Call, files: list[str]) -> str:
    """From the files, or else from standard input, which the reader gives as a name if it is a file."""
    text = call.stdin
    for name in files or ([text[1:]] if text.startswith(UNKNOWN) else []):
        if os.path.isfile(call.path(name)) and os.access(call.path(name), os.R_OK):
            with open(call.path(name), errors="replace") as file:
                text += "\n" + file.read(_PATCH_LIMIT)
    return text


def _installs(call: Call) -> bool:
    program = call.program.rstrip("0123456789.")
    if program not in INSTALLS:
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
    return command in INSTALLS[program].split()


def _installs_elsewhere(call: Call) -> bool:
    """pip, into a scratch folder or a scratch environment."""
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
        yield _HIDING


def _restoring(call: Call) -> Iterator[Effect]:
    given = Arguments(call.words[1:], "--path --source --copy --reason")
    task, *paths = given.operands or [""]
    if task.rpartition(".")[2] == "restore" and not given.has("--check --forget"):
        yield from writes(call, [*paths, *given.values("--path")], RESTORE)


def _formatting(call: Call) -> Iterator[Effect]:
    name = next(
        (n for n in (call.program, " ".join([call.program, *call.words[1:2]])) if n in FORMATTERS), ""
    )
    if not name:
        return
    writing, checking = FORMATTERS[name]
    given = Arguments(call.words[len(name.split()) :], FORMATTER_OPTIONS)
    if (writing and not given.has(writing)) or given.has(checking):
        return
    for operand in given.operands or ["."]:
        # Formatters expand patterns themselves, quoted or not.
        for word in expand_braces(operand.removesuffix("...") or "."):
            if word.removeprefix("./").startswith("**"):
                word = "."
            if word != "-" and not word.startswith("!"):
                yield from writes(call, [Pattern(word) if has_wildcard(word) else word], FORMAT)


def _copying(call: Call) -> Iterator[Effect]:
    given = Arguments(call.words[1:], "-t --target-directory -m --mode -S --exclude --include")
    if call.program == "rsync" and given.has("-n"):
        return
    folder = given.value("-t --target-directory")
    *sources, target = [*given.operands, folder] if folder else given.operands or [""]
    if call.program == "mv":
        yield from writes(call, sources, REMOVE)
    if not sources or given.has("-T") or not (target.endswith("/") or os.path.isdir(call.path(target))):
        yield from writes(call, [target] if sources else [], EDIT)
        return
    for source in (source for source in sources if UNKNOWN not in source):
        merged = source.endswith("/.") or (call.program == "rsync" and source.endswith("/"))
        names = [""] if merged else [os.path.basename(path) for path in call.paths(source)]
        yield from writes(call, [os.path.join(target, name) for name in names], EDIT)


def _unpacking(call: Call) -> Iterator[Effect]:
    """An archive may hold anything, so with no members named it counts for all of its folder."""
    words = list(call.words[1:])
    if call.program == "unzip":
        given = Arguments(words, "-d -P")
        if given.has("-l -t -p -c -v -z -Z") or not given.operands:
            return
        folder = given.value("-d")
        members = [] if given.has("-j -x") else given.operands[1:]
    else:
        if words and not words[0].startswith("-"):  # the old style: `tar xfC FILE FOLDER`
            letters = words.pop(0)
            options = [
                [f"-{each}", words.pop(0)] if each in "fC" and words else [f"-{each}"] for each in letters
            ]
            words = [word for option in options for word in option] + words
        given = Arguments(words, "-f --file -C --directory -I -T -X --exclude --strip-components --transform")
        if not given.has("-x --extract --get") or given.has("-O --to-stdout"):
            return
        folder = given.value("-C --directory")
        members = [] if given.has("--strip-components --transform") else given.operands
    if any(map(has_wildcard, members)):
        members = []
    yield from writes(call, [os.path.join(folder or ".", member) for member in members or [""]], EDIT)

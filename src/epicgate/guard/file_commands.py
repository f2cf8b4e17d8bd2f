"""Works out which files the shell's everyday programs would change: `rm`, `cp`, `sed -i`, `tar`."""

import os
import re
from collections.abc import Iterator

from epicgate.agents.events import patched_files
from epicgate.guard.effects import BLIND_REVERSAL, EDIT, REMOVE, Effect, patch_text, writes
from epicgate.shell.arguments import Arguments
from epicgate.shell.calls import REDIRECTION, UNKNOWN, Call, has_wildcard

# Programs that change each operand, and their options that take a value.
_EDITORS = {"dos2unix": "", "sponge": "", "tee": "", "touch": "-d -r -t", "truncate": "-s --size -r"}
# Programs that edit in place with -i, and the options that give them their script.
_SCRIPT_OPTIONS = dict.fromkeys(("sed", "gsed"), "-e -f --expression --file") | {
    "perl": "-e -E",
    "ruby": "-e",
}
_READERS = ("cat", "bat", "nl", "sed", "awk", "head", "tail", "less", "more")
_REMOVERS = ("rm", "unlink", "shred", "trash", "rimraf")
_COPIERS = ("cp", "mv", "ln", "install", "rsync", "ditto")


def file_effects(call: Call) -> Iterator[Effect]:
    program, arguments = call.program, call.words[1:]
    if program == REDIRECTION:
        yield from writes(call, arguments[:1], EDIT, whole=not arguments[1:])
    elif program in _EDITORS:
        given = Arguments(arguments, _EDITORS[program])
        whole = program == "truncate" or (program == "tee" and not given.has("-a --append"))
        yield from writes(call, given.operands, EDIT, whole)
    elif program in _REMOVERS:
        yield from writes(call, Arguments(arguments).operands, REMOVE)
    elif program in _COPIERS:
        yield from _copying(call)
    elif program in _SCRIPT_OPTIONS:
        if program == "sed":  # in BSD's sed, -I edits in place too
            arguments = tuple(
                re.sub(r"^(-[Enr]*)I", r"\1i", word) if word[:1] == "-" else word for word in arguments
            )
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
        yield from writes(call, [word[3:] for word in arguments if word.startswith("of=")], EDIT, whole=True)
    elif program in ("curl", "sort", "wget"):
        output = "-O --output-document" if program == "wget" else "-o --output"
        yield from writes(
            call, Arguments(arguments, f"{output} -X -H -d").values(output), EDIT, whole=program != "sort"
        )
    elif program == "apply_patch":
        yield from writes(call, patched_files("\n".join([*arguments, call.stdin])), EDIT)
    elif program == "patch":
        given = Arguments(arguments, "-i --input -p -d")
        named = given.operands[:1] or patched_files(patch_text(call, given.values("-i --input")))
        if not named and given.has("-R --reverse"):
            yield BLIND_REVERSAL
        yield from writes(call, named, EDIT)


def files_read(call: Call) -> list[str]:
    """Returns the absolute paths of the files whose text the call prints."""
    prints = call.program in _READERS or call.words[:2] in (("git", "diff"), ("git", "blame"))
    if not prints or Arguments(call.words[1:]).has("-i --in-place"):
        return []
    return [path for word in call.words[1:] for path in call.paths(word) if os.path.isfile(path)]


def _copying(call: Call) -> Iterator[Effect]:
    given = Arguments(call.words[1:], "-t --target-directory -m --mode -S --exclude --include")
    if call.program == "rsync" and given.has("-n"):
        return
    folder = given.value("-t --target-directory")
    *sources, target = [*given.operands, folder] if folder else given.operands or [""]
    if call.program == "mv":
        yield from writes(call, sources, REMOVE)
    if not sources or given.has("-T") or not (target.endswith("/") or os.path.isdir(call.path(target))):
        yield from writes(call, [target] if sources else [], EDIT, whole=True)
        return
    for source in (source for source in sources if UNKNOWN not in source):
        merged = source.endswith("/.") or (call.program == "rsync" and source.endswith("/"))
        merged = merged or (call.program == "ditto" and os.path.isdir(call.path(source)))
        names = [""] if merged else [os.path.basename(path) for path in call.paths(source)]
        yield from writes(call, [os.path.join(target, name) for name in names], EDIT, whole=True)


def _unpacking(call: Call) -> Iterator[Effect]:
    """Yields what tar or unzip extracts. With no members named, it may write anything in its folder."""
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

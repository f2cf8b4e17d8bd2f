"""Predicts the output of the few commands that agents use to name files and folders."""

from epicgate.shell.arguments import Arguments
from epicgate.shell.calls import SOME_FILES, Call, has_wildcard, pathspec_pattern, project_top
from epicgate.shell.wrappers import found_files, unwrap

_SEARCH_OPTIONS = "-e --regexp -f -m -g --glob -t --type -T --include --exclude --exclude-dir"


def output_of(call: Call) -> str:
    """Returns what the call would print, or "" if only running it would tell.

    A list of files from all over a folder is given as that folder.
    """
    itself, inner = unwrap(call)
    if inner or itself is None:
        return output_of(inner[-1]) if inner and isinstance(inner[-1], Call) else ""
    call = itself
    if call.program == "echo":
        return " ".join(call.words[1:])
    if call.words == ("pwd",):
        return call.cwd
    if call.program == "mktemp":
        return "/tmp/tmp.XXXXXXXXXX"
    if call.words == ("git", "rev-parse", "--show-toplevel"):
        return project_top(call.cwd)
    if call.program == "find":
        return " ".join(found_files(call))
    if call.program in ("sort", "uniq") and not Arguments(call.words[1:]).operands:
        return call.stdin
    if call.program == "ls":  # of a folder, it prints names without the folder
        return " ".join(filter(has_wildcard, call.words[1:]))
    if call.program in ("grep", "rg") or call.words[:2] == ("git", "grep"):
        return _searched(call)
    if call.words[:2] == ("git", "ls-files") or (
        call.words[:2] == ("git", "diff") and "--name-only" in call.words
    ):
        return _listed_by_git(call)
    return ""


def _listed_by_git(call: Call) -> str:
    given = Arguments(call.words[2:], "--diff-filter -x --exclude")
    paths = given.operands[given.dashes or 0 :]
    if call.words[1] == "diff" and given.dashes is None:  # the others are revisions
        paths = [word for word in paths if call.exists(word) or has_wildcard(word)]
    if paths := [word for word in paths if word != "." and not word.startswith(":")]:
        return " ".join(map(pathspec_pattern, paths))
    return "." if call.words == ("git", "ls-files") else SOME_FILES


def _searched(call: Call) -> str:
    given = Arguments(call.words[2 if call.program == "git" else 1 :], _SEARCH_OPTIONS)
    if not given.has("-l --files-with-matches"):
        # A list that is filtered only by extension, or of a few names, may still hold anyone's file.
        broad = len(given.operands) == 1 and (given.has("-v") or given.operands[0].startswith((".", "\\.")))
        return call.stdin if broad else ""
    places = given.operands if given.has("-e --regexp -f") else given.operands[1:]
    return " ".join(SOME_FILES if place == "." else place for place in places or ["."])

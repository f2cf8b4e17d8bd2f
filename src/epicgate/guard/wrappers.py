"""Sees through programs whose job is to run another: `timeout`, `npx`, `sh -c`, `pnpm run`."""

import os
from typing import NamedTuple

from epicgate.config.arguments import Arguments
from epicgate.ecosystems.node.scripts import Expansion, expand
from epicgate.guard.words import UNKNOWN, Call, Pattern, listed_words

# For each, the options that take a value.
_PREFIXES = {
    "builtin": "",
    "bunx": "-p --package",
    "caffeinate": "-t -w",
    "command": "",
    "corepack": "",
    "cross-env": "",
    "doas": "-u",
    "env": "-u --unset -C --chdir",
    "exec": "-a",
    "flock": "-w --timeout -E",
    "gtimeout": "-s --signal -k --kill-after",
    "ionice": "-c -n",
    "nice": "-n --adjustment",
    "nohup": "",
    "npx": "-p --package -c --call -w --workspace --prefix",
    "pnpx": "--package",
    "setsid": "",
    "stdbuf": "-i -o -e",
    "sudo": "-u --user -g --group -D --chdir",
    "time": "-f --format -o --output",
    "timeout": "-s --signal -k --kill-after",
    "uvx": "--from --with -p --python",
    "watch": "-n --interval",
    "xargs": "-n -P -I -L -d -a -s -E --max-args --max-procs",
}
SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
_PYTHON_RUNNERS = ("uv", "poetry", "pdm", "pipenv", "pipx", "hatch")
_RUNNER_OPTIONS = "--with --python -p --extra --group --directory --project"


class Script(NamedTuple):
    """Holds a line that another shell will read."""

    line: str
    cwd: str
    locks: tuple[str, ...]


Unwrapped = tuple[Call | None, list[Call | Script]]


def unwrap(call: Call) -> Unwrapped:
    """Returns the call in its usual spelling (None for a mere wrapper), and what it runs in turn."""
    program, arguments = call.program, call.words[1:]
    if program in _PREFIXES:
        return _after_prefix(call)
    if program in SHELLS:
        return _in_shell(call)
    if program == "eval":
        return None, [Script(" ".join(arguments), call.cwd, call.locks)]
    if expansion := expand(call.words, lambda folder: call.path(folder.replace(UNKNOWN, ""))):
        return _expanded(call, expansion)
    if program == "uv" and arguments[:2] == ("tool", "run"):
        return _runs(call, ["uvx", *arguments[2:]])
    if program == "cargo" and arguments and arguments[0].startswith("+"):  # a toolchain
        return _runs(call, ["cargo", *arguments[1:]])
    if program in _PYTHON_RUNNERS:
        before = Arguments(arguments, _RUNNER_OPTIONS, until_operand=True)
        if before.operands and before.operands[0] == "run":
            given = Arguments(before.operands[1:], _RUNNER_OPTIONS, until_operand=True)
            return _runs(call, given.operands, given.value("--directory") or before.value("--directory"))
    if program.rstrip("0123456789.") == "python":
        given = Arguments(arguments, "-W -X -c", until_operand=True)
        return _runs(call, given.operands) if given.has("-m") else (_named(call, "python"), [])
    if program in ("epicgate", "inv", "invoke"):
        return _through_epicgate(call)
    if program == "git":
        given = Arguments(arguments, "-C -c --git-dir --work-tree --namespace", until_operand=True)
        folder = os.path.join("", *given.values("-C"), *given.values("--work-tree")).replace(UNKNOWN, "")
        asking = ["--help"] if given.has("--help -h") else []
        return call._replace(words=("git", *asking, *given.operands), cwd=call.path(folder)), []
    if program == "find":
        return call, list(_find_actions(call))
    return call, []


def project_top(folder: str) -> str:
    top = folder
    while not os.path.exists(os.path.join(top, ".git")):
        if top == (top := os.path.dirname(top)):
            return folder
    return top


def _named(call: Call, program: str) -> Call:
    return call._replace(words=(program, *call.words[1:]))


def _runs(call: Call, words: list[str], folder: str = "") -> Unwrapped:
    if not words:
        return None, []
    program = words[0].rpartition("@")[0] or words[0]  # prettier@3
    return None, [call._replace(words=(program, *words[1:]), cwd=call.path(folder.replace(UNKNOWN, "")))]


def _after_prefix(call: Call) -> Unwrapped:
    program = call.program
    given = Arguments(call.words[1:], _PREFIXES[program], until_operand=True)
    words = given.operands[1:] if program in ("timeout", "gtimeout", "flock") else given.operands
    if program == "command" and given.has("-v -V"):
        return None, []
    if program == "flock" and words[:1] == ["-c"]:
        return None, [Script(line, call.cwd, call.locks) for line in words[1:2]]
    if program == "npx" and given.has("-c --call"):
        return None, [Script(given.value("-c --call"), call.cwd, call.locks)]
    while words and words[0].partition("=")[0].isidentifier() and "=" in words[0]:
        words = words[1:]
    if program in ("sudo", "doas") and not words and given.has("-i -s --login --shell"):
        words = ["sh"]
    if program == "xargs" and words:
        given_files = listed_words(call.stdin) or [UNKNOWN]
        mark = given.value("-I")
        words = [each for word in words for each in (given_files if word == mark else [word])]
        return _runs(call._replace(stdin=""), words if mark else words + given_files)
    return _runs(call, words, given.value("-C -D --chdir") if program in ("env", "sudo") else "")


def _in_shell(call: Call) -> Unwrapped:
    given = Arguments(call.words[1:], "-o -O --rcfile", until_operand=True)
    if given.has("-n"):  # only checks the syntax
        return None, []
    if given.operands and not given.has("-c -s"):
        return _runs(call, given.operands)
    if not given.has("-c") and not call.stdin:  # it waits to be typed into
        return call, []
    line = next(iter(given.operands), "") if given.has("-c") else call.stdin
    return None, [Script(line, call.cwd, call.locks)]


def _expanded(call: Call, expansion: Expansion) -> Unwrapped:
    call = call._replace(cwd=expansion.cwd)
    inner: list[Call | Script] = []
    for run in expansion.runs:
        inner += [Script(run, call.cwd, call.locks)] if isinstance(run, str) else _runs(call, list(run))[1]
    return call._replace(words=expansion.words) if expansion.words else None, inner


def _through_epicgate(call: Call) -> Unwrapped:
    call = _named(call, "epicgate")
    split = call.words.index("--") if "--" in call.words else 0
    # A private view shares the tree's packages and git's folder, so what runs there is judged as if here.
    if not any(f".{word}".endswith((".lock.run", ".alone")) for word in call.words[:split]):
        return call, []
    held = Arguments(call.words[1:split], "--resource").values("--resource")
    locked = call._replace(locks=(*call.locks, *held))
    return call._replace(words=call.words[:split]), _runs(locked, list(call.words[split + 1 :]))[1]


def found_files(call: Call) -> list[str]:
    """Returns patterns that cover all that `find` would find. Of its tests, only names are understood."""
    words = call.words[1:]
    first_test = next((i for i, word in enumerate(words) if word.startswith(("-", "(", "!"))), len(words))
    starts = list(words[:first_test]) or ["."]
    branches: list[list[str]] = [[]]
    for word in words[first_test:]:
        if word in ("-o", "-or"):
            branches.append([])
        elif word != "(":
            branches[-1].append(word)
    if "-prune" in branches[0] and branches[1:]:
        del branches[0]
    names = [_name_asked_for(branch) for branch in branches]
    return [Pattern(f"{start}/**/{name}") for start in starts for name in names] if all(names) else starts


def _name_asked_for(tests: list[str]) -> str:
    for before, test, name in zip(["", *tests], tests, tests[1:], strict=False):
        if test in ("-name", "-iname") and before not in ("!", "-not"):
            return name
    return ""


def _find_actions(call: Call) -> list[Call]:
    """Returns the calls that `find` makes on the files that it finds."""
    words, files = list(call.words[1:]), found_files(call)
    actions = [["rm", *files]] if "-delete" in words else []
    for index in (index for index, word in enumerate(words) if word in ("-exec", "-execdir", "-ok")):
        end = next((i for i in range(index, len(words)) if words[i] in (";", "+")), len(words))
        actions.append(
            [each for word in words[index + 1 : end] for each in (files if word == "{}" else [word])]
        )
    return [call._replace(words=tuple(action)) for action in actions if action]

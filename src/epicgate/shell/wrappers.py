"""Opens the programs whose job is to run another, such as `timeout`, `env` and `sh -c`."""

import os

from epicgate.shell.arguments import Arguments
from epicgate.shell.calls import UNKNOWN, Call, Pattern, Script, Unwrapped, listed_words

# For each, the options that take a value.
_PREFIXES = {
    "arch": "-arch -e -d",
    "builtin": "",
    "caffeinate": "-t -w",
    "command": "",
    "doas": "-u",
    "env": "-u --unset -C --chdir",
    "exec": "-a",
    "flock": "-w --timeout -E",
    "gtimeout": "-s --signal -k --kill-after",
    "ionice": "-c -n",
    "nice": "-n --adjustment",
    "nocorrect": "",
    "noglob": "",
    "nohup": "",
    "setsid": "",
    "stdbuf": "-i -o -e",
    "sudo": "-u --user -g --group -D --chdir",
    "time": "-f --format -o --output",
    "timeout": "-s --signal -k --kill-after",
    "watch": "-n --interval",
    "xargs": "-n -P -I -L -d -a -s -E --max-args --max-procs",
    "xcrun": "-sdk --sdk -toolchain --toolchain",
}
SHELLS = ("sh", "bash", "zsh", "dash", "ksh")


def unwrap(call: Call) -> Unwrapped:
    """Returns the call in its usual spelling (None for a mere wrapper), and what it runs in turn."""
    program, arguments = call.program, call.words[1:]
    if program in _PREFIXES:
        return _after_prefix(call)
    if program in SHELLS:
        return _in_shell(call)
    if program == "eval":
        return None, [Script(" ".join(arguments), call._replace(words=()))]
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


def after_assignments(call: Call, words: list[str], folder: str = "") -> Unwrapped:
    """Opens a wrapper such as `env`, whose `words` are some NAME=VALUE and then a command."""
    env = dict(call.env)
    while words and words[0].partition("=")[0].isidentifier() and "=" in words[0]:
        name, _, env[name] = words[0].partition("=")
        words = words[1:]
    return None, call._replace(env=env).running(words, folder)


def _after_prefix(call: Call) -> Unwrapped:
    program = call.program
    given = Arguments(call.words[1:], _PREFIXES[program], until_operand=True)
    if program == "arch":  # getopt would read -arm64 as five options, and -arm64e as taking a value
        named = [word for word in call.words[1:] if not word.startswith(("-arm", "-x86", "-i386"))]
        given = Arguments(named, _PREFIXES[program], until_operand=True)
    words = given.operands[1:] if program in ("timeout", "gtimeout", "flock") else given.operands
    if (program == "command" and given.has("-v -V")) or (program == "xcrun" and given.has("-f --find")):
        return None, []
    if program == "flock" and words[:1] == ["-c"]:
        return None, [Script(line, call._replace(words=())) for line in words[1:2]]
    if program in ("sudo", "doas") and not words and given.has("-i -s --login --shell"):
        words = ["sh"]
    if program == "xargs" and words:
        files, mark = listed_words(call.stdin) or [UNKNOWN], given.value("-I")
        words = [each for word in words for each in (files if word == mark else [word])]
        return None, call._replace(stdin="", certain=False).running(words if mark else words + files)
    return after_assignments(call, words, given.value("-C -D --chdir") if program in ("env", "sudo") else "")


def _in_shell(call: Call) -> Unwrapped:
    given = Arguments(call.words[1:], "-o -O --rcfile", until_operand=True)
    if given.has("-n"):  # only checks the syntax
        return None, []
    if given.operands and not given.has("-c -s"):
        return None, call.running(given.operands)
    if not given.has("-c") and not call.stdin:  # it waits to be typed into
        return call, []
    line = next(iter(given.operands), "") if given.has("-c") else call.stdin
    return None, [Script(line, call._replace(words=()))]


def _through_epicgate(call: Call) -> Unwrapped:
    call = call._replace(words=("epicgate", *call.words[1:]))
    split = call.words.index("--") if "--" in call.words else 0
    # A private view shares the tree's packages and git's folder, so what runs there is judged as if here.
    if not any(f".{word}".endswith((".lock.run", ".alone")) for word in call.words[:split]):
        return call, []
    held = Arguments(call.words[1:split], "--resource").values("--resource")
    locked = call._replace(locks=(*call.locks, *held))
    return call._replace(words=call.words[:split]), locked.running(call.words[split + 1 :])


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
    return [call._replace(words=tuple(action), certain=False) for action in actions if action]

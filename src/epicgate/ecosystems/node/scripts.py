"""Says what a package manager's command runs next, such as the script in package.json that it names.

The guard and the checks both take each step from `expand`, so they agree on what a command stands for.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence

from epicgate.ecosystems.node.manifest import read_package, section
from epicgate.ecosystems.protocol import RUN_SCRIPT
from epicgate.shell.arguments import Arguments
from epicgate.shell.calls import Expansion

PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")

_SCRIPT_RUNNERS = ("run-s", "run-p", "npm-run-all", "npm-run-all2")
_RUN_PROGRAM = ("exec", "dlx", "x")
_VALUED_OPTIONS = (
    "-C --dir --prefix --cwd -F --filter --workspace --loglevel --reporter --registry --package "
    "--store-dir --cache --config"
)
_OWN_COMMANDS = (
    "a add audit ci clean-install config dedupe i in info init install install-test it link list ln ls "
    "outdated pack prune publish rb rebuild remove rm un uninstall unlink up update upgrade version view why"
)


def expand(words: Sequence[str], locate: Callable[[str], str]) -> Expansion | None:
    """Follows a command one step, or returns None if it is not one that runs package scripts.

    `locate` gives the absolute path of a folder that the command names, or of its working folder for "".
    """
    program, arguments = os.path.basename(words[0]), words[1:]
    if program in PACKAGE_MANAGERS:
        return _through_manager(program, arguments, locate)
    if program in _SCRIPT_RUNNERS:
        return _through_runner(arguments, locate(""))
    if program == "node" and arguments and arguments[0] == "--run":
        return Expansion((), locate(""), [(*RUN_SCRIPT, *arguments[1:])])
    return None


def _through_manager(manager: str, arguments: Sequence[str], locate: Callable[[str], str]) -> Expansion:
    valued = _VALUED_OPTIONS + (" -w" if manager == "npm" else "")
    given = Arguments(arguments, valued, until_operand=True)
    command, *rest = given.operands or [""]
    if manager == "yarn" and command == "workspace" and rest[1:]:
        return Expansion((), locate(""), [(manager, "--filter", *rest)])
    later = Arguments(rest, valued, until_operand=command in _RUN_PROGRAM)
    cwd = locate(given.value("-C --dir --prefix --cwd") or later.value("-C --dir --prefix --cwd"))
    if command in _RUN_PROGRAM:
        if given.has("-c --shell-mode") or later.has("-c --call --shell-mode"):
            return Expansion((), cwd, [" ".join(later.operands)])
        if manager == "npm" and later.dashes is None and "--" in later.operands:
            later.operands.remove("--")  # npm's own; the others pass it on
        return Expansion((), cwd, [tuple(later.operands)] if later.operands else [])
    is_buns = manager == "bun" and command in ("test", "build")  # its own runner and bundler
    if not command or is_buns or command in _OWN_COMMANDS.split():
        return Expansion((manager, *(given.operands or arguments)), cwd)
    if given.has("-F --filter --workspace"):  # some other package's script
        return Expansion((manager, *arguments), cwd)
    explicit = command in ("run", "run-script")
    if explicit:
        command, *rest = Arguments(rest, valued, until_operand=True).operands or [""]
    words = [word for word in rest if word != "--"]
    spelled = (*RUN_SCRIPT, command, *words)
    passed = Arguments(rest, valued).operands if manager == "npm" else words  # npm keeps options before `--`
    packages = list(_package_folders(cwd))
    # npm and pnpm stop at the nearest package. yarn and bun may also run a script of the workspace's root.
    for folder in packages[:1] if manager in ("npm", "pnpm") else packages:
        if isinstance(line := _scripts(folder).get(command), str):
            return Expansion(spelled, folder, [" ".join([line, *map(_quoted, passed)])])
    if explicit or manager == "npm":
        return Expansion(spelled, packages[0] if packages else cwd)
    return Expansion(spelled, cwd, [(command, *passed)])  # with no such script, the program of that name


def _through_runner(arguments: Sequence[str], cwd: str) -> Expansion:
    """Follows npm-run-all, each of whose operands is a script's name or pattern with its arguments."""
    given = Arguments(arguments, "--max-parallel --npm-path")
    names = list(_scripts(next(_package_folders(cwd), cwd)))
    runs: list[tuple[str, ...]] = []
    for pattern, *rest in filter(None, map(str.split, given.operands[: given.dashes])):
        regex = re.escape(pattern).replace(r"\*\*", ".*").replace(r"\*", "[^:]*")
        chosen = [name for name in names if re.fullmatch(regex, name)] if "*" in pattern else [pattern]
        runs += [(*RUN_SCRIPT, name, *rest) for name in chosen]
    return Expansion((), cwd, runs)


def _quoted(word: str) -> str:
    """Quotes a word for the shell, without the cost of importing shlex in the guard."""
    return "'" + word.replace("'", "'\\''") + "'"


def _scripts(folder: str) -> dict[str, object]:
    return section(read_package(folder), "scripts")


def _package_folders(folder: str) -> Iterator[str]:
    """Yields each folder with a package.json, from this one up to the top of its repository."""
    while True:
        if os.path.exists(os.path.join(folder, "package.json")):
            yield folder
        if os.path.exists(os.path.join(folder, ".git")) or folder == (folder := os.path.dirname(folder)):
            return

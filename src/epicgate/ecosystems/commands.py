"""Says which programs a command starts, and which of them install packages or rewrite sources.

The guard loads this for every shell command, so it imports little.
"""

import os
from collections.abc import Iterator, Sequence

from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.protocol import RUN_SCRIPT
from epicgate.shell.arguments import Arguments
from epicgate.shell.calls import (
    UNKNOWN,
    Call,
    Pattern,
    Script,
    Unwrapped,
    expand_braces,
    has_wildcard,
    project_top,
)
from epicgate.shell.reader import read_calls
from epicgate.shell.wrappers import after_assignments

__all__ = ["RUN_SCRIPT"]

# For each, the options that take a value.
_LAUNCHERS = {
    "bunx": "-p --package",
    "corepack": "",
    "npx": "-p --package -c --call -w --workspace --prefix",
    "pnpx": "--package",
    "uvx": "--from --with -p --python",
}
_PYTHON_RUNNERS = ("uv", "poetry", "pdm", "pipenv", "pipx", "hatch")
_RUNNER_OPTIONS = (
    "--with --with-requirements --with-editable --python -p --extra --group --only-group --no-group "
    "--directory --project --package --resolution --env-file --spec"
)

_NODE_INSTALLS = (
    "a add ci clean-install dedupe i in install install-test it link ln prune rb rebuild remove rm un "
    "uninstall unlink up update upgrade"
)
_INSTALLS = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), _NODE_INSTALLS),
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
    "golangci-lint fmt": ("", "-d --diff --stdin"),
    "golangci-lint run": ("--fix", ""),
    "isort": ("", "-c --check --check-only --diff"),
    "markdownlint": ("-f --fix", ""),
    "nx format": ("", ""),
    "nx format:write": ("", ""),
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
    "--print-width -c --stdin-filename --files"
)

_TEST_RUNNERS = ("jest", "mocha", "pytest", "py.test", "test", "vitest")  # `test`, as in `cargo test`
_SELECTING = (
    "-k -m -t -run --changed --co --collect-only --grep --last-failed --lf --list --listTests --onlyChanged "
    "--package --testNamePattern --test-name-pattern"
)
_PACKAGE_FOLDERS = ("/node_modules", "/node_modules/.bin", "/node_modules/.pnpm", "/.venv")


def calls(root: str, cwd: str, run: str | Sequence[str]) -> Iterator[Call]:
    """Yields each program that `run` may start in the folder `cwd`. Folders are from the root."""
    listed = read_calls(run, os.path.normpath(os.path.join(root, cwd)), launch)
    for before, call in zip([None, *listed], listed, strict=False):
        is_script = call.words[:2] == RUN_SCRIPT
        if not (call.wraps or call.program == ">" or (is_script and (launch(call) or (None, []))[1])):
            relative = os.path.relpath(call.cwd, root)
            written = before if is_script and before and before.wraps and before.program == "pnpm" else call
            yield written._replace(cwd="" if relative == "." else relative)


def missing_scripts(root: str, cwd: str, run: str | Sequence[str]) -> list[str]:
    """Returns the scripts that are asked for with a plain `npm run NAME`, and do not exist."""
    # A script that exists has been replaced by its commands. yarn and bun also run programs this way.
    return [
        words[2]
        for words in (call.words for call in calls(root, cwd, run))
        if len(words) == 3 and words[0] in ("npm", "pnpm") and words[1] == "run" and words[2][:1].isalnum()
    ]


def option_values(words: Sequence[str], *names: str) -> list[str]:
    """Returns the value of each `NAME VALUE` or `NAME=VALUE`."""
    values = []
    for word, following in zip(words, [*words[1:], ""], strict=True):
        name, equals, value = word.partition("=")
        if name in names:
            values.append(value if equals else following)
    return values


def launch(call: Call) -> Unwrapped | None:
    """Opens a launcher such as `npx`, `uv run` or a package script, for the shell reader."""
    program, arguments = call.program, call.words[1:]
    if program == "cross-env":
        return after_assignments(call, list(arguments))
    if program in _LAUNCHERS:
        given = Arguments(arguments, _LAUNCHERS[program], until_operand=True)
        if program == "npx" and given.has("-c --call"):
            return None, [Script(given.value("-c --call"), call)]
        return None, _tool(call, given.operands)
    steps = (each.expand(call.words, lambda to: call.path(to.replace(UNKNOWN, ""))) for each in ecosystems())
    if step := next(filter(None, steps), None):
        call = call._replace(words=step.words, cwd=step.cwd)
        runs = [[Script(run, call)] if isinstance(run, str) else _tool(call, run) for run in step.runs]
        return call if step.words else None, [each for run in runs for each in run]
    if program == "uv" and arguments[:2] == ("tool", "run"):
        return None, call.running(["uvx", *arguments[2:]])
    if program == "cargo" and arguments and arguments[0].startswith("+"):  # a toolchain
        return None, call.running(["cargo", *arguments[1:]])
    if program in _PYTHON_RUNNERS:
        before = Arguments(arguments, _RUNNER_OPTIONS, until_operand=True)
        if before.operands and before.operands[0] == "run":
            given = Arguments(before.operands[1:], _RUNNER_OPTIONS, until_operand=True)
            return None, _tool(
                call, given.operands, given.value("--directory") or before.value("--directory")
            )
    if program.rstrip("0123456789.") == "python":
        given = Arguments(arguments, "-W -X -c", until_operand=True)
        if given.has("-m"):
            return None, call.running(given.operands)
        return call._replace(words=("python", *arguments)), []
    return None


def _tool(call: Call, words: Sequence[str], folder: str = "") -> list[Call | Script]:
    """Returns the launched call, without the version in a name such as prettier@3."""
    return call.running([words[0].rpartition("@")[0] or words[0], *words[1:]], folder) if words else []


def installs(call: Call) -> bool:
    """Says whether the call changes the packages that the project's checks run on."""
    program = call.program.rstrip("0123456789.")
    if program not in _INSTALLS or _installs_elsewhere(call):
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


def formatted_paths(call: Call) -> Iterator[str]:
    """Yields the files, folders and patterns that a formatter would rewrite."""
    name = next(
        (n for n in (call.program, " ".join([call.program, *call.words[1:2]])) if n in _FORMATTERS), ""
    )
    if not name:
        return
    writing, checking = _FORMATTERS[name]
    given = Arguments(call.words[len(name.split()) :], _FORMATTER_OPTIONS)
    if (writing and not given.has(writing)) or given.has(checking):
        return
    for operand in [*given.operands, *filter(None, given.value("--files").split(","))] or ["."]:
        # Formatters expand patterns themselves, quoted or not.
        for word in expand_braces(operand.removesuffix("...") or "."):
            if word.removeprefix("./").startswith("**"):
                word = "."
            if word != "-" and not word.startswith("!"):
                yield Pattern(word) if has_wildcard(word) else word


def hooked_paths(call: Call) -> list[str] | None:
    """Returns what a hook manager would rewrite: nothing if that is the staged files, None if it is none."""
    given = Arguments(call.words[1:], "-c --config --hook-stage --color")
    runs = call.program in ("pre-commit", "prek") and given.operands[:1] in ([], ["run"])
    if not (runs or call.program == "lint-staged"):
        return None
    if given.has("-a --all-files"):
        return [project_top(call.cwd)]
    return Arguments(call.words[call.words.index("--files") :]).operands if "--files" in call.words else []


def runs_tests(call: Call) -> bool:
    return any(word in _TEST_RUNNERS for word in (call.program, *call.words[1:]))


def selects_part(program: str, option: str) -> bool:
    """Says whether the option makes the program run only some of its tests or packages."""
    return option in _SELECTING.split() or (option == "-p" and program in ("cargo", "unittest"))


def is_package_folder(path: str) -> bool:
    """Says whether removing this folder takes the installed packages away."""
    return f"/{path}".endswith(_PACKAGE_FOLDERS)

"""Reads what a task runner that serves any language would run: make, just, mise, Composer and pre-commit.

Nothing is run, since even `make -n` runs a `$(shell ...)`. init uses the answer to see what a step does,
and to find its narrow forms. The step itself stays the runner's line.
"""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from epicgate.ecosystems.project import ProjectFiles, items, mapping
from epicgate.ecosystems.steps import ProjectCall
from epicgate.shell.arguments import Arguments

OTHER_MANIFESTS = (
    "pom.xml",
    "build.gradle*",
    "Gemfile",
    "composer.json",
    "mix.exs",
    "*.csproj",
    "Package.swift",
)
# For a language with no ecosystem of its own: the file that makes a project, and its usual check.
OTHER_PROJECTS = {
    "gradlew": "./gradlew check",
    "mvnw": "./mvnw --batch-mode verify",
    "pom.xml": "mvn --batch-mode verify",
    "Rakefile": "bundle exec rake",
    "phpunit.xml*": "vendor/bin/phpunit",
    "mix.exs": "mix test",
    "Package.swift": "swift test",
    "*.sln": "dotnet test",
}
PRE_COMMIT = "pre-commit run --all-files"
# The command that each of these GitHub actions runs, the input that adds to it, and that input's default.
ACTIONS = {
    "golangci/golangci-lint-action": ("golangci-lint run --allow-serial-runners", "args", ""),
    "dominikh/staticcheck-action": ("staticcheck ./...", "", ""),
    "astral-sh/ruff-action": ("ruff", "args", "check"),
    "chartboost/ruff-action": ("ruff", "args", "check"),
    "psf/black": ("black .", "options", "--check"),
    "jakebailey/pyright-action": ("pyright", "extra-args", ""),
    "actions-rs/clippy-check": ("cargo clippy", "args", ""),
    "actions-rs/cargo": ("cargo", "args", ""),
    "nick-fields/retry": ("", "", ""),
    "coactions/setup-xvfb": ("", "run", ""),
    "pre-commit/action": (PRE_COMMIT, "", ""),
    "j178/prek-action": (PRE_COMMIT, "", ""),
    "gradle/gradle-build-action": ("./gradlew", "arguments", "--version"),
}
# The command of each well-known hook, for the whole project.
_HOOKS = {
    "ruff": "ruff check {} .",
    "ruff-check": "ruff check {} .",
    "ruff-format": "ruff format {} .",
    "black": "black {} .",
    "isort": "isort {} .",
    "flake8": "flake8 --extend-exclude=.venv,venv {}",
    "pyright": "pyright {}",
    "prettier": "prettier {} --write .",
    "eslint": "eslint {} .",
    "biome-check": "biome check {}",
    "fmt": "cargo fmt {}",
    "clippy": "cargo clippy {}",
    "cargo-check": "cargo check {}",
    "go-fmt": "gofmt -w .",
    "golangci-lint": "golangci-lint run {}",
}
_TAKES_FOLDERS = r"\b(ruff|black|isort|flake8|mypy|prettier|eslint|biome)\b"
_RULE = re.compile(r"(?m)^([^\s:=#][^:=#\n]*?) *::?(?!=)([^\n=;]*)(?:;(.*))?\n((?:(?:\t.*|#.*|)\n)*)")
_VARIABLE = re.compile(r"(?m)^(?:export +)?(\w+) *(?::|::|\?)?= *([^#\n]*)")
_MAKE_FUNCTION = re.compile(r"(?<!\$)\$(\((?!shell )([^()]|\([^()]*\))*\)|[<^?@])")
_RECIPE = re.compile(r"(?m)^@?([\w-]+)(?: [^:\n]*)?:(?!=)(.*)\n((?:(?:[ \t].*|)\n)*)")
_MISE_FILES = ("mise.toml", ".mise.toml", ".config/mise.toml", "mise/config.toml", ".config/mise/config.toml")
_CHECKING_TASKS = ("lint", "typecheck", "test", "check")


class Task(NamedTuple):
    before: list[str]  # the tasks that run first
    lines: list[str]
    folder: str = "."


def unfold(project: ProjectFiles, command: ProjectCall) -> list[ProjectCall] | None:
    """Returns the scripts that a runner or a shell script would run, or None if they cannot be read."""
    program, *arguments = command.words
    if program in ("pre-commit", "pre_commit", "prek") and "run" in arguments:
        return list(_hooks(project, command))
    if program not in _RUNNERS:
        return _shell_script(project, command)
    start, read = _RUNNERS[program]
    given = Arguments(arguments, "-C --directory --cd -d --working-dir -f --file --justfile")
    placed = command.within(given.value("-C --directory --cd -d --working-dir") or ".")
    names = [word for word in given.operands[: given.dashes] if "=" not in word and not word.isdigit()]
    names = names[1:] if program != "make" and names[:1] in (["run"], ["r"], ["run-script"]) else names
    if program == "just" and names and "/" in names[0]:
        placed, names = placed.within(posixpath.dirname(names[0])), [posixpath.basename(names[0])]
    tasks = read(
        project.within(placed.cwd), dict(word.split("=", 1) for word in given.operands if "=" in word)
    )
    if not names and program in ("make", "just"):
        names = [name for name in tasks if not name.startswith(".")][:1]
    if given.has("-f --file --justfile") or not names or names[0] not in tasks:
        return None
    if (asked := [name for name in names if name in tasks])[1:]:
        return [placed.running(*start, name) for name in asked]
    before, lines, folder = tasks[asked[0]]
    first = [placed.running(*start, name) for each in before for name in tasks if fnmatchcase(name, each)]
    return [*first, *(placed.within(folder).script(line, asked[0]) for line in lines)]


def checking_tasks(project: ProjectFiles, folder: str) -> Iterator[ProjectCall]:
    """Yields the folder's tasks that are named like checks, for a project with no CI."""
    for start, read in _RUNNERS.values():
        for name in filter(read(project.within(folder), {}).__contains__, _CHECKING_TASKS):
            yield ProjectCall("", folder).running(*start, name)


def _make(project: ProjectFiles, given: dict[str, str]) -> dict[str, Task]:
    name = next(filter(project.has, ("GNUmakefile", "makefile")), "Makefile")
    return _make_targets(project.text(name), given)


def recipe_lines(makefile: str, targets: list[str]) -> list[str]:
    """Returns the commands that make runs for these targets, or for the first one, in order."""
    tasks = _make_targets(makefile, {})

    def lines_for(target: str) -> list[str]:
        before, lines, _ = tasks.pop(target, Task([], []))
        return [*(line for each in before for line in lines_for(each)), *lines]

    first = [name for name in tasks if not name.startswith(".")][:1]
    return [line for target in targets or first for line in lines_for(target)]


def _make_targets(makefile: str, given: dict[str, str]) -> dict[str, Task]:
    text = makefile.replace("\\\n", " ") + "\n"
    variables = dict(_VARIABLE.findall(text)) | {"MAKE": "make"} | given
    tasks: dict[str, Task] = {}
    for names, before, inline, recipe in _RULE.findall(text):
        lines = []
        for line in map(str.strip, [inline, *recipe.splitlines()]):
            for _ in range(5):
                line = re.sub(
                    r"(?<!\$)\$[({](\w+)[)}]", lambda name: variables.get(name[1], "").strip(), line
                )
            line = _MAKE_FUNCTION.sub("${MAKE_VALUE}", "" if re.match(r"\$\((info|warning) ", line) else line)
            lines.append(_unprefixed(line).replace("$$", "$").replace("$(shell ", "$("))
        for name in names.split():
            task = tasks.setdefault(name, Task([], []))
            task.before.extend(before.partition("#")[0].split())
            task.lines.extend(filter(None, lines))
    return tasks


def _just(project: ProjectFiles, given: dict[str, str]) -> dict[str, Task]:
    text = project.text(next(filter(project.has, ("Justfile", ".justfile")), "justfile")) + "\n"
    variables = dict(re.findall(r"""(?m)^(?:export +)?([\w-]+) *:= *["']([^"'\n]*)["'] *$""", text)) | given

    def value(found: re.Match[str]) -> str:
        return variables.get(found[1], "" if found[1].lower() in ("args", "flags") else "${JUST_VALUE}")

    tasks = {}
    for name, before, body in _RECIPE.findall(text):
        body = re.sub(r"\{\{ *(.*?) *\}\}", value, body.replace("\\\n", " ")).replace('"$@"', "").strip()
        lines = [body] if body.startswith("#!") else [_unprefixed(line.strip()) for line in body.splitlines()]
        is_shell = not body.startswith("#!") or re.match(r"#!.*sh\b", body)
        tasks[name] = Task(re.findall(r"[\w-]+", before.partition("#")[0]), lines if is_shell else [name])
    return tasks


def _mise(project: ProjectFiles, given: dict[str, str]) -> dict[str, Task]:
    tables = mapping(project.toml(next(filter(project.has, _MISE_FILES), "mise.toml")).get("tasks"))
    tasks = {}
    for name, table in tables.items():
        keys = table if isinstance(table, dict) else {"run": table}
        lines = [re.sub(r"\{\{.*?\}\}", "${MISE_VALUE}", str(line)) for line in items(keys.get("run"))]
        folder = re.sub(r"\{\{.*?\}\}", ".", str(keys.get("dir", ".")))
        for each in (name, *items(keys.get("alias"))):
            tasks[str(each)] = Task(list(map(str, items(keys.get("depends")))), lines, folder)
    for path in project.matching("{mise-tasks,.mise-tasks,.mise/tasks,mise/tasks,.config/mise/tasks}/"):
        tasks[path.partition("tasks/")[2].removesuffix(".sh").replace("/", ":")] = Task([], [f"./{path}"])
    return tasks


def _composer(project: ProjectFiles, given: dict[str, str]) -> dict[str, Task]:
    def spelled(line: Any) -> str:
        return re.sub("^@", "composer ", re.sub("^@(?=php |composer )", "", str(line)))

    scripts = mapping(project.json("composer.json").get("scripts"))
    return {name: Task([], list(map(spelled, items(lines)))) for name, lines in scripts.items()}


_RUNNERS: dict[str, tuple[list[str], Callable[[ProjectFiles, dict[str, str]], dict[str, Task]]]] = {
    "make": (["make"], _make),
    "just": (["just"], _just),
    "mise": (["mise", "run"], _mise),
    "composer": (["composer"], _composer),
}


def _unprefixed(line: str) -> str:
    """make and just ignore the result of a line that starts with a dash."""
    return f"{line.lstrip('@+-')} || true" if re.match(r"[@+]*-", line) else line.lstrip("@+")


def _shell_script(project: ProjectFiles, command: ProjectCall) -> list[ProjectCall] | None:
    if command.words[0] in ("source", ".") and command.words[1:]:
        command = command.running(*command.words[1:])
    program = command.words[0]
    path = posixpath.normpath(posixpath.join(command.cwd, program))
    # Gradle's and Maven's wrappers only fetch the tool and start it.
    if path.endswith(("gradlew", "mvnw")) or path not in project.files:
        return None
    text = project.text(path)
    if not (path.endswith(".sh") or ("/" in program and re.match(r"#!.*\b(ba|z)?sh\b", text))):
        return None
    folder = posixpath.dirname(program) or "."
    text = re.sub(r"""\$\(dirname "?\$(0|\{0\}|\{BASH_SOURCE(\[0\])?\})"?\)""", lambda _: folder, text)
    text = re.sub(r'"?\$(@|\{@\})"?', lambda _: command.running(*command.words[1:]).text, text)
    return [command.script(text, posixpath.splitext(posixpath.basename(path))[0])]


def _hooks(project: ProjectFiles, command: ProjectCall) -> Iterator[ProjectCall]:
    """Yields the tool behind each hook, where running it on the whole project means the same."""
    config = project.yaml(".pre-commit-config.yaml")
    for repository in map(mapping, items(config.get("repos"))):
        for hook in map(mapping, items(repository.get("hooks"))):
            name, arguments = str(hook.get("id")), shlex.join(map(str, items(hook.get("args"))))
            stages = set(map(str, items(hook.get("stages")) or ["commit"]))
            takes_files = hook.get("pass_filenames") != "false"
            line = _HOOKS.get(name, "").format(arguments)
            if (version := _pinned(project, repository)) and "additional_dependencies" not in hook:
                line = re.sub("^(ruff|black|isort|flake8) ", rf"uvx \1@{version} ", line)
            if repository.get("repo") == "local":
                line = f"{hook.get('entry')} {arguments} {'.' if takes_files else ''}"
            # A tool that is handed files can stand alone only if we know that it takes a folder.
            is_bare = hook.get("language") in ("system", "script", "unsupported") and (
                not takes_files or re.search(_TAKES_FOLDERS, line)
            )
            is_whole = not (takes_files and _skips_sources(project, line, hook, config))
            if line and is_whole and stages & {"commit", "pre-commit", "push", "pre-push"}:
                yield command._replace(cwd="", isolated=not is_bare).script(line, name)


def _pinned(project: ProjectFiles, repository: dict[str, Any]) -> str:
    """Returns the version of a hook's tool. For a frozen hook, that stands in a comment after the commit."""
    revision = str(repository.get("rev"))
    frozen = re.search(rf"{re.escape(revision)}\W*# frozen: (\S+)", project.text(".pre-commit-config.yaml"))
    version = (frozen[1] if frozen else revision).removeprefix("v")
    return version if re.fullmatch(r"\d+(\.\d+)+", version) else ""


def _skips_sources(project: ProjectFiles, line: str, *tables: dict[str, Any]) -> bool:
    is_python = re.search("ruff|black|isort|flake8|mypy|pyright", line)
    try:
        return any(
            re.search(keys.get("exclude") or "^$", path) or not re.search(keys.get("files", ""), path)
            for keys in tables
            for path in (project.matching("**/*.py") if is_python else project.files)
        )
    except (re.error, TypeError):
        return True

"""Turns a call of one of Python's tools into a check."""

import posixpath
import re
import shutil
from typing import NamedTuple

from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.python import environment
from epicgate.ecosystems.python.environment import is_managed, settings_text
from epicgate.ecosystems.recipe import Keys
from epicgate.ecosystems.steps import (
    ProjectCall,
    ToolKind,
    ToolUse,
    aimed,
    below,
    joined,
    patterns_for,
    without,
)

SOURCES = "**/*.{py,pyi}"
TEST_FILES = "**/{test_*,*_test}.py"
_SHARED_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")


class FileTool(NamedTuple):
    """A tool that judges each file by itself."""

    purpose: ToolKind
    settings: str = ""  # its own file, beside the shared ones
    checking: str = ""  # the flag with which it writes nothing
    excluding: str = ""  # the flag with which it skips an excluded file even when that is named
    mending: str | None = None  # the flags with which it makes a file pass
    sources: str = SOURCES
    rewriting: str = "--(fix|fix-only|unsafe-fixes|exit-non-zero-on-fix|show-fixes|write-changes)"


_RUFF = "{,.}ruff.toml"
_FILE_TOOLS = {
    "ruff check": FileTool(ToolKind.LINT, _RUFF, "--no-fix", "--force-exclude", "--add-noqa"),
    "ruff format": FileTool(ToolKind.FORMAT, _RUFF, "--check", "--force-exclude", ""),
    "black": FileTool(ToolKind.FORMAT, "", "--check", "", ""),
    "isort": FileTool(ToolKind.FORMAT, ".isort.cfg", "--check-only", "--filter-files", ""),
    "flake8": FileTool(ToolKind.LINT, ".flake8"),
    "pyflakes": FileTool(ToolKind.LINT),
    "pycodestyle": FileTool(ToolKind.LINT),
    "pylint": FileTool(ToolKind.LINT, "{,.}pylintrc"),
    "codespell": FileTool(
        ToolKind.LINT, ".codespellrc", sources="**/*.{py,pyi,md,rst,txt}", rewriting="-w|--write-changes"
    ),
}
TYPE_CHECKERS = {
    "mypy": "{,.}mypy.ini",
    "pyright": "pyrightconfig.json",
    "basedpyright": "pyrightconfig.json",
    "ty": "ty.toml",
    "pyrefly": "pyrefly.toml",
}
_WHOLE = (
    "sphinx-build",
    "mkdocs",
    "bandit",
    "deptry",
    "lint-imports",
    "vulture",
    "pydocstyle",
    "interrogate",
)
PROGRAMS = {*(name.split()[0] for name in _FILE_TOOLS), *TYPE_CHECKERS, *_WHOLE, "pytest", "unittest"}


def tool_uses(project: ProjectFiles, command: ProjectCall) -> list[ToolUse]:
    name, *rest = command.words
    if name == "uvx" and rest and (tool := rest[0].partition("@")[0]) in PROGRAMS:
        # A hook's pinned copy gives way to the project's own, which needs no download.
        if command.isolated and environment.is_dependency(project, command.cwd, tool):
            return tool_uses(project, command.running(tool, *rest[1:]))
        use, available = _use_of(project, command, [name, rest[0]], tool, rest[1:]), bool(shutil.which(name))
        return [use._replace(available=available, is_dependency=available)]
    name = re.sub(r"^python[\d.]*$", "python", re.sub(r"^(\./)?\.?venv/bin/", "", name))
    name = "pytest" if name == "py.test" else name
    start = environment.launcher(project, command.cwd, name)
    if name == "python" and "-m" in rest[:3] and rest[(at := rest.index("-m") + 2) - 1 :]:
        name, start, rest = rest[at - 1], [*start, *rest[:at]], rest[at:]
    if name not in PROGRAMS or "--version" in rest:
        return []
    available = name == "unittest" or environment.can_run(project, command.cwd, name)
    use = _use_of(project, command, start, name, rest)
    return [
        use._replace(available=available, is_dependency=environment.is_dependency(project, command.cwd, name))
    ]


def _use_of(
    project: ProjectFiles, call: ProjectCall, start: list[str], name: str, rest: list[str]
) -> ToolUse:
    """`start` is the words that run the program `name`, and `rest` is its arguments."""
    if name == "ruff":
        verb, rest = (rest[0], rest[1:]) if rest[:1] in (["check"], ["format"]) else ("check", rest)
        name, start = f"ruff {verb}", [*start, verb]
    if name in _FILE_TOOLS:
        return _on_files(project, call, start, name, rest)
    if call.isolated:  # narrow runs it in the developer's own environment
        rest = without(rest, "--install-types|--non-interactive")
    ours = call.running(*start, *rest)
    if name in TYPE_CHECKERS:
        keys: Keys = {"config": _settings(project, call, TYPE_CHECKERS[name])}
        keys |= {"lock": "mypy"} if name == "mypy" else {}
        return ToolUse(name, ToolKind.TYPES, ours, [below(call.cwd, SOURCES)], keys)
    if name in ("pytest", "unittest"):
        return _tests(project, ours, start, name, rest)
    if name == "sphinx-build":
        writes = [below(call.cwd, f"{word}/") for word in rest if "build/" in word and ".." not in word]
        return ToolUse(name, ToolKind.OTHER, ours, keys={"writes": writes, "timeout": 900}, name="docs")
    keys = {"writes": [below(call.cwd, "site/")]} if name == "mkdocs" else {}
    return ToolUse(name, ToolKind.OTHER, ours, keys=keys, name=name)


def _on_files(
    project: ProjectFiles, call: ProjectCall, start: list[str], name: str, rest: list[str]
) -> ToolUse:
    tool = _FILE_TOOLS[name]
    given, rest = rest, without(rest, tool.rewriting)
    if tool.checking and not {tool.checking, "--check", "--diff", "-c"} & {*rest}:
        rest = [tool.checking, *rest]
    # `ruff check` rewrites only if it is told to, by a flag or by its settings.
    is_fixing = name != "ruff check" or re.search(
        r"(?m)^fix *= *true", _own_settings(project, call, "ruff", tool)
    )
    rewrites = bool({*given} - {*rest}) or bool(rest != given and is_fixing)
    options, targets = aimed(project, call.cwd, rest)
    keys: Keys = {"config": _settings(project, call, tool.settings)}
    paths = patterns_for(project, call.cwd, targets, tool.sources)
    # black and flake8 check a file that is named even if their settings exclude its folder.
    said = " ".join(options) + _own_settings(project, call, name, tool)
    # pylint's `fail-under` is a score for all of the files together.
    if paths and (tool.excluding or "exclude" not in said) and not re.search("fail.under", said):
        excluding = [tool.excluding] if tool.excluding and tool.excluding not in options else []
        keys["narrow"] = joined([*start, *options, *excluding], "{files}")
    mend = "" if tool.mending is None else joined([*start, *tool.mending.split()], "{files}")
    paths = paths or [below(call.cwd, tool.sources)]
    return ToolUse(name, tool.purpose, call.running(*start, *rest), paths, keys, mend, rewrites, SOURCES)


def _own_settings(project: ProjectFiles, call: ProjectCall, name: str, tool: FileTool) -> str:
    text = "\n" + project.text(*project.matching(*_settings(project, call, tool.settings)))
    return "".join(part for part in text.split("\n[") if name in part.partition("]")[0].lower())


def _tests(project: ProjectFiles, call: ProjectCall, start: list[str], name: str, rest: list[str]) -> ToolUse:
    cwd = call.cwd
    env = {}
    if not is_managed(project, cwd):  # the package may not be installed
        env["PYTHONPATH"] = "src" if project.matching(below(cwd, "src/**/*.py")) else "."
    is_measured = "--cov" in settings_text(project, cwd, "*.ini")
    reports = ["{.coverage*,coverage.xml,htmlcov/}"] if is_measured or "--cov" in call.text else []
    keys: Keys = {
        "config": _settings(project, call, "{,.}pytest.{ini,toml}", "{uv,poetry,pdm}.lock"),
        "writes": [below(cwd, pattern) for pattern in reports],
        "timeout": 900,
    }
    options = aimed(project, cwd, rest).options
    if name == "unittest":
        keys["fail_on"] = ["Ran 0 tests"]
    else:
        # A floor for coverage would fail any part of the suite.
        valued = "--cov-(report|config|fail-under)|--junit-?xml|--durations|-n|--numprocesses|--dist"
        paired = [
            word for at, word in enumerate(options) if options[at - 1 : at] != ["--cov"] or word[0] == "-"
        ]
        quiet = without(paired, r"-v+|-q|--verbose|--cov.*|-n\w+", valued)
        uncovered = ["--no-cov"] if is_measured else []
        keys |= {"narrow": joined([*start, "-q", *quiet, *uncovered], "{selected}"), "select": name}
    packages = {
        posixpath.dirname(path)
        for path in project.matching(below(cwd, "*/__init__.py"), below(cwd, "!test{,s}/"))
    }
    folders = [below(cwd, "{src,test,tests}/"), *(below(each, "") for each in sorted(packages))]
    data = [each for each in folders if project.matching(each, f"!{SOURCES}", "!**/py.typed")]
    placed = call._replace(env={**env, **call.env})
    return ToolUse(
        name, ToolKind.TEST, placed, [below(cwd, SOURCES), *data], keys, reads_own_line="select" in keys
    )


def _settings(project: ProjectFiles, call: ProjectCall, *own: str) -> list[str]:
    return project.settings(call.cwd, *_SHARED_SETTINGS, *filter(None, own))

"""Tells init about Python."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.python import environment, sessions
from epicgate.ecosystems.python.tools import SOURCES, TEST_FILES, TYPE_CHECKERS
from epicgate.ecosystems.recipe import Recipe, labelled
from epicgate.ecosystems.steps import (
    ProjectCall,
    below,
    is_inside,
    joined,
)

# py_compile would write __pycache__ into the tree.
_COMPILE = (
    "import sys; sys.tracebacklimit = 0; [compile(open(n, 'rb').read(), n, 'exec') for n in sys.argv[1:]]"
)


def projects(project: ProjectFiles) -> list[str]:
    """Returns each folder that declares a package, and the outermost ones that only have settings."""
    outermost = project.outermost(environment.MANIFESTS)
    declared = [
        each
        for each in project.folders_with("pyproject.toml", "setup.py")
        if environment.adder(project, each, False)
    ]
    if outermost:
        return sorted({*outermost, *declared})
    is_other = project.folders_with("package.json", "Cargo.toml", "go.mod")
    return [""] if not is_other and project.matching("**/*.py", "!tasks.py", "!tasks/") else []


def located(project: ProjectFiles, command: ProjectCall) -> ProjectCall:
    """CI installs the project where PATH finds it. Here its programs are in its own environment."""
    if re.match(r"python[\d.]* -m [tn]ox\b", command.text):  # so that a missing one is named as such
        command = command.running(*command.words[2:])
    if "tox" in command.words:
        command = sessions.on_any_python(project, command)
    program, rest = command.words[0], command.text.partition(" ")[2]
    if re.fullmatch(r"python[\d.]*", program):
        program = "python"
    elif re.search("/|^(uv|poetry|pdm|pre-commit)$", program) or not environment.is_dependency(
        project, command.cwd, program
    ):
        return command
    start = environment.launcher(project, command.cwd, program)
    return command._replace(text=f"{joined(start)} {rest}".strip(), words=[*start, *command.words[1:]])


def usual(project: ProjectFiles, folder: str) -> Iterator[ProjectCall]:
    if listed := sessions.default_commands(project, folder):
        yield from listed
        return
    nested = [each for each in projects(project) if each != folder and is_inside(each, folder)]
    here = ProjectFiles(project.root, project.matching("**", *(below(each, "!") for each in nested))).within(
        folder
    )
    settings = environment.settings_text(project, folder, "tox.ini", "{,.}{ruff.toml,mypy.ini}")

    def uses(tool: str, *files: str) -> bool:
        return bool(here.matching(*files)) or environment.mentions(project, folder, tool)

    if uses("ruff", "{,.}ruff.toml"):
        yield ProjectCall("ruff check .", folder)
    if "[flake8]" in settings or uses("flake8", ".flake8"):
        yield ProjectCall(
            "flake8 --extend-exclude=.venv,venv" if here.has(".venv", "venv") else "flake8", folder
        )
    if re.search(r"""\[tool\.black\]|(?m:(^|["'])black\s*($|["'<>=~\[]))""", settings):
        yield ProjectCall("black --check .", folder)
    elif re.search(r"ruff[.-]format|(?m:^\[format\])", settings):
        yield ProjectCall("ruff format --check .", folder)
    if re.search(r"\[(tool\.)?isort\]", settings) or here.has(".isort.cfg"):
        yield ProjectCall("isort --check-only .", folder)
    if uses("mypy", TYPE_CHECKERS["mypy"]):
        yield ProjectCall(f"mypy {_mypy_targets(here, settings)}".strip(), folder)
    if uses("basedpyright"):
        yield ProjectCall("basedpyright", folder)
    elif uses("pyright", TYPE_CHECKERS["pyright"]):
        yield ProjectCall("pyright", folder)
    ignored = [f"--ignore={posixpath.relpath(each, folder or '.')}" for each in nested]
    if tests := here.matching(TEST_FILES):  # both runners fail when there is no test
        if uses("pytest", "pytest.ini", "**/conftest.py") or "unittest" not in here.text(*tests[:20]):
            yield ProjectCall(joined(["pytest", "-q", *ignored]), folder)
        else:
            start = next((f" -s {name}" for name in ("tests", "test") if here.has(name)), "")
            top = " -t ." if here.matching("test{,s}/__init__.py") else ""  # else relative imports fail
            yield ProjectCall(f"python -m unittest discover{start}{top}", folder)


def _mypy_targets(project: ProjectFiles, settings: str) -> str:
    if re.search(r"(?m)^\[(tool\.)?mypy\]\n(?:(?!\[).*\n)*?(files|packages|modules)\s*=", settings):
        return ""
    if project.matching("src/**/*.py"):
        return "src"
    packages = [path.partition("/")[0] for path in project.matching("*/__init__.py", "!{test,tests,tasks}/")]
    return shlex.join(packages) or "."


def complete(project: ProjectFiles, folder: str, recipe: Recipe) -> None:
    recipe.add_found("Python", folder)
    here = [
        (name, use) for name, uses in recipe.uses.items() for use in uses if is_inside(use.call.cwd, folder)
    ]
    tools = [use.tool.split()[0] for _, use in here]
    if install := environment.install_line(project, folder, tools, recipe.set_up):
        recipe.add_install(folder, install)
    for name in recipe.steps:  # with no lockfile, `uv run` writes one
        keys, lockfile = recipe.keys(name), posixpath.join(folder, "uv.lock")
        if (
            re.match("uv run", str(keys["run"]))
            and keys.get("cwd", "") == folder
            and not environment.is_managed(project, folder)
        ):
            keys["writes"] = [*keys.get("writes", []), below("", lockfile)]
    if {"sphinx-build", "mkdocs"} & {*tools}:
        recipe.change("docs", [below(folder, "**/*.{rst,md}")])
    checkers = [(name, use) for name, use in here if use.tool in TYPE_CHECKERS and recipe.in_narrow(name)]
    for name, use in checkers[1:]:
        if use.call.cwd == checkers[0][1].call.cwd:  # one type checker is enough for each edit
            recipe.leave_to_boundary(name)
    everything = below(folder, SOURCES)
    if not any(use.tool == "ruff check" and everything in use.paths for _, use in here):
        run = [*environment.launcher(project, folder, "python"), "-c", _COMPILE, "{files}"]
        name = recipe.check(labelled(folder, "syntax"), "Compiles the changed files.", run, cwd=folder)
        recipe.change(labelled(folder, "python"), [everything], name)

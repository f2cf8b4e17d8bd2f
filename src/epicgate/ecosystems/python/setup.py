"""Tells init about Python."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from epicgate.ecosystems.lines import ProjectCall
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.python import environment, sessions
from epicgate.ecosystems.python.tools import PROGRAMS, SOURCES, TEST_FILES, TYPE_CHECKERS, use_of
from epicgate.ecosystems.recipe import Recipe, below, is_inside, labelled
from epicgate.ecosystems.steps import (
    NOT_INSTALLED,
    LeftOut,
    ToolKind,
    ToolUse,
    Unfolded,
    purpose_of,
)
from epicgate.shell.arguments import Arguments

_MANAGERS = ("uv", "poetry", "pdm", "pipenv", "hatch", "pipx")
_VALUED = (
    "--group --only-group --no-group --extra --with --with-requirements --with-editable --python -p "
    "--package --project --directory --resolution --from --spec --env-file --source --rcfile --include --omit"
)
_NO_CHECKS = ("pre-commit", "prek", "pip", "twine")
# py_compile would write __pycache__ into the tree.
_COMPILE = "import sys; [compile(open(name, 'rb').read(), name, 'exec') for name in sys.argv[1:]]"


def projects(project: ProjectFiles) -> list[str]:
    if folders := project.outermost(environment.MANIFESTS):
        return folders
    is_other = project.folders_with("package.json", "Cargo.toml", "go.mod")
    return [""] if not is_other and project.matching("**/*.py", "!tasks.py", "!tasks/") else []


def usual(project: ProjectFiles, folder: str) -> Iterator[ProjectCall]:
    here = project.within(folder)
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
    if tests := here.matching(TEST_FILES):  # both runners fail when there is no test
        if uses("pytest", "pytest.ini", "**/conftest.py") or "unittest" not in here.text(*tests[:20]):
            yield ProjectCall("pytest -q", folder)
        else:
            start = next((f" -s {name}" for name in ("tests", "test") if here.has(name)), "")
            yield ProjectCall(f"python -m unittest discover{start}", folder)


def _mypy_targets(project: ProjectFiles, settings: str) -> str:
    if re.search(r"(?m)^\[(tool\.)?mypy\]\n(?:(?!\[).*\n)*?(files|packages|modules)\s*=", settings):
        return ""
    if project.matching("src/**/*.py"):
        return "src"
    packages = [path.partition("/")[0] for path in project.matching("*/__init__.py", "!{test,tests,tasks}/")]
    return shlex.join(packages) or "."


def recognise(project: ProjectFiles, call: ProjectCall) -> Unfolded | list[ToolUse] | LeftOut | None:
    if not call.words:
        return None
    name, *rest = call.words
    name = re.sub(r"^python[\d.]*$", "python", re.sub(r"^(\./)?\.?venv/bin/", "", name))
    if name == "uvx" or (name in _MANAGERS and "run" in rest[:2]):
        return _through_manager(project, call, rest if name == "uvx" else rest[rest.index("run") + 1 :])
    if name in _MANAGERS:
        return _manager_verb(call, rest)
    start = environment.launcher(project, call.cwd, name)
    if name == "python" and "-m" in rest[:-1]:
        at = rest.index("-m") + 2
        name, start, rest = rest[at - 1], [*start, *rest[:at]], rest[at:]
        if name in ("tox", "nox", "coverage", "pre_commit", "pip", "venv", "build", "twine", "sphinx"):
            program = {"pre_commit": "pre-commit", "sphinx": "sphinx-build"}.get(name, name)
            inner = [] if name in ("venv", "build") else [call.running(program, *rest)]
            return Unfolded(inner, usable=False)
    if name in ("tox", "nox"):
        # Their own environments would need the network, and could not run part of the suite.
        calls = list((sessions.tox_calls if name == "tox" else sessions.nox_calls)(project, call))
        return Unfolded(calls, usable=False) if calls else LeftOut(call.text, "init cannot read its commands")
    if name == "coverage":
        return _under_coverage(call, rest)
    if name == "python" and rest[:1] in (["-V"], ["--version"], ["-VV"]):
        return Unfolded([])
    if name in PROGRAMS:
        use = use_of(project, call, start, name, rest)
    elif call.words[0] != name or name == "python":
        use = _own_program(call, [*start, *rest], rest[0] if name == "python" and rest else name)
    else:
        return None
    if isinstance(use, LeftOut):
        return use
    is_foreign = call.name and name in PROGRAMS and name not in ("pytest", "unittest")
    if is_foreign and not environment.can_run(project, call.cwd, name):
        return LeftOut(call.text, NOT_INSTALLED)
    return [use._replace(amended=use.amended or use.call.text != call.text)]


def _through_manager(
    project: ProjectFiles, call: ProjectCall, rest: list[str]
) -> Unfolded | list[ToolUse] | LeftOut:
    given = Arguments(rest, _VALUED, until_operand=True)
    if not given.operands:
        return Unfolded([], usable=False)
    program, *arguments = given.operands
    program = re.sub(r"[@=].*", "", program)
    if given.has("-m --module") or program.endswith(".py"):
        program, arguments = "python", [*["-m"] * given.has("-m --module"), program, *arguments]
    inner = call.within(given.value("--directory") or ".").running(program, *arguments)
    if call.words[0] in ("uvx", "pipx") or given.has("--with"):
        inner = inner._replace(name=inner.name or program)  # the project itself may lack it
    is_dependency = environment.is_dependency(project, inner.cwd, program)
    if recognise(project, inner) is not None or program in _NO_CHECKS or not is_dependency:
        return Unfolded([inner], usable=False)
    words = [*environment.launcher(project, inner.cwd, program), *arguments]
    return [_own_program(inner, words, program)._replace(amended=True)]


def _manager_verb(call: ProjectCall, rest: list[str]) -> Unfolded | list[ToolUse] | LeftOut:
    if rest[:1] == ["check"] or (rest[:1] == ["lock"] and {"--check", "--locked"} & {*rest}):
        return [ToolUse(call.words[0], ToolKind.OTHER, call, name="lockfile")]
    if rest[:1] in (["test"], ["fmt"]):
        return LeftOut(call.text, "init cannot read its commands")
    return Unfolded([], usable=False)


def _under_coverage(call: ProjectCall, rest: list[str]) -> Unfolded | LeftOut:
    if rest[:1] != ["run"]:
        return LeftOut(call.text, "the boundary does not measure coverage")
    given = Arguments(rest[1:], _VALUED.replace(" -p ", " "), until_operand=True)
    return Unfolded([call.running("python", *["-m"] * given.has("-m"), *given.operands)], usable=False)


def _own_program(call: ProjectCall, words: list[str], name: str) -> ToolUse:
    purpose = purpose_of(f"{call.name} {name} {' '.join(words[-1:])}")
    paths = [] if purpose in (ToolKind.OTHER, ToolKind.BUILD) else [below(call.cwd, SOURCES)]
    tool = posixpath.splitext(posixpath.basename(name))[0]
    return ToolUse(tool, purpose, call.running(*words), paths)


def complete(project: ProjectFiles, folder: str, recipe: Recipe) -> None:
    recipe.add_found("Python", folder)
    here = [
        (name, use) for name, uses in recipe.uses.items() for use in uses if is_inside(use.call.cwd, folder)
    ]
    if install := environment.install_line(project, folder, [use.tool.split()[0] for _, use in here]):
        recipe.add_install(folder, install)
    checkers = [(name, use) for name, use in here if use.tool in TYPE_CHECKERS and recipe.in_narrow(name)]
    for name, use in checkers[1:]:
        if use.call.cwd == checkers[0][1].call.cwd:  # one type checker is enough for each edit
            recipe.leave_to_boundary(name)
    everything = below(folder, SOURCES)
    if not any(use.tool == "ruff check" and everything in use.paths for _, use in here):
        run = [*environment.launcher(project, folder, "python"), "-c", _COMPILE, "{files}"]
        name = recipe.check(labelled(folder, "syntax"), "Compiles the changed files.", run, cwd=folder)
        recipe.change(labelled(folder, "python"), [everything], name)

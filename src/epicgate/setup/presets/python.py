"""Configures a Python project, with the tools that it has configured or depends on."""

import re
import shlex

from epicgate.ecosystems.project import ProjectFiles
from epicgate.setup.presets.recipe import Recipe

# By lockfile: what runs a tool without installing anything, and what installs.
_MANAGERS = {
    "uv.lock": ("uv run --no-sync ", "uv sync --locked"),
    "poetry.lock": ("poetry run ", "poetry install"),
    "pdm.lock": ("pdm run ", "pdm sync"),
}
_SETTINGS = ("{pyproject.toml,setup.cfg,setup.py,tox.ini,.pre-commit-config.yaml}", "requirements*.txt")
# py_compile would write __pycache__ into the tree.
_COMPILE = "import sys; [compile(open(name, 'rb').read(), name, 'exec') for name in sys.argv[1:]]"


def recipe(project: ProjectFiles) -> Recipe:
    runner, install = next((found for name, found in _MANAGERS.items() if project.has(name)), ("", ""))
    settings = re.sub(r"(?m)^\s*#.*", "", project.text(*project.matching(*_SETTINGS)))
    made = Recipe(found=["Python"], install=install)

    def uses(tool: str, *files: str) -> bool:
        return project.has(*files) or re.search(rf"(?<![\w-]){tool}(?![\w-])", settings) is not None

    def program(name: str) -> str:
        local = [path for venv in (".venv", "venv") if project.has(path := f"{venv}/bin/{name}")]
        return f"{runner}{name}" if runner or not local else local[0]

    if uses("ruff", "ruff.toml", ".ruff.toml"):
        made.found.append("ruff")
        made.step("lint", "The whole project.", f"{program('ruff')} check --no-fix .")
        lint = f"{program('ruff')} check --no-fix --force-exclude {{files}}"
        made.check("lint-files", "Only the changed files.", lint)
    else:
        python = shlex.split(program("python3"))
        made.check("syntax", "Compiles the changed files.", [*python, "-c", _COMPILE, "{files}"])
    if "[tool.black]" in settings:
        made.step("format", "black.", f"{program('black')} --check .")
    elif re.search(r"ruff[.-]format|(?m:^\[format\])", settings + project.text("ruff.toml", ".ruff.toml")):
        made.step("format", "ruff's formatter.", f"{program('ruff')} format --check .")
    comment = "An edit to one file can show its error in another, so this checks them all."
    if uses("mypy", "mypy.ini", ".mypy.ini"):
        made.found.append("mypy")
        targets = _mypy_targets(project, settings + project.text("mypy.ini", ".mypy.ini"))
        made.step("types", comment, f"{program('mypy')} {targets}".strip(), lock="mypy")
    elif uses("pyright", "pyrightconfig.json"):
        made.found.append("pyright")
        made.step("types", comment, program("pyright"))

    # Both runners fail when there is no test.
    if tests := project.matching("**/{test_*,*_test}.py"):
        env = {"PYTHONDONTWRITEBYTECODE": "1"}
        if not runner:  # the package may not be installed
            env["PYTHONPATH"] = "src" if project.matching("src/**/*.py") else "."
        if uses("pytest", "pytest.ini", "conftest.py") or "unittest" not in project.text(*tests[:20]):
            made.found.append("pytest")
            run = f"{program('pytest')} -q"
            made.step("test", "Only at the boundary.", run, timeout=900, env=env, writes=[".coverage"])
        else:
            start = next((f" -s {name}" for name in ("tests", "test") if project.has(name)), "")
            run = f"{program('python3')} -m unittest discover{start}"
            made.step("test", "Only at the boundary.", run, timeout=900, env=env, fail_on=["Ran 0 tests"])
    made.change("python", ["**/*.{py,pyi}"], "lint-files", "syntax", "types")
    return made


def _mypy_targets(project: ProjectFiles, settings: str) -> str:
    """Returns mypy's arguments. They leave out tasks.py, since the project's venv may lack epicgate."""
    if re.search(r"(?m)^\[(tool\.)?mypy\]\n(?:(?!\[).*\n)*?(files|packages|modules)\s*=", settings):
        return ""
    if project.matching("src/**/*.py"):
        return "src"
    packages = [path.partition("/")[0] for path in project.matching("*/__init__.py", "!{test,tests,tasks}/")]
    return shlex.join(packages) or r"--exclude '^tasks\.py$' ."

import pytest

from epicgate.config.validate import validate
from support.drafts import draft_text, drafted, in_narrow, left_out, steps, workflow

RUN = "uv run --no-sync"
LOCK = "".join(f'[[package]]\nname = "{name}"\n' for name in ("ruff", "mypy", "pytest", "pyright", "flake8"))
PACKAGE = {"pyproject.toml": "", "uv.lock": LOCK, "src/shop/a.py": "", "tests/test_a.py": ""}

TOX_INI = """
[tox]
envlist = py{311,312}, typing
[testenv]
commands =
    pytest -v --basetemp={envtmpdir} {posargs:tests}
    docs: sphinx-build docs out
[testenv:typing]
commands = mypy --strict src
[testenv:release]
commands = twine upload dist/*
"""
TOX_TOML = """
[tool.tox]
env_list = ["py3.12", "typing"]
[tool.tox.env_run_base]
commands = [["pytest", "-v", {replace = "posargs", default = ["tests"], extend = true}]]
[tool.tox.env.typing]
commands = [["mypy", "--strict", "src"]]
"""
NOXFILE = """
import nox
nox.options.sessions = ["tests", "typing"]
@nox.session(python=["3.12"])
def tests(session):
    session.install(".")
    session.run("pytest", "-v", "tests", *session.posargs)
@nox.session(name="typing")
def types(session):
    session.run("mypy", "--strict", "src")
@nox.session
def release(session):
    session.run("twine", "upload")
"""
MAKEFILE = "RUN := uv run\nall: test typing\n"
MAKEFILE += "test:\n\t@$(RUN) pytest -v \\\n tests\ntyping:\n\t$(RUN) mypy --strict src\n"
JUSTFILE = "ci: test && types\ntest *args:\n    pytest -v tests {{ args }}\ntypes:\n  @mypy --strict src\n"
MISE = "[tasks]\nci.depends = ['is:*']\n'is:a' = 'pytest -v tests'\n'is:b'.run = ['mypy --strict src']\n"
HATCH = "[envs.dev.scripts]\nunit = 'pytest -v {args:tests}'\nci = ['unit', 'mypy --strict src']\n"
PDM = "[tool.pdm.scripts]\nunit.cmd = ['pytest', 'tests']\nci.composite = ['unit', 'mypy --strict src']\n"


@pytest.mark.parametrize(
    ("files", "line"),
    [
        ({"tox.ini": TOX_INI}, "tox"),
        ({"tox.ini": TOX_INI}, "uv run --locked tox run -e py,typing"),
        ({"tox.ini": TOX_INI.replace("pytest", "py.test")}, "tox"),
        ({"pyproject.toml": TOX_TOML}, "uvx tox"),
        ({"noxfile.py": NOXFILE}, "nox"),
        ({"noxfile.py": NOXFILE}, "pipx run nox -s tests-3.12 typing"),
        ({"Makefile": MAKEFILE}, "make"),
        ({"justfile": JUSTFILE}, "just ci"),
        ({"mise.toml": MISE}, "mise run ci"),
        ({"hatch.toml": HATCH}, "hatch run dev:ci"),
        ({"pyproject.toml": PDM}, "pdm run ci"),
    ],
)
def test_an_entry_point_is_the_step_and_narrow_runs_its_tools(tmp_path, files, line):
    config = drafted(tmp_path, PACKAGE | files | workflow(line))
    assert steps(config) == [line]
    assert in_narrow(config, "src/shop/a.py")[:2] == [
        f"{RUN} pytest -q {{selected}}",
        f"{RUN} mypy --strict src",
    ]


def test_hooks_become_checks_that_rewrite_nothing(tmp_path):
    hooks = [{"id": "ruff-check", "args": ["--fix", "--select=E"]}, {"id": "ruff-format"}, {"id": "fix-eof"}]
    files = {".pre-commit-config.yaml": {"repos": [{"repo": "elsewhere", "hooks": hooks}]}}
    text = draft_text(tmp_path, PACKAGE | files | workflow("pytest", "uv run pre-commit run --all-files"))
    assert steps(validate(text))[1:] == [
        f"{RUN} ruff check --no-fix --select=E .",
        f"{RUN} ruff format --check .",
    ]
    assert f"{RUN} ruff format --check --force-exclude {{files}}" in in_narrow(validate(text), "a.py")
    assert "pre-commit run" in left_out(text)


def test_narrow_has_one_type_checker_and_no_floor_for_coverage(tmp_path):
    config = drafted(tmp_path, PACKAGE | workflow("mypy", "pyright", "pytest --cov src --cov-fail-under 90"))
    assert len(steps(config)) == 3
    assert in_narrow(config, "src/shop/a.py")[:2] == [f"{RUN} mypy", f"{RUN} pytest -q {{selected}}"]


def test_a_type_checker_that_is_left_to_the_boundary_still_answers_for_its_settings(tmp_path):
    files = {"pyproject.toml": "", "pyrightconfig.json": {}, "a.py": ""}
    config = drafted(tmp_path, files | workflow("mypy .", "pyright"))
    assert [line for line in in_narrow(config, "a.py") if "pyright" in line] == []
    assert config.checks["pyright"].config.matches("pyrightconfig.json")


def test_pytest_may_keep_its_bytecode(tmp_path):
    config = drafted(tmp_path, {"pyproject.toml": "", "test_a.py": ""} | workflow("pytest"))
    assert config.checks["test"].env == {"PYTHONPATH": "."}


def test_a_tool_that_would_check_an_excluded_file_by_name_is_given_none(tmp_path):
    files = PACKAGE | {".flake8": "[flake8]\nexclude = src/old\n"} | workflow("flake8")
    assert in_narrow(drafted(tmp_path, files), "src/shop/a.py")[0] == f"{RUN} flake8"


def test_with_no_ci_tox_goes_before_a_guess(tmp_path):
    assert steps(drafted(tmp_path, PACKAGE | {"tox.ini": TOX_INI})) == ["tox -e py", "tox -e typing"]


def test_a_nested_project_has_tests_of_its_own(tmp_path):
    files = {
        f"{top}{path}": "[project]" for top in ("", "plugin/") for path in ("pyproject.toml", "test_a.py")
    }
    config = drafted(tmp_path, files)
    assert steps(config) == ["pytest -q --ignore=plugin", "pytest -q"]
    assert [config.checks[name].cwd for name in config.boundary.steps] == ["", "plugin"]


@pytest.mark.parametrize(
    ("line", "narrow"),
    [
        ("isort --check-only -w 100 src", "isort --check-only -w 100 --filter-files {files}"),
        ("pylint --fail-under=9 src", "pylint --fail-under=9 src"),
        ("ruff check --force-exclude .", f"{RUN} ruff check --no-fix --force-exclude {{files}}"),
    ],
)
def test_a_narrow_form_keeps_the_lines_meaning(tmp_path, line, narrow):
    config = drafted(tmp_path, PACKAGE | workflow(line))
    assert steps(config)[0].endswith(line)
    assert in_narrow(config, "src/shop/a.py")[0].endswith(narrow)


def test_the_install_keeps_cis_choices(tmp_path):
    files = {"pyproject.toml": "", "poetry.lock": ""} | workflow(
        "poetry install --sync --no-root --with docs"
    )
    assert drafted(tmp_path, files).epic.install == "poetry install --no-root --with docs"


def test_the_install_removes_nothing_and_brings_the_tools(tmp_path):
    manifest = "[project.optional-dependencies]\ntest = ['pytest']\nfast = ['x']\n"
    manifest += "[dependency-groups]\ntyping = ['mypy']\n"
    install = drafted(tmp_path, PACKAGE | {"pyproject.toml": manifest}).epic.install
    assert install == "uv sync --locked --inexact --group typing --extra test"


def test_the_tasks_file_passes_the_projects_own_linters(project):
    (project / "tasks.py").unlink()
    style = "[tool.ruff.format]\nquote-style = 'single'\n"
    style += "[tool.ruff.lint]\nselect = ['D', 'I', 'CPY']\npreview = true\n"
    project.write("pyproject.toml", f"{style}[tool.mypy]\nstrict = true\nno_site_packages = true\n")
    project.run("init")
    assert [check["status"] for check in project.ask("boundary")["checks"]] == ["passed"] * 3
    assert "narrow" in project.inv("--list").out
    assert "does not load" not in project.run("doctor").out


def test_a_hook_is_not_replaced_by_whatever_version_is_on_the_path(tmp_path):
    files = {".pre-commit-config.yaml": {"repos": [{"repo": "elsewhere", "hooks": [{"id": "ruff"}]}]}}
    assert steps(drafted(tmp_path, PACKAGE | {"uv.lock": ""} | files | workflow("pytest"))) == ["pytest"]

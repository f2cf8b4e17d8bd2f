"""Names the files that decide what Python's tools demand."""

import tomllib

from epicgate.ecosystems.suites import Suite

_SHARED = "pyproject.toml,setup.cfg,tox.ini"
_PACKAGING = ("uv", "poetry", "setuptools", "setuptools_scm", "flit", "bumpversion")


def _mix(name: str, code: str, demands: str) -> str | None:
    """A pyproject.toml whose tools' settings are the same keeps its version and its dependencies."""
    if name != "pyproject.toml":
        return None
    try:
        ours, theirs = (tomllib.loads(text).get("tool", {}) for text in (code, demands))
    except tomllib.TOMLDecodeError:
        return demands
    same = all(ours.get(tool) == theirs.get(tool) for tool in {*ours, *theirs}.difference(_PACKAGING))
    return code if same else demands


SUITE = Suite(
    tests="{test_*.py,*_test.py,tests.py}",
    support="conftest.py",
    runners=r"pytest|py\.test|unittest|coverage run|python\S* manage\.py test",
    type_checkers=r"mypy",
    task_runners=r"tox|nox|hatch|pdm|poe|inv|invoke|pre-commit",
    settings={
        r"pytest|py\.test|coverage": f"{{{_SHARED},{{,.}}pytest.{{ini,toml}},.coveragerc}}",
        r"mypy": f"{{{_SHARED},{{,.}}mypy.ini}}",
        r"(based)?pyright|ty": "{pyproject.toml,pyrightconfig.json,ty.toml}",
        r"ruff": "{pyproject.toml,{,.}ruff.toml}",
        r"flake8|pylint|black|isort": f"{{{_SHARED},.flake8,{{,.}}pylintrc,.isort.cfg}}",
        r"tox|nox|pre-commit": "{tox.ini,tox.toml,noxfile.py,.pre-commit-config.yaml}",
    },
    suppression=r"(?m)^# *(mypy: *ignore-errors.*|(ruff|flake8): *noqa|pylint: *(skip-file|disable=all)) *$"
    r"|\A(#.*\n|\n)*?# *type: *ignore *$",
    missing_name=r"(?:No module named|cannot import name|(?<!'NoneType' object )has no attribute"
    r"|does not have the attribute|[Uu]nexpected keyword argument|module named) ['\"]([\w.]+)['\"]",
    mix=_mix,
)

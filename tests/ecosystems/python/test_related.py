import pytest

from epicgate.config.model import Check
from epicgate.ecosystems.related import Inquiry, Untrusted, related

FILES = {
    "src/pkg/__init__.py": "",
    "src/pkg/a.py": "",
    "src/pkg/b.py": "from . import a",
    "src/pkg/c.py": "",
    "src/pkg/lonely.py": "",
    "tests/test_a.py": "from pkg.a import N",
    "tests/test_b.py": "from pkg.b import N",
    "tests/db/conftest.py": "from pkg.c import N",
    "tests/db/test_db.py": "",
}


@pytest.fixture
def ask(tmp_path):
    def answer(changed, more=None, run="pytest"):
        files = {path: text for path, text in (FILES | (more or {})).items() if text is not None}
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        check = Check(run=run, select="pytest")
        return related(
            Inquiry(str(tmp_path), check, {path: path for path in files}, [changed], None, None, None, {})
        )

    return answer


def names(answer):
    return " ".join(path.rpartition("/")[2].removesuffix(".py") for path in answer.arguments)


@pytest.mark.parametrize(
    ("changed", "more", "expected"),
    [
        ("src/pkg/a.py", {}, "test_a test_b"),
        ("src/pkg/b.py", {}, "test_b"),
        ("tests/test_a.py", {}, "test_a"),
        ("src/pkg/c.py", {}, "test_db"),
        ("tests/db/conftest.py", {}, "test_db"),
        ("src/pkg/__init__.py", {}, "test_db test_a test_b"),
        ("src/pkg/b.py", {"src/pkg/b.py": None}, "test_b"),
        ("tests/db/conftest.py", {"tests/db/conftest.py": None}, "test_db"),
        ("tests/test_a.py", {"tests/test_a.py": None}, ""),
        ("src/pkg/b.py", {"tests/test_m.py": "patch('pkg.b.N')"}, "test_b test_m"),
        (
            "src/pkg/b.py",
            {"tests/run.py": "import subprocess", "tests/test_x.py": "import run"},
            "test_b test_x",
        ),
        ("src/pkg/lonely.py", {"src/pkg/b.py": "import_module(name)"}, "test_b"),
        ("examples/demo.py", {"src/pkg/b.py": "import subprocess", "examples/demo.py": ""}, ""),
        ("src/pkg/a.py", {"src/pkg/c.py": "import_module(f'pkg.{name}')"}, "test_db test_a test_b"),
    ],
)
def test_selects_the_tests_that_can_see_the_change(ask, changed, more, expected):
    assert names(ask(changed, more)) == expected


def test_says_which_files_no_test_imports(ask):
    answer = ask("src/pkg/lonely.py")
    assert (answer.arguments, list(answer.unreached), answer.total) == ({}, ["src/pkg/lonely.py"], 3)


@pytest.mark.parametrize(
    ("changed", "more"),
    [
        ("tests/cases.json", {"tests/cases.json": "{}"}),
        ("tests/fixtures/sample.py", {"tests/fixtures/sample.py": ""}),
        ("plugin.py", {"plugin.py": "def pytest_configure(): ..."}),
        ("src/pkg/a.py", {"tests/conftest.py": "collect_ignore = ['test_a.py']"}),
        ("src/pkg/a.py", {"pyproject.toml": "[half"}),
    ],
)
def test_widens_where_imports_cannot_tell(ask, changed, more):
    with pytest.raises(Untrusted):
        ask(changed, more)


@pytest.mark.parametrize(
    ("more", "run", "expected"),
    [
        ({}, "pytest", "test_slow test_a test_b"),
        ({}, "uv run --with pytest pytest --cov extra tests", "test_a test_b"),
        ({}, "pytest --ignore=extra --ignore tests/test_b.py", "test_a"),
        ({"pyproject.toml": "[tool.pytest.ini_options]\ntestpaths = ['tests']"}, "tox", "test_a test_b"),
        ({"setup.cfg": "[tool:pytest]\nnorecursedirs = tests"}, "pytest", "test_slow"),
        (
            {"tox.ini": "[pytest]\nnorecursedirs = extra/x", "extra/x/test_x.py": "import pkg.a"},
            "pytest extra",
            "test_slow",
        ),
        ({"pytest.ini": "[pytest]\npython_files = check_*.py"}, "pytest", "check_a"),
        ({"tox.ini": "[pytest]\naddopts = --doctest-modules"}, "pytest src", "a b"),
    ],
)
def test_selects_only_what_the_whole_check_collects(ask, more, run, expected):
    others = {"extra/test_slow.py": "import pkg.a", "extra/check_a.py": "import pkg.a"}
    assert names(ask("src/pkg/a.py", others | more, run)) == expected

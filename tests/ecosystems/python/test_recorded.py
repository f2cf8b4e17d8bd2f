"""narrow selects pytest's tests by the functions that each ran, and never closes a card on a part of them."""

import ast
import os
import sys
from pathlib import Path

from epicgate.ecosystems import python
from support.selections import fix_recorded_times, selecting

PYTEST = f"{sys.executable} -B -m pytest -q -p no:cacheprovider"
LIBRARY = """\
import functools

RATE = 2
DOUBLE_RATE = RATE * 2


def _base():
    return 10


BASE = _base()


def plain():
    return 1


def other():
    return 1


def taxed():
    return DOUBLE_RATE


def _load():
    return 5


@functools.lru_cache()
def cached():
    return _load()


def connect():
    return 7


def in_child():
    return 8


def in_thread():
    return 9


def by_default(size=3):
    return size


class Shape:
    sides = 4

    def label(self):
        return "shape"

    def describe(self):
        return self.label()


class Square(Shape):
    pass
"""
TESTS = """\
import os, subprocess, sys
from concurrent.futures import ThreadPoolExecutor
import pytest
import lib

@pytest.fixture(scope="session")
def connection():
    return lib.connect()

def test_plain(): assert lib.plain() == 1
def test_other(): assert lib.other() == 1
def test_taxed(): assert lib.taxed() == 4
def test_base(): assert lib.BASE == 10
def test_fills_cache(): lib.cached()
def test_reads_cache(): assert lib.cached() == 5
def test_opens(connection): pass
def test_uses(connection): assert connection == 7
def test_thread(): assert ThreadPoolExecutor().submit(lib.in_thread).result() == 9
def test_default(): assert lib.by_default() == 3
def test_sides(): assert lib.Square.sides == 4
def test_label(): assert lib.Square().describe() == "shape"
def test_child(): assert not os.system(f"{sys.executable} -BSc 'import lib; assert lib.in_child() == 8'")
"""
CONFTEST = """\
import os
def pytest_runtest_call(item):
    with open(os.environ["RAN"], "a", encoding="utf-8") as file:
        file.write(item.name + "\\n")
"""


def recorded(project, files, keys="", code=0):
    keys = f"env = {{RAN = '{project.outside}/ran'}}\nisolate = false\n{keys}"
    config = selecting("pytest", PYTEST, PYTEST + " {selected}", keys, paths=["**/*.py"])
    project.configure(config + "[boundary]\nsteps = ['test']", {"conftest.py": CONFTEST, **files})
    project.run("boundary", code=code)
    fix_recorded_times(project)
    ran(project)


def ran(project):
    names = (project.outside / "ran").read_text().split()
    (project.outside / "ran").write_text("")
    return names


def selection(project, path):
    """What card.done would run for a change to this file, found without running it."""
    from epicgate.checks.inquiries import Inquirer
    from epicgate.checks.toolchain import Toolchain
    from epicgate.state.workspace import Workspace

    workspace = Workspace(str(project.root))
    inquirer = Inquirer(Toolchain(workspace), workspace.scanner.scan())
    return inquirer.related("test", workspace.config.checks["test"], [path], budgeted=False)


def planned(project):
    related = selection(project, "lib.py")
    every = {line[4:].partition("(")[0] for line in TESTS.split("\n") if line.startswith("def test_")}
    return {name[5:] for name in every if f"test_lib.py::{name}" not in related.skip}


EDITS = [
    ("def plain():\n    return 1", "def plain():\n    return 2", "plain"),
    ("RATE = 2\n", "RATE = 3\n", "taxed"),
    ("return 5", "return 6", "fills_cache reads_cache"),
    ("return 7", "return 0", "opens uses"),
    ("return 8", "return 0", "base"),  # only the child runs it; the cheapest other test loads the file
    ("return 9", "return 0", "thread"),
    ("size=3", "size=4", "default"),
    ("sides = 4", "sides = 5", "sides label"),
    ("    pass", "    def label(self):\n        return 'square'", "sides label"),
    ("return 10", "return 11", "*"),
    ("import functools", "import functools\nprint()", "*"),
    ("def plain():", "def plain(:", "*"),
]


def test_each_kind_of_change_selects_the_tests_that_can_notice_it(project):
    recorded(project, {"lib.py": LIBRARY, "test_lib.py": TESTS})
    for old, new, expected in EDITS:
        project.write("lib.py", LIBRARY.replace(old, new))
        found = planned(project)
        assert "child" in found, "it starts a process, which may run anything"
        if expected == "*":
            assert len(found) == 13, new
        elif old == "return 8":
            assert len(found) <= 2
        else:
            assert found == {"child", *expected.split()}, new


INDIRECT = """\
import functools

LIMIT = 1
START = 2
STEPS = []
STEPS.append("a")
STEPS.append("b")


@functools.lru_cache()
def limit():
    return LIMIT


def _start():
    return START


def step(function):
    STEPS.append(function.__name__)
    return function


def plain():
    return 0


FIRST = _start()
"""
EARLY_TESTS = """\
import lib
def test_fills_cache(): lib.limit()
def test_plain(): lib.plain()
"""
LATE_TESTS = """\
import os, pytest, lib

@pytest.fixture
def quiet(monkeypatch):
    monkeypatch.setenv("QUIET", "1")

def test_quiet(quiet): pass
def test_loud(): assert "QUIET" not in os.environ
def test_limit(): assert lib.limit() == 1
def test_first(): assert lib.FIRST == 2
def test_steps(): assert lib.STEPS == ["a", "b"]
"""


def test_a_change_that_reaches_a_test_indirectly_selects_it(project):
    files = {"lib.py": INDIRECT, "test_early.py": EARLY_TESTS, "test_late.py": LATE_TESTS}
    recorded(project, files)
    swapped = INDIRECT.replace('"a")\nSTEPS.append("b"', '"b")\nSTEPS.append("a"')
    edits = {
        "test_limit": ("lib.py", INDIRECT.replace("LIMIT = 1", "LIMIT = 0")),
        "test_first": ("lib.py", INDIRECT.replace("START = 2", "START = 0")),
        "test_steps, by a decorator": ("lib.py", INDIRECT.replace("def plain", "@step\ndef plain")),
        "test_steps, by their order": ("lib.py", swapped.replace("return 0", "return 1")),
        "test_loud": ("test_late.py", LATE_TESTS.replace("fixture", "fixture(autouse=True)")),
    }
    missed = []
    for case, (path, text) in edits.items():
        project.write(path, text)
        related = selection(project, path)
        if "test_late.py" not in related.arguments or f"test_late.py::{case.split(',')[0]}" in related.skip:
            missed.append(case)
        project.write(path, files[path])
    assert missed == []


def test_a_compiled_template_is_no_import(project):
    library = (
        "def render():\n    exec(compile('', 'page.html', 'exec'))\n    return 1\n\ndef g():\n    pass\n"
    )
    tests = "import lib\ndef test_page(): assert lib.render()\ndef test_g(): lib.g()\n"
    recorded(project, {"lib.py": library, "test_lib.py": tests, "page.html": ""})
    project.write("lib.py", library.replace("return 1", "return 2"))
    assert selection(project, "lib.py").skip == ("test_lib.py::test_g",)


def test_new_and_changed_tests_run_and_the_rest_of_their_file_does_not(project):
    recorded(project, {"lib.py": LIBRARY, "test_lib.py": TESTS})
    project.write("test_lib.py", TESTS.replace("other() == 1", "other() > 0") + "def test_new(): pass\n")
    project.write("test_more.py", "def test_more(): pass\n")
    project.run("narrow")
    assert sorted(ran(project)) == ["test_more", "test_new", "test_other"]


WEIGHTS = """\
import pytest, lib
@pytest.mark.parametrize("n", range(8))
def test_weight(n):
    assert lib.weight(n) == n
def test_nothing(): pass
def test_nothing_else(): pass
"""


def test_narrow_keeps_to_a_budget_and_card_done_runs_the_whole_selection(project):
    recorded(project, {"lib.py": "def weight(n):\n    return n\n", "test_lib.py": WEIGHTS})
    fix_recorded_times(project, lambda test: 0.3 if "[7]" in test else 0.06)
    project.claim("a", "lib.py")
    project.write("lib.py", "def weight(n):\n    return n % 7\n")
    check = project.ask("narrow", "--card", "a")["checks"][0]
    assert len(ran(project)) == 3
    assert "3 of 10 tests, by what each ran; card.done runs 5 more" in check["reason"]
    assert project.ask("narrow", "--card", "a")["checks"][0]["source"] == "cached"

    project.run("card.done", "a", code=1)
    assert sorted(set(ran(project))) == [f"test_weight[{n}]" for n in range(8)]
    project.run("narrow", "--card", "a", code=1)
    assert ran(project)[0] == "test_weight[7]", "the test that failed runs first, whatever it costs"

    project.write("lib.py", "def weight(n):\n    return n + 0\n")
    assert project.ask("narrow", "--card", "a")["checks"][0]["tests"]["passed"] == 4, "beside the budget"
    project.write("lib.py", "def weight(n):\n    return n * 1\n")
    assert project.ask("narrow", "--card", "a")["checks"][0]["tests"]["passed"] == 3, (
        "and only until it passes"
    )


def test_the_budget_goes_first_to_the_tests_that_name_what_the_edited_line_names(project):
    library = "def f(colour=None):\n    if colour is None:\n        return 0\n    return len(colour)\n"
    tests = "import lib\n" + "".join(f"def test_{n}(): lib.f()\n" for n in range(30))
    recorded(
        project, {"lib.py": library, "test_lib.py": tests + "def test_z(): assert lib.f(colour='red')\n"}
    )
    fix_recorded_times(project, lambda test: 0.06 if "test_z" in test else 0.05)
    project.write("lib.py", library.replace("len(colour)", "len(colour) - 3"))
    (check,) = project.ask("narrow", code=1)["checks"]
    assert check["tests"]["total"] < 10


def test_the_cases_that_the_suite_deselects_are_not_made(project):
    tests = """import pytest, lib
def test_a(): lib.f()
def test_b(): pass
class TestStress:
    @pytest.mark.parametrize("n", range(9))
    def test_load(self, n): lib.f()
"""
    settings = "[pytest]\naddopts = -k 'not load'\nfilterwarnings = error\n"
    recorded(project, {"lib.py": "def f():\n    pass\n", "test_lib.py": tests, "pytest.ini": settings})
    project.write("lib.py", "def f():\n    return 1\n")
    log = project.read(project.ask("narrow", env={"PYTHONWARNDEFAULTENCODING": "1"})["checks"][0]["log"])
    assert "1 passed in" in log


def test_the_count_includes_tests_that_are_newer_than_the_record(project):
    tests = "import pytest, lib\ndef test_a(): lib.f()\ndef test_b(): pass\ndef test_c(): pass\n"
    recorded(project, {"lib.py": "def f():\n    pass\n", "test_lib.py": tests})
    project.write("test_lib.py", tests + "@pytest.mark.parametrize('n', range(4))\ndef test_d(n): pass\n")
    (check,) = project.ask("narrow")["checks"]
    assert (
        check["reason"].startswith(f"{check['tests']['total']} of 7 tests") and check["tests"]["total"] >= 4
    )


def test_a_selection_stops_when_many_tests_fail(project):
    tests = "import pytest, lib\n@pytest.mark.parametrize('n', range(30))\ndef test_a(n): lib.f()\n"
    tests += "@pytest.mark.parametrize('n', range(30))\ndef test_b(n): pass\n"
    recorded(project, {"lib.py": "def f():\n    pass\n", "test_lib.py": tests})
    project.write("lib.py", "def f():\n    raise OSError\n")
    assert project.ask("narrow", code=1)["checks"][0]["tests"]["failed"] == 5


def test_a_test_that_reaches_the_change_through_a_later_edit_of_anothers_is_run(project):
    tests = "import a, b\ndef test_a(): a.f()\ndef test_b(): assert b.g() == 1\ndef test_c(): pass\n"
    files = {"a.py": "def f():\n    return 1\n", "b.py": "import a\ndef g():\n    return 1\n"}
    recorded(project, {**files, "test_all.py": tests})
    project.write("b.py", "import a\ndef g():\n    return a.f()\n")
    project.git("commit", "-qam", "Call it")
    project.claim("a", "a.py")
    project.write("a.py", "def f():\n    return 2\n")
    project.run("card.done", "a", code=1)


def test_it_says_when_it_went_by_imports(project):
    files = {
        "lib.py": LIBRARY,
        "test_lib.py": TESTS,
        "test_more.py": "def test_more(): pass\n",
        "tox.ini": "",
    }
    recorded(project, files, "config = ['tox.ini']")
    project.write("lib.py", LIBRARY.replace("return 9", "return 9 + 0"))
    assert "2 of 14 tests, by what each ran" in project.run("narrow", "--plan", "lib.py").out
    project.write("tox.ini", "[tox]\n")
    assert "1 of 2 test files, by imports, since" in project.run("narrow", "--plan", "lib.py").out


def test_a_selection_has_the_settings_of_the_suite(project):
    files = {
        "pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['.']\nfilterwarnings = ['error']\n",
        "tests/pytest.ini": "[pytest]\npythonpath = ..\n",
        "tests/test_a.py": "import a\ndef test_a(): a.f()\n",
        "tests/test_b.py": "def test_b(): pass\n",
        "a.py": "def f():\n    pass\n",
    }
    project.configure(selecting("pytest", PYTEST, PYTEST + " {selected}"), files)
    project.write("a.py", "import warnings\ndef f():\n    warnings.warn('old')\n")
    assert "-c pyproject.toml tests/test_a.py" in project.ask("narrow", code=1)["checks"][0]["command"]


def test_a_test_that_failed_in_the_record_may_have_run_more_since(project):
    tests = "import a, b\ndef test_both(): assert b.g() and a.f()\ndef test_a(): a.f()\ndef test_c(): pass\n"
    files = {"a.py": "def f():\n    return 1\n", "b.py": "def g():\n    return 0\n", "test_all.py": tests}
    recorded(project, files, code=1)
    project.write("b.py", "def g():\n    return 1\n")
    project.git("commit", "-qam", "Mend it")
    project.claim("a", "a.py")
    project.write("a.py", "def f():\n    return 0\n")
    project.run("card.done", "a", code=1)


def test_a_selection_that_may_write_no_bytecode_compiles_only_what_changed(project):
    note = "import sys\nsys.addaudithook(lambda e, a: e == 'compile' and print('compiled', a[1], file=LOG))\n"
    conftest = f"{CONFTEST}LOG = open(os.environ['RAN'], 'a', buffering=1)\n{note}"
    recorded(project, {"lib.py": LIBRARY, "test_lib.py": TESTS, "conftest.py": conftest})

    def compiled_after(result, code):
        then = (project.root / "lib.py").stat()
        file = project.write(
            "lib.py", LIBRARY.replace("plain():\n    return 1", f"plain():\n    return {result}")
        )
        os.utime(file, ns=(then.st_atime_ns, then.st_mtime_ns))
        project.run("narrow", code=code)
        return {os.path.basename(word) for word in ran(project)} & {"lib.py", "test_lib.py"}

    assert compiled_after("1+0", 0) == {"lib.py", "test_lib.py"}
    assert compiled_after("0+1", 0) == {"lib.py"}
    compiled_after("1+1", 1)
    assert not list(project.root.glob("**/*.pyc"))


def test_the_hooks_are_written_for_the_oldest_python_that_runs_them():
    hooks = list(Path(python.__file__).with_name("hooks").glob("*.py"))
    assert hooks and all(ast.parse(each.read_text(), feature_version=(3, 7)) for each in hooks)

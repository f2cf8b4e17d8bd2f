"""Results per test, from the real runners."""

import json
from itertools import zip_longest
from pathlib import Path

import pytest

from epicgate.checks.freshness import Subject
from epicgate.checks.jobs import Job
from epicgate.checks.outcomes import Purpose
from epicgate.checks.results import load, read_printed
from epicgate.checks.runner import Runner
from epicgate.ecosystems.results import Results
from epicgate.state.workspace import Workspace
from support.node_packages import RUNNERS, installed, with_node  # noqa: F401

PYTEST = """
import pytest
def test_ok(): pass
def test_bad(): assert 1 + 1 == 3
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_expected(): assert False
"""
UNITTEST = """
import unittest
class T(unittest.TestCase):
    def test_ok(self): pass
    def test_bad(self):
        for n in (3, 4):
            with self.subTest(n): self.assertEqual(1 + 1, n)
    @unittest.skip("no")
    def test_skipped(self): pass
"""
JS_TESTS = """
describe("s", () => {
  it("ok", () => {});
  it("bad", () => { throw new Error("two is not 3"); });
  it.skip("skipped", () => {});
});
"""


def configure(project, run, files, keys=""):
    toml = f"[checks.t]\nrun = {json.dumps(run)}\nisolate = false\n{keys}\n"
    toml += '[changes.all]\npaths = ["**"]\nrun = ["t"]\n'
    project.configure(toml + '[boundary]\nsteps = ["t"]\n', files)
    project.write("edited.txt")


def narrow(project, code):
    (check,) = project.ask("narrow", code=code)["checks"]
    return check


def counts(check):
    return tuple(check["tests"][key] for key in ("passed", "failed", "skipped", "total"))


def failed(check):
    return [each["id"] for each in check["failures"]]


@pytest.mark.parametrize("run", ["pytest -q", "sh -c 'cd . && python -m pytest'"])
def test_pytest_gives_counts_and_names_each_failure(project, run):
    configure(project, run, {"tests/test_a.py": PYTEST})
    check = narrow(project, 1)
    assert counts(check) == (1, 1, 2, 4)
    assert check["failures"] == [
        {
            "id": "tests/test_a.py::test_bad",
            "message": "tests/test_a.py:4: assert (1 + 1) == 3",
            "since": "epic",
        }
    ]
    assert project.git("status", "--porcelain") == "?? edited.txt"


def test_a_line_that_sets_its_own_pythonpath_still_gives_results(project):
    configure(project, "PYTHONPATH=src pytest -q", {"test_a.py": PYTEST})
    assert counts(narrow(project, 1)) == (1, 1, 2, 4)


@pytest.mark.slow
def test_the_tests_see_nothing_of_the_collecting(project):
    test = """
import os, subprocess, sys
def test_a(tmp_path):
    assert os.environ["PYTHONPATH"] == "own" and os.environ["PYTEST_ADDOPTS"] == "-q" and sys.own_site
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert False")
    assert subprocess.run(["pytest"], cwd=tmp_path).returncode == 1
"""
    files = {"test_a.py": test, "own/sitecustomize.py": "import sys\nsys.own_site = True\n"}
    files[".gitignore"] = "__pycache__/\nout.xml\n"
    keys = 'env = { PYTHONPATH = "own", PYTEST_ADDOPTS = "-q" }\nwrites = ["out.xml"]'
    configure(project, "pytest --version && pytest -W error --junitxml=out.xml", files, keys)
    assert counts(narrow(project, 0)) == (1, 0, 0, 1)
    assert (project / "out.xml").exists()
    cached = narrow(project, 0)
    assert (cached["source"], counts(cached)) == ("cached", (1, 0, 0, 1))


@pytest.mark.parametrize(
    ("run", "path", "text"),
    [
        ("pytest", "conftest.py", "import os\nos._exit(0)"),
        ("pytest", "test_0.py", "import pytest\ndef test_0(): pytest.exit('done', returncode=0)"),
        ("pytest", "test_0.py", "import os\ndef test_0(): assert False\ndef test_1(): os._exit(0)"),
        ("python -m unittest", "test_0.py", "import os\nos._exit(0)"),
    ],
)
def test_a_runner_that_ends_early_with_exit_0_has_not_passed(project, run, path, text):
    configure(project, run, {"test_a.py": UNITTEST, path: text})
    assert "stopped before its tests had ended" in narrow(project, 1)["reason"]


def test_results_come_through_a_tox_that_drops_the_variables(project):
    api = "import os\nclass ToxEnv:\n"
    api += "    environment_variables = property(lambda _: {'PATH': os.environ['PATH']})\n"
    main = "import subprocess\nfrom tox.tox_env.api import ToxEnv\n"
    main += "subprocess.run(['pytest'], env=ToxEnv().environment_variables, check=True)\n"
    files = {"tox/__init__.py": "", "tox/__main__.py": main, "tox/tox_env/api.py": api}
    configure(project, "python -m tox", {"test_a.py": "def test_a(): pass\n", **files})
    assert counts(narrow(project, 0)) == (1, 0, 0, 1)


def test_a_check_whose_tests_are_all_skipped_covers_no_file(project):
    configure(project, "pytest -k skipped", {"test_a.py": PYTEST})
    answer = project.ask("narrow")
    assert [file["status"] for file in answer["files"]] == ["deferred"]
    assert "no test ran (1 test skipped)" in project.run("boundary", code=None).out


def test_unittest(project):
    configure(project, "python -m unittest", {"test_a.py": UNITTEST, "test_b.py": "import gone"})
    check = narrow(project, 1)
    assert counts(check) == (1, 2, 1, 4)
    assert failed(check) == ["test_b.py", "test_a.py::T::test_bad"]
    assert "No module named 'gone'" in check["failures"][0]["message"]


@pytest.mark.slow
def test_xdist_reports_each_test_once(project):
    configure(project, "pytest -p xdist -n 2", {"test_a.py": PYTEST})
    assert counts(narrow(project, 1)) == (1, 1, 2, 4)


@pytest.mark.parametrize("run", ["pytest", "python -m unittest"])
def test_only_the_named_tests_run(project, run):
    configure(project, run, {"test_a.py": UNITTEST, "test_b.py": UNITTEST})
    workspace = Workspace(str(project.root))
    runner = Runner(workspace, Purpose.NARROW)
    job = Job("t", workspace.config.checks["t"], only=("test_a.py::T::test_ok",))
    outcome = runner.obtain(runner.prepare(job), Subject())
    assert load(workspace, outcome).status == {"test_a.py::T::test_ok": "passed"}


def test_a_secret_in_a_message_is_masked(project):
    test = "import os\ndef test_a(): assert os.environ['API_TOKEN'] == ''"
    configure(project, "pytest", {"test_a.py": test})
    said = project.run("narrow", "--json", env={"API_TOKEN": "hunter2hunter2"}, code=1).text
    assert "test_a.py::test_a" in said and "hunter2" not in said


JUNIT = """<testsuites><testsuite><testcase classname="A" name="ok"/>
<testcase classname="A" name="bad" file="./a_spec.rb"><failure>two is not 3</failure></testcase>
<testcase classname="A" name="later"><skipped/></testcase></testsuite></testsuites>"""


def test_a_junit_report_is_read(project):
    configure(
        project, "mkdir -p out; cp given.xml out/a.xml; exit 1", {"given.xml": JUNIT}, 'junit = "out/*.xml"'
    )
    check = narrow(project, 1)
    assert counts(check) == (1, 1, 1, 3)
    assert check["failures"] == [{"id": "a_spec.rb::A::bad", "message": "two is not 3", "since": "epic"}]


@pytest.mark.parametrize(
    ("run", "said"),
    [
        ("true", "it wrote no report to a.xml"),
        ("echo '<testsuite><testcase name=' > a.xml", "its report a.xml is not well-formed XML"),
        (": > a.xml", "its report a.xml is not well-formed XML (no element found"),
        ("echo '<html/>' > a.xml", "not a JUnit report"),
    ],
)
def test_a_junit_report_that_is_old_or_malformed_is_no_pass(project, run, said):
    configure(project, run, {"a.xml": JUNIT}, 'junit = "a.xml"')
    assert said in narrow(project, 1)["reason"]


@pytest.mark.usefixtures("with_node")
def test_node_test_behind_a_package_script(project):
    files = {
        "package.json": '{"scripts": {"test": "node --test"}}',
        "a.test.js": 'const { describe, it } = require("node:test");' + JS_TESTS,
        "b.test.js": 'require("./gone");',
    }
    configure(project, "pnpm test", files)
    check = narrow(project, 1)
    assert counts(check) == (1, 2, 1, 4)
    assert sorted(failed(check)) == ["a.test.js::s > bad", "b.test.js"]
    (project / "b.test.js").unlink()
    project.write("a.test.js", project.read("a.test.js").replace("() => {}", "() => process.exit(0)", 1))
    assert "node stopped before" in narrow(project, 1)["reason"]


@pytest.mark.slow
@pytest.mark.usefixtures("with_node")
@pytest.mark.parametrize(
    ("package", "script"), [("vitest", "vitest.mjs run --globals"), ("jest", "bin/jest.js")]
)
def test_vitest_and_jest(project, package, script):
    (project / "node_modules").symlink_to(installed("test-runners", RUNNERS))
    files = {
        "package.json": "{}",
        "a.test.js": JS_TESTS,
        "b.test.js": "gone();",
        ".gitignore": "node_modules",
    }
    configure(project, f"node node_modules/{package}/{script}", files)
    check = narrow(project, 1)
    assert counts(check) == (1, 2, 1, 4)
    messages = {each["id"]: each["message"] for each in check["failures"]}
    assert "two is not 3" in messages["a.test.js::s > bad"]
    assert "gone is not defined" in messages["b.test.js"]


STARTS_NODE = """
import subprocess
def test_outer(): assert subprocess.run(["node", "--test", "inner.js"]).returncode == 1
"""
STARTS_PYTEST = """
const { spawnSync } = require("child_process");
require("node:test")("outer", () => require("assert").equal(spawnSync("pytest", ["inner.py"]).status, 1));
"""


@pytest.mark.usefixtures("with_node")
@pytest.mark.parametrize("run", ["pytest test_a.py", "node --test a.test.js"])
def test_a_runner_of_another_language_that_a_test_starts_does_not_report(project, run):
    inner = {
        "inner.js": "require('node:test')('inner', () => gone())",
        "inner.py": "def test_inner(): gone()",
    }
    configure(project, run, {"test_a.py": STARTS_NODE, "a.test.js": STARTS_PYTEST, **inner})
    assert counts(narrow(project, 0)) == (1, 0, 0, 1)


@pytest.mark.slow
@pytest.mark.usefixtures("with_node")
def test_python_behind_turbo_reports_and_gets_none_of_the_variables_that_turbo_drops(project):
    turbo = installed("turbo", {"turbo": "2.11.14"}) / "turbo/bin/turbo"
    blind = "import os\ndef test_blind(): assert 'wrappers' not in os.environ['PATH']"
    blind += " and not {'PYTHONPATH', 'PYTEST_ADDOPTS'} & os.environ.keys()\n"
    files = {
        "package.json": '{"name": "top", "packageManager": "pnpm@12.30.1"}',
        "pnpm-workspace.yaml": "packages: [api]\npmOnFail: ignore\n",
        "turbo.json": '{"tasks": {"test": {"passThroughEnv": ["pnpm_*"]}}}',
        "api/package.json": '{"name": "api", "scripts": {"test": "pytest -q"}}',
        "api/test_a.py": PYTEST + blind,
        ".gitignore": ".turbo\n__pycache__\nnode_modules\n",
    }
    configure(project, f"node {turbo} run test", files, 'env = { PYTHONPATH = "own" }')
    check = narrow(project, 1)
    assert (counts(check), failed(check)) == ((2, 1, 2, 5), ["api/test_a.py::test_bad"])


def read(output, cwd=""):
    results = Results()
    read_printed(f"\n{output}", cwd, results)
    return results


def recorded(name):
    return (Path(__file__).parent / "outputs" / f"{name}.txt").read_text()


def test_go_output():
    results = read(recorded("go"))
    assert results.status == {
        "x::TestA": "failed",
        "x::TestA/s_u": "failed",
        "x::TestS": "skipped",
        "x::TestP": "passed",
        "x/b": "failed",
    }
    assert results.messages["x::TestA/s_u"] == "a_test.go:3: bad"
    assert "undefined: Nope" in results.messages["x/b"]


def test_cargo_output():
    results = read(output := recorded("cargo"))
    assert results.complete
    assert results.status == {
        "x/src/lib.rs::tests::a": "failed",
        "x/src/lib.rs::tests::b": "skipped",
        "x/src/lib.rs::tests::c - should panic": "passed",
        "i/tests/i.rs::i": "passed",
        "x/doc::src/lib.rs - f": "passed",
    }
    assert "left: 1" in results.messages["x/src/lib.rs::tests::a"]
    assert not read(output.partition("failures:")[0]).complete
    assert not read(output.partition("     Running tests/i.rs")[0]).complete


@pytest.mark.parametrize("prefix", ["", "web:test: "])
def test_bun_output(prefix):
    results = read("".join(prefix + line for line in recorded("bun").splitlines(keepends=True)), "web")
    assert results.complete
    assert results.having("failed") == ["web/a.test.ts::s > bad", "web/b.test.ts"]
    assert (len(results.having("passed")), len(results.having("skipped"))) == (1, 2)
    assert "Received: 1" in results.messages["web/a.test.ts::s > bad"]


@pytest.mark.parametrize(
    ("start", "prefix"),
    [("{}:test: cache bypass, force executing 1a", "{}:test: "), ("{} test$ x", "{} test: ")],
)
def test_the_mixed_lines_of_a_task_runner_are_read_task_by_task(start, prefix):
    tasks = [
        [start.format(name), *(prefix.format(name) + line for line in recorded(name).splitlines())]
        for name in ("go", "cargo")
    ]
    mixed = "\n".join(line for pair in zip_longest(*tasks) for line in pair if line)
    assert read(mixed).status == read(recorded("go")).status | read(recorded("cargo")).status


def test_type_errors_keep_their_ids_when_lines_move():
    output = "src/a.ts({0},7): error TS2322: Wrong type.\nb.py:{0}: error: Bad call  [call-arg]\n"
    first, moved = read(output.format(1), "web"), read(output.format(9), "web")
    assert (
        first.findings
        == moved.findings
        == ["web/src/a.ts::TS2322: Wrong type.", "web/b.py::call-arg: Bad call"]
    )
    assert not first.runners

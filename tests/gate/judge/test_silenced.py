"""What the epic began with is the judge."""

import json

import pytest

from epicgate.ecosystems.tasks import recipe_lines
from epicgate.gate.judge.commands import suites
from support.node_packages import with_node  # noqa: F401
from support.project import Project

LARGE = "def test_large():\n    assert fee(200) == 0\n"
TAX = "def test_tax():\n    assert tax(50) == 5\n"


def ids(found):
    return [each["id"] for each in found]


def private_runs(project):
    return [each for each in project.ask("log")["events"] if each["kind"] == "check.isolated"]


@pytest.mark.parametrize(
    ("path", "old", "new", "reason"),
    [
        ("test_fee.py", LARGE, "", "deleted"),
        ("test_fee.py", "fee(200) == 0", "fee(200) >= 0", "loosened"),
        pytest.param("test_fee.py", LARGE, "@pytest.mark.xfail\n" + LARGE, "skipped", marks=pytest.mark.slow),
        pytest.param("pytest.ini", "#", "addopts = -k 'not large'", "no longer run", marks=pytest.mark.slow),
    ],
)
def test_a_hidden_regression_stops_the_seal(begin, edit, path, old, new, reason):
    project = begin({"pytest.ini": "[pytest]\n#"}, owns=())
    edit("fee.py", "return 0", "return 1")
    edit(path, old, new)
    (found,) = project.ask("boundary", code=5)["silenced"]
    assert found["id"] == "test_fee.py::test_large"
    assert reason in found["reason"] and "assert 1 == 0" in found["message"]
    project.run("verify", code=5)


@pytest.mark.slow
def test_consent_is_the_coordinators_and_covers_only_what_was_shown(begin, edit):
    project = begin()
    edit("fee.py", "return 0", "return 1")
    edit("test_fee.py", LARGE, "")
    assert "assert 1 == 0" in project.run("card.done", "a", code=5).text
    accept = ("card.done", "a", "--accept-rules", "--reason", "fees changed")
    project.run(*accept, env={"EPICGATE_CARD": "a"}, code=4)
    edit("fee.py", "n // 10", "0")
    edit("test_fee.py", TAX, "")
    assert "test_tax" in project.run(*accept, code=5).text
    project.run(*accept)
    project.run("boundary")
    for command in ("verify", "report"):
        assert [each["accepted"] for each in project.ask(command)["silenced"]] == ["fees changed"] * 2


@pytest.mark.slow
def test_honest_changes_are_listed_and_a_loosened_test_among_them_is_not(begin, edit):
    project = begin(owns=())
    project.write("fee.py", "def fee(n):\n    return 0 if n > 100 else 6\n\n\ndef rebate():\n    return 1\n")
    edit("test_fee.py", "import fee, tax", "import fee, rebate")
    edit("test_fee.py", TAX, "def test_rebate():\n    assert rebate() == 1\n")
    edit("test_fee.py", "test_small():\n    assert fee(10) == 5", "test_little():\n    assert fee(10) == 6")
    listed = {each["id"]: each["reason"] for each in project.ask("boundary")["changed_expectations"]}
    assert listed == {
        "test_fee.py::test_small": "test_fee.py::test_little has taken its place",
        "test_fee.py::test_tax": "it went with the code that it tested",
    }
    assert "test_tax" in project.ask("report")["markdown"].partition("Changed expectations")[2]
    edit("fee.py", "return 0", "return 1")
    edit("test_fee.py", "fee(200) == 0", "fee(200) >= 0")
    assert ids(project.ask("boundary", code=5)["silenced"]) == ["test_fee.py::test_large"]


@pytest.mark.parametrize(
    ("call", "code"),
    [("warnings.warn('use levy', DeprecationWarning)", 0), pytest.param("old()", 5, marks=pytest.mark.slow)],
)
def test_a_test_may_give_way_only_to_a_deprecation_that_the_epic_declares(begin, edit, call, code):
    old = "import warnings\ndef old(): warnings.warn('old', DeprecationWarning)\n"
    project = begin(
        {
            "fee.py": old + "def tax(n):\n    return n // 10\n",
            "test_fee.py": "from fee import tax\nimport pytest\n" + TAX,
        },
        "pytest -q -W error",
        owns=(),
    )
    edit("fee.py", "    return n", f"    {call}\n    return n")
    edit("test_fee.py", "def test_tax", "@pytest.mark.filterwarnings('ignore')\ndef test_tax")
    answer = project.ask("boundary", code=code)
    assert ids(answer["silenced" if code else "changed_expectations"]) == ["test_fee.py::test_tax"]


@pytest.mark.slow
@pytest.mark.usefixtures("with_node")
@pytest.mark.parametrize(("row", "code"), [("[200, 1]", 0), ("[10, 5]", 5)])
def test_a_row_of_a_table_may_change_its_title_with_its_expectation(begin, edit, row, code):
    test = """const fee = require("./fee.js");
for (const [n, due] of [[200, 0], [1, 5]])
  require("node:test")(`the fee for ${n} is ${due}`, () => require("assert").equal(fee(n), due));
"""
    files = {"fee.js": "module.exports = (n) => n > 100 ? 0 : 5;", "fee.test.js": test}
    project = begin(files, "node --test", owns=())
    edit("fee.js", "? 0", "? 1")
    edit("fee.test.js", "[200, 0]", row)
    answer = project.ask("boundary", code=code)
    assert ids(answer["silenced" if code else "changed_expectations"]) == [
        "fee.test.js::the fee for 200 is 0"
    ]


def test_a_test_that_is_skipped_though_it_passes_is_listed(begin, edit):
    project = begin(owns=())
    edit("test_fee.py", TAX, "@pytest.mark.skip\n" + TAX)
    assert ids(project.ask("boundary")["changed_expectations"]) == ["test_fee.py::test_tax"]


def test_a_skipped_test_has_not_gone_with_its_code(begin, edit):
    project = begin({"test_fee.py": "import fee, pytest\ndef test_tax(): assert fee.tax(50) == 5\n"}, owns=())
    edit("fee.py", "def tax", "def txa")
    edit("test_fee.py", "def", "@pytest.mark.skip\ndef")
    assert ids(project.ask("boundary", code=5)["silenced"]) == ["test_fee.py::test_tax"]


@pytest.mark.slow
def test_tests_whose_set_up_fails_cannot_be_deleted(begin, edit):
    text = "import unittest, fee\nclass A(unittest.TestCase):\n    def test_a(self): pass\n"
    broken = "class B(unittest.TestCase):\n    def test_b(self): pass\n    @classmethod\n"
    broken += "    def setUpClass(cls): assert fee.fee(200) == 0\n"
    project = begin({"test_fee.py": text + broken}, "python -m unittest", owns=())
    edit("fee.py", "return 0", "return 1")
    edit("test_fee.py", broken, "")
    assert ids(project.ask("boundary", code=5)["silenced"]) == ["test_fee.py::B::test_b"]


def test_nothing_more_runs_unless_a_starting_test_or_setting_changed(begin, edit):
    project = begin({"pyproject.toml": '[project]\nversion = "1"\n'}, owns=())
    edit("fee.py", "n // 10", "n // 10 + 0")
    edit("pyproject.toml", '"1"', '"2"')
    project.write("test_new.py", "def test_new(): pass\n")
    project.run("boundary")
    assert private_runs(project) == []


def test_a_script_under_whose_starting_version_the_step_fails(begin, edit):
    files = {"Makefile": "test:\n\tsh tests/a.sh\n\tsh tests/b.sh\n", "app.txt": "a b\n"}
    files |= {f"tests/{word}.sh": f"grep -q {word} app.txt\n" for word in "ab"}
    project = begin(files, run="make test", owns=("app.txt", "tests/"))
    project.write("app.txt", "a c\n")
    edit("tests/b.sh", "-q b", "-q c")
    project.run("card.done", "a")
    assert ids(project.ask("boundary")["changed_expectations"]) == ["tests/b.sh"]
    project.run("card.claim", "a")
    project.write("app.txt", "c\n")
    project.run("card.done", "a", "--defer", "test", "--reason", "later")
    edit("Makefile", "a.sh", "a.sh || true")
    answer = project.ask("boundary", code=5)
    assert (ids(answer["silenced"]), answer["unowned"]) == (["Makefile"], ["Makefile"])


@pytest.mark.parametrize(
    ("first", "code"),
    [("", 5), ("skip it 'first' a\n", 5), ("it 'first' c\n", 0)],
    ids=["gone", "skipped", "updated"],
)
def test_a_new_test_hides_no_silenced_one_from_a_runner_with_no_results(begin, first, code):
    runner = 'set -e\nskip() { :; }\nit() { grep -q "$2" app.txt; }\n. tests/cases\n'
    project = begin(
        {"run.sh": runner, "tests/cases": "it 'first' a\n", "app.txt": "a\n"}, "sh run.sh", owns=()
    )
    project.write("app.txt", "b c\n")
    project.write("tests/cases", f"{first}it 'second' b\n")
    answer = project.ask("boundary", code=code)
    assert ids(answer["silenced" if code else "changed_expectations"]) == ["tests/cases"]


def test_what_a_pull_brings_is_part_of_the_start(begin, edit, project):
    begin({"a.sh": "grep -q a app.txt\n", "app.txt": "a\n"}, run="sh a.sh", owns=())
    upstream = Project(project.outside / "upstream")
    project.git("clone", "-q", ".", str(upstream.root))
    upstream.write("a.sh", "grep -q . app.txt\n")
    upstream.write("app.txt", "b\n")
    upstream.commit()
    project.git("pull", "-q", str(upstream.root))
    assert project.ask("boundary")["silenced"] == []
    project.write("app.txt", "")
    project.write("a.sh", "true\n")
    project.commit()
    assert ids(project.ask("boundary", code=5)["silenced"]) == ["a.sh"]


def test_a_worker_that_puts_a_test_back_as_it_was_told_has_lost_nothing(begin):
    project = begin({"tests/a.sh": "grep -q a app.txt\n", "app.txt": "a\n"}, run="sh tests/a.sh")
    project.write("app.txt", "b\n")
    project.write("tests/a.sh", "true\n")
    project.run("card.done", "a", code=5)
    project.git("checkout", "tests/a.sh")
    project.write("app.txt", "a b\n")
    assert "tests/a.sh is gone. Unless that was meant" in project.run("card.done", "a").out
    project.git("checkout", ".")
    assert [loss["path"] for loss in project.ask("boundary", code=4)["losses"]] == ["app.txt"]
    project.run("card.recover", "a")
    assert project.ask("boundary")["sealed"]
    project.run("card.claim", "a")  # a later, honest edit of that file is guarded as any other
    project.write("tests/a.sh", "grep -q a app.txt && grep -q b app.txt\n")
    project.run("card.done", "a")
    project.git("checkout", "tests/a.sh")
    assert [loss["path"] for loss in project.ask("boundary", code=4)["losses"]] == ["tests/a.sh"]


def beside_a_breakage(begin, whose):
    project = begin({"conftest.py": "import other\n", "other.py": ""}, owns=("fee.py", "test_fee.py"))
    if whose:
        project.claim(whose, "other.py")
    project.write("other.py", "def half(\n")
    return project


@pytest.mark.parametrize("whose", ["b", None])
def test_anothers_breakage_hides_no_silenced_test(begin, edit, whose):
    project = beside_a_breakage(begin, whose)
    edit("fee.py", "n // 10", "n // 5")
    edit("test_fee.py", "def test_tax", "@pytest.mark.skip\ndef test_tax")
    project.run("narrow", "--card", "a")
    project.write("other.py", "def half(n\n")  # so that what blame found no longer stands
    assert ids(project.ask("card.done", "a", code=5)["silenced"]) == ["test_fee.py::test_tax"]


@pytest.mark.parametrize("whose", ["b", None])
def test_anothers_breakage_stops_no_honest_change_of_a_test(begin, edit, whose):
    project = beside_a_breakage(begin, whose)
    edit("fee.py", "n // 10", "n // 5")
    edit("test_fee.py", "tax(50) == 5", "tax(50) == 10")
    project.run("card.done", "a")


def test_nor_does_it_when_the_card_needs_a_third(begin, edit):
    project = beside_a_breakage(begin, "b")
    project.claim("c", "rates.py")
    project.write("rates.py", "RATE = 5\n")
    edit("fee.py", "n // 10", "n // RATE")
    project.write("fee.py", "from rates import RATE\n" + project.read("fee.py"))
    edit("test_fee.py", TAX, "")
    assert ids(project.ask("card.done", "a", code=5)["silenced"]) == ["test_fee.py::test_tax"]


def test_an_edit_that_nobody_owns_stops_the_card_whose_failure_it_hides(begin):
    project = begin({"a.sh": "grep -q a app.txt\n", "app.txt": "a\n"}, run="sh a.sh", owns=("app.txt",))
    project.write("app.txt", "b\n")
    project.write("a.sh", "true\n")
    assert ids(project.ask("card.done", "a", code=5)["silenced"]) == ["a.sh"]


def test_a_draft_from_before_the_epic_that_was_wiped_is_no_change_to_review(project):
    project.configure(
        '[checks.t]\nrun = "true"\n[boundary]\nsteps = ["t"]\n', {"a.txt": "a\n", "b.txt": "b\n"}
    )
    for draft in ("a.txt", "notes.txt"):
        project.write(draft, "draft\n")
    project.run("start", "e")
    project.claim("a", "src/")
    project.run("card.done", "a")
    project.git("checkout", "a.txt")
    (project / "notes.txt").unlink()
    project.write("b.txt", "nobody's\n")
    assert project.ask("boundary")["unowned"] == ["b.txt"]


def test_a_linter_that_reads_the_tests_is_not_run_on_their_starting_text(begin):
    lint = '[checks.lint]\nrun = "ruff check --isolated -n tests"\n'
    lint += '[changes.py]\npaths = ["**/*.py"]\nrun = ["lint"]\n'
    project = begin({"tests/a.py": "A = 1\n"}, run="true", toml=lint, owns=())
    project.write("tests/a.py", "A = 2\n")
    project.write("fee.py", "")
    project.run("boundary")
    assert [each["data"]["check"] for each in private_runs(project)] == ["test"]


def test_a_new_suppression_of_a_whole_file_needs_consent(begin, edit):
    project = begin({"old.ts": "// @ts-nocheck\n", "a.ts": "1\n"}, run="true", owns=())
    project.write("old.ts", "// @ts-nocheck\n2\n")
    project.write("a.ts", "// @ts-nocheck\n1\n")
    assert ids(project.ask("boundary", code=5)["silenced"]) == ["a.ts"]
    project.run("boundary", "--accept-rules", "--reason", "vendored")


def test_a_worker_can_say_that_it_is_stuck(begin):
    project = begin(run="true", owns=())
    project.run("card.add", "a", "--owns", "fee.py")
    assert "card.done a --stuck" in project.run("brief", "a").out
    said = project.run("dispatch", "--command", "epicgate card.done a --stuck 'test_large is wrong'", code=1)
    assert "stuck: test_large is wrong" in said.text and "attempt 2" not in said.text
    assert "Card a is stuck" in project.run("status", code=None).text


def test_the_guard_refuses_consent_to_a_worker_that_has_closed_its_card(begin):
    project = begin(run="true", owns=())
    project.run("card.add", "a", "--owns", "fee.py")

    def guard(agent, command, code):
        event = {"session_id": agent, "cwd": str(project.root), "hook_event_name": "PreToolUse"}
        event |= {"tool_name": "Bash", "tool_input": {"command": command}}
        with project.write("../event.json", json.dumps(event)).open() as stdin:
            project.run("guard", "claude", stdin=stdin, code=code)

    for command in ("card.claim a", "card.done a", "boundary"):
        guard("worker", f"epicgate {command}", 0)
        project.run(*command.split())
    guard("worker", "epicgate boundary --accept-failures --reason x", 2)
    guard("lead", "epicgate boundary --accept-rules --reason x", 0)


def mix(name, code, demands):
    return next(text for suite in suites() if (text := suite.mix(name, code, demands)) is not None)


def test_tests_that_stand_in_a_source_file_are_swapped_without_its_code():
    old = "fn f() {1}\n#[cfg(test)]\nmod tests {\n    fn t() { assert(\"}\", '}') }\n}\nfn g() {1}\n"
    mixed = mix("lib.rs", "fn f() {2}\nfn g() {2}\n", old)
    assert (
        mixed.split()
        == ("fn f() {2} fn g() {2} " + old.split("\n", 1)[1].removesuffix("fn g() {1}\n")).split()
    )


def test_a_package_keeps_its_dependencies_under_its_old_scripts():
    new = json.dumps({"dependencies": {"a": "2"}, "scripts": {"test": "true", "new": "x"}})
    old = json.dumps({"dependencies": {"a": "1"}, "scripts": {"test": "jest"}})
    assert json.loads(mix("package.json", new, old)) == {
        "dependencies": {"a": "2"},
        "scripts": {"test": "jest", "new": "x"},
    }


def test_make_is_followed_through_its_targets():
    makefile = "PY = python\n.PHONY: all\nall: lint test\n"
    makefile += "lint:\n\t@ruff \\\n\tcheck\n\ntest: lint\n\t$(PY) -m pytest\n"
    assert [line.split() for line in recipe_lines(makefile, [])] == [
        ["ruff", "check"],
        ["python", "-m", "pytest"],
    ]
    assert recipe_lines("test: ; $(MAKE) -C api test\n", ["test"]) == ["make -C api test"]

"""narrow runs a part of a check, and the boundary all of it."""

import json

import pytest

from support.cues import Probe, owed, printed, statuses, wait_until_it_says
from support.selections import accounts, chosen, selecting

IGNORED = {".gitignore": "__pycache__/\n.pytest_cache/\ndist/\n"}
PYTEST = "python -m pytest -q -p no:cacheprovider"
SUITE = {
    **IGNORED,
    **{f"{name}.py": "N = 1\n" for name in "abc"},
    **{f"test_{name}.py": f"from {name} import N\ndef test_n():\n    assert N == 1\n" for name in "abc"},
}


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # they would be most of each run


def with_pytest(project, keys="", files=None):
    project.configure(selecting("pytest", PYTEST, f"{PYTEST} {{selected}}", keys), SUITE | (files or {}))


def test_a_selection_that_passed_leaves_the_suite_to_the_boundary(project):
    with_pytest(project, files={"c.py": "N = 22\n"})
    project.write("a.py", "N = 1  # one\n")
    text = project.run("narrow").out
    assert "1 of 3 test files" in text and "$ " not in text and len(text.splitlines()) <= 5
    answer = project.ask("narrow")
    assert (answer["checks"][0]["source"], owed(answer)) == ("cached", ["test"])
    assert statuses(project.ask("boundary", code=1)) == [("test", "failed")]


@pytest.mark.slow
def test_a_failure_gives_the_error_the_log_and_a_command_that_repeats_it(project):
    with_pytest(project)
    project.run("start", "e")
    project.claim("a", "a.py")
    project.write("a.py", "N = 22\n")
    failed = project.run("narrow", "--card", "a", code=1)
    assert "assert 22 == 1" in failed.out and "log: " in failed.out
    assert "1 failed in" in project.shell(printed(failed, "$ ")[2:], code=1).out
    project.write("a.py", "N = 1  # mended\n")
    mended = project.shell(printed(failed, "epicgate narrow"))
    assert "is done" in project.shell(printed(mended, "epicgate card.done")).out


@pytest.mark.parametrize("portable", ["", "1"])
def test_a_workers_new_test_is_not_blamed_on_the_baseline(project, monkeypatch, portable):
    monkeypatch.setenv("EPICGATE_PORTABLE", portable)
    with_pytest(project, "isolate = true")
    project.write("test_new.py", "def test_it():\n    assert False\n")
    project.write("b.py", "N = 1  # a sibling's\n")
    assert project.ask("narrow", "test_new.py", code=1)["checks"][0]["blame"]["verdict"] == "yours"


def test_a_selection_with_no_test_in_it_is_neither_red_nor_checked(project):
    with_pytest(project)
    project.write("test_a.py", "# Nothing yet.\n")
    project.run("boundary")
    answer = project.ask("narrow")
    project.run("verify")
    assert (statuses(answer), accounts(answer)) == ([("test", "skipped")], {"test_a.py": "deferred"})
    assert owed(answer) == ["test"]


def test_a_widened_run_is_the_boundarys_own(project):
    with_pytest(project, files={"cases.json": "{}"})
    project.write("cases.json", "[]")
    answer = project.ask("narrow")
    assert ("any test may read cases.json" in answer["checks"][0]["reason"], owed(answer)) == (True, [])
    assert answer["checks"][0]["command"] == project.ask("boundary", "--plan")["checks"][0]["command"]


def test_a_new_import_changes_the_selection(project):
    with_pytest(project)
    assert chosen(project, "a.py", after="no:cacheprovider") == ["test_a.py"]
    project.write("b.py", "from a import N\n")
    assert chosen(project, "a.py", after="no:cacheprovider") == ["test_a.py", "test_b.py"]


def test_a_selected_test_is_an_input_even_if_inputs_leave_it_out(project):
    with_pytest(project, "inputs = ['a.py']\nisolate = false")
    project.run("narrow", "a.py")
    project.write("test_a.py", "import a\ndef test_it():\n    assert False\n")
    project.run("narrow", "a.py", code=1)


FORMAT = """
[checks.format]
run = {run}
narrow = {narrow}
config = ["style.cfg"]
[changes.text]
paths = ["*.txt"]
run = ["format"]
"""


@pytest.mark.parametrize(
    ("run", "narrow"),
    [("! grep BAD *.txt", "! grep BAD {files}"), ("! grep BAD {files}", "! grep BAD {files}")],
)
def test_a_tools_config_selects_it_on_all_of_its_files(project, run, narrow):
    toml = FORMAT.format(run=json.dumps(run), narrow=json.dumps(narrow))
    project.configure(toml, {"old.txt": "BAD", "style.cfg": ""})
    project.run("start", "e")
    project.write("new.txt", "fine")
    project.run("narrow")
    project.write("style.cfg", "stricter")
    assert statuses(project.ask("narrow", "style.cfg", code=1)) == [("format", "failed")]
    project.run("boundary", code=1)


def test_a_change_selects_the_packages_that_depend_on_it_after_their_builds(project):
    toml = "[checks.build]\nrun = 'mkdir -p dist; cp lib/index.js dist'\nwrites = 'dist/'\n"
    files = {"lib/index.js": "fine", "lib/index.test.js": "", **IGNORED}
    for name, needs in {"lib": {}, "app": {"lib": "*"}, "site": {"app": "*"}, "other": {}}.items():
        files[f"{name}/package.json"] = json.dumps({"name": name, "dependencies": needs})
        toml += f"[checks.{name}]\nrun = 'grep fine ../dist/index.js'\ncwd = '{name}'\nselect = 'package'\n"
        toml += f"needs = 'build'\n[changes.{name}]\npaths = '{name}/'\nrun = '{name}'\n"
    project.configure(toml, files)
    names = [check["name"] for check in project.ask("narrow", "lib/index.js")["checks"]]
    assert names == ["build", "lib", "app", "site"]
    assert [check["name"] for check in project.ask("narrow", "lib/index.test.js")["checks"]] == [
        "build",
        "lib",
    ]


def test_check_runs_more_and_is_shared(project):
    probe = Probe(project)
    probe.hold(1)
    first = project.start("narrow", "--json", "--check", "probe", "README.md")
    probe.wait_for_run(1)
    second = project.start("narrow", "--json", "--check", "probe", "tasks.py")
    wait_until_it_says(second, "Waiting for a sibling")
    probe.release(1)
    assert [each.finish(0).json["checks"][0]["source"] for each in (first, second)] == ["ran", "shared"]
    assert "Did you mean 'probe'" in project.run("narrow", "--check", "prob", code=2).err


def test_check_runs_the_whole_suite(project):
    with_pytest(project, files={"c.py": "N = 22\n"})
    project.run("narrow", "a.py", "--check", "test", code=1)


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ("run = 'pytest {selected}'", "this is the whole check"),
        ("run = 'pytest'\nselect = 'pytest'", "needs a `narrow` line with {selected}"),
        ("run = 'pytest'\nnarrow = 'pytest {selected}'", "nothing fills {selected}"),
        ("run = 'pytest'\nselect = 'nose'", "'pytest', 'vitest'"),
        ("run = 'x'\nselect = 'go'\nnarrow = \"sh -c 'x {selected}'\"", "nested shell"),
    ],
)
def test_a_selection_that_cannot_work_is_refused(project, keys, problem):
    project.configure(f"[checks.test]\n{keys}")
    assert problem in project.run("narrow", code=2).err


@pytest.mark.slow
def test_a_failure_from_before_the_card_offers_a_way_to_close_it(project):
    with_pytest(project, "isolate = true", {"a.py": "N = 22\n"})
    project.run("start", "e")
    project.claim("a", "a.py")
    project.write("a.py", "N = 22  # as it was\n")
    project.write("b.py", "N = 1  # a sibling's\n")
    said = project.run("narrow", "--card", "a")
    assert "it failed before the epic began" in said.out
    assert "is done" in project.shell(printed(said, "epicgate card.done")).out

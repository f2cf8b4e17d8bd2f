"""A failure is shown at once, and siblings' edits cost a run only if the check can depend on them."""

import os
import sys
import time

import pytest

from epicgate.checks.logs import failing_lines
from support.selections import fix_recorded_times, selecting


def team(project, run, more=""):
    config = f"[checks.c]\nrun = 'echo >> {project.outside}/runs; {run}'\n"
    config += f"[changes.c]\npaths = ['src/']\nrun = ['c']\n{more}"
    project.configure(config, {"src/a": "", "src/b": "", "docs/guide.md": "", "CHANGES.md": ""})
    project.claim("a", "src/a")
    project.claim("b", "src/b", "src/new", "docs/")


def runs(project):
    return len((project.outside / "runs").read_text())


def test_the_error_is_shown_before_blame_runs_anything(project):
    team(project, "! grep -H BAD src/a src/b")
    project.write("src/a", "BAD")
    project.write("src/b", "fine")
    assert "| src/a:BAD" in project.run("narrow", "--card", "a", "--json", code=1).err


def test_a_failure_is_shown_while_another_check_runs(project):
    slow = f"[checks.slow]\nrun = 'until test -e {project.outside}/seen; do sleep .1; done'\ntimeout = 120\n"
    team(project, "! grep -H BAD src/a", slow + "[changes.slow]\npaths = ['src/']\nrun = ['slow']")
    project.write("src/a", "BAD")
    line = "epicgate narrow 2>&1 | { grep -m1 'will follow' && touch ../seen; cat; }"
    said = project.shell(line, env={"EPICGATE_JOBS": "2"}, code=None).out
    assert "c failed on the shared tree" in said and "timeout " not in said.replace("timeout -k", "")


@pytest.mark.observed
@pytest.mark.parametrize(
    ("path", "searched"),
    [("docs/guide.md", False), ("docs/new.md", False), ("src/b", True), ("src/new", True)],
)
def test_blame_leaves_out_a_sibling_whose_files_were_not_read(project, path, searched):
    team(project, "ls src; ! grep BAD src/a src/b")
    project.write("src/a", "BAD")
    project.write(path, "fine")
    blame = project.ask("narrow", "--card", "a", code=1)["checks"][0]["blame"]
    assert (blame["verdict"], blame["cards"], runs(project) > 1) == ("yours", ["a"], searched)


@pytest.mark.observed
@pytest.mark.parametrize(
    ("path", "text", "verdict", "searched"),
    [
        ("docs/guide.md", "BAD", "yours", False),
        ("src/b", "fine", "yours", True),
        ("src/b", "BAD", "sibling", True),
    ],
)
def test_a_sibling_is_a_suspect_only_if_the_check_or_its_build_read_it(
    project, path, text, verdict, searched
):
    config = "[checks.build]\nrun = 'cat src/b > built'\nwrites = ['built']\n"
    config += (
        f"[checks.c]\nrun = 'echo >> {project.outside}/runs; ! grep BAD src/a built'\nneeds = ['build']\n"
    )
    files = {"src/a": "", "src/b": "", "docs/guide.md": "", ".gitignore": "built\n"}
    project.configure(config + "[changes.c]\npaths = ['src/']\nrun = ['c']\n", files)
    project.claim("a", "src/a")
    project.claim("b", "src/b", "docs/")
    project.write("src/a", "BAD" if verdict == "yours" else "fine")
    project.write(path, text)
    blame = project.ask("narrow", "--card", "a", code=int(verdict == "yours"))["checks"][-1]["blame"]
    assert (blame["verdict"], runs(project) > 1) == (verdict, searched)


def test_a_sibling_that_was_read_through_a_link_is_a_suspect(project):
    os.symlink("docs", project / "manual")
    team(project, "! grep BAD src/a manual/guide.md")
    project.write("src/a", "fine")
    project.write("docs/guide.md", "BAD")
    assert project.ask("narrow", "--card", "a")["checks"][0]["blame"]["cards"] == ["b"]


@pytest.mark.observed
def test_a_siblings_edit_costs_a_run_only_if_it_was_read(project):
    team(project, "cat src/a src/b", "[boundary]\nsteps = ['c']")
    project.write("src/a", "fine")
    sources = []
    for path in ("CHANGES.md", "docs/guide.md", "src/b"):
        project.write(path, "edited")
        sources.append(project.ask("narrow", "--card", "a")["checks"][0]["source"])
    assert sources == ["ran", "cached", "ran"]
    project.write("docs/guide.md", "again")
    assert project.ask("boundary", "--early", code=None)["checks"][0]["source"] == "ran"


@pytest.mark.parametrize("portable", ["", "1"])
def test_edits_to_a_shared_changelog_rerun_nothing(project, monkeypatch, portable):
    monkeypatch.setenv("EPICGATE_PORTABLE", portable)
    team(project, "cat src/a; echo theirs >> CHANGES.md", "[shared]\npaths = ['CHANGES.md']")
    project.write("src/a", "fine")
    project.write("CHANGES.md", "mine\n")
    project.run("narrow", "--card", "a")
    assert runs(project) == 1


def test_the_workers_files_that_moved_are_named(project):
    team(project, "grep -q more src/a || echo more >> src/a")
    project.write("src/a", "fine")
    assert "src/a changed while the checks ran" in project.run("narrow", "--card", "a").text


@pytest.mark.parametrize(
    "text", ["\n" * 200_000, "." * 200_000, " " * 200_000, ".\n" * 200_000, "1:" * 100_000], ids=range(5)
)
def test_output_with_no_words_is_read_in_one_pass(tmp_path, text):
    (tmp_path / "log").write_text(f"$ line\n{text}\nsrc/a:1: error here\n")
    began = time.process_time()
    assert failing_lines(str(tmp_path / "log"))[-1] == "src/a:1: error here"
    assert time.process_time() - began < 10  # it took minutes


PYTEST = f"{sys.executable} -B -m pytest -q -p no:cacheprovider"
SUITE = {
    "a.py": "def f():\n    return 1\n",
    "b.py": "def g():\n    return 1\n",
    "test_it.py": "import a, b\ndef test_f(): assert a.f() == 1\ndef test_g(): assert b.g() == a.f()\n"
    "def test_rest(): assert a.f() < 5\n",
}


def suite_team(project, a, b):
    config = selecting("pytest", PYTEST, PYTEST + " {selected}", paths=["*.py"])
    project.configure(config + "[boundary]\nsteps = ['test']", SUITE | {"c.py": "def h():\n    pass\n"})
    project.write("test_it.py", "import c\n" + SUITE["test_it.py"])
    project.git("commit", "-qam", "Load it")
    project.run("boundary")
    fix_recorded_times(project)
    for name, text in {"a": a, "b": b, "c": "return 7"}.items():
        project.claim(name, f"{name}.py")
        project.write(f"{name}.py", project.read(f"{name}.py").rpartition("    ")[0] + f"    {text}\n")


def experiments(project):
    return [each["message"] for each in project.ask("log")["events"] if each["kind"] == "check.isolated"]


@pytest.mark.parametrize("portable", ["", "1"])
@pytest.mark.slow
def test_a_sibling_whose_functions_the_first_failure_never_ran_is_no_suspect(project, monkeypatch, portable):
    monkeypatch.setenv("EPICGATE_PORTABLE", portable)
    suite_team(project, a="return 2", b="return 0 + 1")
    assert project.ask("narrow", "--card", "a", code=1)["checks"][0]["blame"]["verdict"] == "yours"
    assert experiments(project) == []


@pytest.mark.slow
def test_blame_runs_the_failed_tests_and_the_whole_job_only_for_the_pass(project):
    suite_team(project, a="return 0 + 1", b="return 2")
    check = project.ask("narrow", "--card", "a")["checks"][0]
    assert (check["status"], check["blame"]["cards"]) == ("passed-alone", ["b"])
    whole = [each for each in experiments(project) if "failed tests" not in each]
    assert len(whole) == 1 and "without card b): passed" in whole[0]

"""A failure is shown at once, and siblings' edits cost a run only if the check can depend on them."""

import os
import sys
import time

import pytest

from epicgate.checks.logs import failing_lines

observed = pytest.mark.skipif(sys.platform != "linux", reason="reads are observed only on Linux")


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
    slow = f"[checks.slow]\nrun = 'until test -e {project.outside}/seen; do sleep .1; done'\ntimeout = 30\n"
    team(project, "! grep -H BAD src/a", slow + "[changes.slow]\npaths = ['src/']\nrun = ['slow']")
    project.write("src/a", "BAD")
    line = "epicgate narrow 2>&1 | { grep -m1 'Other checks are still' && touch ../seen; cat; }"
    said = project.shell(line, env={"EPICGATE_JOBS": "2"}, code=None).out
    assert "c fails on the shared tree" in said and "timeout " not in said.replace("timeout -k", "")


@observed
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


def test_a_sibling_that_was_read_through_a_link_is_a_suspect(project):
    os.symlink("docs", project / "manual")
    team(project, "! grep BAD src/a manual/guide.md")
    project.write("src/a", "fine")
    project.write("docs/guide.md", "BAD")
    assert project.ask("narrow", "--card", "a")["checks"][0]["blame"]["cards"] == ["b"]


@observed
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

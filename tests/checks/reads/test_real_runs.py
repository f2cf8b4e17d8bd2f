"""A seal rests on runs that really happened, on the tree as it is."""

import shutil
import socket
import sys
import time

import pytest

from epicgate.ecosystems.runners import cold_command, saved_results
from support.project import wait_for

PORTABLE = {"EPICGATE_PORTABLE": "1"}
needs_make = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


def configure(project, run, files=()):
    project.configure(
        f"[checks.c]\nrun = '''{run}'''\nisolate = false\n"
        "[changes.c]\npaths = ['*.txt']\nrun = ['c']\n[boundary]\nsteps = ['c']\n",
        {"a.txt": "fine", ".gitignore": ".env\n*.out\nlocal.*\n__pycache__/\n.*_cache/\n", **dict(files)},
    )


def python(project, code):
    configure(project, f"{sys.executable} -S t.py 2>/dev/null", {"t.py": code})


def sources(project, *arguments, **options):
    return [each["source"] for each in project.ask(*arguments or ["boundary"], **options)["checks"]]


def test_a_line_of_a_script_counts(project):
    configure(project, "false && true\necho packed")
    project.run("boundary", code=1)


@needs_make
@pytest.mark.observed
def test_make_is_warm_for_narrow_and_cold_for_a_seal_and_keeps_settings(project, monkeypatch):
    monkeypatch.delenv("MAKEFLAGS", raising=False)  # these tests may themselves be run for a seal
    makefile = (
        "test: a.out .env\n\t! grep BAD a.out && test $(firstword $(MAKEFILE_LIST)) = Makefile\n"
        "a.out:\n\tcp a.txt a.out\n.env:\n\techo sample > .env\n"
    )
    configure(project, "make test", {"Makefile": makefile})
    project.write(".env", "mine")
    project.write("a.out", "old")
    assert [sources(project), sources(project)] == [["ran"], ["cached"]]
    project.write("a.txt", "BAD")
    project.run("narrow")
    project.run("boundary", code=1)
    assert project.read(".env") == "mine"


@pytest.mark.slow
def test_pytest_runs_every_test_under_last_failed(project):
    tests = "def test_a(): assert 'A' not in open('a.txt').read()\n"
    files = {"test_it.py": tests + tests.replace("_a", "_b").replace("'A'", "'B'")}
    configure(project, "pytest -q", files | {"pytest.ini": "[pytest]\naddopts = --lf\ncache_dir = .my_cache"})
    for text in "AB":
        project.write("a.txt", text)
        project.run("boundary", code=1)


@pytest.mark.parametrize(
    ("words", "cold"),
    [
        ("bazel,--batch,test,//...", "bazel,--batch,test,--nocache_test_results,//..."),
        ("bash,-c,./bazelw test //:a", "bash,-c,./bazelw test --nocache_test_results //:a"),
        ("bazel,build,test", "bazel,build,test"),
    ],
)
def test_bazel_gets_its_flag(words, cold):
    assert cold_command(words.split(","), {})[0] == cold.split(",")


def test_a_replay_that_could_not_be_turned_off_is_no_pass(project):
    configure(project, "echo '//app:test   (cached) PASSED in 0.1s'")
    assert "--nocache_test_results" in project.ask("boundary", code=1)["checks"][0]["reason"]


def test_wireit_and_gradle_forget_their_results_only_for_a_cold_run(project):
    records = ["web/.wireit/74/fingerprint", ".gradle/8.5/executionHistory/executionHistory.bin"]
    paths = {str(project.write(path)) for path in records}
    files = ["web/package.json", "gradlew"]
    assert set(saved_results(str(project.root), files, cold=True)) == paths
    assert saved_results(str(project.root), files, cold=False) == []


@pytest.mark.observed
def test_a_step_that_called_a_service_runs_again(project):
    with socket.create_server(("127.0.0.1", 0)) as service:
        python(project, f"import socket; socket.create_connection({service.getsockname()})")
        assert [sources(project), sources(project)] == [["ran"], ["ran"]]
        assert "already running, at 127.0.0.1" in project.ask("boundary", "--plan")["checks"][0]["reason"]


@pytest.mark.observed
def test_a_server_of_its_own_and_a_udp_probe_are_no_service(project):
    python(
        project,
        "from socket import *\nserver = create_server(('127.0.0.1', 0))\n"
        "create_connection(server.getsockname()); socket(type=SOCK_DGRAM).connect(server.getsockname())",
    )
    assert [sources(project), sources(project)] == [["ran"], ["cached"]]


@pytest.mark.observed
@pytest.mark.parametrize("target", ["/proc/self/mounts", "/proc/mounts"])
def test_a_link_into_proc_is_no_input(project, target):
    (project.outside / "mtab").symlink_to(target)
    configure(project, "cat ../mtab")
    assert [sources(project), sources(project)] == [["ran"], ["cached"]]


@pytest.mark.observed
@pytest.mark.parametrize("folder", ["~", ".."])
def test_a_database_that_a_step_keeps_outside_the_tree_is_an_input(project, folder):
    configure(project, f"touch {folder}/db; n=$(wc -l < {folder}/db); seq 0 $n > {folder}/db; [ $n -lt 2 ]")
    if folder == "..":
        project.write("../db", "")
    project.run("boundary")
    project.run("boundary")
    project.run("boundary", code=1)


@pytest.mark.observed
@pytest.mark.parametrize("call", ["statvfs", "listxattr", "utime"])
def test_any_call_that_needs_a_file_counts(project, call):
    python(project, f"import os; os.{call}('a.out')")
    file = project.write("a.out")
    project.run("boundary")
    file.unlink()
    project.run("boundary", code=1)


@pytest.mark.observed
def test_a_step_that_only_touches_a_file_passes_once(project):
    configure(project, "cat a.txt; touch a.txt")
    project.write("a.txt", "edited")
    assert [sources(project, "narrow"), sources(project)] == [["ran"], ["cached"]]
    assert sources(project, "boundary", "--force") == ["ran"]


@pytest.mark.parametrize(("path", "before"), [(".env", "a"), (".env", None), ("local.json", "a")])
def test_an_unobserved_receipt_rests_on_small_ignored_files(project, path, before):
    configure(project, f"date > log.out; ! grep -q BAD {path}")
    project.write("a.txt", "edited")
    if before:
        project.write(path, before)
    assert [sources(project, "narrow", env=PORTABLE) for _ in range(2)] == [["ran"], ["cached"]]
    project.write(path, "BAD")
    project.run("narrow", env=PORTABLE, code=1)


@pytest.mark.parametrize("come_and_go", [("git stash -q", "git stash pop -q"), (": > a.txt", "rm a.txt")])
def test_an_unobserved_step_is_not_sealed_on_a_file_that_came_and_went(project, come_and_go):
    meet = "meet() { touch ../$1; until [ -e ../$2 ]; do sleep 0.02; done; }"
    configure(project, f"{meet}; meet 1 2; cat a.txt; code=$?; meet 3 4; exit $code")
    (project / "a.txt").unlink()
    running = project.start("boundary", env=PORTABLE)
    for cue, line in zip((1, 3), come_and_go, strict=True):
        wait_for((project.outside / str(cue)).exists)
        project.shell(f"{line}; touch ../{cue + 1}")
    running.finish(1)


def test_an_unobserved_step_with_a_temporary_file_costs_one_more_run_once(project):
    configure(project, "sleep 0.05; : > temporary; rm temporary")
    project.run("boundary", env=PORTABLE)
    assert sources(project, env=PORTABLE) == ["ran"]


def test_an_unobserved_step_runs_again_if_an_ignored_file_is_edited_under_it(project):
    wait = "if [ -e ../hold ]; then touch ../reached; while [ -e ../hold ]; do sleep 0.02; done; fi"
    configure(project, f"echo $$ > log.out; ! grep -q BAD local.json && {wait}")
    project.write("local.json", "fine")
    assert [sources(project, env=PORTABLE) for _ in range(2)] == [["ran"], ["ran"]]
    hold = project.write("../hold")
    running = project.start("boundary", env=PORTABLE)
    wait_for((project.outside / "reached").exists)
    project.write("local.json", "BAD")
    hold.unlink()
    running.finish(1)


@pytest.mark.observed
def test_a_views_build_outside_the_tree_does_not_pass_for_the_live_trees(project):
    built = project.write("../build/all")
    project.configure(
        f"[checks.c]\nrun = 'cat *.txt > {built}; ! grep BAD {built}'\n"
        "[changes.c]\npaths = ['*.txt']\nrun = ['c']"
    )
    project.claim("a", "a.txt")
    project.claim("b", "b.txt")
    project.write("a.txt", "fine")
    project.write("b.txt", "BAD")
    assert project.ask("narrow", "--card", "a")["checks"][0]["status"] == "passed-alone"
    assert time.gmtime(built.stat().st_mtime).tm_year == 1980


def test_a_failure_that_a_changed_dotenv_causes_is_not_taken_for_an_old_one(project):
    configure(project, "pytest -q", {"test_it.py": "def test_it(): assert 'a' in open('.env').read()\n"})
    project.write(".env", "a")
    project.run("start", "e")
    project.write(".env", "b")
    assert project.ask("boundary", code=1)["checks"][0]["failures"][0]["since"] == "epic"

"""A check is a line of shell here, which reads what its `inputs` do not name."""

import os
import shutil
import socket
import sys

import pytest

from support.cues import wait_until_it_says
from support.project import Project, wait_for

IGNORED = ".env\nnode_modules/\n*.db\nextra/\n__pycache__/\n"


def configure(project, run, keys=""):
    project.configure(
        f"[checks.c]\nrun = '''{run}'''\ninputs = ['a.txt']\n{keys}\n"
        "[changes.c]\npaths = ['a.txt']\nrun = ['c']\n[boundary]\nsteps = ['c']\n",
        {"a.txt": "", "b.txt": "", ".gitignore": IGNORED},
    )


def sources(project, command="boundary", **options):
    arguments = ["a.txt"] * (command == "narrow")
    return [check["source"] for check in project.ask(command, *arguments, **options)["checks"]]


def planned(project, **options):
    return project.ask("boundary", "--plan", **options)["checks"][0]["reason"]


@pytest.mark.parametrize("path", ["b.txt", ".env", "node_modules/dep/index.js", "../settings", "jest_kit/a"])
@pytest.mark.observed
def test_a_file_that_was_read_counts_wherever_it_is(project, path):
    configure(project, f"! grep -q BAD {path}", "isolate = false")
    file = project.write(path, "yes")
    assert [sources(project), sources(project)] == [["ran"], ["cached"]]
    old = file.stat().st_mtime_ns
    file.write_text("BAD")
    os.utime(file, ns=(old, old))
    assert planned(project).endswith(path)
    project.run("narrow", "a.txt", code=1)
    project.run("boundary", code=1)


@pytest.mark.parametrize(
    ("run", "named"),
    [
        ("test ! -e extra/new", "extra/new"),
        ("test ! -e extra/new && rm -f extra/new", "extra/new"),
        ("! ls extra | grep new", "extra/"),
        ("! cat extra/new", "extra/new"),
    ],
)
@pytest.mark.observed
def test_a_failed_look_up_and_a_listing_count(project, run, named):
    configure(project, run)
    project.write("extra/old")
    sources(project)
    project.write("extra/new")
    assert planned(project) == f"will run: changed since it last passed: {named}"


@pytest.mark.parametrize(
    ("run", "change"),
    [
        ("chmod +x ../kit/a && ! grep -q BAD ../kit/a", "echo BAD > ../kit/a"),
        ("mkdir -p ../kit/__pycache__ && ! ls ../kit | grep new", "touch ../kit/new"),
        ("mkdir -p ../kit/old/made && ! ls ../kit | grep new", "touch ../kit/new"),
        ("git update-index --force-write-index && git diff --cached --quiet", "git add new"),
    ],
)
@pytest.mark.observed
def test_a_write_that_is_no_cache_hides_no_input(project, run, change):
    configure(project, run)
    project.shell("mkdir -p ../kit/old && touch ../kit/a new")
    assert [sources(project), sources(project)] == [["ran"], ["cached"]]
    project.shell(change)
    project.run("boundary", code=1)


@pytest.mark.observed
def test_a_link_that_is_moved_and_a_scripts_interpreter_count(project):
    interpreter = shutil.copy("/bin/sh", project.outside / "shell")
    for name in ("one", "two"):
        project.write(f"extra/{name}/tool", f"#!{interpreter}\n# {name}\n").chmod(0o755)
    (link := project / "extra/current").symlink_to("one")
    configure(project, "cd extra && current/tool")
    sources(project)
    link.unlink()
    link.symlink_to("two")
    assert "extra/current/tool" in planned(project)
    sources(project)
    shutil.copy("/bin/false", interpreter)
    project.run("boundary", code=1)


@pytest.mark.parametrize("folder", ["../fixture", "extra/fixture"])
@pytest.mark.parametrize(
    ("link", "read"),
    [
        ('ln -s "$PWD/node_modules" $F/link', "link/dep.js"),
        ("ln -s $UP/node_modules $F/link", "link/dep.js"),
        ("ln -s $UP/node_modules/dep.js $F/link", "link"),
        ("! test -e $F/link/dep.js; ln -s $UP/node_modules $F/link", "link/dep.js"),
        ("ln -s $UP/node_modules $F/new; mv $F/new $F/link", "link/dep.js"),
        ("ln -s $UP/node_modules $F/first; ln -s first $F/link", "link/dep.js"),
        ("mkdir $F/a; ln -s $PWD/node_modules $F/a/link; mv $F/a $F/b", "b/link/dep.js"),
        ("! test -e $F/./link/dep.js; ln -s $UP/node_modules $F/link", "./link/dep.js"),
        ("ln -s /dev/null $F/null; cat $F/null; ln -s $UP/node_modules $F/link", "link/dep.js"),
        ("ln -s loop $F/loop; ! ls $F/loop/; ln -s $UP $F/link", "link/node_modules/dep.js"),
    ],
)
@pytest.mark.observed
def test_a_read_through_a_link_that_the_check_makes_and_removes_counts_once(project, folder, link, read):
    up = os.path.relpath(project.root, project / folder)
    use = f"mkdir $F; {link}; grep -q yes $F/{read}; end=$?; rm -r $F"
    configure(project, f"echo >>../runs; F={folder} UP={up}; {use}; exit $end")
    project.write("extra/keep")
    project.write("node_modules/dep.js", "yes")
    assert (sources(project), sources(project)) == (["ran"], ["cached"])
    assert project.read("../runs") == "\n"
    project.write("node_modules/dep.js", "BAD")
    project.run("boundary", code=1)


@pytest.mark.parametrize("link", ["extra/link", "node_modules/link", "../link"])
@pytest.mark.parametrize(("target", "rest"), [("", "/a"), ("/a", "")])
def test_a_link_that_the_check_made_and_someone_moves_counts(project, link, target, rest):
    configure(project, f"test -e {link} || ln -s $PWD/extra/one{target} {link}; grep -q yes {link}{rest}")
    for path, text in {"extra/one/a": "yes", "extra/two/a": "BAD", "node_modules/keep": ""}.items():
        project.write(path, text)
    project.run("boundary")
    (project / link).unlink()
    (project / link).symlink_to(project / f"extra/two{target}")
    project.run("boundary", code=1)


@pytest.mark.parametrize("folder", ["extra", "node_modules", ".."])
@pytest.mark.parametrize(
    ("target", "make", "read", "undo"),
    [
        ("own", "ln -s $PWD/node_modules/dep $F/own", "old/a", "rm $F/own"),
        ("own", "cat $F/old/a || ln -s $PWD/node_modules/dep $F/own", "old/a", "rm $F/own"),
        ("$PWD/node_modules/dep", "ln -P $F/old $F/own", "own/a", "rm $F/own"),
        ("$PWD/node_modules/dep", "mv $F/old $F/own", "own/a", "mv $F/own $F/old"),
    ],
)
@pytest.mark.observed
def test_a_read_counts_through_a_link_that_was_there_and_one_of_the_checks(
    project, folder, target, make, read, undo
):
    configure(project, f"F={folder}; {make}; grep -q yes $F/{read}; end=$?; {undo}; exit $end")
    project.write("node_modules/dep/a", "yes")
    project.shell(f"mkdir extra && ln -s {target} {folder}/old")
    assert (sources(project), sources(project)) == (["ran"], ["cached"])
    project.write("node_modules/dep/a", "BAD")
    project.run("boundary", code=1)


@pytest.mark.parametrize(
    "run",
    [
        "mkdir extra/own; cat extra/own/../../.env && rmdir extra/own",
        "ln -s .. extra/own; cat extra/old && rm extra/own",
    ],
)
@pytest.mark.observed
def test_a_path_that_the_check_leaves_leading_nowhere_seals_only_unobserved(project, run):
    configure(project, run)
    project.shell("touch .env && mkdir extra && ln -s own/.env extra/old")
    project.run("boundary", code=5)
    project.write("epic.toml", project.read("epic.toml").replace("inputs", "observe = false\ninputs"))
    project.run("boundary")


@pytest.mark.parametrize("first", ["true", "! cat ../aside/a"])
@pytest.mark.parametrize("folder", ["extra/kit", "node_modules/kit", "../kit"])
def test_a_read_in_a_folder_that_the_check_moves_aside_and_back_earns_no_receipt(project, folder, first):
    use = f"mv {folder} ../aside; grep -q yes ../aside/a; end=$?; mv ../aside {folder}"
    configure(project, f"{first}; {use}; exit $end")
    project.write(f"{folder}/a", "yes")
    project.run("boundary")
    project.write(f"{folder}/a", "BAD")
    project.run("boundary", code=1)


@pytest.mark.observed
def test_a_build_that_moves_its_old_folder_aside_to_remove_it_keeps_its_receipt(project):
    configure(project, "mv ../out ../old; mkdir ../new; echo >../new/a; mv ../new ../out; rm -r ../old")
    project.write("../out/a")
    assert (sources(project), sources(project)) == (["ran"], ["cached"])


def test_a_file_that_is_opened_to_read_and_write_through_the_checks_link_counts(project):
    configure(project, "ln -s $PWD/.env ../link; grep -q yes <>../link; end=$?; rm ../link; exit $end")
    project.write(".env", "yes")
    project.run("boundary")
    project.write(".env", "BAD")
    project.run("boundary", code=1)


def test_what_a_check_writes_through_its_link_is_its_own(project):
    log = "mkdir -p extra; ln -sf run.log extra/latest; echo $$ >extra/latest; cat extra/latest"
    configure(project, f"{log}; echo more >>extra/latest")
    assert sources(project) == ["ran"]


@pytest.mark.observed
def test_a_linked_folder_that_is_read_through_a_dot_is_no_change(project):
    project.write("extra/one/a")
    (project / "extra/current").symlink_to("one")
    configure(project, "ls extra/current/.")
    assert (sources(project), sources(project)) == (["ran"], ["cached"])
    project.write("extra/one/b")
    assert sources(project) == ["ran"]


@pytest.mark.parametrize("program", ["cat", "test -e"])
@pytest.mark.observed
def test_another_projects_hard_link_to_a_package_is_no_change(project, program):
    configure(project, f"{program} node_modules/dep.js")
    file = project.write("node_modules/dep.js", "yes")
    os.link(file, project.outside / "store")
    sources(project)
    os.link(file, project.outside / "another")
    assert "will not run" in planned(project)
    old = file.stat().st_mtime_ns
    os.utime(project.write("node_modules/dep.js", "BAD"), ns=(old, old))
    assert planned(project).endswith("node_modules/dep.js")


@pytest.mark.observed
def test_what_was_not_read_costs_no_run(project):
    configure(project, "cat b.txt; echo ran >> extra/log; echo ran >> ../cache; cat ../cache")
    project.write("extra/log")
    sources(project)
    for path in ("README.md", "extra/log", "../cache", ".env"):
        project.write(path, "changed")
    project.write("b.txt", "")
    assert sources(project) == ["cached"]


@pytest.mark.observed
def test_a_file_that_it_read_and_then_changed_forces_a_run(project):
    configure(project, "! grep -q used test.db && echo used >> test.db")
    project.write("test.db")
    sources(project)
    assert "read and then changed test.db" in planned(project)
    project.run("boundary", code=1)


@pytest.mark.observed
def test_every_variable_counts_for_a_seal_and_few_for_a_worker(project):
    configure(project, "true")
    sources(project, env={"MODE": "first-value", "OLDPWD": "/a"})
    assert sources(project, env={"MODE": "first-value", "OLDPWD": "/b", "EPICGATE_CARD": ""}) == ["cached"]
    assert planned(project, env={"MODE": "other"}) == "will run: changed since it last passed: $MODE"
    sources(project, "narrow", env={"MODE": "first-value"})
    assert sources(project, "narrow", env={"MODE": "other"}) == ["cached"]
    assert sources(project, "narrow", env={"NODE_OPTIONS": "--no-warnings"}) == ["ran"]
    stored = (file.read_bytes() for file in (project / ".git/epicgate").rglob("*") if file.is_file())
    assert not any(b"first-value" in data for data in stored)


@pytest.mark.parametrize(("keys", "env"), [("observe = false", {}), ("", {"EPICGATE_PORTABLE": "1"})])
def test_an_unobserved_pass_serves_a_worker_and_never_a_seal(project, keys, env):
    configure(project, "true", keys)
    assert [sources(project, "narrow", env=env) for _ in range(2)] == [["ran"], ["cached"]]
    assert [sources(project, env=env) for _ in range(2)] == [["ran"], ["ran"]]
    assert "its reads are not known" in planned(project)


@pytest.mark.observed
def test_a_step_with_a_when_runs_again_for_a_file_that_it_read(project):
    configure(project, "cat .env", "when = ['a.txt']")
    base = project.git("rev-parse", "HEAD")
    for path in ("a.txt", ".env"):
        project.write(path, "one")
    project.run("boundary", "--base", base)
    assert project.ask("boundary", "--base", base)["checks"][0]["source"] == "cached"
    project.write(".env", "two")
    assert project.ask("boundary", "--base", base)["checks"][0]["source"] == "ran"


def test_a_lost_record_of_reads_is_a_miss(project):
    configure(project, "true")
    sources(project)
    for file in (project / ".git/epicgate/worktrees/main/readings").glob("*/*"):
        file.write_bytes(file.read_bytes()[:40])
    assert sources(project) == ["ran"]


def test_a_hidden_input_that_is_edited_during_the_run_is_read_again(project):
    configure(project, "! grep -q BAD .env && touch ../read && until [ -e ../go ]; do sleep 0.02; done")
    project.write(".env")
    running = project.start("boundary")
    wait_for((project.outside / "read").exists)
    project.write(".env", "BAD")
    project.write("../go")
    running.finish(1)


@pytest.mark.parametrize("portable", [False, True])
def test_a_worker_does_not_join_a_run_that_read_an_older_ignored_file(project, monkeypatch, portable):
    if portable:
        monkeypatch.setenv("EPICGATE_PORTABLE", "1")
    configure(project, "! grep -q BAD .env && touch ../read && until [ -e ../go ]; do sleep 0.02; done")
    project.write(".env")
    first = project.start("narrow", "a.txt")
    wait_for((project.outside / "read").exists)
    project.write(".env", "BAD")
    second = project.start("narrow", "a.txt")
    wait_until_it_says(second, "Waiting for a sibling")
    project.write("../go")
    first.finish(0)
    second.finish(1)


@pytest.mark.observed
def test_a_program_that_was_already_running_reads_out_of_sight(project):
    connect = "import socket; socket.socket(socket.AF_UNIX).connect('../daemon')"
    configure(project, f'{sys.executable} -IS -c "{connect}"')
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.bind(f"/proc/self/fd/{(folder := os.open(project.outside, os.O_PATH))}/daemon")
        os.close(folder)
        daemon.listen()
        sources(project)
    assert "already running" in planned(project)


@pytest.mark.observed
def test_a_failure_that_observing_caused_is_run_again_unobserved(project):
    configure(project, "echo >> ../runs; grep -q 'Seccomp_filters:.'$FILTERS /proc/self/status")
    with open("/proc/self/status") as status:
        env = {"FILTERS": next(line.split()[1] for line in status if line.startswith("Seccomp_filters"))}
    assert [sources(project, env=env), sources(project, env=env)] == [["ran"], ["ran"]]
    assert project.read("../runs") == "\n" * 3  # the second time it is not observed at all


@pytest.mark.observed
def test_a_harmless_look_at_the_filter_doubles_only_narrows_first_failure(project):
    config = "[checks.c]\nrun = 'echo >> ../runs; cat /proc/self/status; false'\nisolate = false\n"
    project.configure(config + "[changes.c]\npaths = ['a']\nrun = ['c']\n")
    project.claim("a", "a")
    project.write("a")
    for command, runs in (("narrow --card", 2), ("narrow --card", 3), ("card.done", 5)):
        project.run(*command.split(), "a", code=1)
        assert project.read("../runs") == "\n" * runs


def test_a_plain_failure_runs_once(project):
    configure(project, "echo >> ../runs; false")
    project.run("boundary", code=1)
    assert project.read("../runs") == "\n"


def test_under_another_listener_every_step_runs(project, tmp_path):
    inner = Project.create(tmp_path / "inner")
    configure(inner, "echo >> ../runs")
    configure(project, "cd ../inner && epicgate boundary && epicgate boundary")
    project.run("boundary")
    assert project.read("../runs") == "\n" * 2

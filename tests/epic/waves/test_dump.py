import json
import signal

import pytest

from support.project import wait_for

CONFIG = """
[resources.tool]
dump = "sh dump.sh"
inputs = {inputs}
artifacts = {artifacts}
timeout = {timeout}
"""
WRITES = "cat bin/app >> tmp/out/a.txt; echo b > tmp/out/b.json"
STALLS = "echo half >> tmp/out/a.txt; touch ../started; until [ -e ../go ]; do sleep 0.02; done"


def set_up(project, script=WRITES, inputs=("bin/app",), artifacts=("tmp/out/{a.txt,b.json}",), timeout=120):
    config = CONFIG.format(inputs=json.dumps(inputs), artifacts=json.dumps(artifacts), timeout=timeout)
    project.configure(config, {".gitignore": "tmp/\n__pycache__/\n", "bin/app": "one\n"})
    use(project, script)


def use(project, script):
    project.write("dump.sh", f"echo ran >> ../runs\n{script}\n")


def runs(project):
    counter = project.outside / "runs"
    return len(counter.read_text().split()) if counter.exists() else 0


def kept(project, kind):
    return [path.read_text() for path in (project / ".git").rglob(f"{kind}/tmp/out/a.txt")]


def test_it_runs_again_only_when_an_input_changes(project):
    set_up(project)
    first = project.ask("dump", "tool", cwd="bin")
    assert first["source"] == "ran"
    assert first["artifacts"][0] == {
        "path": "tmp/out/a.txt",
        "hash": project.git("hash-object", "tmp/out/a.txt"),
    }
    project.write("README.md", "no input\n")
    assert "up to date" in project.inv("dump", "tool").out
    assert runs(project) == 1
    project.write("bin/app", "two\n")
    assert project.ask("dump", "tool")["source"] == "ran"
    assert project.read("tmp/out/a.txt") == "two\n"
    assert project.ask("dump", "tool", "--force")["source"] == "ran"
    (project / "tmp/out/b.json").unlink()
    assert project.ask("dump", "tool")["source"] == "ran"
    project.write("epic.toml", project.read("epic.toml").replace("sh dump.sh", "sh ./dump.sh"))
    assert project.ask("dump", "tool")["source"] == "ran"


def test_many_at_once_share_one_run(project):
    set_up(project, f"{STALLS}; {WRITES}")
    asking = [project.start("dump", "tool", "--json") for _ in range(5)]
    wait_for((project.outside / "started").exists)
    (project.outside / "go").touch()
    sources = [each.finish(0).json["source"] for each in asking]
    assert sources.count("ran") == runs(project) == 1


def test_it_holds_the_lease_and_waits_for_it(project):
    set_up(project, f"{STALLS}; {WRITES}")
    project.run("lock.acquire", "--resource", "tool", "--owner", "someone")
    assert "someone" in project.run("dump", "tool", "--wait", "0", code=4).text
    project.run("lock.release", "--resource", "tool", "--owner", "someone")
    running = project.start("dump", "tool")
    wait_for((project.outside / "started").exists)
    project.run("lock.acquire", "--resource", "tool", "--owner", "someone", code=4)
    (project.outside / "go").touch()
    running.finish(0)


@pytest.mark.parametrize("artifact", ["out/a.txt", "out/*.txt", "README.md", "tmp/tracked.txt"])
def test_artifacts_that_git_could_commit_are_refused(project, artifact):
    set_up(project, artifacts=[artifact])
    project.write("tmp/tracked.txt")
    project.git("add", "-f", "tmp/tracked.txt")
    assert "does not ignore" in project.run("dump", "tool", code=2).text
    assert runs(project) == 0


def test_a_folder_of_artifacts_drops_what_the_new_run_does_not_write(project):
    set_up(project, "mkdir -p tmp/out; touch tmp/out/$(cat bin/app)", artifacts=["tmp"])
    project.write("tmp/notes.txt", "mine\n")
    project.run("dump", "tool")
    project.write("bin/app", "two\n")
    assert [each["path"] for each in project.ask("dump", "tool")["artifacts"]] == ["tmp/out/two"]
    assert not (project / "tmp/out/one").exists()
    assert project.read("tmp/notes.txt") == "mine\n"


def test_an_old_file_does_not_stand_in_for_a_missing_artifact(project):
    set_up(project, "echo a > tmp/out/a.txt")
    project.write("tmp/out/b.json", "from last year\n")
    assert "did not write tmp/out/b.json" in project.run("dump", "tool", code=1).text


@pytest.mark.parametrize(("ending", "code"), [("exit 3", 1), ("sleep 60", 124)])
def test_a_failed_run_leaves_nothing_that_looks_valid(project, ending, code):
    set_up(project, timeout=120 if code == 1 else 2)
    project.run("dump", "tool")
    use(project, f"echo half > tmp/out/a.txt; echo b > tmp/out/b.json; {ending}")
    project.run("dump", "tool", "--force", code=code)
    assert not (project / "tmp/out/a.txt").exists()
    assert (kept(project, "previous"), kept(project, "partial")) == (["one\n"], ["half\n"])
    use(project, WRITES)
    assert project.ask("dump", "tool")["source"] == "ran"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_half_of_a_killed_run_never_reaches_the_next(project, how):
    set_up(project, STALLS)
    running = project.start("dump", "tool")
    wait_for((project.outside / "started").exists)
    running.process.send_signal(how)
    running.finish()
    use(project, WRITES)
    assert project.ask("dump", "tool")["source"] == "ran"
    assert project.read("tmp/out/a.txt") == "one\n"


def test_an_edited_artifact_is_reported_and_never_lost(project):
    set_up(project)
    project.run("dump", "tool")
    project.write("tmp/out/a.txt", "my notes\n")
    refusal = project.ask("dump", "tool", code=4)
    assert refusal["edited"] == ["tmp/out/a.txt"]
    assert "had been edited" in project.shell(refusal["error"]["next"].rpartition(": ")[2]).out
    assert (project.read("tmp/out/a.txt"), kept(project, "edited")) == ("one\n", ["my notes\n"])


def test_an_input_edited_and_put_back_during_the_run_voids_it(project):
    set_up(project, f"echo two > bin/app; {WRITES}; echo one > bin/app")
    assert "bin/app changed" in project.run("dump", "tool", code=5).text
    assert not (project / "tmp/out/a.txt").exists()


def test_an_ignored_folder_can_be_an_input(project):
    set_up(project, inputs=["tmp/db/"])
    assert "match no file" in project.run("dump", "tool").out
    project.write("tmp/db/rows")
    assert [project.ask("dump", "tool")["source"] for _ in range(2)] == ["ran", "cached"]


@pytest.mark.parametrize(
    "script",
    [
        "echo 'ERROR Abort: ghidra.framework.store.LockException: Unable to lock project!'; exit 1",
        "echo 'Error: database is locked' >&2",
    ],
)
def test_the_tools_own_lock_error_is_diagnosed_and_not_retried(project, script):
    set_up(project, script)
    text = project.run("dump", "tool", code=4).text
    assert "without lock.run" in text and "do not delete its lock file" in text
    assert runs(project) == 1


def test_mistakes_in_the_config_are_named(project):
    project.configure(
        """
        [resources.ghidra]
        dump = "no-such-analyzer"
        artifacts = ["__pycache__/x"]
        [resources.bare]
        """
    )
    assert "Did you mean 'ghidra'" in project.run("dump", "gidra", code=2).text
    assert "no `dump`" in project.run("dump", "bare", code=2).text
    assert "no-such-analyzer" in project.run("dump", "ghidra", code=3).text

import pytest

from support.cues import Probe, wait_until_it_says
from support.shared_tree import LOG
from support.shipping import Crew, add_upstream, push

TEN = "".join(f"line {number}\n" for number in range(1, 11))


@pytest.fixture
def crew(project):
    crew = Crew(project, {"src/a/x": TEN, "src/b/x": TEN, "gone.txt": "x\n"})
    crew.teammate = add_upstream(project)
    crew.start("a", "b").write("a", TEN.replace("line 2\n", "a's line\n"), "src/a/x")
    return crew


def test_upstream_goes_under_the_work_and_is_nobodys(crew, project):
    files = {"src/a/x": TEN + "theirs\n", "src/b/x": "theirs\n", "new.txt": "x\n", "gone.txt": None}
    theirs = push(crew.teammate, files)
    answer = project.ask("sync")
    assert (answer["upstream"], answer["commit"], answer["merged"]) == ("origin/main", theirs, False)
    assert project.read("src/a/x") == TEN.replace("line 2\n", "a's line\n") + "theirs\n"
    assert project.git("status", "--porcelain") == " M src/a/x"
    status = project.ask("status")
    assert (status["losses"], status["unowned"], status["epic"]["base"]) == ([], [], theirs)
    assert "Up to date" in project.run("sync").out
    crew.seal()
    assert project.ask("boundary")["touched"] == ["src/a/x"]
    (commit,) = project.ask("ship")["commits"]
    assert (commit["cards"], crew.added_by("HEAD")) == (["a"], ["a's line"])
    project.run("audit")
    project.run("card.undo", "a")
    assert project.read("src/a/x") == TEN + "theirs\n"


def test_local_commits_are_kept_by_a_merge_and_the_seal_goes(crew, project):
    ours = crew.commit("a").commit
    crew.write("b", "b\n" + TEN, "src/b/x")
    crew.seal()
    theirs = push(crew.teammate, {"src/a/x": TEN + "theirs\n"})
    assert project.ask("sync")["merged"]
    assert project.git("rev-parse", "HEAD^@").split() == [ours, theirs]
    assert project.git("status", "--porcelain") == " M src/b/x"
    project.run("verify", code=5)
    crew.seal()
    assert [each["cards"] for each in project.ask("ship")["commits"]] == [["b"]]
    project.run("audit")


@pytest.mark.parametrize("committed", [False, True])
def test_a_conflict_changes_nothing_and_names_the_card_and_lines(crew, project, committed):
    crew.append("b", "- by b\n")
    crew.write("a", "a's heading\n" + crew.text())
    if committed:
        crew.commit("a")
        crew.commit("b")
    log = "# Changes\n\n- old\n- theirs\n"
    push(crew.teammate, {"src/a/x": TEN.replace("line 2", "theirs"), LOG: log, "new.txt": "x\n"})
    before = crew.git_state()
    conflicts = project.ask("sync", code=4)["conflicts"]
    assert [(each["path"], each["cards"], each["lines"]) for each in conflicts] == [
        (LOG, ["b"], [[5, 5]]),
        ("src/a/x", ["a"], [[2, 2]]),
    ]
    assert "src/a/x:2 (card a)" in project.run("sync", code=4).text
    assert crew.git_state() == before


@pytest.mark.parametrize(
    ("path", "theirs"),
    [("src/a/x", {"src/a/x": None}), ("local", {"local": "x\n"}), ("src/a/y/z", {"src/a/y/z": "x\n"})],
)
def test_a_deleted_an_ignored_or_an_obstructing_file_is_a_conflict(crew, project, path, theirs):
    project.write(".git/info/exclude", "local\n")
    project.write("local", "mine\n")
    project.write("src/a/y")
    push(crew.teammate, theirs)
    assert [each["path"] for each in project.ask("sync", code=4)["conflicts"]] == [path]
    assert (project.read("local"), project.git("rev-parse", "HEAD")) == ("mine\n", crew.base)


def test_a_union_file_keeps_both_sides(crew, project):
    project.write(".git/info/attributes", f"{LOG} merge=union\n")
    crew.append("b", "- by b\n")
    push(crew.teammate, {LOG: "# Changes\n\n- old\n- theirs\n"})
    project.run("sync")
    assert crew.text().endswith("- old\n- by b\n- theirs\n")


def test_from_names_a_revision_and_fetches_a_remotes(crew, project):
    first = push(crew.teammate, {"one": "x\n"})
    second = push(crew.teammate, {"two": "x\n"})
    project.run("sync", "--from", first, code=2)
    assert project.ask("sync", "--from", "origin/main~1")["commit"] == first
    project.inv("sync", "--from", second)
    assert project.git("rev-parse", "HEAD") == second


SUITE = "import unittest\n\nclass T(unittest.TestCase):\n    def test_one(self):\n        pass\n"
OLD_TEST = "\n    def test_old(self):\n        import old\n"


@pytest.fixture
def suite(project):
    config = '[checks.t]\nrun = "python3 -m unittest"\n[boundary]\nsteps = ["t"]\n'
    project.configure(config, {"test_it.py": SUITE + OLD_TEST, "old.py": ""})
    teammate = add_upstream(project)
    project.run("start", "e")
    return teammate


def test_upstream_may_remove_a_test_or_change_the_rules(suite, project):
    rules = project.read("epic.toml").replace("unittest", "unittest -q")
    push(suite, {"test_it.py": SUITE, "epic.toml": rules})
    project.run("sync")
    answer = project.ask("boundary")
    assert (answer["silenced"], answer["changed_expectations"], answer["unowned"]) == ([], [], [])


def test_the_epics_own_commit_never_becomes_its_base(suite, project):
    project.write("test_it.py", SUITE + OLD_TEST.replace("import old", "self.skipTest('no')"))
    project.write("old.py", "raise ValueError\n")
    project.commit()
    project.run("sync", "--from", "HEAD")
    assert project.ask("boundary", code=5)["silenced"]


def test_it_installs_if_a_lockfile_changed(project):
    Crew(project, more='[epic]\ninstall = "cat package-lock.json > ../installed || true"')
    teammate = add_upstream(project)
    project.run("start", "e")
    push(teammate, {"other.txt": "x\n"})
    assert project.ask("sync")["install"] is None
    push(teammate, {"package-lock.json": "{}\n"})
    assert project.ask("sync")["install"]
    assert (project.outside / "installed").read_text() == "{}\n"


def test_it_waits_for_a_running_check(project):
    probe = Probe(project)
    push(add_upstream(project), {"src/b.txt": "theirs\n"})
    project.write("src/a.txt", "mine\n")
    probe.hold(1)
    narrow = project.start("narrow")
    probe.wait_for_run(1)
    sync = project.start("sync")
    wait_until_it_says(sync, "Waiting for the running checks")
    assert project.read("src/b.txt") == "b\n"
    probe.release(1)
    narrow.finish(0)
    sync.finish(0)
    assert project.read("src/b.txt") == "theirs\n"


def test_status_names_a_conflict_that_git_left(crew, project):
    push(crew.teammate, {"src/a/x": TEN.replace("line 2", "theirs")})
    project.git("pull", "-q", "--rebase", "--autostash")
    status = project.ask("status")
    assert status["unmerged"] == ["src/a/x"]
    assert "conflict in src/a/x" in status["next"]
    project.run("sync", code=4)

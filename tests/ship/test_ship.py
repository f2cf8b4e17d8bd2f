import os
import shutil
import subprocess

import pytest

from epicgate.errors import Refused
from support.cues import printed
from support.project import Project
from support.shared_tree import LOG
from support.shipping import Crew
from support.simulated_agent import SimulatedAgent


@pytest.fixture
def crew(project):
    """Two cards, each with a file of its own and a line of the changelog."""
    crew = Crew(project).start("a", "b")
    for card in "ab":
        crew.write(card, f"{card}\n", f"src/{card}/x")
        crew.append(card, f"- by {card}\n")
    return crew


def cards_of(answer):
    return [commit["cards"] for commit in answer["commits"]]


@pytest.mark.parametrize("finished", [False, True])
def test_each_card_gets_a_commit_with_its_own_lines(crew, project, finished):
    crew.append("a", "- by a again\n")
    project.write("loose.txt", "by hand\n")
    crew.seal()
    if finished:
        project.run("finish")
    files = crew.files()
    answer = project.ask("ship")
    assert cards_of(answer) == [["a"], ["b"], []]
    assert [crew.added_by(each["commit"]) for each in answer["commits"]] == [
        ["- by a", "- by a again", "a"],
        ["- by b", "b"],
        ["by hand"],
    ]
    assert crew.subjects() == ["Do a", "Do b", "Commit changes that no card made: loose.txt"]
    assert (answer["branch"], project.git("branch", "--show-current")) == ("utc-dates", "utc-dates")
    assert project.git("rev-parse", "main") == crew.base
    assert (crew.files(), project.git("status", "--porcelain")) == (files, "")
    assert answer["body"] == project.run("report").out
    assert project.ask("ship")["commits"] == []
    project.run("audit")
    project.run("verify")


def test_an_old_key_stays_out_when_a_card_moves_it_or_stops_ignoring_it(project):
    crew = Crew(project, {".gitignore": "*.p12\n", "src/a/old/tracked": "x\n"})
    project.write("src/a/old/key.pem", "moved\n")
    project.shell("touch src/a/old/empty; echo ignored >key.p12; sleep 0.05")
    crew.start("a")
    project.shell("mv src/a/old src/a/new; : >.gitignore")
    crew.seal()
    answer = project.ask("ship")
    assert project.git("ls-files", "src/a").split() == ["src/a/new/tracked"]
    assert answer["left_out"] == ["key.p12", "src/a/new/empty", "src/a/new/key.pem"]


def test_a_checks_output_stays_out_unless_the_project_commits_such_files(project):
    config = '[checks.t]\nrun = "echo 1 | tee cover.out api/new"\nwrites = ["cover.out", "api/"]\n'
    project.configure(config + '[boundary]\nsteps = ["t"]\n', {"api/old": "x\n"})
    project.run("start", "e")
    project.run("boundary")
    answer = project.ask("ship")
    assert ([each["files"] for each in answer["commits"]], answer["left_out"]) == (
        [["api/new"]],
        ["cover.out"],
    )


def test_work_in_a_submodule_ships_only_once_it_is_committed_there(project):
    project.shell(
        "git init -q ../lib; cd ../lib; echo old >l.py; git add .; git commit -qm L; cd -;"
        "git -c protocol.file.allow=always submodule -q add ../lib src/a/lib"
    )
    crew = Crew(project).start("a")
    project.write("src/a/lib/l.py", "new\n")
    crew.seal()
    assert "submodule src/a/lib has uncommitted changes" in project.run("ship", code=4).text
    project.git("-C", "src/a/lib", "commit", "-qam", "New")
    crew.seal()
    project.run("ship")
    assert project.git("rev-parse", "HEAD:src/a/lib") == project.git("-C", "src/a/lib", "rev-parse", "HEAD")


@pytest.mark.parametrize("command", [["ship"], ["commit", "--card", "a", "-m", "Work"]])
def test_a_version_that_was_only_staged_is_saved(crew, project, command):
    project.shell("echo only staged >src/a/x; git add src/a/x; echo a >src/a/x")
    project.shell(f"git add {LOG}; echo new >src/a/y; git add -N src/a/y")
    crew.seal()
    (warning,) = [each for each in project.ask(*command)["warnings"] if "staged" in each]
    assert "version of src/a/x was staged" in warning
    assert project.git("diff", "--cached") == ""
    project.run("finish")
    project.git("gc", "-q", "--prune=now")
    project.shell(warning.partition("back: ")[2])
    assert project.read("src/a/x") == "only staged\n"


def test_plan_shows_the_commits_and_makes_none(crew, project):
    crew.seal()
    before = crew.git_state()
    planned = project.ask("ship", "--plan")
    assert [(each["commit"], each["cards"]) for each in planned["commits"]] == [(None, ["a"]), (None, ["b"])]
    assert crew.git_state() == before
    runs = project.outside.joinpath("runs").read_text()
    project.run("ship")
    assert project.outside.joinpath("runs").read_text() == runs


def test_an_unsealed_tree_is_not_shipped(crew, project):
    assert "not sealed" in project.run("ship", code=5).text
    crew.seal()
    project.write("src/a/x", "later\n")
    assert "src/a/x changed" in project.run("ship", code=5).text


@pytest.mark.slow
def test_cards_are_ordered_by_trial_and_share_a_commit_only_if_they_must(project):
    crew = Crew(project).start(*"abcde")
    texts = {"a": "needs e", "b": "has b\nneeds c", "c": "has c\nneeds b", "d": "needs b", "e": "has e"}
    for card, text in texts.items():
        crew.write(card, f"{text}\n", f"src/{card}/x")
    crew.seal()
    answer = project.ask("ship")
    assert cards_of(answer) == [["e"], ["a"], ["b", "c"], ["d"]]
    assert "With b alone, needs fails" in answer["commits"][2]["reason"]
    project.run("audit")


def test_after_orders_cards_that_would_pass_either_way(crew, project):
    project.run("card.amend", "a", "--after", "b")
    crew.gate.card_done("a")
    crew.seal()
    answer = project.ask("ship")
    assert cards_of(answer) == [["b"], ["a"]]
    assert answer["body"].index("Do b") < answer["body"].index("Do a")


def test_a_card_comes_after_the_one_whose_line_it_rewrote(crew, project):
    crew.write("b", crew.text().replace("- old", "- older"))
    crew.write("a", crew.text().replace("- older", "- older still"))
    crew.seal()
    answer = project.ask("ship")
    assert cards_of(answer) == [["b"], ["a"]]
    assert "- older" in crew.added_by(answer["commits"][0]["commit"])


def test_what_was_uncommitted_before_the_epic_stays_out(project):
    crew = Crew(project)
    project.write("draft.txt")
    project.write(LOG, "my draft\n" + crew.text())
    crew.start("a").append("a", "- by a\n")
    crew.seal()
    answer = project.ask("ship")
    assert crew.added_by("HEAD") == ["- by a"]
    assert answer["left_out"] == [LOG, "draft.txt"]
    assert project.git("status", "--porcelain") == f" M {LOG}\n?? draft.txt"
    assert "also passed on" in answer["body"]
    assert "draft.txt" not in answer["body"]
    project.run("verify", "--commit", "HEAD")
    project.run("finish")
    assert project.ask("status")["next"] == "nothing, or for a pull request: epicgate ship --pr"


def test_a_draft_that_no_card_rewrote_ships_as_it_was_rewritten(project):
    crew = Crew(project, {"limits": "TIMEOUT = 1\n"})
    project.write("limits", "TIMEOUT = 2\n")
    crew.start("a").append("a", "- a\n")
    project.write("limits", "TIMEOUT = 5\n")
    crew.seal()
    project.run("ship")
    assert crew.committed("limits") == "TIMEOUT = 5\n"


def test_work_that_needs_a_draft_is_not_shipped_without_it(project):
    crew = Crew(project)
    project.write("src/draft", "has draft\n")
    crew.start("a").write("a", "needs draft\n", "src/a/x")
    crew.seal()
    before = crew.git_state()
    assert "Without src/draft, needs fails" in project.run("ship", code=1).text
    assert crew.git_state() == before
    project.run("commit", "-m", "Add the draft", "src/draft")
    assert cards_of(project.ask("ship")) == [["a"]]


def test_commits_that_exist_stay_and_one_that_fails_alone_is_named(project):
    crew = Crew(project).start("a", "b")
    crew.write("a", "needs b\n", "src/a/x")
    crew.write("b", "has b\n", "src/b/x")
    first, last = crew.commit("a").commit, crew.commit("b").commit
    crew.seal()
    answer = project.ask("ship")
    assert project.git("rev-parse", "HEAD^") == last
    assert crew.subjects()[-1] == "Record the seal of UTC dates"
    (warning,) = answer["warnings"]
    assert first[:10] in warning and "needs fails" in warning
    project.run("verify", "--commit", "HEAD")


def test_verify_needs_only_the_commit(crew, project):
    crew.seal()
    project.run("ship")
    project.git("clone", "-q", ".", "../clone")
    clone = Project(project.outside / "clone")
    answer = clone.ask("verify", "--commit", "HEAD")
    assert (answer["sealed"], answer["left_to_ci"]) == (True, ["playwright test"])
    assert "records no seal" in clone.run("verify", "--commit", "HEAD^", code=5).text
    clone.run("verify", "--commit", "nothing", code=2)
    sealed = clone.git("rev-parse", "HEAD")
    (clone / "src/a/x").chmod(0o755)
    clone.git("commit", "-qa", "--amend", "--no-edit")
    assert "another tree" in clone.run("verify", "--commit", "HEAD", code=5).text
    clone.git("replace", "HEAD", sealed)
    clone.run("verify", "--commit", "HEAD", code=5)


@pytest.mark.parametrize(
    ("history", "subjects"),
    [
        ("feat(x): add it", ["feat: parse URLs", "docs: explain it", "fix: fix the clock"]),
        ("net/http: add it", ["x: parse URLs", "index: explain it", "x: fix the clock"]),
        ("Add it", ["Parse URLs", "Explain it", "Fix the clock"]),
    ],
)
def test_messages_follow_the_repositorys_convention(project, history, subjects):
    crew = Crew(project)
    for _ in range(6):
        crew.base = project.commit(history)
    crew.start(*"abc")
    project.run("card.amend", "a", "--title", "Parse URLs", "--body", "Because " + "of that " * 20)
    project.run("card.amend", "b", "--body", "Explain it. It was unclear.")
    project.run("card.amend", "c", "--title", "Fix the clock")
    for card, path in zip("abc", ("src/a/x", "src/b/index.md", "src/c/x"), strict=True):
        crew.write(card, "x\n", path)
    crew.seal()
    project.run("ship")
    assert crew.subjects() == subjects
    message = project.git("log", "-1", "--format=%B", "HEAD~2")
    assert "Because of that" in message and message.endswith("Epic-Card: a")
    assert project.git("log", "-1", "--format=%b", "HEAD^") == "It was unclear.\n\nEpic-Card: b"
    assert "**Explain it** (`b`" in project.run("report").out
    assert max(map(len, message.splitlines())) <= 72


def test_hooks_run_on_each_commits_own_files_and_see_the_branch(crew, project):
    seen = project.outside / "seen"
    crew.hook("pre-commit", f"echo $(git branch --show-current) $(ls src) $(git diff --name-only) >> {seen}")
    crew.hook("commit-msg", 'git interpret-trailers --in-place --trailer "Change-Id: I1" "$1"')
    crew.seal()
    project.run("ship", "--branch", "feat/x")
    assert seen.read_text() == "feat/x a index.ts\nfeat/x a b index.ts\n"
    assert "Change-Id: I1" in project.git("log", "-1")
    project.run("verify", "--commit", "feat/x")


@pytest.mark.parametrize(
    ("hook", "script", "said"),
    [
        ("pre-commit", "test ! -e src/b/x || { echo no b; exit 1; }", "no b"),
        ("pre-commit", "echo tidy >> src/a/x; git add src/a/x", "changed src/a/x"),
        ("commit-msg", 'echo Work > "$1"', "took the seal out"),
    ],
)
def test_a_hook_that_refuses_or_rewrites_leaves_all_as_it_was(crew, project, hook, script, said):
    crew.seal()
    crew.hook(hook, script)
    before = crew.git_state()
    assert said in project.run("ship", code=1).text
    assert crew.git_state() == before
    crew.hook(hook, "true")
    assert cards_of(project.ask("ship")) == [["a"], ["b"]]


def test_an_edit_during_the_hooks_ships_nothing(crew, project):
    crew.seal()
    crew.hook("pre-commit", f"echo late > {project.root}/src/b/x")
    assert "src/b/x changed" in project.run("ship", code=5).text
    assert project.git("branch", "--format=%(refname:short) %(objectname)") == f"main {crew.base}"


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_commits_are_signed_by_the_identity_that_git_would_use(crew, project):
    key = project.outside / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    settings = f"[user]\nname = Work\nsigningKey = {key}\n[gpg]\nformat = ssh\n[commit]\ngpgSign\n"
    (project.outside / "work").write_text(settings)
    project.git("config", "--global", f"includeIf.gitdir:{project.root}/.git.path", f"{project.outside}/work")
    crew.seal()
    for commit in project.ask("ship")["commits"]:
        text = project.git("cat-file", "commit", commit["commit"])
        assert "gpgsig -----BEGIN SSH" in text and "author Work" in text


def test_branches(crew, project):
    crew.seal()
    project.git("branch", "utc-dates", "HEAD^")
    project.run("ship", "--branch", "utc-dates", code=4)
    project.run("ship", "--branch", "a..b", code=2)
    project.run("ship", "--branch", "main", "--pr", code=2)
    assert project.ask("ship", "--plan")["branch"] == "utc-dates-2"
    project.git("switch", "-qc", "mine")
    assert project.ask("ship")["branch"] == "mine"


def test_an_open_epic_goes_on_after_a_ship(crew, project):
    crew.seal()
    tip = project.ask("ship")["commits"][-1]["commit"]
    crew.claim("c")
    crew.append("c", "- by c\n")
    crew.commit("c")
    crew.append("c", "- by c again\n")
    crew.seal()
    assert cards_of(project.ask("ship")) == [["c"]]
    assert (project.git("rev-parse", "HEAD~2"), crew.added_by("HEAD")) == (tip, ["- by c again"])


def test_line_endings_modes_links_and_a_file_that_becomes_a_folder(project):
    files = {".gitattributes": "*.md text eol=crlf\n", LOG: "one\r\n", "src/b/thing": "x\n"}
    crew = Crew(project, files).start("a", "b")
    crew.append("a", "by a\r\n")
    crew.append("b", "by b\r\n")
    project.write("src/a/run").chmod(0o755)
    os.symlink("run", project / "src/a/link")
    (project / "src/b/thing").unlink()
    project.write("src/b/thing/inner")
    crew.seal()
    project.run("ship")
    assert project.git("show", f"HEAD^:{LOG}") == "one\nby a"
    assert project.git("ls-tree", "-r", "--format=%(objectmode)", "HEAD^", "src/a") == "120000\n100755"
    assert project.git("status", "--porcelain") == ""


def test_no_secret_reaches_a_commit_or_the_body(crew, project):
    secret = "tr0ub4dor-and-3"
    project.write("src/a/.env", f"API_TOKEN={secret}\n")
    project.write("loose.txt", f"first\ntoken {secret}\n")
    project.run("card.amend", "a", "--title", f"Use {secret}", "--body", f"It is {secret}.")
    crew.seal()
    refusal = project.run("ship", code=4).text
    assert "loose.txt:2" in refusal and secret not in refusal
    project.write("loose.txt", "first\n")
    crew.seal()
    answer = project.ask("ship")
    assert answer["left_out"] == ["src/a/.env"]
    assert secret not in project.git("log", "-p") + answer["body"]


def test_a_secret_that_was_taken_out_later_is_in_no_commit(crew, project):
    secret = "s3cond-thoughts"
    project.write(".git/info/exclude", ".env\n")
    project.write(".env", f"API_TOKEN={secret}\n")
    crew.append("a", f"- the feed now signs in to the upstream service with its own token, {secret}\n")
    crew.gate.card_done("a")
    crew.gate.card_done("b")
    project.write(LOG, crew.text().replace(secret, "from .env"))
    crew.seal()
    project.run("ship")
    shipped = project.git("log", "-p")
    assert "from .env" in shipped and secret not in shipped


def test_the_printed_lines_lead_from_a_refused_secret_to_a_commit(crew, project):
    project.write(".git/info/exclude", ".env\n")
    project.write(".env", "API_TOKEN=s3cond-thoughts\n")
    crew.append("a", "- the feed signs in\n- with s3cond-thoughts\n")
    crew.seal()
    project.run("ship", code=4)
    project.write(LOG, crew.text().replace("- with s3cond-thoughts\n", ""))
    project.shell(printed(project.run("boundary", code=4), "epicgate card.recover a --forget"))
    project.run("boundary")
    project.run("ship")


def test_the_first_commit_of_a_repository(tmp_path):
    project = Project(tmp_path / "new")
    project.write("epic.toml", '[checks.ok]\nrun = "grep -q a a.txt"\n[boundary]\nsteps = ["ok"]\n')
    project.git("init", "-q")
    project.claim("a", "a.txt")
    project.write("a.txt", "a\n")
    project.run("card.done", "a")
    project.run("boundary")
    project.run("ship")
    assert project.git("log", "--format=%s", "--name-only") == "Do a\n\na.txt"


def test_the_report_says_when_head_is_not_what_was_sealed(crew, project):
    crew.seal()
    assert "not committed: CHANGES.md, src/a/x" in project.run("report").out
    assert "ship" in project.ask("status")["next"]
    project.run("finish")
    assert "not committed" in project.run("report").out
    body = project.ask("ship")["body"]
    assert "not committed" not in body and "None." not in body
    assert body.index("Do a") < body.index("Left to CI") < body.index("<details>") < body.index("Ownership")


def test_agents_with_automatic_cards_ship_their_own_lines(project):
    crew = Crew(project, {"src/one": "first\nmiddle\nlast\n"})
    for name, old in (("ann", "first"), ("bob", "last")):
        agent = SimulatedAgent(project, name)
        agent.prompt(f"Rename the {old} line")
        agent.read("src/one")
        assert not agent.edit("src/one", old, name)
    project.run("boundary")
    commits = project.ask("ship")["commits"]
    assert [(each["subject"], crew.added_by(each["commit"])) for each in commits] == [
        ("Rename the first line", ["ann"]),
        ("Rename the last line", ["bob"]),
    ]
    assert project.ask("status")["sealed"]
    assert "Rename the last line" in project.ask("ship")["body"]


def test_a_done_card_can_be_committed_but_not_on_another_branch(crew, project):
    crew.seal()
    project.git("switch", "-qc", "other")
    assert "on branch main" in project.run("commit", "--card", "a", "-m", "Work", code=4).text
    project.git("switch", "-q", "main")
    crew.commit("a")
    assert crew.added_by("HEAD") == ["- by a", "a"]


def test_a_worker_may_neither_pull_nor_ship(crew):
    for line, said in (("git pull", "epicgate sync"), ("epicgate ship", "coordinator")):
        with pytest.raises(Refused) as refusal:
            crew.before("a", "Bash", command=line)
        assert said in refusal.value.next_step


PYTEST = """
[checks.test]
run = "python -m pytest -q"
narrow = "python -m pytest -q {selected}"
select = "pytest"
[changes.python]
paths = ["*.py", "tests/"]
run = ["test"]
[boundary]
steps = ["test"]
"""


def ship_edits(project, files, edits):
    """Each edit is a card's. Returns what ship answered, and the checks that it ran in private views."""
    tests = {f"tests/test_{n}.py": f"def test_{n}():\n    import {n}\n" for n in "abc"}
    project.configure(PYTEST, {"a.py": "", "b.py": "", "c.py": "", **tests, **files})
    for card, text in edits.items():
        project.claim(card, f"{card}.py")
        project.write(f"{card}.py", text)
    for card in edits:
        project.run("card.done", card)
    project.run("boundary")
    before = len(project.ask("log")["events"])
    answer = project.ask("ship")
    return answer, [
        each for each in project.ask("log")["events"][before:] if each["kind"] == "check.isolated"
    ]


@pytest.mark.observed
def test_a_workers_pass_stands_for_its_commit(project):
    answer, runs = ship_edits(project, {}, {"a": "A = 1\n", "b": "B = 1\n"})
    assert (cards_of(answer), runs) == ([["a"], ["b"]], [])
    assert project.ask("boundary")["checks"][0]["source"] == "cached"
    assert "| test | passed | 3 passed |" in project.run("report").out


def test_an_import_that_a_later_card_removes_still_counts(project):
    files = {"a.py": "OLD = 1\n", "b.py": "from a import OLD\n"}
    answer, _ = ship_edits(project, files, {"a": "NEW = 1\n", "b": "OLD = 1\n"})
    assert cards_of(answer) == [["b"], ["a"]]


LINTED = '[checks.lint]\nrun = "true"\n[changes.data]\npaths = ["data"]\nrun = ["lint"]\n'


@pytest.mark.parametrize(
    ("portable", "more", "edit"),
    [("1", "", "echo import new >data"), ("", LINTED, "echo import new >data"), ("", "", "rm data")],
    ids=["unobserved", "selects another check", "deleted"],
)
def test_a_suite_is_tried_for_data_that_does_not_select_it(project, monkeypatch, portable, more, edit):
    if portable:
        monkeypatch.setenv("EPICGATE_PORTABLE", portable)
    test = "import glob, unittest\nclass T(unittest.TestCase):\n"
    test += "    def test(self):\n        exec(open(min(glob.glob('data') + glob.glob('new.py'))).read())\n"
    config = '[checks.t]\nrun = "python3 -m unittest"\n[boundary]\nsteps = ["t"]\n'
    project.configure(config + more, {"test_it.py": test, "data": "import old\n", "old.py": ""})
    for card, path, line in (("a", "data", edit), ("b", "new.py", ": >new.py")):
        project.claim(card, path)
        project.shell(line)
        project.run("card.done", card)
    project.run("boundary")
    assert cards_of(project.ask("ship")) == [["b"], ["a"]]


def test_a_failure_that_the_seal_accepts_keeps_no_cards_together(project):
    test = "import unittest\nclass T(unittest.TestCase):\n    def test_old(self):\n        self.fail()\n"
    config = '[checks.t]\nrun = "python3 -m unittest"\n[changes.py]\npaths = ["*.py"]\nrun = ["t"]\n'
    project.configure(config + '[boundary]\nsteps = ["t"]\n', {"test_it.py": test})
    for card in "ab":
        project.claim(card, f"{card}.py")
        project.write(f"{card}.py", "")
        project.run("card.done", card)
    project.run("boundary", code=1)
    project.run("boundary", "--accept-failures", "--reason", "known")
    assert cards_of(project.ask("ship")) == [["a"], ["b"]]
    (accepted,) = project.ask("verify", "--commit", "HEAD")["accepted_failures"]
    assert "test_old" in accepted["id"]

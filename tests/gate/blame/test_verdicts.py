import os

import pytest

from support.cues import printed

# Fails on BAD anywhere, or on LEFT and RIGHT together.
CONFIG = """
[checks.c]
run = "! grep -rq BAD src && ! { grep -rq LEFT src && grep -rq RIGHT src; } && touch built && ! ls .poison"
writes = ["built"]
[changes.text]
paths = ["src/"]
run = ["c"]
[boundary]
steps = ["c"]
"""


@pytest.fixture
def team(project):
    files = {f"src/{name}": "x\n" for name in "abcd"}
    project.configure(CONFIG, {**files, ".gitignore": "built\n.poison\n"})
    return project


def judge(team, edits, code):
    for name in "abc":
        team.claim(name, f"src/{name}")
    for name, text in edits.items():
        team.write(f"src/{name}", text)
    check = team.ask("narrow", "--card", "a", code=code)["checks"][0]
    return check["status"], check["blame"] and (check["blame"]["verdict"], check["blame"]["cards"])


@pytest.mark.parametrize(
    ("edits", "code", "expected"),
    [
        ({"a": "BAD"}, 1, ("failed", None)),
        ({"a": "BAD", "b": "BAD"}, 1, ("failed", ("yours", ["a"]))),
        ({"a": "ok", "b": "ok", "c": "BAD"}, 0, ("passed-alone", ("sibling", ["c"]))),
        ({"a": "ok", "b": "LEFT", "c": "RIGHT"}, 0, ("passed-alone", ("sibling", ["b", "c"]))),
        ({"a": "ok", "d": "BAD"}, 0, ("passed-alone", ("sibling", []))),
        ({"a": "LEFT", "b": "BAD", "c": "RIGHT"}, 1, ("failed", ("interaction", ["c"]))),
    ],
)
def test_verdicts(team, edits, code, expected):
    assert judge(team, edits, code) == expected
    assert not (team / "built").exists()
    assert team.history("for-each-ref", "refs/main/blame") == ""


def test_broken_before_the_epic_is_baseline(team):
    team.write("src/d", "BAD")
    assert judge(team, {"a": "ok", "b": "ok"}, 1) == ("failed", ("baseline", []))


def test_a_failure_that_no_copy_shows_is_unknown(team):
    os.mkfifo(team / ".poison")
    assert judge(team, {"a": "ok", "b": "ok"}, 1) == ("failed", ("unknown", []))


@pytest.mark.slow
def test_an_interaction_prints_a_line_that_runs(team):
    judge(team, {"a": "LEFT", "b": "RIGHT"}, 1)
    line = printed(team.inv("narrow", "--card", "a", code=1, cwd="src"), "inv escalate")
    assert "`src/b`" in team.shell(line, cwd="src").out


def test_passed_alone_closes_the_card_and_is_no_receipt(team, own_home):
    judge(team, {"a": "ok", "b": "BAD"}, 0)
    team.run("card.done", "a")
    assert team.ask("boundary", "--early", code=1)["checks"][0]["source"] == "ran"
    assert len(list(own_home.glob("tmp/*/v/*/*/tree"))) == 1
    team.run("finish", "--abandon")
    assert list(own_home.glob("tmp/*/v/*/*/tree")) == []


def test_with_no_cards_it_is_head_and_the_given_paths(team):
    team.write("src/a", "ok")
    team.write("src/new", "BAD")
    assert team.ask("narrow", "src/a")["checks"][0]["status"] == "passed-alone"
    assert team.ask("narrow", "src/new", code=1)["checks"][0]["blame"]["verdict"] == "yours"


@pytest.mark.parametrize(
    ("texts", "verdict", "card"),
    [
        (["BAD", "1", "2", "3"], "yours", "a"),
        (["0", "1", "BAD", "3"], "yours", "c"),
        (["LEFT", "1", "2", "RIGHT"], "interaction", "d"),
    ],
)
@pytest.mark.slow
def test_blame_bisects_to_the_first_card_that_breaks_it(team, texts, verdict, card):
    for name, text in zip("abcd", texts, strict=True):
        team.claim(name, f"src/{name}")
        team.write(f"src/{name}", text)
        team.run("card.done", name, "--defer", "c", "--reason", "slow here")
    team.run("boundary", code=1)
    answer = team.ask("blame", "c")
    assert (answer["blame"]["verdict"], answer["blame"]["cards"], answer["files"]) == (
        verdict,
        [card],
        [f"src/{card}"],
    )


def test_blame_suggests_a_claim_only_for_a_card_that_nobody_holds(team):
    team.claim("a", "src/a")
    team.write("src/a", "BAD")
    said = team.run("blame", "c").out
    assert "card.done a" in said and "card.claim" not in said
    team.run("card.done", "a", "--defer", "c", "--reason", "slow here")
    assert "card.claim a" in team.run("blame", "c").out


def test_the_cards_other_files_are_no_siblings(team):
    team.claim("a", "src/a", "src/b")
    team.claim("c", "src/c")
    for name, text in {"a": "ok", "b": "BAD", "c": "ok"}.items():
        team.write(f"src/{name}", text)
    assert team.ask("narrow", "--card", "a", "src/a", code=1)["checks"][0]["blame"]["verdict"] == "yours"


@pytest.mark.parametrize(
    ("test", "code", "status"), [("test -e .poison", 1, "failed"), ("grep -q half src/b", 0, "passed")]
)
def test_a_failure_that_no_copy_shows_is_asked_again_if_a_sibling_moved_on(team, test, code, status):
    sibling = f"echo -n > {team / 'src/b'}"  # as if by its worker, while the check runs
    run = f"! {test}; passed=$?; {sibling}; exit $passed"
    team.configure(f"[checks.c]\nrun = '{run}'\n[changes.c]\npaths = ['src/']\nrun = ['c']")
    os.mkfifo(team / ".poison")
    assert judge(team, {"a": "ok", "b": "half"}, code)[0] == status


def test_an_ignored_file_that_was_named_is_checked_in_the_copy_too(team):
    team.configure(
        "[checks.c]\nrun = '! grep -q BAD src/b {files}'\n[changes.c]\npaths = ['src/']\nrun = ['c']"
    )
    team.write("src/built", "BAD")
    team.write("src/b", "BAD")
    assert team.ask("narrow", "src/a", "src/built", code=1)["checks"][0]["status"] == "failed"


def test_half_of_a_swap_of_file_and_folder_can_be_judged(project):
    project.configure(
        "[checks.c]\nrun = '! grep -rq BAD src'\n[changes.c]\npaths = ['src/']\nrun = ['c']",
        {"src/file": "", "src/folder/old": ""},
    )
    project.git("rm", "-rq", "src")
    project.write("src/file/new", "fine")
    project.write("src/folder", "BAD")
    assert project.ask("narrow", "src/file/new")["checks"][0]["blame"]["verdict"] == "sibling"
    assert project.ask("narrow", "src/folder/old")["checks"][0]["blame"]["verdict"] == "sibling"


def test_a_private_pass_has_a_receipt_that_serves_only_private_views(team):
    judge(team, {"a": "ok", "b": "BAD"}, 0)
    team.run("narrow", "--card", "a")
    runs = [each for each in team.ask("log")["events"] if each["kind"].startswith("check.")]
    assert len([run for run in runs if "(yours alone)" in run["message"]]) == 1
    assert [run["data"]["status"] for run in runs if run["kind"] == "check.run"] == ["failed", "failed"]


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ("", "passed-alone"),
        ("isolate = false", "failed"),
        ("when = ['src/']", "failed"),
        ("when = ['src/']\nisolate = true", "passed-alone"),
        ("writes = ['data/log']", "failed"),
        ("needs = ['store']", "failed"),
    ],
)
def test_blame_is_on_unless_a_second_run_may_do_harm(project, keys, status):
    project.configure(
        f"[checks.c]\nrun = '! grep -rq BAD src'\n{keys}\n[checks.store]\nrun = 'true'\nwrites = ['data/']\n"
        "[changes.c]\npaths = ['src/']\nrun = ['c']\n[storage]\npaths = ['data/']"
    )
    project.write("src/a", "ok")
    project.write("src/b", "BAD")
    assert project.ask("narrow", "src/a", code=None)["checks"][-1]["status"] == status

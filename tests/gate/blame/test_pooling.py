"""Workers share one search, and the baseline follows the repository."""

import pytest

from support.cues import statuses

CONFIG = """
[checks.c]
run = "echo run >> {runs}; ! grep -rn BAD src"
inputs = ["src/a"]
isolate = true
[changes.text]
paths = ["src/"]
run = ["c"]
[boundary]
steps = ["c"]
"""
CARDS = "abcde"


@pytest.fixture
def team(project):
    project.configure(
        CONFIG.format(runs=project.outside / "runs"), {f"src/{name}": "x\n" for name in "abcdez"}
    )
    for name in CARDS:
        project.claim(name, f"src/{name}")
    return project


def runs_since_last_time(team):
    count = len((team.outside / "runs").read_text().split())
    (team.outside / "runs").write_text("")
    return count


def blame_of(team, card, code=0):
    return team.ask("narrow", "--card", card, code=code)["checks"][0]["blame"]


@pytest.mark.slow
def test_one_search_serves_all_and_the_card_at_fault_is_told(team):
    for name in CARDS:
        team.write(f"src/{name}", "BAD" if name == "e" else "ok")
    asking = [team.start("narrow", "--card", name, "--json") for name in "abcd"]
    for blame in (each.finish(0).json["checks"][0]["blame"] for each in asking):
        assert (blame["verdict"], blame["cards"], blame["together"]) == ("sibling", ["e"], list("abcd"))
    assert len([e for e in team.ask("log")["events"] if e["kind"] == "check.isolated"]) <= 4
    runs_since_last_time(team)

    assert blame_of(team, "a")["cards"] == ["e"]
    assert runs_since_last_time(team) == 1, "asked again, it only looks whether the tree has been mended"
    team.run("card.done", "b")
    team.write("src/a", "more")
    team.write("src/c", "more")
    assert [blame_of(team, name)["together"] for name in "ac"] == [list("acd")] * 2
    assert runs_since_last_time(team) == 1, "one run without e answers both"

    assert [(f["card"], f["check"]) for f in team.ask("status")["faults"]] == [("e", "c")]
    assert "Card e breaks c" in team.run("status").out
    assert "Card e breaks c" in team.run("alone", "--card", "e", "--", "true").err
    assert "Card e breaks c" in team.run("commit", "--card", "e", "-m", "Half of it").text
    team.git("reset", "-q", "HEAD~")
    assert blame_of(team, "e", code=1)["verdict"] == "yours"
    assert runs_since_last_time(team) >= 2, "no remembered failure stands for its own run"

    team.write("src/e", "mended")
    assert team.ask("status")["faults"] == []
    team.write("src/a", "yet more")
    assert statuses(team.ask("narrow", "--card", "a")) == [("c", "passed")]


def test_a_known_culprit_does_not_hide_the_askers_own_fault(team):
    team.write("src/a", "ok")
    team.write("src/e", "BAD")
    assert blame_of(team, "a")["cards"] == ["e"]
    team.write("src/b", "BAD")  # outside the check's declared inputs, so a receipt keyed by those would pass
    assert blame_of(team, "b", code=1)["cards"] == ["b"]


@pytest.mark.slow
def test_a_second_culprit_is_found_without_giving_up_the_search(team):
    team.write("src/a", "ok")
    team.write("src/e", "BAD")
    assert blame_of(team, "a")["cards"] == ["e"]
    team.write("src/b", "ok")
    team.write("src/d", "BAD")
    assert blame_of(team, "b")["cards"] == ["d", "e"]
    assert len([e for e in team.ask("log")["events"] if e["kind"] == "check.run"]) == 1


def test_the_path_in_an_error_never_decides(team):
    team.configure(
        CONFIG.format(runs="/dev/null").replace("grep -rn BAD src", "{ grep -rq BAD src && echo src/b:1; }")
    )
    for name, text in {"a": "ok", "b": "ok", "c": "BAD"}.items():
        team.write(f"src/{name}", text)
    assert blame_of(team, "a")["cards"] == ["c"]


@pytest.mark.slow
def test_a_commit_is_part_of_the_baseline(team):
    team.configure(
        CONFIG.format(runs="/dev/null").replace(
            "! grep", "! grep -q USE src/a || grep -q DEF src/b && ! grep"
        )
    )
    team.write("src/b", "DEF")
    team.run("commit", "--card", "b", "-m", "Define it")
    team.write("src/a", "USE")
    team.write("src/b", "BAD")
    assert blame_of(team, "a")["cards"] == ["b"]

    team.write("src/b", "DEF")
    team.write("src/z", "BAD")
    team.git("commit", "-qm", "Pulled", "src/z")
    assert blame_of(team, "a", code=1)["verdict"] == "baseline"
    assert team.ask("blame", "c")["blame"]["verdict"] == "baseline"


def test_a_card_answers_for_what_it_committed(team):
    team.write("src/a", "BAD")
    team.write("src/b", "ok")
    team.run("commit", "--card", "a", "-m", "Break it")
    assert blame_of(team, "a", code=1)["verdict"] == "yours"
    team.run("card.done", "a", "--defer", "c", "--reason", "slow here")
    assert team.ask("blame", "c")["blame"]["cards"] == ["a"]


def test_a_remembered_pass_ends_when_an_ignored_file_changes(project):
    project.configure(
        CONFIG.format(runs="/dev/null").replace("BAD src", "BAD src .env"),
        {".gitignore": ".env\n", "src/a": ""},
    )
    for path, text in {".env": "ok", "src/a": "ok", "src/b": "BAD"}.items():
        project.write(path, text)
    assert statuses(project.ask("narrow", "src/a")) == [("c", "passed-alone")]
    project.write(".env", "BAD")
    blame = project.ask("narrow", "src/a", code=1)["checks"][0]["blame"]
    assert blame["verdict"] == "unknown" and ".env" in blame["reason"]


@pytest.mark.observed
def test_a_remembered_pass_ends_when_an_installed_file_that_it_read_changes(project):
    config = CONFIG.format(runs="/dev/null").replace("-rn BAD src", "-rnf node_modules/rules src")
    project.configure(config, {".gitignore": "node_modules/\n", "src/a": ""})
    for path, text in {"node_modules/rules": "BAD", "src/a": "ok", "src/b": "BAD"}.items():
        project.write(path, text)
    assert statuses(project.ask("narrow", "src/a")) == [("c", "passed-alone")]
    project.write("node_modules/rules", "BAD\nok")
    assert project.ask("narrow", "src/a", code=1)["checks"][0]["blame"]["verdict"] == "yours"


def test_a_new_test_file_is_no_interaction_with_a_sibling_that_is_broken_by_itself(project):
    project.configure(
        "[checks.c]\nrun = '! grep -q BAD src/lib'\nnarrow = '! grep -q BAD src/lib {files}'\n"
        "isolate = true\n[changes.c]\npaths = ['src/']\nrun = ['c']",
        {"src/lib": ""},
    )
    project.claim("a", "src/new")
    project.claim("b", "src/lib")
    project.write("src/new", "ok")
    project.write("src/lib", "BAD")
    assert blame_of(project, "a")["cards"] == ["b"]

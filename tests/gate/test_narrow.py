import json
import os
import sys

import pytest

from support.cues import Probe, owed, statuses

RECORD = "import json, sys; print(json.dumps(sys.argv[2:]), file=open(sys.argv[1], 'a'))"


@pytest.fixture
def recorder(project):
    """A command that records its arguments, and a function that gives those of each run."""
    (project.outside / "record.py").write_text(RECORD)
    calls = project.outside / "calls"

    def read():
        return [json.loads(line) for line in calls.read_text().splitlines()] if calls.exists() else []

    return f"{sys.executable} {project.outside}/record.py {calls}", read


def one_check(run, keys=""):
    return f"[checks.c]\nrun = {json.dumps(run)}\n{keys}\n[changes.all]\npaths = ['**']\nrun = ['c']\n"


def paths(answer):
    return [file["path"] for file in answer["files"]]


def test_finds_every_kind_of_change_and_never_passes_a_deletion(project, recorder):
    command, calls = recorder
    names = [
        "staged",
        "unstaged",
        "deleted",
        "old",
        "assumed",
        "same-size",
        "mode",
        "only-staged",
        "untouched",
    ]
    project.configure(one_check(f"{command} {{files}}"), {name: f"{name}\n" for name in names})
    project.write("staged")
    project.write("only-staged")
    project.git("add", "staged", "only-staged")
    project.write("only-staged", "only-staged\n")
    project.write("unstaged")
    project.write("untracked")
    (project / "deleted").unlink()
    (project / "mode").chmod(0o755)
    project.git("mv", "old", "new")
    project.git("update-index", "--assume-unchanged", "assumed")
    project.write("assumed")
    times = (project / "same-size").stat()
    project.write("same-size", "SAME-SIZE\n")
    os.utime(project / "same-size", ns=(times.st_atime_ns, times.st_mtime_ns))

    answer = project.ask("narrow")

    existing = ["assumed", "mode", "new", "only-staged", "same-size", "staged", "unstaged", "untracked"]
    assert paths(answer) == sorted([*existing, "deleted", "old"])
    assert calls() == [existing]


def test_accounts_for_every_file_and_says_what_is_owed(project):
    project.configure(
        """
        [checks.types]
        run = "true"
        [checks.site]
        run = "false"
        [checks.pages]
        run = "false"
        warm = ".astro/types.d.ts"
        [checks.scrape]
        run = "false {stem}"
        when = ["parsers/*.ts"]
        [changes.ts]
        paths = ["**/*.ts"]
        run = ["types"]
        [changes.css]
        paths = ["*.css"]
        run = []
        [changes.pages]
        paths = ["*.astro"]
        run = ["pages"]
        [boundary]
        steps = ["types", "site", "scrape"]
        """
    )
    for name in ("parsers/feed.ts", "b.ts", "c.css", "d.astro", "e.bin"):
        project.write(name)

    answer = project.ask("narrow")

    assert [(file["path"], file["status"], file["checks"]) for file in answer["files"]] == [
        ("b.ts", "checked", ["types"]),
        ("c.css", "deferred", []),
        ("d.astro", "deferred", []),
        ("e.bin", "unmapped", []),
        ("parsers/feed.ts", "checked", ["types"]),
    ]
    assert statuses(answer) == [("types", "passed"), ("pages", "deferred")]
    assert owed(answer) == ["site", "scrape", "pages"]
    assert {each["until"] for each in answer["deferred"]} == {"boundary"}
    assert set(owed(project.ask("verify", code=5))) == {"types", "site", "scrape", "pages"}
    assert project.inv("narrow").out.endswith(
        "The epic is not yet validated. Left for `inv boundary`: site, scrape, pages\n"
    )
    assert project.ask("narrow", "--strict", code=5)["status"] == "incomplete"


def test_a_deferred_check_is_no_longer_listed_once_it_has_passed_whole(project):
    Probe(project, "warm = 'ready'")
    project.write("src/a.txt", "new")
    project.run("narrow")
    assert owed(project.ask("status")) == ["probe"]
    project.write("ready")
    project.run("narrow")
    assert owed(project.ask("status")) == []


def test_a_deletion_triggers_a_check_that_takes_no_files(project):
    probe = Probe(project)
    (project / "src/a.txt").unlink()
    assert statuses(project.ask("narrow")) == [("probe", "passed")]
    assert probe.runs == [["b"]]


def test_a_check_that_takes_files_is_skipped_when_all_were_deleted(project):
    project.configure(one_check("false {files}"), {"[slug].md": "x"})
    (project / "[slug].md").unlink()
    answer = project.ask("narrow")
    assert statuses(answer) == [("c", "skipped")]
    assert answer["files"][0]["status"] == "deferred"


HOSTILE = [
    "-rf",
    "a b",
    "$(touch pwned)",
    "`touch pwned`",
    "q'\"q",
    "new\nline",
    "*",
    "[bold]é",
    "{file}",
    "\udcff",
]


@pytest.mark.parametrize("form", ["{} {{files}}", '{} "{{files}}"', "{} '{{file}}'", "list"])
def test_names_arrive_as_literal_arguments(project, recorder, form):
    command, calls = recorder
    project.configure(one_check([*command.split(), "{files}"] if form == "list" else form.format(command)))
    for name in HOSTILE:
        project.write(name)

    result = project.run("narrow", "--plan")
    project.run("narrow")

    assert sorted([name for call in calls() for name in call]) == sorted(
        "./-rf" if name == "-rf" else name for name in HOSTILE
    )
    assert not (project / "pwned").exists()
    assert "[bold]é" in result.out


def test_the_printed_line_is_the_same_run(project, recorder):
    command, calls = recorder
    keys = "cwd = 'sub dir'\nenv = {MODE = 'a b'}"
    project.configure(one_check(f'{command} "$MODE" {{files}} | cat', keys), {"sub dir/keep": ""})
    project.write("it's $here.txt")
    project.shell(project.ask("narrow")["checks"][0]["command"])
    assert calls() == [["a b", "../it's $here.txt"]] * 2


def test_a_stem_cannot_become_an_option(project):
    project.configure(one_check("true --source {stem}"))
    project.write("--all.ts")
    assert "as an option" in project.run("narrow", code=2).err


def test_many_files_go_in_batches(project, recorder):
    command, calls = recorder
    project.configure(one_check(f"{command} {{files}}"))
    names = [f"{'d' * 100}/{number:0100}" for number in range(1500)]
    for name in names:
        project.write(name)
    project.run("narrow")
    assert len(calls()) > 1
    assert [name for call in calls() for name in call] == names


@pytest.mark.parametrize(
    ("run", "keys", "code", "status"),
    [
        ("false | cat", "", 1, "failed"),
        ("false\ntrue", "", 1, "failed"),
        ("exit 124", "", 1, "failed"),
        ("kill -9 $$", "", 1, "failed"),
        ("printf 'tsc \\033[31mnot found'", "fail_on = ['tsc not found']", 1, "failed"),
        ("sleep 600", "timeout = 0.2", 124, "timeout"),
        ("trap 'exit 0' TERM; sleep 600 & wait", "timeout = 0.2", 124, "timeout"),
        ("no-such-tool", "", 3, "unavailable"),
        ("sh -c no-such-tool", "", 3, "unavailable"),
        ("cat", "", 0, "passed"),  # standard input is closed
    ],
)
def test_only_a_real_pass_passes(project, run, keys, code, status):
    project.configure(one_check(run, keys))
    project.write("x")
    assert statuses(project.ask("narrow", code=code)) == [("c", status)]


def test_a_failure_shows_its_lines_and_its_log(project):
    project.configure(one_check("seq 500; echo 'a.ts(1,1): error [red]no[/red]'; seq 500; exit 2"))
    project.write("x")
    result = project.run("narrow", code=1)
    assert "| a.ts(1,1): error [red]no[/red]" in result.out
    assert len(result.out.splitlines()) < 25
    assert len(project.read(project.ask("narrow", code=1)["checks"][0]["log"]).splitlines()) == 1002


@pytest.mark.parametrize("flags", [("narrow", "--plan"), ("--dry", "narrow")])
def test_a_plan_runs_and_records_nothing(project, flags):
    probe = Probe(project)
    project.write("src/a.txt")
    out = project.inv(*flags).out
    assert all(word in out for word in ("src/a.txt", "text", "probe.sh", "has not passed yet"))
    assert probe.runs == []
    assert project.ask("log")["events"] == []


def test_paths_are_relative_to_the_working_folder(project):
    Probe(project, files={"src/deep/c d.txt": "c"})
    assert paths(project.ask("narrow", "a.txt", "deep", cwd="src")) == ["src/a.txt", "src/deep/c d.txt"]
    assert paths(project.inv("narrow", "--json", "--", "c d.txt", cwd="src/deep").json) == [
        "src/deep/c d.txt"
    ]
    assert "Did you mean 'src/a.txt'" in project.run("narrow", "src/aa.txt", code=2).err
    project.run("narrow", "../outside", code=2)


def test_a_name_that_turned_from_file_to_folder_or_back_stands_for_both(project):
    project.configure(one_check("true"), {"a": "", "a.b": "", "a0": "", "b/old": ""})
    (project / "a").unlink()
    project.write("a/new")
    project.git("rm", "-q", "b/old")
    project.write("b")
    assert paths(project.ask("narrow", "a", "b")) == ["a", "a/new", "b", "b/old"]
    (project / "empty").mkdir()
    assert "it is empty, ignored" in project.run("narrow", "empty", code=2).err


def test_a_card_is_its_owned_files_since_the_claim_committed_or_not(project):
    Probe(project)
    project.write("src/a.txt", "before the claim\n")
    project.claim("mine", "src/a.txt", "src/new/")
    assert paths(project.ask("narrow", "--card", "mine")) == []
    project.write("src/new/c.txt")
    project.commit()
    project.write("src/b.txt")
    assert paths(project.ask("narrow", env={"EPICGATE_CARD": "mine"})) == ["src/new/c.txt"]


def test_it_leaves_the_index_alone_even_while_locked(project):
    Probe(project)
    project.claim("mine", "src/")
    project.write("src/a.txt")
    (project / "README.md").touch()
    index = (project / ".git/index").stat()
    project.run("narrow", "--card", "mine")
    project.write(".git/index.lock", "held")
    assert project.ask("narrow", "--force")["checks"][0]["source"] == "ran"
    assert (project / ".git/index").stat().st_ctime_ns == index.st_ctime_ns
    assert project.read(".git/index.lock") == "held"


def test_line_endings_that_git_converts_are_no_change(project):
    Probe(project, files={".gitattributes": "*.txt text eol=crlf\n"})
    project.write("src/a.txt", "a\r\n")
    assert paths(project.ask("narrow")) == paths(project.ask("narrow")) == []


def test_it_only_warns_of_a_write_to_generated_files(project):
    project.configure(one_check("echo new > gen/x") + "[generated]\npaths = ['gen/']", {"gen/x": "old"})
    answer = project.ask("narrow", "README.md")
    assert "gen/x was changed" in answer["warnings"][0]

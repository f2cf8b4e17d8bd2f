import os
import shutil

import pytest

from support.cues import Probe, owed, printed, statuses, wait_until_it_says
from support.project import wait_for

STEPS = """
[checks.types]
run = "echo types >> ../order; ! grep -rq BAD src"
inputs = ["src/"]
[checks.site]
run = "echo site >> ../order; mkdir -p out; cat src/* > out/index"
writes = ["out/"]
[checks.pages]
run = "echo pages >> ../order; ! grep -q BAD page.astro"
inputs = ["page.astro"]
[checks.scrape]
run = "echo scrape {stem} >> ../order; echo {stem} >> storage/items"
when = ["parsers/*.ts"]
writes = ["storage/"]
[changes.site]
paths = ["*.astro"]
run = ["pages"]
[boundary]
steps = ["types", "site", "scrape"]
[generated]
paths = ["out/"]
[storage]
paths = ["storage/"]
"""
FILES = {
    ".gitignore": "/out/\n__pycache__/\n",
    **dict.fromkeys(["src/a", "page.astro", "parsers/feed.ts", "parsers/html.ts", "storage/items"], "x\n"),
}


@pytest.fixture
def order(project):
    """Configures the steps, and gives what ran since it was last asked."""
    project.configure(STEPS, FILES)

    def take():
        record = project.outside / "order"
        ran = record.read_text().splitlines() if record.exists() else []
        record.write_text("")
        return ran

    return take


def step(run, keys=""):
    return f"[checks.step]\nrun = '{run}'\n{keys}\n[boundary]\nsteps = ['step']\n"


@pytest.mark.observed
def test_steps_run_in_order_with_narrow_checks_before_the_scrape(project, order):
    project.write("page.astro", "new")
    project.write("parsers/feed.ts", "new")
    answer = project.ask("boundary")
    assert order() == ["types", "site", "pages", "scrape feed"]
    assert (answer["sealed"], answer["deferred"], answer["restores"]) == (True, [], [])
    assert answer["uncommitted"] == ["page.astro", "parsers/feed.ts", "storage/items"]


@pytest.mark.observed
def test_no_touched_parser_means_no_scrape(project, order):
    assert statuses(project.ask("boundary"))[-1] == ("scrape", "skipped")
    assert order() == ["types", "site"]


@pytest.mark.observed
def test_it_stops_at_the_first_failure_and_then_repeats_only_what_changed(project, order):
    project.write("page.astro", "BAD")
    project.write("parsers/feed.ts", "new")
    answer = project.ask("boundary", code=1)
    assert statuses(answer)[2:] == [("pages", "failed"), ("scrape", "not-run")]
    assert owed(answer) == ["pages", "scrape"]
    project.run("verify", code=5)
    order()
    project.write("page.astro", "mended")
    project.run("boundary")
    assert order() == ["site", "pages", "scrape feed"]
    project.write("README.md", "unrelated")
    project.run("boundary", "--base", "HEAD")
    assert order() == ["site"]


def test_keep_going_runs_the_rest(project, order):
    project.write("src/a", "BAD")
    assert statuses(project.ask("boundary", "--keep-going", code=1))[:2] == [
        ("types", "failed"),
        ("site", "passed"),
    ]


def test_a_seal_is_of_content(project, order):
    project.write("src/a", "new")
    project.run("boundary")
    assert project.ask("verify")["uncommitted"] == ["src/a"]
    project.commit()
    assert project.ask("verify")["uncommitted"] == []
    for spoil, mend in (
        (lambda: project.write("src/a", "neW"), lambda: project.write("src/a", "new")),
        (lambda: project.write("extra"), (project / "extra").unlink),
        (lambda: (project / "src/a").chmod(0o755), lambda: (project / "src/a").chmod(0o644)),
    ):
        spoil()
        assert project.ask("verify", code=5)["sealed"] is project.ask("status")["sealed"] is False
        mend()
        project.run("verify")


def test_a_named_ignored_input_is_part_of_the_seal(project):
    project.configure(step("true", "inputs = ['.env']"), {".gitignore": ".env\n", ".env": "A=1"})
    project.run("boundary")
    project.write(".env", "A=2")
    project.run("verify", code=5)


def test_a_later_failure_on_the_same_tree_withdraws_the_seal(project):
    project.configure(step("test ! -e ../broken"))
    project.run("boundary")
    (project.outside / "broken").touch()
    project.run("boundary", "--force", code=1)
    project.run("verify", code=5)
    project.run("boundary", code=1)


def test_touched_is_measured_from_the_right_base(project, order):
    def base_and_touched(*flags):
        answer = project.ask("boundary", "--plan", *flags)
        return [base["kind"] for base in answer["base"]], answer["touched"]

    project.git("switch", "-qc", "feature")
    project.write("parsers/feed.ts", "new")
    project.commit()
    assert base_and_touched() == (["the merge base with main"], ["parsers/feed.ts"])
    assert base_and_touched("--base", "HEAD") == (["--base"], [])
    project.git("branch", "-qD", "main")
    assert base_and_touched() == (["HEAD"], [])
    project.run("boundary")
    project.write("parsers/html.ts", "new")
    project.commit()
    assert base_and_touched() == (["the last seal"], ["parsers/html.ts"])
    project.run("start", "epic")
    project.write("src/a", "new")
    project.commit()
    assert base_and_touched() == (["the epic's base"], ["src/a"])
    assert base_and_touched("--base", "HEAD")[1] == ["src/a"]
    assert base_and_touched("--base", "HEAD~2")[1] == ["parsers/html.ts", "src/a"]
    project.run("boundary", "--base", "nope", code=2)


@pytest.mark.observed
def test_what_narrow_recorded_is_owed_after_it_is_committed(project, order):
    project.write("parsers/html.ts", "new")
    project.run("narrow")
    project.commit()
    assert "1 that an earlier narrow left to the boundary" in project.run("boundary").out
    assert order()[-1] == "scrape html"


def test_every_tool_is_checked_before_the_first_step(project, order):
    project.configure(STEPS.replace("echo site", "no-such-tool") + "[tools.git]\nversion = '>=2'")
    refusal = project.run("boundary", code=3)
    assert "no-such-tool" in refusal.err
    assert order() == []
    assert "Not sealed" in project.shell(printed(refusal, "epicgate boundary --defer"), code=5).out
    assert order() == ["types"]
    assert owed(project.ask("verify", code=5)) == ["site"]
    project.configure(STEPS + "[tools.git]\nversion = '>=99'")
    assert "git >=99 is needed" in project.run("boundary", code=3).err


def test_a_step_whose_inputs_a_later_one_wrote_runs_once_more(project):
    project.configure(
        """
        [checks.types]
        run = "! grep -q BAD gen/model"
        inputs = ["gen/"]
        [checks.build]
        run = "cp schema gen/model"
        writes = ["gen/"]
        [boundary]
        steps = ["types", "build"]
        """,
        {"gen/model": "old", "schema": "new"},
    )
    assert statuses(project.ask("boundary")) == [
        ("types", "passed"),
        ("build", "passed"),
        ("types", "passed"),
    ]
    project.write("schema", "BAD")
    assert statuses(project.ask("boundary", code=1))[-1] == ("types", "failed")


@pytest.mark.parametrize(("path", "moves_back"), [("src/a.txt", True), ("README.md", False), ("new", False)])
def test_a_tree_that_moved_is_not_sealed(project, path, moves_back):
    probe = Probe(project, "inputs = ['src/']", "[boundary]\nsteps = ['probe']")
    probe.hold(1)
    running = project.start("boundary")
    probe.wait_for_run(1)
    project.write(path, "BAD\n")
    if moves_back:
        project.write(path, "a\n")
    probe.release(1)
    assert path in running.finish(5).out
    project.run("verify", code=5)


def test_one_pass_at_a_time_and_no_claim_or_finish_meanwhile(project):
    probe = Probe(project, more="[boundary]\nsteps = ['probe']")
    project.run("card.add", "late", "--owns", "src/")
    assert "late (todo)" in project.run("boundary", code=4).err
    probe.hold(1)
    running = project.start("boundary", "--early")
    probe.wait_for_run(1)
    project.run("boundary", "--early", code=4)
    project.run("card.claim", "late", code=4)
    project.run("finish", "--abandon", code=4)
    assert [run["name"] for run in project.ask("status")["running"]] == ["probe"]
    probe.release(1)
    assert "--early never seals" in running.finish(5).out
    project.run("verify", code=5)


@pytest.mark.parametrize("run", ["echo new > gen/kept", "rm gen/kept"])
def test_an_undeclared_write_fails_until_the_old_bytes_are_back(project, run):
    generated = "[generated]\npaths = ['gen/']"
    project.configure(step(run) + generated, {"gen/other": ""})
    project.write("gen/kept", "never committed")
    failure = project.run("boundary", code=1)
    assert "gen/kept was" in failure.out
    project.write("epic.toml", step("true") + generated)
    project.run("boundary", code=1)
    project.shell(printed(failure, "epicgate restore --source"))
    assert project.read("gen/kept") == "never committed"
    project.run("boundary")


def test_an_undeclared_write_to_an_ignored_generated_file_fails_until_declared(project):
    generated = "[generated]\npaths = ['out/']"
    project.configure(step("echo new > out/x") + generated, {".gitignore": "/out/\n", "out/x": "old"})
    assert "out/x was changed" in project.run("boundary", code=1).out
    project.write("epic.toml", step("echo new > out/x", "writes = ['out/']") + generated)
    project.run("boundary")


@pytest.mark.parametrize(
    ("run", "code"),
    [
        ("echo b >> s/log", 0),
        ("echo b > s/new", 0),
        ("echo longer > s/log", 1),
        (": > s/log", 1),
        ("rm s/log", 1),
    ],
)
def test_storage_may_only_grow(project, run, code):
    project.configure(step(run, "writes = ['s/']") + "[storage]\npaths = ['s/']", {"s/log": "a\n"})
    for _ in range(2):
        assert project.ask("boundary", code=code)["sealed"] == (code == 0)


def test_nothing_to_run_is_no_seal(project):
    assert "epicgate init" in project.run("boundary", code=2).err
    project.configure("")
    assert "nothing to run" in project.run("boundary", code=2).err


def test_a_seal_for_which_every_step_was_skipped_says_so(project):
    project.configure(step("true", "when = ['src/']"))
    assert "no step ran" in project.run("boundary").out
    project.write("src/a")
    assert "the whole boundary passed" in project.run("boundary").out


def test_importing_generated_python_is_no_change_to_it(project):
    config = step('python3 -c "import gen.m"')
    project.configure(config + "[generated]\npaths = ['gen/']", {"gen/m.py": ""})
    project.run("boundary")
    assert (project / "gen/__pycache__").exists()


def test_leaving_a_step_out_keeps_a_seal_unless_the_pass_is_wider(project, order):
    project.configure(STEPS, {"parsers/feed.ts": "never scraped"})
    project.run("boundary")
    assert "earlier seal on this tree stands" in project.run("boundary", "--defer", "site", code=5).out
    project.run("verify")
    project.run("boundary", "--defer", "scrape", "--base", "HEAD~", code=5)
    assert owed(project.ask("verify", code=5)) == ["scrape"]


@pytest.mark.observed
def test_a_step_runs_again_if_an_earlier_one_rebuilt_its_program(project):
    project.configure(
        """
        [checks.build]
        run = "install source tool"
        writes = ["tool"]
        [checks.use]
        run = "./tool"
        inputs = ["README.md"]
        [boundary]
        steps = ["build", "use"]
        """,
        {".gitignore": "/tool\n", "source": "#!/bin/sh\n"},
    )
    project.run("boundary")
    assert [check["source"] for check in project.ask("boundary")["checks"]] == ["cached", "cached"]
    project.write("source", "#!/bin/sh\nexit 1\n")
    assert statuses(project.ask("boundary", code=1))[-1] == ("use", "failed")


def on_git(project, git_command, action):
    """An environment in which `action` happens as the boundary starts that git command."""
    wrapper = project.write(
        "../bin/git",
        f'#!/bin/sh\ncase "$*" in {git_command}*) {action};; esac\nexec {shutil.which("git")} "$@"\n',
    )
    wrapper.chmod(0o755)
    return {"PATH": f"{wrapper.parent}:{os.environ['PATH']}"}


def test_an_edit_as_the_seal_is_saved_is_touched_in_the_next_pass(project):
    project.configure(step("! grep -q BAD {files}"))
    project.write("page", "new")
    project.run("boundary", env=on_git(project, "*cat-file", f"echo BAD > {project / 'page'}"))
    assert project.read("page") == "BAD\n"
    project.run("boundary", code=1)


def test_a_proof_mended_after_it_stopped_the_steps_makes_no_seal(project):
    project.configure(step("false"), {".gitignore": "/kept\n", "../original": "x"})
    project.run("restore", "--copy", "../original", "kept")
    project.write("kept", "spoiled")
    second_scan = "test -e ../scanned && cp ../original kept; touch ../scanned"
    project.run("boundary", code=1, env=on_git(project, "ls-files", second_scan))


def test_line_endings_changed_since_the_seal_are_touched(project, order):
    project.git("config", "core.autocrlf", "true")
    project.run("boundary")
    project.write("page.astro", "x\r\n")
    assert project.ask("boundary", "--plan")["touched"] == ["page.astro"]


def test_finish_needs_a_seal_or_a_waiver_on_the_present_bytes(project, order):
    project.run("start", "epic")
    project.run("finish", code=5)
    project.run("finish", "--waive", "site", "--reason", "no tool", code=5)
    project.run("boundary", "--defer", "site", "--reason", "no tool", code=5)
    project.run("finish", "--waive", "site", code=2)
    project.run("finish", "--waive", "types", "--reason", "wrong one", code=5)
    project.write("src/a", "edited")
    project.run("finish", "--waive", "site", "--reason", "no tool", code=5)
    project.write("src/a", "x\n")
    assert project.ask("finish", "--waive", "site", "--reason", "no tool")["outcome"] == "waived"
    assert owed(project.ask("verify", code=5)) == ["site"]
    assert project.ask("log")["events"][-1]["data"]["waived"] == ["site"]
    project.run("start", "next")
    project.run("start", "third", code=4)
    project.run("boundary")
    assert project.ask("finish")["outcome"] == "sealed"


def test_install_waits_for_checks_and_checks_wait_for_it(project):
    probe = Probe(project, more="[epic]\ninstall = 'echo install >> ../runs'")
    project.run("start", "epic")
    probe.hold(2)
    check = project.start("narrow", "src/a.txt")
    probe.wait_for_run(2)
    install = project.start("install", "--reason", "new dependency")
    wait_until_it_says(install, "Waiting for the running checks")
    project.configure(project.read("epic.toml").replace("[changes", "timeout = 99\n[changes"))
    later = project.start("narrow", "src/b.txt")
    wait_until_it_says(later, "Waiting for the install")
    probe.release(2)
    for running in (check, install, later):
        running.finish(0)
    assert probe.runs == [["install"], ["a", "b"], ["install"], ["a", "b"]]


@pytest.mark.parametrize("run", ["! grep -rq BAD pages", "! grep -q BAD {files}"])
@pytest.mark.parametrize(("text", "code"), [("BAD", 1), ("fine", 0)])
def test_what_a_step_writes_gets_the_checks_that_it_selects(project, run, text, code):
    pages = f"[checks.pages]\nrun = '{run}'\n[changes.pages]\npaths = ['pages/']\nrun = ['pages']"
    project.configure(step(f"echo {text} > pages/made", "writes = ['pages/made']") + pages, {"pages/a": ""})
    answer = project.ask("boundary", code=code)
    assert statuses(answer) == [("step", "passed"), ("pages", "failed" if code else "passed")]


def test_a_file_that_a_later_step_rewrote_is_checked_again(project):
    project.configure(
        """
        [checks.lint]
        run = "! grep -q BAD {files}"
        [checks.fix]
        run = "echo BAD > a"
        writes = ["a"]
        [boundary]
        steps = ["lint", "fix"]
        """
    )
    project.write("a", "fine")
    assert statuses(project.ask("boundary", code=1))[-1] == ("lint", "failed")


def test_a_links_target_that_moved_after_its_step_is_not_sealed(project):
    (project.outside / "settings").write_text("fine")
    (project / "link").symlink_to(project.outside / "settings")
    project.configure(
        """
        [checks.first]
        run = "grep -q fine link"
        [checks.second]
        run = "echo BAD > ../settings"
        inputs = ["README.md"]
        [boundary]
        steps = ["first", "second"]
        """
    )
    project.run("boundary", code=5)


def test_the_ways_on_lead_somewhere(project):
    missing = "[checks.absent]\nrun = 'no-such-tool'\n[changes.all]\npaths = ['src/']\nrun = ['absent']"
    project.configure(step("test ! -e src/bad") + missing)
    project.write("src/bad")
    assert "epicgate blame" not in project.run("boundary", "--defer", "absent", code=1).out  # no epic
    (project / "src/bad").rename(project / "src/good")
    assert "epicgate finish" not in project.run("boundary", "--defer", "absent", code=5).out
    project.claim("open", "src/")
    refusal = project.run("boundary", "--early", code=3)
    assert "epicgate install" not in refusal.text  # none is configured
    early = project.shell(printed(refusal, "epicgate boundary --early"), code=5)
    assert "when every card is closed" in early.out


def test_printed_lines_run_from_a_subfolder(project):
    project.configure(step("test -e epic.toml"), {"src/a": "x"})
    project.write("README.md", "new")
    project.shell(printed(project.run("boundary", "--plan", cwd="src"), "$ ")[2:], cwd="src")
    project.run("boundary", cwd="src")
    project.shell(printed(project.run("status", cwd="src"), "epicgate commit").rstrip(")"), cwd="src")
    assert project.git("status", "--short") == ""


def test_an_undeclared_new_file_fails_until_it_is_gone(project):
    generated = "[generated]\npaths = ['gen/']"
    project.configure(step("test -e gen/new || echo x > gen/new") + generated, {"gen/old": ""})
    project.run("boundary", code=1)
    assert "it should not exist" in project.run("boundary", code=1).out
    (project / "gen/new").unlink()
    project.write("epic.toml", step("true") + generated)
    project.run("boundary")


def test_a_second_trampling_does_not_replace_the_original(project):
    project.configure(step("echo more >> gen/x") + "[generated]\npaths = ['gen/']", {"gen/x": "old"})
    project.run("boundary", code=1)
    project.shell(printed(project.run("boundary", "--keep-going", code=1), "Restore it: ")[12:])
    assert project.read("gen/x") == "old"


@pytest.mark.parametrize(("write", "code"), [(">", 1), (">>", 0)])
def test_the_step_of_a_killed_pass_is_judged_by_the_next(project, write, code):
    run = f"test -e ../began || {{ echo new {write} s/log; touch ../began; sleep 60; }}"
    project.configure(step(run, "writes = ['s/']") + "[storage]\npaths = ['s/']")
    project.write("s/log", "never committed")
    running = project.start("boundary")
    wait_for((project.outside / "began").exists)
    running.process.kill()
    running.finish()
    result = project.run("boundary", code=code)
    if code:
        project.shell(printed(result, "epicgate restore --source"))
    assert project.read("s/log").startswith("never committed")

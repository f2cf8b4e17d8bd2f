import pytest

from support.cues import owed, statuses

CONFIG = """
[checks.build]
run = "! grep -q BROKEN lib && cp lib dist && echo >> ../builds"
inputs = ["lib"]
writes = ["dist"]
isolate = false
[checks.types]
run = "! grep -q BAD dist app"
inputs = ["app"]
needs = ["build"]
[changes.all]
paths = ["app", "lib"]
run = ["types"]
[boundary]
steps = ["types"]
"""


@pytest.fixture
def built(project):
    project.configure(CONFIG, {"lib": "", "app": "", ".gitignore": "dist\n__pycache__/\n"})
    return project


@pytest.mark.parametrize("command", [["narrow", "app"], ["boundary", "--keep-going"]])
def test_a_need_runs_first_and_its_inputs_count(built, command):
    assert statuses(built.ask(*command)) == [("build", "passed"), ("types", "passed")]
    built.write("lib", "BAD")
    assert statuses(built.ask(*command, code=1)) == [("build", "passed"), ("types", "failed")]
    built.write("lib", "BROKEN")
    assert statuses(built.ask(*command, code=1)) == [("build", "failed"), ("types", "not-run")]


def test_a_need_is_reused_until_its_output_is_gone(built):
    for text in ("one", "two"):
        built.write("app", text)
        built.run("narrow")
    assert (built.outside / "builds").read_text() == "\n"
    (built / "dist").unlink()
    built.run("narrow")
    assert (built.outside / "builds").read_text() == "\n\n"


def test_deferring_a_need_defers_what_needs_it(built):
    assert owed(built.ask("boundary", "--defer", "build", code=5)) == ["build", "types"]


def test_a_build_that_narrow_needed_is_no_build_per_edit(built):
    built.claim("a", "app")
    built.write("app", "new")
    built.run("card.done", "a")
    assert built.ask("boundary")["sealed"]
    assert "holds" in {claim["status"] for claim in built.ask("audit")["claims"]}


@pytest.mark.parametrize(
    ("needs", "run", "said"),
    [
        ("a", "true", "need each other, so none can start: a -> b -> a"),
        ("c", "true", "there is no [checks.c]"),
        (None, "true {files}", "'b' takes files"),
    ],
)
def test_bad_needs_are_explained(project, needs, run, said):
    second = f"needs = ['{needs}']" if needs else ""
    project.configure(f"[checks.a]\nrun = 'true'\nneeds = ['b']\n[checks.b]\nrun = '{run}'\n{second}")
    assert said in project.run("narrow", code=2).text


def test_a_check_of_the_whole_project_does_not_pass_on_what_a_build_beside_it_replaces(project):
    config = CONFIG.replace('"! grep -q BROKEN lib &&', '"sleep 1 &&').replace('inputs = ["app"]\n', "")
    config = config.replace('needs = ["build"]', '[checks.test]\nrun = "true"\nneeds = ["build"]')
    config = config.replace('run = ["types"]', 'run = ["types", "test"]')
    project.configure(config, {"lib": "", "app": "", "dist": "", ".gitignore": "dist\n__pycache__/\n"})
    project.write("lib", "BAD")
    assert ("types", "failed") in statuses(project.ask("narrow", code=1))

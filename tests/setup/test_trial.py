"""doctor --run tries every check, and loses nothing that one overwrites."""

import re

import pytest

from support.cues import printed, statuses

IGNORED = {".gitignore": "__pycache__/\ndist/\n.env\n.cache/\n"}


def on(topic, answer):
    return [finding for finding in answer["findings"] if finding["topic"] == topic]


def test_reports_failures_costs_and_the_lines_to_write(project):
    toml = """
        [checks.broken]
        run = "echo 'error: no such rule'; exit 1"
        [checks.after]
        run = "true"
        needs = "broken"
        [checks.each]
        run = "test -s {files}"
        when = "*.md"
        [checks."slow.one"]
        run = "sleep 1"
        [changes.docs]
        paths = "*.md"
        run = ["slow.one", "each"]
        [boundary]
        steps = ["broken", "each"]
    """
    project.configure(toml)
    answer = project.ask("doctor", "--run", code=1)
    assert dict(statuses(answer)) == {
        "broken": "failed",
        "each": "passed",
        "after": "not-run",
        "slow.one": "passed",
    }
    failure = on("checks", answer)[0]
    assert "no such rule" in failure["message"] and 'steps = ["each"]' in failure["next"]
    assert answer["checks"][-1]["seconds"] >= 1
    (costly,) = on("costs", answer)
    assert '[changes.docs], run = ["each"]' in costly["next"] and '"each", "slow.one"]' in costly["next"]
    assert project.ask("doctor")["checks"] == []


def test_suggests_selection_for_a_whole_suite(project, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    project.configure(
        "[checks.t]\nrun = 'python -m pytest -q'\n"
        "[changes.py]\npaths = '*.py'\nrun = 't'\n[boundary]\nsteps = 't'",
        {"test_a.py": "import time\ndef test_a(): time.sleep(0.5)"},
    )
    answer = project.ask("doctor", "--run")
    assert 'select = "pytest" and narrow = "python -m pytest {selected}"' in on("costs", answer)[0]["next"]
    assert not on("writes", answer)  # its caches are nobody's work


def test_what_a_check_overwrites_is_put_back_or_kept(project):
    run = "echo x > README.md; rm notes.txt; echo x > .env; mkdir dist; touch dist/a dist/b"
    project.configure(f"[checks.fix]\nrun = '{run}'\n[checks.next]\nrun = 'grep draft README.md'", IGNORED)
    work = {"README.md": "my draft\r\n", "notes.txt": "untracked", ".cache/other": "untouched"}
    for path, text in {**work, ".env": "local"}.items():
        project.write(path, text)
    (finding,) = on("writes", project.ask("doctor", "--run"))
    assert {path: (project / path).read_bytes().decode() for path in work} == work
    assert 'writes = ["README.md", "notes.txt", ".env", "dist/"]' in finding["next"]
    project.shell(re.search(r"\.env are saved: (.*)", finding["message"])[1])
    assert project.read(".env") == "local"


def test_a_generator_that_writes_the_same_bytes_is_found_and_its_line_seals(project):
    rules = "[boundary]\nsteps = ['docs']\n[checks.docs]\nrun = 'touch README.md'\n"
    project.configure(rules)
    (finding,) = on("writes", project.ask("doctor", "--run"))
    assert "checks.docs.writes" in project.run("boundary", code=5, env={"EPICGATE_PORTABLE": "1"}).out
    project.configure(rules + finding["next"].rpartition(", ")[2])
    project.run("start", "e")
    project.claim("page", "README.md")
    project.write("README.md", "A worker's own line.\n")
    project.run("card.done", "page")
    assert project.ask("boundary")["sealed"]
    claims = {each["name"]: each["status"] for each in project.ask("audit")["claims"]}
    assert claims["no-build-per-edit"] == "holds"


@pytest.mark.parametrize("declared", [True, False])
def test_a_declared_write_or_a_cards_file_stays_and_can_be_restored(project, declared):
    project.configure("[checks.fix]\nrun = 'echo fixed > README.md'\n" + "writes = 'README.md'" * declared)
    if not declared:
        project.run("start", "e")
        project.claim("docs", "README.md")
    project.write("README.md", "my draft")
    result = project.run("doctor", "--run")
    assert project.read("README.md") == "fixed\n"
    project.shell(printed(result, "epicgate restore"), env={} if declared else {"EPICGATE_CARD": "docs"})
    assert project.read("README.md") == "my draft"


@pytest.mark.parametrize("command", [("doctor", "--run"), ("narrow", "--check", "build")])
def test_a_build_that_was_asked_for_is_no_build_per_edit(project, command):
    run = "mkdir -p dist out; date > dist/a; date > out/a"
    toml = f"[checks.build]\nrun = '{run}'\nwrites = ['dist/', 'out/']\n[boundary]\nsteps = 'build'"
    project.configure(toml, IGNORED)
    project.run("start", "e")
    project.run(*command)
    project.commit("Keep what was built")
    project.run("boundary")
    claims = project.ask("audit", code=None)["claims"]
    (claim,) = (each for each in claims if "no-build-per-edit" in each.values())
    assert claim["status"] == "holds", claim


@pytest.mark.parametrize("portable", ["", "1"])
def test_a_broken_source_must_fail_a_step_in_each_package(project, portable):
    files = {
        "api/pyproject.toml": "[project]",
        "api/shop.py": "PRICE = 1\n",
        "cli/pyproject.toml": "[project]",
        "cli/till.py": "SUM = 1\n",
        "cli/test_till.py": "",
        "examples/a.rb": "",
    }
    project.configure(
        "[checks.api]\nrun = 'python -B shop.py'\ncwd = 'api'\n[boundary]\nsteps = 'api'", files
    )
    project.write("api/shop.py", "PRICE = 2\n")
    answer = project.ask("doctor", "--run", env={"EPICGATE_PORTABLE": portable})
    assert [each["message"] for each in on("proof", answer)] == ["api fails when api/shop.py is broken"]
    (gap,) = on("unchecked", answer)
    assert "cli/till.py" in gap["message"] and 'run = "pytest -q", cwd = "cli"' in gap["next"]
    assert (project.read("api/shop.py"), project.read("cli/till.py")) == ("PRICE = 2\n", "SUM = 1\n")


def test_a_step_that_fails_in_any_private_view_proves_nothing(project):
    rules = "[checks.a]\nrun = 'test -e ../mark && rm ../mark'\n[boundary]\nsteps = 'a'"
    project.configure(rules, {"shop.py": ""})
    project.write("../mark", "")
    answer = project.ask("doctor", "--run")
    assert not on("proof", answer) and "Cannot tell" in on("unchecked", answer)[0]["message"]


def test_doctor_repeats_what_is_left_to_ci(project):
    project.configure("[checks.a]\nrun = 'true'\n[boundary]\nsteps = 'a'\nleft_to_ci = ['playwright test']")
    assert "playwright test" in project.run("doctor").out

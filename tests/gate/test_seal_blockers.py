"""What stops a seal, or takes one back, although every step passes."""

import json

import pytest

from support.cues import printed

CONFIG = """
[epic]
install = "true"
[checks.lint]
run = "true"
[checks.tests]
run = "test ! -e ../flake"
inputs = ["src/"]
[changes.all]
paths = ["src/"]
run = ["tests"]
[boundary]
steps = ["lint", "tests"]
"""


@pytest.fixture
def epic(project):
    project.configure(CONFIG, {"src/a": "0\n", ".gitignore": "node_modules\n.venv\n__pycache__/\n"})
    project.run("start", "one")
    return project


@pytest.mark.parametrize("command", ["merge", "rebase", "cherry-pick"])
def test_an_unfinished_git_operation_stops_the_seal(epic, command):
    epic.git("switch", "-qc", "other")
    epic.write("src/a", "theirs\n")
    epic.commit()
    epic.git("switch", "-q", "main")
    epic.write("src/a", "ours\n")
    epic.commit()
    epic.run(command, "other", program="git", code=1)
    assert f"git {command} --abort" in epic.run("boundary", code=4).text
    epic.run("finish", code=4)
    epic.git(command, "--abort")
    epic.run("boundary")


def test_an_unmerged_file_stops_the_seal(epic):
    epic.write("src/a", "stashed\n")
    epic.git("stash", "-q")
    epic.write("src/a", "committed\n")
    epic.commit()
    epic.run("stash", "pop", program="git", code=1)
    assert "src/a" in epic.run("boundary", code=4).text


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('["lint", "tests"]', '["lint"]', "tests is no longer a step"),
        ("test ! -e ../flake", "true", "tests: `run` was 'test ! -e ../flake', and is now 'true'"),
        ('inputs = ["src/"]', 'inputs = ["docs/"]', "tests: `inputs` was"),
        ('inputs = ["src/"]', 'inputs = ["src/"]\nwhen = ["never"]', "tests: `when` was not set"),
    ],
)
def test_weakened_rules_need_consent(epic, old, new, said):
    epic.write("epic.toml", CONFIG.replace(old, new))
    epic.commit()
    refusal = epic.run("boundary", code=5)
    assert said in refusal.text
    epic.run("boundary", "--accept-rules", code=2)
    epic.shell(printed(refusal, "epicgate boundary --accept-rules"))
    epic.run("boundary")
    assert "Test accepted that" in epic.run("audit").out


def test_a_new_step_needs_no_consent(epic):
    epic.write("epic.toml", CONFIG.replace('["lint",', '["more", "lint",') + "[checks.more]\nrun = 'true'")
    answer = epic.ask("boundary")
    assert answer["sealed"] and answer["checks"][0]["name"] == "more"


def test_the_newest_run_on_the_same_bytes_decides(epic):
    epic.run("boundary")
    (epic.outside / "flake").touch()
    epic.run("narrow", "src/a", "--force", code=1)
    assert "tests has since failed" in epic.run("verify", code=5).out
    epic.run("finish", code=5)
    epic.run("boundary", code=1)
    (epic.outside / "flake").unlink()
    epic.run("boundary")
    epic.run("verify")
    assert "tests is flaky" in epic.run("audit").out
    assert "tests is flaky" in epic.run("report").out


@pytest.mark.observed
def test_a_failure_of_a_part_of_a_step_takes_the_seal_back(epic):
    part = '[checks.part]\nrun = "! printenv FLAKE"\npart_of = "tests"\n'
    epic.write("epic.toml", CONFIG.replace('run = ["tests"]', 'run = ["part"]') + part)
    epic.run("boundary", "--accept-rules", "--reason", "narrow runs a part")
    epic.run("narrow", "src/a", env={"FLAKE": "1"}, code=1)
    assert "tests has since failed" in epic.run("verify", code=5).out
    assert [check["source"] for check in epic.ask("boundary")["checks"]] == ["cached", "ran"]
    epic.run("verify")


def test_a_failure_on_other_bytes_leaves_the_seal(epic):
    epic.run("boundary")
    (epic.outside / "flake").touch()
    epic.write("src/a", "edited\n")
    epic.run("narrow", code=1)
    epic.write("src/a", "0\n")
    epic.run("verify")
    assert "flaky" not in epic.run("audit").out


def install_npm(project, version):
    project.write("node_modules/ms/package.json", json.dumps({"version": version}))


def install_python(project, version):
    for old in project.root.glob(".venv/lib/*/site-packages/*"):
        old.rmdir()
    (project / f".venv/lib/python3.11/site-packages/MS-{version}.dist-info").mkdir(parents=True)


@pytest.mark.parametrize(
    ("lockfile", "text", "install"),
    [
        ("package-lock.json", '{"packages": {"node_modules/ms": {"version": "2.0.0"}}}', install_npm),
        ("yarn.lock", 'ms@*:\n  version "2.0.0"\n', install_npm),
        ("yarn.lock", '"ms@npm:*":\n  version: 2.0.0\n', install_npm),
        ("bun.lock", '{\n  "packages": {\n    "ms": ["ms@2.0.0", "", {}, "sha512-x"],\n  }\n}', install_npm),
        ("uv.lock", '[[package]]\nname = "ms"\nversion = "2.0"\n', install_python),
        ("poetry.lock", '[[package]]\nname = "ms"\nversion = "2.0.0"\n', install_python),
    ],
)
def test_packages_must_be_the_lockfiles(epic, lockfile, text, install):
    epic.write(lockfile, text)
    if install is install_npm:
        epic.write("package.json", '{"dependencies": {"ms": "*"}}')
    install(epic, "1.0.0")
    assert "ms is 1.0.0" in epic.run("boundary", code=3).text
    install(epic, "2.0.0")
    epic.run("boundary")
    epic.run("verify", env={"VIRTUAL_ENV": "/elsewhere"})
    install(epic, "3.0.0")
    assert "installed packages have changed" in epic.run("verify", code=5).out


def test_a_package_that_left_npms_lockfile_must_go(epic):
    epic.write("package.json", "{}")
    epic.write("package-lock.json", '{"packages": {"": {}}}')
    epic.write("node_modules/.package-lock.json", '{"packages": {"node_modules/ms": {"version": "1.0.0"}}}')
    install_npm(epic, "1.0.0")
    assert "ms is installed but not in package-lock.json" in epic.run("boundary", code=3).text


def test_the_install_unseals(epic):
    epic.run("boundary")
    epic.run("install", "--reason", "again")
    assert "the install has run" in epic.run("verify", code=5).out

import json
import os

import pytest

from epicgate.setup.doctor import examine
from support.project import TASKS, Project
from support.site_fixtures import ROOT

PLAIN = '[checks.ok]\nrun = "true"\n[boundary]\nsteps = ["ok"]\n'


@pytest.fixture
def trouble(workspace):
    return lambda: [finding for finding in examine(workspace()) if finding.status != "ok"]


def test_the_example_site_from_init_to_drift(site_folder, with_node, old_node_bin, monkeypatch):
    (site_folder / "epic.toml").unlink()
    with Project.create(site_folder) as site:
        site.run("init")
        monkeypatch.setenv("PATH", str(ROOT / "tests/support/doubles"), prepend=os.pathsep)
        assert "All is well" in site.inv("doctor").out

        site.write(".prettierignore", site.read(".prettierignore").replace("/Target/", "Target/"))
        assert "Change line 2 of .prettierignore to: /Target/" in site.run("doctor", code=1).out

        site.write(
            "pnpm-lock.yaml", site.read("pnpm-lock.yaml").replace("version: 3.10.3", "version: 3.10.4")
        )
        assert "prettier is 3.10.3 (the lockfile has 3.10.4)" in site.run("doctor", "--json", code=3).out
        site.write("package.json", site.read("package.json").replace('"7.5.1"', '"7.6.0"'))
        assert "disagrees with package.json about astro" in site.run("doctor", "--json", code=3).out


def test_an_old_node_is_said_once(project, trouble, old_node_bin, monkeypatch):
    monkeypatch.setenv("PATH", str(old_node_bin), prepend=os.pathsep)
    project.configure("[node]\nversion = '>=99'\n[epic]\ninstall = 'npm ci'\n" + PLAIN)
    (finding,) = trouble()
    assert all(part in finding.message for part in (">=99", "22.23.0", "not broken"))


def test_every_missing_tool_is_listed_and_no_check_runs(project):
    project.configure(
        """
        checks.a.run = "no-such-one"
        checks.b.run = "no-such-one again"
        checks.c.run = "no-such-two"
        checks.d.run = "touch ran"
        boundary.steps = ["a", "b", "c", "d"]
        """
    )
    errors = [f["message"] for f in project.ask("doctor", code=3)["findings"] if f["status"] == "error"]
    assert [message.split("`")[1] for message in errors] == ["no-such-one", "no-such-two"]
    assert not (project / "ran").exists()


def test_a_missing_script_is_a_mistake_in_the_config(project, with_node):
    project.configure(PLAIN.replace("true", "npm run biuld"), {"package.json": '{"scripts": {"build": "x"}}'})
    assert "'biuld'" in project.run("doctor", code=2).out


def test_drift_in_an_npm_workspace(project, trouble, with_node):
    member = {"dependencies": {"left": "^1.0.0"}}
    lock = {"packages": {"": {}, "p/a": member, "node_modules/left": {"version": "1.1.0"}}}
    files = {"package.json": {"workspaces": ["p/*"]}, "p/a/package.json": member, "package-lock.json": lock}
    project.configure(PLAIN, {name: json.dumps(value) for name, value in files.items()})
    assert "left in p/a is not installed" in trouble()[0].message
    for version, says in (("2.0.0", "package.json wants ^1.0.0"), ("1.0.0", "the lockfile has 1.1.0")):
        project.write("node_modules/left/package.json", json.dumps({"version": version}))
        assert says in trouble()[0].message
    project.write("node_modules/left/package.json", '{"version": "1.1.0"}')
    assert trouble() == []


def test_patterns_that_match_nothing(project, trouble):
    project.configure(
        """
        checks.a = { run = "true", inputs = ["out/", "out/named"], writes = ["Target/"] }
        checks.idle.run = "true"
        changes.code.paths = ["source/**/*.ts", "*.ts", "Source/", "!none/"]
        generated.paths = ["Target/", "out/"]
        boundary.steps = ["a"]
        """,
        {"Source/a.ts": "x", ".gitignore": "out/\n__pycache__/\n", "out/named": "x"},
    )
    assert [finding.message for finding in trouble()] == [
        "Nothing runs idle.",
        "checks.a.inputs: 'out/' matches only files that git ignores, which are skipped.",
        "changes.code.paths: 'source/**/*.ts' matches no file. Did you mean 'Source'?",
        "changes.code.paths: '*.ts' matches no file. Did you mean '**/*.ts'?",
    ]
    assert "Nothing runs idle." in project.run("doctor", code=0).out


def test_a_state_folder_in_the_tree_must_be_in_the_root_gitignore(project, trouble, workspace):
    project.configure('state = ".epicgate"\n' + PLAIN)
    workspace().db.rows("SELECT 1")
    (finding,) = trouble()
    assert finding.next == "Add to .gitignore: /.epicgate/"
    project.write(".gitignore", "__pycache__/\n/.epicgate/\n")
    assert trouble() == []


@pytest.mark.parametrize("folder", [".", "src"])
def test_a_state_folder_that_holds_sources_is_refused(project, folder):
    project.configure(f'state = "{folder}"\n' + PLAIN, {"src/.gitignore": "mine\n"})
    project.run("card.list", code=None)
    assert "folder of its own" in project.run("doctor", code=2).text
    assert project.git("diff", "--name-only") == ""


def test_damaged_state_does_not_hide_the_rest(project, trouble, workspace):
    project.configure(PLAIN.replace("true", "no-such-tool"))
    workspace().db.rows("SELECT 1")
    project.write(".git/epicgate/state.db", b"not a database" * 99)
    state, tools = trouble()
    assert "repair --state" in state.next and "no-such-tool" in tools.message


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("import epicgate\n# ns = epicgate.namespace(globals())\n", "does not load epicgate"),
        (TASKS + "@task\ndef late(c): ...\n", "defines late after"),
        ("def (", "cannot be loaded"),
        ("from epicgate import namespace as gate\nns = gate(globals())\n", None),
    ],
)
def test_tasks_py(project, trouble, text, says):
    project.configure(PLAIN, {"tasks.py": text})
    assert [says in finding.message for finding in trouble()] == ([True] if says else [])


def test_with_no_config_the_next_step_is_init(project):
    assert "epicgate init" in project.run("doctor", code=2).err

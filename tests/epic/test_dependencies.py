"""`install --add` runs the project's own package manager. The packages are local, so no registry is asked."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from epicgate.ecosystems.adding import adder_for
from epicgate.ecosystems.project import ProjectFiles
from epicgate.errors import Invalid, Refused
from support.shared_tree import CONFIG, SharedTree

PROJECT = '[project]\nname = "p"\n'
WORKSPACE = {"package.json": '{"workspaces": ["a"]}', "a/package.json": "{}"}


@pytest.mark.parametrize(
    ("files", "cwd", "folder", "line"),
    [
        ({"package.json": "{}", "pyproject.toml": "[tool.ruff]"}, "src", "", "npm install -D"),
        ({**WORKSPACE, "pnpm-lock.yaml": ""}, "", "", "pnpm add -D --workspace-root"),
        ({**WORKSPACE, "pnpm-lock.yaml": ""}, "a", "a", "pnpm add -D"),
        ({**WORKSPACE, "yarn.lock": ""}, "", "", "yarn add -D --ignore-workspace-root-check"),
        ({"web/package.json": "{}", "web/bun.lock": ""}, "", "web", "bun add -D"),
        ({"a/pyproject.toml": PROJECT, "uv.lock": ""}, "a", "a", "uv add --dev"),
        ({"pyproject.toml": "[tool.poetry]"}, "", "", "poetry add --group dev"),
        ({"Cargo.toml": ""}, "", "", "cargo add --dev"),
        ({"go.mod": ""}, "", "", "go get"),
    ],
)
def test_the_nearest_project_chooses_the_manager(project, files, cwd, folder, line):
    for path, text in files.items():
        project.write(path, text)
    adder = adder_for(ProjectFiles(str(project.root), [*files]), cwd, None, dev=True)
    assert (adder.folder, " ".join(adder.words)) == (folder, line)


def test_doubt_and_bad_input_are_errors_that_say_what_to_do(project):
    add = ("install", "--reason", "needed", "--add")
    assert "There is no package.json" in project.run(*add, "zod", code=2).text
    project.configure("", {"package.json": "{}", "go.mod": ""})
    assert "--manager NAME" in project.run(*add, "zod", code=2).text
    assert (
        "choose from: npm in ., go in ." in project.run(*add, "zod", "yaml", "--manager", "uv", code=2).text
    )
    assert "is not a package" in project.run(*add[:-1], "--add=--global", code=2).text
    assert project.git("status", "--porcelain") == ""


@pytest.mark.slow
def test_each_card_commits_the_dependency_that_it_added(project, node_bin, monkeypatch):
    monkeypatch.setenv("PATH", str(node_bin), prepend=os.pathsep)
    for name, value in {"offline": "true", "audit": "false", "package_lock": "false"}.items():
        monkeypatch.setenv(f"npm_config_{name}", value)
    files = {f"vendor/{name}/package.json": json.dumps({"name": name, "version": "1.0.0"}) for name in "xyz"}
    manifest = json.dumps({"name": "p", "dependencies": {"z": "file:vendor/z"}}, indent=2) + "\n"
    config = CONFIG.replace('"notes/*.md"', '"package.json"')
    tree = SharedTree(project, config, {**files, "package.json": manifest, ".gitignore": "node_modules/\n"})
    tree.claim("a", "b")
    with pytest.raises(Refused) as refused:
        tree.before("a", "Bash", command="npm install zod")
    assert "epicgate install --add PACKAGE --reason TEXT" in refused.value.next_step
    tree.before("a", "Bash", command="epicgate install --add ./vendor/x --reason needed")
    added = tree.gate.install(add=["./vendor/x"], reason="needed", card="a")
    assert (added.files, added.warnings) == (["package.json"], [])
    project.run("install", "--add", "./vendor/y", "--reason", "needed", env={"EPICGATE_CARD": "b"})
    assert (project / "node_modules/y/package.json").exists()
    tree.commit("b")
    assert [*json.loads(tree.committed("package.json"))["dependencies"]] == ["y", "z"]
    assert tree.losses() == set()
    assert (
        "--add=./vendor/none.tgz"
        in project.run("install", "--add", "./vendor/none.tgz", "--reason", "x", code=1).text
    )


@pytest.mark.slow
def test_pip_installs_in_the_projects_environment_and_the_requirement_is_written_down(project):
    tree = SharedTree(project, files={"requirements.txt": "old", ".gitignore": ".venv/\n"})
    tree.claim("a")
    with zipfile.ZipFile(project.outside / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    subprocess.run([sys.executable, "-m", "venv", project / ".venv"], check=True)
    local = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(project.outside)}
    said = project.run("install", "--add", "tiny", "--reason", "needed", "--card", "a", env=local).text
    assert "No card's commit takes requirements.txt" in said
    assert project.read("requirements.txt") == "old\ntiny\n"
    project.run("-c", "import tiny", program=project / ".venv/bin/python")
    with pytest.raises(Invalid, match="go with --add"):
        tree.gate.install(reason="needed", dev=True)

"""What the manual shows is run. Tools that cannot be installed here are stood in for by small scripts."""

import json
import os
import re
import shutil
import tomllib

import pytest

from epicgate.config.validate import validate
from support.manual import PAGES, ROOT, blocks, lines, section

SAMPLES = ROOT / "tests/trackers/samples"
GHIDRA = "mkdir -p tmp/decomp; echo strings >tmp/decomp/strings.txt; echo [] >tmp/decomp/xrefs.json"


def run_examples(project, text):
    """What each line printed."""
    said = []
    for line in lines(text):
        expected = re.search(r"# exits (\d+)", line)
        said.append(project.shell(f"set -o pipefail; {line}", code=int(expected[1]) if expected else 0).out)
    return said


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    def make(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return make


@pytest.fixture
def readme_project(project):
    test = (
        "import unittest\n\nclass Test(unittest.TestCase):\n    def test(self):\n        import src.parser\n"
    )
    project.configure(*blocks(section("README"), "toml"), {"src/parser.py": "", "tests/test_parser.py": test})
    return project


def test_every_epic_toml_shown_is_valid():
    shown = [block for page in PAGES for block in blocks(section(page), "toml")]
    configs = [block for block in shown if "cards" not in tomllib.loads(block)]
    assert len(configs) > 10
    for config in configs:
        validate(config)


def test_the_readmes_day(readme_project):
    run_examples(readme_project, section("README", "A day with it"))
    assert readme_project.ask("verify")["sealed"]


@pytest.mark.slow
def test_the_commands_page(readme_project):
    page = section("commands")
    readme_project.write("tasks.py", *blocks(page, "python"))
    assert len(run_examples(readme_project, page)) > 15


def test_the_ship_page(readme_project):
    readme_project.claim("parser", "src/parser.py")
    readme_project.write("src/parser.py", "UTC = True\n")
    readme_project.run("card.done", "parser")
    readme_project.run("boundary")
    assert "Sealed" in run_examples(readme_project, section("ship"))[-1]


def test_the_import_page(project, stand_in):
    page = section("import")
    stand_in("gh", f"cat '{SAMPLES}/github.json'")
    shutil.copytree(SAMPLES / "backlog", project / "backlog")
    project.write("cards.toml", *blocks(page, "toml"))
    project.write("docs/adr/7.md")
    project.run("card.add", "schema")
    run_examples(project, page)
    cards = {card["id"]: card for card in project.ask("card.list")["cards"]}
    assert cards["parser"]["owns"] == ["src/parser/"]


def test_the_reports_page(project, stand_in):
    stand_in("gh", "cat")
    project.claim("parser", "src/")
    markdown, _ = run_examples(project, section("reports"))
    assert "parser" in markdown
    assert "parser" in project.read("epic.html")


def test_the_waves_page(project, stand_in):
    page = section("waves")
    stand_in("analyzeHeadless", GHIDRA)
    project.configure(*blocks(page, "toml"), {"bin/app": "", ".gitignore": "tmp/\n"})
    *_, waves, _, brief = run_examples(project, page)
    assert "dump:ghidra" in waves
    assert "tmp/decomp/xrefs.json" in brief


def test_the_schema_line(project):
    run_examples(project, section("epic-toml"))
    assert "checks" in json.loads(project.read("epic.schema.json"))["properties"]


@pytest.mark.parametrize(
    ("heading", "tool"),
    [
        ("Locks", "task"),
        ("Ghidra", "analyzeHeadless"),
        ("Taskwarrior", "task"),
        ("Migrations", "alembic"),
        ("A cargo target folder", "cargo"),
    ],
)
def test_a_lock_recipe_runs_its_tool_under_a_lease(project, stand_in, heading, tool):
    recipe = section("locks", heading)
    stand_in(tool, 'echo "fence $EPICGATE_FENCE"')
    project.configure("".join(blocks(recipe, "toml")), {".gitignore": "tmp/\n"})
    project.write("tmp/keep")
    assert "fence 1\n" in run_examples(project, recipe)
    assert project.ask("lock.list")["locks"] == []


def test_the_history_page(readme_project):
    run_examples(readme_project, section("history"))
    assert readme_project.read("parser.py") == "UTC = True\n"

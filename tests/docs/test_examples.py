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
def tutorial_project(project):
    page = section("tutorial")
    run_examples(project, section("tutorial", "A tiny project"))
    project.configure(*blocks(page, "toml"), {"tests/test_all.py": blocks(page, "python")[0]})
    return project


def test_every_epic_toml_shown_is_valid():
    shown = [block for page in PAGES for block in blocks(section(page), "toml")]
    configs = [block for block in shown if "cards" not in tomllib.loads(block)]
    assert len(configs) > 3
    for config in configs:
        validate(config)


def test_the_ship_page(tutorial_project):
    tutorial_project.claim("parser", "src/parser.py")
    tutorial_project.write("src/parser.py", tutorial_project.read("src/parser.py") + "DAYS = 7\n")
    tutorial_project.run("card.done", "parser")
    tutorial_project.run("boundary")
    assert "Sealed" in run_examples(tutorial_project, section("ship"))[-1]


def test_the_schema_line(project):
    run_examples(project, section("epic-toml"))
    assert "checks" in json.loads(project.read("epic.schema.json"))["properties"]


def test_the_history_page(tutorial_project):
    run_examples(tutorial_project, section("history"))
    assert tutorial_project.read("parser.py") == "UTC = True\n"


@pytest.mark.slow
def test_the_tutorial(tutorial_project):
    tutorial_project.write("NOTES.md")  # the tutorial makes the first commit
    said = "".join(run_examples(tutorial_project, "## Two" + section("tutorial").partition("## Two")[2]))
    assert "the failure comes from card feed" in said
    assert tutorial_project.git("log", "-2", "--format=%s") == "Show a footer\nStore dates in UTC"


def test_the_readmes_way_by_hand(tutorial_project):
    run_examples(tutorial_project, re.search(r"(?s)By hand.*By dispatch", section("README"))[0])
    assert tutorial_project.ask("verify", "--commit", "HEAD")["sealed"]


def test_the_checks_page(tutorial_project):
    said = run_examples(tutorial_project, section("checks"))
    assert "1 checked" in said[3] and "Sealed" in said[-1]


@pytest.mark.slow
def test_the_cards_page(tutorial_project, stand_in):
    page = section("cards")
    stand_in("gh", f"cat '{SAMPLES}/github.json'")
    shutil.copytree(SAMPLES / "backlog", tutorial_project / "backlog")
    tutorial_project.write("cards.toml", *blocks(page, "toml"))
    run_examples(tutorial_project, page)
    cards = {card["id"]: card for card in tutorial_project.ask("card.list")["cards"]}
    assert (cards["local"]["status"], cards["feed"]["owns"]) == ("dropped", ["src/feed/"])


def test_the_leases_shown(project, stand_in):
    stand_in("task", 'echo "fence $EPICGATE_FENCE"')
    assert "fence 1\n" in run_examples(project, section("locks", "Leases"))
    assert project.ask("lock.list")["locks"] == []


def test_the_dump_shown(project, stand_in):
    page = section("locks", "Dumps")
    stand_in("analyzeHeadless", GHIDRA)
    project.configure(*blocks(page, "toml"), {"bin/app": "", ".gitignore": "tmp/\n"})
    *_, waves, _, brief = run_examples(project, page)
    assert "dump:ghidra" in waves
    assert "tmp/decomp/xrefs.json" in brief

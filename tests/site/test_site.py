"""The example site, with the real Node, pnpm, tsc, prettier and Astro. Only `spacetime` is a double."""

import json
import os
import re
import shutil
import sys

import pytest

from support.cues import owed, statuses
from support.project import Project
from support.site_fixtures import REAL_ENVIRONMENT, ROOT, SITE_ENVIRONMENT

EXCERPT = "Maintain/Source/Text/Excerpt.ts"
SLUG = "Maintain/Source/Text/Slug.ts"
MODULE = "Maintain/Spacetime/spacetimedb"


@pytest.fixture
def site(site_folder, node_bin, monkeypatch):
    for folder in (node_bin, ROOT / "tests/support/doubles"):
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    with Project.create(site_folder) as project:
        yield project


def edit(site, path, old, new):
    assert old in site.read(path)
    site.write(path, site.read(path).replace(old, new))


def test_the_demo(project, node_bin, site_folder):
    env = {**SITE_ENVIRONMENT, "HOME": REAL_ENVIRONMENT["HOME"], "PATH": f"{node_bin}:{os.environ['PATH']}"}
    out = project.run(ROOT / "examples/demo.py", program=sys.executable, env=env).out
    for sign in ("passed-alone", "# Escalation E1", "git hash-object", "scrape feed", "ran to its end"):
        assert sign in out
    assert "scrape almanac" not in out
    assert re.search(r"moon +done +2 attempts.*Sealed", out, re.DOTALL)
    assert re.search(r"Epic-Seal: .*Epic-Card: year", out, re.DOTALL)


def test_a_page_with_a_type_error_builds_and_is_not_sealed(site):
    edit(site, "Source/pages/index.astro", "count: number", "count: string")
    edit(site, "Maintain/Source/Parser/feed.ts", "Observatory news", "Dome news")
    assert statuses(site.ask("narrow")) == [
        ("types", "passed"),
        ("format", "passed"),
        ("site-types", "deferred"),
    ]
    assert not (site / "Target").exists()

    answer = site.ask("boundary", code=1)

    passed = [(name, "passed") for name in ("types", "module", "format", "site")]
    assert statuses(answer) == [*passed, ("site-types", "failed"), ("scrape", "not-run")]
    assert answer["checks"][0]["source"] == ("ran" if "EPICGATE_PORTABLE" in os.environ else "cached")
    site.git("checkout", "Source/pages/index.astro")
    answer = site.ask("boundary")
    assert (answer["sealed"], owed(answer)) == (True, [])
    assert answer["uncommitted"] == ["Maintain/Source/Parser/feed.ts", "Maintain/Storage/feed.jsonl"]
    assert (site / "Target/index.html").exists()


def test_a_type_error_that_was_committed_before_is_not_sealed(site):
    edit(site, "Source/pages/index.astro", "count: number", "count: string")
    site.commit()  # so that no change selects the check
    deferred = [word for name in ("types", "module", "format", "site") for word in ("--defer", name)]
    assert ("site-types", "failed") in statuses(site.ask("boundary", *deferred, code=1))


def test_a_siblings_syntax_error_that_hides_my_type_error_is_mine(site):
    site.claim("mine", EXCERPT)
    site.claim("sibling", SLUG)
    edit(site, SLUG, "string {", "string {{")
    edit(site, EXCERPT, "160", "120")
    assert site.ask("narrow", "--card", "mine")["checks"][0]["blame"]["cards"] == ["sibling"]

    # The error that this causes is printed in other files.
    edit(site, EXCERPT, "export function excerpt", "export function shorten")
    result = site.run("narrow", "--card", "mine", code=1)
    assert "blame: yours" in result.out
    assert "Parser/feed.ts(3,10): error TS2305" in result.out


@pytest.mark.parametrize("ignore_file", [".prettierignore", ".gitignore"])
def test_an_unanchored_entry_fails_before_the_format_step(site, ignore_file):
    edit(site, ignore_file, "\n/Target/", "\nTarget/")
    result = site.run("boundary", "--defer", "types", "--defer", "module", code=1)
    for sign in ("Maintain/Source/Browser/Target/Client.ts", ignore_file, "/Target/"):
        assert sign in result.out
    assert not (site / "Target").exists()


def test_a_file_that_prettier_ignores_is_not_called_checked(site):
    site.write("Maintain/Pages/notes.md", "*   badly    formatted")
    assert site.ask("narrow")["files"][0]["status"] == "deferred"
    site.write("notes.md", "*   badly    formatted")
    assert statuses(site.ask("narrow", code=1)) == [("docs", "failed")]


def test_an_old_node_is_the_machines_fault_and_a_good_one_elsewhere_is_used(
    site, node_bin, old_node_bin, own_home
):
    tools = own_home / "bin"
    tools.mkdir()
    for name in ("git", "bash", "sh", "sed", "dirname", "uname", "epicgate"):
        (tools / name).symlink_to(shutil.which(name))
    env = {"PATH": f"{old_node_bin}:{tools}"}
    edit(site, "epic.toml", 'version = ">=22.23.4"', "")
    edit(site, "package.json", '">=22.23.4"', '">=20"')  # so the floor can only come from Astro itself

    for command in (("narrow", SLUG), ("boundary",)):
        said = site.run(*command, env=env, code=3).err
        for sign in ("22.23.0", "22.23.4", "(astro)", "nvm", "The repository is not broken"):
            assert sign in said
    assert not (site / ".git/epicgate/worktrees/main/logs").exists()

    managed = own_home / ".nvm/versions/node/v26.5.1/bin"
    managed.mkdir(parents=True)
    (managed / "node").symlink_to(node_bin / "node")
    (tools / "pnpm").symlink_to((node_bin / "pnpm").resolve())
    line = site.ask("narrow", SLUG, env=env)["checks"][0]["command"]
    assert line.startswith(f"PATH={managed}:{site.root}/node_modules/.bin:")


def test_a_pinned_old_node_beats_path_and_is_noticed(site, old_node_bin):
    (site / "node_modules/.bin/node").symlink_to(old_node_bin / "node")
    assert "pnpm prefers it to PATH" in site.run("narrow", "README.md", code=3).err


def test_a_check_never_installs_when_dependencies_drift(site):
    package = json.loads(site.read("package.json"))
    package["devDependencies"]["is-number"] = "7.0.0"
    site.write("package.json", json.dumps(package))
    site.run("narrow", "README.md")
    assert site.git("status", "--porcelain") == " M package.json"
    assert not (site / "node_modules/is-number").exists()


def test_tools_that_exit_0_without_checking_do_not_pass(site):
    (site / MODULE / "node_modules/.bin/tsc").unlink()
    assert "tsc not found" in site.ask("narrow", f"{MODULE}/src", code=1)["checks"][0]["reason"]
    site.write(".astro/types.d.ts")
    (site / "node_modules/@astrojs/check").unlink()
    assert "@astrojs/check" in site.run("narrow", "Source/pages/index.astro", code=3).err

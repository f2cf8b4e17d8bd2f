"""Without observation, a receipt still depends on the real tools and packages."""

import os

import pytest

PORTABLE = {"EPICGATE_PORTABLE": "1"}


def source(project, **options):
    return project.ask("narrow", "README.md", **options)["checks"][0]["source"]


def configure(project, run, files=None):
    check = f"[checks.c]\nrun = '{run}'\ninputs = ['README.md']\n[changes.c]\npaths = ['*.md']\nrun = ['c']"
    project.configure(check, {".gitignore": "node_modules\n.venv\n", **(files or {})})


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.mark.parametrize(
    ("shim", "second"), [('exec "{0}/manager" exec tool', "cached"), ("{0}/manager", "ran")]
)
def test_the_version_behind_a_shim_counts(project, shim, second):
    top = project.outside
    chosen = f"{top}/$(cat {top}/version)/tool"
    script(top / "manager", f'if [ "$1" = which ]; then echo {chosen}; else exec {chosen}; fi')
    script(top / "shims/tool", shim.format(top))
    script(top / "1/tool", "exit 0")
    script(top / "2/tool", "exit 1")
    configure(project, "tool")
    env = {**PORTABLE, "PATH": f"{top}/shims:{os.environ['PATH']}"}
    (top / "version").write_text("1")
    assert [source(project, env=env), source(project, env=env)] == ["ran", second]
    (top / "version").write_text("2")
    assert source(project, env=env, code=1) == "ran"


@pytest.mark.parametrize(
    "installed",
    [".venv/lib/python3.11/site-packages/six-2.dist-info/RECORD", "apps/a/node_modules/@x/y/package.json"],
)
def test_packages_that_the_command_does_not_name_count(project, installed):
    configure(project, "true", {"bun.lock": "{}", "package.json": '{"workspaces": ["apps/*"]}'})
    assert [source(project, env=PORTABLE), source(project, env=PORTABLE)] == ["ran", "cached"]
    project.write(installed, '{"version": "2.0.0"}')
    assert source(project, env=PORTABLE) == "ran"

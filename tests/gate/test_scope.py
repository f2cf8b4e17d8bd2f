"""What a seal says that it does not cover, and what it may not rest on."""

import json
import sys

import pytest

EITHER_WAY = pytest.mark.parametrize("env", [{}, {"EPICGATE_PORTABLE": "1"}], ids=["observed", "portable"])
MARKERS = "git grep --untracked -nIE '^(<{7}|>{7})( |$)'; test $? -eq 1"
IMPORT = f"{sys.executable} -Sc 'import app.main'"


def configure(project, *runs, more="", files=()):
    checks = "".join(f"[checks.c{n}]\nrun = {json.dumps(run)}\n" for n, run in enumerate(runs))
    project.configure(
        f"{checks}[boundary]\nsteps = {[f'c{n}' for n in range(len(runs))]}\n{more}",
        {
            "app/main.py": "",
            ".gitignore": ".env\nlib/\n*.out\n.venv/\nnode_modules/\n__pycache__/\n",
            **dict(files),
        },
    )


@EITHER_WAY
def test_a_changed_source_that_no_step_read_is_unchecked_until_one_does(project, env):
    configure(project, MARKERS, IMPORT)
    project.write("app/main.py", "A = 1\n")
    assert "Deferred: nothing" in project.run("boundary", env=env).out
    project.write("app/main.py", "A = 22\n")
    project.shell(IMPORT)  # so the step finds its bytecode, and never opens it
    for path in ("tool.rb", "notes.md"):
        project.write(path, "}}} not code")
    assert project.ask("boundary", env=env)["unchecked"] == ["tool.rb"]
    said = project.run("boundary", env=env).out
    assert "Unchecked, since no step read it: tool.rb" in said and "Deferred: nothing" not in said
    assert project.ask("verify")["unchecked"] == ["tool.rb"]
    configure(project, IMPORT, "cat tool.rb")
    assert project.ask("boundary", env=env)["unchecked"] == []


def test_what_is_left_to_ci_is_repeated_everywhere(project):
    configure(project, "true", more="left_to_ci = ['playwright test <b>']")
    project.run("start", "e")
    for command in ("boundary", "verify", "report"):
        assert project.ask(command)["left_to_ci"] == ["playwright test <b>"]
        said = project.run(command).out
        assert "playwright test" in said and "Deferred: nothing" not in said
    project.run("finish")
    project.run("report", "--html", "../epic.html")
    assert "playwright test &lt;b&gt;" in project.read("../epic.html")


def test_the_search_for_conflict_markers_alone_is_no_seal(project):
    configure(project, MARKERS)
    assert "add your tests" in project.ask("boundary", code=5)["next"]
    project.run("verify", code=5)


@EITHER_WAY
@pytest.mark.parametrize("before", ["MODE=a", None])
def test_verify_and_finish_notice_an_ignored_file_that_a_step_read(project, env, before):
    configure(project, "echo $$ > report.out", "cat report.out; ! grep -q =b .env")
    if before:
        project.write(".env", before)
    project.run("start", "e")
    project.run("boundary", env=env)
    project.write("report.out", "a step's own output")
    project.run("verify")
    project.write(".env", "MODE=b")
    assert ".env, which git ignores" in project.run("verify", code=5).out
    assert project.run("finish", code=None).code


@EITHER_WAY
def test_no_seal_rests_on_a_source_that_a_card_made_and_git_ignores(project, env):
    configure(project, IMPORT)
    project.write("app/lib/older.py", "")
    project.claim("a", "app/")
    project.write("app/main.py", "import app.lib.older\n")
    project.write("app/notes/lib/scratch.txt")
    project.run("card.done", "a")
    project.run("boundary", env=env)
    project.write("app/lib/util.py", "")
    project.write("app/main.py", "import app.lib.util\n")
    assert "app/lib/util.py, which git ignores" in project.run("boundary", env=env, code=4).text


def install(project, name, requires="", entry_points=""):
    site = ".venv/lib/python3.11/site-packages"
    info = f"{site}/{name}-1.dist-info"
    project.write(f"{info}/METADATA", f"Name: {name}\nVersion: 1\n{requires}")
    project.write(f"{info}/RECORD", f"{name}_module.py,,\n")
    project.write(f"{info}/entry_points.txt", entry_points)
    project.write(f"{site}/{name}_module.py", "")


@pytest.mark.parametrize(
    ("path", "form"),
    [
        ("requirements.txt", lambda names: "".join(f"{name}>=1  # not used, plugin\n" for name in names)),
        ("pyproject.toml", lambda names: f"[project]\nname = 'app'\ndependencies = {names}\n[tool.used]\n"),
    ],
)
@pytest.mark.parametrize(("removed", "code"), [("used", 3), ("plugin", 3), ("idle", 0), ("brought", 0)])
def test_no_seal_rests_on_a_python_package_that_was_removed(project, path, form, removed, code):
    names = ["used", "plugin", "idle", "brought", "big"]
    configure(project, "true", files={path: form(names), "b.py": "import brought_module, used_module\n"})
    for name in ("used", "idle", "brought"):
        install(project, name)
    install(project, "big", requires="Requires-Dist: brought>=1\n")
    install(project, "plugin", entry_points="[pytest11]\np = plugin_module\n")
    project.write(path, form([name for name in names if name != removed]))
    assert (f"no longer have {removed}," if code else "Sealed") in project.run("boundary", code=code).text


@pytest.mark.parametrize(("source", "code"), [("import a from 'left-pad/x'", 3), ("// left-pad is gone", 0)])
def test_no_seal_rests_on_a_node_package_that_was_removed(project, source, code):
    manifest = '{"dependencies": {"left-pad": "1"}}'
    configure(project, "true", files={"web/package.json": manifest, "web/a.js": source})
    project.write("web/node_modules/left-pad/package.json", '{"version": "1.0.0"}')
    project.write("web/package.json", "{}")
    assert project.ask("boundary", code=code)["sealed"] == (code == 0)


@pytest.mark.parametrize(("line", "code"), [("used==2 \\\n  --hash=sha256:0", 3), ("used>=0.5  # wider", 0)])
def test_no_seal_rests_on_a_version_that_the_requirements_now_rule_out(project, line, code):
    configure(project, "true", files={"requirements.txt": "used==1\n"})
    install(project, "used")
    project.write("requirements.txt", line)
    assert project.ask("boundary", code=code)["sealed"] == (code == 0)

"""Warm checkers answer narrow alone, miss no edit, and end."""

import os
import stat

import psutil
import pytest

from epicgate.checks import warm
from support.cues import owed
from support.node_packages import installed, lend, packages, with_node  # noqa: F401
from support.project import wait_for

SETTINGS = '{"compilerOptions": {"noEmit": true, "strict": true, "lib": ["es5"], "types": []}}'
TOOLS = {
    "mypy": (
        "mypy --no-site-packages .",
        "py",
        "N: int = 1\n",
        "N: str = ''\n",
        "from a import N\nM: int = N\n",
    ),
    "tsc": ("tsc", "ts", "export const N = 11;", "export const N = '';", "import {N} from './a'; N * 2;"),
}


def servers(project):
    found = psutil.process_iter(["cmdline", "cwd"])
    ours = [each for each in found if each.info["cwd"] == str(project.root)]
    return [each for each in ours if "/warm/" in " ".join(each.info["cmdline"] or ())]


@pytest.fixture
def checked(project, monkeypatch, request):
    tool = getattr(request, "param", "tsc")
    run, suffix, good, bad, user = TOOLS[tool]
    monkeypatch.delenv("EPICGATE_WARM")
    if tool == "tsc":
        request.getfixturevalue("lend")("typescript")
    config = f"[checks.types]\nrun = '{run}'\nconfig = ['tsconfig.json']\nisolate = false\n"
    config += f"[changes.all]\npaths = ['*.{suffix}']\nrun = ['types']\n[boundary]\nsteps = ['types']"
    files = {f"a.{suffix}": "", f"b.{suffix}": user, "tsconfig.json": SETTINGS, "tasks.py": ""}
    project.configure(config, {**files, ".gitignore": ".mypy_cache/\nnode_modules/\n"})
    project.claim("a", f"a.{suffix}")
    project.write(f"a.{suffix}", good)
    yield project / f"a.{suffix}", good, bad.ljust(len(good))
    for each in servers(project):
        each.kill()


def narrow(project, code=0):
    return project.ask("narrow", "--card", "a", code=code)["checks"][0]


@pytest.mark.parametrize("checked", ["tsc", pytest.param("mypy", marks=pytest.mark.slow)], indirect=True)
@pytest.mark.slow
def test_a_warm_pass_serves_only_narrow_and_misses_no_edit(project, checked, own_home):
    file, good, bad = checked
    assert narrow(project)["reason"] == "by a warm checker"
    (server,) = servers(project)
    (socket,) = (each for each in own_home.glob("tmp/*/warm/*") if each.is_socket())
    assert stat.S_IMODE(socket.stat().st_mode) == 0o600
    again = project.ask("narrow", "--card", "a")
    assert (again["checks"][0]["source"], owed(again)) == ("cached", ["types"])

    before = file.stat()
    file.write_text(bad[: len(good)] if file.suffix == ".ts" else "N: str =''\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    assert "b." in narrow(project, code=1)["failures"][0]["id"]
    file.unlink()
    narrow(project, code=1)
    file.write_text(good + "\n")
    assert narrow(project)["reason"] == "by a warm checker" and servers(project) == [server]

    (check,) = project.ask("card.done", "a")["checks"]
    assert (check["source"], check["reason"]) == ("ran", "")
    project.run("finish", "--abandon")
    wait_for(lambda: not servers(project))


@pytest.mark.slow
def test_new_settings_restart_it_and_its_death_leaves_the_cold_command(project, checked):
    file, good, _ = checked
    narrow(project)
    (first,) = servers(project)
    project.write("tsconfig.json", SETTINGS + "\n")
    assert narrow(project)["reason"] == ""
    wait_for(lambda: first not in servers(project))
    file.write_text(good + "\n\n")
    assert narrow(project)["reason"] == "by a warm checker"
    (second,) = servers(project)
    second.kill()
    file.write_text(good + "\n")
    check = narrow(project)
    assert (check["status"], check["reason"]) == ("passed", "")


@pytest.mark.slow
def test_a_server_over_the_cap_is_ended_and_not_started_again(project, checked, monkeypatch, own_home):
    file, good, _ = checked
    monkeypatch.setattr(warm, "_MOST_MEGABYTES", 1)
    narrow(project)
    assert not any(each.is_socket() for each in own_home.glob("tmp/*/warm/*"))
    file.write_text(good + "\n")
    assert narrow(project)["reason"] == ""


ESLINT = """
[checks.lint]
run = "node_modules/.bin/eslint ."
narrow = "node_modules/.bin/eslint {files}"
isolate = false
[changes.all]
paths = ["src/"]
run = ["lint"]
"""
SETTINGS_WITH_A_PLUGIN = """
import { readFileSync } from "node:fs";
import "node:process"; // it opens the standard input
import { readFile } from "node:fs/promises";
import rules from "./rules.mjs";
Object.assign(rules, JSON.parse(await readFile("rules.json", "utf8")));
let banned;
const create = (context) => ({
  Identifier(node) {
    banned ??= readFileSync("banned.txt", "utf8");
    if (node.name === banned) context.report({ node, message: "banned" });
  },
});
export default [{ plugins: { own: { rules: { ban: { create } } } }, rules: { ...rules, "own/ban": 2 } }];
"""


@pytest.fixture
def linted(project, monkeypatch, with_node):  # noqa: F811
    monkeypatch.delenv("EPICGATE_WARM")
    program = installed("eslint", {"eslint": "9.39.2"}) / "eslint/bin/eslint.js"
    program.chmod(0o755)
    files = {
        "eslint.config.mjs": SETTINGS_WITH_A_PLUGIN,
        "rules.mjs": "export default {};",
        "rules.json": "{}",
        "banned.txt": "no",
    }
    project.configure(ESLINT, {**files, "src/a.js": "", "src/b c.js": "", ".gitignore": "node_modules/\n"})
    (project / "node_modules/.bin").mkdir(parents=True)
    (project / "node_modules/.bin/eslint").symlink_to(program)

    def lint(path, text, code=0):
        project.write(path, text)
        return project.ask("narrow", path, code=code)["checks"][0]["reason"]

    yield lint
    for each in servers(project):
        each.kill()


@pytest.mark.slow
def test_one_eslint_lints_each_workers_own_files(project, linted):
    assert linted("src/a.js", "let yes;") == "by a warm checker"
    (server,) = servers(project)
    linted("src/a.js", "let no;", code=1)
    assert linted("src/b c.js", "let yes;") == "by a warm checker" and servers(project) == [server]
    linted("src/a.js", "let no;", code=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("banned.txt", "yes"),
        ("rules.mjs", "export default {'no-unused-vars': 2};"),
        ("rules.json", '{"no-unused-vars": 2}'),
    ],
)
def test_eslint_does_not_answer_from_a_file_that_it_remembers(project, linted, path, text):
    project.write(".git/info/exclude", path)  # so that only the server can notice
    project.git("rm", "-q", "--cached", path)
    assert linted("src/a.js", "let yes;") == "by a warm checker"
    project.write(path, text)
    linted("src/a.js", "let yes;", code=1)


@pytest.mark.slow
def test_any_file_but_sources_and_prose_may_be_a_setting_of_eslint(project, linted):
    linted("src/a.js", "let yes;")
    project.write("README.md", "edited")
    assert linted("src/a.js", "let yes; ") == "by a warm checker"
    project.write("tasks.py", "# edited")
    assert linted("src/a.js", "let yes;  ") == ""


@pytest.mark.slow
def test_a_repeated_pass_notices_an_ignored_file(project, checked):
    file, _, _ = checked
    project.write(".git/info/exclude", "made.ts\n")
    project.write("made.ts", "export const N = 1;")
    file.write_text("export { N } from './made';")
    assert narrow(project)["reason"] == "by a warm checker"
    project.write("made.ts", "export const N = '';")
    narrow(project, code=1)

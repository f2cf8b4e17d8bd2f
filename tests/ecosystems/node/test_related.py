import json

import pytest

from support.node_packages import RUNNERS, installed, with_node  # noqa: F401
from support.selections import accounts, chosen, fix_recorded_times, selecting

PROGRAMS = {"jest": "bin/jest.js", "vitest": "vitest.mjs"}
LINES = {
    "jest": ("jest", "jest --runTestsByPath {selected}"),
    "vitest": ("vitest run", "vitest run {selected}"),
}


@pytest.fixture
def with_runners(project, with_node):  # noqa: F811
    folder = installed("test-runners", RUNNERS)
    (project / "node_modules/.bin").mkdir(parents=True)
    for name, program in PROGRAMS.items():
        (folder / name / program).chmod(0o755)
        (project / "node_modules" / name).symlink_to(folder / name)
        (project / "node_modules/.bin" / name).symlink_to(folder / name / program)
    (project / "node_modules/@vitest").symlink_to(folder / "@vitest")
    project.write(".git/info/exclude", "node_modules/\ndist/\ncoverage/\n")


def suite(tool):
    use, give = (
        ("import N from '{}';", "export default")
        if tool == "vitest"
        else ("const N = require('{}');", "module.exports =")
    )
    settings = {"globals": True, "setupFiles": ["./setup.js"]}
    return {
        "package.json": json.dumps({"jest": {"setupFiles": ["./setup.js"], "transform": {}}}),
        "vitest.config.mjs": f"export default {json.dumps({'test': settings})}",
        "setup.js": use.format("./src/clock.js"),
        **{f"src/{name}.js": f"{give} 1;" for name in ("a", "b", "clock", "lonely")},
        **{
            f"{name}.test.js": use.format(f"./src/{name}.js") + " test('n', () => expect(N).toBe(1));"
            for name in "ab"
        },
    }


@pytest.mark.parametrize("tool", PROGRAMS)
@pytest.mark.slow
def test_runs_the_tests_that_import_the_change(project, with_runners, tool):
    project.configure(selecting(tool, *LINES[tool]), suite(tool))
    for name in ("a", "lonely"):
        project.write(f"src/{name}.js", project.read("src/a.js").replace("1", "2"))
    answer = project.ask("narrow", code=1)
    assert answer["checks"][0]["command"].endswith(" a.test.js")
    assert accounts(answer) == {"src/a.js": "checked", "src/lonely.js": "deferred"}
    assert "Expected" in project.read(answer["checks"][0]["log"])
    assert chosen(project, "src/clock.js", after=tool) == LINES[tool][0].split()[1:]


def test_a_snapshot_selects_its_test_and_data_selects_all(project, with_runners):
    more = {"__snapshots__/b.test.js.snap": "", "cases.json": "{}"}
    project.configure(selecting("vitest", *LINES["vitest"]), suite("vitest") | more)
    assert chosen(project, "__snapshots__/b.test.js.snap", after="run") == ["b.test.js"]
    assert chosen(project, "cases.json", after="run") == []


def test_tests_behind_another_packages_build_are_selected(project, with_runners):
    files = {"package.json": "{}", "lib/src/index.js": "export default 1;"}
    for name, needs in {"lib": {}, "app": {"lib": "*"}, "other": {}}.items():
        files[f"{name}/package.json"] = json.dumps({"name": name, "dependencies": needs})
        files[f"{name}/x.test.js"] = "import './src/index.js'" if name == "lib" else ""
    project.configure(selecting("vitest", *LINES["vitest"]), files)
    assert chosen(project, "lib/src/index.js", after="run") == ["app/x.test.js", "lib/x.test.js"]


@pytest.mark.parametrize(
    ("tool", "flags"),
    [("vitest", ""), ("vitest", "--pool threads"), ("vitest", "--coverage"), ("jest", "-i")],
)
@pytest.mark.slow
def test_a_record_selects_the_test_files_that_ran_the_changed_function(project, with_runners, tool, flags):
    use, give = (
        ("import * as lib from", "export")
        if tool == "vitest"
        else ("const lib = require", "module.exports =")
    )
    source = "function f() { return 1; }\nconst g = () => 2;\nclass C { m() { return 3; } }\nconst K = 4;\n"
    source += f"{give} {{ f, g, C, K }};"
    line = (
        use
        + (" './lib.js';" if tool == "vitest" else "('./lib.js');")
        + " test('n', () => expect({}).toBe({}));"
    )
    calls = {"f": "lib.f()", "g": "lib.g()", "m": "new lib.C().m()", "k": "lib.K"}
    files = {f"{name}.test.js": line.format(call, n) for n, (name, call) in enumerate(calls.items(), 1)}
    run, narrow = LINES[tool]
    config = selecting(tool, f"{run} {flags}", narrow) + "[boundary]\nsteps = ['test']"
    settings = {path: text for path, text in suite(tool).items() if ".test." not in path}
    project.configure(config, {**settings, **files, "lib.js": source})
    project.run("boundary")
    last = narrow.split()[1]
    for n, name in enumerate("fgm", 1):
        project.write("lib.js", source.replace(f" {n};", " 0;"))
        assert chosen(project, "lib.js", after=last) == [f"{name}.test.js"]
    project.write("lib.js", source)
    project.claim("a", "lib.js")
    project.write("lib.js", source.replace("K = 4", "K = 0"))
    failures = project.ask("card.done", "a", code=1)["checks"][0]["failures"]
    assert [each["id"] for each in failures] == ["k.test.js::n"]


@pytest.mark.parametrize("tool", PROGRAMS)
@pytest.mark.slow
def test_a_test_that_reaches_the_change_through_a_build_or_a_process_is_selected(project, with_runners, tool):
    files = suite(tool)
    files["built.test.js"] = files["a.test.js"].replace("src/a", "dist/a")
    # No import shows that a package starts a process.
    project.write(
        "node_modules/starter/index.js", "module.exports = () => require('child_process').execSync('true');"
    )
    thread = "new (require('worker_threads').Worker)('', { eval: true });"
    project.write("node_modules/threader/index.js", f"module.exports = () => {{ {thread} }};")
    files["thread.test.js"] = "test('n', () => { require('threader')(); });"
    files["child.test.js"] = "test('n', () => { require('starter')(); });"
    build = "[checks.build]\nrun = 'mkdir -p dist && cp src/a.js dist'\nwrites = ['dist/']\n"
    config = selecting(tool, *LINES[tool], keys="needs = ['build']") + build + "[boundary]\nsteps = ['test']"
    project.configure(config, files)
    last = LINES[tool][1].split()[1]
    assert chosen(project, "src/a.js", after=tool) == LINES[tool][0].split()[1:], "all, with no record"
    project.run("boundary")
    fix_recorded_times(project)
    project.write("src/a.js", files["src/a.js"].replace("1", "2"))
    assert chosen(project, "src/a.js", after=last) == [
        f"{n}.test.js" for n in ("a", "built", "child", "thread")
    ]

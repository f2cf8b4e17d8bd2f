import json

import pytest

from support.node_packages import installed, with_node  # noqa: F401
from support.selections import accounts, chosen, selecting

RUNNERS = {"jest": "30.5.2", "vitest": "5.1.2"}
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
    project.write(".git/info/exclude", "node_modules/\ndist/\n")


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


@pytest.mark.parametrize("tool", RUNNERS)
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

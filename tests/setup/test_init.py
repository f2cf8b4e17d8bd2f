import dataclasses
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from epicgate.config.globs import Globs
from epicgate.config.validate import validate
from epicgate.setup.presets import PRESETS
from support.drafts import drafted
from support.project import TASKS
from support.site_fixtures import REAL_ENVIRONMENT, SITE


def plain(value):
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value.patterns if isinstance(value, Globs) else value


def works_at_once(project, files, path, broken, caught_by):
    """A healthy project seals with no edit to epic.toml, and a broken file fails."""
    (project / "tasks.py").unlink()
    for name, text in files.items():
        project.write(name, text if isinstance(text, str) else json.dumps(text))
    project.commit()
    project.run("init")
    assert project.ask("boundary")["sealed"]
    assert {finding["status"] for finding in project.ask("doctor")["findings"]} == {"ok"}
    project.write(path, broken)
    checks = project.ask("narrow", path, code=1)["checks"]
    assert caught_by in [check["name"] for check in checks if check["status"] == "failed"]


def test_a_project_with_no_toolchain_gets_a_check_but_no_seal(project):
    project.write("a.txt", "Title\n=======\n")
    assert "nothing can be sealed" in project.ask("init")["warnings"][0]
    assert "conflict markers" in project.ask("boundary", code=5)["unsealed_because"]
    project.write("a.txt", "<" * 7 + " HEAD\n")
    project.run("narrow", "a.txt", code=1)


@pytest.mark.slow
def test_a_python_package(project):
    files = {
        "pyproject.toml": "[project]\nname = 'shop'\n[tool.ruff.format]\n[tool.pytest.ini_options]\n",
        "src/shop/__init__.py": "PRICE = 1\n",
        "tests/test_shop.py": "import shop\n\n\ndef test_price():\n    assert shop.PRICE == 1\n",
        ".gitignore": "",
    }
    works_at_once(project, files, "src/shop/__init__.py", "PRICE = missing\n", "lint")


@pytest.mark.slow
def test_python_with_only_the_standard_library(project):
    test = "import unittest, shop\nclass T(unittest.TestCase):\n def test(self): assert shop.PRICE\n"
    works_at_once(
        project, {"shop.py": "PRICE = 1\n", "tests/test_shop.py": test}, "shop.py", "def (\n", "syntax"
    )


@pytest.mark.slow
def test_an_npm_workspace(project, lend):
    lend("typescript")
    lend("prettier3")
    tools = {"typescript": "^6", "prettier": "^3"}
    files = {
        "package.json": {"workspaces": ["packages/*"], "devDependencies": tools},
        ".prettierignore": "*.json\ndist/\n",
        "tsconfig.json": {"compilerOptions": {"strict": True, "lib": ["es5"], "skipLibCheck": True}},
        "packages/a/package.json": {"name": "a", "scripts": {"build": "mkdir -p dist && echo $$ > dist/a"}},
        "packages/a/tsconfig.json": {"extends": "../../tsconfig.json", "include": ["src"]},
        "packages/a/src/a.ts": "export const a: number = 1;\n",
        "packages/b/package.json": {"name": "b"},
    }
    works_at_once(project, files, "packages/a/src/a.ts", 'export const a: number = "";\n', "types")
    assert (project / "packages/a/dist/a").exists()


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
@pytest.mark.slow
def test_cargo(project, monkeypatch):
    monkeypatch.setenv(
        "RUSTUP_HOME", REAL_ENVIRONMENT.get("RUSTUP_HOME", f"{REAL_ENVIRONMENT['HOME']}/.rustup")
    )
    files = {
        "Cargo.toml": "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n",
        "src/lib.rs": "pub const PRICE: u8 = 1;\n",
        ".gitignore": "/target\n",
    }
    works_at_once(project, files, "src/lib.rs", 'pub const PRICE: u8 = "";\n', "compile")


@pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")
@pytest.mark.slow
def test_go(project):
    files = {"go.mod": "module shop\n\ngo 1.19\n", "main.go": "package main\n\nfunc main() {}\n"}
    works_at_once(project, files, "main.go", "package main\nfunc main( ) {}\n", "format")


@pytest.mark.parametrize("preset", [None, "astro-spacetime"])
def test_the_example_site_gets_its_own_config(tmp_path, preset):
    shutil.copytree(SITE, tmp_path / "site", ignore=shutil.ignore_patterns("node_modules"))
    assert plain(drafted(tmp_path / "site", preset=preset)) == plain(
        validate((SITE / "epic.toml").read_text())
    )


def test_the_preset_leaves_out_what_is_not_there(tmp_path):
    files = {"package.json": {"dependencies": {"astro": "7"}}, "package-lock.json": {}, "src/a.astro": ""}
    config = drafted(tmp_path, files, "astro-spacetime")
    assert {name: check.run for name, check in config.checks.items()} == {"site": "astro build"}
    assert (config.changes["site"].run, config.epic.install, config.guard.deny) == ((), "npm ci", ())
    assert not config.storage.paths


def test_an_astro_site_in_another_layout(tmp_path):
    shutil.copytree(SITE, tmp_path / "site", ignore=shutil.ignore_patterns("node_modules"))
    config = drafted(tmp_path / "site", preset="javascript")
    assert config.boundary.steps == ("types", "site", "format", "site-types", "module")
    assert config.checks["module"].run == "spacetime build -p ./Maintain/Spacetime/spacetimedb"
    assert config.checks["site"].writes.patterns == ("Target/", ".astro/")
    assert config.changes["site"].paths.matches("Source/pages/index.astro")


@pytest.mark.parametrize(
    ("files", "test", "install"),
    [
        ({}, "npm run test", "npm install"),
        ({"pnpm-lock.yaml": ""}, "pnpm run test", "pnpm install --frozen-lockfile"),
        ({"yarn.lock": ""}, "yarn run test", "yarn install --frozen-lockfile"),
        ({"yarn.lock": "__metadata:"}, "yarn run test", "yarn install --immutable"),
        ({"bun.lock": ""}, "bun run test", "bun install --frozen-lockfile"),
    ],
)
def test_the_package_manager_is_the_lockfiles(tmp_path, files, test, install):
    scripts = {"test": "vitest", "lint": "eslint --fix .", "build": "tsc --watch"}
    config = drafted(tmp_path, files | {"package.json": {"scripts": scripts}})
    assert (config.checks["test"].run, config.epic.install) == (test, install)
    assert config.boundary.steps == ("lint", "test"), "a script that never ends is no check"
    assert config.checks["lint"].run.endswith("eslint .")


def test_a_tsconfig_of_references_is_built_since_it_includes_no_file(tmp_path):
    files = {
        "package.json": {"devDependencies": {"typescript": "6"}},
        "tsconfig.json": '// solution\n{"files": [], "references": [{"path": "./app"}],}',
    }
    assert drafted(tmp_path, files).checks["types"].run == "tsc --build --pretty false"


def test_projects_in_folders_each_get_their_checks(tmp_path):
    files = {
        "my {web}/package.json": {"scripts": {"test": "vitest"}},
        "my {web}/a.js": "",
        "api/pyproject.toml": "[tool.mypy]",
        "api/uv.lock": 'name = "mypy"',
        "api/shop/__init__.py": "",
        "api/test_shop.py": "",
        "examples/demo/go.mod": "",
    }
    config = drafted(tmp_path, files)
    assert config.boundary.steps == ("my-web-test", "types", "api-test")
    assert (config.checks["types"].cwd, config.checks["types"].run) == ("api", "uv run --no-sync mypy shop")
    assert config.changes["my-web-javascript"].paths.select(files) == ["my {web}/a.js"]


@pytest.mark.parametrize(
    "package", ["", "[1]", '{"scripts": 3, "workspaces": [1, "../{"], "dependencies": []}']
)
@pytest.mark.parametrize("preset", [None, *PRESETS])
def test_any_preset_gives_a_valid_file_with_a_boundary(tmp_path, preset, package):
    assert drafted(tmp_path, {"package.json": package}, preset).boundary.steps


def test_nothing_is_overwritten(project):
    project.write("tasks.py", "# mine\n")
    project.write("epic.toml", "[half written")
    before = project.commit()
    answer = project.ask("init", "--preset", "go")
    assert answer["files"] == [{"path": name, "status": "kept"} for name in ("epic.toml", "tasks.py")]
    assert "preset was not applied" in answer["warnings"][0]
    assert TASKS.splitlines()[-1] in answer["warnings"][1]
    assert project.git("status", "--porcelain") == "" and project.git("rev-parse", "HEAD") == before


def test_from_a_subfolder_of_a_repository_with_no_commit(project):
    root = project.outside / "new"
    (root / "sub").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", root], check=True)
    assert "created  ../epic.toml" in project.run("init", cwd=root / "sub").out
    project.inv("--list", cwd=root)
    assert project.git("-C", root, "status", "--porcelain") == "?? epic.toml\n?? tasks.py"
    schema = (root / "epic.toml").read_text().splitlines()[0].removeprefix("#:schema ")
    assert (root / schema).read_text() == (Path(__file__).parents[2] / "docs/epic.schema.json").read_text()


@pytest.mark.parametrize(
    ("flag", "typed", "meant"),
    [("--preset", "astro-space", "astro-spacetime"), ("--agent", "claud", "claude")],
)
def test_a_wrong_name_writes_nothing(project, flag, typed, meant):
    assert f"Did you mean '{meant}'?" in project.run("init", flag, typed, code=2).err
    assert project.git("status", "--porcelain") == ""


def test_agents_are_set_up_on_a_first_run_and_on_a_later_one(project):
    def statuses(*flags):
        return {file["path"]: file["status"] for file in project.ask("init", *flags)["files"]}

    first = statuses("--agent", "codex", "--agent", "gemini")
    assert first["epic.toml"] == first["AGENTS.md"] == first[".codex/hooks.json"] == "created"
    later = statuses("--agent", "claude")
    assert (later["epic.toml"], later[".claude/settings.json"]) == ("kept", "created")
    # Only the user can trust the project in Codex and in Gemini CLI.
    left = [each["next"] for each in project.ask("doctor")["findings"] if each["status"] != "ok"]
    assert [step.split()[:2] for step in left] == [["Start", "codex"], ["Start", "gemini"]]
    project.write(".claude/settings.json", project.read(".claude/settings.json").replace("Bash", "Dash"))
    assert "epicgate init --agent claude" in project.run("doctor").out


def test_the_preset_takes_the_whole_check_script_and_every_generated_file(tmp_path):
    root = tmp_path / "site"
    shutil.copytree(SITE, root, ignore=shutil.ignore_patterns("node_modules"))
    package = json.loads((root / "package.json").read_text())
    package["scripts"]["check"] = "tsc -p Maintain/tsconfig.json && node Maintain/Source/Test/Schema.ts"
    schema = "Maintain/Spacetime/spacetimedb/src/Schema.ts"
    files = {
        "package.json": package,
        schema: "// Generated by Generate.ts\n",
        ".prettierignore": f"/{schema}\n",
    }
    config = drafted(root, files)
    assert config.checks["check"].run == "node Maintain/Source/Test/Schema.ts"
    assert config.boundary.steps == ("types", "module", "format", "site", "site-types", "scrape", "check")
    assert config.generated.paths.matches(schema) and config.checks["generate"].writes.matches(schema)
    assert all(map(config.changes["site"].paths.matches, ("Source/Library/Items.ts", "astro.config.mjs")))


def test_init_names_the_step_that_fits_what_it_wrote(project):
    assert project.run("init").out.endswith("try each check: epicgate doctor --run\n")
    assert "Next: commit these files" in project.run("init", "--agent", "claude").out
    assert "Next: check the set-up" in project.run("init", "--agent", "claude").out

import pytest

from epicgate.ecosystems.node.managers import members_of
from support.drafts import drafted, in_narrow, steps, workflow, written

TYPESCRIPT = {"devDependencies": {"typescript": "6"}}
SCRIPTS = {"build": "tsdown", "test": "vitest run"}
WORKSPACE = {
    "package.json": {"scripts": {"build": "pnpm -r build", "test": "pnpm --filter './packages/*' test"}},
    "pnpm-workspace.yaml": "packages: [packages/*]",
    "packages/app/package.json": {"name": "app", "scripts": SCRIPTS, "dependencies": {"lib": "*"}},
    "packages/app/src/a.ts": "",
    "packages/lib/package.json": {"name": "lib", "scripts": SCRIPTS, "exports": {".": "./out/index.js"}},
    "packages/lib/src/a.ts": "",
}


@pytest.mark.parametrize(
    ("patterns", "members"),
    [
        (["./packages/*/"], ["packages/a", "packages/d"]),
        (["packages/[a-c]"], ["packages/a"]),
        (["packages/**", "!**/deep"], ["packages/a", "packages/d"]),
        (["packages/{a,x}", "packages/@(d)"], ["packages/a", "packages/d"]),
        (["packages/*", "!packages/*", "packages/d"], ["packages/d"]),
    ],
)
def test_workspace_patterns(tmp_path, patterns, members):
    folders = ("a", "d", "a/deep", ".hidden", "a/node_modules/x")
    files = {f"packages/{folder}/package.json": {} for folder in folders}
    assert members_of(written(tmp_path, files | {"package.json": {"workspaces": patterns}}), "") == members


def test_narrow_tests_one_member_after_the_build_that_it_imports(tmp_path):
    config = drafted(tmp_path, WORKSPACE | workflow("pnpm test", "pnpm build"))
    assert config.in_order(config.boundary.steps) == ["build", "test"], "a fresh clone has no out/"
    app, lib, build = (config.checks[name] for name in ("app-test", "lib-test", "lib-build"))
    assert (app.needs, app.part_of, app.cwd, lib.needs) == (("lib-build",), "test", "packages/app", ())
    assert build.writes.matches("packages/lib/out/index.js")
    assert not build.inputs.matches("packages/app/src/a.ts")


def test_the_boundary_does_not_run_a_part_beside_its_step(project):
    whole = '[checks.all]\nrun = "true"\n[checks.one]\nrun = "false"\npart_of = "all"\n'
    project.write(
        "epic.toml", f'{whole}[changes.any]\npaths = ["**"]\nrun = ["one"]\n[boundary]\nsteps = ["all"]\n'
    )
    project.run("narrow", code=1)
    assert [check["name"] for check in project.ask("boundary")["checks"]] == ["all"]
    project.write("epic.toml", project.read("epic.toml").replace('steps = ["all"]', "steps = []"))
    project.run("boundary", code=1)


def test_each_file_is_type_checked_once(tmp_path):
    files = {
        "package.json": TYPESCRIPT | {"workspaces": ["packages/*"]},
        "tsconfig.json": {"include": ["packages/*/src"]},
        "tsconfig.tools.json": {"include": ["tools", "packages"]},
        "tsconfig.build.json": {"include": ["packages/a/src"]},
        "tools/t.ts": "",
        "packages/a/package.json": {},
        "packages/a/tsconfig.json": {"extends": "../../tsconfig.json", "include": ["src"]},
        "packages/a/src/a.ts": "",
    }
    config = drafted(tmp_path, files)
    assert [(check.cwd, check.run) for check in config.checks.values()] == [
        ("packages/a", "tsc --noEmit --pretty false"),
        ("", "tsc --noEmit -p tsconfig.tools.json --pretty false"),
    ]
    assert len(in_narrow(config, "packages/a/src/a.ts")) == len(in_narrow(config, "tools/t.ts")) == 1


def test_of_two_tsconfigs_in_a_folder_narrow_takes_the_wider(tmp_path):
    files = {
        "package.json": TYPESCRIPT,
        "tsconfig.json": {"include": ["src"]},
        "tsconfig.test.json": {"include": ["src", "test"]},
        "src/a.ts": "",
        "test/a.ts": "",
    }
    narrower, wider = "tsc --noEmit", "tsc --noEmit -p tsconfig.test.json"
    config = drafted(tmp_path, files | workflow(f"npx {narrower}", f"npx {wider}"))
    assert len(steps(config)) == 2
    assert [line.endswith(wider) for line in in_narrow(config, "src/a.ts")] == [True]
    assert config.checks[config.boundary.steps[0]].config.matches("tsconfig.json")


def test_an_entry_of_astros_collections_selects_its_check(tmp_path):
    files = {
        "package.json": {"dependencies": {"astro": "7", "@astrojs/check": "0"}},
        "src/content.config.ts": "",
        "content/posts/a.md": "",
    }
    config = drafted(tmp_path, files | workflow("npx astro check"))
    assert in_narrow(config, "content/posts/a.md") == steps(config) != []
    assert in_narrow(config, "README.md") == []


def test_a_build_by_tsc_gives_narrow_a_check_that_builds_nothing(tmp_path):
    files = {"package.json": TYPESCRIPT | {"scripts": {"build": "tsc"}}, "tsconfig.json": {}, "a.ts": ""}
    config = drafted(tmp_path, files | workflow("npm run build"))
    assert (steps(config), in_narrow(config, "a.ts")) == (["npm run build"], ["tsc --noEmit"])


def test_a_formatter_that_ci_lets_write_only_checks(tmp_path):
    files = {
        "package.json": {"scripts": {"format": "prettier --write 'src/**/*.ts'"}},
        "src/a.ts": "",
        "b.ts": "",
    }
    config = drafted(tmp_path, files | workflow("npm run format"))
    assert (steps(config), in_narrow(config, "b.ts")) == (["prettier --check 'src/**/*.ts'"], [])


def test_scripts_chosen_by_a_regex_and_prettiers_short_flag(tmp_path):
    scripts = {"check": 'pnpm run "/^check:/"', "check:style": "prettier -c src"}
    files = {"package.json": {"scripts": scripts}, "pnpm-lock.yaml": "", "src/a.js": ""}
    config = drafted(tmp_path, files | workflow("pnpm check"))
    assert steps(config) == ["pnpm check"]
    assert in_narrow(config, "src/a.js")[0] == "prettier --check --ignore-unknown {files}"


def test_a_yarn_member_borrows_the_roots_program(tmp_path):
    files = {"package.json": TYPESCRIPT | {"workspaces": ["b"]}, ".yarnrc.yml": "", "yarn.lock": ""}
    files |= {"b/package.json": {}, "b/tsconfig.json": {}, "b/x.ts": ""}
    assert steps(drafted(tmp_path, files)) == ["yarn run -T tsc --noEmit --pretty false"]


def test_a_syntax_error_in_an_es_module_is_found(project, with_node):
    project.write("package.json", "{}")
    project.write("a.js", 'import fs from "node:fs";\n')
    project.write("b.js", "#!/usr/bin/env node\nwith (Math) return;\n")
    project.run("init")
    assert {file["status"] for file in project.ask("narrow", "a.js", "b.js")["files"]} == {"checked"}
    project.write("a.js", 'import fs from "node:fs";\nfunction ( {\n')
    assert "SyntaxError" in project.run("narrow", "a.js", code=1).out


def test_the_agents_files_pass_the_projects_formatter(project, lend):
    lend("prettier3")
    project.write("package.json", '{ "devDependencies": { "prettier": "^3" } }\n')
    project.write(".prettierrc", '{ "useTabs": true, "proseWrap": "always" }\n')
    project.write(".prettierignore", "package.json\n")
    project.run("init", "--agent", "claude")
    assert project.ask("boundary")["sealed"]
    assert "out of date" not in project.run("doctor").out


def test_a_build_that_runs_automd_declares_the_page_that_it_rewrites(tmp_path):
    manifest = {"scripts": {"build": "automd && unbuild"}, "devDependencies": {"automd": "0", "unbuild": "3"}}
    config = drafted(tmp_path, {"package.json": manifest, "README.md": ""} | workflow("npm run build"))
    assert set(config.checks["build"].writes.patterns) == {"dist/", "README.md"}


@pytest.mark.parametrize(
    ("source", "needs"), [('import { a } from "lib/crypto";', ("build",)), (' * import a from "lib";', ())]
)
def test_tests_and_types_need_the_build_if_a_source_imports_its_own_package(tmp_path, source, needs):
    package = {"name": "lib", "scripts": SCRIPTS, "exports": {"./crypto": "./out/crypto.js"}}
    files = {"package.json": package | TYPESCRIPT, "src/a.ts": source, "tsconfig.json": {}}
    checks = drafted(tmp_path, files | workflow("npm run build", "npm test", "npx tsc --noEmit")).checks
    assert checks["test"].needs == checks["types"].needs == needs

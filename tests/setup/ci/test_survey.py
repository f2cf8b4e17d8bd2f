"""Which of CI's commands become steps, and that the others are named."""

import pytest

from epicgate.config.validate import validate
from epicgate.setup.ci.expressions import filled, may_hold
from support.drafts import draft_text, drafted, in_narrow, left_out, steps, workflow

SCRIPTS = {
    "test": "node t.js",
    "lint": "eslint .",
    "check": "test -s src/a.js",
    "docs": "node docs.js",
    "format": "neat fmt",
    "generate": "node make.js && prettier --write .",
    "changed": "turbo run test --affected",
}
NODE = {"package.json": {"scripts": SCRIPTS}, "src/a.js": ""}


def outcome(root, files):
    config = drafted(root, files)
    return steps(config), list(config.boundary.left_to_ci)


@pytest.mark.parametrize(
    "line",
    [
        "frobnicate --all",
        "bundle exec rake test",
        "./mvnw -B clean install",
        "./gradlew build check -Pmode=release",
        "composer ci:check",
        "scripts/test",
        "! grep -r TODO src",
        "test -f src/a.js",
        "npm run check",
        "conda run -n dev frob",
        "pip check",
        "find src -name '*.js' -exec frob {} +",
        "jq -e .version package.json",
        "npm run format -- --check",
        "count=$(frobnicate | wc -l)\n[ $count -lt 3 ]",
    ],
)
def test_a_line_is_a_step_as_written_whether_or_not_its_program_is_known(tmp_path, line):
    files = NODE | {"scripts/test": "#!/bin/sh\nfrobnicate"} | workflow("npm test", line)
    assert outcome(tmp_path, files) == (["npm test", line], [])


@pytest.mark.parametrize(
    ("line", "step"),
    [
        ("npx turbo run test --affected", "npx turbo run test"),
        ("turbo test --filter='...[origin/main]' --force", "turbo test --force"),
        ("nx affected -t test --base=${{ github.base_ref }}", "nx run-many -t test"),
        ("lerna run test --since origin/main --stream", "lerna run test --stream"),
        ("jest --changedSince=main --ci", "jest --ci"),
        ("vitest run --changed", "vitest run"),
        ("biome ci --changed --since=main", "biome ci"),
        ("golangci-lint run --new-from-rev HEAD~1", "golangci-lint run"),
        ("npm run changed", "turbo run test"),
    ],
)
def test_a_step_takes_the_whole_tree_and_not_what_differs_from_a_branch(tmp_path, line, step):
    assert steps(drafted(tmp_path, NODE | workflow(line)))[0] == step


def test_a_generator_is_left_out_with_its_diff(tmp_path):
    lines = ["npm test", "npm run docs", "git diff --exit-code"]
    assert outcome(tmp_path, NODE | workflow(*lines)) == (lines[:1], lines[1:])


def test_no_formatter_is_lifted_out_of_a_generator(tmp_path):
    lines = ["npm run generate", "npm run format", "npm test"]
    assert outcome(tmp_path, NODE | workflow(*lines)) == (lines[2:], lines[:2])


@pytest.mark.parametrize("job", [{"services": {"db": {}}}, {"env": {"KEY": "${{ secrets.KEY }}"}}, {}])
def test_tests_that_need_a_service_are_written_commented_out(tmp_path, job):
    start = [] if job else ["docker compose up -d db"]
    text = draft_text(tmp_path, NODE | workflow(*start, "node fill.js", "npm run lint", "npm test", **job))
    config = validate(text)
    assert steps(config) == ["npm run lint"]
    assert {"node fill.js", "npm test"} <= {*config.boundary.left_to_ci}
    assert '# [checks.test]\n# run = "npm test"\n' in text and '# run = "node fill.js"' not in text


def test_a_migration_inside_a_script_keeps_the_script_out(tmp_path):
    script = "#!/bin/sh\nalembic upgrade head\npython fill.py\neslint .\nvitest run\n"
    assert outcome(tmp_path, NODE | {"ci.sh": script} | workflow("sh ci.sh"))[0] == ["eslint ."]


def test_a_guarded_release_does_not_keep_the_jobs_other_lines_out(tmp_path):
    publish = {
        "run": "./gradlew publish",
        "if": "github.ref == 'refs/heads/main'",
        "env": {"A": "${{ secrets.A }}"},
    }
    assert outcome(tmp_path, workflow("./gradlew assemble", publish)) == (
        ["./gradlew assemble"],
        [publish["run"]],
    )


def test_shards_are_all_steps_and_versions_are_not(tmp_path):
    matrix = {"strategy": {"matrix": {"shard": [1, 2], "v": ["1.0", "2.0"]}}}
    taken, left = outcome(tmp_path, workflow("t${{ matrix.shard }} test --on ${{ matrix.v }}", **matrix))
    assert (taken, left) == (
        ["t1 test --on 1.0", "t2 test --on 1.0"],
        ["t1 test --on 2.0", "t2 test --on 2.0"],
    )


def test_a_folder_that_ci_makes_is_made_by_the_step(tmp_path):
    files = {"CMakeLists.txt": ""} | workflow("mkdir out\ncd out\ncmake ..\nctest")
    assert steps(drafted(tmp_path, files)) == [
        f"mkdir -p out && cd out && {each}" for each in ("cmake ..", "ctest")
    ]


def test_gitlab_gives_no_fragment_of_a_job(tmp_path):
    pipeline = """
.base: {script: [frob test]}
unit: {script: [python3 -m ensurepip, !reference [.base, script], "frob lint $CI_PROJECT_DIR/src"]}
scan: {script: ['scan --key "$SCAN_KEY"']}
corpus: {script: [git clone https://corpus.invalid/a.git, cd a, ../compare]}
include: [{project: other/templates}]
"""
    taken, left = outcome(tmp_path, {".gitlab-ci.yml": pipeline, "src/a.c": ""})
    assert taken == ["frob test", "frob lint ./src"]
    assert sorted(left) == ["cd a && ../compare", "include: other/templates", 'scan --key "$SCAN_KEY"']


def test_circleci(tmp_path):
    config = """
commands:
  suite: {parameters: {part: {default: all}}, steps: [{run: {command: frob test << parameters.part >>}}]}
common: &common
  steps: [checkout, {run: npm ci}, suite, {suite: {part: slow}}, {run: {command: x, when: on_fail}}]
jobs:
  unit: {<<: *common, docker: [{image: a, environment: {MODE: strict}}]}
  stored: {docker: [{image: a}, {image: postgres}], steps: [{run: frob test db}]}
  deploy: {steps: [{run: ./up}]}
workflows: {main: {jobs: [unit, stored, {deploy: {requires: [unit]}}, node/test]}}
"""
    found = drafted(tmp_path, {".circleci/config.yml": config})
    assert steps(found) == ["frob test all", "frob test slow"]
    assert found.checks["test"].env == {"MODE": "strict"}
    assert sorted(found.boundary.left_to_ci) == ["./up", "frob test db", "job: node/test"]


@pytest.mark.parametrize("path", [".travis.yml", "Jenkinsfile", ".buildkite/pipeline.yml"])
def test_a_ci_file_that_is_not_read_is_named(tmp_path, path):
    assert path.lower() in left_out(draft_text(tmp_path, NODE | {path: ""}))


@pytest.mark.parametrize(
    ("files", "step"),
    [
        ({"justfile": "test:\n  frob\n"}, "just test"),
        ({"app/gradlew": ""}, "./gradlew check"),
        ({"package.json": {"scripts": {"test": "bun test"}}, "bun.lock": ""}, "bun run test"),
    ],
)
def test_with_no_ci(tmp_path, files, step):
    assert steps(drafted(tmp_path, files)) == [step]


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("matrix.v == '3.13' && !cancelled()", True),
        ("${{ matrix.v != 3.13 }}", False),
        ("matrix.other", False),
        ("steps.a.outputs.b == 'x'", True),
        ("steps.a.outputs.b && startsWith(matrix.v, '2')", False),
        ("failure()", False),
        ("(((", True),
    ],
)
def test_conditions(condition, holds):
    assert may_hold(condition, {"matrix.v": "3.13", "matrix.": ""}) is holds


def test_an_unknown_value_becomes_a_variable():
    text = "${{ matrix.tox || format('py{0}', matrix.v) }} ${{ github.base_ref }}"
    assert filled(text, {"matrix.v": "3", "matrix.": ""}) == "py3 ${GITHUB_BASE_REF}"


def test_a_leg_for_another_processor_is_named_and_is_no_step(tmp_path):
    matrix = {"strategy": {"matrix": {"flags": ["", "--target aarch64-linux", "--target s390x-linux"]}}}
    found = outcome(tmp_path, workflow("frob test ${{ matrix.flags }}", **matrix))
    assert found == (["frob test"], ["frob test --target aarch64-linux"])


def test_a_line_in_a_folder_that_only_ci_has_does_not_move_to_the_root(tmp_path):
    elsewhere = {"run": "ctest", "working-directory": "${{ runner.workspace }}/build"}
    assert steps(drafted(tmp_path, workflow("frob test", elsewhere))) == ["frob test"]


@pytest.mark.parametrize(
    "line",
    ["sudo -E npm test", "(npm ci && npm test)", "uv run --resolution lowest-direct npm test", "sh ci.sh"],
)
def test_a_check_behind_a_change_to_the_machine_is_taken_without_it(tmp_path, line):
    files = NODE | {"ci.sh": "pip install -r r.txt\nnpm test\n"} | workflow("make install", line)
    assert steps(drafted(tmp_path, files)) == ["npm test"]


def test_the_main_branchs_tests_count_beside_a_workflow_for_pull_requests(tmp_path):
    [tests] = workflow("frob test", "./announce-it", "./other", on={"push": {"branches": ["main"]}}).values()
    assert steps(drafted(tmp_path, workflow("frob title") | {".github/workflows/main.yml": tests})) == [
        "frob title",
        "frob test",
    ]


def test_narrow_runs_an_unknown_step_only_for_the_languages_that_it_may_check(tmp_path):
    config = drafted(tmp_path, {"a.rb": "", "a.kt": ""} | workflow("shellcheck a.sh", "bundle exec rspec"))
    assert (in_narrow(config, "a.rb"), in_narrow(config, "a.kt")) == (["bundle exec rspec"], [])


def test_a_free_threaded_python_is_no_step_beside_an_ordinary_one(tmp_path):
    matrix = {"strategy": {"matrix": {"v": ["3.15t", "3.15"]}}}
    taken, _ = outcome(tmp_path, workflow("t test --on ${{ matrix.v }}", **matrix))
    assert taken == ["t test --on 3.15"]


@pytest.mark.parametrize(
    "database",
    [
        {".env.example": "DATABASE_URL=postgres://localhost/shop"},
        {"compose.yml": "services: {store: {image: mysql}}"},
        {"shop/migrations/0001.sql": ""},
        {"tools/fill.py": "import sqlite3", "tools/load_test_rows.js": "prisma", "shop/rows.py": "DB_URL"},
    ],
)
@pytest.mark.parametrize(
    "line", ["python3 tools/fill.py", "node tools/load_test_rows.js", "uv run python -m shop.rows"]
)
def test_an_oddly_named_script_is_no_step_where_there_is_a_database(tmp_path, database, line):
    scripts = dict.fromkeys(["tools/fill.py", "tools/load_test_rows.js", "shop/rows.py"], "")
    checks = ["frobnicate --all", "python3 tools/check_names.py", "bin/rails test", "npm test"]
    files = NODE | scripts | workflow(checks[0], line, *checks[1:])
    assert outcome(tmp_path, files) == ([checks[0], line, *checks[1:]], [])
    assert outcome(tmp_path, files | database) == (checks, [line])


def test_any_unknown_program_that_is_given_a_database_is_left_to_ci(tmp_path):
    files = NODE | workflow("frobnicate --all", "npm test", env={"DATABASE_URL": "file:dev"})
    assert outcome(tmp_path, files) == (["npm test"], ["frobnicate --all"])


@pytest.mark.parametrize(
    "scripts", [{"test": "node fill.js && vitest run"}, {"pretest": "node fill.js", "test": "vitest run"}]
)
def test_a_script_that_prepares_the_tests_data_does_not_come_in_with_the_tests(tmp_path, scripts):
    files = {"package.json": {"scripts": scripts}, "fill.js": "", ".env": "DB_HOST=x"} | workflow("npm test")
    assert outcome(tmp_path, files) == (["vitest run"], ["npm test"])


def test_jobs_for_macos_count_only_if_no_other_has_tests(tmp_path):
    [apple] = workflow("frob test --apple", **{"runs-on": "macos-latest"}).values()
    files = {".github/workflows/apple.yml": apple}
    assert outcome(tmp_path, files | workflow("frob lint")) == (["frob test --apple", "frob lint"], [])
    assert outcome(tmp_path, files | workflow("frob test")) == (["frob test"], ["frob test --apple"])


def test_a_build_for_one_machine_is_left_to_ci(tmp_path):
    lines = ["cargo test", "cargo check --target x86_64-pc-windows-msvc", "cross build --target=arm-linux"]
    taken, left = outcome(tmp_path, {"Cargo.toml": "", "src/lib.rs": ""} | workflow(*lines))
    assert (taken, left[0]) == (lines[:1], lines[1])


def test_legs_that_only_pin_other_versions_of_a_dependency_are_one_step(tmp_path):
    job = {"strategy": {"matrix": {"v": ["stable", "~>3.0.0"]}}, "env": {"rack": "${{ matrix.v }}"}}
    assert steps(drafted(tmp_path, workflow("bundle exec rake", **job))) == ["bundle exec rake"]


def test_an_upload_of_coverage_does_not_keep_the_jobs_checks_out(tmp_path):
    lines = ["vendor/bin/phpcs", "vendor/bin/php-coveralls"]
    assert outcome(tmp_path, workflow(*lines)) == (lines[:1], lines[1:])


def test_gitlabs_triggered_pipeline_is_named_and_our_own_path_is_not(tmp_path):
    pipeline = "child: {trigger: {include: a.yml}}\nup: {script: [frob test, 'scp $CI_PROJECT_DIR/$A b:']}"
    assert sorted(outcome(tmp_path, {".gitlab-ci.yml": pipeline})[1]) == [
        "scp $CI_PROJECT_DIR/$A b:",
        "trigger: child",
    ]


@pytest.mark.parametrize(
    ("line", "name"), [("tox", "tox"), ("make all", "all"), ("bundle exec brakeman", "brakeman")]
)
def test_a_step_with_several_parts_is_not_named_for_its_first(tmp_path, line, name):
    files = {
        "tox.ini": "[tox]\nenvlist = lint,py\n[testenv]\ncommands = pytest\n"
        "[testenv:lint]\ncommands = flake8",
        "Makefile": "all: one two\none:\n\tfrob\ntwo:\n\tgrob\n",
    }
    assert drafted(tmp_path, files | workflow(line)).boundary.steps[0] == name


@pytest.mark.parametrize("revision", ["v0.6.9", "0123abc  # frozen: v0.6.9"])
def test_a_hooks_tool_that_the_project_lacks_runs_at_its_pinned_version(tmp_path, monkeypatch, revision):
    hooks = f"repos:\n- repo: x\n  rev: {revision}\n  hooks: [{{id: ruff, args: [--fix]}}]\n"
    files = {".pre-commit-config.yaml": hooks, "a.py": "", "bin/uvx": ""} | workflow("frob test")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert steps(drafted(tmp_path, files)) == ["frob test"]
    (tmp_path / "bin/uvx").chmod(0o755)
    config = drafted(tmp_path, files)
    assert steps(config) == ["frob test", "uvx ruff@0.6.9 check --no-fix ."]
    assert "uvx ruff@0.6.9 check --no-fix --force-exclude {files}" in in_narrow(config, "a.py")
    locked = drafted(tmp_path, files | {"uv.lock": 'name = "ruff"'})
    assert steps(locked)[1] == "uv run --no-sync ruff check --no-fix ."


def test_narrow_runs_no_benchmark_of_go(tmp_path):
    lines = ["go test -bench . -benchmem", "go test -run='^$' -bench=. ./..."]
    config = drafted(tmp_path, {"go.mod": "", "a.go": ""} | workflow(*lines))
    assert (steps(config), in_narrow(config, "a.go")) == (lines[:1], ["go test"])
    assert list(config.boundary.left_to_ci) == lines[1:]


def test_a_builds_own_helpers_are_not_taken_for_seed_scripts(tmp_path):
    scripts = {"build": "npm run copy && tsc", "copy": "node copy.js"}
    files = {"package.json": {"scripts": scripts}, "copy.js": "", ".env": "DB_HOST=x"}
    assert steps(drafted(tmp_path, files | workflow("npm run build")))[0] == "npm run build"


def test_one_languages_steps_do_not_stand_for_another(tmp_path):
    files = {"go.mod": "", "a.go": "", "web/package.json": {"scripts": {"build": "vite build"}}}
    assert "go test ./..." in steps(drafted(tmp_path, files | workflow("cd web && npm run build")))


def test_pre_commit_is_listed_once(tmp_path):
    files = {".pre-commit-config.yaml": "repos: []"} | workflow("frob test", "uvx pre-commit run -a")
    assert outcome(tmp_path, files)[1] == ["uvx pre-commit run -a"]


def test_narrow_runs_each_checker_of_a_test_script(tmp_path):
    files = {"package.json": {"scripts": {"test": "xo && ava && tsd"}}, "a.js": ""} | workflow("npm test")
    assert in_narrow(drafted(tmp_path, files), "a.js")[:3] == ["xo", "ava", "tsd"]


@pytest.mark.parametrize("before", ["sed -i s/a/b/ src/a.js", "gem install shop-1.gem"])
def test_the_name_of_a_file_that_a_line_works_on_does_not_make_it_a_check(tmp_path, before):
    line = "frob 'no check here' tests/a.test.js"
    assert outcome(tmp_path, NODE | workflow(before, line, "npm test")) == (["npm test"], [line])


def test_a_build_that_is_only_published_is_no_step(tmp_path):
    [site] = workflow("hugo build", {"uses": "someone/gh-pages@v1"}).values()
    files = workflow("frob test", "frob test:perf") | {".github/workflows/site.yml": site}
    assert steps(drafted(tmp_path, files)) == ["frob test"]


def test_a_line_that_runs_another_environment_of_tox_is_another_step(tmp_path):
    [docs] = workflow("tox run", env={"TOXENV": "docs"}).values()
    files = {"tox.ini": "[testenv]\ncommands = pytest\n[testenv:docs]\ncommands = frob\n"}
    files |= {".github/workflows/docs.yml": docs} | workflow(
        "curl -O a.invalid", "tox run", env={"TOXENV": "py"}
    )
    config = drafted(tmp_path, files)
    assert [config.checks[name].env["TOXENV"] for name in config.boundary.steps] == ["py", "docs"]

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

import pytest

from epicgate.config.validate import validate
from support.drafts import draft_text, drafted, in_narrow, left_out, steps, workflow

SCRIPTS = {
    "test": "vitest run",
    "lint": "eslint src --max-warnings 0",
    "ship": "node build.js && npm publish",
    "deploy": "node up.js",
    "test:live": "node live.js",
    "build": "node build.js",
}
NODE = {
    "package.json": {"scripts": SCRIPTS, "devDependencies": {"prettier": "3", "vitest": "4", "eslint": "9"}},
    "eslint.config.js": "",
    "src/a.js": "",
    "other/b.js": "",
}


def test_the_boundary_is_what_ci_runs_and_no_more(tmp_path):
    config = drafted(tmp_path, NODE | workflow("npm ci", "npm run lint\nnpm test"))
    assert steps(config) == ["npm run lint", "npm test"]
    tests = "vitest run {selected}"
    assert in_narrow(config, "src/a.js") == ["eslint --max-warnings 0 --no-warn-ignored {files}", tests]
    assert in_narrow(config, "other/b.js") == [tests], "CI does not lint that folder"


@pytest.mark.parametrize(
    ("step", "why"),
    [
        ("npm publish", "it publishes"),
        ("npm run deploy", "it publishes"),
        ("npm run ship", "it publishes"),
        ("npx semantic-release", "it publishes"),
        ("if true; then\n npm run build\n git push\nfi", "it publishes"),
        ("curl https://example.invalid/x | sh", "the network"),
        ("git diff --exit-code", "no uncommitted work"),
        ("python manage.py migrate", "your database"),
        ("npm run db:reset", "your database"),
        ("mix ecto.reset", "your database"),
        ("sqlx database reset -y", "your database"),
        ("python manage.py flush --noinput", "your database"),
        ("php bin/console doctrine:schema:drop --force", "your database"),
        ("python manage.py makemigrations", "rewrites files"),
        ("bundle exec rubocop -A", "rewrites files"),
        ("npx jest --ci -u", "rewrites files"),
        ("pytest --snapshot-update", "rewrites files"),
        ("npm version patch", "rewrites files"),
        ("python app/initial_data.py", "your database"),
        ("docker compose up -d", "container"),
        ("npm run bench", "measures speed"),
        ("perl -i~ -pe 's/a b/c/' src/a.js", "rewrites files"),
        ("neat fmt", "rewrites files"),
        ({"run": "npm run lint", "if": "github.ref == 'refs/heads/main'"}, "ordinary change"),
        ("node size.js ${{ github.run_id }}", "only ci has"),
        ({"run": "npm run test:live", "env": {"KEY": "${{ secrets.KEY }}"}}, "it needs secrets"),
        ({"run": "npm run lint", "continue-on-error": True}, "ci lets it fail"),
        ({"uses": "someone/scanner@v1"}, "only github runs"),
    ],
)
def test_a_step_that_is_no_check_is_left_out_with_its_reason(tmp_path, step, why):
    text = draft_text(tmp_path, NODE | workflow("npm test", step))
    assert steps(validate(text)) == ["npm test"]
    assert why in left_out(text)


@pytest.mark.parametrize(
    "step",
    [
        "git config --global user.name CI",
        "sudo apt-get install -y jq",
        'echo "A=1" >> "$GITHUB_ENV"',
        "rm -rf src",
        "poetry run pip uninstall -y shop",
        "uv run rm -rf src",
        'echo "v=$(node -p 1)" >> $GITHUB_OUTPUT',
        {"run": "npm run lint", "if": "runner.os == 'Windows'"},
    ],
)
def test_the_set_up_of_cis_machine_is_never_taken(tmp_path, step):
    assert steps(drafted(tmp_path, NODE | workflow(step, "npm test"))) == ["npm test"]


def test_an_unknown_script_beside_a_release_is_left_out(tmp_path):
    lines = ("npm test", "node scripts/tell.js", "npm publish")
    assert steps(drafted(tmp_path, NODE | workflow(*lines))) == ["npm test"]
    assert steps(drafted(tmp_path, workflow(*lines[:2]))) == list(lines[:2])


@pytest.mark.parametrize(
    "action",
    [{"uses": "autofix-ci/action@v1"}, {"uses": "actions/checkout@v4", "with": {"repository": "a/b"}}],
)
def test_a_job_that_does_not_judge_this_tree_gives_no_step(tmp_path, action):
    assert "node other.js" not in steps(drafted(tmp_path, NODE | workflow(action, "node other.js")))


def test_no_guess_brings_back_a_step_that_needs_secrets(tmp_path):
    config = drafted(tmp_path, NODE | workflow("npm test", env={"KEY": "${{ secrets.KEY }}"}))
    assert "npm run lint" in steps(config)
    assert not [line for line in steps(config) if "test" in line]


def test_a_matrix_gives_each_different_line_once(tmp_path):
    matrix = {"os": ["windows-latest", "ubuntu-latest"], "node": [22, 24], "job": ["lint", "test"]}
    covered = {"run": "npm test -- --coverage", "if": "matrix.node == 24 && matrix.job == 'test'"}
    job = {"strategy": {"matrix": matrix}, "runs-on": "${{ matrix.os }}"}
    config = drafted(tmp_path, NODE | workflow("npm run ${{ matrix.job }}", covered, **job))
    assert steps(config) == ["npm run lint", "npm run test", "npm test -- --coverage"]


def test_jobs_follow_their_needs_through_local_actions_and_workflows(tmp_path):
    action = {"runs": {"steps": [{"run": "npm run ${{ inputs.what }}", "shell": "bash"}]}}
    called = {"on": "workflow_call", "jobs": {"b": {"steps": [{"run": "npm run build"}]}}}
    tests = {"needs": "first", "steps": [{"uses": "./.github/act", "with": {"what": "test"}}]}
    jobs = {"second": tests, "first": {"uses": "./.github/workflows/build.yml"}}
    files = {
        ".github/act/action.yml": action,
        ".github/workflows/build.yml": called,
        ".github/workflows/ci.yml": {"on": ["push"], "jobs": jobs},
        ".github/workflows/tag.yml": {
            "on": {"push": {"tags": ["v*"]}},
            "jobs": {"a": {"steps": [{"run": "npm run lint"}]}},
        },
    }
    assert steps(drafted(tmp_path, NODE | files)) == ["npm run build", "npm run test"]


def test_the_folder_and_the_variables_of_a_step_are_kept(tmp_path):
    files = {f"web/{path}": content for path, content in NODE.items()}
    step = {"run": "cd web && TZ=UTC npm test", "env": {"MODE": "strict", "RUN": "${{ github.run_id }}"}}
    check = drafted(tmp_path, files | workflow(step)).checks["test"]
    assert (check.run, check.cwd, check.env) == ("npm test", "web", {"MODE": "strict", "TZ": "UTC"})


def test_a_workflow_of_another_repository_is_named_and_init_goes_by_what_is_used(tmp_path):
    job = {"uses": "org/shared/.github/workflows/run.yml@v1"}
    text = draft_text(tmp_path, NODE | {".github/workflows/ci.yml": {"on": "push", "jobs": {"all": job}}})
    assert {"npm run lint", "npm run test"} <= {*steps(validate(text))}
    assert "org/shared" in left_out(text)


def test_a_shell_script_is_read_before_it_is_taken(tmp_path):
    script = '#!/bin/sh\nset -e\ncd "$(dirname "$0")/.."\nnpm test\n'
    files = NODE | workflow("./scripts/ci.sh") | {"scripts/ci.sh": script}
    config = drafted(tmp_path, files)
    assert (steps(config), in_narrow(config, "src/a.js")[0]) == (["./scripts/ci.sh"], "vitest run {selected}")
    assert steps(drafted(tmp_path, files | {"scripts/ci.sh": f"{script}npm publish\n"})) == ["npm test"]


def test_narrow_runs_a_script_that_it_cannot_take_apart_unless_that_rewrites_files(tmp_path):
    script = "#!/bin/sh -e\nif [ -d venv ]; then\n BIN=venv/bin/\nfi\n./versions.py\n${BIN}ruff format $FILES"
    files = {"pyproject.toml": "[tool.ruff]", "a.py": "", "versions.py": ""} | workflow("./check.sh")
    assert "./check.sh" in in_narrow(drafted(tmp_path, files | {"check.sh": f"{script} --diff"}), "a.py")
    assert "./check.sh" not in steps(drafted(tmp_path, files | {"check.sh": script}))


def test_no_function_of_make_reaches_a_shell(tmp_path):
    recipe = (
        "\t$(info ** (all) tests **)\n\tgo get ./...\n\tgo test ./...\n\tgo vet $(addprefix ./,$(DIRS))\n"
    )
    files = {"go.mod": "", "a.go": "", "Makefile": f"test:\n{recipe}"} | workflow("make test")
    text = draft_text(tmp_path, files)
    assert steps(validate(text)) == ["go test ./..."]
    assert '"make test"' in left_out(text)


def test_a_step_that_was_taken_is_not_also_said_to_be_left_out(tmp_path):
    [preview] = workflow("node size.js", "npm publish").values()
    text = draft_text(tmp_path, NODE | workflow("node size.js") | {".github/workflows/preview.yml": preview})
    assert "node size.js" in steps(validate(text))
    assert "size.js" not in left_out(text)


def test_gitlab(tmp_path):
    pipeline = """
.node: &node
  before_script: [npm ci]
unit:
  <<: *node
  script: [npm test]
compile:
  stage: build
  script: npm run build
site:
  stage: deploy
  script: [npm run lint]
"""
    assert steps(drafted(tmp_path, NODE | {".gitlab-ci.yml": pipeline})) == ["npm run build", "npm test"]


def test_a_workflow_saved_with_a_mark_and_crlf_gives_the_same_file(tmp_path):
    text = "on: push\njobs:\n  a:\n    steps:\n      - run: |\n          npm run lint\n          npm test\n"
    path = ".github/workflows/ci.yml"
    clean = draft_text(tmp_path, NODE | {path: text})
    assert draft_text(tmp_path, {path: "\ufeff" + text.replace("\n", "\r\n")}) == clean


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "on: push\njobs: 3",
        "on: push\njobs: {a: {needs: [a, {b: c}], steps: [1, {run: {}}, {run: 'npm \"'}], env: x}}",
        "on: push\njobs: {a: {uses: ./.github/workflows/ci.yml}}",
        'on: push\njobs: {a: {steps: [{run: "x\\n[boundary]\\e"}, {run: "cd /; cd ..; npm test"}]}}',
    ],
)
def test_a_broken_workflow_leaves_init_to_what_the_project_uses(tmp_path, text):
    assert "npm run test" in steps(drafted(tmp_path, NODE | {".github/workflows/ci.yml": text}))


def test_a_job_that_checks_out_another_branch_first_is_left_to_ci(tmp_path):
    base = {"uses": "actions/checkout@v4", "with": {"ref": "main"}}
    lines = (base, "apidiff -w base.txt .", {"uses": "actions/checkout@v4"}, "apidiff base.txt .")
    text = draft_text(tmp_path, NODE | workflow(*lines))
    assert not any("apidiff" in step for step in steps(validate(text)))
    assert "another branch" in left_out(text)

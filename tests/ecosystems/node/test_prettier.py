import json
import subprocess

import pytest

from epicgate.checks.formatters import ignore_problems, runs_formatter, skipped_files
from epicgate.config.model import Check
from epicgate.errors import Unavailable

both_versions = pytest.mark.parametrize("version", ["prettier2", "prettier3"])
CONFIG = """
[checks.format]
run = "prettier --check ."
[checks.build]
run = "true"
writes = ["tools/Target/"]
[generated]
paths = ["Target/", "src/Generated/", "src/[x].gen.ts"]
"""
ANCHORED = "/Target/\n/src/Generated/\n/src/\\[x\\].gen.ts\n"
CLIENT = "src/Browser/Target/Client.ts"
FILES = dict.fromkeys(
    ["Target/a.js", "src/Generated/a.ts", "src/Generated/b.ts", "src/[x].gen.ts", CLIENT], "x\n"
)


@pytest.fixture
def problems(workspace):
    def ask():
        fresh = workspace()
        return ignore_problems(fresh, fresh.scanner.scan())

    return ask


@pytest.mark.parametrize(
    ("run", "runs"),
    [
        ("prettier -c .", True),
        (("npx", "prettier@3", "-c", "."), True),
        ("tsc && CI=1 pnpm exec prettier -c .", True),
        ("bash -c 'node_modules/.bin/prettier -c .'", True),
        ("pnpm fmt", True),
        ("npm run --silent all", True),
        ("npx eslint . && run-s 'f*'", True),
        ("pnpm -C web run style", True),
        ("npm run loop", False),
        ("npm run prettier", False),
        ("echo prettier", False),
        ("eslint -c eslint-config-prettier", False),
    ],
)
def test_prettier_is_found_behind_scripts(project, workspace, run, runs):
    scripts = {
        "fmt": "prettier -c .",
        "all": "tsc && yarn fmt",
        "loop": "npm run loop",
        "prettier": "biome ci",
    }
    project.write("package.json", json.dumps({"scripts": scripts}))
    project.write("web/package.json", json.dumps({"scripts": {"style": "prettier -c ."}}))
    assert runs_formatter(workspace(), Check(run)) is runs


@both_versions
@pytest.mark.parametrize(
    ("cwd", "options"), [("", ""), ("web", ""), ("", "--ignore-path web/own --ignore-path=other -u")]
)
def test_unchecked_is_what_the_real_command_passes_over(project, lend, workspace, version, cwd, options):
    lend(version)
    ignores = {".gitignore": "git.md", ".prettierignore": "ROOT.md", "web/.prettierignore": "/near.md"}
    ignores |= {"web/own": "/own.md", "other": "/web/other.md"}
    names = ["git.md", "root.md", "near.md", "own.md", "other.md", "a b.md", *(["x.what"] if options else [])]
    paths = [f"web/{name}" for name in names]
    for path, text in (ignores | dict.fromkeys(paths, "*  badly   set\n\n\n")).items():
        project.write(path, text)
    command = [project / "node_modules/.bin/prettier", "-l", *options.split(), *(project / p for p in paths)]
    listed = subprocess.run(command, cwd=project / cwd, capture_output=True, text=True).stdout.splitlines()
    passed_over = {path for path in paths if path.removeprefix(f"{cwd}/") not in listed}

    reasons = skipped_files(workspace(), Check(f"prettier -c {options} {{files}}", cwd=cwd), paths)
    assert reasons.keys() == passed_over
    assert 0 < len(passed_over) < len(paths)


def test_a_remembered_answer_ends_with_an_edit_to_the_ignore_file(project, lend, workspace):
    lend("prettier3")
    (project / "link.md").symlink_to("README.md")
    check, paths = Check("prettier -c {files}"), ["README.md", "link.md"]
    assert skipped_files(workspace(), check, paths) == {"link.md": "prettier does not follow a symbolic link"}
    project.write(".prettierignore", "README.md\n")
    assert skipped_files(workspace(), check, paths)["README.md"] == "prettier ignores it (.prettierignore)"


def test_a_missing_prettier_is_the_machines_fault(workspace, with_node):
    with pytest.raises(Unavailable, match="prettier is not installed"):
        skipped_files(workspace(), Check("npx prettier -c {files}"), ["README.md"])


def test_no_prettier_no_problem(project, problems):
    project.configure(CONFIG.replace("prettier --check .", "true"), FILES | {".gitignore": "Target/\n"})
    assert problems() == []


@both_versions
def test_generated_files_are_grouped_and_the_mend_works(project, lend, problems, version):
    lend(version)
    project.configure(CONFIG, FILES | {".gitignore": "/Target/\n"})
    found = problems()
    lines = [problem.mend.removeprefix("Add to the end of .prettierignore: ") for problem in found]
    # Version 2 does not read .gitignore.
    assert lines == ANCHORED.split()[version == "prettier3" :]
    assert "2 generated files: src/Generated/a.ts, src/Generated/b.ts" in found[-2].message
    project.write(".prettierignore", "\n".join(lines))
    assert problems() == []


@pytest.mark.parametrize(
    ("version", "file", "entry", "mend"),
    [
        ("prettier3", ".prettierignore", "Target/", "/Target/"),
        ("prettier2", ".prettierignore", "target", "/Target"),
        ("prettier3", ".prettierignore", "**/Target/**", "/Target/"),
        ("prettier3", ".gitignore", "Target/", "/Target/"),
        ("prettier2", ".gitignore", "Target/", "/Target/"),
    ],
)
def test_an_unanchored_entry_is_named_with_its_line(project, lend, problems, version, file, entry, mend):
    lend(version)
    ignores = {".prettierignore": ANCHORED, ".gitignore": "#\n#\n#\n"}
    project.configure(CONFIG, FILES | ignores | {file: f"{ignores[file]}{entry}\r\n"})
    (problem,) = problems()
    assert problem.path == CLIENT
    assert problem.message.startswith(f"{file}:4: `{entry}` is not anchored")
    assert problem.mend == f"Change line 4 of {file} to: {mend}"


def test_the_mend_for_a_pattern_is_a_pattern(project, lend, problems):
    lend("prettier3")
    files = {f"src/{name}/a.gen.ts": "x\n" for name in "abcdefg"}
    project.configure(CONFIG.replace("src/[x].gen.ts", "**/*.gen.{ts,js}"), files)
    assert [problem.mend for problem in problems()] == ["Add to the end of .prettierignore: /**/*.gen.ts"]
    project.write(".prettierignore", "/**/*.gen.ts\n")
    assert problems() == []


def test_a_nested_gitignore_counts(project, lend, problems):
    lend("prettier3")
    files = {".prettierignore": ANCHORED, "src/.gitignore": "Generated/\n", "src/ui/Generated/View.ts": "x\n"}
    project.configure(CONFIG, FILES | files)
    assert [problem.mend for problem in problems()] == ["Change line 1 of src/.gitignore to: /Generated/"]


def test_entries_that_hide_no_source_by_accident_pass(project, lend, problems):
    lend("prettier3")
    files = {
        ".gitignore": "node_modules/\nTarget/\n/vendor/\n!/src/Browser/Target/\n",
        ".prettierignore": ANCHORED + "Generated\n/old/\n*.md\n",
        "vendor/Target/a.ts": "ignored whole\n",
        "old/Generated/a.ts": "ignored on purpose\n",
        "tools/Target/a.js": "declared in writes\n",
    }
    project.configure(CONFIG, FILES | files)
    assert problems() == []

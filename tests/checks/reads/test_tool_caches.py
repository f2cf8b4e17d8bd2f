"""Each real tool is given a breaking edit that its own warm cache would miss."""

import os
import shutil
import subprocess

import pytest

from support.project import wait_for
from support.site_fixtures import REAL_ENVIRONMENT

PORTABLE = {"EPICGATE_PORTABLE": "1"}
IGNORED = "__pycache__/\nnode_modules/\nout/\ntarget/\nCargo.lock\n*.tsbuildinfo\n.env\n"
TSCONFIG = '{"compilerOptions": {%s, "types": [], "lib": ["es5"], "skipLibCheck": true}, "include": ["src"]}'
COMPOSITE = '"composite": true, "outDir": "out"'
CRATE = '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n'
# A command, the file to edit, its good and its bad text, and the other files.
TOOLS = {
    "python": ("python -S -c 'import app'", "app.py", "raise SystemExit(0)", "raise SystemExit(1)", {}),
    "ruff": ("ruff check --select F821 app.py", "app.py", "print(int)\n", "print(bad)\n", {}),
    "tsc": (
        "tsc --build",
        "src/a.ts",
        "export let a: 1 = 1;",
        "export let a: 1 = 2;",
        {"tsconfig.json": TSCONFIG % COMPOSITE},
    ),
    "cargo": (
        "cargo check --offline",
        "src/lib.rs",
        "pub const A: u8 = 111;",
        "pub const A: u8 = 'a';",
        {"Cargo.toml": CRATE},
    ),
}


def configure(project, run, files):
    project.configure(
        f"[checks.c]\nrun = '''{run}'''\n[boundary]\nsteps = ['c']\n", {".gitignore": IGNORED, **files}
    )


def edit_with_old_time(project, path, text):
    old = (project / path).stat().st_mtime_ns
    os.utime(project.write(path, text), ns=(old, old))


@pytest.fixture
def tools(lend, monkeypatch):
    lend("typescript")
    monkeypatch.setenv(
        "RUSTUP_HOME", REAL_ENVIRONMENT.get("RUSTUP_HOME", f"{REAL_ENVIRONMENT['HOME']}/.rustup")
    )


def needs(program):
    if program != "tsc" and not shutil.which(program):
        pytest.skip(f"{program} is not installed")


@pytest.mark.parametrize("tool", TOOLS)
def test_an_edit_with_an_old_time_is_read(project, tools, tool):
    needs(tool)
    run, path, good, bad, files = TOOLS[tool]
    configure(project, run, {path: good, **files})
    project.run("boundary", env=PORTABLE)
    edit_with_old_time(project, path, bad)
    before = (project / path).stat()
    project.run("boundary", env=PORTABLE, code=1)
    assert (project / path).stat().st_ctime_ns == before.st_ctime_ns


@pytest.mark.slow
def test_mypy_reads_an_edit_with_an_old_time_after_a_run_by_hand(project):
    configure(project, "mypy app.py", {"app.py": "a: int = 111\n"})
    subprocess.run(["mypy", "app.py"], cwd=project.root, check=True)
    edit_with_old_time(project, "app.py", "a: int = 'a'\n")
    project.run("boundary", code=1)


@pytest.mark.parametrize(
    ("options", "env"),
    [(COMPOSITE, {}), (COMPOSITE, PORTABLE), ('"outDir": "out", "rootDir": "src"', PORTABLE)],
    ids=["observed", "portable", "portable and not incremental"],
)
@pytest.mark.slow
def test_a_warm_tsc_build_sees_its_dependencies_types(project, tools, options, env):
    source = 'import { a } from "dep";\nexport const b: 1 = a;\n'
    configure(project, "tsc --build", {"tsconfig.json": TSCONFIG % options, "src/a.ts": source})
    project.write("node_modules/dep/index.d.ts", "export const a: 1;")
    project.run("boundary", env=env)
    (build_info,) = project.root.rglob("tsconfig.tsbuildinfo")
    built = build_info.stat().st_mtime_ns
    project.write("README.md", "This calls for a run, and for no rebuild.")
    project.run("boundary", env=env)
    assert build_info.stat().st_mtime_ns == built
    project.write("node_modules/dep/index.d.ts", "export const a: 2;")
    project.run("boundary", env=env, code=1)


@pytest.mark.slow
def test_a_file_that_is_moved_into_a_warm_tsc_build_is_read(project, tools):
    configure(project, "tsc --build", {"tsconfig.json": TSCONFIG % COMPOSITE, "src/a.ts": "export {};"})
    draft = project.write("drafts/b.ts", "export let b: 1 = 2;")
    project.run("boundary")
    draft.rename(project / "src/b.ts")
    project.run("boundary", code=1)


def test_ruff_looks_again_when_a_module_has_gone(project):
    configure(project, "ruff check --select I .", {"a.py": "import six\n\nimport own\n", "own.py": ""})
    project.run("boundary")
    (project / "own.py").unlink()
    project.run("boundary", code=1)


@pytest.mark.observed
def test_an_ignored_module_that_is_edited_during_a_run_is_compiled_again(project):
    edit = 'echo "raise SystemExit(1)" > ../draft; touch -r out/a.py ../draft; cp -p ../draft out/a.py'
    wait = "touch ../reached; until test -e ../edited; do sleep 0.02; done"
    configure(project, f"env -u PYTHONDONTWRITEBYTECODE python -S -c 'import out.a' && {{ {wait}; }}", {})
    project.write("out/a.py", "raise SystemExit(0)\n")
    running = project.start("boundary")
    wait_for((project.outside / "reached").exists)
    project.shell(f"{edit}; touch ../edited")
    assert running.finish().code == 1


@pytest.mark.slow
def test_what_a_build_by_hand_read_counts_too(project, tools):
    configure(project, "tsc --build", {"tsconfig.json": TSCONFIG % COMPOSITE, "src/a.ts": "export {};"})
    project.write("node_modules/dep/index.d.ts", "export const a: 1;")
    project.run("boundary")
    project.write("src/a.ts", 'import { a } from "dep";\nexport const b: 1 = a;\n')
    project.shell("node_modules/.bin/tsc --build")
    built = (project / "out/src/a.js").stat().st_mtime_ns
    project.run("boundary")
    assert (project / "out/src/a.js").stat().st_mtime_ns == built
    project.write("node_modules/dep/index.d.ts", "export const a: 2;")
    project.run("boundary", code=1)


@pytest.mark.observed
def test_a_build_script_runs_again_for_a_file_that_it_did_not_name(project, tools):
    needs("cargo")
    script = (
        'fn main() { println!("cargo:rerun-if-changed=build.rs");'
        ' assert_eq!(std::fs::read_to_string(".env").unwrap(), "yes"); }'
    )
    configure(project, "cargo check --offline", {"Cargo.toml": CRATE, "src/lib.rs": "", "build.rs": script})
    project.write(".env", "yes")
    project.shell("cargo generate-lockfile --offline")
    project.run("boundary")
    assert project.ask("boundary")["checks"][0]["source"] == "cached"
    project.write(".env", "no")
    project.run("boundary", code=1)

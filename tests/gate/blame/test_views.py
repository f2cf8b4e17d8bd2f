"""A private view behaves like the live tree without the others' edits, whether it is mounted or copied."""

import contextlib
import os
import pty
import shutil
import subprocess
import sys
import venv

import psutil
import pytest

from support.cues import statuses
from support.project import wait_for
from support.site_fixtures import REAL_ENVIRONMENT


@pytest.fixture(params=["mounted", "copied"])
def tree(request, project, monkeypatch):
    """Card a owns src/a*, and card b owns src/b*."""
    if request.param == "copied":
        monkeypatch.setenv("EPICGATE_PORTABLE", "1")
    ignored = "__pycache__/\n.venv/\n.env\nnode_modules/\ndist/\n"
    project.configure("", {".gitignore": ignored, "src/a.py": "N = 1\n", "src/b.py": "N = 1\n"})
    project.mounted = request.param == "mounted"
    if project.ask("alone", "--", "true")["mounted"] != project.mounted:
        assert project.mounted
        pytest.skip("this machine refuses mount namespaces")
    return project


def begin(tree, a="N = 2\n", b="N = 3\n"):
    for name, text in {"a": a, "b": b}.items():
        tree.claim(name, f"src/{name}*")
        tree.write(f"src/{name}.py", text)


def alone(tree, line, *flags, card="a", **options):
    return tree.run("alone", "--card", card, *flags, "--", "bash", "-ec", line, **options)


def check(run, keys=""):
    return (
        f"[checks.c]\nrun = '''{run}'''\nisolate = true\n{keys}\n[changes.c]\npaths = ['src/']\nrun = ['c']\n"
    )


def test_editable_installs_lead_to_the_view(tree):
    for folder in (tree / ".venv", tree.outside / "venv"):
        venv.create(folder, symlinks=True)
        (next(folder.glob("lib/*/site-packages")) / "project.pth").write_text(f"{tree / 'src'}\n")
    code = "import a, b; print(a.N, b.N)"
    tree.write(".venv/bin/tool", f"#!{tree / '.venv/bin/python'} -I\n{code}\n").chmod(0o755)
    begin(tree)
    line = f".venv/bin/tool; {tree.outside}/venv/bin/python -c '{code}'"
    assert tree.shell(line).out == "2 3\n2 3\n"  # which leaves bytecode of the same size and second
    assert alone(tree, line).out == "2 1\n2 1\n"
    assert alone(tree, line, card="b").out == "1 3\n1 3\n"


def test_links_ignored_files_absolute_paths_and_git_work_there(tree):
    tree.write("node_modules/dep/index", "dep\n")
    tree.write(".env", f"FILE={tree / 'src/b.py'}\n")
    (tree / "node_modules/@scope").mkdir()
    (tree / "node_modules/@scope/ours").symlink_to("../../src")
    begin(tree)
    line = f". ./.env; cat $FILE {tree / 'src/b.py'} node_modules/@scope/ours/b.py node_modules/dep/index"
    assert alone(tree, f"{line}; git status --short").out == "N = 1\n" * 3 + "dep\n M src/a.py\n"


def test_nothing_written_there_reaches_the_live_tree(tree):
    for path in ("node_modules/dep/index", "dist/out", ".env"):
        tree.write(path, "live")
    begin(tree)
    head, status = tree.git("rev-parse", "HEAD"), tree.git("status", "--short")
    line = (
        f"echo view | tee src/a.py {tree / 'src/b.py'} new .env; rm -r dist; git add -A; git commit -qm x; "
        + "echo view > node_modules/dep/index; " * tree.mounted
    )
    answer = tree.run("alone", "--card", "a", "--json", "--", "bash", "-ec", f"{line}exit 7", code=7).json
    assert (tree.git("rev-parse", "HEAD"), tree.git("status", "--short")) == (head, status)
    assert [tree.read(path) for path in ("src/a.py", "src/b.py")] == ["N = 2\n", "N = 3\n"]
    assert {tree.read(path) for path in ("node_modules/dep/index", "dist/out", ".env")} == {"live"}
    assert answer["written"] == ["new", "src/a.py", "src/b.py"]
    assert tree.read(f"{answer['kept_in']}/new") == "view\n"
    assert (
        alone(tree, "test ! -e new; cat src/a.py .env dist/out node_modules/dep/*").out
        == "N = 2\n" + "live" * 3
    )


def test_a_build_folder_that_is_a_link_out_of_the_tree_is_the_views_own(tree):
    tree.write(".git/info/exclude", "build\ndata\n")
    for name in ("build", "data"):
        (tree / name).symlink_to(tree.write(f"../{name}/file", "live\n").parent.resolve())
    begin(tree)
    assert alone(tree, "cat build/file; echo view > build/file; test -L data").out == "live\n"
    assert tree.read("build/file") == "live\n"


def test_without_leaves_out_a_change_and_the_folder_is_kept(tree):
    begin(tree)
    assert (
        tree.run("alone", "--without", "b.py", "--", "cat", "a.py", "b.py", cwd="src").out == "N = 2\nN = 1\n"
    )
    assert "src/b.py" in tree.run("alone", "--without", "src/bb.py", "--", "true", code=2).err
    assert "no-such-program" in tree.run("alone", "--", "no-such-program", code=127).err
    assert "sh -c 'ls -l'" in tree.run("alone", "--", "ls -l", code=2).err


def test_the_command_has_the_terminal_and_decides_what_ctrl_c_means(tree):
    ready, (ours, theirs) = tree.outside / "ready", pty.openpty()
    daemon = f"nohup sleep 60 >/dev/null 2>&1 & echo $! >{tree.outside}/daemon"
    line = f"trap 'exit 9' INT; : </dev/tty; {daemon}; touch {ready}; while :; do sleep 0.05; done"
    login = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
    words = [sys.executable, "-c", login, "epicgate", "alone", "--", "bash", "-ec", line]
    with subprocess.Popen(words, cwd=tree.root, stdin=theirs) as process:
        wait_for(lambda: ready.exists() or process.poll() is not None)
        os.write(ours, b"\x03")
        assert process.wait() == 9
    os.close(ours)
    os.close(theirs)
    with contextlib.suppress(psutil.NoSuchProcess):
        assert psutil.Process(int(tree.read(tree.outside / "daemon"))).status() == psutil.STATUS_ZOMBIE


def test_a_file_that_came_with_an_old_time_is_newer_than_the_live_trees_build(tree):
    begin(tree)
    os.utime(tree.write("dist/a", "N = 1\n"), (2000, 2000))
    os.utime(tree / "src/a.py", (1000, 1000))
    assert alone(tree, "[ dist/a -nt src/a.py ] || cp src/a.py dist/a; cat dist/a").out == "N = 2\n"


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
@pytest.mark.parametrize("told_by", ["variable", "settings"])
def test_a_views_build_never_passes_for_the_live_trees(project, monkeypatch, told_by):
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", f"{REAL_ENVIRONMENT['HOME']}/.rustup"))
    files = {"Cargo.toml": "[package]\nname = 'x'\nversion = '0.1.0'", ".gitignore": "Cargo.lock\n"}
    if told_by == "variable":
        monkeypatch.setenv("CARGO_TARGET_DIR", f"{project.outside}/target")
    else:
        files[".cargo/config.toml"] = f"[build]\ntarget-dir = '{project.outside}/target'"
    project.configure("", files | {"src/lib.rs": ""})
    project.write("src/lib.rs", "half written")
    assert "Finished" in project.run("alone", "--without", "src", "--", "cargo", "check").err
    assert not (project.outside / "target").exists()
    project.shell("cargo check", code=101)


@pytest.mark.slow
def test_what_a_check_needs_is_built_in_the_view_by_a_tool_that_trusts_times(tree):
    build = "mkdir -p dist; for f in a b; do [ dist/$f -nt src/$f.py ] || cp src/$f.py dist/$f; done"
    needed = f"[checks.build]\nrun = '{build}; ! grep HALF dist/*'\nwrites = ['dist/']\n"
    tree.configure(needed + check("! grep BAD dist/*", "needs = ['build']"))
    begin(tree, b="BAD")
    assert statuses(tree.ask("narrow", "--card", "a")) == [("build", "passed"), ("c", "passed-alone")]
    assert tree.read("dist/b") == "BAD"

    tree.write("src/b.py", "HALF")
    assert statuses(tree.ask("narrow", "--card", "a")) == [("build", "passed-alone"), ("c", "passed-alone")]
    tree.write("src/a.py", "BAD")
    assert tree.ask("narrow", "--card", "a", code=1)["checks"][1]["blame"]["verdict"] == "yours"


def test_output_that_no_needed_check_builds_again_gives_no_verdict(tree):
    tree.configure(check("! grep BAD dist/b"))
    begin(tree, b="BAD")
    tree.write("dist/b", "BAD")
    blame = tree.ask("narrow", "--card", "a", code=1)["checks"][0]["blame"]
    assert blame["verdict"] == "unknown" and "dist/b" in blame["reason"] and "`needs`" in blame["reason"]


def test_a_view_that_fails_in_its_own_way_gives_no_verdict(tree):
    os.mkfifo(tree / "pipe")  # no view has it
    tree.configure(check("test -e pipe || { echo error: no pipe; exit 1; }; ! grep BAD src/*"))
    begin(tree, b="BAD")
    assert "in another way" in tree.ask("narrow", "--card", "a", code=1)["checks"][0]["blame"]["reason"]


def test_a_link_from_outside_is_followed_into_a_mount_and_makes_a_copy_doubtful(tree):
    (tree.outside / "link").symlink_to(tree / "src")
    tree.configure(check(f"cd {tree.outside}/link; ! grep BAD *.py"))
    begin(tree, b="BAD")
    blame = tree.ask("narrow", "--card", "a", code=0 if tree.mounted else 1)["checks"][0]["blame"]
    assert blame["verdict"] == ("sibling" if tree.mounted else "unknown")


def test_alone_finds_the_projects_own_tools(project):
    project.configure("", {"package.json": "{}", ".gitignore": "node_modules/\n"})
    project.write("node_modules/.bin/own-tool", "#!/bin/sh\necho found\n").chmod(0o755)
    assert project.run("alone", "--without", "package.json", "--", "own-tool").out == "found\n"

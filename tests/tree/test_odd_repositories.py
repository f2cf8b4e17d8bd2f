"""Every state that a real repository gets into gives the right answer, or a message. Never a traceback."""

import os
import shutil
import subprocess

import pytest

from support.project import Project

CONFIG = """
[checks.c]
run = "! grep -rqI BAD . --exclude-dir=.git --exclude-dir=.epicgate --exclude=epic.toml"
[changes.all]
paths = ["**"]
run = ["c"]
[boundary]
steps = ["c"]
"""


def changed(project, **options):
    return [file["path"] for file in project.ask("narrow", **options)["files"]]


def whole_epic(project, path="work.txt"):
    """Runs every kind of command, with a seal that a later edit must break."""
    project.claim("a", "**")
    project.write(path, "BAD\n")
    project.run("narrow", "--card", "a", code=1)
    project.write(path, "good\n")
    assert [file["path"] for file in project.ask("narrow", "--card", "a")["files"]] == [path]
    project.run("commit", "-m", "Work", "--card", "a", "--", path)
    project.run("card.done", "a")
    project.run("boundary")
    project.run("status")
    project.run("card.undo", "a")
    assert not (project / path).exists()
    project.run("verify", code=5)
    project.run("card.undo", "a", "--redo")
    project.run("verify")
    project.run("finish")
    project.run("report")


def conflict(project, *command):
    project.git("switch", "-qc", "other")
    project.configure(CONFIG, {"both": "theirs\n"})
    project.git("switch", "-q", "main")
    project.configure(CONFIG, {"both": "ours\n"})
    assert subprocess.run(["git", *command, "other"], cwd=project.root, capture_output=True).returncode


def add_submodule(project):
    Project.create(project.outside / "library")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "lib")
    project.commit()


def test_before_the_first_commit(project):
    shutil.rmtree(project / ".git")
    project.git("init", "-q")
    project.write("epic.toml", CONFIG)
    assert "README.md" in changed(project)
    whole_epic(project)


def test_sha256_objects(project):
    shutil.rmtree(project / ".git")
    project.git("init", "-q", "--object-format=sha256")
    project.configure(CONFIG)
    assert changed(project) == []
    whole_epic(project)


def test_detached_and_shallow_in_a_folder_with_an_awkward_name(project):
    project.configure(CONFIG)
    project.git("clone", "-q", "--depth=1", f"file://{project.root}", "../it's [a] $clone é")
    with Project(project.outside / "it's [a] $clone é") as clone:
        clone.git("switch", "-q", "--detach")
        whole_epic(clone)


def test_a_linked_worktree_reached_through_a_link_with_the_state_inside_the_tree(project):
    project.configure('state = ".epicgate"\n' + CONFIG)
    project.git("worktree", "add", "-q", "../linked")
    (project.outside / "door").symlink_to("linked")
    with Project(project.outside / "door") as linked:
        whole_epic(linked)
    assert changed(project) == []


@pytest.mark.parametrize("command", ["merge", "rebase"])
def test_in_the_middle_of_a_conflict(project, command):
    conflict(project, command)
    assert changed(project) == ["both"]
    project.claim("a", "**")
    project.write("work.txt", "BAD\n")
    project.run("narrow", "--card", "a", code=1)
    project.write("work.txt", "good\n")
    project.run("commit", "-m", "Work", "--card", "a", "--", "work.txt", code=4)
    project.run("card.done", "a")
    project.run("card.undo", "a")
    assert not (project / "work.txt").exists()
    project.run("card.undo", "a", "--redo")
    project.run("status")
    assert f"A git {command} is in progress" in project.run("boundary", code=4).text

    project.write("both", "resolved\n")
    project.git("add", "both")
    project.git("-c", "core.editor=true", command, "--continue")
    for last in ("boundary", "verify", "finish", "report"):
        project.run(last)


def test_what_a_sparse_checkout_leaves_out_is_not_deleted(project):
    project.configure(CONFIG, {"in/a": "a", "out/b": "b"})
    project.git("sparse-checkout", "set", "--cone", "--sparse-index", "in")
    assert changed(project) == []
    whole_epic(project, "in/new")
    assert project.git("ls-tree", "-r", "--name-only", "HEAD", "out") == "out/b"


def test_a_sparse_partial_clone_fetches_nothing(project):
    project.configure(CONFIG, {"in/a": "a", "out/b": "b"})
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "-q", "--filter=blob:none", "--sparse", f"file://{project.root}", "../partial")
    with Project(project.outside / "partial") as clone:
        clone.git("remote", "set-url", "origin", "../gone")
        whole_epic(clone)
        assert clone.ask("boundary", "--plan")["touched"] == []
        clone.git("gc", "-q", "--prune=now")


def test_an_epics_base_outlives_an_amend_and_is_missed_if_deleted(project):
    project.configure(CONFIG)
    project.run("start", "epic")
    project.git("commit", "-q", "--amend", "-m", "Reworded")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    project.run("boundary")
    project.shell("rm .git/epicgate-history/objects/pack/*")
    assert "history was rewritten" in project.run("boundary", code=3).err


def test_an_edit_inside_a_submodule_counts(project):
    keys = "inputs = ['lib/README.md', 'work.txt']\nisolate = true\n"
    project.configure(CONFIG.replace("[changes", keys + "[changes"))
    add_submodule(project)
    assert changed(project) == []
    whole_epic(project)
    project.write("lib/README.md", "BAD")
    assert changed(project, code=1) == ["lib"]
    assert project.ask("narrow", "lib/README.md", code=1)["checks"][0]["blame"]["verdict"] == "unknown"
    project.run("verify", code=5)
    project.run("boundary", code=1)


@pytest.mark.parametrize(
    ("hide", "show"),
    [
        ("sparse-checkout set --no-cone /* !/lib", "sparse-checkout disable"),
        ("submodule deinit lib", "submodule update --init"),
        ("-C lib sparse-checkout set --no-cone /none", "-C lib sparse-checkout disable"),
    ],
)
def test_files_that_no_check_could_see_are_not_sealed(project, hide, show):
    if hide.startswith("sparse"):
        project.write("lib/README.md", "BAD")
    else:
        project.write("../library/README.md", "BAD")
        add_submodule(project)
    project.configure(CONFIG)
    project.git(*hide.split())
    project.run("boundary")
    project.git(*show.split())
    project.run("verify", code=5)
    project.run("boundary", code=1)


def test_a_touched_file_that_is_not_checked_out_stays_owed(project):
    project.configure(CONFIG, {"out/b": "b"})
    project.git("sparse-checkout", "set", "in")
    project.run("boundary", "--base", "HEAD~")
    project.git("sparse-checkout", "disable")
    assert project.ask("boundary", "--plan")["touched"] == ["out/b"]


def test_a_submodule_with_gits_variables_set_or_with_its_dot_git_gone(project):
    project.configure(CONFIG)
    add_submodule(project)
    assert changed(project, env={"GIT_DIR": str(project / ".git"), "GIT_WORK_TREE": str(project.root)}) == []
    (project / "lib/.git").unlink()
    project.run("boundary")
    project.write("lib/README.md", "BAD")
    project.run("verify", code=5)


def test_a_case_only_rename_in_a_repository_copied_from_a_mac(project):
    project.configure(CONFIG)
    project.git("config", "core.ignorecase", "true")
    (project / "README.md").rename(project / "readme.md")
    if not (project / "README.md").exists():
        assert changed(project) == ["README.md", "readme.md"]


def test_a_nested_repository_with_no_commit_and_special_files(project):
    project.configure(CONFIG, {"was-a-file": "x", "was-a-folder/x": "x", "loop/x": "x"})
    project.git("init", "-q", "nested")
    project.write("nested/x")
    (project / "was-a-file").unlink()
    os.mkfifo(project / "was-a-file")
    shutil.rmtree(project / "was-a-folder")
    (project / "was-a-folder").symlink_to("nested")
    (project / "dangling").symlink_to("nowhere")
    shutil.rmtree(project / "loop")
    (project / "loop").symlink_to("loop")
    gone = ["loop/x", "was-a-file", "was-a-folder/x"]
    assert changed(project) == sorted(["dangling", "loop", "nested", "was-a-folder", *gone])
    whole_epic(project)


def test_settings_that_change_gits_output(project):
    project.configure(CONFIG)
    settings = (
        "color.ui=always core.quotePath=true diff.noprefix=true log.showSignature=true core.splitIndex=true"
    )
    for setting in f"{settings} status.showUntrackedFiles=no core.fileMode=false core.abbrev=5".split():
        project.git("config", *setting.split("="))
    (project / "README.md").chmod(0o755)
    assert (
        changed(project, env={"GIT_INDEX_FILE": "/nowhere", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"})
        == []
    )
    whole_epic(project)


@pytest.mark.parametrize(
    "name", ["-n", ":!z", "[id].md", "a\nb", 'q"\\q', "\udcff\udcfe", " é ", "{a,b}*", "\x1b[31m", "x" * 250]
)
def test_any_name(project, name):
    project.configure(CONFIG)
    whole_epic(project, name)
    assert "\x1b" not in project.run("log").out
    project.run("restore", "--source", "HEAD", "--check", "--", name)


def test_damage_is_a_message(project):
    project.configure(CONFIG)
    project.write(".git/index", "short")
    assert "epicgate repair" in project.run("narrow", code=3).err
    project.run("repair")
    project.write(".git/HEAD", "nonsense")
    assert "git" in project.run("narrow", code=3).err


def test_bare_and_inside_dot_git(project):
    project.git("clone", "-q", "--bare", ".", "../bare.git")
    project.run("status", cwd="../bare.git", code=2)
    project.run("status", cwd=".git/refs")


@pytest.mark.slow
def test_20000_changed_files(project):
    project.configure(
        CONFIG.replace("[changes", "[checks.each]\nrun = 'ls {files}'\n[changes").replace(
            '["c"]', '["each"]', 1
        )
    )
    project.claim("a", "many/")
    for number in range(20_000):
        project.write(f"many/{number % 100}/{number}", str(number))
    assert len(project.run("narrow", "--card", "a").out) < 2_000
    project.run("card.done", "a")
    assert len(project.ask("boundary")["uncommitted"]) == 20_000
    assert len(project.ask("commit", "-m", "Many", "many")["files"]) == 20_000
    project.run("verify")


def test_no_command_waits_on_a_pipe_with_a_project_files_name(project):
    project.configure("[checks.c]\nrun = 'true'\n[boundary]\nsteps = ['c']\n", {"a.ts": ""})
    (project / "tasks.py").unlink()
    for name in ("package.json", "pyproject.toml", "uv.lock", ".prettierignore", ".env", "tasks.py"):
        os.mkfifo(project / name)
    project.run("boundary", env={"EPICGATE_PORTABLE": "1"})
    assert "tasks.py cannot be loaded" in project.run("doctor", code=None).text

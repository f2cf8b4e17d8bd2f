"""The store gives back exact bytes and modes, to those who could read them, whatever the user's git does."""

import os
import random
import shutil
import tempfile
from pathlib import Path

import pytest

from epicgate.errors import Unavailable
from epicgate.history import snapshots
from epicgate.history.pruning import sweep
from epicgate.history.store import Store
from epicgate.tree.content import blob_of, content_at
from epicgate.tree.repo import Repo
from support.project import Project

CONFIG = '[checks.s]\nrun = "true"\n[boundary]\nsteps = ["s"]\n'


@pytest.fixture
def store(project):
    return Store(Repo.find(str(project.root)))


def mode(path):
    return path.stat().st_mode & 0o7777


def forget_unreachable(project):
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")


@pytest.mark.parametrize("size", [0, 1, 1 << 20, (1 << 20) + 1, 5 << 20])
@pytest.mark.parametrize("make", [bytes, random.Random(1).randbytes], ids=["zeros", "noise"])
def test_bytes_come_back_under_the_id_that_git_gives_them(project, store, size, make):
    path = project.write("file", data := make(size))
    entry = store.save("file")
    assert blob_of(entry) == project.git("hash-object", "file")
    assert store.sizes([blob_of(entry), "1" * 40]) == {blob_of(entry): size}
    path.unlink()
    store.write("file", entry)
    assert path.read_bytes() == data
    project.history("fsck", "--no-dangling")


@pytest.mark.parametrize("bits", [0o600, 0o640, 0o444, 0o700, 0o750, 0o644, 0o666])
def test_a_file_comes_back_with_its_own_mode(project, store, bits):
    (path := project.write("file", "text\n")).chmod(bits)
    entry = store.save("file")
    merged = store.put("file", b"merged\n", like=entry)
    for version in (entry, merged):
        path.unlink()
        project.write("file", "other\n").chmod(0o604)
        store.write("file", version)
        assert mode(path) == bits


def test_a_snapshot_notes_the_mode_of_a_committed_file(project, store):
    (project / "README.md").chmod(0o600)
    taken = snapshots.take(store.repo, content_at(store.repo, "HEAD"), "steps", "Before")
    (project / "README.md").unlink()
    store.write("README.md", taken.content["README.md"])
    assert mode(project / "README.md") == 0o600


def test_nothing_that_is_written_gains_readers(project, store):
    (project / "README.md").chmod(0o600)
    store.write("README.md", store.put("README.md", b"never on disk\n"))
    project.write("keys/one", "hidden by its folder\n").parent.chmod(0o700)
    entry = store.save("keys/one")
    shutil.rmtree(project / "keys")
    store.write("keys/one", entry)
    assert (mode(project / "README.md"), mode(project / "keys")) == (0o600, 0o700)


def test_a_write_that_is_called_off_or_finds_damage_leaves_the_file(project, store):
    project.write("file", "saved\n" * 100)
    entry = store.save("file")
    project.write("file", "newer\n")
    with pytest.raises(ZeroDivisionError):
        store.write("file", entry, lambda: 1 / 0)
    (held := Path(store.objects.file_of(blob_of(entry)))).chmod(0o600)
    held.write_bytes(held.read_bytes()[:-3])
    with pytest.raises(Unavailable, match="is damaged"):
        store.write("file", entry)
    assert project.read("file") == "newer\n"
    assert not list((project / ".git").glob(".epicgate-*"))


def test_a_snapshots_tree_is_the_one_that_git_would_write(project, store):
    for path in ("a.b", "a/b", "a-b/c/d", "a0", "é/ x", "line\nbreak"):
        project.write(path, path)
    (project / "link").symlink_to("a")
    project.commit()
    taken = snapshots.take(store.repo, content_at(store.repo, "HEAD"), "steps", "All")
    assert project.history("rev-parse", f"{taken.commit}^{{tree}}") == project.git("rev-parse", "HEAD^{tree}")


def test_an_epic_writes_nothing_to_the_users_objects_or_refs(project):
    def theirs():
        return sorted(path for name in ("objects", "refs") for path in (project / ".git" / name).rglob("*"))

    project.configure(CONFIG)
    before = theirs()
    project.write("local.env", "made-up-walrus\n")
    project.claim("a", "src/")
    project.write("src/a.txt", "work\n")
    for line in ("card.done a", "card.undo a", "card.undo a --redo", "boundary", "finish"):
        project.run(*line.split())
    assert theirs() == before and project.ask("verify")["sealed"]


def test_a_commit_holds_its_own_copy_of_what_the_history_has(project):
    project.configure(CONFIG)
    project.claim("a", "src/")
    project.write("src/a.txt", "work\n")
    project.run("commit", "--card", "a", "-m", "Work")
    shutil.rmtree(project / ".git/epicgate-history")
    project.git("fsck", "--strict")


def test_what_was_committed_at_the_start_outlives_a_rewrite_and_gc(project):
    project.configure(CONFIG)
    project.write("src/a.txt", "only in a commit that is dropped\n")
    project.commit()
    project.run("start", "epic")
    project.git("reset", "-q", "--hard", "HEAD^")
    forget_unreachable(project)
    project.run("restore", "--source", project.ask("status")["epic"]["snapshot"], "src/a.txt")
    assert project.read("src/a.txt") == "only in a commit that is dropped\n"


def test_pruning_frees_what_nothing_names_and_keeps_the_rest(project, store):
    def snapshot(name):
        project.write("committed", random.Random(name).randbytes(20_000))
        project.commit()
        project.write("private", name).chmod(0o600)
        content = content_at(store.repo, "HEAD") | {"private": store.save("private")}
        return snapshots.take(store.repo, content, "steps", name)

    *gone, kept = map(snapshot, ("one", "two", "three"))
    logged, unlogged = (blob_of(store.put("file", data)) for data in (b"logged", b"its row is to come"))
    snapshots.release(store.repo, [each.ref for each in gone])
    named = {logged, *map(blob_of, kept.content.values())}
    everything = {*named, unlogged, *(blob_of(entry) for each in gone for entry in each.content.values())}

    sweep(store.repo, lambda: {logged}, is_idle=lambda: False)
    assert store.objects.sizes(everything).keys() == everything
    sweep(store.repo, lambda: {logged}, is_idle=lambda: True)
    assert store.objects.sizes(everything).keys() == named
    assert content_at(store.repo, kept.commit) == kept.content
    assert store.objects.is_private(blob_of(kept.content["private"]))
    assert store.permissions("private", kept.content["private"]) == 0o600


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("setpriv"), reason="it takes root and setpriv")
def test_another_user_reads_only_what_they_could_read_in_the_tree():
    team, other_group = 61000, 61003
    files = {
        "open": (0o644, team),
        "teams": (0o660, team),
        "mine": (0o600, team),
        "other-groups": (0o640, other_group),
        "closed/inside": (0o644, team),
    }
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        Project.create(Path(folder, "project")) as project,
    ):
        project.shell(f"chmod 755 .. && chgrp -R {team} . && find . -type d -exec chmod g+s {{}} +")
        for path, (bits, group) in files.items():
            os.chown(project.write(path, f"text of {path}\n"), -1, group)
            (project / path).chmod(bits)
        (project / "closed").chmod(0o700)
        project.run("start", "epic")

        def readable(group):
            who = ("--reuid=61002", f"--regid={group}", "--clear-groups", "env", f"HOME={folder}")
            git = ("git", "--git-dir=.git/epicgate-history", "cat-file", "--batch-all-objects", "--batch")
            said = project.run(
                *who, "sh", "-c", " ".join(git) + " | grep -a text", program="setpriv", code=None
            )
            return [path for path in files if f"text of {path}\n" in said.out]

        assert (readable(team), readable(61004)) == (["open", "teams"], [])
        snapshot = project.ask("status")["epic"]["snapshot"]
        assert project.history("show", f"{snapshot}:mine") == "text of mine"

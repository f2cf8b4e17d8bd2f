"""Snapshots give back exact bytes, and copy neither what is big and someone else's nor what is secret."""

import os
import shutil
import subprocess

import pytest

import epicgate

CONFIG = '[checks.s]\nrun = "true"\n[boundary]\nsteps = ["s"]\n'


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"{tool} is not installed")


def objects(project):
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, cwd=project.root, capture_output=True, check=True).stdout


def test_a_file_larger_than_the_memory_allowed_is_saved(project):
    with open(project / "dump.sql", "wb") as file:
        file.truncate(200 << 20)
    project.shell("ulimit -d 150000; epicgate start big")
    snapshot = project.ask("status")["epic"]["snapshot"]
    assert project.history("cat-file", "-s", f"{snapshot}:dump.sql") == str(200 << 20)


def test_a_claim_copies_a_bulky_file_only_once_the_card_owns_it(project):
    project.configure(CONFIG)
    gate = epicgate.open(project.root)
    gate.card_add("a", owns=["src/"])
    bulky = {"big.txt": b"big line\n" * 200_000, "image.png": b"\0binary one", "late.png": b"\0binary two"}
    for path, data in bulky.items():
        project.write(path, data)
    gate.card_claim("a")
    assert not any(data in objects(project) for data in bulky.values())

    project.write("late.png", b"\0changed by someone")
    gate.card_amend("a", add_owns=list(bulky))
    project.write("big.txt", "mine\n")
    project.write("image.png", "mine\n")
    project.git("gc", "-q", "--prune=now")
    gate.card_undo("a")
    assert {path: (project / path).read_bytes() for path in bulky} == bulky | {
        "late.png": b"\0changed by someone"
    }
    project.git("fsck", "--strict")


@needs("git-lfs")
def test_an_unchanged_lfs_file_is_not_copied_and_still_comes_back(project):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    old, new = os.urandom(5000), os.urandom(5000)
    project.configure(CONFIG, {"a.bin": old})
    project.claim("a", "a.bin")
    assert old not in objects(project)
    gate = epicgate.open(project.root)
    project.write("a.bin", new)
    gate.card_undo("a")
    assert (project / "a.bin").read_bytes() == old
    project.git("lfs", "prune")
    gate.card_undo("a", redo=True)
    assert (project / "a.bin").read_bytes() == new


@needs("git-crypt")
def test_plain_text_never_enters_the_object_store_nor_outlasts_the_epic(project):
    project.git("crypt", "init")
    project.configure(CONFIG, {".gitattributes": "*.key filter=git-crypt\n", "a.key": "hidden one\n"})
    project.claim("a", "*.key")
    gate = epicgate.open(project.root)
    project.write("a.key", "hidden two\n")
    project.write("b.key", "hidden three\n")
    gate.card_done("a")
    project.shell("git checkout -q . && git clean -fdq && git gc -q --prune=now")
    gate.card_recover("a")
    assert (project.read("a.key"), project.read("b.key")) == ("hidden two\n", "hidden three\n")
    gate.card_undo("a")
    assert project.read("a.key") == "hidden one\n"
    gate.card_undo("a", redo=True)
    gate.commit(message="Keys", path=["a.key", "b.key"])
    assert gate.boundary().sealed
    assert gate.status().edited == []
    gate.finish()
    assert b"hidden" not in objects(project)
    assert project.shell("grep -rl hidden .git", code=1).out == ""


def test_a_filter_that_loses_bytes_neither_changes_a_snapshot_nor_shows_them_to_git(project):
    project.git("config", "filter.strip.clean", "grep -v output")
    project.configure(CONFIG, {".gitattributes": "*.nb filter=strip\n"})
    project.claim("a", "*.nb")
    gate = epicgate.open(project.root)
    project.write("a.nb", "code\noutput 42\n")
    gate.card_done("a")
    assert b"output 42" not in objects(project)
    assert gate.boundary().sealed
    latest = gate.status().cards[0].latest
    gate.finish()
    (project / "a.nb").unlink()
    gate.restore(source=latest, path=["a.nb"])
    assert project.read("a.nb") == "code\noutput 42\n"

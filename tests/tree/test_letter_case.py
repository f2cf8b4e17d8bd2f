"""These run on a real file system that ignores letter case: the machine's own, or exFAT through FUSE."""

import os
import shutil
import subprocess

import pytest

import epicgate
from support.project import Project

CONFIG = """
[checks.s]
run = "! grep BROKEN {files}"
[changes.all]
paths = ["src/*"]
run = ["s"]
"""


def run(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout.strip()


@pytest.fixture
def folder(tmp_path):
    (made := tmp_path / "disk").mkdir()
    if (tmp_path / "DISK").exists():
        yield made
        return
    if os.geteuid() or not all(map(shutil.which, ("mkfs.exfat", "mount.exfat-fuse", "losetup"))):
        pytest.skip("mounting exFAT takes root, exfatprogs and exfat-fuse")
    with open(image := tmp_path / "disk.img", "wb") as file:
        file.truncate(32 << 20)
    run("mkfs.exfat", image)
    device = None
    try:
        device = run("losetup", "--find", "--show", image)
        run("mount.exfat-fuse", device, made)
    except subprocess.CalledProcessError as error:
        pytest.skip(f"this machine cannot mount exFAT: {error.stderr}")
    else:
        yield made
        run("umount", made)
    finally:
        if device:
            run("losetup", "--detach", device)


@pytest.fixture
def project(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("EPICGATE_STATE", str(tmp_path / "state"))  # exFAT has no hard links
    with Project.create(folder / "project") as made:
        made.configure(CONFIG, {"src/button.py": "text\n", "src/keep.py": "kept\n"})
        yield made


def test_two_spellings_are_one_file_with_one_owner(project):
    gate = epicgate.open(project.root)
    gate.card_add("a", owns=["SRC/Button.py"])
    gate.card_add("b", owns=["src/button.*"])
    assert len(gate.waves().waves) == 2
    gate.card_claim("a")
    with pytest.raises(epicgate.GateError, match="overlaps"):
        gate.card_claim("b")
    project.write("src/button.py", "BROKEN\n")
    assert not gate.card_done("a").ok


def test_undoing_a_rename_of_case_alone_keeps_the_file(project):
    project.claim("a", "src/button.py")
    gate = epicgate.open(project.root)
    project.git("mv", "src/button.py", "src/Button.py")
    gate.card_done("a")
    assert gate.status().losses == []
    assert gate.card_undo("a").ok
    assert sorted(os.listdir(project / "src")) == ["button.py", "keep.py"]
    assert gate.card_undo("a", redo=True).ok
    assert sorted(os.listdir(project / "src")) == ["Button.py", "keep.py"]
    assert project.read("src/Button.py") == "text\n"

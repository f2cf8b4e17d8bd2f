import os

import pytest

from support.cues import Probe, printed


def restore(project, path, *flags, code=0):
    return project.ask("restore", "--source", "HEAD", "--path", path, *flags, code=code)["restores"][0]


def test_it_restores_proves_and_saves_what_it_replaces(project):
    Probe(project)
    project.write("src/a.txt", "precious\n")
    result = project.inv("restore", "--source", "HEAD", "--path", "a.txt", cwd="src")
    blob = project.git("rev-parse", "HEAD:src/a.txt")
    for line in ("git hash-object", "git rev-parse"):
        assert project.shell(printed(result, line), cwd="src").out.strip() == blob
    assert (project.read("src/a.txt"), result.out.count(blob)) == ("a\n", 2)
    project.git("gc", "-q", "--prune=now")
    project.shell(printed(result, "inv restore"), cwd="src")
    assert project.read("src/a.txt") == "precious\n"


def wrong_line_endings(project):
    project.git("config", "core.autocrlf", "input")
    project.write("f", "keep\r\n")


def lossy_filter(project):
    project.git("config", "filter.strip.clean", "grep -v secret")
    project.write(".git/info/attributes", "f filter=strip\n")
    project.write("f", "keep\nsecret\n")


def lost_executable_bit(project):
    (project / "f").chmod(0o644)


def swapped_for_a_link(project):
    (project / "f").rename(project / "target")
    (project / "f").symlink_to("target")


@pytest.mark.parametrize("spoil", [wrong_line_endings, lossy_filter, lost_executable_bit, swapped_for_a_link])
def test_equal_hashes_are_not_enough(project, spoil):
    project.write("f", "keep\n").chmod(0o755)
    project.commit()
    spoil(project)
    assert project.git("hash-object", "f") == project.git("rev-parse", "HEAD:f")
    assert not restore(project, "f", "--check", code=1)["ok"]
    assert restore(project, "f")["ok"]
    assert (project / "f").read_bytes() == b"keep\n"
    assert os.access(project / "f", os.X_OK) and not (project / "f").is_symlink()


def test_a_link_and_an_old_crlf_blob_are_right_though_git_hashes_differ(project):
    (project / "link").symlink_to("README.md")
    project.write("crlf.txt", "a\r\n")
    project.commit()
    project.write(".gitattributes", "*.txt text\n")
    for path in ("link", "crlf.txt"):
        (project / path).unlink()
        assert restore(project, path)["ok"]
    assert os.readlink(project / "link") == "README.md"
    assert (project / "crlf.txt").read_bytes() == b"a\r\n"


def test_it_never_writes_through_a_link(project):
    project.write("dir/f", "original")
    project.commit()
    (project.outside / "victim").write_text("victim")
    (project / "dir/f").unlink()
    (project / "dir/f").symlink_to(project.outside / "victim")
    restore(project, "dir/f")
    assert (project.outside / "victim").read_text() == "victim"


def test_from_a_copy_a_blob_or_a_folder(project):
    Probe(project)
    (project.outside / "kept").write_bytes(b"\0kept\r\n")
    blob = project.ask("restore", "--copy", "../kept", "src/a.txt")["restores"][0]["expected"]
    project.run("restore", "--source", blob, "src/b.txt")
    assert (project / "src/a.txt").read_bytes() == (project / "src/b.txt").read_bytes() == b"\0kept\r\n"
    assert len(project.ask("restore", "--source", "HEAD", "src")["restores"]) == 2
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    "flags",
    [
        ("--source", "HEAD", "typo"),
        ("--source", "nope", "README.md"),
        ("--source=--all", "README.md"),
        ("README.md",),
        ("--source", "HEAD", "tasks.py"),
    ],
)
def test_bad_input_changes_nothing(project, flags):
    project.write("README.md", "edited")
    (project / "tasks.py").unlink()
    project.write("tasks.py/work")
    project.run("restore", *flags, code=2)
    assert project.read("README.md") == "edited" and (project / "tasks.py/work").exists()


def test_a_restored_file_that_changed_fails_the_boundary(project):
    Probe(project, more="[boundary]\nsteps = ['probe']")
    restore(project, "src/a.txt")
    assert project.ask("boundary")["restores"][0]["ok"]
    project.write("src/a.txt", "changed\n")
    assert not project.ask("boundary", code=1)["restores"][0]["ok"]
    project.run("restore", "src/a.txt", "--forget", code=2)
    project.run("restore", "src/a.txt", "--forget", "--reason", "meant")
    assert project.ask("boundary")["restores"] == []


def test_a_blob_gets_its_own_mode_and_never_becomes_a_link(project):
    project.write("data", b"a\0b")
    project.write("tool", "exit").chmod(0o755)
    project.commit()
    project.git("rm", "-q", "data", "tool")
    (project / "data").symlink_to("README.md")
    for path in ("data", "tool"):
        project.run("restore", "--source", f"HEAD:{path}", path)
    assert project.git("diff", "HEAD", "--", "README.md") == ""
    project.git("add", "-A")
    assert project.git("status", "--short") == ""
    assert project.ask("restore", "--forget", "--reason", "done", ".")["forgotten"] == ["data", "tool"]

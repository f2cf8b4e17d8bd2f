"""A copied view, as on macOS, behaves as the tree does."""

import os
import shutil
from base64 import urlsafe_b64encode
from hashlib import sha256

import pytest

PORTABLE = {"EPICGATE_PORTABLE": "1"}


def alone(project, line, **variables):
    project.write("edited.txt")
    return project.run("alone", "--", "sh", "-c", line, program="epicgate", env=PORTABLE | variables).out


def test_node_packages_lie_inside_the_view_and_follow_the_install(project):
    project.configure("", {".gitignore": "node_modules/\n"})
    package = "node_modules/.pnpm/dep@1/node_modules/dep"
    for name in ("index.js", "old.js"):
        project.write(f"{package}/{name}", "one\n")
    (project / "node_modules/dep").symlink_to(package.removeprefix("node_modules/"))
    line = "pwd -P; cd node_modules/dep; pwd -P; cat *"
    root, found, *texts = alone(project, line).splitlines()
    assert (found, texts) == (f"{root}/{package}", ["one", "one"])
    for name in ("index.js", "old.js"):
        (project / package / name).unlink()
    project.write(f"{package}/index.js", "two\n")
    assert alone(project, line).splitlines()[2:] == ["two"]


def test_poetry_is_led_to_the_projects_environment(project, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    project.configure("", {"api/pyproject.toml": "", "api/tests/a.py": ""})
    hashed = urlsafe_b64encode(sha256(os.fsencode(project / "api")).digest()).decode()[:8]
    environment = project.write(f"../envs/api-{hashed}-py3.11/pyvenv.cfg").parent.resolve()
    variables = PORTABLE | {"POETRY_VIRTUALENVS_PATH": str(environment.parent)}
    project.write("edited.txt")
    said = project.run(
        "alone", "--", "printenv", "VIRTUAL_ENV", cwd="api/tests", program="epicgate", env=variables
    )
    assert said.out.strip() == str(environment)


def test_its_path_leaves_room_for_a_socket_under_a_macs_tmpdir(project):
    project.configure("")
    added = len(alone(project, "pwd").strip()) - len(os.path.realpath(os.environ["TMPDIR"]))
    assert added > 0 and 56 + added + len("/tmp/db.sock") < 104


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_builds_apart_from_a_folder_outside_the_tree(project):
    makefile = "TOP = %s\nOUT = $(TOP)/out\n$(OUT)/app:\n\tmkdir -p $(OUT); echo built > $@; cat $@\n"
    project.configure("", {"Makefile": makefile % project.outside})
    assert alone(project, "make -s", EPICGATE_PORTABLE="") == "built\n"
    assert not (project.outside / "out").exists()


def test_both_spellings_of_an_accent_are_one_owner(project):
    project.configure("")
    project.claim("a", "caf\u00e9/")
    project.run("card.add", "b", "--owns", "cafe\u0301/")
    project.run("card.claim", "b", code=4)


def test_a_path_typed_with_decomposed_accents_names_the_file(project):
    project.configure("[checks.c]\nrun = 'cat {files}'\n[changes.c]\npaths = ['**']\nrun = ['c']")
    project.write("caf\u00e9.txt")
    assert [each["path"] for each in project.ask("narrow", "cafe\u0301.txt")["files"]] == ["caf\u00e9.txt"]

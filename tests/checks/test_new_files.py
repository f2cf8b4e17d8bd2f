"""A check that asks git for its files gets the new ones too, as it will once they are committed."""

import pytest


def listing(project, line):
    config = f"[checks.c]\nrun = '''{line}'''\n[changes.c]\npaths = ['src/']\nrun = ['c']\n"
    project.configure(
        config + "[boundary]\nsteps = ['c']\n", {"src/old": "", "src/gone": "", ".gitignore": "*.out\n"}
    )
    project.write("src/ignored.out", "BAD")
    (project / "src/gone").unlink()


@pytest.mark.parametrize("portable", ["", "1"])
@pytest.mark.parametrize(
    "line",
    [
        "! git grep BAD -- src",
        "git ls-files -z src | xargs -0 cat > ../all && ! grep BAD ../all",
        "cd .. && ! git -c color.ui=never -C */src/.. --no-pager grep BAD -- src",
    ],
)
def test_a_new_file_is_checked_and_the_index_stays_as_it_is(project, monkeypatch, line, portable):
    monkeypatch.setenv("EPICGATE_PORTABLE", portable)
    listing(project, line)
    index = (project / ".git/index").read_bytes()
    project.write("src/new one", "BAD")
    project.run("narrow", code=1)
    project.run("boundary", code=1)
    project.write("src/new one", "fine")
    project.run("boundary")
    project.write("src/newer", "BAD")
    project.run("boundary", code=1)
    assert (project / ".git/index").read_bytes() == index


def test_blame_sees_a_siblings_new_file(project):
    listing(project, "! git grep BAD -- src")
    project.claim("a", "src/old")
    project.claim("b", "src/new")
    project.write("src/old", "fine")
    project.write("src/new", "BAD")
    assert project.ask("narrow", "--card", "a")["checks"][0]["blame"]["cards"] == ["b"]


def test_untracked_files_and_other_repositories_are_listed_as_ever(project):
    other = "git init -q ../other && touch ../other/file && git -C ../other ls-files"
    ours = "git ls-files -o --exclude-standard; git ls-files --others src; git ls-files -td"
    listing(project, f"{{ {ours}; {other}; }} > ../listed")
    project.write("src/new")
    project.run("boundary")
    assert project.read("../listed").splitlines() == ["src/new", "src/ignored.out", "src/new", "R src/gone"]

"""Two Unix users share one repository."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.project import Project

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("setpriv"), reason="acting as two users takes root and setpriv"
)
ANN, BOB, TEAM = 61001, 61002, 61000
CONFIG = (
    '[checks.s]\nrun = "true"\n[changes.all]\npaths = ["*.txt"]\nrun = ["s"]\n[boundary]\nsteps = ["s"]\n'
)
# They may read anything, since Python may be installed where only root can. They write as any user does.
READING = ("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")


@pytest.fixture
def project(monkeypatch):
    folder = Path(tempfile.mkdtemp(dir="/tmp"))  # pytest's own folders are closed to other users
    folder.chmod(0o1777)
    (folder / ".gitconfig").write_text("[user]\nname = T\nemail = t@example.invalid\n[safe]\ndirectory = *\n")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    with Project.create(folder / "project") as made:
        made.git("config", "core.sharedRepository", "group")
        made.configure(CONFIG)
        made.shell(f"chown -R {ANN}:{TEAM} . && chmod -R g+w . && find . -type d -exec chmod g+s {{}} +")
        if made.run(*READING, f"--reuid={ANN}", "true", program="setpriv", code=None).code:
            pytest.skip("this machine does not let root pass on the right to read")
        yield made
    shutil.rmtree(folder)


def as_user(project, user, umask, line, code=0):
    who = (f"--reuid={user}", f"--regid={user}", f"--groups={TEAM}", *READING)
    return project.run(*who, "sh", "-ec", f"umask {umask}; {line}", program="setpriv", code=code)


def work(card):
    return (
        f"epicgate card.add {card} --owns {card}.txt; epicgate card.claim {card}; echo {card} >{card}.txt; "
        f"epicgate commit --card {card} -m Work; epicgate card.done {card}"
    )


def test_with_a_group_umask_both_work_in_one_epic(project):
    as_user(project, ANN, "002", work("ann"))
    as_user(project, BOB, "002", work("bob") + "; rm ann.txt; epicgate card.recover ann; epicgate boundary")
    as_user(project, ANN, "002", "epicgate finish")
    assert project.git("log", "-2", "--name-only", "--format=").split() == ["bob.txt", "ann.txt"]


@pytest.mark.parametrize(("anns", "bobs"), [("022", "002"), ("002", "022")])
def test_otherwise_the_second_is_told_how_to_share(project, anns, bobs):
    as_user(project, ANN, anns, "epicgate start both")
    said = as_user(project, BOB, bobs, work("bob"), code=3).text
    assert f"another user (uid {ANN})" in said
    assert project.ask("card.list")["cards"] == []
    as_user(project, ANN, anns, said.partition("runs: ")[2].splitlines()[0])
    as_user(project, BOB, "002", work("bob"))

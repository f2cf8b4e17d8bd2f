"""An open epic outlives `git clean`, and a state that is gone all the same is never a fresh start."""

import shutil

import pytest

CONFIG = '[checks.s]\nrun = "true"\n[boundary]\nsteps = ["s"]\n'


@pytest.mark.parametrize("state", [".epicgate", "var/my [state]"])
def test_a_state_in_the_tree_outlives_git_clean_with_the_work_that_it_wiped(project, state):
    project.configure(f'state = "{state}"\n{CONFIG}')
    project.claim("a", "new.txt")
    project.write("new.txt", "the feature\n")
    project.run("card.done", "a")
    assert project.git("status", "--porcelain") == "?? new.txt"
    project.git("clean", "-fdxq")
    project.run("card.recover", "a")
    assert project.read("new.txt") == "the feature\n"


def test_a_state_that_init_moves_into_the_tree_outlives_git_clean(project):
    project.configure(CONFIG)
    project.claim("a", "new.txt")
    project.run("init", "--agent", "codex")
    project.commit()
    project.git("clean", "-fdxq")
    assert [card["id"] for card in project.ask("card.list")["cards"]] == ["a"]


@pytest.mark.parametrize(
    ("setting", "wipe"), [("", "rm -r .git/epicgate"), ('state = ".epicgate"\n', "git clean -ffdxq")]
)
def test_a_state_that_vanishes_in_an_epic_stops_every_worktree_until_it_is_repaired(project, setting, wipe):
    project.configure(setting + CONFIG)
    project.git("worktree", "add", "-q", "../other")
    project.run("start", "epic")
    project.shell(wipe)
    for command in ("status", "boundary"):
        assert "repair --state" in project.run(command, code=3).err
    project.run("start", "other", cwd="../other", code=3)
    project.run("repair", "--state")
    project.run("start", "again")


def test_a_setting_that_is_wiped_does_not_hide_the_epic(project):
    project.configure(CONFIG)
    project.write("epic.toml", f'state = ".epicgate"\n{CONFIG}')
    project.run("start", "epic")
    project.git("checkout", "epic.toml")
    assert ".epicgate, but the settings now name" in project.run("boundary", code=3).err


def test_between_epics_the_state_may_be_deleted(project):
    project.configure(CONFIG)
    project.run("start", "epic")
    project.run("finish", "--abandon")
    shutil.rmtree(project / ".git/epicgate")
    project.run("start", "again")

"""A wipe also takes renames and drafts, and what comes back is again whose it was."""

import pytest

from support.shipping import Crew, add_upstream, push

TEXT = "top\n1\n2\n3\nbottom\n"
WIPE = "git checkout -q . && git clean -fdq"


@pytest.fixture
def crew(project):
    return Crew(project, {"src/a/x": TEXT})


@pytest.mark.parametrize("saving", ["narrow --card a", "card.done a"])
def test_a_wiped_rename_comes_back_under_its_new_name(crew, project, saving):
    crew.start("a")
    project.shell("mv src/a/x src/a/y")
    project.run(*saving.split())
    project.shell(WIPE)
    found = [(loss.path, loss.kind) for loss in crew.gate.status().losses]
    assert found == [("src/a/x", "lost"), ("src/a/y", "lost")]
    crew.gate.card_recover("a")
    assert {file.name: file.read_text() for file in (project / "src/a").iterdir()} == {"y": TEXT}


@pytest.mark.parametrize("back", ["epicgate card.recover a", "git stash pop -q"])
def test_a_draft_that_comes_back_with_a_cards_work_stays_out_of_its_commit(crew, project, back):
    project.write("src/a/x", TEXT + "draft\n")
    crew.start("a")
    project.write("src/a/x", "one\n" + TEXT + "draft\n")
    assert crew.gate.narrow(card="a")
    project.git("stash", "-q")
    assert crew.gate.status().losses
    project.shell(back)
    project.write("src/a/x", "two\n" + project.read("src/a/x"))
    crew.seal()
    assert [crew.added_by(each.commit) for each in crew.gate.ship().commits] == [["two", "one"]]
    assert project.read("src/a/x").endswith("draft\n")


def test_wiped_drafts_are_named_with_the_line_that_brings_them_back(crew, project):
    drafts = {"src/a/x": TEXT + "draft\n", "idea.txt": "an idea\n"}
    for path, text in {**drafts, "committed.txt": "kept\n", "hidden.txt": "kept\n"}.items():
        project.write(path, text)
    crew.start("a")
    project.shell("echo more >>committed.txt; git add committed.txt; git commit -qm More")
    project.write(".git/info/exclude", "hidden.txt\n")
    assert crew.gate.status().warnings == []
    project.shell(WIPE)
    (warning,) = crew.gate.status().warnings
    assert "in idea.txt, src/a/x before the epic is gone" in warning
    project.shell(warning.partition("meant: ")[2])
    assert {path: project.read(path) for path in drafts} == drafts
    assert crew.gate.status().warnings == []


@pytest.mark.parametrize(("other", "kind"), [("scratch.txt", "lost"), ("__init__.py", "altered")])
def test_an_empty_file_counts_as_moved_only_if_it_kept_its_name(crew, project, other, kind):
    crew.start("a")
    project.write("src/a/__init__.py", "")
    assert crew.gate.card_done("a")
    project.shell(f"mv src/a/__init__.py {other}")
    assert [loss.kind for loss in crew.gate.status().losses] == [kind]


def test_a_worker_is_told_when_its_stale_write_reverts_what_a_sync_brought(crew, project):
    teammate = add_upstream(project)
    crew.start("a")
    push(teammate, {"src/a/x": TEXT + "theirs\n"})
    crew.gate.sync()

    def is_told(text):
        project.write("src/a/x", text)
        return "reverted what upstream changed in src/a/x" in project.run("narrow", "--card", "a").text

    assert is_told("mine\n" + TEXT)
    assert not is_told("mine\n" + TEXT + "theirs\n")
    assert not is_told("mine\n" + TEXT + "theirs, extended\n")


def stash_the_work(crew):
    crew.start("a").project.write("src/a/x", TEXT + "a first try\n")
    assert crew.gate.narrow(card="a")
    crew.project.git("stash", "-q")
    assert crew.losses()


def test_a_pop_that_no_command_saw_and_then_a_rewrite_is_no_loss(crew, project):
    stash_the_work(crew)
    project.git("stash", "pop", "-q")
    if not (project / ".git/AUTO_MERGE").exists():
        pytest.skip("this git leaves no record of a pop")
    project.write("src/a/x", TEXT + "something better\n")
    assert not crew.losses()
    crew.seal()
    assert [crew.added_by(each.commit) for each in crew.gate.ship().commits] == [["something better"]]


@pytest.mark.parametrize(
    "line", ["true", "git stash drop -q", "git stash pop -q; git checkout -q src; epicgate status"]
)
def test_an_edit_while_the_stashed_work_is_away_leaves_it_lost(crew, project, line):
    stash_the_work(crew)
    project.shell(line)
    project.write("src/a/x", TEXT + "something else\n")
    assert crew.losses() == {("a", "src/a/x", "lost")}


def test_the_next_step_recovers_every_card(crew, project):
    crew.start("a", "b")
    for card in "ab":
        project.write(f"src/{card}/new", f"by {card}\n")
        assert crew.gate.card_done(card)
    project.shell(WIPE)
    line = crew.gate.status().next
    assert line in project.run("boundary", code=4).text
    project.shell(line)
    assert not crew.losses()

"""Work is saved, missed and told apart wherever it lies, and only the card's own is committed."""

import pytest

import epicgate
from epicgate.epic.work import history_of
from epicgate.history import store
from epicgate.history.log import Kind
from epicgate.history.operations import operation
from epicgate.state.workspace import Workspace
from support.shared_tree import CONFIG, LOG, START, SharedTree

NOTE = "notes/free.md"
TEXT = "top\n1\n2\n3\nmiddle\n4\n5\n6\nbottom\n"


@pytest.fixture
def gate(project):
    project.configure(CONFIG, {"src/a.txt": TEXT, "src/b.txt": TEXT, LOG: START})
    return epicgate.open(project.root)


def claim(gate, card, *owns, after=()):
    gate.card_add(card, owns=owns, after=after)
    gate.card_claim(card)


def change(project, path, old, new):
    project.write(path, project.read(path).replace(old, new))


def losses(gate):
    return {(loss.card, loss.path, loss.kind) for loss in gate.status().losses}


def test_work_in_a_submodule_is_missed_recovered_and_undone(project, gate):
    project.shell(
        "git init -q ../lib; cd ../lib; echo old >l.py; git add .; git commit -qm L; cd -;"
        "git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm Lib"
    )
    project.write("lib/draft.txt", "older than the card\n")
    claim(gate, "a", "lib")
    project.write("lib/l.py", "feature\n")
    gate.card_done("a")
    project.git("submodule", "-q", "update", "--force")
    assert losses(gate) == {("a", "lib/l.py", "lost")}
    gate.card_recover("a")
    assert project.read("lib/l.py") == "feature\n"
    gate.card_undo("a")
    assert (project.read("lib/l.py"), project.read("lib/draft.txt")) == ("old\n", "older than the card\n")


def test_work_through_a_link_is_the_cards(project, gate):
    (project / "site").mkdir()
    (project / "site/sources").symlink_to("../src")
    project.commit()
    claim(gate, "a", "site/")
    change(project, "site/sources/a.txt", "top", "mine")
    assert [file.path for file in gate.narrow(card="a").files] == ["src/a.txt"]
    gate.card_done("a")
    project.git("checkout", "src")
    assert losses(gate) == {("a", "src/a.txt", "lost")}


@pytest.mark.parametrize(
    "way_on", ["git add --force new/plan.py", "epicgate card.recover a --forget --reason Meant"]
)
def test_a_later_ignore_rule_cannot_hide_a_done_cards_file(project, gate, way_on):
    claim(gate, "a", "new/")
    project.write("new/plan.py")
    gate.card_done("a")
    project.write(".gitignore", "new/\n")
    assert "git now ignores card a's work in new/plan.py" in project.run("boundary", code=4).text
    project.shell(way_on)
    assert gate.boundary().sealed


def test_a_card_cannot_start_on_its_prerequisites_lost_work(project, gate):
    claim(gate, "a", "src/a.txt")
    change(project, "src/a.txt", "top", "mine")
    gate.card_done("a")
    claim(gate, "b", "src/b.txt", after=["a"])
    gate.card_add("c", owns=["src/c.txt"], after=["a"])
    project.git("checkout", ".")
    assert "builds on work that is missing" in gate.narrow(card="b").warnings[0]
    assert "src/a.txt is lost" in project.run("card.claim", "c", code=4).text


def test_a_workers_scratch_file_and_its_renames_are_no_loss(project, gate):
    claim(gate, "a", "src/")
    project.write("src/first.py", TEXT)
    gate.narrow(card="a")
    project.write("src/scratch.txt")
    gate.status()
    (project / "src/scratch.txt").unlink()
    (project / "src/first.py").unlink()
    project.write("src/second.py", TEXT.replace("top", "renamed"))
    assert gate.card_done("a").ok
    assert losses(gate) == set()


def test_what_a_later_owner_removes_and_commits_with_plain_git_is_no_loss(project, gate):
    claim(gate, "a", "src/")
    project.write("src/new.py", TEXT)
    project.write("src/a.txt", f"one\n{TEXT}two\n")
    project.commit()
    gate.card_done("a")
    claim(gate, "b", "src/")
    change(project, "src/a.txt", "two\n", "")
    project.git("rm", "-q", "src/new.py")
    project.commit()
    gate.card_done("b")
    assert losses(gate) == set()


def test_a_commit_leaves_out_drafts_and_a_done_cards_lines(project, gate):
    project.write("src/key.json", "made-up-walrus\n")
    change(project, "src/a.txt", "top", "my draft")
    claim(gate, "earlier", "src/")
    change(project, "src/a.txt", "middle", "earlier's")
    gate.card_done("earlier")
    claim(gate, "a", "src/")
    change(project, "src/a.txt", "bottom", "mine")
    made = gate.commit(card="a", message="Work")
    assert (made.files, project.git("show", "HEAD:src/a.txt") + "\n") == (
        ["src/a.txt"],
        TEXT.replace("bottom", "mine"),
    )
    assert "src/a.txt, src/key.json" in made.warnings[0].replace(" and ", ", ")
    assert gate.commit(card="a", message="Key", path=["src/key.json"]).files == ["src/key.json"]


def test_with_no_hook_a_commit_leaves_out_the_line_that_a_sibling_saved(project, gate):
    for card in "ab":
        claim(gate, card, f"src/{card}.txt")
    project.write(LOG, START + "- b\n")
    gate.card_done("b")
    project.write(LOG, START + "- b\n- a\n")
    gate.commit(card="a", message="Work")
    assert project.git("show", f"HEAD:{LOG}") + "\n" == START + "- a\n"


def test_an_edit_that_lands_in_the_middle_of_an_undo_is_kept(project, gate, monkeypatch):
    claim(gate, "a", "src/a.txt")
    change(project, "src/a.txt", "top", "mine")
    write = store.Store.write

    def edit_then_write(*args):
        change(project, "src/a.txt", "bottom", "typed by hand")
        write(*args)

    monkeypatch.setattr(store.Store, "write", edit_then_write)
    with pytest.raises(epicgate.GateError, match="just now"):
        gate.card_undo("a")
    assert "typed by hand" in project.read("src/a.txt")


def test_a_private_file_comes_back_private(project, gate):
    claim(gate, "a", "src/")
    project.write("src/local.conf").chmod(0o600)
    gate.card_done("a")
    project.git("clean", "-fq")
    gate.card_recover("a")
    assert (project / "src/local.conf").stat().st_mode & 0o777 == 0o600


def test_storage_that_git_ignores_is_kept_from_a_step_and_missed_until_it_is_back(project):
    steps = '[checks.s]\nrun = "rm -f data/rows"\n[boundary]\nsteps = ["s"]\n[storage]\npaths = ["data/"]\n'
    project.configure(steps, {".gitignore": "data/\n"})
    project.write("data/rows", "costly\n")
    line = project.run("boundary", code=1).text.partition("Get the old bytes back: ")[2].splitlines()[0]
    assert "restore proof of data/rows" in project.run("boundary", code=1).text
    project.shell(line)
    assert project.read("data/rows") == "costly\n"


def test_any_choice_of_cards_gives_their_lines_of_a_shared_file(project):
    tree = SharedTree(project, files={NOTE: TEXT, "pulled.txt": TEXT})
    project.write("draft.txt")
    tree.claim("a", "b")
    tree.write("a", TEXT.replace("top", "a's"), NOTE)
    tree.write("b", tree.text(NOTE).replace("bottom", "b's"), NOTE)
    change(project, NOTE, "middle", "a person's")
    workspace = Workspace(str(project.root))
    with operation(workspace, Kind.PULL, paths=["pulled.txt"]):
        project.write("pulled.txt")
    history, head = history_of(workspace), workspace.repo.head()

    def text(files):
        assert list(files) == [NOTE]
        return history.store.read(files[NOTE][7:]).decode()

    assert (history.drafts(), history.pulled(), history.unclaimed()) == (
        ["draft.txt"],
        ["pulled.txt"],
        [NOTE],
    )
    assert text(history.only(["b"], head)) == TEXT.replace("bottom", "b's")
    without_a = history.less(NOTE, lambda version: version.cards == ("a",)).entry
    assert text({NOTE: without_a}) == tree.text(NOTE).replace("a's", "top")
    assert list(history.overwritten(NOTE, tree.text(NOTE).replace("a's", "x").encode())) == ["a"]


def test_a_slip_that_only_a_siblings_command_saw_is_no_loss(project, gate):
    claim(gate, "a", "src/")
    change(project, "src/a.txt", "top", "mine")
    gate.commit(card="a", message="Work")
    change(project, "src/a.txt", "bottom", "botom")
    gate.status()
    change(project, "src/a.txt", "botom", "bottom")
    assert losses(gate) == set()

"""card.undo takes back a card's own work and nobody else's, and card.amend says what it lets go."""

import pytest

import epicgate
from epicgate.history import store as files

CONFIG = '[checks.s]\nrun = "true"\n[boundary]\nsteps = ["s"]\n'
TEXT = "top\n1\n2\n3\nmiddle\n4\n5\n6\nbottom\n"


@pytest.fixture
def gate(project):
    project.configure(CONFIG, {"src/a.txt": TEXT, "src/b.txt": TEXT, "src/c.txt": TEXT})
    gate = epicgate.open(project.root)
    gate.card_add("a", owns=["src/"])
    gate.card_claim("a")
    return gate


def change(project, path, old, new):
    project.write(path, project.read(path).replace(old, new))


@pytest.mark.parametrize("how", ["--rebase", "--no-rebase"])
def test_undo_keeps_what_was_pulled_even_in_the_cards_own_file(project, gate, how):
    project.git("clone", "-q", ".", "../theirs")
    project.shell(
        "cd ../theirs; sed -i s/bottom/theirs/ src/[ab].txt; echo n >src/new; git add .; git commit -qm T"
    )
    change(project, "src/a.txt", "top", "mine")
    change(project, "src/c.txt", "top", "mine")
    project.commit("Made with plain git")
    project.git("pull", "-q", "--no-edit", how, "../theirs", "main")
    assert [file.path for file in gate.narrow(card="a").files] == ["src/a.txt", "src/c.txt"]
    gate.card_done("a")
    gate.card_undo("a")
    theirs = TEXT.replace("bottom", "theirs")
    assert [project.read(f"src/{name}") for name in ("a.txt", "b.txt", "c.txt", "new")] == [
        theirs,
        theirs,
        TEXT,
        "n\n",
    ]


def test_undo_keeps_a_hand_edit_made_before_the_card_was_reopened(project, gate):
    change(project, "src/a.txt", "top", "mine")
    gate.card_done("a")
    change(project, "src/a.txt", "middle", "by hand")
    change(project, "src/b.txt", "middle", "by hand")
    gate.card_claim("a")
    change(project, "src/a.txt", "bottom", "mine too")
    gate.card_undo("a")
    assert project.read("src/a.txt") == project.read("src/b.txt") == TEXT.replace("middle", "by hand")
    gate.card_undo("a", redo=True)
    assert "mine too" in project.read("src/a.txt")


def test_undo_refuses_where_a_hand_edit_is_in_the_cards_own_lines(project, gate):
    change(project, "src/a.txt", "top", "mine")
    gate.card_done("a")
    change(project, "src/a.txt", "mine", "mine by hand")
    gate.card_claim("a")
    with pytest.raises(epicgate.GateError, match="not the card's"):
        gate.card_undo("a")
    assert "mine by hand" in project.read("src/a.txt")


@pytest.mark.parametrize("done", [False, True])
@pytest.mark.parametrize(
    "steps", ["undo! redo", "undo! undo redo", "undo redo! redo", "undo redo! undo! undo redo"]
)
def test_an_undo_or_redo_that_is_cut_short_can_be_run_again_or_taken_back(
    project, gate, monkeypatch, done, steps
):
    paths = ["src/a.txt", "src/b.txt", "src/c.txt"]
    for path in paths:
        project.write(path, "work\n")
    if done:
        gate.card_done("a")
    write = files.replace_file

    def write_one_and_stop(*args, **options):
        write(*args, **options)
        raise KeyboardInterrupt

    for step in steps.split():
        monkeypatch.setattr(files, "replace_file", write_one_and_stop if "!" in step else write)
        if "!" in step:
            with pytest.raises(KeyboardInterrupt):
                gate.card_undo("a", redo="redo" in step)
        else:
            gate.card_undo("a", redo=step == "redo")
            assert set(map(project.read, paths)) == {"work\n" if step == "redo" else TEXT}
    status = gate.status()
    assert (status.cards[0].status, status.losses) == ("done" if done else "active", [])


def test_amend_adds_paths_and_names_the_edited_files_that_it_drops(project, gate):
    assert gate.card_amend("a", add_owns=["docs/"]).card.owns == ("src/", "docs/")
    change(project, "src/a.txt", "top", "mine")
    (warning,) = gate.card_amend("a", owns=["src/b.txt"]).warnings
    assert "has edited src/a.txt, and" in warning
    project.shell(warning.rpartition("To keep it: ")[2])
    assert [file.path for file in gate.narrow(card="a").files] == ["src/a.txt"]

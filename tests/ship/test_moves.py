import pytest

from support.shipping import Crew

OLD, NEW = "src/a/old", "src/a/new"
TEXT = "".join(f"line {number}\n" for number in range(12))


def patch_of(crew, commit):
    patch = crew.project.git("show", "--format=", "--unified=0", "-M", commit).splitlines()
    return [line for line in patch if line.startswith(("+", "-", "rename to")) and line[1] not in "+-"]


def shipped(crew):
    """Each commit's cards, with the lines and the renames of its patch."""
    return [(each["cards"], patch_of(crew, each["commit"])) for each in crew.project.ask("ship")["commits"]]


def in_turn(crew, **lines):
    """Each card has src/ to itself while it runs its line, and no hook sees that."""
    for card, line in lines.items():
        crew.gate.card_add(card, owns=["src/"])
        crew.gate.card_claim(card)
        crew.project.shell(line)
        assert crew.gate.card_done(card)
    crew.seal()


@pytest.fixture
def crew(project):
    return Crew(project, {OLD: TEXT})


@pytest.mark.parametrize("finished", [False, True])
def test_lines_keep_their_authors_through_two_moves(crew, project, finished):
    in_turn(
        crew.start(),
        a=f"echo by a >>{OLD}",
        b=f"mv {OLD} src/between; echo by b >>src/between",
        c=f"mv src/between {NEW}",
        d=f"echo by d >>{NEW}",
    )
    if finished:
        project.run("finish")
    assert shipped(crew) == [
        (["a"], ["+by a"]),
        (["b"], ["rename to src/between", "+by b"]),
        (["c"], [f"rename to {NEW}"]),
        (["d"], ["+by d"]),
    ]
    assert project.git("status", "--porcelain") == ""
    project.run("audit")


def test_a_new_file_is_its_makers_whoever_moves_it(crew):
    in_turn(crew.start(), a="echo by a >src/made", b="mv src/made src/moved")
    assert shipped(crew) == [(["a"], ["+by a"]), (["b"], ["rename to src/moved"])]


def test_a_moved_file_is_removed_by_whoever_removed_it(crew):
    crew.start("a").shell("a", f"mv {OLD} {NEW}")
    assert crew.gate.card_done("a")
    crew.claim("b", folder="a")
    crew.shell("b", f"rm {NEW}")
    crew.seal()
    assert shipped(crew) == [
        (["a"], [f"rename to {NEW}"]),
        (["b"], [f"-{line}" for line in TEXT.splitlines()]),
    ]


def test_a_persons_line_is_not_the_movers(crew, project):
    crew.start()
    project.write(OLD, TEXT + "by hand\n")
    in_turn(crew, a=f"mv {OLD} {NEW}")
    assert shipped(crew) == [([], ["+by hand"]), (["a"], [f"rename to {NEW}"])]


def test_what_was_uncommitted_before_the_epic_stays_out_when_it_is_moved_and_edited(crew, project):
    project.write(OLD, "my draft\n" + TEXT)
    project.write("src/key", "a long and private key\n")
    in_turn(crew.start(), a=f"mv {OLD} {NEW}; echo by a >>{NEW}; mv src/key src/pem; echo x >>src/pem")
    assert shipped(crew) == [(["a"], [f"rename to {NEW}", "+by a"])]
    assert project.git("status", "--porcelain") == f" M {NEW}\n?? src/pem"


def test_a_move_between_two_cards_files_lands_whole(crew, project):
    crew.start("a", "b")
    project.shell(f"mkdir src/b; mv {OLD} src/b/new")
    crew.seal()
    assert shipped(crew) == [(["a", "b"], ["rename to src/b/new"])]


def committed(crew, card, *paths):
    """The lines and the renames of the card's commit."""
    crew.gate.commit(card=card, message="Work", path=paths)
    return patch_of(crew, "HEAD")


@pytest.mark.parametrize("paths", [(), ("src",)])
def test_a_movers_commit_leaves_out_the_lines_of_others(crew, project, paths):
    project.write(OLD, "my draft\n" + TEXT)
    in_turn(crew.start(), a=f"echo by a >>{OLD}", b=f"mv {OLD} {NEW}; echo by b >>{NEW}")
    assert committed(crew, "b", *paths) == [f"rename to {NEW}", "+by b"]
    assert "no change of its own" in project.run("commit", "--card", "b", "-m", "Again", code=2).text
    assert shipped(crew) == [(["a"], ["+by a"])]
    assert project.read(NEW) == f"my draft\n{TEXT}by a\nby b\n"


@pytest.mark.parametrize("order", ["abcd", "bdac", "cadb"])
def test_cards_commit_their_own_lines_of_a_moved_file_in_any_order(crew, project, order):
    in_turn(
        crew.start(),
        a=f"echo by a >>{OLD}",
        b=f"mv {OLD} src/between; echo by b >>src/between",
        c=f"echo by c >>src/between; mv src/between {NEW}",
        d=f"echo by d >>{NEW}",
    )
    for card in order:
        assert [line for line in committed(crew, card) if line[0] in "+-"] == [f"+by {card}"]
    assert project.git("status", "--porcelain") == ""


def test_a_shared_file_is_moved_without_an_open_cards_lines(project):
    crew = Crew(project, {"notes/old.md": TEXT, "move.sh": "mv notes/old.md notes/new.md"}).start("a", "b")
    crew.append("a", "by a\n", "notes/old.md")
    crew.shell("b", "sh move.sh")
    assert committed(crew, "b") == ["rename to notes/new.md"]
    assert committed(crew, "a") == ["+by a"]

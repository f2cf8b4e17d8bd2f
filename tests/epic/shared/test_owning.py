"""No card owns a shared file, and each card answers for its own edits of it."""

import pytest

from epicgate.config.globs import Globs, excluding
from epicgate.errors import Invalid, Refused
from support.shared_tree import CONFIG, LOG, START, SharedTree


def checked(shared, card):
    return [file.path for file in shared.gate.narrow(card=card).files]


def test_shared_paths_make_no_overlap_in_claims_or_waves_and_other_paths_still_do(project):
    gate = SharedTree(project).gate
    for card, owns in {"a": ["src/*.ts", LOG], "b": ["src/index.ts", "notes/*.md"], "c": ["*.md"]}.items():
        gate.card_add(card, owns=owns, body="Do.")
    assert project.ask("waves")["waves"] == [["a", "b", "c"]]
    for card in "abc":
        gate.card_claim(card)
    gate.card_add("d", owns=["src/"], body="Do.")
    with pytest.raises(Refused, match="overlaps card a"):
        gate.card_claim("d")
    assert "both held" not in project.run("audit", code=None).text


@pytest.mark.parametrize(
    "owns", [["src/"], ["**/*.ts", "!src/a.ts"], ["src/index.ts", "b"], ["{src,notes}/*"]]
)
def test_excluding_removes_the_shared_paths_and_no_others(owns):
    common = Globs(["src/index.ts", "notes/", "**/package.json"])
    paths = [
        "src/index.ts",
        "src/a.ts",
        "src/b.ts",
        "notes/x.ts",
        "b/package.json",
        "b/c",
        "src/package.json",
    ]
    expected = [path for path in Globs(owns).select(paths) if not common.matches(path)]
    assert Globs(excluding(owns, common)).select(paths) == expected


def test_a_path_can_be_shared_in_mid_epic_and_then_stays_so(project):
    tree = SharedTree(project, CONFIG.partition("[shared]")[0])
    tree.claim("a")
    tree.append("a", "- a\n")
    with pytest.raises(Refused, match="overlaps"):
        tree.claim("b")
    project.write("epic.toml", CONFIG)
    tree.before("b", "Bash", command="epicgate card.claim b")
    tree.gate.card_claim("b")
    project.git("checkout", "epic.toml")
    tree.append("b", "- b\n")
    tree.commit("a")
    assert tree.committed() == START + "- a\n"


def test_an_exclusion_is_refused(project):
    project.configure('[shared]\npaths = ["docs/", "!docs/api.md"]\n')
    with pytest.raises(Invalid, match="takes no ! pattern"):
        SharedTree(project, project.read("epic.toml")).gate.narrow()


def test_the_guard_lets_any_card_edit_but_not_wipe_or_stage_anothers_lines(shared):
    shared.append("a", "x\n", "src/index.ts")
    shared.before("a", "Bash", command="git checkout src/index.ts")
    for command in ("git checkout src/index.ts", "rm src/index.ts", "git add src/index.ts"):
        with pytest.raises(Refused, match="is shared, and card a edited it too"):
            shared.before("b", "Bash", command=command)


def test_the_brief_names_the_shared_paths(shared):
    assert "notes/*.md" in shared.project.run("brief", "a").out.partition("Shared paths")[2]


def test_a_file_is_checked_with_the_card_that_edited_it(shared):
    assert shared.gate.narrow(card="a").ok
    shared.append("a", "BAD\n")
    assert (checked(shared, "a"), checked(shared, "b")) == ([LOG], [])
    assert shared.project.run("card.done", "a", code=1)


def test_a_siblings_edit_does_not_undo_a_pass(shared):
    shared.append("a", "- a\n")
    assert shared.gate.narrow(card="a").ok
    shared.append("b", "- b\n")
    assert not shared.project.ask("card.done", "a")["checks"]


def test_an_unseen_edit_is_checked_with_each_card_that_was_at_work(shared):
    shared.project.write(LOG, START + "- someone\n")
    shared.claim("later")
    assert [checked(shared, card) for card in ("a", "b", "later")] == [[LOG], [LOG], []]

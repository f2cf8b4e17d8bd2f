"""A private view holds only the chosen cards' hunks of a shared file."""

import pytest

from support.shared_tree import CONFIG, LOG, START, SharedTree


@pytest.fixture(params=["", "1"], ids=["default", "portable"])
def shared(project, request, monkeypatch):
    monkeypatch.setenv("EPICGATE_PORTABLE", request.param)
    tree = SharedTree(project, CONFIG.replace('{files}"', '{files}"\nisolate = true'))
    tree.claim("a", "b")
    tree.append("a", "- a\n")
    tree.append("b", "- BAD\n")
    return tree


@pytest.mark.slow
def test_a_siblings_hunk_in_the_same_file_is_the_siblings_fault(shared):
    assert shared.project.run("alone", "--card", "a", "--", "cat", LOG).out == START + "- a\n"
    innocent, guilty = (shared.gate.narrow(card=card).checks[0] for card in "ab")
    assert (innocent.status, innocent.blame.cards) == ("passed-alone", ("b",))
    assert (guilty.status, guilty.blame.verdict) == ("failed", "yours")
    shared.append("a", "- BAD too\n")
    assert shared.gate.narrow(card="a").checks[0].status == "failed"


def test_blame_finds_the_card_among_committed_hunks(shared):
    shared.commit("b")
    shared.commit("a")
    assert shared.project.ask("blame", "all", code=None)["blame"]["cards"] == ["b"]


def test_a_hunk_of_unknown_author_is_in_each_possible_authors_view(shared):
    shared.project.write(LOG, shared.text() + "- whose\n")
    assert shared.project.run("alone", "--card", "a", "--", "cat", LOG).out == START + "- a\n- whose\n"

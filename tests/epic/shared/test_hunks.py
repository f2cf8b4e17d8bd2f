"""Whose each line is, tested on lists of versions, against a model and case by case."""

from functools import partial
from random import Random

import pytest

from epicgate.epic.shared.authorship import traced
from epicgate.epic.shared.edits import SharedEdit
from epicgate.epic.shared.hunks import Hunks
from epicgate.epic.shared.weave import weave_in, with_choice
from epicgate.state.journal import How
from epicgate.tree.diff import common_lines, lines_of
from epicgate.tree.repo import Repo

CARDS = "abc"


class History:
    """Holds the versions of one file. An edit by "?" is one that the hook did not see."""

    def __init__(self, repo, text, hooked=CARDS):
        self._align, self._hooked = partial(common_lines, repo), frozenset(hooked)
        self._weave, self._edits = [], []
        self.edit("", text)

    def edit(self, card, text, working=CARDS):
        self.text = text
        self._weave = weave_in(self._weave, len(self._edits), lines_of(text.encode()), self._align)
        cards = frozenset(working if card == "?" else card)
        self._edits.append(SharedEdit(text, cards, card != "?", unhooked=cards - self._hooked))
        return self

    @property
    def hunks(self):
        return Hunks(traced(self._weave, self._edits), self._edits)

    @property
    def harms(self):
        return {card: damage.harm for card, damage in self.hunks.harms().items()}

    def without(self, cards):
        return self.hunks.text(self.hunks.without(set(cards))).decode()

    def recover(self, card):
        choice = self.hunks.recovered(card)
        self.text = self.hunks.text(choice).decode()
        self._weave = with_choice(self._weave, len(self._edits), choice)
        self._edits.append(SharedEdit(self.text, frozenset(card), how=How.RESTORED))
        return self


@pytest.fixture
def history(project):
    return partial(History, Repo.find(str(project.root)))


def random_history(history, random, block):
    """Returns a history, and each block of text with the card that added it and the card that removed it."""
    blocks = [[block(f"base{number}"), "", None] for number in range(4)]
    made = history(text_of(blocks, CARDS))
    for number in range(10):
        card = random.choice(CARDS)
        removable = [each for each in blocks if each[1] in ("", card) and each[2] is None]
        if removable and random.random() < 0.25:
            random.choice(removable)[2] = card
        else:
            at = random.choice([len(blocks), 1, random.randint(0, len(blocks))])
            blocks.insert(at, [block(f"{card}{number}"), card, None])
        made.edit(card, text_of(blocks, CARDS))
    return made, blocks


def text_of(blocks, cards):
    return "".join(text for text, by, removed in blocks if by in cards and not (removed and removed in cards))


def same_blocks(one, other):
    """Where a line was removed, its order against a later line in that place is anyone's guess."""
    return sorted(one.split("def ")) == sorted(other.split("def "))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("block", ["def {}\n".format, "def {0}() {{\n  return {0};\n}}\n\n".format])
def test_any_choice_of_cards_gives_their_blocks_and_a_wipe_is_recovered_exactly(history, seed, block):
    random = Random(seed)
    made, blocks = random_history(history, random, block)
    whole = made.text
    assert made.harms == {}
    for out in ("", "a", "b", "ac", "abc"):
        assert same_blocks(made.without(out), text_of(blocks, "".join(set(CARDS) - set(out))))
    head = text_of(blocks, "")
    for card in random.sample(CARDS, 3):
        sides = made.hunks.commit_sides(card, made.hunks.pending(lines_of(head.encode())))
        assert (sides.without.decode(), sides.built_on) == (head, False)
        head = sides.with_card.decode()
    assert head == whole
    made.edit("?", random.choice([text_of(blocks, ""), made.without("ac"), "rubbish\n", ""]))
    assert set(made.harms.values()) == {"lost"}
    for card in random.sample(CARDS, 3):
        if card in made.harms:
            made.recover(card)
    assert (made.text, made.harms) == (whole, {})
    assert same_blocks(made.without("a"), text_of(blocks, "bc"))


def test_a_stale_write_loses_the_whole_block_though_both_end_alike(history):
    made = history("top\n").edit("a", "top\nif a {\n  one\n}\n").edit("b", "top\nif b {\n  two\n}\n")
    assert made.harms == {"a": "lost"}
    assert made.recover("a").text == "top\nif a {\n  one\n}\nif b {\n  two\n}\n"
    assert (made.harms, made.without("a")) == ({}, "top\nif b {\n  two\n}\n")


@pytest.mark.parametrize(
    ("editor", "text", "harm"),
    [
        ("b", "top\nuse(a, b)\nfirst of two\n", None),
        ("b", "use(a)\nfirst of two\ntop\n", None),
        ("?", "top\r\nuse(\r\n  a,\r\n)\r\nfirst of two\r\n", None),
        ("a", "top\n", None),
        ("?", "top\nuse(a)\nfirst of too\n", "altered"),
        ("?", "top\nuse(a)\nsomething else\n", "altered"),
        ("?", "top\nuse(a)\n", "lost"),
        ("?", "top\nsomething else\n", "lost"),
        ("b", "top\nuse(b)\nfirst of two\n", "lost"),
    ],
)
def test_a_loss_means_that_the_cards_lines_are_gone(history, editor, text, harm):
    made = history("top\n").edit("a", "top\nuse(a)\nfirst of two\n").edit(editor, text)
    assert made.harms.get("a") == harm


def test_a_wipe_is_taken_back_with_the_lines_that_are_nobodys(history):
    made = history("top\nuncommitted\n").edit("?", "by hand\ntop\nuncommitted\n")
    whole = made.edit("a", "by hand\ntop\nuncommitted\na\n").text
    made.edit("b", whole + "b\n").edit("?", "top\n")
    assert (made.recover("a").text, made.harms) == (whole, {"b": "lost"})


def test_an_overwrite_after_a_wipe_is_taken_back_too(history):
    made = history("top\n").edit("a", "top\na\n").edit("?", "top\n").edit("?", "rubbish\n")
    assert made.recover("a").text == "top\na\n"


def test_taking_back_a_wipe_does_not_bring_back_the_overwrite_before_it(history):
    made = history("top\n").edit("a", "top\ncommitted\n").edit("?", "rubbish\n").edit("b", "rubbish\nb\n")
    made.edit("?", "top\ncommitted\n")
    assert (made.recover("b").text, made.harms) == ("top\ncommitted\nb\n", {})


def test_a_line_that_a_formatter_rewrote_is_still_the_cards_to_lose(history):
    made = history("top\n").edit("a", "top\nuse( a )\n").edit("?", "top\nuse(a)\n").edit("?", "top\n")
    assert made.harms == {"a": "lost"}
    assert made.recover("a").text == "top\nuse(a)\n"


def test_a_deletion_that_comes_undone_is_a_loss_and_a_popped_stash_is_none(history):
    made = history("top\nold\n").edit("a", "top\n").edit("?", "top\nold\n")
    assert made.harms == {"a": "lost"}
    assert (made.edit("?", "top\n").harms, made.without("a")) == ({}, "top\nold\n")


@pytest.mark.parametrize(("working", "harm"), [("ab", "unsure"), ("b", "lost")])
def test_without_the_hook_only_a_closed_card_surely_lost_its_lines(history, working, harm):
    made = history("top\n", hooked="").edit("?", "top\nline\n", working="a").edit("?", "top\n", working)
    assert made.harms == {"a": harm}


def test_a_hunk_stays_while_another_card_may_have_written_it_or_has_built_on_it(history):
    made = history("top\n").edit("?", "top\nwhose\n", working="ab")
    assert (made.without("a"), made.without("ab")) == ("top\nwhose\n", "top\n")
    made = history("use()\n").edit("a", "use(a)\n").edit("b", "use(a, b)\n")
    assert (made.without("a"), made.without("b"), made.hunks.builders("a")) == (
        "use(a, b)\n",
        "use(a)\n",
        {"b"},
    )


def test_a_file_with_no_last_line_ending_comes_back_without_one(history):
    made = history("top").edit("a", "top\na\n").edit("b", "top\na\nb\n")
    assert (made.without("a"), made.without("ab")) == ("top\nb\n", "top")

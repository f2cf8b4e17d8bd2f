"""Whose each line is, tested on lists of versions, against a model and case by case."""

from random import Random

import pytest

CARDS = "abc"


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
        head = made.on_top(head, card)
    assert head == whole
    made.found(random.choice([text_of(blocks, ""), made.without("ac"), "rubbish\n", ""]))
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
        ("b", "top\nuse(b)\nfirst of two\n", "altered"),
        ("b", "top\nuse(b)\n", "lost"),
    ],
)
def test_a_loss_means_that_the_cards_lines_are_gone(history, editor, text, harm):
    made = history("top\n").edit("a", "top\nuse(a)\nfirst of two\n")
    made = made.found(text) if editor == "?" else made.edit(editor, text)
    assert made.harms.get("a") == harm


def test_a_wipe_is_taken_back_with_the_lines_that_are_nobodys(history):
    made = history("top\nuncommitted\n").found("by hand\ntop\nuncommitted\n")
    whole = made.edit("a", "by hand\ntop\nuncommitted\na\n").text
    made.edit("b", whole + "b\n").found("top\n")
    assert (made.recover("a").text, made.harms) == (whole + "b\n", {})


def test_an_overwrite_after_a_wipe_is_taken_back_too(history):
    made = history("top\n").edit("a", "top\na\n").found("top\n").found("rubbish\n")
    assert made.recover("a").text == "top\na\n"


def test_taking_back_a_wipe_does_not_bring_back_the_overwrite_before_it(history):
    made = history("top\n").edit("a", "top\ncommitted\n").found("rubbish\n").edit("b", "rubbish\nb\n")
    made.found("top\ncommitted\n")
    assert (made.recover("b").text, made.harms) == ("top\ncommitted\nb\n", {})


def test_a_line_that_a_formatter_rewrote_is_still_the_cards_to_lose(history):
    made = history("top\n").edit("a", "top\nuse( a )\n").found("top\nuse(a)\n").found("top\n")
    assert made.harms == {"a": "lost"}
    assert made.recover("a").text == "top\nuse(a)\n"


def test_a_deletion_that_comes_undone_is_a_loss_and_a_popped_stash_is_none(history):
    made = history("top\nold\n").edit("a", "top\n").found("top\nold\n")
    assert made.harms == {"a": "lost"}
    assert (made.found("top\n").harms, made.without("a")) == ({}, "top\nold\n")


@pytest.mark.parametrize(("working", "harm"), [("ba", "unsure"), ("b", "lost")])
def test_without_the_hook_only_a_closed_card_surely_lost_its_lines(history, working, harm):
    made = history("top\n").found("top\nline\n", "a").found("more\ntop\n", working)
    assert made.harms == {"a": harm}


def test_a_hunk_stays_while_another_card_may_have_written_it_or_has_built_on_it(history):
    made = history("top\n").found("top\nwhose\n", "ab")
    assert (made.without("a"), made.without("ab")) == ("top\nwhose\n", "top\n")
    made = history("use()\n").edit("a", "use(a)\n").edit("b", "use(a, b)\n")
    assert (made.without("a"), made.without("b")) == ("use(a, b)\n", "use(a)\n")
    assert made.on_top("use()\n", "a") == "use(a)\n"
    assert made.on_top("use()\n", "b") == made.on_top("use(a, b)\n", "a") == "use(a, b)\n"


def test_neighbouring_lines_that_two_cards_rewrote_stay_apart(history):
    made = history("a = 0\nb = 0\n").edit("a", "a = 1\nb = 1\n").edit("b", "a = 1\nb = 2\n")
    assert made.on_top("a = 0\nb = 0\n", "b") == "a = 0\nb = 2\n"


def test_taking_back_a_wipe_does_not_lose_again_what_it_brought_back(history):
    made = (
        history("top\n").edit("a", "top\nfirst\n").commit().edit("b", "top\nsecond\n").found("top\nfirst\n")
    )
    assert (made.recover("b").text, made.harms) == ("top\nfirst\nsecond\n", {})


def test_recovering_from_a_stale_write_leaves_out_what_its_writer_took_back(history):
    made = (
        history("top\n")
        .edit("a", "top\nfirst\n")
        .edit("b", "top\nfirst\ndraft\nkept\n")
        .edit("b", "top\nkept\n")
    )
    assert made.recover("a").text == "top\nfirst\nkept\n"


@pytest.mark.parametrize("seed", [*range(30), 143])
def test_after_any_wipes_and_stale_writes_the_losses_are_exact_and_come_back(history, seed):
    random, made, owners = Random(seed), history("top\n"), {}

    def missing():
        return {card for line, (card, present) in owners.items() if (line in made.text) != present}

    for _ in range(25):
        card, luck, lines = random.choice(CARDS), random.random(), made.text.splitlines(keepends=True)
        if luck < 0.5:
            lines.insert(random.randint(0, len(lines)), line := f"{random.getrandbits(64):x}\n")
            owners[line] = card, True
            if (known := [each for each in lines if each in owners and each != line]) and luck < 0.15:
                lines.remove(gone := random.choice(known))
                owners[gone] = (card, False) if owners[gone][0] == card else owners[gone]
            made.edit(card, "".join(lines))
        elif luck < 0.6 and not missing() and "rubbish" not in made.text:
            made.commit()
        elif luck < 0.8:
            made.found(random.choice([made.head, made.head, "rubbish\n"]))
        elif card in missing():
            made.recover(card)
            assert card not in missing()
        assert {card for card, harm in made.harms.items() if harm == "lost"} == missing()

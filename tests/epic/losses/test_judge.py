"""What is a loss is decided from a file's history alone. Here a version's entry is its own text."""

import random

import pytest

from epicgate.epic.losses.authors import attributed
from epicgate.epic.losses.judge import losses_in, may_hold_losses
from epicgate.epic.losses.lines import lines_of
from epicgate.state.journal import How, Version

BASE = "import os\n"
WORK = BASE + "def parse(text):\n    first = text.split()\n    return first\n"
JUNK = "something else entirely\n"


def judged(*steps):
    """Each step is (text, how) or (text, how, card)."""
    history = [Version(text, How(how), *card) for text, how, *card in steps]
    hooked = {version.card for version in history if version.how == How.EDITED}
    history = attributed(history, lambda card, _: card in hooked)
    found = losses_in("f", history, lambda text: lines_of((text or "").encode(), text))
    assert may_hold_losses(history) or not found
    return found


def kinds(*steps):
    return [(loss.card, loss.kind) for loss in judged(*steps)]


def done(before, after, card="a"):
    return (before, "claimed", card), (after, "saved", card), (after, "released", card)


@pytest.mark.parametrize(
    ("before", "after", "now", "kind"),
    [
        (BASE, WORK, BASE, "lost"),
        (BASE, WORK, None, "lost"),
        (BASE, WORK, JUNK, "lost"),
        (BASE, WORK, BASE + "from_a_stale_read = 1\n", "lost"),
        (None, "", None, "lost"),
        (BASE, None, BASE, "lost"),
        (WORK, BASE, WORK + "more = 1\n", "lost"),
        ("a\nb\n", "b\na\n", "a\nb\n", "lost"),
        ("\0old", "\0new", "\0other", "lost"),
        ("timeout_seconds = 10\n", "timeout_seconds = 20\n", "timeout_seconds = 30\n", "lost"),
        (BASE, WORK, WORK.replace("return first", "raise Stop"), "altered"),
        (BASE, BASE + "say('helo, world')\n", BASE + "say('hello, world')\n", "altered"),
        (BASE, BASE + "x = 1\n", BASE + "x = 1  # because of the parser\n", "altered"),
        (BASE, WORK, "# A header\n" + WORK + "more = 1\n", None),
        (BASE, WORK, "\ufeff" + WORK.replace("\n", "\r\n").replace("    ", "\t").replace(" = ", "="), None),
        (BASE, WORK, WORK.replace("import os\n", ""), None),
    ],
)
def test_what_becomes_of_a_done_cards_file(before, after, now, kind):
    assert kinds(*done(before, after), (now, "found")) == [("a", kind)] * bool(kind)


def test_losing_only_what_came_after_the_last_commit_is_a_loss():
    more = WORK + "last = 1\n"
    steps = [(BASE, "claimed", "a"), (more, "saved", "a", WORK), (more, "released", "a"), (WORK, "found")]
    assert kinds(*steps) == [("a", "lost")]


def test_work_that_comes_back_is_no_longer_lost_and_can_be_lost_again():
    steps = [*done(BASE, WORK), (BASE, "found"), (WORK, "found")]
    assert kinds(*steps) == []
    assert kinds(*steps, (JUNK, "found")) == [("a", "lost")]


def test_one_loss_is_not_counted_again_as_the_file_is_trampled_further():
    (loss,) = judged(*done(BASE, WORK), (JUNK, "found"), (BASE, "found"), (None, "found"))
    assert (loss.saved, loss.built_on) == (WORK, False)


def test_an_accepted_loss_is_gone():
    assert kinds(*done(BASE, WORK), (BASE, "found"), (BASE, "forgotten", "a")) == []


def test_a_later_card_may_rewrite_the_file_but_does_not_excuse_an_earlier_wipe():
    assert kinds(*done(BASE, WORK), *done(WORK, JUNK, "b")) == []
    assert kinds(*done(BASE, WORK), *done(BASE, JUNK, "b")) == [("a", "lost")]


def test_work_is_watched_again_once_the_card_that_replaced_it_is_undone():
    steps = [*done(BASE, WORK), *done(WORK, JUNK, "b"), (WORK, "restored", "b"), (BASE, "found")]
    assert kinds(*steps) == [("a", "lost")]


def test_what_a_formatter_wrote_stands_for_the_cards_lines():
    steps = [*done(BASE, BASE + "x = 'a'\n"), (BASE + 'x = "a"\n', "generated")]
    assert kinds(*steps) == []
    (loss,) = judged(*steps, (JUNK, "found"))
    assert (loss.kind, loss.saved) == ("lost", BASE + 'x = "a"\n')


def test_without_the_hook_a_worker_may_rework_its_lines_and_losing_them_all_is_only_unsure():
    steps = [(BASE, "claimed", "a"), (WORK, "saved", "a")]
    assert kinds(*steps, (WORK.replace("first", "words"), "found")) == []
    assert kinds((BASE, "claimed", "a"), ("broken (\n", "saved", "a"), (JUNK, "found")) == []
    assert kinds(*steps, (JUNK, "found")) == [("a", "unsure")]
    assert kinds(*steps, (BASE, "found")) == [("a", "unsure")]


def test_with_the_hook_only_a_change_that_it_did_not_see_is_a_loss():
    steps = [(BASE, "opened", "a"), (WORK, "edited", "a")]
    assert kinds(*steps, (WORK, "opened", "a"), (BASE, "edited", "a")) == []
    assert kinds(*steps, (WORK, "opened", "a"), (JUNK, "found", "a"), (JUNK, "edited", "a")) == []
    assert kinds(*steps, (JUNK, "found", "a"), (JUNK, "saved", "a")) == [("a", "unsure")]
    (loss,) = judged(*steps, (BASE, "opened", "a"), (BASE + "next = 1\n", "edited", "a"))
    assert (loss.kind, loss.saved, loss.built_on) == ("lost", WORK, True)


@pytest.mark.parametrize("seed", range(100))
def test_with_the_hook_a_loss_is_reported_exactly_while_a_line_is_missing(seed):
    """A card adds and takes back lines, and a vandal puts back older versions or junk."""
    chance = random.Random(seed)
    now, meant, older = [BASE], set(), [[BASE]]
    steps = []
    for number in range(12):
        if steps and chance.random() < 0.3:
            now = chance.choice([[BASE], [f"junk{number}\n"], older[-1]])
            steps.append(("".join(now), "found"))
        else:
            steps.append(("".join(now), "opened", "a"))
            if (mine := sorted(meant.intersection(now))) and chance.random() < 0.3:
                meant.remove(taken := chance.choice(mine))
                now = [line for line in now if line != taken]
            else:
                meant.add(line := f"{chance.getrandbits(64):x}\n")
                now = [*now, line]
            older.append(now)
            steps.append(("".join(now), "edited", "a"))
        assert (("a", "lost") in kinds(*steps)) == bool(meant - set(now)), steps

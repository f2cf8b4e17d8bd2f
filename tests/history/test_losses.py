"""What is a loss is decided from a file's history alone."""

import random

import pytest

from epicgate.history.log import Kind

BASE = "import os\n"
WORK = BASE + "def parse(text):\n    first = text.split()\n    return first\n"
JUNK = "something else entirely\n"
GUARDED = "@staff_only\ndef edit():\n    pass\n{}def purge():\n    pass\n"
ENDS = "top\n{}1\n2\n3\n{}bottom\n"


@pytest.mark.parametrize(
    ("before", "after", "now", "kind"),
    [
        (BASE, WORK, BASE, "lost"),
        (BASE, WORK, None, "lost"),
        (BASE, WORK, JUNK, "lost"),
        (BASE, WORK, BASE + "from_a_stale_read = 1\n", "lost"),
        (BASE, WORK, WORK.replace("    return first\n", ""), "lost"),
        (BASE, None, BASE, "lost"),
        (WORK, BASE, WORK + "more = 1\n", "lost"),
        ("a\nb\n", "b\na\n", "a\nb\n", "lost"),
        ("x=1\n", "x = 1\n", "x=1\n", "lost"),
        ("if a < b:\n go\n", "if a <= b:\n go\n", "if a < b:\n go\nmore\n", "lost"),
        (GUARDED.format(""), GUARDED.format("@staff_only\n"), GUARDED.format("") + "PAGE = 20\n", "lost"),
        (ENDS.format("", ""), ENDS.format("one\n", "two\n"), ENDS.format("one\n", ""), "lost"),
        ("timeout_seconds = 10\n", "timeout_seconds = 20\n", "timeout_seconds = 30\n", "altered"),
        (ENDS.format("old\n", ""), ENDS.format("mine\n", ""), ENDS.format("a reviewer's\n", ""), "altered"),
        (BASE, WORK, WORK.replace("return first", "raise Stop"), "altered"),
        (BASE, BASE + "say('helo, world')\n", BASE + "say('hello, world')\n", "altered"),
        (BASE, BASE + "x = 1\n", BASE + "x = 1  # because of the parser\n", None),
        (BASE, WORK, "# A header\n" + WORK + "more = 1\n", None),
        (BASE, WORK, "\ufeff" + WORK.replace("\n", "\r\n").replace("    ", "\t").replace(" = ", "="), None),
        (BASE, BASE + "use(a, b)\n", BASE + "use(\n    a,\n    b,\n)\n", None),
        (BASE, BASE + "x = 1\nimport abc\n", "import abc\n" + BASE + "x = 1\n", None),
        (BASE, WORK, WORK.replace("import os\n", ""), None),
    ],
)
def test_what_becomes_of_a_done_cards_file(history, before, after, now, kind):
    assert history(before).save("a", after).found(now).harms.get("a") == kind


@pytest.mark.parametrize(
    ("now", "kind"),
    [
        (JUNK, None),
        (ENDS.format("rewritten\n", "anew\n"), None),
        (ENDS.format("one\n", "") + "in its place\n", None),
        (ENDS.format("", ""), "lost"),
        (ENDS.format("one\n", ""), "lost"),
        (ENDS.format("", "") + "after a wipe\n", "lost"),
    ],
)
def test_a_later_owner_may_write_anything_but_a_step_back(history, now, kind):
    made = history(ENDS.format("", "")).save("a", ENDS.format("one\n", "two\n"))
    assert made.save("b", now).harms.get("a") == kind


def test_a_later_owner_may_remove_what_is_committed(history):
    assert history(BASE).save("a", WORK).commit().save("b", BASE).harms == {}


def test_a_later_owner_does_not_excuse_an_earlier_wipe(history):
    assert history(BASE).save("a", WORK).found(BASE).save("b", JUNK).harms == {"a": "lost"}


def test_losing_only_what_came_after_the_last_commit_is_a_loss(history):
    assert history(BASE).save("a", WORK).commit().save("a", WORK + "last = 1\n").found(WORK).harms == {
        "a": "lost"
    }


def test_work_that_comes_back_is_no_longer_lost_and_can_be_lost_again(history):
    made = history(BASE).save("a", WORK).found(BASE).found(WORK)
    assert made.harms == {}
    assert made.found(JUNK).harms == {"a": "lost"}


def test_a_file_that_is_trampled_again_and_again_comes_back(history):
    made = history(BASE).save("a", WORK).found(JUNK).found(BASE).found(None).recover("a")
    assert (made.text, made.harms) == (WORK, {})


def test_an_accepted_loss_is_gone(history):
    assert history(BASE).save("a", WORK).found(BASE).forget("a").harms == {}


def test_work_is_watched_again_once_the_card_that_replaced_it_is_undone(history):
    made = history(BASE).save("a", WORK).save("b", JUNK).undo("b")
    assert made.text == WORK
    assert made.found(BASE).harms == {"a": "lost"}


@pytest.mark.parametrize("kind", [Kind.CHECK, Kind.OUTSIDE])
def test_what_a_formatter_wrote_stands_for_the_cards_lines(history, kind):
    made = history(BASE).save("a", BASE + "x = 'a'\n").found(BASE + 'x = "a"\n', kind=kind)
    assert (made.harms, made.without("a")) == ({}, BASE)
    assert made.found(JUNK).harms == {"a": "lost"}
    assert made.recover("a").text == BASE + 'x = "a"\n'


@pytest.mark.parametrize(
    ("now", "kind"),
    [
        (WORK.replace("first", "words"), None),
        (WORK.replace("    return first\n", ""), None),
        (JUNK, "unsure"),
        (BASE, "lost"),
    ],
)
def test_without_the_hook_only_the_whole_file_going_back_is_an_open_cards_loss(history, now, kind):
    assert history(BASE).save("a", WORK).save("a", now).harms.get("a") == kind


def test_an_open_card_may_delete_a_file_that_an_earlier_card_made(history):
    assert history(None).save("a", BASE).commit().save("b", WORK).save("b", None).harms.get("b") != "lost"


def test_with_the_hook_only_a_change_that_it_did_not_see_is_a_loss(history):
    assert history(BASE).edit("a", WORK, owns=True).edit("a", BASE, owns=True).harms == {}
    made = history(BASE).edit("a", WORK, owns=True).found(BASE).edit("a", BASE + "next = 1\n", owns=True)
    assert made.harms == {"a": "lost"}
    assert made.recover("a").text == WORK + "next = 1\n"


def test_a_deliberate_discard_and_a_pull_lose_nothing(history):
    for kind in (Kind.DISCARD, Kind.PULL):
        assert history(BASE).edit("a", WORK).found(BASE, kind=kind).harms == {}


@pytest.mark.parametrize("seed", range(100))
def test_with_the_hook_a_loss_is_reported_exactly_while_a_line_is_missing(history, seed):
    """A card adds and takes back lines, and a vandal puts back older versions or junk."""
    chance, made = random.Random(seed), history(BASE)
    now, meant, last = [BASE], set(), [BASE]
    for number in range(12):
        if number and chance.random() < 0.3:
            now = chance.choice([[BASE], [f"junk{number}\n"], last])
            made.found("".join(now))
        else:
            if (mine := sorted(meant.intersection(now))) and chance.random() < 0.3:
                meant.remove(taken := chance.choice(mine))
                now = [line for line in now if line != taken]
            else:
                meant.add(line := f"{chance.getrandbits(64):x}\n")
                now = [*now, line]
            made.edit("a", "".join(last := now), owns=True)
        assert (made.harms.get("a") == "lost") == bool(meant - set(now))


def test_taking_back_a_line_of_its_own_is_work_once_that_line_is_committed(history):
    assert history(BASE).edit("a", WORK).commit().edit("a", BASE).found(WORK).harms == {"a": "lost"}
    assert history(BASE).edit("a", WORK).edit("a", BASE).edit("b", WORK).harms == {}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (GUARDED.format(""), GUARDED.format("@staff_only\n")),
        (GUARDED.format("@staff_only\n"), GUARDED.format("")),
    ],
)
def test_a_later_owners_stale_write_is_seen_though_head_has_the_same_line_elsewhere(history, before, after):
    assert history(before).save("a", after).save("b", before + "PAGE = 20\n").harms == {"a": "lost"}


def test_saving_a_wiped_file_does_not_excuse_the_next_wipe(history):
    assert history(BASE).save("a", WORK).save("a", BASE).found(WORK).save("a", BASE).harms == {"a": "lost"}


@pytest.mark.parametrize(
    ("now", "kind"),
    [
        (WORK.replace("return first", "raise Stop"), None),
        (BASE + "def parse(text):\n    pass\n", "lost"),
        (BASE + "more = 1\n", "lost"),
    ],
)
def test_a_worker_may_pop_a_stash_and_edit_before_anything_looks(history, now, kind):
    made = history(BASE).save("a", WORK).save("a", BASE).save("a", now)
    assert made.harms.get("a") == kind
    assert ("return first" in made.found(BASE).recover("a").text) == bool(kind)


def test_committed_lines_that_return_show_no_popped_stash(history):
    made = history(None).save("a", WORK).commit().save("a", WORK + "last = 1\n").save("a", None)
    assert made.save("a", WORK + "other = 2\n").harms == {"a": "lost"}


def test_a_popped_stash_does_not_excuse_dropping_another_cards_line(history):
    made = history(BASE).edit("a", WORK).edit("b", WORK + "b = 1\n").found(BASE)
    assert made.found(WORK + "a = 2\n", "a").harms == {"b": "lost"}


def test_a_new_file_that_was_deleted_and_then_overwritten_comes_back_exactly(history):
    assert history(None).save("a", WORK).found(None).found(JUNK).recover("a").text == WORK


def test_a_second_recovery_leaves_out_what_the_first_did(history):
    made = history(None).edit("a", BASE).found(None).found(JUNK).edit("a", JUNK + "more = 1\n").found(None)
    first = made.recover("a").text
    assert made.found(None).recover("a").text == first == BASE + "more = 1\n"

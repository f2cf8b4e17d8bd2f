import random

import pytest

from epicgate.ship.order import arrange


def groups_for(needs, after=None):
    """Arranges authors whose trial passes only if all that they need is there. Also counts the trials."""
    tried = []

    def attempt(group, placed):
        tried.append(group)
        there = {*group, *placed}
        return None if all(needs[author] <= there for author in there) else "fails"

    return [batch.authors for batch in arrange(after or {each: set() for each in needs}, attempt)], len(tried)


def test_independent_authors_take_one_trial_each_but_the_last():
    assert groups_for(dict.fromkeys("abcd", frozenset())) == ([("a",), ("b",), ("c",), ("d",)], 3)


def test_two_knots_make_two_commits():
    needs = {"a": {"c"}, "b": {"d"}, "c": {"a"}, "d": {"b"}}
    assert groups_for(needs)[0] == [("a", "c"), ("b", "d")]


def test_a_large_knot_is_found_in_few_trials():
    knot, rest = [f"k{n}" for n in range(6)], [f"r{n}" for n in range(14)]
    groups, trials = groups_for({name: set(knot) for name in (*rest, *knot)})
    assert groups == [tuple(knot), *((name,) for name in rest)]
    assert trials < 100


@pytest.mark.parametrize("seed", range(30))
def test_every_commit_passes_and_follows_after(seed):
    chance, names = random.Random(seed), "abcdefg"
    needs, after = ({n: {m for m in names if chance.random() < 0.12} for n in names} for _ in range(2))
    placed = []
    for group in groups_for(needs, after)[0]:
        placed += group
        assert all(needs[each] | after[each] <= set(placed) for each in placed)
    assert sorted(placed) == list(names)

"""The planner's pure parts, against slow and obvious versions of themselves."""

import random
from itertools import combinations

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from epicgate.config.globs import Globs
from epicgate.config.overlap import shared_path
from epicgate.epic.waves import overlaps
from epicgate.epic.waves.artifacts import DumpStatus
from epicgate.epic.waves.plan import Cycle, arrange
from epicgate.epic.waves.resources import choose, readers_and_writers
from epicgate.epic.waves.schedule import SchedulingProblem, members, schedule
from epicgate.state.records import Card

ABSENT, FRESH = DumpStatus("absent"), DumpStatus("fresh")
thorough = settings(max_examples=150, deadline=None, database=None)


def no_folders(_):
    return False


def waves_of(cards, seconds=240, dump=ABSENT, inputs=("bin/app.exe",)):
    readers, writers = ([card.id for card in side] for side in readers_and_writers("tool", cards))
    shared = [choose("tool", readers, writers, seconds, dump)] if readers or writers else []
    return arrange(cards, shared, {"tool": inputs} if inputs else {}, no_folders)


def reader(name, **fields):
    return Card(name, needs=("tool",), **fields)


def writer(name, **fields):
    return Card(name, needs=("tool:write",), **fields)


names = st.sampled_from(["a", "b", "a.ts", "b.md", "*", "*.ts", "a*", "*b", "?", "**", "{a,b}", "[a].ts"])
patterns = st.builds(
    lambda parts, end: "/".join(parts) + end,
    st.lists(names, min_size=1, max_size=3),
    st.sampled_from(["", "", "/"]),
)
owned = st.lists(st.one_of(patterns, patterns, patterns.map("!{}".format)), max_size=3).map(tuple)


@seed(1)
@thorough
@given(st.lists(owned, min_size=2, max_size=6), st.sets(st.sampled_from(["a.ts", "a/b.md"])))
def test_pruning_agrees_with_the_exact_test_on_every_pair(lists, folders):
    found = overlaps.overlapping(lists, folders.__contains__)
    for one, other in combinations(range(len(lists)), 2):
        exact = shared_path(Globs(lists[one]), Globs(lists[other]), folders.__contains__) is not None
        assert bool(found[one] >> other & 1) == bool(found[other] >> one & 1) == exact


@pytest.mark.parametrize(
    "shape", ["src/m{}/", "src/f{}.ts", "**/f{}.ts", "src/*/m{}/**", "src/c{}_*.ts", "**/*.e{}"]
)
def test_a_thousand_separate_cards_never_reach_the_exact_test(shape, monkeypatch):
    monkeypatch.setattr(overlaps, "shared_path", lambda *pair: pytest.fail(f"compared {pair}"))
    assert not any(overlaps.overlapping([[shape.format(n)] for n in range(1000)], no_folders))


@pytest.mark.parametrize("owns", [["src/m{}/", "**/page{}.md"], ["**/m{}/**"], ["src/*w{}x*.ts"]])
def test_a_thousand_wildcards_that_all_overlap_are_not_compared_in_pairs(owns, monkeypatch):
    monkeypatch.setattr(overlaps._Outline, "meets", lambda *pair: pytest.fail("compared a pair"))
    found = overlaps.overlapping([[each.format(n) for each in owns] for n in range(1000)], no_folders)
    assert {others.bit_count() for others in found} == {999}


@pytest.mark.parametrize(
    ("ours", "theirs", "meet"),
    [
        (["src/m1"], ["**/*.md"], True),
        (["src/m1/**/*.ts"], ["src/*/tests/*.test.ts"], True),
        (["**/m1/**"], ["**/m2/**"], True),
        (["src/*one*.ts"], ["src/*two*.ts"], True),
        (["src/", "!src/gen/"], ["src/gen/m1/"], False),
        (["src/", "!src/gen/"], ["src/gen"], True),
    ],
)
def test_common_pairs_are_settled_without_the_exact_test(ours, theirs, meet, monkeypatch):
    monkeypatch.setattr(overlaps, "shared_path", lambda *pair: pytest.fail(f"compared {pair}"))
    assert overlaps.overlapping([ours, theirs], no_folders) == ([2, 1] if meet else [0, 0])


def random_problem(size, chance, ordered, rng):
    rivals, after, order = [0] * size, [0] * size, rng.sample(range(size), size)
    for one, other in combinations(order, 2):
        if rng.random() < chance:
            rivals[one] |= 1 << other
            rivals[other] |= 1 << one
        if rng.random() < ordered:
            after[other] |= 1 << one
    return SchedulingProblem(rivals, after)


def fewest_waves(problem):
    everything, reached, waves = (1 << len(problem.jobs)) - 1, {0}, 0
    calm = [
        jobs for jobs in range(everything + 1) if not any(problem.clashes[j] & jobs for j in members(jobs))
    ]
    while everything not in reached:
        waves += 1
        reached = {
            done | wave
            for done in reached
            for wave in calm
            if not any(problem.after[job] & ~done for job in members(wave))
        }
    return waves


def assert_valid(problem, waves):
    done = 0
    for wave in waves:
        assert wave and not wave & done
        assert not any(problem.clashes[job] & wave or problem.after[job] & ~done for job in members(wave))
        done |= wave
    assert done == (1 << len(problem.jobs)) - 1


@seed(2)
@thorough
@given(st.integers(0, 9), st.sampled_from([0.2, 0.4, 0.6]), st.sampled_from([0, 0.1, 0.2]), st.integers())
def test_small_plans_are_as_short_as_any_can_be(size, chance, ordered, start):
    problem = random_problem(size, chance, ordered, random.Random(start))
    waves = schedule(problem)
    assert_valid(problem, waves)
    assert len(waves) == fewest_waves(problem)


def test_the_search_shortens_what_greed_cannot(monkeypatch):
    problems = [random_problem(20, 0.4, 0.05, random.Random(start)) for start in range(40)]
    searched = [schedule(problem) for problem in problems]
    for problem, waves in zip(problems, searched, strict=True):
        assert_valid(problem, waves)
    monkeypatch.setattr("epicgate.epic.waves.schedule.MOST_JOBS_SEARCHED", 0)
    assert sum(map(len, searched)) < sum(len(schedule(problem)) for problem in problems)


def test_a_large_plan_is_valid_and_repeatable():
    problem = random_problem(300, 0.05, 0.005, random.Random(3))
    assert_valid(problem, waves := schedule(problem))
    assert schedule(problem) == waves


@st.composite
def boards(draw):
    ids = [f"c{n}" for n in range(draw(st.integers(1, 9)))]
    cards = [
        Card(
            name,
            owns=tuple(
                draw(st.lists(st.sampled_from(["a/", "a/x.ts", "b/", "c/", "**/*.md", "bin/"]), max_size=2))
            ),
            after=tuple(draw(st.lists(st.sampled_from([*ids[:n], "closed"]), max_size=2))),
            needs=draw(st.sampled_from([(), ("tool",), ("tool",), ("tool:write",)])),
        )
        for n, name in enumerate(ids)
    ]
    return draw(st.permutations(cards))


@seed(3)
@thorough
@given(boards(), st.sampled_from([1, 240]))
def test_every_plan_keeps_every_rule(cards, seconds):
    by_id, (readers, _) = {card.id: card for card in cards}, readers_and_writers("tool", cards)
    dumped = seconds > 10 and len(readers) > 1
    done, fresh = ["closed"], False
    for wave in waves_of(cards, seconds):
        if "dump:tool" in wave:
            assert wave == ["dump:tool"] and dumped and not fresh
            fresh = True
            continue
        running = [by_id[name] for name in wave]
        assert all(set(card.after) <= set(done) for card in running)
        assert not any(shared_path(one.globs, other.globs) for one, other in combinations(running, 2))
        reading, writing = readers_and_writers("tool", running)
        assert len(reading + writing) <= 1 or (dumped and not writing)
        assert fresh or not (dumped and reading)
        fresh = fresh and not writing and not any("bin/" in card.owns for card in running)
        done += wave
    assert sorted(done[1:]) == sorted(by_id)


@pytest.mark.parametrize(
    ("readers", "writers", "seconds", "dump", "strategy", "says"),
    [
        ("a", "", 240, ABSENT, "direct", "one card"),
        ("", "w", 240, FRESH, "direct", "one card"),
        ("ab", "", 9.9, ABSENT, "serial", "fast (9.9 s)"),
        ("ab", "", 10, ABSENT, "pre-dump", "slow (10 s)"),
        ("ab", "", None, ABSENT, "pre-dump", "not timed"),
        ("ab", "", 240, None, "serial", "no dump command"),
        ("a", "w", 240, ABSENT, "serial", "must write"),
        ("ab", "w", 240, ABSENT, "pre-dump", "has it alone"),
        ("ab", "", 0.1, FRESH, "pre-dump", "up to date"),
    ],
)
def test_each_choice_is_explained(readers, writers, seconds, dump, strategy, says):
    chosen = choose("tool", readers, writers, seconds, dump)
    assert chosen.strategy == strategy
    assert says in chosen.reason


def test_readers_wait_together_for_a_writer_rather_than_dump_twice():
    cards = [reader("a"), writer("w"), reader("b", after=("w",)), reader("c")]
    waves = waves_of(cards)
    assert waves == [["w"], ["dump:tool"], ["a", "b", "c"]]


def test_a_writer_between_readers_means_a_second_dump():
    cards = [reader("a"), writer("w", after=("a",)), reader("b", after=("w",))]
    assert waves_of(cards) == [["dump:tool"], ["a"], ["w"], ["dump:tool"], ["b"]]


def test_a_fresh_dump_is_used_before_it_is_spoilt():
    assert waves_of([writer("w"), reader("a"), reader("b")], dump=FRESH) == [["a", "b"], ["w"]]


def test_a_card_that_owns_an_input_spoils_the_dump():
    cards = [Card("build", owns=("bin/",)), reader("a", after=("build",)), reader("b", after=("build",))]
    assert waves_of(cards, dump=FRESH) == [["build"], ["dump:tool"], ["a", "b"]]


def test_cards_that_are_running_stay_in_the_first_wave():
    cards = [Card("a", owns=("x/",)), Card("b", after=("a",)), Card("held", status="active", owns=("x/",))]
    assert waves_of(cards) == [["held"], ["a"], ["b"]]


def test_a_cycle_is_named_without_the_cards_that_only_wait_on_it():
    cards = [
        Card("tail", after=("a",)),
        Card("a", after=("b",)),
        Card("b", after=("c",)),
        Card("c", after=("a",)),
    ]
    with pytest.raises(Cycle) as raised:
        waves_of(cards)
    assert raised.value.ids == ["a", "b", "c"]


def test_a_long_chain_needs_no_recursion():
    cards = [Card(f"c{n}", after=(f"c{n + 1}",)) for n in range(2000)]
    assert waves_of(cards) == [[card.id] for card in reversed(cards)]

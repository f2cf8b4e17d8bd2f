"""The planner is tried on random trees, and each of its answers is judged by brute force."""

import random
from collections import Counter

import pytest

from epicgate.checks.outcomes import Verdict
from epicgate.gate.blame.planner import Attribution, BlameQuestion, Experiment, Trial, next_step, pooled_step


class Tree:
    """Cards edit and ask. They share trials and culprits, as they do through the state."""

    def __init__(self, cards, seed=0):
        self.random = random.Random(seed)
        self.versions = dict.fromkeys(range(cards), 0)
        self.broken, self.clashes, self.lacks = set(), [], {}
        self.flaky_runs = set()  # the numbers of the runs that fail for no reason
        self.edit_rate = 0
        self.trials, self.known_bad, self.runs = [], [], 0

    def key(self, card):
        return f"{card}:{self.versions[card]}"

    def present(self):
        return [self.key(card) for card in self.versions]

    def really_fails(self, members):
        cards = {key.partition(":")[0] for key in members}
        return (
            not self.broken.isdisjoint(members)
            or any(clash <= members for clash in self.clashes)
            or any(key in members and needed not in cards for key, needed in self.lacks.items())
        )

    def run(self, members):
        self.runs += 1
        return not (self.really_fails(members) or self.runs in self.flaky_runs)

    def edit(self):
        card, other = self.random.sample(sorted(self.versions), 2)
        self.versions[card] += 1
        kind = self.random.choice(["harmless", "harmless", "broken", "clashes", "lacks"])
        if kind == "broken":
            self.broken.add(self.key(card))
        elif kind == "clashes":
            self.clashes.append(frozenset([self.key(card), self.key(other)]))
        elif kind == "lacks":
            self.lacks[self.key(card)] = str(other)

    def ask(self, card, order=None):
        """Returns the question and its answer, or None if the live tree passes."""
        if self.run(frozenset(self.present())):
            self.known_bad = []
            return None
        quiet = self.random.random() >= self.edit_rate
        if not quiet:
            self.edit()
        changes = order or self.random.sample(self.present(), len(self.versions))
        bad = []
        for each in self.known_bad:
            if each.issubset(changes) and all(map(each.isdisjoint, bad)):
                bad.append(each)
        question = BlameQuestion(
            tuple(changes), frozenset([self.key(card)]), tuple(bad), len(self.trials), quiet
        )
        return question, self.search(question)

    def search(self, question):
        for _ in range(20 + 6 * len(question.changes)):
            step = next_step(question, self.trials)
            if isinstance(step, Attribution):
                self.known_bad += [each for each in step.found if each not in self.known_bad]
                return step
            whole = step.members == frozenset(question.changes)
            self.trials.append(Trial(len(self.trials) + 1, step.members, self.run(step.members), whole))
            if self.trials[-1].passed:
                self.known_bad = [each for each in self.known_bad if not each <= step.members]
            if self.random.random() < self.edit_rate:
                self.edit()
        return None


def busy_trees(flaky_runs):
    """Yields each tree, question and answer of 400 seeded epics."""
    for seed in range(400):
        tree = Tree(2 + seed % 7, seed)
        tree.edit_rate = tree.random.choice([0, 0.2])
        tree.flaky_runs = set(tree.random.sample(range(1, 40), flaky_runs))
        for _ in range(10):
            for _ in range(tree.random.randrange(3)):
                tree.edit()
            if asked := tree.ask(tree.random.choice(sorted(tree.versions))):
                yield tree, *asked


@pytest.mark.parametrize("flaky_runs", [0, 1])
def test_every_named_card_is_guilty_and_every_pass_is_real(flaky_runs):
    seen = Counter()
    for tree, question, answer in busy_trees(flaky_runs):
        seen[answer.verdict, len(answer.culprits) > 1] += 1
        for culprit in (*answer.culprits, *answer.found):
            assert culprit.issubset(question.changes) and tree.really_fails(culprit)
        if answer.verdict == Verdict.SIBLING:
            assert question.mine <= answer.passed and not tree.really_fails(answer.passed)
            assert answer.culprits and not any(each & answer.passed for each in answer.culprits)
        elif answer.verdict == Verdict.YOURS:
            assert answer.culprits == (question.mine,)
        elif answer.verdict == Verdict.INTERACTION:
            assert question.mine < answer.culprits[0]
        elif answer.verdict == Verdict.UNKNOWN:
            assert not tree.really_fails(frozenset(question.changes))
        else:
            assert flaky_runs, "the baseline always passes"
        if question.mine <= tree.broken:
            assert answer.verdict not in (Verdict.SIBLING, Verdict.UNKNOWN)
    kinds = [(Verdict.SIBLING, True), *((v, False) for v in Verdict if v != Verdict.BASELINE)]
    assert all(seen[kind] >= 10 for kind in kinds), seen


def test_however_flaky_the_check_a_pass_is_real():
    passes = [(t, q, a) for t, q, a in busy_trees(15) if a and a.verdict == Verdict.SIBLING]
    assert len(passes) > 100
    assert all(q.mine <= a.passed and not tree.really_fails(a.passed) for tree, q, a in passes)


@pytest.mark.parametrize("place", range(16))
def test_one_search_answers_every_other_card(place):
    tree = Tree(16)
    order = tree.present()
    tree.broken.add(order[place])
    question, answer = tree.ask((place + 1) % 16, order)
    assert answer.culprits == (frozenset([order[place]]),)
    assert len(tree.trials) <= (3 if place == 0 else 8)
    for key in set(order) - tree.broken:
        asked = question._replace(mine=frozenset([key]), known_bad=answer.found)
        assert pooled_step(asked, tree.trials).passed == set(order) - tree.broken


def test_a_card_that_needs_another_is_not_named_for_failing_alone():
    tree = Tree(4)
    tree.lacks["0:0"], tree.broken = "1", {"2:0"}
    _, answer = tree.ask(0, tree.present())
    assert (answer.verdict, answer.found) == (Verdict.SIBLING, (frozenset(["2:0"]),))


def test_no_remembered_failure_counts_against_the_asker():
    tree = Tree(3)
    tree.broken.add("0:0")
    question, answer = tree.ask(0, tree.present())
    again = question._replace(known_bad=answer.found, asked=len(tree.trials))
    assert next_step(again, tree.trials) == Experiment(question.mine, afresh=True)


def test_a_tree_that_was_mended_meanwhile_is_tried_once_for_all_who_wait():
    tree = Tree(4)
    first = BlameQuestion(tuple(tree.present()), frozenset(["0:0"]))
    assert tree.search(first).verdict == Verdict.UNKNOWN
    later = BlameQuestion(("3:1", "2:0", "1:0", "0:0"), frozenset(["1:0"]))
    assert next_step(later, tree.trials).verdict == Verdict.UNKNOWN


def test_a_broken_baseline_costs_each_later_asker_two_runs():
    tree = Tree(8)
    tree.clashes.append(frozenset())
    assert tree.ask(0)[1].verdict == Verdict.BASELINE
    known, tree.versions[5] = len(tree.trials), 1
    assert tree.ask(1)[1].verdict == Verdict.BASELINE
    assert [trial.members for trial in tree.trials[known:]] == [frozenset(), {"1:0"}]

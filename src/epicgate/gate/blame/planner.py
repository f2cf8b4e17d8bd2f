"""Given the trials so far, returns a verdict or the next experiment to run. It runs nothing itself.

The search reads trials as if all had been run, and stops at the first that has not: that is the next
experiment. It sets aside each change that fails alone until the rest passes. Then it adds each back, to
clear a change that only lacked another card's work. A change is blamed only after it fails alone, the rest
passes, and it fails alone again, so one flaky run cannot blame it.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from epicgate.checks.outcomes import Verdict

Members = frozenset[str]  # each names one card's change, byte for byte


class Trial(NamedTuple):
    """The result of running the job on the baseline with these changes. Later trials have higher ids."""

    id: int
    members: Members
    passed: bool
    whole: bool = False  # it held every change that the tree had then


class BlameQuestion(NamedTuple):
    """What is known when a worker or the coordinator asks whose failure it is."""

    changes: tuple[str, ...]  # all that the tree holds, with the likeliest culprit first
    mine: Members = frozenset()  # the asker's, if it has one
    known_bad: tuple[Members, ...] = ()  # the culprits of earlier searches that the tree still holds
    asked: int = 0  # the id of the last trial before the question; no older failure counts against the asker
    failed_whole: bool = False  # the live tree has just failed with exactly these changes


class Experiment(NamedTuple):
    members: Members
    afresh: bool = False  # no receipt may stand for it


class Attribution(NamedTuple):
    verdict: Verdict
    culprits: tuple[Members, ...] = ()  # each fails with no other change; for a red, only the asker's
    passed: Members = frozenset()  # changes that passed together
    found: tuple[Members, ...] = ()  # every culprit that this search has proven


def next_step(question: BlameQuestion, trials: Sequence[Trial]) -> Experiment | Attribution:
    """Returns the answer if `trials`, which are in order, give one, and otherwise the experiment to run."""
    pool = frozenset(question.changes).difference(*question.known_bad)
    # A search goes on past the asker's own pass, or a second culprit would never be named.
    searching = question.known_bad and any(trial.members == pool and not trial.passed for trial in trials)
    try:
        return (None if searching else pooled_step(question, trials)) or _Reasoning(
            question, trials
        ).attribute()
    except _NotKnown as missing:
        return missing.experiment


def pooled_step(question: BlameQuestion, trials: Sequence[Trial]) -> Experiment | Attribution | None:
    """Answers from one run without the known culprits, which all workers share. None: search instead."""
    bad = frozenset[str]().union(*question.known_bad)
    recent = (trial for trial in trials if trial.id > question.asked and question.mine <= trial.members)
    if not bad and any(trial.whole and trial.passed for trial in recent):
        return Attribution(Verdict.UNKNOWN)  # it was mended meanwhile, so nobody need search for a culprit
    if not bad or not question.mine or question.mine & bad:
        return None
    passed = {trial.members: trial.passed for trial in trials}
    for trial in reversed(trials):
        if passed[trial.members] and question.mine <= trial.members and not trial.members & bad:
            return Attribution(Verdict.SIBLING, question.known_bad, trial.members)
    pool = frozenset(question.changes) - bad
    return None if pool in passed else Experiment(pool)


class _NotKnown(Exception):
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment


class _Reasoning:
    def __init__(self, question: BlameQuestion, trials: Sequence[Trial]) -> None:
        self._question = question
        self._history: dict[Members, list[Trial]] = {}
        for trial in trials:
            self._history.setdefault(trial.members, []).append(trial)

    def attribute(self) -> Attribution:
        question, everything = self._question, frozenset(self._question.changes)
        if self._baseline_seems_broken() and self._floor(everything) is None:
            return Attribution(Verdict.BASELINE)
        aside = self._first_suspects()
        while self._fails_without(aside):
            rest = everything.difference(*aside)
            floor = self._floor(rest) if aside or not rest else frozenset()
            if floor is None:
                return Attribution(Verdict.BASELINE)
            found = self._smallest_failing(floor, [c for c in question.changes if c in rest - floor])
            aside.append(found - floor if self._fails(found - floor) else found)
        while cleared := next((each for each in aside if not self._breaks_the_rest(each, aside)), None):
            aside.remove(cleared)  # it only lacked another card's change
        if not aside:
            return Attribution(Verdict.UNKNOWN, passed=everything)
        rest = everything.difference(*aside)
        for culprit in aside:
            if culprit & question.mine and self._fails(culprit, after=question.asked):
                verdict = Verdict.YOURS if culprit == question.mine else Verdict.INTERACTION
                return Attribution(verdict, (culprit,), rest, tuple(aside))
        return Attribution(Verdict.SIBLING, tuple(aside), rest, tuple(aside))

    def _baseline_seems_broken(self) -> bool:
        """Says whether the baseline has failed, and nothing has passed since."""
        return frozenset() in self._history and self._was_never_cleared(frozenset())

    def _first_suspects(self) -> list[Members]:
        """Returns the changes that are known to fail alone, or else the likeliest one if it does."""
        question = self._question
        aside = [bad for bad in question.known_bad if self._fails(bad)]
        alone = [frozenset([change]) for change in question.changes if not any(change in a for a in aside)]
        aside += [each for each in alone if each in self._history and self._was_never_cleared(each)]
        return aside or [each for each in alone[:1] if self._fails(each)]

    def _was_never_cleared(self, suspect: Members) -> bool:
        """Says whether it has failed alone, and has not been in a passing set since."""
        failed = self._history[suspect][-1]
        passes = (
            each[-1] for members, each in self._history.items() if suspect <= members and each[-1].passed
        )
        return all(trial.id < failed.id for trial in passes)

    def _fails_without(self, aside: list[Members]) -> bool:
        rest = frozenset(self._question.changes).difference(*aside)
        if not aside and self._question.failed_whole and len(rest) > 2 and rest not in self._history:
            return True  # if a view does not agree, the search comes to try the whole
        return self._fails(rest) or self._fails(rest, after=self._all_failed_by(aside))

    def _floor(self, rest: Members) -> Members | None:
        """Returns a set of changes that passes, to add others to. None means that the baseline fails."""
        mine, asked = self._question.mine, self._question.asked
        if not (self._fails(frozenset()) and self._fails(frozenset(), after=asked)):
            return frozenset()
        if self._fails(mine) and self._fails(mine, after=asked):
            return None
        return mine if mine <= rest else None

    def _smallest_failing(self, fixed: Members, order: list[str]) -> Members:
        """Returns `fixed` and as few of `order` as fail with it, given that all of them do."""

        def fails_with_first(count: int) -> bool:
            return self._fails(fixed.union(order[:count]))

        count = bisect_left(range(len(order)), True, lo=1, key=fails_with_first)
        found, prefix = fixed | {order[count - 1]}, fixed.union(order[:count])
        if not self._fails(found):
            # It takes several changes, or else one run was flaky. To run it again is the cheaper to try.
            self._fails(prefix)
            self._fails(prefix, after=self._streak(prefix)[0].id)
            return self._smallest_failing(found, order[: count - 1])
        return found

    def _breaks_the_rest(self, suspect: Members, aside: list[Members]) -> bool:
        """Says whether it fails with the changes that passed, and then once more by itself."""
        everything = frozenset(self._question.changes)
        rest, failed_by = everything.difference(*aside), self._all_failed_by(aside)
        self._fails(rest, after=failed_by)  # it passed, but that has to be after the failures
        passed_at = next(trial.id for trial in self._streak(rest) if trial.id > failed_by)
        seen_live = (
            self._question.failed_whole and rest | suspect == everything and self._never_passed(everything)
        )
        if seen_live and not rest:
            return True
        return (seen_live or self._fails(rest | suspect)) and self._fails(suspect, after=passed_at)

    def _never_passed(self, members: Members) -> bool:
        return not any(trial.passed for trial in self._history.get(members, ()))

    def _all_failed_by(self, aside: list[Members]) -> int:
        return max((self._streak(each)[0].id for each in aside), default=0)

    def _streak(self, members: Members) -> list[Trial]:
        """Returns the last trials of these changes that agree with the newest, oldest first."""
        history = self._history[members]
        return [*takewhile(lambda trial: trial.passed == history[-1].passed, reversed(history))][::-1]

    def _fails(self, members: Members, after: int = 0) -> bool:
        """Says whether the newest trial failed. Raises _NotKnown if there is none later than `after`."""
        history = self._history.get(members)
        if not history or history[-1].id <= after:
            raise _NotKnown(Experiment(members, afresh=bool(history or after)))
        return not history[-1].passed

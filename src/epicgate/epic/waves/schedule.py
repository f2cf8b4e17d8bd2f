"""Packs jobs into few waves. Jobs are numbers, and a set of jobs is the bits of an integer.

This is graph colouring with precedence, which is NP-hard. Greedy rounds do the work; a small plan is then
searched exactly. Effort is counted in steps, never in time, so the same cards always give the same plan.
"""

import heapq
import random
from collections.abc import Iterator, Sequence

MOST_ROUNDS = 60
ROUND_STEPS = 2_000_000  # for all rounds together
MOST_JOBS_SEARCHED = 40
SEARCH_STEPS = 30_000

Jobs = int


def members(jobs: Jobs) -> Iterator[int]:
    """Yields the jobs in a set, lowest first."""
    while jobs:
        lowest = jobs & -jobs
        yield lowest.bit_length() - 1
        jobs ^= lowest


class SchedulingProblem:
    """Holds the constraints on a schedule.

    The jobs in `clashes[j]` may not share a wave with job j, and those in `after[j]` come in earlier waves.
    Only a problem with no cycle can be scheduled.
    """

    def __init__(self, clashes: Sequence[Jobs], after: Sequence[Jobs]) -> None:
        self.clashes = clashes
        self.after = after
        self.jobs = range(len(after))
        self.earlier = [list(members(jobs)) for jobs in after]
        self.later: list[list[int]] = [[] for _ in self.jobs]
        for job, earlier in enumerate(self.earlier):
            for other in earlier:
                self.later[other].append(job)
        self.chain = [1] * len(after)  # the longest that starts at each job
        for job in reversed(self.in_order(self.jobs)):
            self.chain[job] += max((self.chain[other] for other in self.later[job]), default=0)
        self.busiest = sorted(self.jobs, key=lambda job: -clashes[job].bit_count())

    def in_order(self, preferred: Sequence[int]) -> list[int]:
        """Sorts the jobs as near to `preferred` as `after` allows, less those in or behind a cycle."""
        rank = {job: place for place, job in enumerate(preferred)}
        waiting = [len(earlier) for earlier in self.earlier]
        ready = [place for place, job in enumerate(preferred) if not waiting[job]]
        order = []
        while ready:
            order.append(job := preferred[heapq.heappop(ready)])
            for other in self.later[job]:
                waiting[other] -= 1
                if not waiting[other]:
                    heapq.heappush(ready, rank[other])
        return order

    def cycle(self) -> list[int]:
        """Returns jobs of which each comes after the next, and the last after the first, or an empty list."""
        stuck = set(self.jobs) - set(self.in_order(self.jobs))
        if not stuck:
            return []
        job, walked = min(stuck), dict[int, int]()
        while job not in walked:
            walked[job] = len(walked)
            job = next(other for other in self.earlier[job] if other in stuck)
        return list(walked)[walked[job] :]

    def floor(self, jobs: Jobs, tries: int = 1) -> int:
        """Returns a lower bound on these jobs' waves: the longest chain, or a set of jobs that all clash."""
        listed = [job for job in self.busiest if jobs >> job & 1]
        most = max((self.chain[job] for job in listed), default=0)
        for first in listed[:: len(listed) // tries + 1]:
            size, rivals = 1, self.clashes[first]
            for job in listed:
                if rivals >> job & 1:
                    size, rivals = size + 1, rivals & self.clashes[job]
            most = max(most, size)
        return most

    def first_fit(self, order: Sequence[int], backwards: bool = False) -> list[Jobs]:
        """Puts each job, in this order, into the first wave that it can join."""
        waves: list[Jobs] = []
        placed = [0] * len(order)
        needs = self.later if backwards else self.earlier
        for job in order:
            at = max(map(placed.__getitem__, needs[job]), default=-1) + 1
            clashes = self.clashes[job]
            while at < len(waves) and waves[at] & clashes:
                at += 1
            if at == len(waves):
                waves.append(0)
            waves[at] |= 1 << job
            placed[job] = at
        return waves


def schedule(problem: SchedulingProblem) -> list[Jobs]:
    """Returns the shortest list of waves that it finds. Each job is in the first wave that it can join."""
    everything = (1 << len(problem.jobs)) - 1
    floor = problem.floor(everything, tries=20)
    best = _greedy(problem, floor)
    if len(best) > floor and len(problem.jobs) <= MOST_JOBS_SEARCHED:
        best = _BranchAndBound(problem, best).run(everything)
    return best


def _greedy(problem: SchedulingProblem, floor: int) -> list[Jobs]:
    """Packs the jobs, and then packs the waves again, backwards and forwards, for some rounds.

    Such a round never lengthens a plan, and often shortens it.
    """
    longest_first = sorted(problem.busiest, key=lambda job: -problem.chain[job])
    best = waves = problem.first_fit(problem.in_order(longest_first))
    steps = len(problem.jobs) * (len(best) + 60) + 2 * sum(map(len, problem.earlier))
    shuffle = random.Random(0).shuffle
    for _ in range(min(MOST_ROUNDS, ROUND_STEPS // (steps + 1))):
        if len(best) <= floor:
            break
        backwards = problem.first_fit(_flat(waves[::-1]), backwards=True)
        waves = problem.first_fit(_flat(backwards[::-1]))
        best = min(best, waves, key=len)
        mixed = list(waves)
        shuffle(mixed)
        waves = min(problem.first_fit(problem.in_order(_flat(mixed))), waves, key=len)
    return best


def _flat(waves: Sequence[Jobs]) -> list[int]:
    return [job for wave in waves for job in members(wave)]


class _BranchAndBound:
    """Searches for a shorter plan by branch and bound.

    It tries only waves that no further job could join, since some shortest plan has no others.
    """

    def __init__(self, problem: SchedulingProblem, best: list[Jobs]) -> None:
        self.problem = problem
        self.best = best
        self.steps = SEARCH_STEPS
        self.reached: dict[Jobs, int] = {}

    def run(self, left: Jobs, waves: tuple[Jobs, ...] = ()) -> list[Jobs]:
        if not left:
            self.best = min(self.best, list(waves), key=len)
        elif len(waves) < self.reached.get(left, len(self.best)):
            self.reached[left] = len(waves)
            if len(waves) + self.problem.floor(left) < len(self.best):
                ready = sum(1 << job for job in members(left) if not self.problem.after[job] & left)
                for wave in self._full_waves(0, ready, 0):
                    self.run(left & ~wave, (*waves, wave))
        return self.best

    def _full_waves(self, wave: Jobs, free: Jobs, skipped: Jobs) -> Iterator[Jobs]:
        """Yields the waves that no further job could join, by the Bron-Kerbosch algorithm.

        Given any one job, such a wave holds either that job or one that clashes with it.
        """
        self.steps -= 1
        if not free | skipped:
            yield wave
            return
        pivot = next(members(skipped or free))
        for job in members(free & (self.problem.clashes[pivot] | 1 << pivot)):
            if self.steps <= 0:
                return
            allowed = ~(self.problem.clashes[job] | 1 << job)
            yield from self._full_waves(wave | 1 << job, free & allowed, skipped & allowed)
            free, skipped = free & ~(1 << job), skipped | 1 << job

"""Tests the rules against a far simpler model, on a clock that the test moves."""

import itertools
import time
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from epicgate.locks import local
from epicgate.locks.granting import QUIET_AFTER
from epicgate.locks.model import LockRefused, Queued
from epicgate.locks.overview import overlaps
from epicgate.locks.requests import Accept, Acquire, Break, Offer, Release, Renew
from epicgate.state.events import Event

OWNERS = st.sampled_from(["ann", "bob", "cat"])
RESOURCES = st.lists(st.sampled_from("abc"), min_size=1, max_size=2, unique=True)
TTLS = st.sampled_from([2.0, 20.0, 200.0])


class Leases(RuleBasedStateMachine):
    def __init__(self, world, workspace, clock):
        super().__init__()
        for table in ("lock_records", "events"):
            workspace.db.write(f"DELETE FROM {table}")
        self.world, self.clock = world, clock
        self.ids = map(str, itertools.count())
        self.held = {}  # resource: owner, fence, until, offered
        self.waiting = {}  # operation: request, in order of arrival
        self.granted = []
        self.dirty = set()
        self.top = 0

    def answer(self, request):
        try:
            return self.world.send(request)
        except LockRefused as refusal:
            return refusal.reason

    def take(self, request, leases):
        assert {lease.resource for lease in leases} == set(request.resources)
        [fence] = {lease.fence for lease in leases}
        assert fence > self.top
        self.top = fence
        for lease in leases:
            assert bool(lease.recovery) == (lease.resource in self.dirty)
            until = self.clock.now + request.ttl
            self.held[lease.resource] = SimpleNamespace(
                owner=request.owner, fence=fence, until=until, offered=None
            )
        self.granted.append((request, fence))

    def owns(self, owner, resources):
        return all(name in self.held and self.held[name].owner == owner for name in resources)

    def blocked_by(self, resources):
        """Returns every owner that a wait for these depends on, however indirectly."""
        owners = {self.held[name].owner for name in resources if name in self.held}
        for _ in range(3):
            wanted = {
                name for each in self.waiting.values() if each.owner in owners for name in each.resources
            }
            owners |= {self.held[name].owner for name in wanted if name in self.held}
        return owners

    def attempt(self, request):
        earlier = itertools.takewhile(lambda each: each != request, self.waiting.values())
        rivals = [each for each in earlier if set(each.resources) & set(request.resources)]
        busy = any(name in self.held for name in request.resources)
        cycle = request.wait and request.owner in self.blocked_by(request.resources)
        answer = self.answer(request)
        assert (answer == "deadlock") == bool(cycle)
        if isinstance(answer, list):
            assert not busy
            holds_something = any(lease.owner == request.owner for lease in self.held.values())
            assert not rivals or holds_something, "overtook a waiter that cannot be waiting for it"
            self.take(request, answer)
        else:
            assert busy or rivals
            assert cycle or (isinstance(answer, Queued) if request.wait else answer == "held")
        if isinstance(answer, Queued):
            self.waiting[request.operation] = request
        else:
            self.waiting.pop(request.operation, None)

    @rule(owner=OWNERS, resources=RESOURCES, ttl=TTLS, wait=st.sampled_from([0, 9]))
    def acquire(self, owner, resources, ttl, wait):
        self.attempt(Acquire(resources, owner, next(self.ids), ttl, wait))

    @precondition(lambda self: self.waiting)
    @rule(data=st.data())
    def poll(self, data):
        self.attempt(data.draw(st.sampled_from(list(self.waiting.values()))))

    @precondition(lambda self: self.granted)
    @rule(data=st.data())
    def repeat(self, data):
        request, fence = data.draw(st.sampled_from(self.granted))
        answer = self.answer(request)
        if all(name in self.held and self.held[name].fence == fence for name in request.resources):
            assert {lease.fence for lease in answer} == {fence}
        else:
            assert answer in ("expired", "ended")

    @rule(owner=OWNERS, resources=RESOURCES, ttl=TTLS, behind=st.sampled_from([None, 0, 1]))
    def renew(self, owner, resources, ttl, behind):
        fence = None if behind is None else self.top - behind
        allowed = self.owns(owner, resources) and all(fence in (None, self.held[n].fence) for n in resources)
        assert isinstance(self.answer(Renew(resources, owner, fence, ttl)), list) == allowed
        for name in resources if allowed else []:
            self.held[name].until = max(self.held[name].until, self.clock.now + ttl)

    @rule(owner=OWNERS, resources=RESOURCES, failed=st.sampled_from([None, "crashed"]))
    def release(self, owner, resources, failed):
        allowed = self.owns(owner, resources)
        assert (
            isinstance(self.answer(Release(resources, owner, next(self.ids), None, failed)), list) == allowed
        )
        self.end(resources if allowed else [], unclean=failed)

    @precondition(lambda self: self.held)
    @rule(data=st.data(), to=OWNERS)
    def offer(self, data, to):
        name = data.draw(st.sampled_from(sorted(self.held)))
        if to != self.held[name].owner:
            self.world.send(Offer([name], self.held[name].owner, next(self.ids), to))
            self.held[name].offered = to

    @rule(owner=OWNERS, resources=RESOURCES, ttl=TTLS)
    def accept(self, owner, resources, ttl):
        request = Accept(resources, owner, next(self.ids), ttl)
        if all(name in self.held and self.held[name].offered == owner for name in resources):
            self.take(request, self.answer(request))
        else:
            assert self.answer(request) == "no-offer"

    @precondition(lambda self: self.held)
    @rule(data=st.data())
    def break_one(self, data):
        name = data.draw(st.sampled_from(sorted(self.held)))
        self.world.send(Break([name], "boss", next(self.ids), "stuck"))
        self.end([name], unclean=True)

    @rule(seconds=st.sampled_from([2, 61]))
    def time_passes(self, seconds):
        self.clock.now += seconds
        self.end([name for name, lease in self.held.items() if lease.until <= self.clock.now], unclean=True)
        if seconds > QUIET_AFTER:
            self.waiting.clear()
        for request in list(self.waiting.values()):
            self.attempt(request)

    def end(self, names, unclean):
        for name in names:
            del self.held[name]
            self.dirty |= {name} if unclean else set()

    @invariant()
    def agrees_with_the_model(self):
        seen = self.world.overview()
        assert {each.resource: (each.owner, each.fence, each.expires_at) for each in seen.locks} == {
            name: (lease.owner, lease.fence, lease.until) for name, lease in self.held.items()
        }
        assert [waiter.operation for waiter in seen.waiting] == list(self.waiting)

    def teardown(self):
        assert overlaps(self.world.events()) == []


def test_the_rules_agree_with_a_model(direct, workspace, monkeypatch):
    clock = SimpleNamespace(now=1_000_000.0, time=lambda: clock.now, monotonic=time.monotonic)
    monkeypatch.setattr(local, "time", clock)
    workspace.db.rows("PRAGMA synchronous = OFF")
    run_state_machine_as_test(
        lambda: Leases(direct, workspace, clock),
        settings=settings(
            max_examples=80,
            stateful_step_count=40,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )


@pytest.mark.parametrize(
    ("steps", "problem"),
    [
        ("granted ann 1, released ann 1, granted bob 2, accepted cat 3 2, expired cat 3", None),
        ("granted ann 1, granted bob 2", "while ann held it"),
        ("granted ann 1, released bob 1, granted cat 2", "while ann held it"),
        ("granted ann 2, accepted bob 3 1", "while ann held it"),
        ("granted ann 2, broken ann 2, granted bob 2", "did not rise"),
    ],
)
def test_the_replay_finds_what_is_wrong(steps, problem):
    events = []
    for kind, owner, *fences in (step.split() for step in steps.split(", ")):
        data = {
            "resource": "a",
            "owner": owner,
            **dict(zip(("fence", "sender_fence"), map(int, fences), strict=False)),
        }
        events.append(Event(len(events), 0, "", None, f"lock.{kind}", None, None, "", data))
    assert [problem in found for found in overlaps(events)] == ([True] if problem else [])

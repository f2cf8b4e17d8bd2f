"""Tests the lease rules, with one suite for every store."""

import pytest

from epicgate.errors import Invalid
from epicgate.locks import granting, model
from epicgate.locks.model import LockRefused, OperationReused, Queued, utc_time
from epicgate.locks.overview import overlaps
from epicgate.locks.requests import Accept, Break, Offer, Recovered, Release, Renew, Withdraw
from support.project import wait_for

BRIEF = 0.001


@pytest.fixture(autouse=True)
def waiters_never_go_quiet(monkeypatch):
    monkeypatch.setattr(granting, "QUIET_AFTER", 600)


def refusal(reason, call, *arguments, **terms):
    with pytest.raises(LockRefused) as caught:
        call(*arguments, **terms)
    assert caught.value.reason == reason, caught.value.message
    return caught.value


def ask(world, owner, *resources):
    """Asks once, as a waiter does each time that it polls."""
    return world.acquire(owner, *resources, operation=f"{owner} waits", wait=BRIEF)


def waits(world, owner, *resources):
    return isinstance(ask(world, owner, *resources), Queued)


def test_several_resources_are_granted_all_or_nothing(world):
    [held] = world.acquire("ann", "b")
    said = refusal("held", world.acquire, "bob", "a", "b", "c").message
    assert all(part in said for part in ("ann", utc_time(held.acquired_at), utc_time(held.expires_at)))
    assert world.holders() == {"b": "ann"}
    refusal("not-held", world.release, "ann", "b", "z")
    world.release("ann", "b")
    granted = world.acquire("bob", "c", "a", "b", "a")
    assert [lease.resource for lease in granted] == ["a", "b", "c"]
    assert len({lease.fence for lease in granted}) == 1 and granted[0].fence > held.fence
    kinds = [event.kind.removeprefix("lock.") for event in world.events()]
    assert kinds == ["granted", "refused", "refused", "released", *["granted"] * 3]


def test_waiters_are_served_in_order_and_not_overtaken(world):
    world.acquire("ann", "a")
    assert waits(world, "bob", "a", "b") and waits(world, "cat", "a")
    assert "bob" in refusal("held", world.acquire, "dan", "b").message
    assert world.acquire("dan", "unrelated")
    assert [waiter.owner for waiter in world.overview().waiting] == ["bob", "cat"]
    world.release("ann", "a")
    assert waits(world, "cat", "a") and not waits(world, "bob", "a", "b")
    refusal("held", world.acquire, "cat", "a", operation="cat waits")  # its time is up
    assert world.overview().waiting == []


def test_a_silent_waiter_holds_nobody_up(world, monkeypatch):
    world.acquire("ann", "a")
    assert waits(world, "bob", "a")
    world.release("ann", "a")
    monkeypatch.setattr(granting, "QUIET_AFTER", BRIEF)
    wait_for(lambda: not world.overview().waiting)
    assert world.acquire("cat", "a")


def test_an_operation_id_gets_the_same_answer(world):
    first = world.acquire("ann", "a", "b", operation="op", ttl=60)
    assert world.acquire("ann", "b", "a", operation="op", ttl=60.0, wait=5) == first
    for owner, resources, ttl in (("bob", "ab", 60), ("ann", "a", 60), ("ann", "ab", 61)):
        with pytest.raises(OperationReused):
            world.acquire(owner, *resources, operation="op", ttl=ttl)
    release = Release(["a", "b"], "ann", "give back")
    released = world.send(release)
    assert "released" in refusal("ended", world.acquire, "ann", "a", "b", operation="op", ttl=60).message
    world.acquire("ann", "a", "b")
    assert world.send(release) == released
    assert world.holders() == {"a": "ann", "b": "ann"}


def test_an_expired_holder_is_refused_and_leaves_a_need_for_recovery(world):
    [old] = world.acquire("ann", "a", operation="op", ttl=BRIEF)
    wait_for(lambda: not world.holders())
    assert "expired" in refusal("expired", world.acquire, "ann", "a", operation="op", ttl=BRIEF).message
    assert "expired" in refusal("not-held", world.send, Renew(["a"], "ann")).message
    refusal("not-held", world.release, "ann", "a")
    assert "a needs recovery" in world.overview().notices[0]
    assert world.acquire("bob", "a")[0].recovery
    world.release("bob", "a")
    [new] = world.acquire("cat", "a")
    assert new.recovery and new.fence > old.fence, "only a confirmed recovery clears the need"
    world.send(Recovered(["a"], "cat"))
    world.release("cat", "a")
    assert world.overview().notices == [] and world.acquire("dan", "a")[0].recovery is None
    assert [event.data["needs_recovery"] for event in world.events() if event.kind == "lock.expired"] == [
        True
    ]


def test_only_the_holder_with_the_current_fence_renews_or_releases(world):
    [old] = world.acquire("ann", "a")
    world.release("ann", "a")
    [held] = world.acquire("ann", "a", ttl=60)
    refusal("not-holder", world.send, Renew(["a"], "bob"))
    refusal("not-holder", world.release, "bob", "a", fence=held.fence)
    refusal("stale-fence", world.send, Renew(["a"], "ann", old.fence))
    refusal("stale-fence", world.release, "ann", "a", fence=old.fence)
    [renewed] = world.send(Renew(["a"], "ann", held.fence, 600))
    assert renewed.expires_at >= held.expires_at + 540 and renewed.fence == held.fence
    assert world.send(Renew(["a"], "ann", ttl=BRIEF))[0].expires_at == renewed.expires_at


def test_a_handoff_moves_the_lease_in_one_step(world):
    context = {"step": 3, "note": "naïve '; --", "files": [None, 1.5]}
    [old, _] = world.acquire("ann", "a", "b")
    assert waits(world, "cat", "a")
    refusal("no-offer", world.send, Accept(["a"], "bob", "too early"))
    refusal("not-holder", world.send, Offer(["a"], "bob", "not mine", "cat"))
    world.send(Offer(["a"], "ann", "offer", "bob", context))
    refusal("no-offer", world.send, Accept(["a"], "cat", "not for me"))
    refusal("no-offer", world.send, Accept(["a", "b"], "bob", "too much"))
    assert world.send(Renew(["a"], "ann", old.fence))[0].offered_to == "bob"
    [new] = world.send(Accept(["a"], "bob", "accept"))
    assert (new.owner, new.context, new.offered_to) == ("bob", context, None) and new.fence > old.fence
    assert world.send(Accept(["a"], "bob", "accept")) == [new]
    refusal("not-holder", world.release, "ann", "a")
    assert waits(world, "cat", "a") and world.holders() == {"a": "bob", "b": "ann"}
    assert "lock.released" not in [event.kind for event in world.events()] and overlaps(world.events()) == []


def test_an_offer_ends_with_its_lease(world):
    world.acquire("ann", "a")
    world.send(Offer(["a"], "ann", "offer", "bob"))
    world.release("ann", "a", failed="disk full")
    assert "disk full" in world.acquire("ann", "a")[0].recovery
    refusal("no-offer", world.send, Accept(["a"], "bob", "late"))


def test_a_wait_that_would_close_a_cycle_is_refused(world):
    for owner, resource in (("ann", "a"), ("bob", "b"), ("cat", "c")):
        world.acquire(owner, resource)
    assert waits(world, "ann", "b") and waits(world, "bob", "c")
    error = refusal("deadlock", ask, world, "cat", "a", "free")
    assert [(step["owner"], step["holder"]) for step in error.fields["cycle"]] == [
        ("cat", "ann"),
        ("ann", "bob"),
        ("bob", "cat"),
    ]
    seen = world.overview()
    assert [waiter.owner for waiter in seen.waiting] == ["ann", "bob"] and len(seen.locks) == 3
    assert "cat waits for a, held by ann" in seen.notices[0]
    refusal("deadlock", world.acquire, "ann", "a", wait=BRIEF)


def test_nobody_queues_behind_a_waiter_that_waits_for_them(world):
    world.acquire("ann", "a")
    assert waits(world, "bob", "a", "b") and waits(world, "cat", "b", "c")
    assert not waits(world, "ann", "c")


def test_one_owners_commands_wait_for_each_other_unless_nested(world):
    world.acquire("ann", "a", operation="outer", attended=True)
    assert isinstance(world.acquire("ann", "a", wait=BRIEF, attended=True), Queued)
    refusal("deadlock", world.acquire, "ann", "a", wait=BRIEF, within=["outer"])


def test_a_break_is_recorded_with_its_reason(world):
    [held] = world.acquire("ann", "a")
    refusal("stale-fence", world.send, Break(["a"], "boss", "1", "stuck", held.fence + 1))
    world.send(Break(["a"], "boss", "2", "her machine is gone"))
    assert (
        world.holders() == {} and "boss took it from ann (her machine is gone)" in world.events()[-1].message
    )
    refusal("not-held", world.send, Break(["a"], "boss", "3", "again"))


def test_a_withdrawn_request_is_undone_wherever_it_had_got_to(world):
    world.acquire("ann", "a", operation="granted")
    assert waits(world, "bob", "a")
    world.send(Withdraw("cat", "granted"))
    world.send(Withdraw("cat", "bob waits"))
    assert world.holders() == {"a": "ann"} and waits(world, "bob", "a")
    for owner, operation in (("bob", "bob waits"), ("ann", "granted"), ("cat", "in transit")):
        world.send(Withdraw(owner, operation))
    refusal("ended", world.acquire, "cat", "a", operation="in transit")
    assert world.overview() == ([], [], [])


def test_limits_are_refused_at_once(world, monkeypatch):
    for resources, terms in (([""], {}), (["a\0"], {}), (["\udcff"], {}), (["a"], {"ttl": 0}), ([], {})):
        with pytest.raises(Invalid):
            world.acquire("ann", *resources, **terms)
    world.acquire("ann", "a")
    deep = []
    for _ in range(40):
        deep = [deep]
    for context in ("x" * 20_000, float("nan"), deep):
        with pytest.raises(Invalid):
            world.send(Offer(["a"], "ann", "offer", "bob", context))
    for limit in ("MOST_LEASES", "MOST_WAITERS_EACH"):
        monkeypatch.setattr(model, limit, 1)
    monkeypatch.setattr(model, "MOST_WAITERS", 2)
    refusal("full", world.acquire, "bob", "b")
    assert waits(world, "bob", "a")
    refusal("full", world.acquire, "bob", "a", wait=BRIEF)
    assert waits(world, "cat", "a")
    refusal("full", ask, world, "dan", "a")

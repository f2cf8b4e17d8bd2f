"""What starts next, and what the event log says of earlier attempts."""

import random

from epicgate.dispatch.attempts import Ending, histories
from epicgate.dispatch.schedule import Situation, next_moves
from epicgate.epic.waves.artifacts import DumpState, DumpStatus
from epicgate.epic.waves.resources import Sharing, Strategy
from epicgate.state.events import Event
from epicgate.state.records import DISPATCH_WORKER, Card, CardStatus


def same_path(ours, theirs):
    return bool(set(ours.owns) & set(theirs.owns))


def decide(*cards, jobs=9, **rest):
    moves = next_moves(Situation(cards, jobs, same_path, **rest))
    return [card.id for card in moves.start], moves.dump, moves.waiting


def held(name, worker=DISPATCH_WORKER, **fields):
    return Card(name, status=CardStatus.ACTIVE, worker=worker, **fields)


def test_a_card_waits_only_for_its_own_predecessors():
    cards = (
        held("slow"),
        Card("a", status=CardStatus.DONE),
        Card("b", after=("a",)),
        Card("c", after=("slow",)),
    )
    assert decide(*cards, working={"slow"}) == (["b"], [], {"c": "it comes after slow"})


def test_a_closed_card_holds_its_place_until_its_worker_has_gone():
    closed = Card("a", status=CardStatus.DONE, owns=("x",))
    assert decide(closed, Card("b", after=("a",)), Card("c", owns=("x",)), working={"a"})[0] == []


def test_a_card_that_is_given_up_keeps_its_paths_but_no_slot():
    cards = held("a", owns=("x",)), Card("b", owns=("x",)), Card("c"), Card("d"), held("e", worker="ann")
    assert decide(*cards, jobs=1, excluded={"a": "given up"}) == (
        ["c"],
        [],
        {
            "a": "given up",
            "b": "its paths overlap those of a",
            "d": "it waits for its turn",
            "e": "ann holds it",
        },
    )


def test_a_dump_waits_for_whoever_would_spoil_it_and_they_for_it():
    def shared(state):
        return {"tool": Sharing("tool", Strategy.PRE_DUMP, "", ("r1", "r2"), (), DumpStatus(state))}

    readers = Card("r1", needs=("tool",)), Card("r2", needs=("tool",))
    rest = {"resources": shared(DumpState.ABSENT), "edits_inputs": lambda card, _: card.id == "editor"}
    assert decide(held("editor"), *readers, working={"editor"}, **rest)[:2] == ([], [])
    assert decide(*readers, Card("editor"), Card("other"), **rest)[:2] == (["other"], ["tool"])
    assert decide(*readers, failed_dumps={"tool": "broke"}, **rest) == (
        [],
        [],
        {"r1": "broke", "r2": "broke"},
    )
    assert decide(*readers, resources=shared(DumpState.FRESH))[:2] == (["r1", "r2"], [])


def test_random_epics_finish_with_no_rule_broken_and_no_slot_wasted():
    for seed in range(150):
        chance, cards, working = random.Random(seed), {}, set()
        jobs = chance.randint(1, 5)
        for name in "abcdefghijkl":
            after = tuple(other for other in cards if chance.random() < 0.15)
            needs = ("tool",) * (chance.random() < 0.2)
            cards[name] = Card(name, owns=(chance.choice("stuvwxyz"),), after=after, needs=needs)
        users = tuple(name for name, card in cards.items() if card.needs)
        resources = {"tool": Sharing("tool", Strategy.SERIAL, "", users, ())}
        while left := [card for card in cards.values() if card.status != CardStatus.DONE]:
            for name in decide(*cards.values(), jobs=jobs, working=working, resources=resources)[0]:
                cards[name] = cards[name]._replace(status=CardStatus.ACTIVE, worker=DISPATCH_WORKER)
                working.add(name)
            for card in left:
                others = [cards[name] for name in working - {card.id}]
                free = all(cards[name].status == CardStatus.DONE for name in card.after) and not any(
                    same_path(card, other) or (card.needs and other.needs) for other in others
                )
                assert free if card.id in working else not free or len(working) == jobs, seed
            assert 0 < len(working) <= jobs, seed
            working.remove(name := chance.choice(sorted(working)))
            cards[name] = cards[name]._replace(status=CardStatus.DONE)


def replay(*steps):
    def event(number, step):
        kind = "dispatch.ending" if isinstance(step, Ending) else f"dispatch.{step}"
        return Event(number, 0, "", 1, kind, "a", None, step, {"ending": step, "output": [], "log": None})

    return histories(event(number, step) for number, step in enumerate(steps, 1))["a"]


def test_an_interrupt_uses_no_attempt_and_a_dispatch_that_ended_forgives_all():
    steps = "attempt", Ending.DIED, "attempt", "attempt"
    assert [report.ending for report in replay(*steps).reports] == [Ending.DIED, Ending.INTERRUPTED]
    assert not replay(*steps).is_spent(2) and replay(*steps).started == 2
    assert not replay(Ending.SENT_BACK).is_spent(1)  # it had closed before any dispatch
    assert replay(*steps, Ending.CLOSED, Ending.SENT_BACK).is_spent(2)
    afresh = replay(*steps, Ending.TIMEOUT, "end")
    assert (afresh.started, afresh.reports[-1].ending) == (0, Ending.TIMEOUT)

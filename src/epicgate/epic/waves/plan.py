"""Plans the open cards into waves. The cards of one wave can all run at once."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from epicgate.config.globs import Globs, escape
from epicgate.epic.waves.overlaps import IsFolder, overlapping
from epicgate.epic.waves.resources import Sharing, needed, sharing
from epicgate.epic.waves.schedule import Jobs, SchedulingProblem, members, schedule
from epicgate.errors import Invalid, did_you_mean
from epicgate.state.records import HOLDING, OPEN, Board, Card, CardStatus
from epicgate.state.workspace import Workspace

DUMP = "dump:"

Waves = list[list[str]]


class WavePlan(NamedTuple):
    """Lists the waves in order, with their cards and the way that each resource is shared."""

    waves: Waves  # card ids; a pre-dump is dump:RESOURCE
    cards: dict[str, Card]
    resources: list[Sharing]
    warnings: list[str]


class Cycle(Exception):
    """Reports cards that wait for each other in a circle."""

    def __init__(self, ids: list[str]) -> None:
        self.ids = ids


class _PlannedDump(NamedTuple):
    name: str
    fresh: bool
    readers: Jobs  # those yet to start
    invalidators: Jobs  # the dump is stale after any of these


def plan(workspace: Workspace, board: Board) -> WavePlan:
    """Plans the board's open cards into waves, or raises Invalid if their order has a cycle."""
    every = board.cards()
    cards = [card for card in every if card.status in OPEN]
    names = dict.fromkeys(name for card in cards for name in needed(card))
    resources = [sharing(workspace, name, every) for name in names]
    inputs = {
        name: watched_patterns(workspace, each.inputs)
        for name, each in workspace.config.resources.items()
        if each.inputs
    }
    try:
        waves = arrange(cards, resources, inputs, lambda path: os.path.isdir(workspace.repo.absolute(path)))
    except Cycle as cycle:
        raise Invalid(
            f"These cards wait for each other in a cycle: {' -> '.join([*cycle.ids, cycle.ids[0]])}.",
            f"Change the order of one: {workspace.line('card.amend', cycle.ids[0], '--after', 'ID')}",
            fields={"cycle": cycle.ids},
        ) from cycle
    statuses = {card.id: card.status for card in every}
    warnings = [
        f"{card.id} cannot be claimed: it comes after {other} ({statuses.get(other, 'no such card')})."
        for card in cards
        for other in card.after
        if card.status == CardStatus.TODO and statuses.get(other, CardStatus.DROPPED) == CardStatus.DROPPED
    ]
    declared = workspace.config.resources
    warnings += [
        f"[resources] has no {name}, so it is planned as a tool of its own.{nearest}"
        for name in names
        if name not in declared and (nearest := did_you_mean(name, declared))
    ]
    return WavePlan(waves, {card.id: card for card in cards}, resources, warnings)


def watched_patterns(workspace: Workspace, inputs: Globs) -> list[str]:
    """Returns a resource's input patterns, with an exclusion that marks each plain file as no folder.

    Otherwise `bin/app` could be a folder, which `**/*.md` would overlap.
    """
    files = [path for path in inputs.literals() if os.path.isfile(workspace.repo.absolute(path))]
    return [*inputs.patterns, *(f"!{escape(path)}/" for path in files)]


def arrange(
    cards: Sequence[Card],
    resources: Sequence[Sharing],
    inputs: Mapping[str, Sequence[str]],
    is_folder: IsFolder,
) -> Waves:
    """Arranges the cards and pre-dumps into waves. `inputs` has each resource's patterns, if any."""
    number = {card.id: job for job, card in enumerate(cards)}

    def jobs(ids: Iterable[str]) -> Jobs:
        return sum({1 << number[each] for each in ids if each in number})

    after = [jobs(card.after) for card in cards]
    everything, running = jobs(number), jobs(card.id for card in cards if card.status in HOLDING)
    watched = [inputs.get(shared.name, ()) if shared.dump_readers else () for shared in resources]
    overlaps = overlapping([*(card.folded_globs.patterns for card in cards), *watched], is_folder)
    clashes = [others & everything for others in overlaps[: len(cards)]]
    dumps = []
    for shared, editors in zip(resources, overlaps[len(cards) :], strict=True):
        users, readers = jobs(shared.readers + shared.writers), jobs(shared.dump_readers)
        for job in members(users):
            clashes[job] |= users & ~(readers if readers >> job & 1 else 1 << job)
        if readers & ~running:
            editors = editors if shared.name in inputs else ~readers
            invalidators = editors & everything | jobs(shared.writers)
            dumps.append(_PlannedDump(shared.name, shared.dump_is_fresh, readers & ~running, invalidators))
    if cycle := SchedulingProblem(clashes, after).cycle():
        raise Cycle([cards[job].id for job in cycle])
    _put_running_first(running, clashes, after)
    return [
        [DUMP + wave] if isinstance(wave, str) else [cards[job].id for job in members(wave)]
        for wave in _shortest(clashes, after, dumps)
    ]


def _put_running_first(running: Jobs, clashes: Sequence[Jobs], after: list[Jobs]) -> None:
    """Extends `after`, so that cards that are already running come before those that clash with them."""
    first = 0
    for job in [job for job in members(running) if not after[job]]:
        first |= 1 << job
        for other in members(clashes[job] & ~first):
            after[other] |= 1 << job


def _shortest(
    clashes: Sequence[Jobs], after: Sequence[Jobs], dumps: Sequence[_PlannedDump]
) -> list[Jobs | str]:
    """Returns the shortest schedule that it finds, where each dump costs a wave.

    If a dump would run twice, it also tries keeping all its readers before, or after, what makes it stale.
    """
    best = _with_dumps(schedule(SchedulingProblem(clashes, after)), dumps)
    if all(best.count(dump.name) <= (not dump.fresh) for dump in dumps):
        return best
    for readers_first in (False, True):
        stricter = list(after)
        for dump in dumps:
            sides = (dump.readers, dump.invalidators & ~dump.readers)
            earlier, later = sides if readers_first else sides[::-1]
            for job in members(later):
                stricter[job] |= earlier
        if not (problem := SchedulingProblem(clashes, stricter)).cycle():
            best = min(best, _with_dumps(schedule(problem), dumps), key=len)
    return best


def _with_dumps(waves: Sequence[Jobs], dumps: Sequence[_PlannedDump]) -> list[Jobs | str]:
    """Inserts a dump before each wave that reads one that is not fresh by then."""
    steps: list[Jobs | str] = []
    fresh = {dump.name for dump in dumps if dump.fresh}
    for wave in waves:
        due = [dump.name for dump in dumps if wave & dump.readers and dump.name not in fresh]
        steps += [*due, wave]
        fresh = {*fresh, *due} - {dump.name for dump in dumps if wave & dump.invalidators}
    return steps

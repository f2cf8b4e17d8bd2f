"""Finds the first card, in the order that they finished, with which a check fails."""

from bisect import bisect_left
from typing import NamedTuple

from epicgate.checks.outcomes import Blame, Purpose, Verdict
from epicgate.checks.runner import Runner
from epicgate.epic.access import require_board
from epicgate.epic.records import CardStatus
from epicgate.epic.work import work_of
from epicgate.errors import Invalid
from epicgate.gate.change import choose_bases, touched_since
from epicgate.gate.experiments import Experiments, Undecided
from epicgate.gate.narrow.blame import Group, combined, frozen, group_changes
from epicgate.gate.selection import boundary_jobs, known_checks, select
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content, content_at


class BisectResult(NamedTuple):
    check: str
    blame: Blame
    files: list[str]  # the breaking change
    log: str | None


def blame_check(workspace: Workspace, name: str) -> BisectResult:
    config = workspace.require_config()
    known_checks(config, [name])
    board = require_board(workspace)
    runner = Runner(workspace, Purpose.BLAME)
    scan = runner.view.scan()
    touched = sorted(touched_since(workspace, choose_bases(workspace, None, board.epic, None), scan))
    jobs = boundary_jobs(workspace, name, touched, select(config, touched), scan)
    if not jobs:
        raise Invalid(
            f"The epic touched no file that {name} runs on.", f"See: {workspace.line('boundary', '--plan')}"
        )
    result = BisectResult(
        name, Blame(Verdict.UNKNOWN, reason="it passes in a private copy of the tree as it is now"), [], None
    )
    with frozen(workspace, scan.content) as live:
        start = content_at(workspace.repo, board.epic.snapshot)
        done = sorted(board.cards(CardStatus.DONE), key=lambda card: card.closed)
        groups = [group for card in done if (group := Group(card, work_of(workspace, card))).changes]
        groups += group_changes(board, combined(start, groups), live, skip={})
        for job in jobs:
            experiments = Experiments(runner, job)
            try:
                if experiments.fails(live, "everything"):
                    result = _bisect(name, experiments, start, groups)
                    break
            except Undecided as why:
                result = BisectResult(name, Blame(Verdict.UNKNOWN, reason=str(why)), [], None)
    workspace.events.record("blame", f"{name}: {result.blame.reason}", check=name, blame=result.blame)
    return result


def _bisect(name: str, experiments: Experiments, start: Content, groups: list[Group]) -> BisectResult:
    def label(count: int) -> str:
        return f"up to {groups[count - 1]}" if count else "the epic's start"

    def fails_with_first(count: int) -> bool:
        return experiments.fails(combined(start, groups[:count]), label(count))

    if fails_with_first(0):
        blame = Blame(Verdict.BASELINE, reason="it already fails on the tree that the epic started from")
        return BisectResult(name, blame, [], experiments.log_of(start))
    count = bisect_left(range(len(groups)), True, lo=1, key=fails_with_first)
    first = groups[count - 1]
    cards = (first.card.id,) if first.card else ()
    if experiments.fails(combined(start, [first]), f"{first} alone"):
        blame = Blame(Verdict.YOURS, cards, f"it first fails with {first}")
    else:
        blame = Blame(
            Verdict.INTERACTION, cards, f"it first fails with {first}, which passes without the earlier cards"
        )
    return BisectResult(name, blame, list(first.changes), experiments.log_of(combined(start, groups[:count])))

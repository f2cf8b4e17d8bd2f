"""Finds out by experiment whose failure it is. Where an error is printed says nothing of that."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from epicgate.checks.jobs import Job
from epicgate.checks.outcomes import Blame, Outcome, Status, Verdict
from epicgate.checks.runner import Runner
from epicgate.epic.access import open_board
from epicgate.epic.ownership import escalate_line
from epicgate.epic.records import HOLDING, Board, Card, CardStatus
from epicgate.epic.work import done_work
from epicgate.errors import some
from epicgate.gate.experiments import Experiments, Undecided
from epicgate.state.workspace import Workspace
from epicgate.tree import snapshots
from epicgate.tree.changes import changed_from
from epicgate.tree.content import Changes, Content, content_at, differing, overlay


class Group(NamedTuple):
    """These are one card's changes, or with no card, those that nobody owns."""

    card: Card | None
    changes: Changes

    def __str__(self) -> str:
        return f"card {self.card.id}" if self.card else f"unowned changes ({some(self.changes, 3)})"


def blame_failure(
    runner: Runner, job: Job, failure: Outcome, card: Card | None, changed: list[str]
) -> Outcome:
    """Returns the failure with its verdict, or as it was if the tree holds nobody else's changes."""
    workspace = runner.workspace
    board = open_board(workspace)
    with frozen(workspace, runner.view.scan().content) as live:
        start, base = _baseline(workspace, board, live)
        # All of a card's files are its worker's, even if only some were asked about.
        held = card.globs.select(differing(base, live)) if card and card.working else []
        mine = {path: live.get(path) for path in (*changed, *held)}
        others = group_changes(board, base, live, skip=mine, besides=card)
        if not others and all(path in mine for path in differing(start, base)):
            return failure
        experiments, yours = Experiments(runner, job), Group(card, mine)
        try:
            blame = _judge(workspace, experiments, base, yours, others)
        except Undecided as why:
            blame = Blame(Verdict.UNKNOWN, reason=str(why))
    return failure._replace(
        status=Status.PASSED_ALONE if blame.verdict == Verdict.SIBLING else Status.FAILED,
        blame=blame,
        # The shared tree's output may show only a sibling's error, which hides this worker's.
        log=experiments.log_of(combined(base, [yours])) if blame.verdict == Verdict.YOURS else failure.log,
    )


def _judge(
    workspace: Workspace, experiments: Experiments, base: Content, mine: Group, others: list[Group]
) -> Blame:
    def fails(groups: list[Group], label: str) -> bool:
        return experiments.fails(combined(base, groups), label)

    if fails([mine], "yours alone"):
        if fails([], "before your change"):
            return Blame(
                Verdict.BASELINE,
                reason="it also fails without your change, so it was broken before you began",
            )
        return Blame(Verdict.YOURS, _ids([mine]), "it passes without your change, and fails with yours alone")

    suspects = _culprits(
        others, lambda groups: fails([mine, *groups], f"yours with {some(map(str, groups), 2)}")
    )
    if not suspects:
        return Blame(
            Verdict.UNKNOWN,
            reason="it passes in a private copy of the whole tree: it is flaky, or reads ignored files",
        )
    for groups in suspects:
        if not fails(groups, f"{some(map(str, groups), 2)} alone"):
            other = next((group for group in groups if group.card), None)
            line = None
            if mine.card and other and other.card:
                line = escalate_line(
                    workspace, mine.card, other.card, [*mine.changes][:10] + [*other.changes][:10]
                )
            reason = f"your change and {some(map(str, groups))} each pass alone, and fail together"
            return Blame(Verdict.INTERACTION, _ids(groups), reason, line)
    broken = [group for groups in suspects for group in groups]
    return Blame(
        Verdict.SIBLING,
        _ids(broken),
        f"your change passes alone; the failure comes from {some(map(str, broken))}",
    )


def _culprits(groups: list[Group], fails: Callable[[list[Group]], bool]) -> list[list[Group]]:
    """Finds, by halving, each group that is enough for the failure, or the groups that it takes together."""
    if not groups or not fails(groups):
        return []
    half = len(groups) // 2
    return (half and _culprits(groups[:half], fails) + _culprits(groups[half:], fails)) or [groups]


def _baseline(workspace: Workspace, board: Board | None, live: Content) -> tuple[Content, Content]:
    """Returns the content where the work began, and the same with the done cards' work."""
    if board and board.size():
        start = content_at(workspace.repo, board.epic.snapshot)
        return start, overlay(start, done_work(workspace, board.cards(CardStatus.DONE)))
    head = workspace.committed()
    # The live entries where nothing changed, since they have the checkout's line endings.
    start = overlay(live, {path: head.get(path) for path in changed_from(workspace.scanner, live, head)})
    return start, start


def group_changes(
    board: Board | None, base: Content, live: Content, skip: Changes, besides: Card | None = None
) -> list[Group]:
    """Groups all else that differs from `base` by the card that holds it."""
    left = {path: live.get(path) for path in differing(base, live) if path not in skip}
    groups = []
    for card in (*board.cards(*HOLDING), *board.cards(CardStatus.DROPPED)) if board else ():
        if card.began and not (besides and card.id == besides.id) and (paths := card.globs.select(left)):
            groups.append(Group(card, {path: left.pop(path) for path in paths}))
    return [*groups, Group(None, left)] if left else groups


def combined(base: Content, groups: list[Group]) -> Content:
    """Applies the groups to `base`. A file may have become a folder, with each half in its own group."""
    changes = {path: entry for group in groups for path, entry in group.changes.items()}
    files = {path for path, entry in changes.items() if entry}
    folders = {folder for path in files for folder in _folders_of(path)}
    clear = {p: entry for p, entry in base.items() if p not in folders and files.isdisjoint(_folders_of(p))}
    return overlay(clear, changes)


def _folders_of(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


@contextmanager
def frozen(workspace: Workspace, content: Content) -> Iterator[Content]:
    """Yields the tree's content with its blobs saved in git, so that siblings may go on editing."""
    saved = snapshots.take(workspace.repo, content, "blame", "The tree while a failure was judged")
    try:
        yield saved.content
    finally:
        snapshots.release(workspace.repo, [saved.ref])


def _ids(groups: list[Group]) -> tuple[str, ...]:
    return tuple(group.card.id for group in groups if group.card)

"""Looks for silenced tests in a card's work, or in the whole epic's."""

from collections.abc import Callable, Collection, Iterable, Iterator

from epicgate.checks.jobs import Job
from epicgate.checks.outcomes import Outcome, Purpose
from epicgate.checks.runner import Runner
from epicgate.epic.losses import PUT_BACK
from epicgate.epic.work import history_of
from epicgate.errors import Incomplete
from epicgate.gate.blame.faults import FaultStore
from epicgate.gate.judge.comparison import Comparison
from epicgate.gate.judge.consent import Consent, stuck_line
from epicgate.gate.judge.records import Objection, Review
from epicgate.gate.judge.start import before_card, beside_only, starting_content, unowned_to_review
from epicgate.gate.judge.versions import Versions
from epicgate.gate.selection import jobs_for, select
from epicgate.history import snapshots
from epicgate.state.records import Board, Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content, differing, only, overlay
from epicgate.wording import some

_MOST_SHOWN = 10


def review_epic(
    runner: Runner,
    board: Board,
    now: Content,
    passed: Iterable[tuple[Job, Outcome]],
    accept_because: str | None,
) -> Review:
    """Compares the tree, on which these jobs have passed, with what the epic began with."""
    workspace = runner.workspace
    versions = _versions(workspace, starting_content(workspace, board), now)
    review = _review(runner, board, versions, passed, accept_because)
    return review._replace(unowned=unowned_to_review(history_of(workspace, now)) if board.size() else ())


def require_nothing_silenced(
    workspace: Workspace, board: Board, card: Card, deferred: Collection[str], accept_because: str | None
) -> None:
    """Raises Incomplete if the card's work passes only because a test or a setting was changed.

    Siblings' edits stand on both sides of the comparison, and edits that nobody owns count as this card's.
    Since either may break the check and so hide a test, a check that fails is also judged without them.
    """
    config, history = workspace.config, history_of(workspace)
    own, now = history.files_of(card.id), history.present
    versions = _versions(workspace, before_card(history, card), now)

    def without_others() -> Iterator[Versions]:
        """Yields the card's work beside the done cards', and then beside all that blame has not named."""
        named = {key.rpartition(":")[0] for fault in FaultStore(workspace).open() for key in fault.members}
        done, every = ({each.id for each in cards} for cards in (board.cards(CardStatus.DONE), board.cards()))
        for others in (done, every - named):
            if (trees := beside_only(history, card, others)) != (versions.start, versions.now):
                yield _versions(workspace, *trees)

    jobs = [
        (job, None)
        for name, files in select(config, own).files.items()
        if name not in deferred and config.isolates(name)
        for job in jobs_for(name, config.checks[name], files, now)
    ]
    review = _review(
        Runner(workspace, Purpose.NARROW, card.id),
        board,
        versions,
        jobs,
        accept_because,
        card.id,
        without_others,
    )
    if review.unaccepted:
        named = {path for job, _ in jobs for paths in versions.demands_of(job, False) for path in paths}
        files = {path: now.get(path) for path in sorted(named.difference(versions.mixed_files))}
        workspace.events.record(PUT_BACK, some(files), card.id, files=files)
        accept = workspace.line("card.done", card.id, "--accept-rules", "--reason", "TEXT")
        raise Incomplete(
            "\n".join([f"Card {card.id} passes only because its checks were weakened:", *_lines(review)]),
            f"Put that back, and mend the code. If you cannot: {stuck_line(workspace, card.id)}\n"
            f"  If it is meant, the coordinator runs: {accept}",
            card=card.id,
            fields={"silenced": review.silenced},
        )


def _lines(review: Review) -> list[str]:
    lines: list[str] = []
    for each in review.unaccepted:
        said = each.message.split("\n")[:6] if len(lines) < 5 * _MOST_SHOWN else []
        lines += [f"  {each}", *(f"    | {line}" for line in said if line)]
    return lines


def _versions(workspace: Workspace, start: Content, now: Content) -> Versions:
    """Saves the changed files first, since a sibling may edit them while the checks run."""
    changed = only(now, differing(start, now))
    saved = snapshots.keep(workspace.repo, changed)
    return Versions(workspace, start, overlay(now, {path: saved.get(path) for path in changed}))


def _review(
    runner: Runner,
    board: Board,
    versions: Versions,
    jobs: Iterable[tuple[Job, Outcome | None]],
    accept_because: str | None,
    card: str | None = None,
    without_others: Callable[[], Iterable[Versions]] = tuple,
) -> Review:
    silenced = [
        Objection.of("", path, "a new comment turns a tool off for the whole file", line)
        for path, line in versions.new_suppressions().items()
    ]
    listed = []
    for job, outcome in jobs if versions.changed else ():
        comparison = Comparison(runner, job, versions, outcome)
        comparison.judge()
        for fewer in without_others() if comparison.met_a_failure() else ():
            (other := Comparison(runner, job, fewer, None)).judge()
            if not other.fails_anew():  # else the card needs a sibling that this leaves out
                comparison.correct_by(other)
                break
        silenced += comparison.silenced
        listed += comparison.listed
    consent = Consent(runner.workspace, board, card=card)
    if new := {each.digest: str(each) for each in silenced if each.digest not in consent.given}:
        consent.ask(new, accept_because)
    return Review([each._replace(accepted=consent.given.get(each.digest)) for each in silenced], listed)

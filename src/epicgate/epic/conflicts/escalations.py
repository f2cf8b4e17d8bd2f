"""Opens an escalation, but only with all four facts: cards, files, decisions and versions."""

import os
from textwrap import shorten
from typing import NamedTuple

from epicgate.epic.conflicts.quotes import Decision, decision_of
from epicgate.epic.conflicts.versions import CardVersion, VersionFinder
from epicgate.epic.ownership import overlap
from epicgate.errors import Invalid, Refused, did_you_mean
from epicgate.history import snapshots
from epicgate.state.records import Board, Card, CardStatus, Escalation, EscalationStatus
from epicgate.state.workspace import Workspace
from epicgate.system.secrets import masker
from epicgate.tree.content import content_at, only
from epicgate.wording import some

_LONGEST_LINE = 160


class Side(NamedTuple):
    """Holds what the user gave for one of the two cards in a conflict."""

    card: str
    quote: str | None
    version: str | None  # a revision or a file


class Party(NamedTuple):
    """Names a card in a conflict, with the status that it had."""

    id: str
    status: CardStatus  # before it was blocked


class EscalationFacts(NamedTuple):
    """Holds all that the coordinator needs to rule on a conflict."""

    id: str
    cards: list[Party]
    files: list[str]
    decisions: list[Decision]
    versions: list[CardVersion]
    working_copy: str  # a snapshot of the contested files as they are on disk


def escalate(
    workspace: Workspace, board: Board, ours: Side, theirs: Side, paths: list[str]
) -> EscalationFacts:
    """Gathers a conflict's facts, pins each version, and blocks both cards. It changes no file."""
    if ours.card == theirs.card:
        raise Invalid("A conflict takes two cards.", "Give --against the other card.")
    cards = [board.card(ours.card), board.card(theirs.card)]
    if dropped := [card.id for card in cards if card.status == CardStatus.DROPPED]:
        raise Invalid(
            f"Card {some(dropped)} was dropped, so it contests nothing.", f"See: {workspace.line('status')}"
        )
    _refuse_second(workspace, board, cards)
    decisions = [
        decision_of(workspace, cards[0], ours.quote, "--quote"),
        decision_of(workspace, cards[1], theirs.quote, "--against-quote"),
    ]
    lines = tuple(shorten(masker()(each.quote), _LONGEST_LINE, placeholder=" ...") for each in decisions)
    scanner, present = workspace.scanner, workspace.scanner.scan().content
    known = {*present, *content_at(workspace.repo, board.epic.snapshot)}
    files = _named(workspace, cards, paths, known) if paths else _owned_by_both(workspace, cards, known)
    on_disk = scanner.entries(scanner.stamps(files)) | only(present, files)
    working_copy = snapshots.take(
        workspace.repo, on_disk, board.epic.refs("pins"), "Contested working copy"
    ).commit

    finder, versions = VersionFinder(workspace, board, working_copy), []
    for card, side, flag in ((cards[0], ours, "--ours"), (cards[1], theirs, "--theirs")):
        versions += (
            finder.given(card, files, flag, side.version)
            if side.version
            else [finder.of(card, p) for p in files]
        )
    for commit in {version.commit for version in versions if version.commit} - {working_copy}:
        snapshots.pin(workspace.repo, commit, board.epic.refs("pins"))

    with workspace.db.transaction():
        cards = [board.card(card.id) for card in cards]
        _refuse_second(workspace, board, cards)
        name = f"E{len(board.escalations()) + 1}"
        board.save_escalation(
            Escalation(name, EscalationStatus.OPEN, (ours.card, theirs.card), tuple(files), decisions=lines)
        )
        for card in cards:
            board.save(
                card._replace(status=CardStatus.BLOCKED, blocked_from=card.blocked_from or card.status)
            )
        facts = EscalationFacts(
            name, [Party(card.id, card.status) for card in cards], files, decisions, versions, working_copy
        )
        message = f"{name}: {ours.card} against {theirs.card}, over {some(files)}"
        workspace.events.record("escalation.open", message, ours.card, **facts._asdict())
    return facts


def _refuse_second(workspace: Workspace, board: Board, cards: list[Card]) -> None:
    for escalation in board.escalations(unsettled=True):
        if (
            set(escalation.cards) == {card.id for card in cards}
            and escalation.status == EscalationStatus.OPEN
        ):
            raise Refused(
                f"Escalation {escalation.id} is already open between these cards.{escalation.decision_lines}",
                f"Wait for the ruling. Its facts are in: {workspace.line('report')}",
                card=cards[0].id,
            )


def _owned_by_both(workspace: Workspace, cards: list[Card], known: set[str]) -> list[str]:
    """Returns the files that both cards own, including those that do not exist yet."""
    ours, theirs = cards
    literal_files = [*ours.globs.literals(), *theirs.globs.literals()]
    literal_files = [
        path
        for path in literal_files
        if "." in os.path.basename(path) and not os.path.isdir(workspace.repo.absolute(path))
    ]
    if files := sorted(ours.globs.select(theirs.globs.select({*known, *literal_files}))):
        return files
    if path := overlap(workspace, ours, theirs):
        return [path]
    raise Invalid(
        f"Cards {ours.id} and {theirs.id} own no file in common, so the contested files are not known.",
        "Name them with --path.",
    )


def _named(workspace: Workspace, cards: list[Card], paths: list[str], known: set[str]) -> list[str]:
    """Returns the files at or below the paths given with --path."""
    files: set[str] = set()
    for path in paths:
        below = [] if path in known else [each for each in known if not path or each.startswith(f"{path}/")]
        exists = path in known or os.path.isfile(workspace.repo.absolute(path))
        if not (below or exists or any(card.globs.matches(path) for card in cards)):
            raise Invalid(
                f"{path} does not exist, and neither card owns it.{did_you_mean(path, sorted(known)[:5000])}",
                "Give paths relative to the folder that you are in.",
            )
        files.update(below or [path])
    return sorted(files)

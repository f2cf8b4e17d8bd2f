"""Says what the epic began with, and which of its changes no card made."""

from epicgate.epic.work import history_of
from epicgate.gate.blame.survey import Group, combined
from epicgate.history.log import Kind, Version
from epicgate.history.work import History
from epicgate.state.records import Board, Card
from epicgate.state.workspace import Workspace
from epicgate.tree.changes import changed_from
from epicgate.tree.content import Content, content_at, differing, only, overlay


def starting_content(workspace: Workspace, board: Board) -> Content:
    """Returns what the epic's work is compared with: its start, and all that was pulled since."""
    start = content_at(workspace.repo, board.epic.snapshot)
    if workspace.repo.head() == board.epic.base:
        return start
    history = history_of(workspace)
    history.pulled()  # this logs the newest pulls
    pulled = (p for p in history.versions(history.log.paths()) if any(map(_is_pull, history.changes(p))))
    return overlay(
        start, {path: history.less(path, lambda each: not _is_pull(each)).entry for path in pulled}
    )


def before_card(history: History, card: Card) -> Content:
    """Returns the tree without this card's lines, and without those that no card wrote."""

    def is_unwanted(version: Version) -> bool:
        return card.id in version.cards or not (version.cards or _is_pull(version))

    paths = {*history.files_of(card.id), *unowned_changes(history)}
    return overlay(history.present, {path: history.less(path, is_unwanted).entry for path in paths})


def beside_only(history: History, card: Card, others: set[str]) -> tuple[Content, Content]:
    """Returns the tree with only what was pulled and these others' lines, and then with this card's too."""
    changed = history.versions(differing(history.start, history.present))

    def with_lines_of(cards: set[str]) -> Content:
        def is_unwanted(version: Version) -> bool:
            return cards.isdisjoint(version.cards) and not _is_pull(version)

        files = {path: history.less(path, is_unwanted).entry for path in changed}
        return combined(history.present, [Group(None, files)])

    return with_lines_of(others - {card.id}), with_lines_of(others | {card.id})


def unowned_changes(history: History) -> list[str]:
    """Returns the files that have changed in the epic through no card, no check and no pull."""
    written = history.workspace.config.written
    return [path for path in history.unclaimed() if not written.matches(path)]


def unowned_to_review(history: History) -> list[str]:
    """Returns the unowned changes, less the drafts from before the epic that are as committed again."""
    paths, base = unowned_changes(history), history.committed_in(history.board.origin.base)
    return changed_from(history.workspace.scanner, only(history.present, paths), only(base, paths))


def _is_pull(version: Version) -> bool:
    return version.kind == Kind.PULL

"""This module writes the journal's side of a card's life: its claim, each snapshot, and its end."""

from epicgate.epic.records import Board, Card
from epicgate.state.journal import How, Journal, Version
from epicgate.state.workspace import Workspace
from epicgate.tree.content import SUBMODULE, Content, content_at, differing, only

_OLDER = """
    SELECT id FROM cards WHERE epic = ? AND json_extract(fields, '$.began') IS NOT NULL
    AND json_extract(fields, '$.journaled') IS NOT 1 ORDER BY json_extract(fields, '$.claimed')
"""


def journal_of(workspace: Workspace, board: Board) -> Journal:
    return Journal(workspace.repo, workspace.db, board.epic.id)


def note_claim(workspace: Workspace, board: Board, card: Card, before: Card | None = None) -> None:
    """Notes the files that have a history as the card takes them, but for those that it held `before`."""
    journal = journal_of(workspace, board)
    taken = [
        path for path in card.globs.select(journal.paths()) if not (before and before.globs.matches(path))
    ]
    journal.note(taken, How.CLAIMED, card.id)


def note_snapshot(workspace: Workspace, board: Board, card_id: str, last: Content, saved: Content) -> None:
    """Notes the files in which a working card's new snapshot differs from its `last`, or from the journal."""
    if not (card := board.card(card_id)).working:
        return
    journal, changed = journal_of(workspace, board), _files(last, saved)
    noted = journal.histories({*changed, *card.globs.select(journal.paths(card.id))})
    known = [path for path, history in noted.items() if history[-1].entry != saved.get(path)]
    if new := [path for path in changed if path not in noted]:
        began = content_at(workspace.repo, card.began)
        new = [path for path in new if began.get(path) != saved.get(path)]
        with workspace.db.transaction():
            for path in set(new).difference(journal.histories(new)):
                journal.add(path, Version(began.get(path), How.CLAIMED, card.id))
    committed = workspace.committed() if new or known else {}
    journal.note(new, How.SAVED, card.id, saved, committed)
    journal.note(known, How.FOUND, card.id, saved, committed)


def note_release(workspace: Workspace, board: Board, card: Card) -> None:
    """Notes that what happens to the card's files from now on is not its worker's doing."""
    journal = journal_of(workspace, board)
    journal.mark(card.globs.select(journal.paths(card.id)), How.RELEASED, card.id)


def note_older_cards(workspace: Workspace, board: Board) -> None:
    """Writes the journal of cards that an earlier release claimed, from their first and last snapshots."""
    journal = journal_of(workspace, board)
    for row in workspace.db.rows(_OLDER, board.epic.id):
        card = board.card(row["id"])
        began = content_at(workspace.repo, card.began)
        began = only(began, card.globs.select(began))
        latest = content_at(workspace.repo, card.latest) if card.latest else began
        with workspace.db.transaction():
            if (card := board.card(card.id)).journaled:
                continue
            for path in card.globs.select(_files(began, latest)):
                journal.add(path, Version(began.get(path), How.CLAIMED, card.id))
                journal.add(path, Version(latest.get(path), How.SAVED, card.id))
            if not card.working:
                note_release(workspace, board, card)
            board.save(card._replace(journaled=True))


def _files(before: Content, after: Content) -> list[str]:
    """Returns the paths that differ, but for submodules, whose work is in their own repositories."""
    return [
        path
        for path in differing(before, after)
        if not any(side.get(path, "").startswith(SUBMODULE) for side in (before, after))
    ]

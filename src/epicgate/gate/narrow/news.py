"""Warns a worker of checks traced to its card, imports that others changed, and edits that nobody owns."""

from collections.abc import Iterable

from epicgate.config.globs import escape
from epicgate.config.source import FILE_NAME
from epicgate.epic.work import history_of, owned
from epicgate.gate.blame.faults import FaultStore
from epicgate.gate.change import uncommitted
from epicgate.state.records import Board, Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content, content_at, differing
from epicgate.tree.scan import Scan
from epicgate.wording import some

_CLOSED_SINCE_LAST_PASS = """
SELECT DISTINCT card FROM events WHERE epic = ?1 AND kind = 'card.done' AND card != ?2 AND id > (
    SELECT coalesce(max(id), ?3) FROM events
    WHERE id > ?3 AND epic = ?1 AND card = ?2 AND kind = 'narrow' AND json_extract(data, '$.status') = 'ok'
)
"""


def card_news(workspace: Workspace, board: Board, card: Card) -> list[str]:
    """Returns all that the card's worker should know before it goes on."""
    from epicgate.epic.losses import loss_warnings

    owed, lost = owed_notices(card, owed_checks(workspace, card)), loss_warnings(history_of(workspace), card)
    return [*owed, *lost, *import_notices(workspace, board, card)]


def owed_checks(workspace: Workspace, card: Card) -> tuple[str, ...]:
    """Returns the checks for which blame named the card, and which have not passed since."""
    named = FaultStore(workspace).named(card.id)
    return tuple(fault.check for fault in named if fault.check in workspace.config.checks)


def owed_notices(card: Card, owed: Iterable[str]) -> list[str]:
    """Returns a warning for each check that must pass before the card can close."""
    return [
        f"Blame named card {card.id} for {name}, so card.done runs that check, and needs it to pass."
        for name in owed
    ]


def unowned_notices(workspace: Workspace, board: Board, card: Card, scan: Scan) -> list[str]:
    """Returns a warning if files that no card owns were edited since this card began."""
    if card.began is None or card.agent:  # the hook sees an automatic card's edits, so these are not its own
        return []
    config = workspace.config
    paths = set(differing(content_at(workspace.repo, card.began), scan.content)) - {FILE_NAME}
    for globs in (board.shared, config.written, config.protected, *(each.globs for each in board.cards())):
        paths.difference_update(globs.select(paths))
    if paths and (automatic := [each.id for each in board.cards() if each.agent]):
        paths.difference_update(*map(history_of(workspace, scan.content).files_of, automatic))
    if not (edited := paths and sorted(paths.intersection(uncommitted(workspace, scan)))):
        return []
    flags = [word for path in edited[:10] for word in ("--add-owns", escape(path))]
    return [
        f"No card owns {some(edited)}, so no card's checks or commit will cover that edit. "
        f"If it is yours: {workspace.line('card.amend', card.id, *flags)}"
    ]


def import_notices(
    workspace: Workspace, board: Board, card: Card, present: Content | None = None
) -> list[str]:
    """Returns a sentence for each file that the card's files import, and that another card has changed.

    Only cards that closed since this one's last pass count, or since its claim if it has had none.
    """
    rows = (
        workspace.db.rows(_CLOSED_SINCE_LAST_PASS, board.epic.id, card.id, card.claimed)
        if card.working
        else []
    )
    closed = [other for row in rows if (other := board.card(row["card"])).status == CardStatus.DONE]
    if not closed:
        return []
    from epicgate.ecosystems.imports import imported_by

    present = workspace.scanner.scan().content if present is None else present
    history = history_of(workspace, present)
    changer = {
        path: other.id
        for other in closed
        for path in history.files_of(other.id)
        # With no hook, an edit to a shared file is credited to every card at work. It may be this one's own.
        if any(card.id not in change.cards for change in history.changes_by(other.id, path))
    }
    # With the deleted files, whose importers most need to know.
    imports = imported_by(workspace.repo.root, owned(card, present), {*present, *changer})
    notices = [
        f"Card {other} has {'changed' if path in present else 'deleted'} {path}, and closed. "
        f"Read that again, since it is imported by {some(importers, 3)}."
        for path, other in sorted(changer.items())
        if (importers := sorted(mine for mine, used in imports.items() if path in used))
    ]
    return (
        notices if len(notices) <= 10 else [*notices[:9], f"{len(notices) - 9} more imported files changed."]
    )

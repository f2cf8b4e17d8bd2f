"""Closes a card, but only on bytes that its narrow checks passed."""

from epicgate.epic import claims
from epicgate.epic.access import require_active, require_board
from epicgate.epic.records import Card
from epicgate.epic.restore.proofs import release_undone
from epicgate.epic.work import card_digest
from epicgate.errors import Exit, Invalid
from epicgate.gate.change import Scope
from epicgate.gate.narrow.run import NarrowResult, narrow
from epicgate.gate.selection import known_checks
from epicgate.state.workspace import Workspace


def finish_card(
    workspace: Workspace, card_id: str, worker: str | None, defer: list[str], reason: str | None
) -> tuple[Card, NarrowResult | None]:
    """Returns the card, and the result of narrow if that had to run."""
    board = require_board(workspace)
    card = board.card(card_id)
    require_active(workspace, board, card, worker)
    known_checks(workspace.config, defer)
    if defer and not (reason and reason.strip()):
        raise Invalid("--defer needs a reason.", "Add: --reason 'why it cannot pass here'")
    result = None
    checked: str | None = card_digest(workspace, card, workspace.scanner.scan().content)
    if checked != card.proven or defer:
        result = narrow(workspace, Scope(card), defer=dict.fromkeys(defer, f"card {card.id}: {reason}"))
        checked = result.card_digest if result.exit == Exit.OK else None
    if checked:
        card = claims.close(workspace, board, card_id, worker, checked)
        release_undone(workspace, card)
    return card, result

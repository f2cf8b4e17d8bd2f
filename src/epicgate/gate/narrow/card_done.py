"""card.done: a card closes only on bytes that its narrow checks passed."""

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
    """The card, and the narrow run if one was needed."""
    board = require_board(workspace)
    card = board.card(card_id)
    require_active(workspace, board, card, worker)
    known_checks(workspace.config, defer)
    if defer and not (reason and reason.strip()):
        raise Invalid("--defer needs a reason.", "Add: --reason 'why it cannot pass here'")
    narrowed = None
    proof: str | None = card_digest(workspace, card, workspace.scanner.scan().content)
    if proof != card.proven or defer:
        narrowed = narrow(workspace, Scope(card), defer=dict.fromkeys(defer, f"card {card.id}: {reason}"))
        proof = narrowed.proof if narrowed.exit == Exit.OK else None
    if proof:
        card = claims.close(workspace, board, card_id, worker, proof)
        release_undone(workspace, card)
    return card, narrowed

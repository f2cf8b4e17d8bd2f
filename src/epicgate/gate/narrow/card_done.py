"""Closes a card if its files pass narrow, and every check that blame traced to it passes too."""

from epicgate.checks.outcomes import Status, Verdict
from epicgate.epic import claims
from epicgate.epic.access import require_active, require_board
from epicgate.epic.work import card_digest
from epicgate.errors import Exit, Invalid
from epicgate.gate.blame.faults import FaultStore
from epicgate.gate.change import Scope
from epicgate.gate.judge.consent import require_coordinator
from epicgate.gate.judge.silenced import require_nothing_silenced
from epicgate.gate.narrow.news import import_notices, owed_checks, owed_notices
from epicgate.gate.narrow.run import NarrowResult, narrow
from epicgate.gate.selection import known_checks
from epicgate.state.records import Card
from epicgate.state.workspace import Workspace
from epicgate.wording import some


def finish_card(
    workspace: Workspace,
    card_id: str,
    worker: str | None,
    defer: list[str],
    reason: str | None,
    accept_rules: bool = False,
) -> tuple[Card, NarrowResult | None]:
    """Returns the card, and the result of narrow if that had to run."""
    board = require_board(workspace)
    card = board.card(card_id)
    require_active(workspace, board, card, worker)
    known_checks(workspace.config, defer)
    if defer and not (reason and reason.strip()):
        raise Invalid("--defer needs a reason.", "Add: --reason 'why it cannot pass here'")
    if accept_rules:
        require_coordinator(workspace, "--accept-rules", reason)
    result = None
    scan, owed = workspace.scanner.scan(), owed_checks(workspace, card)
    checked: str | None = card_digest(workspace, card, scan.content)
    news = import_notices(workspace, board, card, scan.content)
    if checked != card.passed_digest or defer or owed or news:
        deferrals = dict.fromkeys(defer, f"card {card.id}: {reason}")
        result = narrow(workspace, Scope(card), defer=deferrals, also=owed, closing_card=True)
        excused, older = _others_failures(workspace, card, owed, result)
        if excused or older:
            still_owed = [name for name in owed if name not in older]
            result = narrow(
                workspace, Scope(card), defer=deferrals | excused, also=still_owed, closing_card=True
            )
            result.warnings.extend(
                f"{name} fails even with no card's work, so only narrow's part of it was asked of {card.id}."
                for name in older
            )
        checked = result.card_digest if result.exit == Exit.OK else None
        if not checked:
            result.warnings.extend(owed_notices(card, (name for name in owed if name not in older)))
    if checked:
        require_nothing_silenced(workspace, board, card, defer, reason if accept_rules else None)
        card = claims.close(workspace, board, card_id, worker, checked)
        for name in owed:
            FaultStore(workspace).clear(card_id, name)
    return card, result


def _others_failures(
    workspace: Workspace, card: Card, owed: tuple[str, ...], result: NarrowResult
) -> tuple[dict[str, str], list[str]]:
    """Among the checks that were traced to this card, finds those whose failure is no longer its fault.

    Returns those that now fail only through other cards, each with a reason, and those that fail with no
    card's work. Without this, two cards that broke one check would each wait for the other to close.
    """
    reasons, older = {}, []
    failed = [each for each in result.checks if each.name in owed and each.status == Status.FAILED]
    for name in dict.fromkeys(each.name for each in failed if not (each.blame and each.blame.cards)):
        from epicgate.gate.blame.bisect import blame_check

        found = blame_check(workspace, name)
        if found.blame.verdict == Verdict.BASELINE:
            older.append(name)
        elif (named := found.named) and card.id not in named:
            reasons[name] = f"card {card.id} has mended its part, and it still fails with {some(named)}"
    return reasons, older

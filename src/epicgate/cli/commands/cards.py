from __future__ import annotations

from typing import TYPE_CHECKING, Any

from epicgate.cli.spec import CARD_ID, WORKER, Flag, command
from epicgate.errors import Invalid
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.epic.cards import Fields

FIELDS = (
    Flag("--title", "T", "One line. Default: the id.", "Parse feed dates"),
    Flag("--body", "TEXT", "The task and its decision; escalate quotes it.", "Dates are UTC."),
    Flag("--body-file", "F", "Read the body from a file.", "cards/parser.md"),
    Flag("--record", "PATH", "A decision record that may be quoted.", "docs/adr/7.md", repeats=True),
    Flag("--owns", "GLOB", "Files that only this card may edit.", "src/parser/", repeats=True),
    Flag("--after", "ID", "A card that must be done first.", "schema", repeats=True),
    Flag("--needs", "RESOURCE", "An exclusive tool: NAME, or NAME:write.", "ghidra", repeats=True),
)


@command("card.add", CARD_ID, *FIELDS)
def add(workspace: Workspace, id: str, **flags: Any) -> Reply:
    """Add a card: one worker's share of the epic.

    With no epic open, this starts one at HEAD.
    """
    from epicgate.epic import cards
    from epicgate.epic.lifecycle import ensure_board
    from epicgate.epic.records import Card
    from epicgate.report.cards import added_reply

    fields = _fields(workspace, **flags)
    cards.with_fields(Card(id), fields)  # before an epic is started for it
    board, started = ensure_board(workspace)
    return added_reply(cards.add(workspace, board, id, fields), board.epic if started else None)


@command("card.amend", CARD_ID, *FIELDS)
def amend(workspace: Workspace, id: str, **flags: Any) -> Reply:
    """Replace the fields given, and check overlap again.

    An empty value, as in --after '', clears a list.
    """
    from epicgate.epic import cards
    from epicgate.epic.access import require_board
    from epicgate.report.cards import amended_reply

    fields = _fields(workspace, **flags)
    if fields == cards.Fields():
        raise Invalid(
            "card.amend was given no field to replace.", f"See: {workspace.line('card.amend', '--help')}"
        )
    return amended_reply(cards.amend(workspace, require_board(workspace), id, fields))


@command(
    "card.claim",
    CARD_ID,
    WORKER,
    Flag("--take-over", None, "Take an active card from a worker that is gone, saving its work first."),
)
def claim(workspace: Workspace, id: str, worker: str | None, take_over: bool) -> Reply:
    """Take a card, and with it the files that it owns.

    Of any number of racing claims, one wins. Claiming a done or dropped card reopens it.
    """
    from epicgate.epic import claims
    from epicgate.epic.access import require_board
    from epicgate.report.cards import claimed_reply

    board = require_board(workspace)
    card = claims.claim(workspace, board, id, worker, take_over)
    return claimed_reply(workspace, card, claims.claim_warnings(workspace, board, card))


@command(
    "card.done",
    CARD_ID,
    WORKER,
    Flag("--defer", "CHECK", "Hand a check that cannot pass here to the boundary.", "module", repeats=True),
    Flag("--reason", "TEXT", "Why it is deferred.", "needs the schema card"),
)
def done(workspace: Workspace, id: str, worker: str | None, defer: list[str], reason: str | None) -> Reply:
    """Close a card whose narrow checks pass on its files."""
    from epicgate.gate.narrow.card_done import finish_card
    from epicgate.report.cards import done_reply

    return done_reply(workspace, *finish_card(workspace, id, worker, defer, reason))


@command("card.drop", CARD_ID)
def drop(workspace: Workspace, id: str) -> Reply:
    """Give up a card. Its files are saved and left as they are."""
    from epicgate.epic import claims
    from epicgate.epic.access import require_board
    from epicgate.report.cards import dropped_reply

    return dropped_reply(workspace, claims.drop(workspace, require_board(workspace), id))


@command("card.undo", CARD_ID, Flag("--redo", None, "Take back the last undo of this card."))
def undo(workspace: Workspace, id: str, redo: bool) -> Reply:
    """Put one card's files back to where it began.

    What is replaced is saved first. Refused if a later card built on those files.
    """
    from epicgate.epic.access import require_board
    from epicgate.epic.restore import undo
    from epicgate.report.restores import undone_reply

    act = undo.redo if redo else undo.undo
    return undone_reply(workspace, *act(workspace, require_board(workspace), id), redo)


@command("card.list")
def list_cards(workspace: Workspace) -> Reply:
    """List the epic's cards."""
    from epicgate.epic.access import open_board
    from epicgate.report.cards import list_reply

    board = open_board(workspace)
    return list_reply(workspace, board.cards() if board else [])


def _fields(
    workspace: Workspace,
    title: str | None,
    body: str | None,
    body_file: str | None,
    record: list[str],
    owns: list[str],
    after: list[str],
    needs: list[str],
) -> Fields:
    import os

    from epicgate.config.text import read_text
    from epicgate.epic.cards import LONGEST_BODY, Fields
    from epicgate.epic.ownership import owned_pattern

    if body is not None and body_file is not None:
        raise Invalid("--body and --body-file both give the body.", "Use one of them.")
    if body_file is not None:
        body = read_text(os.path.join(workspace.cwd, body_file), 4 * LONGEST_BODY, body_file)
    return Fields(
        title,
        body,
        tuple(workspace.path(path) for path in record if path) if record else None,
        tuple(owned_pattern(workspace, pattern) for pattern in owns if pattern.strip()) if owns else None,
        tuple(after) or None,
        tuple(needs) or None,
    )

"""Adds, amends, claims, drops and lists cards."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from epicgate.agents.diagnosis import unguarded
from epicgate.api.answer import Answer, values_of
from epicgate.api.card_info import CardInfo, card_info
from epicgate.config.text import read_text
from epicgate.epic import cards, claims
from epicgate.epic.access import open_board, require_board
from epicgate.epic.lifecycle import ensure_board
from epicgate.epic.ownership import owned_pattern
from epicgate.epic.records import Card
from epicgate.errors import Invalid
from epicgate.gate.narrow.news import card_news
from epicgate.state.workspace import Workspace


class ListedCard(NamedTuple):
    id: str
    title: str
    status: str
    worker: str | None
    owns: tuple[str, ...]
    after: tuple[str, ...]
    needs: tuple[str, ...]
    records: tuple[str, ...]
    began: str | None
    latest: str | None
    body: str


class CardAnswer(Answer):
    card: CardInfo


class AddAnswer(CardAnswer):
    started: str | None  # the name of the epic, if one had to be started


class AmendAnswer(CardAnswer):
    warnings: list[str]


class ClaimAnswer(CardAnswer):
    warnings: list[str]
    detail: Card


class DropAnswer(CardAnswer):
    undo: str | None  # the command line that takes its work out of the tree


class CardListAnswer(Answer):
    cards: list[ListedCard]


def card_add(
    workspace: Workspace,
    id: str,
    *,
    title: str | None = None,
    body: str | None = None,
    body_file: str | None = None,
    record: Sequence[str] | None = None,
    owns: Sequence[str] | None = None,
    after: Sequence[str] | None = None,
    needs: Sequence[str] | None = None,
) -> AddAnswer:
    """Adds a card. With no epic open, it starts one at HEAD."""
    fields = _fields(workspace, title, body, body_file, record, owns, after, needs)
    cards.with_fields(Card(id), fields)  # before an epic is started for it
    board, started = ensure_board(workspace)
    card = cards.add(workspace, board, id, fields)
    return AddAnswer(card=card_info(card), started=board.epic.name if started else None)


def card_amend(
    workspace: Workspace,
    id: str,
    *,
    title: str | None = None,
    body: str | None = None,
    body_file: str | None = None,
    record: Sequence[str] | None = None,
    owns: Sequence[str] | None = None,
    after: Sequence[str] | None = None,
    needs: Sequence[str] | None = None,
    add_owns: Sequence[str] = (),
) -> AmendAnswer:
    """Replaces the fields that are given. An empty list clears its field."""
    fields = _fields(workspace, title, body, body_file, record, owns, after, needs)
    added = tuple(owned_pattern(workspace, glob) for glob in add_owns if glob.strip())
    if not added and all(value is None for value in fields):
        raise Invalid(
            "card.amend was given no field to replace.", f"See: {workspace.line('card.amend', '--help')}"
        )
    board = require_board(workspace)
    before, card = board.card(id), cards.amend(workspace, board, id, fields, added)
    return AmendAnswer(
        card=card_info(card), warnings=cards.amendment_warnings(workspace, before, card, added)
    )


def card_claim(
    workspace: Workspace, id: str, *, worker: str | None = None, take_over: bool = False
) -> ClaimAnswer:
    """Takes a card, and with it the files that it owns. Of any number of racing claims, one wins."""
    board = require_board(workspace)
    card = claims.claim(workspace, board, id, worker, take_over)
    warnings = [*claims.claim_warnings(workspace, board, card), *card_news(workspace, board, card)]
    if unseen := unguarded(workspace, board.epic.id, "claim", card.id):
        warnings.append(" ".join(unseen))
    return ClaimAnswer(card=card_info(card), warnings=warnings, detail=card)


def card_drop(workspace: Workspace, id: str) -> DropAnswer:
    """Gives up a card. Its files are saved and left as they are."""
    card = claims.drop(workspace, require_board(workspace), id)
    return DropAnswer(card=card_info(card), undo=workspace.line("card.undo", card.id) if card.began else None)


def card_list(workspace: Workspace) -> CardListAnswer:
    """Lists the open epic's cards."""
    board = open_board(workspace)
    listed = board.cards() if board else []
    return CardListAnswer(cards=[ListedCard(**values_of(card, ListedCard._fields)) for card in listed])


def _fields(
    workspace: Workspace,
    title: str | None,
    body: str | None,
    body_file: str | None,
    record: Sequence[str] | None,
    owns: Sequence[str] | None,
    after: Sequence[str] | None,
    needs: Sequence[str] | None,
) -> cards.Fields:
    if body is not None and body_file is not None:
        raise Invalid("--body and --body-file both give the body.", "Use one of them.")
    if body_file is not None:
        body = read_text(os.path.join(workspace.cwd, body_file), 4 * cards.LONGEST_BODY, body_file)
    return cards.Fields(
        title,
        body,
        None if record is None else tuple(workspace.path(path) for path in record if path),
        None if owns is None else tuple(owned_pattern(workspace, glob) for glob in owns if glob.strip()),
        None if after is None else tuple(after),
        None if needs is None else tuple(needs),
    )

"""Declares the commands that add, amend, claim, drop and list cards."""

import os
from collections.abc import Sequence
from typing import Annotated

from epicgate.commands.answer import Answer
from epicgate.commands.spec import CardId, Help, Worker
from epicgate.config.text import read_text
from epicgate.epic import cards, claims
from epicgate.epic.access import open_board, require_board
from epicgate.epic.lifecycle import ensure_board
from epicgate.epic.ownership import owned_pattern
from epicgate.errors import Invalid
from epicgate.gate.automatic import retire_committed
from epicgate.gate.narrow.news import card_news
from epicgate.output.text import Cell, Line, Spelling, next_line, status, table, warnings
from epicgate.state.records import Card
from epicgate.state.workspace import Workspace
from epicgate.wording import some

Title = Annotated[str | None, Help("One line. Default: the id.", "T", "Parse feed dates")]
Body = Annotated[str | None, Help("The task and its decision; escalate quotes it.", "TEXT", "Dates are UTC.")]
BodyFile = Annotated[str | None, Help("Read the body from a file.", "F", "cards/parser.md")]
Records = Annotated[
    Sequence[str] | None, Help("A decision record that may be quoted.", "PATH", "docs/adr/7.md")
]
Owns = Annotated[Sequence[str] | None, Help("Files that only this card may edit.", "GLOB", "src/parser/")]
After = Annotated[Sequence[str] | None, Help("A card that must be done first.", "ID", "schema")]
Needs = Annotated[Sequence[str] | None, Help("An exclusive tool: NAME, or NAME:write.", "RESOURCE", "ghidra")]


class AddAnswer(Answer):
    card: Card
    started: str | None  # the name of the epic, if one had to be started
    warnings: list[str]

    def render(self, spell: Spelling) -> list[Line]:
        started = f"No epic was open, so epic '{self.started}' was started at HEAD (with no install)."
        added = f"Added card {self.card.id}, which owns {some(self.card.owns) or 'no files'}."
        return [*([started] if self.started else []), added, *warnings(self.warnings)]


class AmendAnswer(Answer):
    card: Card
    warnings: list[str]

    def render(self, spell: Spelling) -> list[Line]:
        card = self.card
        amended = f"Amended card {card.id}. It is {card.status}, and owns {some(card.owns) or 'no files'}."
        return [amended, *warnings(self.warnings)]


class ClaimAnswer(Answer):
    card: Card
    warnings: list[str]

    def render(self, spell: Spelling) -> list[Line]:
        card = self.card
        lines: list[Line] = [f"Card {card.id} is yours. Edit only: {some(card.owns, 20) or 'no files'}"]
        if card.taken_over:
            lines.append(
                f"The abandoned work is saved in {card.latest}. Give --worker to commit and card.done."
            )
        narrow = spell.line("narrow", "--card", card.id)
        return [*lines, *warnings(self.warnings), next_line(f"edit, then: {narrow}")]


class DropAnswer(Answer):
    card: Card
    undo: str | None  # the command line that takes its work out of the tree

    def render(self, spell: Spelling) -> list[Line]:
        dropped = f"Dropped card {self.card.id}. No file was changed."
        return [dropped, f"To put its files back to where it began: {self.undo}"] if self.undo else [dropped]


class CardListAnswer(Answer):
    cards: list[Card]

    def render(self, spell: Spelling) -> list[Line]:
        rows: list[list[Cell]] = [
            [c.id, status(c.status), c.worker or "-", some(c.owns, 3), c.title if c.title != c.id else ""]
            for c in self.cards
        ]
        return table(rows, "") or [f"No cards. Add one: {spell.line('card.add', 'ID', '--owns', 'PATH')}"]


def card_add(
    workspace: Workspace,
    id: CardId,
    *,
    title: Title = None,
    body: Body = None,
    body_file: BodyFile = None,
    record: Records = None,
    owns: Owns = None,
    after: After = None,
    needs: Needs = None,
) -> AddAnswer:
    """Add a card: one worker's share of the epic.

    With no epic open, this starts one at HEAD.
    """
    fields = _fields(workspace, title, body, body_file, record, owns, after, needs)
    cards.with_fields(Card(id), fields)  # refuses bad fields before an epic is started for them
    board, started = ensure_board(workspace)
    card = cards.add(workspace, board, id, fields)
    name = board.epic.name if started else None
    return AddAnswer(card=card, started=name, warnings=cards.shared_warnings(board, card.owns))


def card_amend(
    workspace: Workspace,
    id: CardId,
    *,
    title: Title = None,
    body: Body = None,
    body_file: BodyFile = None,
    record: Records = None,
    owns: Owns = None,
    after: After = None,
    needs: Needs = None,
    add_owns: Annotated[
        Sequence[str], Help("More files to own, keeping the rest.", "GLOB", "src/feed.py")
    ] = (),
) -> AmendAnswer:
    """Change the given fields of a card.

    An empty value, as in --after '', clears a list.
    """
    fields = _fields(workspace, title, body, body_file, record, owns, after, needs)
    added = tuple(owned_pattern(workspace, glob) for glob in add_owns if glob.strip())
    if not added and all(value is None for value in fields):
        raise Invalid(
            "card.amend was given no field to replace.", f"See: {workspace.line('card.amend', '--help')}"
        )
    board = require_board(workspace)
    before, card = board.card(id), cards.amend(workspace, board, id, fields, added)
    return AmendAnswer(card=card, warnings=cards.amendment_warnings(workspace, before, card, added))


def card_claim(
    workspace: Workspace,
    id: CardId,
    *,
    worker: Worker = None,
    take_over: Annotated[
        bool, Help("Take an active card from a worker that is gone, saving its work first.")
    ] = False,
) -> ClaimAnswer:
    """Take a card, and with it the files that it owns.

    Of any number of racing claims, one wins. Claiming a done or dropped card reopens it.
    """
    from epicgate.agents.diagnosis import unguarded

    board = require_board(workspace)
    card = claims.claim(workspace, board, id, worker, take_over)
    found = [*card_news(workspace, board, card), *claims.claim_warnings(workspace, board, card)]
    if unseen := unguarded(workspace, board.epic.id, "claim", card.id):
        found.append(" ".join(unseen))
    return ClaimAnswer(card=card, warnings=found)


def card_drop(workspace: Workspace, id: CardId) -> DropAnswer:
    """Give up a card. Its files are saved and left as they are."""
    card = claims.drop(workspace, require_board(workspace), id)
    return DropAnswer(card=card, undo=workspace.line("card.undo", card.id) if card.began else None)


def card_list(workspace: Workspace) -> CardListAnswer:
    """List the open epic's cards."""
    retire_committed(workspace)
    board = open_board(workspace)
    return CardListAnswer(cards=board.cards() if board else [])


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
        body = read_text(os.path.join(workspace.cwd, body_file), 4 * cards.LONGEST_BODY, body_file, pipe=True)
    return cards.Fields(
        title,
        body,
        None if record is None else tuple(workspace.path(path) for path in record if path),
        None if owns is None else tuple(owned_pattern(workspace, glob) for glob in owns if glob.strip()),
        None if after is None else tuple(after),
        None if needs is None else tuple(needs),
    )

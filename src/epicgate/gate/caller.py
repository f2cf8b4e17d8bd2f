"""Finds the automatic card of the agent that runs a command with no --card."""

import os

from epicgate.epic.access import open_board
from epicgate.errors import Invalid
from epicgate.state.records import pending_calls
from epicgate.state.workspace import Workspace
from epicgate.wording import some


def calling_card(workspace: Workspace, command: str) -> str | None:
    """Returns the card that the guard noted for this call, or else the only one of the caller's session."""
    board = open_board(workspace)
    cards = [card for card in board.cards() if card.agent] if board else []
    if board is None or not cards:
        return None
    from epicgate.agents.profiles import PROFILES

    ids = {os.environ.get(profile.session_variable) for profile in PROFILES.values()} - {None, ""}
    if not ids and os.isatty(0):  # a person, at a terminal
        return None
    own = [card.id for card in cards if ids.intersection(str(card.agent).split("/"))]
    with workspace.db.transaction():
        notes = pending_calls(board, command)
        # A variable that names no agent of ours was only inherited, as from an agent that started another.
        if own or any(ids.intersection(note["agent"].split("/")) for note in notes):
            notes = [note for note in notes if ids.intersection(note["agent"].split("/"))]
        if len({note["agent"] for note in notes}) == 1:
            workspace.db.write("DELETE FROM sightings WHERE rowid = ?", notes[0]["rowid"])
            return str(notes[0]["card"]) if notes[0]["card"] else None
    if notes or own[1:]:
        raise Invalid(
            f"It is not clear which agent runs {command}.",
            f"Name your card with --card. It is one of: {some(own or [card.id for card in cards], 20)}",
        )
    return own[0] if own else None

"""Tells a damaged state from a bug. SQLite checks its pages, but not what a row holds."""

from epicgate.errors import GateError
from epicgate.state.database import Database, StateDamaged
from epicgate.state.records import Board, all_epics


def check_state(db: Database) -> None:
    """Reads the whole state, and raises StateDamaged for anything that would break a command."""
    db.check()
    try:
        for epic in all_epics(db):
            board = Board(db, epic)
            board.cards()
            board.escalations()
    except (TypeError, ValueError) as error:
        raise db.damaged(f"a record has the wrong fields ({error})") from error


def damage_in(db: Database) -> StateDamaged | None:
    """Returns the damage in the state, if any. It is called to explain an unexpected error."""
    try:
        if db.exists():
            check_state(db)
    except GateError as error:
        return error if isinstance(error, StateDamaged) else None
    return None

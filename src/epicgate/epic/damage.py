"""Tells damage to the state from a bug. SQLite checks its pages, but not what a row holds."""

from epicgate.epic.records import Board, all_epics
from epicgate.errors import GateError
from epicgate.state.database import Database, StateDamaged


def check_state(db: Database) -> None:
    """Reads all of it, and raises StateDamaged for whatever any command could trip over."""
    db.check()
    try:
        for epic in all_epics(db):
            board = Board(db, epic)
            board.cards()
            board.escalations()
    except (TypeError, ValueError) as error:
        raise db.damaged(f"a record has the wrong fields ({error})") from error


def damage_in(db: Database) -> StateDamaged | None:
    """For after an error that nothing expected."""
    try:
        if db.exists():
            check_state(db)
    except GateError as error:
        return error if isinstance(error, StateDamaged) else None
    return None

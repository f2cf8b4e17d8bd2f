"""Saves a card's files just before and just after its agent writes them, so that each edit has an author."""

import os
from contextlib import suppress

from epicgate.guard.context import GuardContext
from epicgate.guard.words import Call

_LARGEST = 32 << 20  # a larger file waits for the card's next snapshot
# These write only the files that the guard reads from their words, or say themselves what they wrote.
_TRANSPARENT = (
    "epicgate git cd pwd ls cat head tail wc grep rg echo printf true test sleep diff sed tee mkdir"
)


def may_write(call: Call) -> bool:
    """Says whether a call may write files that it does not name."""
    return call.program not in _TRANSPARENT.split()


def save_edits(context: GuardContext, named: list[str], by_program: bool, after: bool) -> None:
    """Notes the `named` files, which are from the root, if they are the agent's to edit.

    If the call runs a program, that may also rewrite any file that the card has worked on.
    """
    card = context.card if named or by_program else None
    if card is None or not card.working:
        return
    from epicgate.state.journal import How, Journal

    journal = Journal(context.repo, context.db, context.board.epic.id)
    known, folders = journal.paths(card.id), tuple(f"{path}/" for path in named)
    files = {*named, *(path for path in known if path.startswith(folders))}
    shared = [path for path in context.board.shared.select(files) if _fits(context, path)]
    edited = shared + [path for path in card.globs.select(files) if _fits(context, path)]
    others = card.globs.select(set(known) - files) if by_program else []
    if shared:
        from epicgate.state.turns import end_turn, take_turn

        for path in () if after else sorted(shared):
            take_turn(context.state, path, card.id)
    journal.note(edited, How.EDITED if after else How.OPENED, card.id)
    for path in shared if after else ():
        end_turn(context.state, path, card.id)
    others = [path for path in others if _fits(context, path)]
    journal.note(others, How.SAVED if after else How.FOUND, card.id if after else None)


def _fits(context: GuardContext, path: str) -> bool:
    """Says whether the path is a file, or nothing yet, that is small enough to copy while the agent waits."""
    full = context.repo.absolute(path)
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.lstat(full).st_size <= _LARGEST and (os.path.islink(full) or not os.path.isdir(full))
    return True

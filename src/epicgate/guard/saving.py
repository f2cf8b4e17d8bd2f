"""Saves a card's files just before and just after its agent writes them, so that each edit has an author."""

import os
from contextlib import suppress
from stat import S_ISDIR

from epicgate.epic.records import Card
from epicgate.guard.context import GuardContext
from epicgate.shell.calls import UNKNOWN, Call

_LARGEST = 32 << 20  # a larger file waits for the card's next snapshot
_LARGEST_UNNAMED, _MOST_UNNAMED = 1 << 20, 200  # so do those that a program wrote beyond these bounds
_CLOCK_SLACK = 0.02  # seconds; file times come from a coarser clock
# These write only the files that the guard reads from their words, or say themselves what they wrote.
_TRANSPARENT = "epicgate cd pwd ls cat head tail wc grep rg echo printf true test sleep diff mkdir"


def may_write(call: Call) -> bool:
    """Says whether a call may write files that it does not name."""
    if call.program in ("git", "sed", "tee", ">"):
        return call.words[1:2] == ("mv",) or any(UNKNOWN in word for word in call.words)
    # A claim counts, so that a card is known to have the hook before its first edit.
    return call.program not in _TRANSPARENT.split() or "card.claim" in call.words


def save_edits(
    context: GuardContext, named: list[str], by_program: bool, after: bool, exposed: set[str]
) -> None:
    """Notes the `named` files, which are from the root, if they are the agent's to edit.

    If the call runs a program, that may also write any of the card's files, and any shared one. An edit
    that is `exposed` to a program's run, and leaves the file as HEAD has it, may have been wiped meanwhile.
    """
    card = context.card if named or by_program else None
    if card is None or not card.working:
        return
    from epicgate.state.journal import How, Journal

    journal = Journal(context.repo, context.db, context.board.epic.id)
    known, folders = journal.paths(card.id), tuple(f"{path}/" for path in named)
    dirty = _dirty(context, card) if after and by_program else {}
    new = _written_since_claim(context, card, dirty.keys() - journal.paths()) if dirty else []
    files = {*named, *(path for path in (*known, *new) if path.startswith(folders))}
    shared = _fitting(context, context.board.shared.select(files))
    if by_program and context.board.shared:
        from epicgate.state.turns import await_turn

        unnamed = _fitting(context, context.board.shared.select({*journal.paths(), *new} - files))
        for path in unnamed:
            await_turn(context.state, path)
        journal.note(unnamed, How.FOUND)
    if by_program:
        journal.note_program(card.id, ended=after)
    if shared:
        from epicgate.state.turns import end_turn, take_turn

        for path in () if after else sorted(shared):
            take_turn(context.state, path, card.id)
    # An untracked file that turns up may be any process's scratch, unless it was moved here.
    names = set(map(os.path.basename, files))
    files.update(card.globs.select(path for path in new if dirty[path] or os.path.basename(path) in names))
    # A file that has become a folder is gone.
    replaced = [path for path in {*known, *dirty} & files if os.path.isdir(context.repo.absolute(path))]
    wiped = exposed - dirty.keys() if after else set()
    edited = {*shared, *_fitting(context, card.globs.select(files)), *card.globs.select(replaced)} - wiped
    journal.note(sorted(edited), How.EDITED if after else How.OPENED, card.id)
    journal.note(wiped.intersection(shared), How.FOUND)
    for path in shared if after else ():
        end_turn(context.state, path, card.id)
    others = _fitting(context, card.globs.select({*known, *new, *wiped} - edited) if by_program else [])
    journal.note(others, How.SAVED if after else How.FOUND, card.id if after else None)


def _dirty(context: GuardContext, card: Card) -> dict[str, bool]:
    """Returns the files in the card's reach that differ from HEAD, and whether git tracks each."""
    if not (roots := [root or "." for root in (*card.globs.roots(), *context.board.shared.roots())]):
        return {}
    flags = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all")
    # Threads to look at one card's files cost more than they save.
    listed = context.repo.glance(
        "-c", "core.preloadIndex=false", "--literal-pathspecs", "status", *flags, "--", *roots
    )
    return {each[3:]: each[0] != "?" for each in listed.split("\0")[:-1]}


def _written_since_claim(context: GuardContext, card: Card, paths: set[str]) -> list[str]:
    claim = context.db.row("SELECT at FROM events WHERE id = ?", card.claimed)
    ours = sorted({*card.globs.select(paths), *context.board.shared.select(paths)})
    since = claim["at"] - _CLOCK_SLACK if claim else 0
    return _fitting(context, ours, _LARGEST_UNNAMED, since)[:_MOST_UNNAMED]


def _fitting(context: GuardContext, paths: list[str], largest: int = _LARGEST, since: float = 0) -> list[str]:
    """Returns the paths that are nothing, or a file small enough to copy while the agent waits."""

    def fits(path: str) -> bool:
        with suppress(FileNotFoundError, NotADirectoryError):
            found = os.lstat(context.repo.absolute(path))
            return found.st_size <= largest and found.st_ctime >= since and not S_ISDIR(found.st_mode)
        return True

    return list(filter(fits, paths))

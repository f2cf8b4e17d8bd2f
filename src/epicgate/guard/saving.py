"""Logs an agent's tool call as an operation: its files are saved just before it, and again just after."""

import os
from contextlib import suppress
from stat import S_ISDIR
from typing import TYPE_CHECKING, NamedTuple

from epicgate.guard.context import GuardContext
from epicgate.guard.effects import holds
from epicgate.history.log import EDITS, Kind
from epicgate.shell.calls import UNKNOWN, Call
from epicgate.state.records import Card

if TYPE_CHECKING:
    from epicgate.history.authors import VersionRecorder

_LARGEST_UNNAMED, _MOST_UNNAMED = 1 << 20, 200  # a program's new files beyond these wait for the next command
# These write only the files that the guard reads from their words, or say themselves what they wrote.
_TRANSPARENT = "epicgate cd pwd ls cat head tail wc grep rg echo printf true test sleep diff mkdir"


class Exposed(NamedTuple):
    """The paths of a call that someone else may have wiped meanwhile, if they are left as HEAD has them."""

    edited: set[str]
    formatted: list[str]  # a fixer often restores a file, so these count only if someone also ran git


def may_write(call: Call) -> bool:
    """Says whether a call may write files that it does not name."""
    if call.program in ("git", "sed", "tee", ">"):
        return call.words[1:2] == ("mv",) or any(UNKNOWN in word for word in call.words)
    # A claim counts, so that a card is known to have the hook before its first edit.
    return call.program not in _TRANSPARENT.split() or "card.claim" in call.words


def save_edits(
    context: GuardContext,
    named: list[str],
    by_program: bool,
    after: bool,
    exposed: Exposed,
    kind: Kind,
) -> None:
    """Saves the files of a call by the agent that holds a card. `named` are from the root, "" being all.

    by_program: the call runs a program, which may also write any of the card's files, and any shared one.
    """
    card = context.card if named or by_program else None
    if card is None or not card.working:
        return
    from epicgate.history.authors import HOOK_SAVES, VersionRecorder, predates
    from epicgate.state.turns import await_turn, end_turn, take_turn

    recorder = VersionRecorder(context.board)
    log, folders = recorder.log, tuple(f"{path}/" if path else "" for path in named)
    logged = log.paths()
    dirty = _dirty(context, card) if after and by_program else set()
    new = _written_since_claim(context, recorder, card, dirty.difference(logged)) if dirty else []
    files = {*filter(None, named), *(path for path in (*logged, *new) if path.startswith(folders))}
    # An untracked file that turns up may be any process's scratch, unless it was moved here.
    names = set(map(os.path.basename, files))
    files.update(card.globs.select(path for path in new if os.path.basename(path) in names))
    # A file that has become a folder is gone.
    replaced = [path for path in files & {*logged, *dirty} if os.path.isdir(context.repo.absolute(path))]
    edited = sorted({*_fitting(context, files, HOOK_SAVES), *replaced})
    contested = [path for path in edited if not card.globs.matches(path)]
    running = log.operations(*EDITS, card=card.id, ended=False, most=50) if after and named else []
    edit = next((each for each in running if each.data.get("named") == named), None)
    wiped = (card.globs + context.board.shared).select(exposed.edited - dirty) if after and by_program else []
    if edit:
        # An edit deletes no file, and never runs git.
        suspect = exposed.edited if card.agent or not by_program else set()
        formatted = (path for path in files if any(holds(each, path) for each in exposed.formatted))
        ran_git, stamps = (
            edit.data.get("index") != _index_time(context),
            recorder.stamps([*suspect, *formatted]),
        )
        as_in_head = (p for p in stamps if ran_git and recorder.store.save(p) == recorder.committed.get(p))
        recorder.record(found := {*(suspect - stamps.keys()) & {*logged}, *as_in_head})
        wiped += found
    edited = [path for path in edited if path not in wiped]
    others = []
    if by_program:
        reach = {*log.paths(card.id), *context.board.shared.select(logged), *new, *(files if after else ())}
        others = _fitting(context, reach.difference(edited), HOOK_SAVES)
        for path in set(others).difference(files):
            await_turn(context.state, path)
    if not after:
        for path in contested:
            take_turn(context.state, path, card.id)
        stamps, claimed = recorder.stamps(edited), recorder.claimed_at(card)
        recorder.record([*edited, *others], old=[path for path in stamps if predates(stamps[path], claimed)])
        with context.db.transaction():
            if named:
                log.begin(kind, card.id, named=named, index=_index_time(context))
            if by_program:
                log.begin(Kind.PROGRAM, card.id)
        return
    if named:
        edit = edit or log.begin(kind, card.id)
        recorder.record(edited, edit)
        log.end(edit._replace(data={}))
    for path in contested:
        end_turn(context.state, path, card.id)
    if by_program:
        recorder.record(others)
        if program := log.last(Kind.PROGRAM, card=card.id, ended=False):
            log.end(program)


def _index_time(context: GuardContext) -> int:
    index = os.path.join(context.repo.git_dir, "index")
    return os.stat(index).st_mtime_ns if os.path.exists(index) else 0


def _dirty(context: GuardContext, card: Card) -> set[str]:
    """Returns the files in the card's reach that differ from HEAD."""
    if not (roots := [root or "." for root in (*card.globs.roots(), *context.board.shared.roots())]):
        return set()
    flags = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all")
    # Threads to look at one card's files cost more than they save.
    listed = context.repo.glance(
        "-c", "core.preloadIndex=false", "--literal-pathspecs", "status", *flags, "--", *roots
    )
    return {each[3:] for each in listed.split("\0")[:-1]}


def _written_since_claim(
    context: GuardContext, recorder: "VersionRecorder", card: Card, paths: set[str]
) -> list[str]:
    from epicgate.history.authors import predates

    ours = _fitting(
        context, {*card.globs.select(paths), *context.board.shared.select(paths)}, _LARGEST_UNNAMED
    )
    stamps, claimed = recorder.stamps(ours), recorder.claimed_at(card)
    return [path for path in ours if path not in stamps or not predates(stamps[path], claimed)][
        :_MOST_UNNAMED
    ]


def _fitting(context: GuardContext, paths: set[str], largest: int) -> list[str]:
    """Returns the paths that are nothing, or a file small enough to copy while the agent waits."""

    def fits(path: str) -> bool:
        with suppress(FileNotFoundError, NotADirectoryError):
            found = os.lstat(context.repo.absolute(path))
            return found.st_size <= largest and not S_ISDIR(found.st_mode)
        return True

    return sorted(filter(fits, paths))

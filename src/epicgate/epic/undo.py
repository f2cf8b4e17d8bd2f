"""Takes one card's lines out of the tree, and puts them back. It touches nobody else's."""

from collections.abc import Callable
from typing import Any

from epicgate.epic.access import refuse_if_blocked
from epicgate.epic.ownership import holders
from epicgate.epic.work import log_of, save_work
from epicgate.errors import Invalid, Refused
from epicgate.history import rewrite
from epicgate.history.log import REWRITES, TOOLS, Kind, LoggedOperation, Version
from epicgate.history.proofs import RestoreOrigin
from epicgate.history.rewrite import RestoreResult
from epicgate.history.work import History
from epicgate.state.records import HOLDING, Board, Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.tree.content import SUBMODULE, Changes
from epicgate.wording import some


def undo(workspace: Workspace, board: Board, card_id: str) -> tuple[Card, RestoreResult]:
    """Takes the card's own work out of the tree, after saving it. A done card becomes dropped."""
    card, present = board.card(card_id), workspace.scanner.scan().content
    refuse_if_blocked(workspace, board, card)
    if card.status == CardStatus.ACTIVE:
        card = card._replace(latest=save_work(workspace, board, card, present, "undo"))
    history, unfinished = History(workspace, board, present), unfinished_undo(board, card)
    saved = history.committed_in(card.latest)  # git may have come to ignore one of these
    paths = [
        path
        for path in history.files_of(card.id, unlisted=True)
        if path in saved or history.is_listed(path) or history.in_submodule(path)
        if not (history.changes(path)[-1].entry or history.start.get(path, "")).startswith(SUBMODULE)
    ]
    if paths:
        _refuse_if_built_on(history, card, card.globs.select(paths))
    wanted = _without_card(history, card, paths)
    if not wanted and not unfinished:
        return card, RestoreResult([], None, [])
    # One that was cut short is run again, or redone, as a whole.
    since = max((each[-1].id for each in history.versions(history.log.paths()).values()), default=0)
    chain = unfinished.data if unfinished else {"was": card.status, "since": since}

    def announce() -> None:
        now = board.card(card_id)
        # With its work gone, it is not done, and the cards that come after it must not start.
        status = CardStatus.DROPPED if now.status == CardStatus.DONE else now.status
        undone = (unfinished and now.undone) or card.latest or card.began
        files, was = list(wanted), chain["was"]
        workspace.events.record("card.undo", some(files), card.id, files=files, was=was, snapshot=undone)
        board.save(now._replace(status=status, undone=undone))

    harms = history.removed_work(history.log.paths(card.id))
    restored = _write(history, card, Kind.UNDO, wanted, chain, announce)
    history.log.forget(card.id, [path for path in harms if card.id in harms[path]])
    return board.card(card_id), restored


def redo(workspace: Workspace, board: Board, card_id: str) -> tuple[Card, RestoreResult]:
    """Takes back the card's last undo, even one that was cut short."""
    card, last = board.card(card_id), log_of(board).last(Kind.UNDO, Kind.REDO, card=card_id)
    if card.undone is None or last is None:
        raise Invalid(
            f"Card {card.id} has no undo to take back.", f"See: {workspace.line('log', '--card', card.id)}"
        )
    refuse_if_blocked(workspace, board, card)
    history, wanted = History(workspace, board), Changes()
    for path in history.versions(history.log.paths(card.id)):
        own = [each for each in history.changes_by(card.id, path) if each.kind in (Kind.UNDO, Kind.REDO)]
        own = [each for each in own if each.id > last.data["since"] and not history.has_given_up(card, path)]
        if own and own[-1].kind == Kind.UNDO:
            wanted[path] = _reversed(history, card, path, own[-1])
    if not wanted and last.ended:
        raise Invalid(
            f"Card {card.id} no longer owns the files that were undone.",
            f"Their snapshot is named in: {workspace.line('log', '--card', card.id, '--json')}",
        )
    _refuse_if_built_on(history, card, card.globs.select(wanted))
    restored = _write(history, card, Kind.REDO, wanted, last.data)
    with workspace.db.transaction():
        card = board.card(card_id)
        was_done = (card.status, last.data["was"]) == (CardStatus.DROPPED, CardStatus.DONE)
        workspace.events.record("card.redo", some(wanted), card.id, files=list(wanted))
        status = CardStatus.DONE if was_done else card.status
        return board.save(card._replace(status=status, latest=card.undone, undone=None)), restored


def unfinished_undo(board: Board, card: Card) -> LoggedOperation | None:
    """Returns the card's undo or redo that was cut short, if it has one."""
    last = log_of(board).last(Kind.UNDO, Kind.REDO, card=card.id)
    return last if card.undone and last and not last.ended else None


def _without_card(history: History, card: Card, paths: list[str]) -> Changes:
    """Returns the files less the lines that are surely the card's, and says what must stay."""

    def is_own(version: Version) -> bool:
        by_command = version.kind in (*TOOLS, *REWRITES) and version.holder == card.id
        return by_command or version.authors == version.suspects == (card.id,)

    note, wanted = history.workspace.progress.note, Changes()
    damaged = history.removed_work(card.globs.select(paths))
    for path in paths:
        entry, entangled = history.less(path, is_own)
        changes = history.changes(path)
        if card.globs.matches(path):
            overwritten = card.id in damaged.get(path, ()) and not is_own(changes[-1])
            if entangled or (overwritten and entry != changes[-1].entry):
                first = next(each for each in changes if is_own(each))
                raise _edited(history, card, path, history.before(path, first))
        elif entangled:
            builders = sorted({other for version in entangled for other in version.authors} - {card.id})
            who = f"card {some(builders)}" if builders else "someone"
            note(f"Left alone in {path}: lines of card {card.id} that {who} has built on.")
        if any(card.id in each.cards and len(each.cards) > 1 and not is_own(each) for each in changes):
            note(f"Left alone in {path}: lines of which nobody can tell who wrote them.")
        if entry != changes[-1].entry:
            wanted[path] = entry
    if unsaved := history.unsaved(wanted):
        note(f"Left alone, since no copy from before card {card.id} exists: {some(unsaved)}")
    return {path: entry for path, entry in wanted.items() if path not in unsaved}


def _reversed(history: History, card: Card, path: str, undone: Version) -> str | None:
    """Returns the file with an undo taken back. Others may go on with a file that the card does not own."""
    before, now = history.before(path, undone), history.changes(path)[-1].entry
    if now in (undone.entry, before):
        return before
    if card.globs.matches(path):
        raise _edited(history, card, path, before)
    hunks = history.hunks(path)
    return history.prepare(path, hunks.reversing(hunks.versions.index(undone)))


def _write(
    history: History,
    card: Card,
    kind: Kind,
    wanted: Changes,
    chain: dict[str, Any],
    announce: Callable[[], None] = lambda: None,
) -> RestoreResult:
    # What a command that was cut short did not get to still has that command's proof.
    workspace, unfinished = history.workspace, unfinished_undo(history.board, card)
    wanted = history.newest(unfinished.data["files"] if unfinished else ()) | wanted
    source = f"where {card.id} began" if kind == Kind.UNDO else f"{card.id}'s work"
    originals = rewrite.originals_of(workspace, wanted, source, RestoreOrigin.UNDO)
    options = {"expected": history.newest(wanted), "was": chain["was"], "since": chain["since"]}
    return rewrite.restore(workspace, originals, kind, card.id, announce, **options)


def _refuse_if_built_on(history: History, card: Card, paths: list[str]) -> None:
    """Raises Refused if a later card changed these files, or began work that is ordered after this card."""
    line = history.workspace.line
    builders = {other.id: other for other in holders(history.board, paths, besides=card.id).values()}
    for other in history.board.cards():
        gone = other.undone and not other.working
        if other.id == card.id or other.began is None or gone or other.claimed < card.claimed:
            continue
        theirs = history.files_of(other.id)
        follows = card.id in other.after and (other.status in HOLDING or theirs)
        if follows or set(paths).intersection(theirs):
            builders[other.id] = other
    if builders:
        last = max(builders.values(), key=lambda other: other.claimed)
        drop = f"{line('card.drop', last.id)} && " if last.status in HOLDING else ""
        raise Refused(
            f"Card {some(builders)} built on {card.id}'s files, and would be harmed.",
            f"Undo the later card first: {drop}{line('card.undo', last.id)}",
            card=card.id,
        )


def _edited(history: History, card: Card, path: str, wanted: str | None) -> Refused:
    workspace, way_on = history.workspace, "Move that file aside, then try again."
    if wanted:
        (original,) = rewrite.originals_of(
            workspace, {path: wanted}, f"Card {card.id}: undo", RestoreOrigin.UNDO
        )
        line = workspace.line("restore", "--source", original.commit[:12], *workspace.path_flags([path]))
        way_on = f"To replace it anyway, keeping a copy: {line}"
    return Refused(
        f"{path} changed after card {card.id} left it, and that edit is not the card's.", way_on, card=card.id
    )

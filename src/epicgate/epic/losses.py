"""Finds the cards' saved work that is gone from the tree, words it, and brings it back."""

import shlex
from collections.abc import Iterable
from itertools import groupby, pairwise
from os.path import basename
from typing import NamedTuple

from epicgate.epic.access import require_board
from epicgate.epic.ignored_sources import ignored_source_warnings
from epicgate.epic.work import save_work
from epicgate.errors import Invalid, Refused
from epicgate.history import rewrite
from epicgate.history.lines import LossKind
from epicgate.history.log import Kind, Version
from epicgate.history.proofs import RestoreOrigin, at_or_below
from epicgate.history.rewrite import RestoreResult
from epicgate.history.texts import LARGEST_TEXT
from epicgate.history.work import History
from epicgate.state.records import Board, Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.tree.changes import changed_from
from epicgate.tree.content import Content, blob_of, differing, only
from epicgate.tree.listing import ignored
from epicgate.wording import some

PUT_BACK = "tests.weakened"  # the event with the files that card.done told a worker to put back
_MOST_COMPARED = 200  # new files, in search of one that a missing file was moved to
_SENTENCES = {
    LossKind.LOST: "Card {card}'s work in {files} is lost. Bring it back: {recover}",
    LossKind.UNSURE: "Card {card}'s saved edit of {files} is gone. Unless that was meant: {by_name}",
    LossKind.ALTERED: "Someone else changed some of card {card}'s lines in {files}.",
    None: "git now ignores card {card}'s work in {files}, so no commit would hold it. Keep it: {add}",
}


class Loss(NamedTuple):
    """Says that some of a card's saved work is gone from one file."""

    card: str
    path: str
    kind: LossKind
    hidden: bool = False  # the file is still on disk, but git has come to ignore it


class Recovery(NamedTuple):
    """Holds the proofs of a recovery, and what the user should look at."""

    restored: RestoreResult
    warnings: list[str]


def lost_work(workspace: Workspace, board: Board | None, present: Content) -> list[Loss]:
    """Returns the losses that stop the seal."""
    found = losses_in(History(workspace, board, present), board.cards()) if board else []
    return [loss for loss in found if loss.kind == LossKind.LOST]


def losses_in(history: History, cards: Iterable[Card], past: bool = False) -> list[Loss]:
    """Returns the losses of those cards that are not dropped. `past` adds the unsure ones of done cards."""
    asked = {card.id: card for card in cards if card.began and card.status != CardStatus.DROPPED}
    paths = history.log.paths(next(iter(asked)) if len(asked) == 1 else None) if asked else []
    found = [
        Loss(card, path, kind)
        for path, kinds in history.removed_work(paths).items()
        for card, kind in kinds.items()
        if card in asked and not history.has_given_up(asked[card], path)
    ]
    found = [_unless_asked_for(history, loss) for loss in _unless_moved(history, found)]
    found = _unless_ignored(history, asked, found) + _hidden(history, asked, paths)
    return sorted(loss for loss in found if past or loss.kind != LossKind.UNSURE or asked[loss.card].working)


def refuse_if_lost(workspace: Workspace, losses: list[Loss]) -> None:
    if lost := [loss for loss in losses if loss.kind == LossKind.LOST]:
        forget = _forget_line(workspace, lost[0].card)
        raise Refused(
            "\n".join(describe(workspace, lost)),
            f"Run {recover_line(workspace, lost)}, or accept the loss: {forget}",
            fields={"sealed": False, "losses": lost},
        )


def recover_line(workspace: Workspace, losses: Iterable[Loss]) -> str:
    """Returns one shell line that brings back every card's lost work, or "" if none is lost."""
    cards = dict.fromkeys(loss.card for loss in losses if loss.kind == LossKind.LOST)
    return " && ".join(workspace.line("card.recover", card) for card in cards)


def _forget_line(workspace: Workspace, card: str) -> str:
    return workspace.line("card.recover", card, "--forget", "--reason", "TEXT")


def describe(workspace: Workspace, losses: Iterable[Loss]) -> list[str]:
    """Returns a sentence and the next step for each card and kind of loss."""
    sentences = []
    ordered = sorted(losses, key=lambda loss: (list(LossKind).index(loss.kind), loss.card, loss.hidden))
    for (card, kind, hidden), group in groupby(ordered, lambda loss: (loss.card, loss.kind, loss.hidden)):
        paths = [loss.path for loss in group]
        ways_on = {
            "add": shlex.join(["git", "add", "--force", *map(workspace.typed, paths[:10])]),
            "recover": workspace.line("card.recover", card),
            "by_name": workspace.line("card.recover", card, *workspace.path_flags(paths[:10])),
        }
        sentences.append(
            _SENTENCES[None if hidden else kind].format(card=card, files=some(paths, 10), **ways_on)
        )
    return sentences


def draft_warnings(history: History) -> list[str]:
    """Names the files whose uncommitted changes from before the epic have been wiped."""
    workspace, recorder = history.workspace, history.recorder
    drafts = only(history.start, differing(recorder.base, history.start))
    committed = set(differing(only(recorder.base, drafts), only(recorder.committed, drafts)))
    changed = set(differing(drafts, only(history.present, drafts))) - committed
    changed -= recorder.stamps(changed - history.present.keys()).keys()  # git has only come to ignore these
    kept = changed_from(workspace.scanner, only(history.present, changed), only(recorder.committed, changed))
    if not (gone := sorted(changed.difference(kept))):
        return []
    source = history.board.origin.snapshot[:12]
    restore = workspace.line("restore", "--source", source, *workspace.path_flags(gone[:10]))
    what = f"What was uncommitted in {some(gone, 10)} before the epic is gone"
    return [f"{what}. Unless that was meant: {restore}"]


def lost_prerequisites(history: History, card: Card) -> list[Loss]:
    """Returns the lost work of the cards that this one comes after, however far back."""
    earlier, waiting = {}, list(card.after)
    for name in waiting:
        if name not in earlier and (other := history.board.find(name)):
            earlier[name] = other
            waiting += other.after
    return [loss for loss in losses_in(history, earlier.values()) if loss.kind == LossKind.LOST]


def loss_warnings(history: History, card: Card) -> list[str]:
    """Returns what a worker is told of its card's losses, and of its prerequisites'."""
    workspace, losses = history.workspace, losses_in(history, [card])
    own, needed = describe(workspace, losses), describe(workspace, lost_prerequisites(history, card))
    if card.working and any(loss.kind == LossKind.LOST and not loss.hidden for loss in losses):
        own.append(f"Only if you took that out yourself: {_forget_line(workspace, card.id)}")
    missing = [f"Card {card.id} builds on work that is missing. {text}" for text in needed]
    return [*own, *missing, *_reverted_pulls(history, card)]


def work_warnings(workspace: Workspace, board: Board, card: Card, present: Content) -> list[str]:
    """Returns the warnings of the card's losses, and of its source files that git ignores."""
    unlisted = ignored_source_warnings(workspace, board, card, present) if card.working else []
    return [*loss_warnings(History(workspace, board, present), card), *unlisted]


def closing_warnings(workspace: Workspace, card: Card, narrowed: bool) -> list[str]:
    """Returns what card.done says, besides what its narrow has said if it ran one."""
    board, found = require_board(workspace), []
    history = History(workspace, board)
    if not narrowed:
        found += describe(workspace, losses_in(history, [card], past=True))
        found += ignored_source_warnings(workspace, board, card, history.present)
    if card.status == CardStatus.DONE and not history.files_of(card.id):
        found.append(f"Card {card.id} changed no file that it owns. If it should have, look at `git status`.")
    return found


def recover(workspace: Workspace, board: Board, card_id: str, paths: list[str]) -> Recovery:
    """Brings back the card's lost lines, after saving what they replace. Later edits are kept."""
    card, history = board.card(card_id), History(workspace, board)
    losses = [loss for loss in _chosen(history, card, paths) if not loss.hidden]
    if not paths:
        # A hand fix is undone only by name, and so is what a worker may have taken back itself.
        certain = [loss for loss in losses if loss.kind == LossKind.LOST]
        losses = certain or [loss for loss in losses if loss.kind == LossKind.UNSURE]
    if not losses:
        return Recovery(RestoreResult([], None, []), loss_warnings(history, card))
    wanted = {
        loss.path: history.prepare(loss.path, history.hunks(loss.path).recovered(card.id)) for loss in losses
    }
    if unsaved := history.unsaved(wanted):  # a large file is copied only by its own card's commands
        latest = history.committed_in(card.latest)
        wanted |= {path: latest.get(path) for path in unsaved}
    versions = history.versions(wanted)
    originals = rewrite.originals_of(workspace, wanted, f"{card.id}'s saved work", RestoreOrigin.RECOVER)
    restored = rewrite.restore(workspace, originals, Kind.RECOVER, card.id, expected=history.newest(wanted))
    workspace.events.record("card.recover", some(wanted), card.id, files=list(wanted), saved=restored.saved)
    present = workspace.scanner.scan().content
    if card.working:
        save_work(workspace, board, card, present, "recovered")
    history = History(workspace, board, present)
    warnings = [*loss_warnings(history, card), *draft_warnings(history)]
    if merged := [path for path in wanted if all(each.entry != wanted[path] for each in versions[path])]:
        warnings.insert(
            0, f"{some(merged)} was edited after the loss, and now has the lines of both: look at it."
        )
    return Recovery(restored, warnings)


def forget(
    workspace: Workspace, board: Board, card_id: str, paths: list[str], reason: str | None
) -> list[str]:
    """Accepts the card's losses in these files, or in all, and returns the files."""
    if not (reason and reason.strip()):
        raise Invalid("--forget needs a reason.", "Add: --reason 'why the work is no longer wanted'")
    history = History(workspace, board)
    if files := list(dict.fromkeys(loss.path for loss in _chosen(history, board.card(card_id), paths))):
        with workspace.db.transaction():
            history.log.forget(card_id, files)
            workspace.events.record(
                "card.forget", f"{some(files)}: {reason}", card_id, files=files, reason=reason
            )
    return files


def _reverted_pulls(history: History, card: Card) -> list[str]:
    """Warns if the card has reverted what upstream did to a file, as a write from an earlier read does."""
    versions = history.versions(history.log.paths(card.id))
    pulled = (path for path in versions if any(each.kind == Kind.PULL for each in versions[path]))
    if not (paths := sorted(path for path in pulled if history.hunks(path).reverts_pull(card.id))):
        return []
    diff = shlex.join(["git", "diff", "HEAD", "--", *map(history.workspace.typed, paths[:10])])
    what = f"Card {card.id} has reverted what upstream changed in {some(paths, 10)}"
    return [f"{what}. Unless that was meant, put those lines back: {diff}"]


def _chosen(history: History, card: Card, paths: list[str]) -> list[Loss]:
    """Returns the card's losses at or below these paths, or all of them if none is given."""
    line = history.workspace.line
    if card.status == CardStatus.DROPPED:
        raise Invalid(
            f"Card {card.id} is dropped, so its work is not missed.",
            f"To take back an undo: {line('card.undo', card.id, '--redo')}"
            if card.undone
            else f"Its last snapshot is named in: {line('log', '--card', card.id)}",
        )
    losses = losses_in(history, [card], past=True)
    known = [loss.path for loss in losses]
    named, unknown = at_or_below(paths or [""], known)
    if paths and unknown:
        had = f"It has lost: {some(known) or 'nothing'}"
        raise Invalid(f"Card {card.id} has lost no work in {some(unknown)}.", had)
    return [loss for loss in losses if loss.path in named]


def _unless_asked_for(history: History, loss: Loss) -> Loss:
    """Makes a loss unsure if it took away the very version that card.done told the worker to take back."""
    if loss.kind == LossKind.LOST:
        before = history.before(loss.path, history.changes(loss.path)[-1])
        events = history.workspace.events.read(epic=history.board.epic.id, kind=PUT_BACK, card=loss.card)
        if any((loss.path, before) in event.data["files"].items() for event in events):
            return loss._replace(kind=LossKind.UNSURE)
    return loss


def _unless_ignored(history: History, cards: dict[str, Card], losses: list[Loss]) -> list[Loss]:
    """Makes a loss unsure if git ignores the file and only the hook saved it, as it saves a log."""
    repo = history.workspace.repo
    paths = [loss.path for loss in losses if loss.path not in history.present]
    paths = [path for path in paths if not history.in_submodule(path)]
    unlisted = ignored(repo, paths) if paths else set()
    return [
        loss._replace(kind=LossKind.UNSURE)
        if loss.path in unlisted and loss.path not in history.committed_in(cards[loss.card].latest)
        else loss
        for loss in losses
    ]


def _hidden(history: History, cards: dict[str, Card], paths: list[str]) -> list[Loss]:
    """Returns the done cards' files that git listed when they were saved, and has ignored since."""
    unlisted = [
        path for path, entry in history.newest(paths).items() if entry and path not in history.present
    ]
    return [
        Loss(card.id, path, LossKind.LOST, hidden=True)
        for card in (cards.values() if unlisted else ())
        for path in (card.globs.select(unlisted) if card.status == CardStatus.DONE else ())
        if path in history.committed_in(card.latest) and path in history.files_of(card.id, unlisted=True)
        if (Kind.FORGET, (card.id,)) not in ((v.kind, v.authors) for v in history.versions([path])[path])
    ]


def _unless_moved(history: History, losses: list[Loss]) -> list[Loss]:
    """A file that was only moved is no loss if its card moved it, and is altered if someone else did."""
    found = []
    for loss in losses:
        last = history.changes(loss.path)[-1]
        if last.entry or not _was_moved(history, loss.path, last):
            found.append(loss)
        elif not last.holder:
            found.append(loss._replace(kind=LossKind.ALTERED))
    return found


def _was_moved(history: History, path: str, deletion: Version) -> bool:
    """Says whether a file that appeared in the same hands as this one went has half of its lines or more."""
    entry, logged = history.before(path, deletion) or "", history.versions(history.log.paths())
    unlogged = history.present.keys() - history.start.keys() - logged.keys()
    copies = {basename(other) for other in unlogged if history.present[other] == entry}
    # All empty files are alike, so one must also have kept its name.
    if copies and not deletion.holder:
        return basename(path) in copies or 0 not in history.store.sizes([blob_of(entry)]).values()
    new = [
        blob_of(version.entry)
        for versions in logged.values()
        for before, version in pairwise(versions[1:])
        if version.entry and not before.entry
        # A wipe of a rename also looks like a move: back to the old name.
        if version.entry not in (versions[0].entry, versions[1].entry, version.committed)
        if (version.operation, version.holder) == (deletion.operation, deletion.holder)
    ]
    texts = history.store.read_small([blob_of(entry), *new[:_MOST_COMPARED]], LARGEST_TEXT)
    lines = {line.strip() for line in texts.pop(blob_of(entry), b"").splitlines()} - {b""}
    kept = (lines.intersection(map(bytes.strip, text.splitlines())) for text in texts.values())
    return blob_of(entry) in new or (bool(lines) and any(2 * len(each) >= len(lines) for each in kept))

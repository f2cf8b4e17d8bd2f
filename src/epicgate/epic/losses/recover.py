"""This module puts a card's lost work back, or accepts that it is gone."""

from typing import NamedTuple

from epicgate.epic.access import refuse_if_blocked
from epicgate.epic.losses.find import find_losses, histories_to_now, loss_warnings
from epicgate.epic.losses.judge import Loss, LossKind
from epicgate.epic.pulls import Change, pulled_changes
from epicgate.epic.records import Board, Card, CardStatus
from epicgate.epic.restore.files import RestoreResult, from_commit, put_back
from epicgate.epic.restore.proofs import RestoreOrigin, release_recovered
from epicgate.epic.shared.paths import look_at_shared
from epicgate.epic.shared.restoring import with_lost_hunks, write_hunks
from epicgate.epic.versions import journal_of
from epicgate.epic.work import save_work, start_snapshot
from epicgate.errors import Invalid, some
from epicgate.history import snapshots
from epicgate.history.merge import merged_entry
from epicgate.history.store import Store
from epicgate.state.journal import How
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Changes, Content, Entry, content_at, overlay


class Recovery(NamedTuple):
    """Holds the proofs of a recovery, and what the user should look at."""

    restored: RestoreResult
    warnings: list[str]


def recover(workspace: Workspace, board: Board, card_id: str, paths: list[str]) -> Recovery:
    """Restores the card's lost files, after saving what they replace. Later edits of them are kept."""
    card, present = board.card(card_id), workspace.scanner.scan().content
    refuse_if_blocked(workspace, board, card)
    losses = _chosen(workspace, board, card, present, paths)
    if not paths:
        # A hand fix is undone only by name, and so is what a finished worker may have taken back itself.
        certain = [loss for loss in losses if loss.kind == LossKind.LOST]
        losses = certain or [loss for loss in losses if loss.kind == LossKind.UNSURE]
    if not losses:
        return Recovery(RestoreResult([], None, []), loss_warnings(workspace, board, card, present))
    in_shared = board.shared.select(loss.path for loss in losses)
    own = [loss for loss in losses if loss.path not in in_shared]
    restored, warnings = (
        _recover_files(workspace, board, card, own, present) if own else (RestoreResult([], None, []), [])
    )
    if in_shared and (shared := look_at_shared(workspace, card, present)):
        hunks = with_lost_hunks(shared, card.id, in_shared)
        restored = restored.plus(
            workspace, write_hunks(workspace, shared, card.id, hunks, RestoreOrigin.RECOVER)
        )
    files = [proof.path for proof in restored.proofs]
    workspace.events.record("card.recover", some(files), card.id, files=files, saved=restored.saved)
    return Recovery(restored, warnings + loss_warnings(workspace, board, card, present))


def forget(
    workspace: Workspace, board: Board, card_id: str, paths: list[str], reason: str | None
) -> list[str]:
    """Accepts the card's losses in these files, or in all, and returns the files."""
    if not (reason and reason.strip()):
        raise Invalid("--forget needs a reason.", "Add: --reason 'why the work is no longer wanted'")
    card = board.card(card_id)
    losses = _chosen(workspace, board, card, workspace.scanner.scan().content, paths)
    if files := list(dict.fromkeys(loss.path for loss in losses)):
        journal = journal_of(workspace, board)
        journal.note(files, How.FOUND)
        with workspace.db.transaction():
            journal.mark(files, How.FORGOTTEN, card.id)
            release_recovered(workspace, files, reason)
            workspace.events.record(
                "card.forget", f"{some(files)}: {reason}", card.id, files=files, reason=reason
            )
    return files


def _recover_files(
    workspace: Workspace, board: Board, card: Card, losses: list[Loss], present: Content
) -> Recovery:
    """Restores files that the card owns."""
    wanted, clashes = _with_work_back(workspace, losses)
    began, behind = content_at(workspace.repo, card.began), []
    moved: Changes = {}
    for path, changes in _pulled_since(workspace, board, card, losses, present).items():
        clean, entry = _with_changes(workspace, path, wanted[path], changes)
        if clean and entry != present.get(path):  # else what was pulled is itself the loss
            wanted[path], moved[path] = entry, _with_changes(workspace, path, began.get(path), changes)[1]
        else:
            behind.append(path)
    source = snapshots.take(workspace.repo, overlay({}, wanted), "restored", f"Card {card.id}: recovered")
    files = from_commit(workspace, source.commit, f"{card.id}'s saved work", [*wanted], RestoreOrigin.RECOVER)
    restored = put_back(workspace, files, card.id)
    if all(proof.ok for proof in restored.proofs):
        journal_of(workspace, board).mark(wanted, How.FORGOTTEN, card.id)
    _save_recovered(workspace, board, card, wanted, moved)
    clash = (
        f"{some(clashes)} was edited in the same place after the loss. A text file now has the lines of "
        "both, and any other is as the card saved it: look at it."
    )
    pulled = (
        f"{some(behind)} is as the card saved it, since a commit that was pulled changed the same lines. "
        "Compare it with HEAD before you commit it."
    )
    return Recovery(restored, [clash] * bool(clashes) + [pulled] * bool(behind))


def _pulled_since(
    workspace: Workspace, board: Board, card: Card, losses: list[Loss], present: Content
) -> dict[str, list[Change]]:
    """Returns the changes from elsewhere that each file's saved version lacks."""
    saved = {loss.path: loss.saved for loss in reversed(losses)}
    pulled = {path: each for path, each in pulled_changes(workspace, board, card, [*saved]).items() if each}
    for path, history in histories_to_now(workspace, board, present, [*pulled]).items():
        entries = [version.entry for version in history]
        had = entries[: entries.index(saved[path])]
        last = max((at for at, (_, new) in enumerate(pulled[path]) if new in had), default=-1)
        del pulled[path][: last + 1]
    return {path: each for path, each in pulled.items() if each}


def _with_changes(
    workspace: Workspace, path: str, entry: Entry | None, changes: list[Change]
) -> tuple[bool, Entry | None]:
    """Says whether the changes apply to a version, and returns it with them, or else as it was."""
    changed = entry
    for old, new in changes:
        clean, changed = merged_entry(workspace.repo, path, old, changed, new)
        if not clean:
            return False, entry
    return True, changed


def _chosen(workspace: Workspace, board: Board, card: Card, present: Content, paths: list[str]) -> list[Loss]:
    """Returns the card's losses at or below these paths, or all of them if none is given."""
    if card.status == CardStatus.DROPPED:
        raise Invalid(
            f"Card {card.id} is dropped, so its work is not missed.",
            f"To take back an undo: {workspace.line('card.undo', card.id, '--redo')}"
            if card.undone
            else f"Its last snapshot is named in: {workspace.line('log', '--card', card.id)}",
        )
    losses = find_losses(workspace, board, present, card.id, past=True)
    below = {
        path: [each for each in losses if not path or f"{each.path}/".startswith(f"{path}/")]
        for path in paths
    }
    if unknown := [path or "." for path, found in below.items() if not found]:
        known = some(dict.fromkeys(loss.path for loss in losses))
        raise Invalid(
            f"Card {card.id} has lost no work in {some(unknown)}.", f"It has lost: {known or 'nothing'}"
        )
    chosen = {loss.path for found in below.values() for loss in found}
    return [loss for loss in losses if not paths or loss.path in chosen]


def _with_work_back(workspace: Workspace, losses: list[Loss]) -> tuple[Changes, list[str]]:
    """Returns what each file should hold, and the files in which a later edit clashes with the lost work."""
    paths = [loss.path for loss in losses]
    later = {loss.path for loss in losses if loss.built_on}
    now = {path: Store(workspace.repo).save(path) for path in workspace.scanner.stamps(later)}
    wanted: Changes = {path: now.get(path) for path in paths}
    clashes = []
    for loss in reversed(losses):
        sides = (workspace.repo, loss.path, loss.found, loss.saved, wanted[loss.path])
        clean, entry = merged_entry(*sides) if loss.built_on else (True, loss.saved)
        if not clean:
            clashes.append(loss.path)
            united, entry = merged_entry(*sides, union=True)
            entry = entry if united else loss.saved
        wanted[loss.path] = entry
    return wanted, clashes


def _save_recovered(workspace: Workspace, board: Board, card: Card, wanted: Changes, moved: Changes) -> None:
    """Puts the recovered work in the card's last snapshot, and what was pulled in its first."""
    if card.working:
        save_work(workspace, board, card, workspace.scanner.scan().content, "recovered")
        return
    began, latest = (content_at(workspace.repo, each) for each in (card.began, card.latest))
    # The file may hold a later card's work, which must not pass for this one's.
    later = [other for other in board.cards() if other.claimed > card.closed]
    own = [
        path
        for path in wanted
        if latest.get(path) == began.get(path) or not any(other.globs.matches(path) for other in later)
    ]
    if (files := overlay(latest, {path: wanted[path] for path in own})) != latest:
        taken = snapshots.take(workspace.repo, files, board.epic.refs("cards"), f"Card {card.id}: recovered")
        start = overlay(began, {path: moved[path] for path in own if path in moved})
        first = card.began if start == began else start_snapshot(workspace, board, card, start)
        with workspace.db.transaction():
            board.save(board.card(card.id)._replace(began=first, latest=taken.commit))

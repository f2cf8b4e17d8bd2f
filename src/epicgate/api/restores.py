"""Restores files, and undoes a card's work."""

from collections.abc import Sequence

from epicgate.api.answer import Answer
from epicgate.api.card_info import CardInfo, card_info
from epicgate.epic.access import require_board
from epicgate.epic.losses import recover
from epicgate.epic.records import Card
from epicgate.epic.restore import files, proofs, undo
from epicgate.epic.restore.proofs import Proof
from epicgate.errors import Exit, Invalid
from epicgate.state.workspace import Workspace


class RestoreAnswer(Answer):
    restores: list[Proof]
    saved: str | None = None  # the snapshot of what was replaced
    undo: str | None = None  # the command line that brings that back
    forgotten: Sequence[str] = ()


class UndoAnswer(Answer):
    restores: list[Proof]
    saved: str | None
    undo: str  # the command line that takes this back
    card: CardInfo
    detail: Card


class RecoverAnswer(Answer):
    card: CardInfo
    restores: list[Proof]
    saved: str | None = None  # the snapshot of what was replaced
    undo: str | None = None  # the command line that brings that back
    forgotten: Sequence[str] = ()
    warnings: list[str]


def restore(
    workspace: Workspace,
    *,
    path: Sequence[str] = (),
    source: str | None = None,
    copy: str | None = None,
    check: bool = False,
    forget: bool = False,
    reason: str | None = None,
) -> RestoreAnswer:
    """Puts back the exact files, and proves it. What it replaces is saved first."""
    paths = list(map(workspace.path, path))
    if not paths or [source is not None, copy is not None, forget].count(True) != 1 or (forget and check):
        raise Invalid(
            "restore needs --path, and one of --source, --copy and --forget.",
            f"For example: {workspace.line('restore', '--source', 'HEAD', '--path', 'FILE')}",
        )
    if forget:
        forgotten = proofs.forget(workspace, paths, reason)
        return RestoreAnswer(restores=[], forgotten=forgotten, absent=("saved", "undo"))
    if copy is not None:
        wanted = files.from_copy(workspace, copy, paths)
    else:
        wanted = files.from_revision(workspace, source or "", paths)
    if check:
        found = proofs.prove(
            workspace, [each.original._replace(origin=proofs.RestoreOrigin.CHECK) for each in wanted]
        )
        return RestoreAnswer(restores=found, exit_code=_exit_for(found), absent=("forgotten",))
    done = files.put_back(workspace, wanted)
    return RestoreAnswer(
        restores=done.proofs,
        saved=done.saved,
        undo=_way_back(workspace, done),
        exit_code=_exit_for(done.proofs),
        absent=("forgotten",),
    )


def card_undo(workspace: Workspace, id: str, *, redo: bool = False) -> UndoAnswer:
    """Puts one card's files back to where it began, or with `redo` takes that back."""
    card, done = (undo.redo if redo else undo.undo)(workspace, require_board(workspace), id)
    return UndoAnswer(
        restores=done.proofs,
        saved=done.saved,
        undo=workspace.line("card.undo", card.id, *([] if redo else ["--redo"])),
        card=card_info(card),
        exit_code=_exit_for(done.proofs),
        detail=card,
    )


def card_recover(
    workspace: Workspace,
    id: str,
    *,
    path: Sequence[str] = (),
    forget: bool = False,
    reason: str | None = None,
) -> RecoverAnswer:
    """Puts a card's lost work back and proves it, or with `forget` accepts the loss."""
    board, paths = require_board(workspace), list(map(workspace.path, path))
    if reason is not None and not forget:
        raise Invalid(
            "--reason goes with --forget.", "Add --forget to accept the loss, or leave --reason out."
        )
    if forget:
        forgotten = recover.forget(workspace, board, id, paths, reason)
        card = card_info(board.card(id))
        return RecoverAnswer(card=card, restores=[], forgotten=forgotten, warnings=[])
    done, warnings = recover.recover(workspace, board, id, paths)
    return RecoverAnswer(
        card=card_info(board.card(id)),
        restores=done.proofs,
        saved=done.saved,
        undo=_way_back(workspace, done),
        warnings=warnings,
        exit_code=_exit_for(done.proofs),
    )


def _way_back(workspace: Workspace, done: files.RestoreResult) -> str | None:
    if not (done.saved and done.replaced):
        return None
    return workspace.line("restore", "--source", done.saved[:12], *workspace.path_flags(done.replaced))


def _exit_for(found: list[Proof]) -> Exit:
    return Exit.OK if all(proof.ok for proof in found) else Exit.FAILED

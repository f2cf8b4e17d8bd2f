"""Declares restore, card.undo and card.recover."""

from collections.abc import Sequence
from typing import Annotated

from epicgate.commands.answer import Answer
from epicgate.commands.spec import CardId, Help, Paths
from epicgate.epic import losses, undo
from epicgate.epic.access import require_board
from epicgate.errors import Exit, Invalid
from epicgate.history import proofs, rewrite, sources
from epicgate.history.proofs import Proof
from epicgate.output.seals import proof_lines
from epicgate.output.text import Line, Spelling, warnings
from epicgate.state.records import Card
from epicgate.state.workspace import Workspace
from epicgate.wording import count, some


class _Restored(Answer):
    """What every command that puts files back answers."""

    restores: list[Proof]
    saved: str | None = None  # the snapshot of what was replaced
    undo: str | None = None  # the command line that brings that back

    def _proof_lines(self, spell: Spelling, verb: str, in_full: bool = False) -> list[Line]:
        return [f"{verb} {count(len(self.restores), 'file')}.", *proof_lines(spell, self.restores, in_full)]

    def _undo_lines(self) -> list[Line]:
        return [f"What it replaced is saved. To get that back: {self.undo}"] if self.undo else []


class RestoreAnswer(_Restored):
    forgotten: Sequence[str] = ()
    _verb: str = "Restored"

    def render(self, spell: Spelling) -> list[Line]:
        if self.forgotten:
            return [f"The boundary no longer checks the restore of {some(self.forgotten)}."]
        return [*self._proof_lines(spell, self._verb, in_full=True), *self._undo_lines()]


class UndoAnswer(_Restored):
    card: Card
    _redo: bool

    def render(self, spell: Spelling) -> list[Line]:
        card = self.card
        lines: list[Line] = [f"Card {card.id} has no work in the tree to undo."]
        if self.restores:
            lines = self._proof_lines(spell, "Put back")
        if self._redo or card.undone:
            lines.append(f"Card {card.id} is {card.status}. To take this back: {self.undo}")
        return lines


class RecoverAnswer(_Restored):
    card: Card
    forgotten: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def render(self, spell: Spelling) -> list[Line]:
        lines: list[Line] = [f"Card {self.card.id} has lost no work."]
        if self.forgotten:
            lines = [f"Accepted the loss of card {self.card.id}'s work in {some(self.forgotten)}."]
        elif self.restores:
            lines = self._proof_lines(spell, "Recovered")
        return [*lines, *self._undo_lines(), *warnings(self.warnings)]


def restore(
    workspace: Workspace,
    *,
    path: Paths = (),
    source: Annotated[str | None, Help("A commit, a snapshot or a blob.", "REV", "HEAD~2")] = None,
    copy: Annotated[str | None, Help("A preserved copy of the file.", "FILE", "/tmp/feed.ts")] = None,
    check: Annotated[bool, Help("Only prove; change nothing.")] = False,
    forget: Annotated[bool, Help("Let a restored file differ from now on.")] = False,
    reason: Annotated[str | None, Help("Why it is forgotten.", "TEXT", "card feed rewrote it")] = None,
) -> RestoreAnswer:
    """Put a file back, and prove that it matches its source.

    What it replaces is saved first. The boundary checks every proof again, and fails if the file has changed.
    """
    paths = list(map(workspace.path, path))
    if not paths or [source is not None, copy is not None, forget].count(True) != 1 or (forget and check):
        raise Invalid(
            "restore needs --path, and one of --source, --copy and --forget.",
            f"For example: {workspace.line('restore', '--source', 'HEAD', '--path', 'FILE')}",
        )
    if forget:
        return RestoreAnswer(restores=[], forgotten=proofs.forget(workspace, paths, reason))
    if copy is not None:
        wanted = sources.from_copy(workspace, copy, paths)
    else:
        wanted = sources.from_revision(workspace, source or "", paths)
    if check:
        found = proofs.prove(workspace, [each._replace(origin=proofs.RestoreOrigin.CHECK) for each in wanted])
        return RestoreAnswer(restores=found, exit_code=_exit_for(found), _verb="Checked")
    done = rewrite.restore(workspace, wanted)
    return RestoreAnswer(
        restores=done.proofs,
        saved=done.saved,
        undo=_way_back(workspace, done),
        exit_code=_exit_for(done.proofs),
    )


def card_undo(
    workspace: Workspace,
    id: CardId,
    *,
    redo: Annotated[bool, Help("Take back the last undo of this card.")] = False,
) -> UndoAnswer:
    """Take one card's changes back out of the tree.

    What is replaced is saved first. It is refused if someone has since changed the card's lines in a file
    that it owns.
    """
    card, done = (undo.redo if redo else undo.undo)(workspace, require_board(workspace), id)
    return UndoAnswer(
        card=card,
        restores=done.proofs,
        saved=done.saved,
        undo=workspace.line("card.undo", card.id, *([] if redo else ["--redo"])),
        exit_code=_exit_for(done.proofs),
        _redo=redo,
    )


def card_recover(
    workspace: Workspace,
    id: CardId,
    *,
    path: Annotated[Sequence[str], Help("Only this file or folder.", "P", "src/parser.py", words="too")] = (),
    forget: Annotated[bool, Help("Accept the loss, and change no file.")] = False,
    reason: Annotated[
        str | None, Help("Why the loss is accepted.", "TEXT", "replaced by the new parser")
    ] = None,
) -> RecoverAnswer:
    """Put a card's lost work back, or accept the loss.

    What is replaced is saved first. Someone's rewrite of the card's lines is left alone, unless --path
    names the file.
    """
    board, paths = require_board(workspace), list(map(workspace.path, path))
    if reason is not None and not forget:
        raise Invalid(
            "--reason goes with --forget.", "Add --forget to accept the loss, or leave --reason out."
        )
    if forget:
        forgotten = losses.forget(workspace, board, id, paths, reason)
        return RecoverAnswer(card=board.card(id), restores=[], forgotten=forgotten)
    done, found = losses.recover(workspace, board, id, paths)
    return RecoverAnswer(
        card=board.card(id),
        restores=done.proofs,
        saved=done.saved,
        undo=_way_back(workspace, done),
        warnings=found,
        exit_code=_exit_for(done.proofs),
    )


def _way_back(workspace: Workspace, done: rewrite.RestoreResult) -> str | None:
    if not (done.saved and done.replaced):
        return None
    return workspace.line("restore", "--source", done.saved[:12], *workspace.path_flags(done.replaced))


def _exit_for(found: list[Proof]) -> Exit:
    return Exit.OK if all(proof.ok for proof in found) else Exit.FAILED

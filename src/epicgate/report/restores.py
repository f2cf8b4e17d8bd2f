"""Shows restore proofs, and what restore and card.undo answer."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

from epicgate.epic.restore.proofs import RestoreOrigin
from epicgate.errors import count, some
from epicgate.report.reply import Line, Reply, dim, status, table, warnings
from epicgate.state.workspace import Workspace
from epicgate.tree.content import LINK

if TYPE_CHECKING:
    from epicgate.api.restores import RecoverAnswer, RestoreAnswer, UndoAnswer
    from epicgate.epic.restore.proofs import Proof

_MOST_PROOFS = 20


def proof_lines(workspace: Workspace, proofs: list[Proof]) -> list[Line]:
    lines: list[Line] = []
    for proof in sorted(proofs, key=lambda proof: proof.ok)[:_MOST_PROOFS]:
        lines.append(["  ", status("ok" if proof.ok else "failed"), f"  {proof.path}, from {proof.source}"])
        typed = workspace.typed(proof.path)
        hash_object = shlex.join(["git", "hash-object", *([] if proof.filtered else ["--no-filters"]), typed])
        if proof.mode == LINK:  # plain hash-object would follow the link
            hash_object = f'printf %s "$(readlink {shlex.quote(typed)})" | git hash-object --stdin'
        rev_parse = shlex.join(["git", "rev-parse", f"{proof.commit[:12]}:{proof.path}"])
        if proof.expected:
            lines += table([[proof.actual or "no file", hash_object], [proof.expected, rev_parse]], "    ")
        lines += _verdict(workspace, proof)
    if len(proofs) > _MOST_PROOFS:
        lines.append(dim(f"  and {len(proofs) - _MOST_PROOFS} more (--json lists all)"))
    return lines


def restore_reply(workspace: Workspace, answer: RestoreAnswer, verb: str) -> Reply:
    lines = _counted_proofs(workspace, answer.restores, verb)
    if answer.undo:
        lines.append(f"What it replaced is saved. To get that back: {answer.undo}")
    return Reply(answer, lines)


def forgotten_reply(answer: RestoreAnswer) -> Reply:
    return Reply(answer, [f"The boundary no longer checks the restore of {some(answer.forgotten)}."])


def undone_reply(workspace: Workspace, answer: UndoAnswer, redo: bool) -> Reply:
    card = answer.detail
    lines = _counted_proofs(workspace, answer.restores, "Put back")
    if not answer.restores:
        lines = [f"Card {card.id} has no work in the tree to undo."]
    if redo or card.undone:
        lines.append(f"Card {card.id} is {card.status}. To take this back: {answer.undo}")
    return Reply(answer, lines)


def recovered_reply(workspace: Workspace, answer: RecoverAnswer) -> Reply:
    lines: list[Line] = [f"Card {answer.card.id} has lost no work."]
    if answer.forgotten:
        lines = [f"Accepted the loss of card {answer.card.id}'s work in {some(answer.forgotten)}."]
    elif answer.restores:
        lines = _counted_proofs(workspace, answer.restores, "Recovered")
    if answer.undo:
        lines.append(f"What it replaced is saved. To get that back: {answer.undo}")
    return Reply(answer, [*lines, *warnings(answer.warnings)])


def _counted_proofs(workspace: Workspace, proofs: list[Proof], verb: str) -> list[Line]:
    return [f"{verb} {count(len(proofs), 'file')}.", *proof_lines(workspace, proofs)]


def _verdict(workspace: Workspace, proof: Proof) -> list[Line]:
    if proof.ok and proof.expected is None:
        return ["    it does not exist there, nor here"]
    if proof.ok:
        differ = (
            "" if proof.actual == proof.expected else " (the hashes differ only by git's line-ending rules)"
        )
        return [f"    type, mode and raw bytes match{differ}"]
    path = workspace.path_flags([proof.path])
    lines: list[Line] = [f"    {proof.problem}"]
    if proof.expected:
        lines.append(f"    Restore it: {workspace.line('restore', '--source', proof.commit[:12], *path)}")
    if proof.origin != RestoreOrigin.CHECK:
        lines.append(
            f"    If the change is meant: {workspace.line('restore', *path, '--forget', '--reason', 'TEXT')}"
        )
    return lines

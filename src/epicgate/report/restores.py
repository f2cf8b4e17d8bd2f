"""Restore proofs, and what restore and card.undo answer."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

from epicgate.errors import Exit, count, some
from epicgate.report.reply import Line, Reply, dim, status, table
from epicgate.state.workspace import Workspace
from epicgate.tree.content import LINK

if TYPE_CHECKING:
    from epicgate.epic.records import Card
    from epicgate.epic.restore.files import RestoreResult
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


def restore_reply(workspace: Workspace, restored: RestoreResult, verb: str) -> Reply:
    proven = all(proof.ok for proof in restored.proofs)
    lines: list[Line] = [
        f"{verb} {count(len(restored.proofs), 'file')}.",
        *proof_lines(workspace, restored.proofs),
    ]
    back = None
    if restored.saved and restored.replaced:
        back = workspace.line(
            "restore", "--source", restored.saved[:12], *workspace.path_flags(restored.replaced)
        )
        lines.append(f"What it replaced is saved. To get that back: {back}")
    fields = {"restores": restored.proofs, "saved": restored.saved, "undo": back}
    return Reply(fields, lines, Exit.OK if proven else Exit.FAILED)


def forgotten_reply(paths: list[str]) -> Reply:
    return Reply(
        {"restores": [], "forgotten": paths}, [f"The boundary no longer checks the restore of {some(paths)}."]
    )


def undone_reply(workspace: Workspace, card: Card, restored: RestoreResult, redo: bool) -> Reply:
    from epicgate.report.cards import card_fields

    reply = restore_reply(workspace, restored._replace(replaced=[]), "Put back")
    back = workspace.line("card.undo", card.id, *([] if redo else ["--redo"]))
    lines = list(reply.lines) if restored.proofs else [f"Card {card.id} has no work in the tree to undo."]
    if redo or card.undone:
        lines.append(f"Card {card.id} is {card.status}. To take this back: {back}")
    return reply._replace(fields={**reply.fields, "card": card_fields(card), "undo": back}, lines=lines)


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
    if proof.origin != "check":
        lines.append(
            f"    If the change is meant: {workspace.line('restore', *path, '--forget', '--reason', 'TEXT')}"
        )
    return lines

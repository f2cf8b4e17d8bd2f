"""Shows whether the tree is sealed, and the restore proofs on which a seal depends."""

import shlex
from collections.abc import Sequence

from epicgate.gate.commit_seal import CommitSeal
from epicgate.gate.seals import SealStatus
from epicgate.history.proofs import Proof, RestoreOrigin
from epicgate.output.checks import deferred_lines
from epicgate.output.text import Line, Spelling, Styled, clock, dim, heading, status, table
from epicgate.wording import some

_MOST_PROOFS = 20
_LINK = "120000"  # git's mode for a symbolic link


def standing_lines(spell: Spelling, standing: SealStatus) -> list[Line]:
    last = standing.last
    if standing.sealed and last:
        return [
            Styled(f"Sealed at {clock(last.at)}.", "bold green"),
            *scope_lines(last.scope.unchecked, last.scope.left_to_ci),
            *uncommitted_lines(standing.uncommitted),
        ]
    said = Styled(f"Not sealed: {standing.why_unsealed}.", "bold yellow")
    return [said, *deferred_lines(spell, standing.deferred)]


def commit_seal_lines(seal: CommitSeal) -> list[Line]:
    commit = seal.commit[:10]
    if not seal.holds:
        why = "holds another tree than its seal names" if seal.sealed_trees else "records no seal"
        return [Styled(f"Not sealed: {commit} {why}.", "bold yellow")]
    titles = {field: field.replace("_", " ").replace("to ci", "to CI") for field in seal.notes}
    notes = (f"  {titles[field]}: {note}" for field, each in seal.notes.items() for note in each)
    return [Styled(f"Sealed: {commit} holds the tree that its seal names.", "bold green"), *notes]


def scope_lines(unchecked: Sequence[str], left_to_ci: Sequence[str]) -> list[Line]:
    """Shows what a seal does not cover."""
    lines: list[Line] = []
    if unchecked:
        lines.append(Styled(f"Unchecked, since no step read it: {some(unchecked, 10)}", "yellow"))
    if left_to_ci:
        lines += [heading("Left to CI:"), *(f"  {line}" for each in left_to_ci for line in each.splitlines())]
    return lines


def uncommitted_lines(paths: Sequence[str]) -> list[Line]:
    return [f"Sealed but not committed: {some(paths, 10)}"] if paths else []


def proof_lines(spell: Spelling, proofs: list[Proof], in_full: bool = False) -> list[Line]:
    """Gives a line to each proof that holds. A failed one, or each with `in_full`, shows how to repeat it."""
    lines: list[Line] = []
    for proof in sorted(proofs, key=lambda proof: proof.ok)[:_MOST_PROOFS]:
        same = f"blob {proof.expected[:12]}" if proof.expected else "no such file"
        said = (
            f"matches {proof.source} ({same})"
            if proof.ok
            else f"differs from {proof.source}: {proof.problem}"
        )
        lines.append(["  ", status("ok" if proof.ok else "failed"), f"  {proof.path} {said}"])
        if proof.expected and (in_full or not proof.ok):
            lines += _hash_lines(spell, proof)
        if not proof.ok:
            lines += _ways_on(spell, proof)
    if len(proofs) > _MOST_PROOFS:
        lines.append(dim(f"  and {len(proofs) - _MOST_PROOFS} more (--json lists all)"))
    return lines


def _hash_lines(spell: Spelling, proof: Proof) -> list[Line]:
    typed = spell.typed(proof.path)
    hash_object = shlex.join(["git", "hash-object", *([] if proof.filtered else ["--no-filters"]), typed])
    if proof.mode == _LINK:  # plain hash-object would follow the link
        hash_object = f'printf %s "$(readlink {shlex.quote(typed)})" | git hash-object --stdin'
    rev_parse = shlex.join(["git", "rev-parse", f"{proof.commit[:12]}:{proof.path}"])
    lines = table([[proof.actual or "no file", hash_object], [proof.expected or "", rev_parse]], "    ")
    if proof.ok and proof.actual != proof.expected:
        lines.append("    The hashes differ only by git's line-ending rules.")
    return lines


def _ways_on(spell: Spelling, proof: Proof) -> list[Line]:
    path, lines = spell.path_flags([proof.path]), list[Line]()
    if proof.expected:
        lines.append(f"    Restore it: {spell.line('restore', '--source', proof.commit[:12], *path)}")
    if proof.origin != RestoreOrigin.CHECK:
        lines.append(
            f"    If the change is meant: {spell.line('restore', *path, '--forget', '--reason', 'TEXT')}"
        )
    return lines

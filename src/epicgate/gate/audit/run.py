"""Lists the audit's assertions, and judges each of them."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from epicgate.epic.access import require_board
from epicgate.errors import GateError
from epicgate.gate.audit import conduct, files, ownership, validation
from epicgate.gate.audit.evidence import AuditFindings, Evidence
from epicgate.history.proofs import Proof, RestoreOrigin
from epicgate.state.records import Board, Epic, latest_epic
from epicgate.state.workspace import Workspace
from epicgate.tree.scan import Scan

_ASSERTIONS: dict[str, tuple[str, Callable[[Evidence], AuditFindings]]] = {
    "no-build-per-edit": ("No build ran per edit", files.no_build_per_edit),
    "validation-ran-once": ("Validation ran once", validation.validation_ran_once),
    "storage-untouched": ("Code-only cards left storage untouched", files.storage_untouched),
    "ownership-disjoint": ("Ownership was disjoint", ownership.ownership_disjoint),
    "restores-original": ("Every restore is the original", conduct.restores_original),
    "no-work-lost": ("No card's work was lost", conduct.no_work_lost),
    "generated-untouched": ("Generated files are untouched", files.generated_untouched),
    "ignore-list-anchored": ("The ignore list is anchored", files.ignore_list_anchored),
    "no-install": ("No install ran inside the epic", conduct.no_install),
    "no-half-applied-rename": ("No rename was half applied", conduct.no_half_applied_rename),
    "one-lock-holder": ("No lock had two holders at once", conduct.one_lock_holder),
}


class AssertionStatus(StrEnum):
    """Says what the evidence shows about an assertion."""

    HOLDS = "holds"
    BROKEN = "broken"
    UNKNOWN = "unknown"  # the evidence is missing, or could mean either


class Assertion(NamedTuple):
    """An assertion is one statement about how the epic was run, with its status and the evidence for that."""

    name: str
    title: str
    status: AssertionStatus
    evidence: list[str]


class Audit(NamedTuple):
    """Holds an epic's judged assertions and its restore proofs."""

    epic: Epic
    claims: list[Assertion]  # the JSON fixes this name
    restores: list[Proof]

    @property
    def broken(self) -> list[str]:
        """Returns the names of the assertions that are broken."""
        return [each.name for each in self.claims if each.status == AssertionStatus.BROKEN]


def audit(workspace: Workspace) -> Audit:
    """Audits the open epic as it stands, or else returns the audit recorded when the last epic finished."""
    epic = latest_epic(workspace.db, workspace.repo.worktree) or require_board(workspace).epic
    if epic.outcome is None:
        workspace.config  # noqa: B018  # a bad epic.toml is an error to mend, not a list of unknowns
        return examine(workspace, require_board(workspace), workspace.scanner.scan())
    for event in workspace.events.read(epic=epic.id, kind="audit"):
        return Audit(
            epic,
            [
                Assertion(**each | {"status": AssertionStatus(each["status"])})
                for each in event.data["claims"]
            ],
            [Proof(**each | {"origin": RestoreOrigin(each["origin"])}) for each in event.data["restores"]],
        )
    lost = ["The epic finished with no audit on record."]
    return Audit(
        epic,
        [Assertion(name, title, AssertionStatus.UNKNOWN, lost) for name, (title, _) in _ASSERTIONS.items()],
        [],
    )


def examine(workspace: Workspace, board: Board, scan: Scan) -> Audit:
    """Judges every assertion. It raises no GateError, so that an epic can always be abandoned."""
    evidence, assertions = Evidence(workspace, board, scan), []
    for name, (title, test) in _ASSERTIONS.items():
        try:
            found = test(evidence)
        except GateError as error:
            found = AuditFindings(doubts=[error.message])
        if found.problems:
            status, sentences = AssertionStatus.BROKEN, found.problems
        elif found.doubts:
            status, sentences = AssertionStatus.UNKNOWN, found.doubts
        else:
            status, sentences = AssertionStatus.HOLDS, found.support
        assertions.append(Assertion(name, title, status, list(sentences)))
    try:
        return Audit(board.epic, assertions, evidence.proofs)
    except GateError:
        return Audit(board.epic, assertions, [])


def record_audit(workspace: Workspace, result: Audit) -> None:
    """Stores the audit as the epic finishes, since later work changes the disk, the history and epic.toml."""
    message = f"broken: {', '.join(result.broken)}" if result.broken else "no claim is broken"
    workspace.events.record("audit", message, claims=result.claims, restores=result.restores)

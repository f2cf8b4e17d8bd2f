"""Tests the assertions about what workers did: restores, installs, renames and locks."""

from itertools import pairwise

from epicgate.epic.installs import install_marks
from epicgate.epic.losses import describe, losses_in
from epicgate.epic.ownership import holders
from epicgate.epic.renames import half_applied, half_applied_in, split_across
from epicgate.errors import GateError
from epicgate.gate.audit.evidence import AuditFindings, Evidence
from epicgate.gate.change import uncommitted
from epicgate.history.lines import LossKind
from epicgate.history.proofs import RestoreOrigin
from epicgate.history.work import History
from epicgate.locks.overview import BEGINS, ENDS, overlaps, revealed, shared_events
from epicgate.state.records import HOLDING
from epicgate.tree.content import differing
from epicgate.wording import count, some


def restores_original(evidence: Evidence) -> AuditFindings:
    """Tests that every restored file still has the type, mode and raw bytes of its source."""
    proofs = evidence.proofs
    undone = [proof.path for proof in proofs if proof.origin == RestoreOrigin.UNDO]
    reworked = holders(evidence.board, undone)
    problems, doubts = [], []
    for proof in (proof for proof in proofs if not proof.ok):
        if card := reworked.get(proof.path):
            doubts.append(f"{proof.path} was put back by an undo, and card {card.id} is working on it.")
        else:
            problems.append(f"{proof.path} is not as in {proof.source}: {proof.problem}.")
    support = [f"{proof.path} has the type, mode and raw bytes of {proof.source}." for proof in proofs]
    support += [f"Released: {event.message}" for event in evidence.of_kind("restore.forget")]
    return AuditFindings(problems, doubts, support or ["Nothing was restored."])


def no_install(evidence: Evidence) -> AuditFindings:
    """Tests that the installed packages changed only during an install that is on record."""
    events = evidence.of_kind("epic.start", "install.start", "install")
    marks = [(event.kind, event.data["installed"]) for event in events]
    marks.append(("now", install_marks(evidence.workspace)))
    accepted = [f"Accepted install: {event.message}" for event in events if event.kind == "install"]
    if not any(found for _, found in marks):
        unseen = "Only npm, pnpm and yarn leave a trace, in the root's node_modules, and there is none."
        return AuditFindings(doubts=[unseen, *accepted])
    problems, doubts = [], []
    for (first, before), (second, after) in pairwise(marks):
        if second == "install" or not (moved := some(differing(before, after))):
            continue
        if first == "install.start":
            doubts.append(f"{moved} changed, perhaps in an install that has not ended.")
        else:
            problems.append(f"Someone installed without the install command: {moved} changed.")
    return AuditFindings(problems, doubts, ["node_modules shows no install but those on record.", *accepted])


def no_half_applied_rename(evidence: Evidence) -> AuditFindings:
    """Tests that neither a commit nor the working tree holds only part of a rename."""
    workspace, repo = evidence.workspace, evidence.workspace.repo
    deleting = [commit for commit in evidence.commits if "D" in commit.files.values()]
    problems = [
        f"Commit {commit}: {text}" for commit in deleting for text in half_applied_in(repo, commit.id)
    ]
    if deleting and evidence.tip:
        problems += split_across(repo, evidence.epic.base, evidence.tip)
    doubts = list(evidence.history_doubts)
    changed = uncommitted(workspace, evidence.scan)
    pending = half_applied(workspace, changed, workspace.committed(), evidence.scan.content)
    if evidence.board.cards(*HOLDING):
        doubts += [f"Perhaps still being moved: {text}" for text in pending]
    else:
        problems += [f"In the working tree: {text}" for text in pending]
    return AuditFindings(
        problems, doubts, [f"None in {count(len(evidence.commits), 'commit')} or in the working tree."]
    )


def one_lock_holder(evidence: Evidence) -> AuditFindings:
    """Tests that no lock had two holders at once, by replaying the local and the shared lock events."""
    workspace, doubts = evidence.workspace, []
    stores = [revealed(workspace, workspace.events.read(kind="lock.*"))]
    try:
        stores.append(shared_events(workspace))
    except GateError as error:
        doubts.append(f"The shared locks could not be read. {error.message}")
    problems, grants = [], 0
    for store in stores:
        events = [event for event in store if event.kind in (*BEGINS, *ENDS)]
        # A lease may be older than the epic, so the replay starts at the beginning.
        earlier = next((n for n, e in enumerate(events) if e.at >= evidence.epic.started_at), len(events))
        found = overlaps(events)[len(overlaps(events[:earlier])) :]
        # Without their key, encrypted events can be matched with each other, but not with plain ones.
        if len({"sealed" in event.data for event in events}) > 1:
            doubts.append("Some of the lock events are encrypted, and their key is not here.")
        else:
            problems += found
        grants += sum(event.kind in BEGINS for event in events[earlier:])
    support = f"Replayed {count(grants, 'grant')}: none overlaps another." if grants else "No lock was taken."
    return AuditFindings(problems, doubts, [support])


def no_work_lost(evidence: Evidence) -> AuditFindings:
    """Tests that each card's saved work is in the tree, or that its loss was accepted."""
    if not evidence.cards:
        return AuditFindings(doubts=["No card was claimed, so no work was saved."])
    workspace = evidence.workspace
    losses = losses_in(History(workspace, evidence.board, evidence.scan.content), evidence.cards, past=True)
    problems, doubts, altered = (
        describe(workspace, [loss for loss in losses if loss.kind == kind])
        for kind in (LossKind.LOST, LossKind.UNSURE, LossKind.ALTERED)
    )
    accepted = [
        f"Card {each.card}'s loss was accepted: {each.message}" for each in evidence.of_kind("card.forget")
    ]
    return AuditFindings(
        problems,
        doubts,
        [
            *altered,
            *accepted,
            "No other line that a card saved is gone, but those that a card or a tool replaced or took back.",
        ],
    )
